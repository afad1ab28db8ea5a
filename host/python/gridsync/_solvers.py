"""The iterative methods on sparse matrices."""

import ctypes
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeVar, overload

import numpy
from numpy.typing import NDArray

from . import _native, _place
from ._errors import Report, Unsolved
from ._libraries import deliver, empty, view_of
from ._place import Argument, Place, count
from ._tensors import check_gradients, is_tensor, outside_graphs, pytorch
from ._view import DEFAULT_STREAM, View

ArrayT = TypeVar("ArrayT")

_SIMULATED_ROWS, _SIMULATED_ENTRIES = 1 << 19, 1 << 22


class _Matrix(NamedTuple):
    """A square matrix in compressed rows, as arrays of its own library and device: of int32, int32 and float64."""

    starts: Any
    columns: Any
    values: Any

    @property
    def side(self) -> int:
        return len(self.starts) - 1


def _narrow(indices: Any) -> Any:
    """As int32. One that does not fit becomes another that the kernels refuse."""
    if indices.itemsize > 4:
        indices = indices.clip(-1, (1 << 31) - 1)
    return indices.int() if is_tensor(indices) else indices.astype(numpy.int32, copy=False)


def _compress(a: Any) -> _Matrix:
    """The matrix's own arrays, if they are in that form."""
    torch = pytorch()
    of_torch = is_tensor(a) and a.layout != torch.strided
    if not (of_torch or hasattr(a, "tocsr")):
        raise TypeError(f"a is a {type(a).__name__}, and not a sparse matrix of SciPy, CuPy or PyTorch")
    if len(a.shape) != 2 or a.shape[0] != a.shape[1] or a.shape[0] == 0:
        raise ValueError(f"a has the shape {tuple(a.shape)}; it must be square, and not empty")
    if a.is_complex() if of_torch else a.dtype.kind not in "biuf":
        raise TypeError(f"a is {str(a.dtype).removeprefix('torch.')}, and must be real")
    if max(a.shape[0], a._nnz() if of_torch else a.nnz) >> 31:
        raise ValueError("a must have fewer than 2**31 rows and entries")
    if of_torch:
        check_gradients(a, "a")
        if a.dense_dim():
            raise ValueError("a has a dense axis; both must be sparse")
        a = a.detach()
        if a.layout != torch.sparse_csr:
            a = a.to_sparse_coo().double().coalesce().to_sparse_csr()
        return _Matrix(_narrow(a.crow_indices()), _narrow(a.col_indices()), a.values().double())
    a = (a if a.dtype == numpy.float64 else a.astype(numpy.float64)).tocsr()
    if not a.has_canonical_format:
        a = a.copy()
        a.sum_duplicates()
    return _Matrix(_narrow(a.indptr), _narrow(a.indices), a.data)


def _copy(view: View, to: int, source: int) -> None:
    """Copies all of `view`, which is at one of the two addresses."""
    if view.card is None:
        ctypes.memmove(to, source, view.nbytes)
    else:
        _native.copy(view.card, view.stream, to, source, view.nbytes)


def _place_for(matrix: _Matrix, views: list[View]) -> Place:
    named = {view.card for view in views} - {None}
    if len(named) > 1:
        raise ValueError("the arguments are on different cards: a call runs on one device")
    place = (named.pop(), 0) if named else _place.for_host_arrays()
    if place[0] is None and (matrix.side > _SIMULATED_ROWS or len(matrix.values) > _SIMULATED_ENTRIES):
        raise ValueError(f"the simulator takes at most {_SIMULATED_ROWS} rows and {_SIMULATED_ENTRIES} entries")
    return place


def _target(result: Any, side: int) -> View:
    target = view_of(result, "out", written=True)
    if target.dtype != "float64":
        raise TypeError(f"out is {target.dtype}, and the answer is float64")
    if target.shape != (side,):
        raise ValueError(f"out has the shape {target.shape}, and the answer has {(side,)}")
    return target


def _on_host(view: View) -> NDArray[Any]:
    if view.dtype == "bfloat16":
        return (_on_host(replace(view, dtype="uint16")).astype(numpy.uint32) << 16).view(numpy.float32)
    values = numpy.empty(view.shape, view.dtype)
    _copy(view, values.ctypes.data, view.address)
    return values


def _vector(array: Any, label: str, side: int) -> View:
    """An argument's elements, as float64."""
    view = view_of(array, label)
    if view.shape != (side,):
        raise ValueError(f"{label} has the shape {view.shape}, and a has {side} rows")
    if not view.dtype.startswith(("float", "bfloat", "int", "uint", "bool")):
        raise TypeError(f"{label} is {view.dtype}, and must be real")
    return view if view.dtype == "float64" else view_of(_on_host(view).astype(numpy.float64), label)


