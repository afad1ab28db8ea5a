"""Runs an operation on arrays, at once."""

import sys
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

#: The name of each of PyTorch's types that an operation has accepted.
_accepted: dict[tuple[str, object], str] = {}


def _is_plain(torch: Any, x: Any) -> bool:
    """Whether it is a tensor on a card, whose memory holds just its values, in order."""
    dense = type(x) is torch.Tensor and x.is_cuda and x.layout is torch.strided
    return dense and x.is_contiguous() and not (x.is_neg() or x.is_nested)


def _suits(torch: Any, out: Any, x: Any) -> bool:
    """Whether a kernel can write the result for the plain tensor `x` straight into `out`."""
    alike = _is_plain(torch, out) and (out.dtype, out.shape, out.get_device()) == (x.dtype, x.shape, x.get_device())
    return alike and abs(out.data_ptr() - x.data_ptr()) >= x.nbytes and not has_derivative(out)


def on_tensor(name: str, x: Any, out: Any, iterations: int, free: int) -> Any:
    """As `operate`, with a short way for the common case: the host's time matters most to small tensors.

    `x` has no derivative.
    """
    dtype, torch = _accepted.get((name, x.dtype)), sys.modules["torch"]
    waits = name == "rescale"
    # A call that waits can fail after it has written, which `operate` tells autograd.
    if dtype is None or not _is_plain(torch, x) or not (out is None or (not waits and _suits(torch, out, x))):
        result = operate(name, x, out, iterations, free)
        _accepted[name, x.dtype] = str(x.dtype).removeprefix("torch.")
        return result
    y, size, card = torch.empty_like(x) if out is None else out, x.numel(), x.get_device()
    if size:
        number = (x.shape or (1,))[-1] if name in _BY_ROWS else iterations
        place = (card, torch._C._cuda_getCurrentRawStream(card))
        _native.operate(name, dtype, x.data_ptr(), y.data_ptr(), size, number, place, free, waits)
        if out is not None:
            # By the version, autograd notices if it has saved the old contents.
            torch.autograd.graph.increment_version(out)
    return y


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
