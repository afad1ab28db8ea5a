"""100,000 rounds of maximum, divide and update, in one Numba kernel."""

from typing import Any

import numpy

# numba-cuda still names what NumPy 2.5 removed.
vars(numpy).setdefault("row_stack", numpy.vstack)
from numba import cuda, float32  # noqa: E402

import gridsync.numba as gs  # noqa: E402


@cuda.jit
def rescale(state: Any, x: Any, rounds: int) -> None:
    i = cuda.grid(1)
    mine = x[i] if i < x.size else float32(-numpy.inf)
    for _ in range(rounds):
        mine = mine / gs.all_reduce(state, mine, "max") * float32(0.75) + float32(0.5)
    if i < x.size:
        x[i] = mine


values, state = numpy.random.default_rng(0).random(10_000, "float32"), gs.state()
# The values converge, so the short run is the sharper check.
for rounds in (5, 100_000):
    x, expected = cuda.to_device(values), values
    rescale[(values.size + 255) // 256, 256](state, x, rounds)
    for _ in range(rounds):
        expected = expected / expected.max() * 0.75 + 0.5
    numpy.testing.assert_allclose(x.copy_to_host(), expected, rtol=1e-5)
    print(f"{rounds} rounds in one launch")