def _iterate(
    matrix: _Matrix, arrays: dict[str, Any], out: Any, tolerance: float, iterations: int, free: int
) -> tuple[float | None, Any, Report]:
    """Solves with `arrays`, which are `b` and perhaps `x0`, or with none, seeks the eigenvalue."""
    goal, free = (tolerance, count(iterations, "max_iterations", 32)), count(free, "leave_free", 32)
    vectors = {label: _vector(array, label, matrix.side) for label, array in arrays.items()}
    like = arrays.get("b", matrix.values)

    def new_vector() -> Any:
        return empty(like, view_of(like, "b").card, (matrix.side,), "float64")

    result = new_vector() if out is None else out
    target = _target(result, matrix.side)
    starts, columns, values = (view_of(array, "a") for array in matrix)
    if columns.size != values.size:
        raise ValueError("a has different numbers of columns and values among its entries")
    card, _ = place = _place_for(matrix, [values, target, *vectors.values()])
    copies: list[_native.Memory] = []

    def address(label: str, view: View) -> int:
        """Where it is on the device, once its stream's work has ended."""
        _place.check([Argument(label, view, False, view.itemsize)])
        if view.card is not None:
            _native.wait_for(view.card, view.stream)
        if card is None or view.card is not None:
            return view.address
        copies.append(_native.Memory(card, view.nbytes))
        if view.size:
            _native.copy(card, DEFAULT_STREAM, copies[-1].address, view.address, view.nbytes)
        return copies[-1].address

    rows = (matrix.side, values.size, address("a", starts), address("a", columns), address("a", values))
    sources, written = [address(*labelled) for labelled in vectors.items()], address("out", target)
    iterations, residual, eigenvalue, failure = _native.iterate(rows, sources, written, goal, place, free)
    if failure is not None:
        error, so_far, result = Unsolved(failure[0]), numpy.frombuffer(failure[1]), new_vector()
        target = _target(result, matrix.side)
        _copy(target, target.address, so_far.ctypes.data)
        error.report, error.vector, error.eigenvalue = Report(iterations, residual), deliver(like, result), eigenvalue
        raise error
    if card is not None and target.card is None:
        _native.copy(card, DEFAULT_STREAM, target.address, written, target.nbytes)
    target.commit()
    return eigenvalue, deliver(like, result) if out is None else out, Report(iterations, residual)


@overload
def solve(
    a: Any,
    b: ArrayT,
    *,
    x0: Any = ...,
    tolerance: float = ...,
    max_iterations: int = ...,
    out: ArrayT | None = ...,
    full_output: Literal[False] = ...,
    leave_free: int = ...,
) -> ArrayT: ...
@overload
def solve(
    a: Any,
    b: ArrayT,
    *,
    x0: Any = ...,
    tolerance: float = ...,
    max_iterations: int = ...,
    out: ArrayT | None = ...,
    full_output: Literal[True],
    leave_free: int = ...,
) -> tuple[ArrayT, Report]: ...
@outside_graphs
def solve(
    a: Any,
    b: Any,
    *,
    x0: Any = None,
    tolerance: float = 1e-10,
    max_iterations: int = 100_000,
    out: Any = None,
    full_output: bool = False,
    leave_free: int = 0,
) -> Any:
    """The `x` with `a @ x = b`, by conjugate gradient from `x0` or zeros, for a symmetric positive definite matrix.

    `x` is float64, and of the same library as `b`. Its residual `|b - a @ x| / |b|` is within `tolerance`, or
    `Unsolved` is raised. With `full_output`, a `Report` follows it.
    """
    arrays = {"b": b} if x0 is None else {"b": b, "x0": x0}
    _, x, report = _iterate(_compress(a), arrays, out, tolerance, max_iterations, leave_free)
    return (x, report) if full_output else x


@overload
def power(
    a: Any,
    *,
    tolerance: float = ...,
    max_iterations: int = ...,
    out: Any = ...,
    full_output: Literal[False] = ...,
    leave_free: int = ...,
) -> tuple[float, Any]: ...
@overload
def power(
    a: Any,
    *,
    tolerance: float = ...,
    max_iterations: int = ...,
    out: Any = ...,
    full_output: Literal[True],
    leave_free: int = ...,
) -> tuple[float, Any, Report]: ...
@outside_graphs
def power(
    a: Any,
    *,
    tolerance: float = 1e-10,
    max_iterations: int = 100_000,
    out: Any = None,
    full_output: bool = False,
    leave_free: int = 0,
) -> Any:
    """The eigenvalue of largest magnitude of a square sparse matrix, and its vector, by power iteration.

    The vector is a float64 array of the matrix's library, of length 1. Its residual is within `tolerance`, or
    `Unsolved` is raised. With `full_output`, a `Report` follows them.
    """
    run = _iterate(_compress(a), {}, out, tolerance, max_iterations, leave_free)
    return run if full_output else run[:2]
