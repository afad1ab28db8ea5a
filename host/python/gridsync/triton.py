"""The barrier and the all-reduce, for Triton's kernels. Launch with `**gridsync.triton.options()`.

Every program of the grid makes the same calls. All their arguments are scalars.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import triton.language as tl
from triton.runtime import driver

from . import _foreign
from ._errors import Error
from ._foreign import DEADLINE_MS

__all__ = ["all_reduce", "arrive", "max_blocks", "options", "state", "sync", "wait"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Triton reads bitcode only from a file. It caches by the file's contents, so the path may change from run to run.
_folder = TemporaryDirectory(prefix="gridsync-")


def state(device: Any = "cuda") -> Any:
    """A new state, as a tensor. It serves launch after launch, but only one at a time."""
    return import_module("torch").from_numpy(_foreign.new_state()).to(device)


def options(architecture: int | None = None) -> dict[str, Any]:
    """The keywords that a launch needs: on the current card, or for that `architecture`, where 90 is sm_90."""
    path = _bitcode(architecture or driver.active.get_current_target().arch)
    return {"extern_libs": {"gridsync": path}, "launch_cooperative_grid": True}


@cache
def _bitcode(architecture: int) -> str:
    path = Path(_folder.name, f"gridsync.sm_{architecture}.bc")
    path.write_bytes(_foreign.code("bc", architecture))
    return str(path)


def max_blocks(kernel: Any, *arguments: Any, **keywords: Any) -> int:
    """The most programs that fit, for `kernel` on the arguments and keywords of its launch."""
    compiled = kernel.warmup(*arguments, grid=(1,), **{**options(), **keywords})
    # Asking for its launcher loads it.
    _ = compiled.run
    each, threads = ctypes.c_int(), 32 * compiled.metadata.num_warps
    failure = ctypes.CDLL("libcuda.so.1").cuOccupancyMaxActiveBlocksPerMultiprocessor(
        ctypes.byref(each), ctypes.c_void_p(compiled.function), threads, ctypes.c_size_t(compiled.metadata.shared)
    )
    if failure:
        raise Error(f"the driver cannot say how many programs fit: error {failure}")
    card = driver.active.utils.get_device_properties(driver.active.get_current_device())
    return int(each.value * card["multiprocessor_count"])


def _builtin(function: _Function) -> _Function:
    """Triton's compiler calls such a function, and passes it `_semantic`."""
    return cast(_Function, tl.core.builtin(function))


@_builtin
def sync(state: Any, blocks: Any = 0, sleep_ns: Any = 0, deadline_ms: Any = DEADLINE_MS, _semantic: Any = None) -> None:
    """Waits for the grid, or for so many consecutive programs, and orders memory among them.

    The sleep between polls doubles up to `sleep_ns`. A wait that outlasts `deadline_ms` prints a line, and traps.
    """
    _call(_semantic, "gridsync_sync_with", state, blocks=blocks, sleep_ns=sleep_ns, deadline_ms=deadline_ms)


@_builtin
def arrive(state: Any, blocks: Any = 0, _semantic: Any = None) -> Any:
    """The first half of `sync`. Gives the token for `wait`, which must be the next of these calls."""
    return _call(_semantic, "gridsync_arrive", state, blocks=blocks)


@_builtin
def wait(
    state: Any, token: Any, blocks: Any = 0, sleep_ns: Any = 0, deadline_ms: Any = DEADLINE_MS, _semantic: Any = None
) -> None:
    """The second half of `sync`, for the same `blocks`."""
    _call(_semantic, "gridsync_wait", state, token=token, blocks=blocks, sleep_ns=sleep_ns, deadline_ms=deadline_ms)


@_builtin
def all_reduce(state: Any, value: Any, op: Any = "sum", deadline_ms: Any = DEADLINE_MS, _semantic: Any = None) -> Any:
    """The "sum", "min" or "max" of each program's scalar `value`. It orders no other memory."""
    value = _scalar(_semantic, "value", value)
    name = _foreign.reduction(getattr(op, "value", op), str(value.dtype).replace("fp", "float"))
    return _call(_semantic, name, state, value, once_for_each_block=1, deadline_ms=deadline_ms)


def _scalar(semantic: Any, label: str, value: Any) -> Any:
    value = semantic.to_tensor(value)
    # Triton would make the call once for each element that a thread holds.
    if value.type.is_block():
        raise TypeError(f"{label} is a block of {value.type.numel} elements: it must be a scalar, as tl.sum gives")
    return value


def _call(semantic: Any, name: str, state: Any, *value: Any, **counts: Any) -> Any:
    """Calls a C function on the state, any value, and 32-bit counts. Its result has the value's type, or theirs."""
    launch = semantic.builder.options
    if "gridsync" not in dict(launch.extern_libs) or not launch.launch_cooperative_grid:
        raise ValueError("launch this kernel with **gridsync.triton.options()")
    if launch.num_ctas != 1:
        raise ValueError(f"num_ctas is {launch.num_ctas}: gridsync needs each program to be one block")
    state = _scalar(semantic, "state", state)
    if not state.dtype.is_ptr() or state.dtype.element_ty != tl.int32:
        raise TypeError(f"state is a {state.dtype}: pass the tensor that gridsync.triton.state() gives")
    _refuse_specialised_warps(semantic)

    arguments = [semantic.cast(state, tl.int64), *value]
    arguments += [semantic.cast(_scalar(semantic, label, count), tl.uint32) for label, count in counts.items()]
    result = value[0].dtype if value else tl.uint32
    handles = [argument.handle for argument in arguments]
    call = semantic.builder.create_extern_elementwise("", "", name, handles, result.to_ir(semantic.builder), False)
    return tl.tensor(call, result)


def _refuse_specialised_warps(semantic: Any) -> None:
    """They would never come to a barrier of the whole block, which has no deadline."""
    builder = semantic.builder
    threads = tl.inline_asm_elementwise("mov.u32 $0, %ntid.x;", "=r", [], tl.int32, True, 1, _semantic=semantic)
    has_more = semantic.not_equal(threads, semantic.to_tensor(32 * builder.options.num_warps))
    branch = builder.create_if_op([], has_more.handle, False)
    after = builder.get_insertion_point()
    builder.set_insertion_point_to_start(branch.get_then_block())
    builder.create_assert(builder.get_int1(False), "gridsync cannot wait in a kernel with specialised warps")
    # Triton does not know that our calls wait, and would start a loop's loads some turns early. It pipelines no loop
    # that has a barrier of its own, even one that never runs.
    semantic.debug_barrier()
    builder.restore_insertion_point(after)
