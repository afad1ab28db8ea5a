from functools import cache
from pathlib import Path
from typing import Any

import cupy
import numpy

import gridsync.cupy as gs

from . import THREADS

state = gs.state


@cache
def _kernel(name: str) -> gs.Kernel:
    return gs.Kernel(Path(__file__).with_name("kernels.cu").read_text(), name)


def most_blocks() -> int:
    return _kernel("meet").max_blocks(THREADS)


def meet(state: Any, blocks: int, rounds: int, how: int, p: int) -> bool:
    slots, faults = cupy.zeros(2 * p * THREADS, "int32"), cupy.zeros(1, "int32")
    _kernel("meet")((blocks,), (THREADS,), (state, slots, faults, *numpy.int32([rounds, how, p])))
    return not faults.item()


def reduce(state: Any, values: Any, threads: int) -> Any:
    out = cupy.empty((3, values.size), values.dtype)
    _kernel(f"reduce_{values.dtype}")((values.size // threads,), (threads,), (state, cupy.asarray(values), out))
    return out.get()
