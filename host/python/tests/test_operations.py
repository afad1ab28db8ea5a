"""The operations on every library's arrays, against NumPy."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy
import pytest
from conftest import OnlyDlpack, interrupted, need, samples
from numpy.testing import assert_allclose, assert_array_equal
from test_precision import CASES, OPERATIONS, assert_precise, rescaled

import gridsync


@pytest.mark.parametrize(("name", "dtype"), [case for case in CASES if case[1] != "bfloat16"])
def test_each_operation_matches_numpy(library, name, dtype):
    large = library.name.endswith("gpu") and dtype != "float16"
    values = samples((3, 100_001 if large else 37), dtype)
    x = library.put(values)
    y = OPERATIONS[name](x)
    assert type(y) is (library.result or type(x))
    assert library.get(y).dtype == dtype
    assert_precise(name, dtype, values, library.get(y))
    assert_array_equal(library.get(x), values)


def test_out_takes_the_result(mutable):
    out = mutable.put(numpy.full(3, 9.0))
    assert gridsync.center(mutable.put(numpy.array([1.0, 2.0, 6.0])), out=out) is out
    assert_array_equal(mutable.get(out), [-2, -1, 3])


def test_a_result_can_be_the_next_input(library):
    y = gridsync.cumsum(gridsync.cumsum(library.put(numpy.ones(4, "int64"))))
    assert_array_equal(library.get(y), [1, 3, 6, 10])


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_empty_array_gives_an_empty_one(library, name):
    assert library.get(OPERATIONS[name](library.put(samples((0,))))).shape == (0,)


def test_wrong_arguments_are_named(mutable):
    x = mutable.put(samples(4))
    with pytest.raises(TypeError, match="center takes .* x is int32"):
        gridsync.center(mutable.put(samples(4, "int32")))
    with pytest.raises(TypeError, match="out is float64, and x is float32"):
        gridsync.center(x, out=mutable.put(samples(4, "float64")))
    with pytest.raises(ValueError, match=r"out has the shape \(5,\)"):
        gridsync.center(x, out=mutable.put(samples(5)))
    with pytest.raises(ValueError, match="out overlaps x"):
        gridsync.center(x, out=x)
    with pytest.raises(ValueError, match="iterations is -1"):
        gridsync.rescale(x, -1)
    with pytest.raises(ValueError, match="cannot leave 1000 multiprocessors free"):
        gridsync.center(x, leave_free=1000)
    assert_array_equal(mutable.get(x), samples(4))


def test_awkward_inputs_give_the_right_result():
    values = samples((4, 6))
    misaligned = numpy.frombuffer(b"\0" + values.tobytes(), "float32", offset=1)
    for x in [values.T, values[::-1, ::2], numpy.broadcast_to(values[0], (3, 6)), misaligned, values[0, 0, ...]]:
        assert_allclose(gridsync.center(x), x - x.mean(), atol=1e-5)


def test_awkward_arrays_are_refused_with_the_cause():
    x, read_only = samples(6), samples(6)
    read_only.flags.writeable = False
    both = samples(9)
    for source, out, error, cause in [
        (x, read_only, ValueError, "out is read-only"),
        (x, OnlyDlpack(read_only), ValueError, "out is read-only"),
        (x, samples(12)[::2], ValueError, "out is strided"),
        (OnlyDlpack(samples(12)[::2]), None, ValueError, "x is strided"),
        (x, numpy.frombuffer(bytearray(25), "float32", offset=1), ValueError, "out is misaligned"),
        (both[:6], both[3:], ValueError, "out overlaps x"),
        (x.astype(">f4"), None, TypeError, "x is byte-swapped"),
        (numpy.ma.array(x), None, ValueError, "x has a mask"),
        (x.astype(object), None, TypeError, "Python objects"),
        ([1.0], None, TypeError, "x is a list"),
    ]:
        with pytest.raises(error, match=cause):
            gridsync.center(source, out=out)


def test_the_simulator_refuses_a_huge_array():
    with gridsync.simulator(), pytest.raises(ValueError, match="too many for the simulator"):
        gridsync.softmax(numpy.zeros((1 << 22) + 1, "float16"))


def test_a_jax_array_is_not_written():
    jax = need("jax.numpy")
    with pytest.raises(ValueError, match="out is read-only"):
        gridsync.center(jax.ones(3), out=jax.zeros(3))
    assert gridsync.center(jax.array([1, 2, 6], "bfloat16")).tolist() == [-2, -1, 3]


def test_ctrl_c_ends_a_long_kernel_and_the_next_call_works(waiter):
    x = waiter.put(samples(9000))
    gridsync.rescale(x, 1)
    with interrupted():
        gridsync.rescale(x, 1 << 60)
    assert_allclose(waiter.get(gridsync.rescale(x, 3)), rescaled(samples(9000)), rtol=1e-5)


def test_threads_can_call_at_once(library):
    def work(start):
        x = library.put(numpy.arange(start, start + 300))
        return all(library.get(gridsync.cumsum(x))[-1] == 300 * start + 44850 for _ in range(5))

    with ThreadPoolExecutor(3) as pool:
        assert all(done.result() for done in [pool.submit(copy_context().run, work, start) for start in range(3)])
