"""Runs an operation on arrays, at once."""

from typing import Any

from . import _native, _place
from ._libraries import deliver, empty, view_of
from ._place import Argument, Place
from ._tensors import has_derivative
from ._view import View

_FLOATS = ("float16", "bfloat16", "float32", "float64")

#: The element types of each operation, and the most elements that the simulator is given.
_OPERATIONS = {
    "center": (_FLOATS, 1 << 26),
    "rescale": (_FLOATS[2:], 1 << 26),
    "normalize": (_FLOATS, 1 << 26),
    "softmax": (_FLOATS, 1 << 22),
    "cumsum": ((*_FLOATS, "int64", "uint64"), 1 << 22),
}
_OPERATIONS["row_cumsum"] = _OPERATIONS["cumsum"]

#: Those that take each row of the last axis by itself.
_BY_ROWS = ("softmax", "row_cumsum")


def on_tensor(torch: Any, name: str, x: Any, out: Any, iterations: int, free: int) -> Any:
    """As `operate`, with a short way for the common case. `x` has no derivative."""
    # `rescale` waits, so it can fail after it has written, which `operate` tells autograd.
    if name == "rescale" or type(x) is not torch.Tensor or x.is_neg():
        y = None
    elif out is None:
        y = _native.operate_on_tensors(name, x, None, free)
    elif type(out) is not torch.Tensor or out.is_neg() or has_derivative(out):
        y = None
    elif (y := _native.operate_on_tensors(name, x, out, free)) is not None:
        # By the version, autograd notices if it has saved the old contents.
        torch.autograd.graph.increment_version(out)
    return operate(name, x, out, iterations, free) if y is None else y


def _target(out: Any, source: View) -> View:
    target = view_of(out, "out", written=True)
    if target.dtype != source.dtype:
        raise TypeError(f"out is {target.dtype}, and the result is {source.dtype}")
    if target.shape != source.shape:
        raise ValueError(f"out has the shape {target.shape}, and x has {source.shape}")
    return target


def _arguments(source: View, target: View) -> tuple[Argument, Argument]:
    return Argument("x", source, False, source.itemsize), Argument("out", target, True, source.itemsize)


def store(result: Any, out: Any) -> Any:
    """Copies the result of an operation to where it was asked for."""
    source = view_of(result, "x")
    _place.copy(*_arguments(source, _target(out, source)))
    return out


def operate(name: str, x: Any, out: Any, iterations: int, free: int) -> Any:
    source, (dtypes, most_simulated) = view_of(x, "x"), _OPERATIONS[name]
    if source.dtype not in dtypes:
        raise TypeError(
            f"{name.removeprefix('row_')} takes {', '.join(dtypes[:-1])} or {dtypes[-1]}, and x is {source.dtype}"
        )
    result = empty(x, source.card, source.shape, source.dtype) if out is None else out
    target = _target(result, source)
    if out is not None and source.overlaps(target):
        # A kernel may read any element at any time.
        return store(operate(name, x, None, iterations, free), out)
    size, number = source.size, (source.shape or (1,))[-1] if name in _BY_ROWS else iterations

    def launch(addresses: list[int], place: Place, wait: bool) -> None:
        if place[0] is None and size > most_simulated:
            raise ValueError(f"{size} elements are too many for the simulator, whose {name} takes {most_simulated}")
        _native.operate(name, source.dtype, addresses[0], addresses[1], size, number, place, free, wait)

    if size:
        # Only `rescale` can run for long, and Ctrl-C can end only a call that waits.
        _place.run(_arguments(source, target), launch, wait=name == "rescale", keep=False)
    return deliver(x, result) if out is None else out
