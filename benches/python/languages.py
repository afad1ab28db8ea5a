"""Times the barrier and the all-reduce inside other languages' kernels, and prints the rows as `./x bench --json` does.

GRIDSYNC_BASELINES names the folder of the CUDA C++ baselines, which `./x bench` and `./x bundle` compile.
"""

import ctypes
import json
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import numpy
import torch
import triton
import triton.language as tl
from timers import Timer, event_timer, in_turn

import gridsync

# numba-cuda still names what NumPy 2.5 removed.
vars(numpy).setdefault("row_stack", numpy.vstack)
from numba import cuda, float32, int32  # noqa: E402

ROUNDS, THREADS = 2000, 256
BLOCKS = torch.cuda.get_device_properties(0).multi_processor_count

#: Every library here launches on the default stream.
timer = partial(event_timer, rounds=ROUNDS)


def row(case: str, ours: Iterable[Timer], baseline: str, theirs: Iterable[Timer]) -> dict[str, Any]:
    """The medians of the fastest variant of each."""
    best = [min(variants, key=lambda time: min(time() for _ in range(3))) for variants in (ours, theirs)]
    ours_us, baseline_us = in_turn(best)
    return {"case": case, "ours_us": ours_us, "baseline": baseline, "baseline_us": baseline_us}


@cuda.jit
def numba_barriers(state: Any) -> None:
    for _ in range(ROUNDS):
        gridsync.numba.sync(state)


@cuda.jit
def numba_own_barriers() -> None:
    grid = cuda.cg.this_grid()
    for _ in range(ROUNDS):
        grid.sync()


@cuda.jit(device=True)
def key_of(bits: int) -> int:
    """Puts floats' bits in the order of their values, and back again."""
    return int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@cuda.jit(device=True)
def max_of_warp(key: int) -> int:
    for lanes in (16, 8, 4, 2, 1):
        key = max(key, cuda.shfl_xor_sync(0xFFFFFFFF, key, lanes))
    return key


LEAST = -(2**31)


@cuda.jit(device=True)
def max_by_atomics(words: Any, value: float, turn: int) -> float:
    """One integer atomic for each block. Four words take turns, so one can be cleared while another is being read."""
    keys, thread, word = cuda.shared.array(32, int32), cuda.threadIdx.x, 64 * (turn & 3)
    key = max_of_warp(key_of(float32(value).view(int32)))
    if thread & 31 == 0:
        keys[thread >> 5] = key
    cuda.syncthreads()
    if thread < 32:
        key = max_of_warp(keys[thread] if thread < cuda.blockDim.x >> 5 else int32(LEAST))
        if thread == 0:
            cuda.atomic.max(words, word, key)
            if cuda.blockIdx.x == 0:
                words[word + 64 & 255] = LEAST
    cuda.cg.this_grid().sync()
    return int32(key_of(words[word])).view(float32)


@cuda.jit(device=True)
def max_by_gridsync(state: Any, value: float, turn: int) -> float:
    return gridsync.numba.all_reduce(state, value, "max")


