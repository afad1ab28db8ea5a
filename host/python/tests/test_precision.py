"""What each operation should give, and how far from that each element type may be."""

from contextlib import nullcontext

import numpy
import pytest
from conftest import need
from numpy.testing import assert_array_equal

import gridsync

OPERATIONS = {
    "center": gridsync.center,
    "rescale": lambda x, **options: gridsync.rescale(x, 3, **options),
    "softmax": gridsync.softmax,
    "cumsum": gridsync.cumsum,
    "normalize": gridsync.normalize,
}
CASES = [(name, "float32") for name in OPERATIONS]
CASES += [(name, "float64") for name in OPERATIONS]
CASES += [(name, half) for name in OPERATIONS if name != "rescale" for half in ("float16", "bfloat16")]
CASES += [("cumsum", "int64")]

#: The most by which rounding to each type changes a number, in proportion.
ROUNDING = {"bfloat16": 2.0**-8, "float16": 2.0**-11, "float32": 2.0**-24, "float64": 2.0**-53}


def rescaled(x):
    for _ in range(3):
        x = x / x.max() * 0.75 + 0.5
    return x


def _exact(name, x, working):
    """The result, and the error that arithmetic which rounds by `working` may add to each element."""
    match name:
        case "center":
            y = x - x.mean()
            return y, working * (2 * abs(y) + abs(x.mean()) / 64)
        case "rescale":
            y = rescaled(x)
            return y, working * 4 * abs(y)
        case "normalize":
            y = (x - x.mean()) / x.std()
            return y, working * 4 * (abs(y) + 1)
        case "softmax":
            below = x.max(-1, keepdims=True) - x
            y = numpy.exp(-below)
            y /= y.sum(-1, keepdims=True)
            # The error of an exponent grows with its size.
            return y, working * (16 + 4 * below) * y
        case "cumsum":
            y = x.cumsum()
            # Every type is summed in float64.
            return y.reshape(x.shape), ROUNDING["float64"] * 64 * numpy.maximum.accumulate(abs(y)).reshape(x.shape)


def assert_precise(name, dtype, x, y):
    """`y` is the result for `x` as float32 arithmetic, or float64's, gives it, rounded once to `dtype`."""
    if dtype == "int64":
        assert_array_equal(y, x.cumsum().reshape(x.shape))
        return
    wide = "longdouble" if dtype == "float64" or name == "cumsum" else "float64"
    exact, slack = _exact(name, x.astype(wide), min(ROUNDING[dtype], ROUNDING["float32"]))
    subnormal = 2.0**-25 if dtype == "float16" else 0
    allowed = numpy.maximum(ROUNDING[dtype] * abs(exact), subnormal) + slack
    assert y.shape == x.shape
    worst = (abs(y - exact) / allowed).max()
    assert worst <= 1, f"an error is {worst:.3g} times what {dtype} allows"


#: Narrow, wide and shared rows, of odd lengths. The last is more than a card holds on chip, in any type.
ON_CARD = [(3, 37), (1, 1001), (4099, 577), (301, 5003), (3, 100_003), (5, 7_000_003)]
SIZES = [("simulator", (7, 301)), ("simulator", (1, 9001))] + [("gpu", shape) for shape in ON_CARD]


@pytest.mark.parametrize(("place", "shape"), SIZES, ids=str)
@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_each_type_has_its_own_precision(name, dtype, place, shape):
    module = need("torch" if dtype == "bfloat16" else "numpy", gpu=place == "gpu")

    # Away from zero, where a sum in too few bits shows. But running sums must stay within float16.
    values = numpy.random.default_rng(2).standard_normal(shape) * 3 + (0 if name == "cumsum" else 20)
    with gridsync.simulator() if place == "simulator" else nullcontext():
        if dtype == "bfloat16":
            tensor = module.from_numpy(values).bfloat16()
            x, y = tensor.float().numpy(), OPERATIONS[name](tensor).float().numpy()
        else:
            x = (values * 2.0**35 if dtype == "int64" else values).astype(dtype)
            y = OPERATIONS[name](x)
    assert_precise(name, dtype, x, y)
