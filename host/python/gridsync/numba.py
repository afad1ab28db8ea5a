"""The barrier and the all-reduce, for kernels of numba-cuda and of numba-cuda-mlir.

Every thread of the grid makes the same calls. A kernel that has one is launched cooperatively, so a grid that does not
fit is refused.
"""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn, TypeVar

from . import _foreign, _lto
from ._foreign import DEADLINE_MS

__all__ = ["all_reduce", "arrive", "max_blocks", "state", "sync", "wait"]

_Number = TypeVar("_Number")
_Overload = Callable[..., Callable[[Callable[..., Any]], Callable[..., Any]]]


def state() -> Any:
    """A new state, on the current card. It serves launch after launch, but only one at a time."""
    cuda = _compilers[0].cuda
    array = cuda.to_device(_foreign.new_state())
    # The copy must have landed for every stream.
    cuda.synchronize()
    return array


def max_blocks(kernel: Any, threads: int | tuple[int, ...], *arguments: Any, shared_bytes: int = 0) -> int:
    """The largest grid that fits, for `kernel` on such `arguments`, in blocks of so many `threads`."""
    typed = kernel if kernel.specialized else kernel.specialize(*arguments)
    (compiled,) = typed.overloads.values()
    return int(compiled.max_cooperative_grid_blocks(threads, shared_bytes))


def sync(state: Any, blocks: int = 0, sleep_ns: int = 0, deadline_ms: int = DEADLINE_MS) -> None:
    """Waits for the grid, or for so many consecutive `blocks`, and orders memory among them.

    The sleep between polls doubles up to `sleep_ns`. A wait that outlasts `deadline_ms` prints a line, and traps.
    """
    _only_in_kernels()


def arrive(state: Any, blocks: int = 0) -> int:
    """The first half of `sync`. Gives the token for `wait`, which must be the next of these calls."""
    _only_in_kernels()


def wait(state: Any, token: int, blocks: int = 0, sleep_ns: int = 0, deadline_ms: int = DEADLINE_MS) -> None:
    """The second half of `sync`, for the same `blocks`."""
    _only_in_kernels()


def all_reduce(state: Any, value: _Number, op: str = "sum", deadline_ms: int = DEADLINE_MS) -> _Number:
    """The "sum", "min" or "max" of every thread's `value`. It orders no other memory."""
    _only_in_kernels()


def _only_in_kernels() -> NoReturn:
    raise RuntimeError("this function can only be called in a kernel that Numba compiles for a card")


class _Compiler:
    """One of the two compilers, which have the same interface."""

    def __init__(self, cuda: str, core: str, overload: _Overload) -> None:
        self.cuda, self.types = import_module(cuda), import_module(f"{core}.types")
        self.TypingError = import_module(f"{core}.core.errors").TypingError
        # One object for each card, or a kernel that makes two calls would link it twice.
        self.source = cache(lambda architecture: self.cuda.LTOIR(_lto.code(architecture), "gridsync.ltoir"))
        self.declared = cache(partial(self.cuda.declare_device, use_cooperative=True, abi="c"))
        self.define(overload)

    def function(self, name: str, state: Any, result: Any, *parameters: Any) -> Any:
        """The C function of this name. The state's address is its first argument."""
        types = self.types
        if not isinstance(state, types.Array) or (state.dtype, state.ndim, state.layout) != (types.int32, 1, "C"):
            raise self.TypingError(f"state is a {state}: pass the array that gridsync.numba.state() gives")
        major, minor = self.cuda.get_current_device().compute_capability
        return self.declared(name, result(types.int64, *parameters), self.source(10 * major + minor))

    def define(self, overload: _Overload) -> None:
        """Each typer takes the arguments' types, or the default of one that is left out, and gives the code."""
        u32 = self.types.uint32

        @overload(sync, strict=False)
        def _sync(state: Any, blocks: Any = 0, sleep_ns: Any = 0, deadline_ms: Any = DEADLINE_MS) -> Any:
            if all(isinstance(it, int | self.types.Omitted) for it in (blocks, sleep_ns, deadline_ms)):
                plain = self.function("gridsync_sync", state, u32)
                return lambda state, blocks=0, sleep_ns=0, deadline_ms=DEADLINE_MS: plain(state.ctypes.data)
            call = self.function("gridsync_sync_with", state, u32, u32, u32, u32)
            return lambda state, blocks=0, sleep_ns=0, deadline_ms=DEADLINE_MS: call(
                state.ctypes.data, u32(blocks), u32(sleep_ns), u32(deadline_ms)
            )

        @overload(arrive, strict=False)
        def _arrive(state: Any, blocks: Any = 0) -> Any:
            call = self.function("gridsync_arrive", state, u32, u32)
            return lambda state, blocks=0: call(state.ctypes.data, u32(blocks))

        @overload(wait, strict=False)
        def _wait(state: Any, token: Any, blocks: Any = 0, sleep_ns: Any = 0, deadline_ms: Any = DEADLINE_MS) -> Any:
            call = self.function("gridsync_wait", state, u32, u32, u32, u32, u32)
            return lambda state, token, blocks=0, sleep_ns=0, deadline_ms=DEADLINE_MS: call(
                state.ctypes.data, u32(token), u32(blocks), u32(sleep_ns), u32(deadline_ms)
            )

        @overload(all_reduce, strict=False, prefer_literal=True)
        def _all_reduce(state: Any, value: Any, op: Any = "sum", deadline_ms: Any = DEADLINE_MS) -> Any:
            number = self.types.unliteral(value)
            try:
                name = _foreign.reduction(getattr(op, "literal_value", getattr(op, "value", op)), str(number))
            except (TypeError, ValueError) as error:
                raise self.TypingError(str(error)) from None
            # A function is declared with one signature, though a sum's serves both signs.
            passed = getattr(self.types, next(it for it, short in _foreign.TYPES.items() if name.endswith(short)))
            call = self.function(name, state, passed, passed, u32, u32)
            return lambda state, value, op="sum", deadline_ms=DEADLINE_MS: number(
                call(state.ctypes.data, passed(value), u32(0), u32(deadline_ms))
            )


_compilers: list[_Compiler] = []
if find_spec("numba_cuda"):
    _compilers.append(_Compiler("numba.cuda", "numba.cuda", import_module("numba.cuda.extending").overload))
if find_spec("numba_cuda_mlir"):
    _extending = import_module("numba_cuda_mlir.extending")
    # It links only what the kernel itself calls.
    _overload = partial(_extending.overload, typing_registry=_extending.typing_registry, inline="always")
    _compilers.append(_Compiler("numba_cuda_mlir.cuda", "numba_cuda_mlir.numba_cuda", _overload))
if not _compilers:
    raise ModuleNotFoundError("gridsync.numba needs numba-cuda or numba-cuda-mlir", name="numba_cuda")
