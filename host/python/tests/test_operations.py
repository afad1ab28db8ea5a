"""The operations on every library's arrays, against NumPy."""

import re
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


@pytest.mark.parametrize("name", OPERATIONS)
def test_out_can_be_x(mutable, name):
    values = samples((3, 100_001 if mutable.name.endswith("gpu") else 37))
    x = mutable.put(values)
    assert OPERATIONS[name](x, out=x) is x
    assert_precise(name, "float32", values, mutable.get(x))


def test_out_can_overlap_x(waiter):
    both = waiter.put(numpy.ones(9, "int64"))
    gridsync.cumsum(both[:6], out=both[3:])
    assert_array_equal(waiter.get(both), [1, 1, 1, 1, 2, 3, 4, 5, 6])


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_softmax_and_cumsum_take_an_axis(library, axis):
    values = samples((2, 3, 5001 if library.name.endswith("gpu") and axis in (2, -1) else 5), "float64")
    x, powers = library.put(values), numpy.exp(values)
    if axis not in (2, -1) and not hasattr(x, "swapaxes"):
        with pytest.raises(TypeError, match="only its last axis"):
            gridsync.softmax(x, axis)
        return
    for ours, right in [
        (gridsync.softmax, powers / powers.sum(axis, keepdims=True)),
        (gridsync.cumsum, values.cumsum(axis)),
    ]:
        for y in [ours(x, axis), ours(x, dim=axis), ours(x, axis=numpy.int8(axis))]:
            assert type(y) is (library.result or type(x))
            assert_allclose(library.get(y), right, rtol=1e-13)
        if library.name != "jax-gpu":
            out = library.put(values)
            assert ours(out, axis, out=out) is out
            assert_allclose(library.get(out), right, rtol=1e-13)


@pytest.mark.parametrize("operation", [gridsync.softmax, gridsync.cumsum])
def test_awkward_axes(operation):
    for shape, axis in [((), 0), ((), -1), ((0, 3), 0), ((0, 3), 1), ((3, 0), 0), ((1, 4), 0)]:
        assert_array_equal(operation(numpy.ones(shape), axis), numpy.ones(shape), strict=True)
    assert operation(samples((2, 3)), 0).flags.c_contiguous
    for options, error, cause in [
        ({"dim": 2}, ValueError, "dim is 2, .* from -2 to 1"),
        ({"axis": -3}, ValueError, "axis is -3"),
        ({"axis": (0, 1)}, TypeError, "axis must be a whole number"),
        ({"axis": 0, "dim": 0}, TypeError, "only one"),
        ({"axis": 0, "out": samples((3, 2))}, ValueError, "out has the shape"),
    ]:
        with pytest.raises(error, match=cause):
            operation(samples((2, 3)), **options)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "uint64"])
def test_cumsum_takes_booleans_and_every_integer(library, dtype):
    ends = [False, True] if dtype == "bool" else [numpy.iinfo(dtype).min, numpy.iinfo(dtype).max]
    values = numpy.array(ends, dtype)[numpy.random.default_rng(3).integers(2, size=(3, 41))]
    x = library.put(values)
    if dtype != "uint64" and not (hasattr(x, "astype") or library.name.startswith("torch")):
        with pytest.raises(TypeError, match=f"int64 or uint64, and x is {dtype}"):
            gridsync.cumsum(x)
        return
    wide = "int64" if library.name.startswith("torch") and dtype != "uint64" else None
    assert_array_equal(library.get(gridsync.cumsum(x)), values.cumsum(dtype=wide).reshape(3, 41), strict=True)
    assert_array_equal(library.get(gridsync.cumsum(x, -1)), values.cumsum(-1, wide), strict=True)


def test_jax_sums_integers_only_in_64_bits():
    jax = need("jax", gpu=False)
    with jax.enable_x64(False), pytest.raises(TypeError, match="x is int32, .* set jax.config"):
        gridsync.cumsum(jax.numpy.ones(3, "int32"))


def test_jax_transforms_are_refused_by_name():
    jax = need("jax", gpu=False)
    for transform in [jax.jit, jax.vmap, jax.grad]:
        for function in [gridsync.center, lambda x: gridsync.softmax(x, 0)]:
            with pytest.raises(TypeError, match="x is being traced by JAX"):
                transform(function)(jax.numpy.ones((2, 3)))


def test_the_package_has_its_version():
    assert re.fullmatch(r"\d+\.\d+\.\d+.*", gridsync.__version__)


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
    with pytest.raises(TypeError, match="out is float64, and the result is float32"):
        gridsync.center(x, out=mutable.put(samples(4, "float64")))
    with pytest.raises(ValueError, match=r"out has the shape \(5,\)"):
        gridsync.center(x, out=mutable.put(samples(5)))
    with pytest.raises(ValueError, match="iterations is -1"):
        gridsync.rescale(x, -1)
    with pytest.raises(ValueError, match="cannot leave 1000 multiprocessors free"):
        gridsync.center(x, leave_free=1000)
    assert_array_equal(mutable.get(x), samples(4))


def test_awkward_inputs_give_the_right_result():
    values = samples((4, 6))
    misaligned = numpy.frombuffer(b"\0" + values.tobytes(), "float32", offset=1)
    views = [values.T, values[::-1, ::2], numpy.broadcast_to(values[0], (3, 6)), values[0, 0, ...]]
    for x in [*views, misaligned, values.astype(">f4")]:
        assert_allclose(gridsync.center(x), x - x.mean(), atol=1e-5)
    assert_array_equal(gridsync.cumsum(numpy.ones(3, ">i8")), numpy.arange(1, 4), strict=True)


def test_numpy_takes_the_packages_own_array():
    with gridsync.simulator():
        y = gridsync.cumsum(OnlyDlpack(numpy.ones(3)))
    assert_array_equal(numpy.asarray(y, "int8"), numpy.array([1, 2, 3], "int8"), strict=True)
    assert numpy.shares_memory(numpy.asarray(y), numpy.from_dlpack(y))
    assert not numpy.shares_memory(numpy.array(y), numpy.from_dlpack(y))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", ["to_sparse_coo", "to_sparse_csr"])
@pytest.mark.parametrize("dim", [None, 0, 1])
def test_a_sparse_tensor_is_refused_along_any_axis(x, layout, dim):
    with pytest.raises(TypeError, match="x is not a plain dense tensor"):
        gridsync.cumsum(getattr(x, layout)(), dim)


def test_awkward_arrays_are_refused_with_the_cause():
    x, read_only = samples(6), samples(6)
    read_only.flags.writeable = False
    for source, out, error, cause in [
        (x, read_only, ValueError, "out is read-only"),
        (x, OnlyDlpack(read_only), ValueError, "out is read-only"),
        (x, samples(12)[::2], ValueError, "out is strided"),
        (OnlyDlpack(samples(12)[::2]), None, ValueError, "x is strided"),
        (x, numpy.frombuffer(bytearray(25), "float32", offset=1), ValueError, "out is misaligned"),
        (x, x.astype(">f4"), TypeError, "out is byte-swapped"),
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
