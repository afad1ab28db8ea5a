"""How each library's arrays are viewed and made. None is imported unless the caller has imported it."""

import sys
from importlib import import_module
from typing import Any

import numpy

from ._array import Array
from ._view import DEFAULT_STREAM, View, from_cuda_interface, from_dlpack, name_of


def _is(x: object, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def check_gradients(x: Any, label: str) -> None:
    if x.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ValueError(f"{label} needs gradients, which gridsync does not give: detach it, or use torch.no_grad()")


def _of_tensor(x: Any, label: str, written: bool) -> View:
    torch = sys.modules["torch"]
    check_gradients(x, label)
    if x.layout != torch.strided or x.is_nested or x.is_quantized:
        raise TypeError(f"{label} is not a plain dense tensor")
    if not (x.is_cuda or x.is_cpu):
        raise ValueError(f"{label} is on the device '{x.device}', which is neither CUDA nor the host")
    if not written:
        x = x.resolve_neg().contiguous()
    elif x.is_neg():
        raise ValueError(f"{label} is a negated view, which cannot be written")
    view = View(x, x.data_ptr(), tuple(x.shape), str(x.dtype).removeprefix("torch."), x.element_size())
    view.contiguous = x.is_contiguous()
    if x.is_cuda:
        view.card, view.follows_stream = x.get_device(), True
        view.stream = torch._C._cuda_getCurrentRawStream(view.card) or DEFAULT_STREAM
    if written:
        # So that autograd notices if it has saved the old contents.
        torch.autograd.graph.increment_version(x)
    return view


def _of_numpy(x: Any, label: str, written: bool) -> View:
    if _is(x, "numpy.ma", "MaskedArray"):
        raise ValueError(f"{label} has a mask")
    if x.dtype.hasobject:
        raise TypeError(f"{label} holds Python objects")
    if not written:
        x = numpy.require(x, requirements=["C", "A"])
    view = View(x, x.ctypes.data, x.shape, name_of(x.dtype), x.itemsize)
    view.contiguous, view.writable = x.flags.c_contiguous, x.flags.writeable
    return view


def _of_cupy(x: Any, written: bool) -> View:
    with x.device:
        if not (written or x.flags.c_contiguous):
            x = x.copy(order="C")
        stream = sys.modules["cupy"].cuda.get_current_stream().ptr or DEFAULT_STREAM
    return View(x, x.data.ptr, x.shape, name_of(x.dtype), x.itemsize, x.device.id, stream, True, x.flags.c_contiguous)


def view_of(x: Any, label: str, *, written: bool = False) -> View:
    """The contiguous memory of the argument that messages call `label`. It may be a copy, unless it is `written`."""
    if _is(x, "torch", "Tensor"):
        view = _of_tensor(x, label, written)
    elif isinstance(x, numpy.ndarray):
        view = _of_numpy(x, label, written)
    elif _is(x, "cupy", "ndarray"):
        view = _of_cupy(x, written)
    elif isinstance(x, Array):
        view = x._view
    elif hasattr(x, "__dlpack__") and not hasattr(x, "__cuda_ndarray__"):
        view = from_dlpack(x, label)
        # Its arrays never change, though its capsules do not say so.
        view.writable &= not _is(x, "jax", "Array")
    elif hasattr(x, "__cuda_array_interface__"):
        view = from_cuda_interface(x, label)
    else:
        raise TypeError(f"{label} is a {type(x).__name__}, which has neither DLPack nor the CUDA array interface")
    if written and not view.writable:
        raise ValueError(f"{label} is read-only, and the call writes it")
    if not view.contiguous:
        raise ValueError(f"{label} is strided: it must be contiguous, in row-major order")
    return view


def empty(like: Any, card: int | None, shape: tuple[int, ...], dtype: str) -> Any:
    """A new array to write a result in, beside `like`. Pass it through `deliver` once it is written."""
    if _is(like, "torch", "Tensor"):
        torch = sys.modules["torch"]
        return torch.empty(shape, dtype=getattr(torch, dtype), device=like.device)
    if isinstance(like, numpy.ndarray):
        return numpy.empty(shape, dtype)
    if _is(like, "cupy", "ndarray"):
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype)
    if hasattr(like, "__cuda_ndarray__"):
        cuda = import_module("numba.cuda")
        with cuda.gpus[card]:
            return cuda.device_array(shape, numpy.dtype(dtype), stream=like.stream)
    return Array(shape, dtype, card)


def deliver(like: Any, result: Any) -> Any:
    """A result of `empty`, as an array of the same library as `like` if that can be."""
    if isinstance(result, Array) and hasattr(like, "__array_namespace__"):
        return like.__array_namespace__().from_dlpack(result)
    return result
