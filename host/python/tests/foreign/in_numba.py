from typing import Any

import numpy
from numba import cuda

import gridsync.numba as gs

from . import FORSAKEN, HALVES, SOME, THREADS, WHOLE

state = gs.state


@cuda.jit
def _meet(state: Any, slots: Any, faults: Any, rounds: int, how: int, p: int) -> None:
    me, block, count = cuda.grid(1), cuda.blockIdx.x, p * THREADS
    if how == FORSAKEN and block > 0:
        gs.sync(state, deadline_ms=200)
    for turn in range(1, rounds + 1 if block < p else 0):
        if block == turn % p:
            cuda.nanosleep(1000)
        slots[turn % 2 * count + me] = turn
        if how == WHOLE:
            gs.sync(state)
        elif how == HALVES:
            gs.wait(state, gs.arrive(state))
        elif how == SOME:
            gs.sync(state, blocks=p, sleep_ns=200)
        if slots[turn % 2 * count + (me + THREADS) % count] != turn:
            faults[0] = 1
    if how == SOME:
        gs.sync(state)


def most_blocks() -> int:
    words = cuda.device_array(1, "int32")
    return gs.max_blocks(_meet, THREADS, words, words, words, 0, 0, 0)


def meet(state: Any, blocks: int, rounds: int, how: int, p: int) -> bool:
    slots, faults = (cuda.to_device(numpy.zeros(size, "int32")) for size in (2 * p * THREADS, 1))
    _meet[blocks, THREADS](state, slots, faults, rounds, how, p)
    return not faults.copy_to_host()[0]


@cuda.jit
def _reduce(state: Any, x: Any, out: Any) -> None:
    i = cuda.grid(1)
    out[0, i] = gs.all_reduce(state, x[i])
    out[1, i] = gs.all_reduce(state, x[i], "min")
    out[2, i] = gs.all_reduce(state, x[i], op="max")


def reduce(state: Any, values: Any, threads: int) -> Any:
    out = cuda.device_array((3, values.size), values.dtype)
    _reduce[values.size // threads, threads](state, cuda.to_device(values), out)
    return out.copy_to_host()
