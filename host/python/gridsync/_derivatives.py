"""The derivatives of the operations, and their form for a batch, in PyTorch."""

from collections.abc import Callable

import torch
from torch import Tensor

#: Runs an operation, given its name and a tensor.
Run = Callable[[str, Tensor], Tensor]


def saved(name: str, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    """What `derivative` needs of a call that gave `y`."""
    return {"softmax": (y,), "normalize": (x,)}.get(name, ())


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def derivative(run: Run, name: str, kept: tuple[Tensor, ...], v: Tensor, backward: bool) -> Tensor:
    """The Jacobian times `v`, or if `backward`, its transpose. Only that of running sums is not symmetric."""
    if name == "softmax":
        y, wide = _wide(kept[0]), _wide(v)
        return (y * (wide - (y * wide).sum(-1, keepdim=True))).to(v.dtype)
    if name == "normalize":
        x, wide = run("center", _wide(kept[0])), run("center", _wide(v))
        # By the largest, so that the squares neither overflow nor vanish.
        scale = x.detach().abs().max() if x.numel() else 1
        deviation = (x / scale).square().mean().sqrt() * scale
        y = x / deviation
        return ((wide - y * (y * wide).mean()) / deviation).to(v.dtype)
    if name == "center" or not backward:
        return run(name, v)
    axes = list(range(v.dim()))[0 if name == "cumsum" else -1 :]
    return run(name, v.flip(axes)).flip(axes)


def batched(run: Run, name: str, batch: Tensor) -> Tensor:
    """The operation on each of `batch[0]`, `batch[1]` and so on."""
    if name in ("softmax", "row_cumsum") and batch.dim() > 1:
        return run(name, batch)
    if name in ("softmax", "row_cumsum", "cumsum"):
        rows = batch.unsqueeze(1).flatten(1)
        return run("softmax" if name == "softmax" else "row_cumsum", rows).view(batch.shape)
    return torch.stack([run(name, x) for x in batch]) if len(batch) else run(name, batch)
