"""The operations on arrays."""

import sys
from typing import Any, TypeVar

from . import _eager
from ._place import count
from ._tensors import is_watched, outside_graphs

ArrayT = TypeVar("ArrayT")

_operate_outside_graphs = outside_graphs(_eager.operate)


def _apply(name: str, x: Any, out: Any, iterations: int, free: int) -> Any:
    if free != 0:
        free = count(free, "leave_free", 32)
    torch = sys.modules.get("torch")
    if torch is None:
        return _eager.operate(name, x, out, iterations, free)
    is_tensor = isinstance(x, torch.Tensor)
    if not is_watched(torch):
        return (_eager.on_tensor if is_tensor else _eager.operate)(name, x, out, iterations, free)
    if not is_tensor or not (out is None or isinstance(out, torch.Tensor)):
        return _operate_outside_graphs(name, x, out, iterations, free)
    from . import _operators

    return _operators.operate(name, x, out, iterations, free)


def center(x: ArrayT, *, out: ArrayT | None = None, leave_free: int = 0) -> ArrayT:
    """`x - x.mean()`, for float16, bfloat16, float32 or float64.

    As in every operation, the result has the kind, shape and element type of `x`. It goes in `out` if that is given,
    and `leave_free` is a number of multiprocessors to leave to other kernels.
    """
    result: ArrayT = _apply("center", x, out, 0, leave_free)
    return result


def rescale(x: ArrayT, iterations: int, *, out: ArrayT | None = None, leave_free: int = 0) -> ArrayT:
    """Repeats `x = x / x.max() * 0.75 + 0.5` in one launch, for float32 or float64.

    It waits for its result, so that Ctrl-C can end it.
    """
    result: ArrayT = _apply("rescale", x, out, count(iterations, "iterations", 63), leave_free)
    return result


def softmax(x: ArrayT, *, out: ArrayT | None = None, leave_free: int = 0) -> ArrayT:
    """`exp(x) / exp(x).sum(-1)` along the last axis, without overflow, for float16, bfloat16, float32 or float64."""
    result: ArrayT = _apply("softmax", x, out, 0, leave_free)
    return result


def cumsum(x: ArrayT, *, out: ArrayT | None = None, leave_free: int = 0) -> ArrayT:
    """The running sums of all the elements in row-major order, for int64, float16, bfloat16, float32 or float64.

    Floats are summed in float64, in an order that is the same on every run.
    """
    result: ArrayT = _apply("cumsum", x, out, 0, leave_free)
    return result


def normalize(x: ArrayT, *, out: ArrayT | None = None, leave_free: int = 0) -> ArrayT:
    """`(x - x.mean()) / x.std()`, with NumPy's `std`, for float16, bfloat16 or float32."""
    result: ArrayT = _apply("normalize", x, out, 0, leave_free)
    return result
