"""The calls as PyTorch's operators, which its compiler and tracers keep in their graphs.

Saved graphs name these operators, so a schema must go on accepting what it has accepted.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch._higher_order_ops.effects import _EffectType, _register_effectful_op
from torch.autograd import forward_ad
from torch.library import Library, register_fake, register_vmap

from . import _derivatives, _eager, _launch
from ._libraries import summable
from ._signature import FLOAT, INTEGER, Slot
from ._tensors import check_gradients, has_derivative, whole_number

_library = Library("gridsync", "DEF")


def _define(name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any], analysis: str = "") -> Any:
    """`fake` gives the shape of the result."""

    def with_views(*arguments: Any, **keywords: Any) -> Any:
        # A dispatch mode turns this key off, and without it PyTorch cannot tell whether a tensor has a tangent.
        with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.ADInplaceOrView, False):
            return run(*arguments, **keywords)

    _library.define(name + schema, analysis, tags=(torch.Tag.pt2_compliant_tag,))
    # The compiler must not look into it, wherever it is called from.
    _library.impl(name, torch._disable_dynamo(with_views), "CompositeExplicitAutograd")
    register_fake(f"gridsync::{name}", fake, lib=_library)
    return getattr(torch.ops.gridsync, name).default


def _nothing(*_: object) -> None:
    pass


def _to_operand(slot: Slot, value: Any) -> Any:
    """An argument as the operators take it. Their integers are int64, so the upper half of uint64 wraps."""
    if slot.group == FLOAT:
        return torch.sym_float(value)
    if slot.group != INTEGER:
        check_gradients(value, slot.label)
        return value
    value = value if type(value) is int else whole_number(value, slot.label)
    least = 0 if slot.dtype == "uint64" else -(1 << 63)
    if not least <= value < least + (1 << 64):
        raise ValueError(f"{slot.label} is {value}, which does not fit in {slot.dtype}")
    return value - (1 << 64) if value >= 1 << 63 else value


def _from_operand(slot: Slot, value: Any) -> Any:
    return value % (1 << 64) if slot.group == INTEGER and slot.dtype == "uint64" else value


def _run_operation(name: str, x: Tensor, iterations: int, free: int) -> Any:
    x = summable(x.detach()) if "cumsum" in name else x.detach()
    return _eager.on_tensor(torch, name, x, None, iterations, free)


def _run_kernel(
    kernel: str,
    read: Sequence[Tensor],
    written: Sequence[Tensor],
    integers: Sequence[int],
    floats: Sequence[float],
    shape: Sequence[int],
    wait: bool,
) -> None:
    launcher = _launch.named(kernel)
    groups: list[Any] = [iter(group) for group in (read, written, integers, floats)]
    launcher.launch([_from_operand(slot, next(groups[slot.group])) for slot in launcher.slots], shape, floats[-1], wait)


def _token(*, device: torch.device) -> Tensor:
    return torch.empty(0, device=device)


_OPERATE = "(str name, Tensor x, SymInt iterations, SymInt free) -> Tensor"
# The last of the floats is the deadline, as an empty list of this kind cannot be saved.
_LAUNCH = (
    "(str kernel, Tensor[] read, Tensor(a!)[] written, SymInt[] integers, Scalar[] floats, SymInt[] shape, "
    "bool wait) -> ()"
)

_operate = _define("operate", _OPERATE, _run_operation, lambda name, x, *_: x.new_empty(x.shape))
_launch_kernel = _define("launch", _LAUNCH, _run_kernel, _nothing)
# TorchScript has no symbolic numbers, and drops an operator that gives nothing, unless told to assume the worst of it.
_SCRIPTED = _LAUNCH.replace("(a!)", "").replace("SymInt", "int").replace("Scalar", "float")
_launch_in_script = _define("launch_in_script", _SCRIPTED, _run_kernel, _nothing, "CONSERVATIVE")

# A kernel can also panic, print, or change a `static`, so the compiler may neither drop nor reorder it. PyTorch
# promises that of an operator with an *effect*, but such an operator cannot write its arguments. So each launch stands
# between two of them, and claims to write a token that the first makes and the second takes.
_begin = _define("begin", "(*, Device device) -> Tensor", _token, _token)
_end = _define("end", "(Tensor token) -> ()", _nothing, _nothing)
_register_effectful_op(_begin, _EffectType.ORDERED)
_register_effectful_op(_end, _EffectType.ORDERED)


def _runner(iterations: int, free: int) -> _derivatives.Run:
    return lambda name, x: _operate(name, x, iterations, free)


class _Derived(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    """A node of autograd's graph. PyTorch's public way to give an operator one drops tangents.

    Like that of a built-in operator, it serves one level of `torch.func`'s transforms.
    """

    @staticmethod
    def forward(ctx: Any, name: str, x: Tensor, free: int, modes: tuple[bool, bool]) -> Any:
        # PyTorch has turned both off, and the levels beneath need them as they were.
        with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
            y = _below_autograd(name, x, 0, free)
        ctx.operation, ctx.run = name, _runner(0, free)
        ctx.save_for_backward(*_derivatives.saved(name, x, y))
        ctx.save_for_forward(*_derivatives.saved(name, x, y))
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None, None]:
        return None, _derivatives.derivative(ctx.run, ctx.operation, ctx.saved_tensors, gradient, True), None, None

    @staticmethod
    def jvp(ctx: Any, _name: None, tangent: Tensor, *_: None) -> Tensor:
        # Here too the levels beneath need it on, or the tangent of a tangent is zero. This level's must be left out.
        with forward_ad._set_fwd_grad_enabled(True):
            kept = tuple(forward_ad.unpack_dual(it, level=0).primal for it in ctx.saved_tensors)
            return _derivatives.derivative(ctx.run, ctx.operation, kept, tangent, False)


def _below_autograd(name: str, x: Tensor, iterations: int, free: int) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return _operate(name, x, iterations, free)


def _with_autograd(name: str, x: Tensor, iterations: int, free: int) -> Any:
    if name == "rescale":
        check_gradients(x, "x", in_graph=True)
    if not has_derivative(x, in_graph=True):
        return _below_autograd(name, x, iterations, free)
    with enable_single_level_autograd_function():
        return _Derived.apply(name, x, free, (torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()))


def _with_batch(_: object, axes: Sequence[int], name: str, x: Tensor, iterations: int, free: int) -> tuple[Tensor, int]:
    return _derivatives.batched(_runner(iterations, free), name, x.movedim(axes[1], 0)), 0


_library.impl("operate", _with_autograd, "Autograd")
register_vmap(_operate, _with_batch, lib=_library)


def operate(name: str, x: Tensor, out: Tensor | None, iterations: int, free: int) -> Tensor:
    result: Tensor = _operate(name, x, iterations, free)
    return result if out is None else store(result, out)


def store(result: Tensor, out: Tensor) -> Tensor:
    check_gradients(result, "x")
    check_gradients(out, "out")
    if out.dtype != result.dtype:
        raise TypeError(f"out is {out.dtype}, and the result is {result.dtype}")
    if out.shape != result.shape or out.device != result.device:
        raise ValueError("out has another shape than x, or is on another device")
    return out.copy_(result)


def launch(launcher: _launch.Launcher, leaves: list[Any], shape: list[int], deadline: float, wait: bool) -> None:
    groups: list[list[Any]] = [[], [], [], []]
    for index, slot in enumerate(launcher.slots):
        groups[slot.group].append(_to_operand(slot, leaves[index]))
    read, written, integers, floats = groups
    if torch.jit.is_tracing():
        _launch_in_script(launcher.name, read, written, integers, [*floats, deadline], shape, wait)
        return
    token = _begin(device=(read + written)[0].device if read + written else torch.device("cpu"))
    _launch_kernel(launcher.name, read, [*written, token], integers, [*floats, deadline], shape, wait)
    _end(token)
