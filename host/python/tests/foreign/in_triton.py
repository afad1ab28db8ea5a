from typing import Any

import torch
import triton
import triton.language as tl

import gridsync.triton as gs

from . import FORSAKEN, HALVES, SOME, THREADS, WHOLE

state = gs.state
_WHOLE, _HALVES, _SOME, _FORSAKEN, _THREADS = map(tl.constexpr, (WHOLE, HALVES, SOME, FORSAKEN, THREADS))


@triton.jit(do_not_specialize=["rounds", "how", "p"])
def _meet(state: tl.tensor, slots: tl.tensor, faults: tl.tensor, rounds: int, how: int, p: int) -> None:
    block, count = tl.program_id(0), p * _THREADS
    me = block * _THREADS + tl.arange(0, _THREADS)
    if how == _FORSAKEN and block > 0:
        gs.sync(state, deadline_ms=200)
    for turn in range(1, tl.where(block < p, rounds + 1, 0)):
        if block == turn % p:
            tl.inline_asm_elementwise("nanosleep.u32 1000; mov.u32 $0, 0;", "=r", [], tl.int32, False, 1)
        tl.store(slots + turn % 2 * count + me, turn)
        if how == _WHOLE:
            gs.sync(state)
        elif how == _HALVES:
            gs.wait(state, gs.arrive(state))
        elif how == _SOME:
            gs.sync(state, blocks=p, sleep_ns=200)
        tl.store(faults + 0 * me, 1, tl.load(slots + turn % 2 * count + (me + _THREADS) % count) != turn)
    if how == _SOME:
        gs.sync(state)


def most_blocks() -> int:
    return gs.max_blocks(_meet, torch.int32, torch.int32, torch.int32, 0, 0, 0)


def meet(state: Any, blocks: int, rounds: int, how: int, p: int) -> bool:
    slots, faults = (torch.zeros(size, dtype=torch.int32, device="cuda") for size in (2 * p * THREADS, 1))
    _meet[(blocks,)](state, slots, faults, rounds, how, p, **gs.options())
    return not faults.item()


@triton.jit
def _reduce(state: tl.tensor, x: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr) -> None:
    i, count = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH), tl.num_programs(0) * WIDTH
    mine = tl.load(x + i)
    tl.store(out + i, gs.all_reduce(state, tl.sum(mine)))
    tl.store(out + count + i, gs.all_reduce(state, tl.min(mine), "min"))
    tl.store(out + 2 * count + i, gs.all_reduce(state, tl.max(mine), op="max"))


def reduce(state: Any, values: Any, threads: int) -> Any:
    x = torch.from_numpy(values).cuda()
    out = x.new_empty((3, values.size))
    _reduce[(values.size // threads,)](state, x, out, threads, num_warps=threads // 32, **gs.options())
    return out.cpu().numpy()


@triton.jit
def products(state: tl.tensor, a: tl.tensor, out: tl.tensor, rounds: int, REDUCES: tl.constexpr) -> None:
    """Adds up the squares of the 64 × 64 tiles of `a`. Triton would start their loads early, but for the wait."""
    tile = 64 * tl.arange(0, 64)[:, None] + tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for turn in tl.range(rounds, num_stages=3):
        mine = tl.load(a + 4096 * turn + tile)
        total = tl.dot(mine, mine, total)
        if REDUCES:
            total += gs.all_reduce(state, 1)
        else:
            gs.sync(state)
    tl.store(out + tile, total)


@triton.jit
def specialised(state: tl.tensor, a: tl.tensor, out: tl.tensor, rounds: int, WAITS: tl.constexpr) -> None:
    """Has a loop whose loads and products have warps of their own."""
    left = tl.make_tensor_descriptor(a, [128, 64 * rounds], [64 * rounds, 1], [128, 64])
    right = tl.make_tensor_descriptor(out, [128, 64 * rounds], [64 * rounds, 1], [128, 64])
    result = tl.make_tensor_descriptor(out, [128, 128], [128, 1], [128, 128])
    total = tl.zeros((128, 128), tl.float32)
    for turn in tl.range(rounds, warp_specialize=True):
        total = tl.dot(left.load([0, 64 * turn]), right.load([0, 64 * turn]).T, total)
    if WAITS:
        gs.sync(state)
    result.store([0, 0], total.to(tl.float16))
