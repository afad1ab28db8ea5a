"""How each library's arrays are viewed and made. None is imported unless the caller has imported it."""

import sys
from importlib import import_module
from typing import Any

import numpy

from ._array import Array
from ._tensors import is_tensor, pytorch, view_of_tensor
from ._view import DEFAULT_STREAM, View, from_cuda_interface, from_dlpack, name_of

_ENABLE_X64 = ': set jax.config.update("jax_enable_x64", True)'


def _is(x: object, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def _of_numpy(x: Any, label: str, written: bool) -> View:
    if _is(x, "numpy.ma", "MaskedArray"):
        raise ValueError(f"{label} has a mask")
    if x.dtype.hasobject:
        raise TypeError(f"{label} holds Python objects")
    if not written:
        x = numpy.require(x, None if x.dtype.isnative else x.dtype.newbyteorder("="), ["C", "A"])
    view = View(x, x.ctypes.data, x.shape, name_of(x.dtype), x.itemsize)
    view.contiguous, view.writable = x.flags.c_contiguous, x.flags.writeable
    return view


def _of_cupy(x: Any, written: bool) -> View:
    contiguous, card = x.flags.c_contiguous, x.data.device_id
    if not (written or contiguous):
        with x.device:
            x, contiguous = x.copy(order="C"), True
    stream = sys.modules["cupy"].cuda.get_current_stream(card).ptr or DEFAULT_STREAM
    return View(x, x.data.ptr, x.shape, name_of(x.dtype), x.itemsize, card, stream, True, contiguous)


def view_of(x: Any, label: str, *, written: bool = False) -> View:
    """The contiguous memory of the argument that messages call `label`. It may be a copy, unless it is `written`."""
    if is_tensor(x):
        view = view_of_tensor(x, label, written)
    elif isinstance(x, numpy.ndarray):
        view = _of_numpy(x, label, written)
    elif _is(x, "cupy", "ndarray"):
        view = _of_cupy(x, written)
    elif isinstance(x, Array):
        view = x._view
    elif _is(x, "jax.core", "Tracer"):
        raise TypeError(f"{label} is being traced by JAX, and has no memory: call gridsync outside jit, vmap and grad")
    elif _is(x, "torch.fx", "Proxy"):
        raise TypeError(f"{label} is a proxy of torch.fx.symbolic_trace: use make_fx or torch.export")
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


def swapped(x: Any, axis: int) -> Any:
    """A contiguous array of the same library, in which this axis and the last have changed places."""
    if not hasattr(x, "swapaxes"):
        raise TypeError(f"x is a {type(x).__name__}, which has no `swapaxes`, so only its last axis can be taken")
    x = x.swapaxes(axis, -1)
    if not is_tensor(x):
        return x.copy()
    # The operation refuses any other layout.
    return x.contiguous() if x.layout == pytorch().strided else x


def summable(x: Any) -> Any:
    """`x`, or if it has booleans or narrow integers, a copy in the type that its own library sums those in."""
    if is_tensor(x):
        stays = x.dtype.is_floating_point or x.is_complex() or x.is_quantized or x.element_size() == 8
        # A trace may be given other types than its example has, so there the operator converts.
        return x if stays or pytorch().jit.is_tracing() else x.long()
    dtype = getattr(x, "dtype", None)
    if not (isinstance(dtype, numpy.dtype) and dtype.kind in "biu" and dtype.itemsize < 8 and hasattr(x, "astype")):
        return x
    if _is(x, "jax", "Array") and not sys.modules["jax"].config.jax_enable_x64:
        raise TypeError(f"x is {dtype}, which is summed in 64 bits{_ENABLE_X64}")
    return x.astype("uint64" if dtype.kind == "u" else "int64")


def empty(like: Any, card: int | None, shape: tuple[int, ...], dtype: str) -> Any:
    """A new array to write a result in, beside `like`. Pass it through `deliver` once it is written."""
    if is_tensor(like):
        torch = pytorch()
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
    if not (isinstance(result, Array) and hasattr(like, "__array_namespace__")):
        return result
    library = like.__array_namespace__()
    delivered = library.from_dlpack(result)
    if delivered.dtype != getattr(library, result.dtype, delivered.dtype):
        way_out = _ENABLE_X64 if _is(like, "jax", "Array") else ""
        raise TypeError(f"the result is {result.dtype}, which {library.__name__} turns into {delivered.dtype}{way_out}")
    return delivered


def empty_caches() -> None:
    """Has the libraries give back the card's memory that they hold and do not use. The native module calls this."""
    torch, cupy = pytorch(), sys.modules.get("cupy")
    # Freeing memory would spoil a capture.
    if torch is not None and torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
        torch.cuda.empty_cache()
    if cupy is not None and cupy.is_available() and not cupy.cuda.get_current_stream().is_capturing():
        cupy.get_default_memory_pool().free_all_blocks()
