"""The operations on arrays."""

import sys
from typing import Any, TypeVar

from . import _eager
from ._place import count

ArrayT = TypeVar("ArrayT")


def _apply(name: str, x: Any, out: Any, iterations: int, free: int) -> Any:
    if free != 0:
        free = count(free, "leave_free", 32)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(x, torch.Tensor):
        return _eager.operate(name, x, out, iterations, free)
    if torch.compiler.is_compiling():
        # The compiler runs this import itself, which defines the operators.
        from . import _compiled

        return _compiled.operate(name, x, out, iterations, free)
    return _eager.on_tensor(name, x, out, iterations, free)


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
