"""The iterative methods on sparse matrices."""

import ctypes
import sys
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy
from numpy.typing import NDArray

from . import _native, _place
from ._libraries import deliver, empty, view_of
from ._place import Argument, Place, count
from ._tensors import check_gradients, outside_graphs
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


def _compress(a: Any) -> _Matrix:
    """The matrix's own arrays, if they are in that form."""
    torch = sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(a, torch.Tensor) and a.layout != torch.strided
    if not (is_tensor or hasattr(a, "tocsr")):
        raise TypeError(f"a is a {type(a).__name__}, and not a sparse matrix of SciPy, CuPy or PyTorch")
    if len(a.shape) != 2 or a.shape[0] != a.shape[1] or a.shape[0] == 0:
        raise ValueError(f"a has the shape {tuple(a.shape)}; it must be square, and not empty")
    if a.is_complex() if is_tensor else a.dtype.kind not in "biuf":
        raise TypeError(f"a is {str(a.dtype).removeprefix('torch.')}, and must be real")
    if max(a.shape[0], a._nnz() if is_tensor else a.nnz) >> 31:
        raise ValueError("a must have fewer than 2**31 rows and entries")
    if torch is not None and is_tensor:
        check_gradients(a, "a")
        if a.dense_dim():
            raise ValueError("a has a dense axis; both must be sparse")
        a = a.detach()
        if a.layout != torch.sparse_csr:
            a = a.to_sparse_coo().double().coalesce().to_sparse_csr()
        return _Matrix(a.crow_indices().int(), a.col_indices().int(), a.values().double())
    a = (a if a.dtype == numpy.float64 else a.astype(numpy.float64)).tocsr()
    if not a.has_canonical_format:
        a = a.copy()
        a.sum_duplicates()
    return _Matrix(a.indptr.astype(numpy.int32, copy=False), a.indices.astype(numpy.int32, copy=False), a.data)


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


def _in_float64(b: View) -> View:
    if not b.dtype.startswith(("float", "bfloat", "int", "uint")):
        raise TypeError(f"b is {b.dtype}, and must be real")
    return b if b.dtype == "float64" else view_of(_on_host(b).astype(numpy.float64), "b")


def _iterate(matrix: _Matrix, b: View | None, out: View, tolerance: float, iterations: int, free: int) -> float | None:
    goal, free = (tolerance, count(iterations, "max_iterations", 32)), count(free, "leave_free", 32)
    starts, columns, values = (view_of(array, "a") for array in matrix)
    if columns.size != values.size:
        raise ValueError("a has different numbers of columns and values among its entries")
    card, _ = place = _place_for(matrix, [values, out] if b is None else [values, out, b])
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

    # The host deals the rows out by their lengths.
    on_host = _on_host(starts)
    rows = (matrix.side, values.size, on_host.ctypes.data, address("a", columns), address("a", values))
    source, target = None if b is None else address("b", b), address("out", out)
    eigenvalue = _native.iterate(rows, source, target, goal, place, free)
    if card is not None and out.card is None:
        _native.copy(card, DEFAULT_STREAM, out.address, target, out.nbytes)
    out.commit()
    return eigenvalue


@outside_graphs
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
    matrix, source = _compress(a), view_of(b, "b")
    if source.shape != (matrix.side,):
        raise ValueError(f"b has the shape {source.shape}, and a has {matrix.side} rows")
    result = empty(b, source.card, source.shape, "float64") if out is None else out
    _iterate(matrix, _in_float64(source), _target(result, matrix.side), tolerance, max_iterations, leave_free)
    answer: ArrayT = deliver(b, result) if out is None else out
    return answer


@outside_graphs
def power(
    a: Any, *, tolerance: float = 1e-10, max_iterations: int = 100_000, out: Any = None, leave_free: int = 0
) -> tuple[float, Any]:
    """The eigenvalue of largest magnitude of a square sparse matrix, and its vector, by power iteration.

    The vector is a float64 array of the matrix's library, of length 1. Its residual is within `tolerance`, or
    `Unsolved` is raised.
    """
    matrix = _compress(a)
    card = view_of(matrix.values, "a").card
    result = empty(matrix.values, card, (matrix.side,), "float64") if out is None else out
    value = _iterate(matrix, None, _target(result, matrix.side), tolerance, max_iterations, leave_free)
    assert value is not None
    return value, result
