"""The calls as PyTorch operators, which `torch.compile` keeps in its graph."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _eager, _launch
from ._libraries import check_gradients


def _operate(name: str, x: Tensor, iterations: int, free: int) -> Tensor:
    result: Tensor = _eager.operate(name, x, None, iterations, free)
    return result


def _operated(name: str, x: Tensor, iterations: int, free: int) -> Tensor:
    return x.new_empty(x.shape)


def _run_kernel(
    kernel: int,
    read: Sequence[Tensor],
    written: Sequence[Tensor],
    integers: Sequence[int],
    floats: Sequence[float],
    shape: Sequence[int],
    deadline: float,
    wait: bool,
) -> None:
    launcher = _launch.LAUNCHERS[kernel]
    groups: list[Any] = [iter(group) for group in (read, written, integers, floats)]
    leaves = [next(groups[slot.group]) for slot in launcher.slots]
    launcher.launch(leaves, shape, deadline, wait)


torch.library.custom_op("gridsync::operate", _operate, mutates_args=()).register_fake(_operated)
torch.library.custom_op("gridsync::launch", _run_kernel, mutates_args=("written",))


def operate(name: str, x: Tensor, out: Tensor | None, iterations: int, free: int) -> Tensor:
    check_gradients(x, "x")
    result: Tensor = torch.ops.gridsync.operate(name, x, iterations, free)
    if out is None:
        return result
    check_gradients(out, "out")
    if out.dtype != x.dtype:
        raise TypeError(f"out is {out.dtype}, and x is {x.dtype}")
    if out.shape != x.shape or out.device != x.device:
        raise ValueError("out has another shape than x, or is on another device")
    return out.copy_(result)


def launch(launcher: _launch.Launcher, leaves: list[Any], shape: list[int], deadline: float, wait: bool) -> None:
    groups: list[list[Any]] = [[], [], [], []]
    for index, slot in enumerate(launcher.slots):
        if slot.group <= _launch.WRITTEN:
            check_gradients(leaves[index], slot.label)
        groups[slot.group].append(leaves[index])
    torch.ops.gridsync.launch(launcher.number, *groups, shape, deadline, wait)
