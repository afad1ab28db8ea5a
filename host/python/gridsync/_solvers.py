"""The iterative methods on sparse matrices."""

import ctypes
import sys
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy
from numpy.typing import NDArray

from . import _native, _place
from ._libraries import check_gradients, deliver, empty, view_of
from ._place import Place, count
from ._view import View

ArrayT = TypeVar("ArrayT")

_SIMULATED_ROWS, _SIMULATED_ENTRIES = 1 << 19, 1 << 22


class _Matrix(NamedTuple):
    """A square matrix's entries, on the host."""

    side: int
    rows: NDArray[numpy.int64]
    columns: NDArray[numpy.int64]
    values: NDArray[numpy.float64]
    card: int | None
    #: A dense array of the same library, on the same device.
    sample: Any

    @property
    def entries(self) -> tuple[int, int, int, int, int]:
        return self.side, len(self.values), self.rows.ctypes.data, self.columns.ctypes.data, self.values.ctypes.data


def _read(a: Any) -> _Matrix:
    torch = sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(a, torch.Tensor) and a.layout != torch.strided
    if not (is_tensor or hasattr(a, "tocoo")):
        raise TypeError(f"a is a {type(a).__name__}, and not a sparse matrix of SciPy, CuPy or PyTorch")
    if len(a.shape) != 2 or a.shape[0] != a.shape[1] or a.shape[0] == 0:
        raise ValueError(f"a has the shape {tuple(a.shape)}; it must be square, and not empty")
    if is_tensor:
        check_gradients(a, "a")
        coo = a.detach().to_sparse_coo().coalesce()
        if coo.dense_dim():
            raise ValueError("a has a dense axis; both must be sparse")
        sample, card = coo.values(), a.get_device() if a.is_cuda else None
        rows, columns = coo.indices().cpu().numpy()
        values = (sample if sample.is_complex() else sample.double()).cpu().numpy()
    else:
        coo = a.tocoo()
        sample, card, (rows, columns, values) = coo.data, None, (coo.row, coo.col, coo.data)
        if not isinstance(sample, numpy.ndarray):
            card, rows, columns, values = sample.device.id, rows.get(), columns.get(), values.get()
    if values.dtype.kind not in "biuf":
        raise TypeError(f"a is {values.dtype}, and must be real")
    if not len(rows) == len(columns) == len(values):
        raise ValueError("a has different numbers of rows, columns and values among its entries")
    rows, columns = (numpy.require(indices, numpy.int64, ["C", "A"]) for indices in (rows, columns))
    return _Matrix(a.shape[0], rows, columns, numpy.require(values, numpy.float64, ["C", "A"]), card, sample)


def _copy(view: View, to: int, source: int) -> None:
    """Copies all of `view`, which is at one of the two addresses."""
    if view.card is None:
        ctypes.memmove(to, source, view.nbytes)
    else:
        _native.copy(view.card, view.stream, to, source, view.nbytes)


def _place_for(matrix: _Matrix, *cards: int | None) -> Place:
    named = {matrix.card, *cards} - {None}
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


def _on_host(view: View) -> NDArray[numpy.float64]:
    if view.dtype == "bfloat16":
        halves = _on_host(replace(view, dtype="uint16")).astype(numpy.uint32)
        return (halves << 16).view(numpy.float32).astype(numpy.float64)
    if not view.dtype.startswith(("float", "int", "uint")):
        raise TypeError(f"b is {view.dtype}, and must be real")
    values = numpy.empty(view.shape, view.dtype)
    _copy(view, values.ctypes.data, view.address)
    return values.astype(numpy.float64, copy=False)


def solve(
    a: Any,
    b: ArrayT,
    *,
    tolerance: float = 1e-10,
    max_iterations: int = 100_000,
    out: ArrayT | None = None,
    leave_free: int = 0,
) -> ArrayT:
    """The `x` with `a @ x = b`, by conjugate gradient, for a symmetric positive definite sparse matrix.

    `x` is float64, and of the same library as `b`. Its residual `|b - a @ x| / |b|` is within `tolerance`, or
    `Unsolved` is raised.
    """
    matrix, source = _read(a), view_of(b, "b")
    if source.shape != (matrix.side,):
        raise ValueError(f"b has the shape {source.shape}, and a has {matrix.side} rows")
    result = empty(b, source.card, source.shape, "float64") if out is None else out
    target, vector = _target(result, matrix.side), _on_host(source)
    goal, place = (tolerance, count(max_iterations, "max_iterations", 32)), _place_for(matrix, source.card, target.card)
    _native.solve(matrix.entries, vector.ctypes.data, goal, place, count(leave_free, "leave_free", 32))
    _copy(target, target.address, vector.ctypes.data)
    answer: ArrayT = deliver(b, result) if out is None else out
    return answer


def power(
    a: Any, *, tolerance: float = 1e-10, max_iterations: int = 100_000, out: Any = None, leave_free: int = 0
) -> tuple[float, Any]:
    """The eigenvalue of largest magnitude of a square sparse matrix, and its vector, by power iteration.

    The vector is a float64 array of the matrix's library, of length 1. Its residual is within `tolerance`, or
    `Unsolved` is raised.
    """
    matrix = _read(a)
    result = empty(matrix.sample, matrix.card, (matrix.side,), "float64") if out is None else out
    target, vector = _target(result, matrix.side), numpy.zeros(matrix.side)
    goal, place = (tolerance, count(max_iterations, "max_iterations", 32)), _place_for(matrix, target.card)
    value = _native.power(matrix.entries, vector.ctypes.data, goal, place, count(leave_free, "leave_free", 32))
    _copy(target, target.address, vector.ctypes.data)
    return value, result
