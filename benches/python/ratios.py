"""Times the package against PyTorch and Numba on one card, and prints the rows as `./x bench --json` does."""

import json
from typing import Any

import numpy
import torch
from timers import clock_timer, graph_timer, host_timer, in_turn

import gridsync

# numba-cuda still names what NumPy 2.5 removed.
vars(numpy).setdefault("row_stack", numpy.vstack)
from numba import cuda, float32  # noqa: E402

ROUNDS, LENGTH, THREADS = 100_000, 67_584, 256


def against_torch(case: str, timer: Any, x: torch.Tensor, ours: Any, name: str, theirs: Any) -> dict[str, Any]:
    torch.testing.assert_close(ours(x), theirs(x), rtol=1e-4, atol=1e-6)
    ours_us, baseline_us = in_turn([timer(lambda: ours(x)), timer(lambda: theirs(x))])
    return {"case": case, "ours_us": ours_us, "baseline": name, "baseline_us": baseline_us}


@cuda.jit("void(float32[::1], float32[::1])")
def find_max(a: Any, largest: Any) -> None:
    value = a[cuda.grid(1)]
    for lanes in (16, 8, 4, 2, 1):
        value = max(value, cuda.shfl_xor_sync(0xFFFFFFFF, value, lanes))
    if cuda.laneid == 0:
        cuda.atomic.max(largest, 0, value)


@cuda.jit("void(float32[::1], float32[::1])")
def divide(a: Any, largest: Any) -> None:
    a[cuda.grid(1)] /= largest[0]


@cuda.jit("void(float32[::1], float32[::1])")
def update(a: Any, largest: Any) -> None:
    i = cuda.grid(1)
    a[i] = a[i] * float32(0.75) + float32(0.5)
    if i == 0:
        largest[0] = 0


def against_numba() -> dict[str, Any]:
    """Microseconds a round, by the wall clock. Numba's kernels are typed and configured before the loop."""
    values = numpy.random.default_rng(0).random(LENGTH, "float32")
    x, largest = cuda.to_device(values), cuda.to_device(numpy.zeros(1, "float32"))
    first, second, third = (kernel[LENGTH // THREADS, THREADS] for kernel in (find_max, divide, update))

    def theirs(rounds: int) -> Any:
        a = cuda.to_device(values)
        for _ in range(rounds):
            first(a, largest)
            second(a, largest)
            third(a, largest)
        cuda.synchronize()
        return a

    numpy.testing.assert_allclose(gridsync.rescale(x, 5).copy_to_host(), theirs(5).copy_to_host(), rtol=1e-5)
    (ours,) = in_turn([clock_timer(lambda: gridsync.rescale(x, ROUNDS))], 5)
    ours_us, baseline_us = ours / ROUNDS, clock_timer(lambda: theirs(ROUNDS))() / ROUNDS
    return {
        "case": "python/rescale",
        "ours_us": ours_us,
        "baseline": "Numba's three launches",
        "baseline_us": baseline_us,
    }


def main() -> None:
    torch.manual_seed(0)
    short, long, wide = (torch.randn(shape, device="cuda") for shape in (1024, 1 << 20, (8, 131_072)))

    def center(x: torch.Tensor) -> torch.Tensor:
        return x - x.mean()

    def softmax(x: torch.Tensor) -> torch.Tensor:
        return torch.softmax(x, -1)

    rows = [
        against_torch("python/call", host_timer, short, gridsync.center, "eager x - x.mean()", center),
        against_torch("python/center", graph_timer, long, gridsync.center, "x - x.mean() in a graph", center),
        against_torch("python/softmax", graph_timer, wide, gridsync.softmax, "torch.softmax in a graph", softmax),
        against_numba(),
    ]
    print(json.dumps({"card": torch.cuda.get_device_name(), "rows": rows}))


if __name__ == "__main__":
    main()
