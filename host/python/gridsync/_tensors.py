"""PyTorch's tensors, and what PyTorch may be doing with the calls on them. It does not import PyTorch."""

import operator
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from ._view import DEFAULT_STREAM, View

P = ParamSpec("P")
T = TypeVar("T")

_torch: Any = None


def pytorch() -> Any:
    """PyTorch, or None if it has not been imported.

    It is kept from its import on, as `torch.compile` fails on `sys.modules` if that grows while it is read.
    """
    global _torch
    if _torch is None:
        _torch = sys.modules.get("torch")
    return _torch


def is_tensor(x: object) -> bool:
    torch = pytorch()
    return torch is not None and isinstance(x, torch.Tensor)


def is_watched(torch: Any) -> bool:
    """Whether a compiler, tracer, transform or dispatch mode must see each call. They see only PyTorch's operators."""
    c = torch._C
    return bool(
        torch.compiler.is_compiling()
        or c._len_torch_dispatch_stack()
        or c._is_tracing()
        or c._are_functorch_transforms_active()
        or (c._is_torch_function_mode_enabled() and c._dispatch_tls_is_dispatch_key_included(c.DispatchKey.PreDispatch))
    )


def outside_graphs(function: Callable[P, T]) -> Callable[P, T]:
    """For a call that is no operator. `torch.compile` leaves it out of its graph, and a tracer may not lose it."""

    def watched(*arguments: P.args, **keywords: P.kwargs) -> T:
        from torch import Tensor, jit
        from torch.fx.experimental.proxy_tensor import get_proxy_mode
        from torch.utils._pytree import tree_any

        if (jit.is_tracing() or get_proxy_mode()) and tree_any(
            lambda it: isinstance(it, Tensor), (arguments, keywords)
        ):
            raise ValueError(
                "cannot trace this call: it is a solver's, or has an array that is no tensor, or a number that is one"
            )
        return function(*arguments, **keywords)

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        torch = pytorch()
        run = torch.compiler.disable(watched) if torch is not None and is_watched(torch) else function
        return run(*arguments, **keywords)

    return call


def whole_number(value: Any, label: str) -> Any:
    """`value` as an `int`, or as a tracer's symbol for one: converting that would fix its value in the graph."""
    torch = pytorch()
    if torch is not None and isinstance(value, torch.SymInt):
        return value
    if is_tensor(value) and torch.jit.is_tracing():
        raise ValueError(f"cannot trace this call: {label} is a tensor, or the size of one")
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{label} must be a whole number, not {type(value).__name__}") from None


def has_derivative(x: Any, *, in_graph: bool = False) -> bool:
    """Whether autograd follows this tensor, in either direction.

    A compiled graph begins forward mode without telling Python, so `in_graph` always looks for a tangent.
    """
    torch = pytorch()
    if x.requires_grad and torch.is_grad_enabled():
        return True
    dual = torch.autograd.forward_ad
    return (in_graph or dual._current_level >= 0) and dual.unpack_dual(x, level=0).tangent is not None


def check_gradients(x: Any, label: str, *, in_graph: bool = False) -> None:
    if has_derivative(x, in_graph=in_graph):
        what = "needs gradients" if x.requires_grad else "is a dual tensor"
        raise ValueError(
            f"{label} {what}, and only center, softmax, cumsum and normalize have derivatives, without `out`: detach it"
        )


def view_of_tensor(x: Any, label: str, written: bool) -> View:
    torch = pytorch()
    check_gradients(x, label)
    # Such a tensor stands for other memory than its own, or for none.
    stands_in = type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    stands_in = stands_in or torch._C._functorch.is_functorch_wrapped_tensor(x)
    if stands_in or x.layout != torch.strided or x.is_nested or x.is_quantized:
        raise TypeError(f"{label} is not a plain dense tensor")
    if not (x.is_cuda or x.is_cpu):
        raise ValueError(f"{label} is on the device '{x.device}', which is neither CUDA nor the host")
    plain = x if written else x.contiguous()
    if plain.is_conj() or plain.is_neg():
        # Such a view has other values than its memory holds, so the call gets a copy.
        plain = plain.resolve_conj().resolve_neg()
    view = View(plain, plain.data_ptr(), tuple(x.shape), str(x.dtype).removeprefix("torch."), x.element_size())
    if x.is_cuda:
        view.card, view.follows_stream = x.get_device(), True
        view.stream = torch._C._cuda_getCurrentRawStream(view.card) or DEFAULT_STREAM
    if written:
        view.contiguous = x.is_contiguous()
        # By the version, autograd notices if it has saved the old contents. A copy raises it too.
        view.commit = partial(torch.autograd.graph.increment_version, x) if plain is x else partial(x.copy_, plain)
    return view
