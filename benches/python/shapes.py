"""Checks and times the operations on cases that are drawn from a seed, against PyTorch, its compiler and CuPy."""

import statistics
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import cases
import cupy
import torch
from cupyx.scipy import sparse
from cupyx.scipy.sparse.linalg import cg
from timers import Step, Timer, clock_timer, graph_timer, in_turn

import gridsync

Operation = Callable[[Any], Any]

#: Where a solver stops. The tolerance is CuPy's default.
ITERATIONS, TOLERANCE = 200, 1e-5


def _normalized(x: torch.Tensor) -> torch.Tensor:
    deviation, mean = torch.std_mean(x, correction=0)
    return (x - mean) / deviation


def _cupy_softmax(x: Any) -> Any:
    powers = cupy.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


#: Each operation in gridsync, PyTorch and CuPy.
OPERATIONS: dict[str, tuple[Operation, Operation, Operation]] = {
    "center": (gridsync.center, lambda x: x - x.mean(), lambda x: x - x.mean()),
    "normalize": (gridsync.normalize, _normalized, lambda x: (x - x.mean()) / x.std()),
    "softmax": (gridsync.softmax, lambda x: x.softmax(-1), _cupy_softmax),
    "cumsum": (lambda x: gridsync.cumsum(x, -1), lambda x: x.cumsum(-1), lambda x: x.cumsum(-1)),
}


class Row(NamedTuple):
    operation: str
    case: str
    ours_us: float
    rival: str
    rival_us: float

    @property
    def ratio(self) -> float:
        return self.ours_us / self.rival_us


def compared(operation: str, case: str, ours: Timer, rivals: dict[str, Timer]) -> list[Row]:
    ours_us, *theirs = in_turn([ours, *rivals.values()], 5)
    print(f"{case:<44}{ours_us:>10.2f}", *(f"  {name} {us:.2f}" for name, us in zip(rivals, theirs)), flush=True)
    return [Row(operation, case, ours_us, name, us) for name, us in zip(rivals, theirs)]


def cupy_graph_timer(step: Step, calls: int) -> Timer:
    """As `graph_timer`. CuPy keeps free memory for each stream, so it warms up on the one that it captures."""
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        step()
        stream.begin_capture()
        for _ in range(calls):
            step()
        graph = stream.end_capture()

    def timer() -> float:
        graph.launch(stream)
        start = stream.record(cupy.cuda.Event())
        graph.launch(stream)
        end = stream.record(cupy.cuda.Event())
        end.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, end)) * 1e3 / calls

    return timer


def check(y: torch.Tensor, right: torch.Tensor, by_element: bool) -> None:
    """Within a few roundings of the float64 result: of each element, or else of the largest."""
    if not y.is_floating_point():
        torch.testing.assert_close(y, right)
        return
    limits = torch.finfo(y.dtype)
    rounding = max(limits.eps, 1e-5 if y.dtype == torch.float32 else 1e-10)
    floor = limits.smallest_normal * limits.eps if by_element else rounding * right.nan_to_num().abs().max().item()
    torch.testing.assert_close(y.double(), right, rtol=rounding, atol=floor, equal_nan=True)


def time_array(case: cases.ArrayCase) -> list[Row]:
    (ours, eager, in_cupy), size = OPERATIONS[case.operation], case.rows * case.width
    values = torch.randn(case.offset + size, device="cuda") * (1000 if case.dtype == "int64" else 1)
    x = values.to(getattr(torch, case.dtype))[case.offset :].view(case.rows, case.width)
    check(ours(x), eager(x.double() if x.is_floating_point() else x), case.operation == "softmax")

    # Or the compiler gives up after a few shapes, and runs the function as it is.
    torch.compiler.reset()
    compiled, calls = torch.compile(eager, dynamic=False, fullgraph=True), min(max(10**7 // size, 2), 100)
    rivals = {"PyTorch": graph_timer(lambda: eager(x), calls), "compiled": graph_timer(lambda: compiled(x), calls)}
    if case.dtype != "bfloat16":
        same = cupy.from_dlpack(x)
        rivals["CuPy"] = cupy_graph_timer(lambda: in_cupy(same), calls)
    return compared(case.operation, str(case), graph_timer(lambda: ours(x), calls), rivals)


def so_far(solver: Callable[..., Any], *arguments: Any) -> Any:
    """Its full output, whether or not it reaches the tolerance."""
    try:
        return solver(*arguments, tolerance=TOLERANCE, max_iterations=ITERATIONS, full_output=True)
    except gridsync.Unsolved as error:
        return (error.eigenvalue, error.vector, error.report)[solver is gridsync.solve :]


def time_matrix(name: str, on_host: Any) -> list[Row]:
    """Whole calls, with their set-up. CuPy's power iteration makes as many steps as gridsync's did, with no test."""
    a, norm = sparse.csr_matrix(on_host), cupy.linalg.norm
    b = cupy.random.default_rng(0).random(a.shape[0])
    (x, solved), (value, vector, powered) = so_far(gridsync.solve, a, b), so_far(gridsync.power, a)
    for report, residual in [(solved, norm(b - a @ x) / norm(b)), (powered, norm(a @ vector / value - vector))]:
        torch.testing.assert_close(float(residual), report.residual, rtol=0.1, atol=1e-9)

    def power() -> None:
        vector = b
        for _ in range(powered.iterations):
            vector = a @ vector
            vector /= norm(vector)

    pairs: dict[str, tuple[Step, Step]] = {
        "solve": (lambda: so_far(gridsync.solve, a, b), lambda: cg(a, b, maxiter=ITERATIONS)),
        "power": (lambda: so_far(gridsync.power, a), power),
    }
    return [
        row
        for operation, (ours, theirs) in pairs.items()
        for row in compared(operation, f"{operation} {name}", clock_timer(ours), {"CuPy": clock_timer(theirs)})
    ]


def summarise(rows: list[Row]) -> None:
    print("\nThe worst rows:")
    for row in sorted(rows, key=lambda row: -row.ratio)[:12]:
        print(f"{row.case:<44}{row.ratio:>10.2f} of {row.rival}")
    ratios = defaultdict(list)
    for row in rows:
        ratios[f"{row.operation} against {row.rival}"].append(row.ratio)
    print("\nThe geometric mean, and the worst:")
    for name, all_of in ratios.items():
        print(f"{name:<44}{statistics.geometric_mean(all_of):>10.2f}{max(all_of):>10.2f}")


def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*OPERATIONS, "solvers"], default=[*OPERATIONS, "solvers"])
    options = vars(parser.parse_args())
    only = options.pop("only")
    torch.manual_seed(options["seed"])
    print(f"Microseconds on an {torch.cuda.get_device_name()}. A case is an operation, type, rows, width and offset.")
    rows = [row for case in cases.arrays(**options) if case.operation in only for row in time_array(case)]
    if "solvers" in only:
        rows += [row for matrix in cases.matrices(**options) for row in time_matrix(*matrix)]
    summarise(rows)


if __name__ == "__main__":
    main()
