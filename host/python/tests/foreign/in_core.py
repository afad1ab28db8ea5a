"""cuda.core compiles and launches. CuPy only holds the data."""

from functools import cache
from pathlib import Path
from typing import Any

import cupy
import numpy
from cuda import core

import gridsync.cuda as gs

from . import THREADS

_device = core.Device()
_device.set_current()
state = gs.state


@cache
def _code() -> Any:
    return gs.compile(Path(__file__).with_name("kernels.cu").read_text())


def _launch(name: str, blocks: int, threads: int, *arguments: Any) -> None:
    shape = core.LaunchConfig(grid=blocks, block=threads, is_cooperative=True)
    _device.sync()
    core.launch(_device.default_stream, shape, _code().get_kernel(name), *arguments)
    _device.sync()


def most_blocks() -> int:
    return gs.max_blocks(_code().get_kernel("meet"), THREADS)


def meet(state: Any, blocks: int, rounds: int, how: int, p: int) -> bool:
    slots, faults = cupy.zeros(2 * p * THREADS, "int32"), cupy.zeros(1, "int32")
    _launch("meet", blocks, THREADS, state, slots.data.ptr, faults.data.ptr, *numpy.int32([rounds, how, p]))
    return not faults.item()


def reduce(state: Any, values: Any, threads: int) -> Any:
    x, out = cupy.asarray(values), cupy.empty((3, values.size), values.dtype)
    _launch(f"reduce_{values.dtype}", values.size // threads, threads, state, x.data.ptr, out.data.ptr)
    return out.get()
