"""Subtracts the mean of an array in one Triton kernel: sum, wait for the grid, subtract."""

import numpy
import torch
import triton
import triton.language as tl

import gridsync.triton as gs


@triton.jit
def center(state: tl.tensor, x: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mine = tl.load(x + i, i < n, 0.0)
    mean = gs.all_reduce(state, tl.sum(mine), "sum") / n
    tl.store(x + i, mine - mean, i < n)


values = numpy.random.default_rng(0).random(1_000_003, "float32")
x, n = torch.tensor(values, device="cuda"), values.size
center[(triton.cdiv(n, 8192),)](gs.state(), x, n, 8192, num_warps=8, **gs.options())

numpy.testing.assert_allclose(x.cpu(), values - values.mean(dtype="float64"), atol=1e-6)
print(f"centred {n} values in one launch")
