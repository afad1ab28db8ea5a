"""The operations on arrays."""

from typing import Any, TypeVar

from . import _eager
from ._libraries import summable, swapped, view_of
from ._place import count
from ._tensors import has_derivative, is_tensor, is_watched, outside_graphs, pytorch, whole_number

ArrayT = TypeVar("ArrayT")

_operate_outside_graphs = outside_graphs(_eager.operate)
_store_outside_graphs = outside_graphs(_eager.store)


def _apply(name: str, x: Any, out: Any, iterations: int, free: int) -> Any:
    if free != 0:
        free = count(free, "leave_free", 32)
    torch = pytorch()
    if torch is None:
        return _eager.operate(name, x, out, iterations, free)
    of_torch = isinstance(x, torch.Tensor)
    if not (is_watched(torch) or (of_torch and has_derivative(x))):
        if of_torch:
            return _eager.on_tensor(torch, name, x, out, iterations, free)
        return _eager.operate(name, x, out, iterations, free)
    if not of_torch or not (out is None or is_tensor(out)):
        return _operate_outside_graphs(name, x, out, iterations, free)
    from . import _operators

    return _operators.operate(name, x, out, iterations, free)


def _store(result: Any, out: Any) -> Any:
    if not (is_tensor(result) and is_tensor(out) and is_watched(pytorch())):
        return _store_outside_graphs(result, out)
    from . import _operators

    return _operators.store(result, out)


def _along(name: str, x: Any, axis: int | None, dim: int | None, out: Any, free: int) -> Any:
    """Applies an operation on rows along the axis that one of `axis` and `dim` names."""
    if axis is not None and dim is not None:
        raise TypeError("`axis` and `dim` mean the same: give only one")
    label, axis = ("dim", dim) if axis is None else ("axis", axis)
    index = axis if type(axis) is int else whole_number(axis, label)
    if index == -1:
        return _apply(name, x, out, 0, free)
    # As in PyTorch, a lone number has one axis.
    rank = max(x.ndim if hasattr(x, "ndim") else len(view_of(x, "x").shape), 1)
    if not -rank <= index < rank:
        raise ValueError(f"{label} is {index}, and for this x must be from {-rank} to {rank - 1}")
    # A trace may be given other ranks than its example has.
    if index == rank - 1 and not (is_tensor(x) and pytorch().jit.is_tracing()):
        return _apply(name, x, out, 0, free)
    result = swapped(_apply(name, swapped(x, index), None, 0, free), index)
    return result if out is None else _store(result, out)


def center(x: ArrayT, *, out: ArrayT | None = None, leave_free: int = 0) -> ArrayT:
    """`x - x.mean()`, for float16, bfloat16, float32 or float64.

    As in every operation, the result has the kind, shape and element type of `x`. It goes in `out` if that is given,
    which may be `x`, and `leave_free` is a number of multiprocessors to leave to other kernels.
    """
    result: ArrayT = _apply("center", x, out, 0, leave_free)
    return result


def rescale(x: ArrayT, iterations: int, *, out: ArrayT | None = None, leave_free: int = 0) -> ArrayT:
    """Repeats `x = x / x.max() * 0.75 + 0.5` in one launch, for float32 or float64.

    It waits for its result, so that Ctrl-C can end it.
    """
    result: ArrayT = _apply("rescale", x, out, count(iterations, "iterations", 63), leave_free)
    return result


def softmax(
    x: ArrayT, dim: int | None = None, *, axis: int | None = None, out: ArrayT | None = None, leave_free: int = 0
) -> ArrayT:
    """`exp(x) / exp(x).sum(dim)`, without overflow, for float16, bfloat16, float32 or float64.

    `dim`, or by its other name `axis`, is the last by default. Any other costs two copies.
    """
    result: ArrayT
    if dim is None and axis is None:
        result = _apply("softmax", x, out, 0, leave_free)
    else:
        result = _along("softmax", x, axis, dim, out, leave_free)
    return result


def cumsum(
    x: ArrayT, dim: int | None = None, *, axis: int | None = None, out: ArrayT | None = None, leave_free: int = 0
) -> ArrayT:
    """The running sums of all the elements in row-major order, for floats, integers or booleans.

    With `dim`, or by its other name `axis`, each row along that axis is summed by itself.
    Floats are summed in float64, in an order that is the same on every run. Booleans and narrow integers give int64,
    or uint64 where their own library's `cumsum` does.
    """
    result: ArrayT
    x = summable(x)
    if dim is None and axis is None:
        result = _apply("cumsum", x, out, 0, leave_free)
    else:
        result = _along("row_cumsum", x, axis, dim, out, leave_free)
    return result


def normalize(x: ArrayT, *, out: ArrayT | None = None, leave_free: int = 0) -> ArrayT:
    """`(x - x.mean()) / x.std()`, with NumPy's `std`, for float16, bfloat16, float32 or float64."""
    result: ArrayT = _apply("normalize", x, out, 0, leave_free)
    return result