def rescale(maximum: Any, state: Any, each: int, threads: int) -> Timer:
    """The loop of maximum, divide and update on 512 floats for each multiprocessor, of which a thread keeps `each`."""

    @cuda.jit
    def kernel(state: Any, x: Any, rounds: int) -> None:
        mine, first = cuda.local.array(each, float32), each * cuda.grid(1)
        for i in range(each):
            mine[i] = x[first + i]
        for turn in range(rounds):
            largest = mine[0]
            for i in range(1, each):
                largest = max(largest, mine[i])
            largest = maximum(state, largest, turn)
            for i in range(each):
                mine[i] = mine[i] / largest * float32(0.75) + float32(0.5)
        for i in range(each):
            x[first + i] = mine[i]

    values = numpy.random.default_rng(0).random(512 * BLOCKS, "float32")
    x, launch = cuda.to_device(values), kernel[values.size // (each * threads), threads]
    launch(state, x, 4)
    for _ in range(4):
        values = values / values.max() * 0.75 + 0.5
    numpy.testing.assert_allclose(x.copy_to_host(), values, rtol=1e-5)
    return timer(partial(launch, state, x, ROUNDS))


def numba_rows() -> list[dict[str, Any]]:
    state, words = gridsync.numba.state(), cuda.to_device(numpy.full(256, LEAST, "int32"))
    ours, theirs = partial(numba_barriers[BLOCKS, THREADS], state), numba_own_barriers[BLOCKS, THREADS]
    shapes = [(2, 256), (4, 128), (4, 256)]
    return [
        row("numba/barrier", [timer(ours)], "cuda.cg.this_grid().sync()", [timer(theirs)]),
        row(
            "numba/rescale",
            [rescale(max_by_gridsync, state, *shape) for shape in shapes],
            "atomics and that barrier",
            [rescale(max_by_atomics, words, *shape) for shape in shapes],
        ),
    ]


@triton.jit
def triton_barriers(state: tl.tensor, rounds: int) -> None:
    for _ in range(rounds):
        gridsync.triton.sync(state)


@triton.jit
def triton_own_barriers(counter: tl.tensor, rounds: int, POLL: tl.constexpr) -> None:
    """The counter starts at zero."""
    for turn in range(rounds):
        goal = (turn + 1) * tl.num_programs(0)
        tl.debug_barrier()
        tl.atomic_add(counter, 1, sem="release")
        if POLL == "acquire":
            # Triton makes this an acquiring load by one thread, and passes its value on after a barrier.
            while tl.atomic_add(counter, 0, sem="acquire") < goal:
                pass
        else:
            while tl.load(counter, volatile=True) < goal:
                pass
            if POLL == "fence":
                tl.inline_asm_elementwise("fence.acquire.gpu; mov.u32 $0, 0;", "=r", [], tl.int32, False, 1)
            else:
                tl.atomic_add(counter, 0, sem="acquire")


def triton_row() -> dict[str, Any]:
    counter, shape = torch.zeros(1, dtype=torch.int32, device="cuda"), {"num_warps": THREADS // 32}
    ours = partial(triton_barriers[(BLOCKS,)], gridsync.triton.state(), ROUNDS, **shape, **gridsync.triton.options())

    def theirs(poll: str) -> Timer:
        launch = partial(triton_own_barriers[(BLOCKS,)], **shape, launch_cooperative_grid=True)
        return timer(lambda: launch(counter.zero_(), ROUNDS, poll))

    polls = ["acquire", "volatile"] + ["fence"] * (torch.cuda.get_device_capability() >= (9, 0))
    return row("triton/barrier", [timer(ours)], "Triton's atomics", map(theirs, polls))


SOURCE = """
#include <gridsync.cuh>

extern "C" __global__ void barrier(gridsync::State* state, int rounds, int*) {
  for (int round = 0; round < rounds; round++) gridsync::sync(state);
}

extern "C" __global__ void sum(gridsync::State* state, int rounds, int* fault) {
  float excess = 0;
  for (int round = 0; round < rounds; round++)
    excess = gridsync::all_reduce(state, excess + 1, gridsync::Sum{}) - gridDim.x * blockDim.x;
  if (excess != 0) *fault = 1;
}
"""


class Request(ctypes.Structure):
    """That of `baselines/common.cuh`."""

    _fields_ = [("size", ctypes.c_int64), *((it, ctypes.c_int) for it in ("blocks", "threads", "variant", "rounds"))]


def cuda_row(name: str, baseline: str) -> dict[str, Any]:
    rival = ctypes.CDLL(str(Path(os.environ["GRIDSYNC_BASELINES"], "libbaselines.so")))[name]
    rival.restype, theirs = ctypes.c_float, []
    # A baseline gives -1 past its last variant, and -2 for one that does not suit the card.
    while (time := rival(request := Request(0, BLOCKS, THREADS, len(theirs), 10 * ROUNDS))) != -1:
        theirs.append(time > 0 and (lambda request=request: rival(request) / request.rounds))
    fault, kernel = cupy.zeros(1, "int32"), gridsync.cupy.Kernel(SOURCE, name)
    ours = partial(kernel, (BLOCKS,), (THREADS,), (gridsync.cupy.state(), numpy.int32(ROUNDS), fault))
    result = row(f"cuda/{name}", [timer(ours)], baseline, filter(None, theirs))
    assert not fault.item()
    return result


if __name__ == "__main__":
    rows = [
        *numba_rows(),
        triton_row(),
        cuda_row("barrier", "grid.sync()"),
        cuda_row("sum", "partials and grid.sync()"),
    ]
    print(json.dumps({"card": torch.cuda.get_device_name(), "rows": rows}))
