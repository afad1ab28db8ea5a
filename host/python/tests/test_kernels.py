"""Launching the kernels of `kernels`."""

import struct

import numpy
import pytest
from conftest import interrupted, samples
from numpy.testing import assert_allclose, assert_array_equal

import gridsync


def test_every_public_kernel_is_found(kernels):
    names = "census deserted double_f16 double_f32 echo endless flood lift mails picky positive racy spread tally"
    assert sorted(kernels) == names.split()
    assert repr(kernels.spread) == "<kernel spread(x: Input<f32>, y: Output<f32>, factor: f32)>"
    with pytest.raises(AttributeError, match="no public kernel `absent`; it has .*census"):
        _ = kernels.absent


def test_a_kernel_runs_on_the_callers_arrays(kernels, mutable):
    values = samples((5, 100))
    y = mutable.put(numpy.zeros_like(values))
    kernels.spread(mutable.put(values), y, 3)
    assert_allclose(mutable.get(y), (values - values.mean()) * 3, atol=1e-4)
    halves = mutable.put(numpy.array([1, 2.5], "float16"))
    kernels.double_f16(halves)
    assert_array_equal(mutable.get(halves), [2, 5])


def test_every_kind_of_value_arrives(kernels, waiter):
    y, pairs = waiter.put(numpy.zeros(8)), waiter.put(numpy.arange(6, dtype="int32"))
    kernels.echo(-3, (numpy.uint8(200), pairs, struct.pack("<hh", -7, 9)), 1 + 3 / 256, [0.1, 2], y, blocks=1)
    assert_array_equal(waiter.get(y), [-3, 200, 5, -7, 9, 1 + 4 / 256, 0.1, 2])


def test_arguments_are_checked_against_the_signature(kernels):
    x, y, pairs = samples(4), samples(4), samples(4, "int32")

    def echo(a=0, mixed=(0, pairs, bytes(4)), c=(0, 0)):
        kernels.echo(a, mixed, 0, c, numpy.zeros(8))

    for call, error, cause in [
        (lambda: kernels.spread(x, y), TypeError, r"takes 3 arguments \(x: Input<f32>, .* given 2"),
        (lambda: kernels.spread(x, pairs, 1), TypeError, "`y` of `spread` must be float32, and is int32"),
        (lambda: kernels.spread(1.0, y, 1), TypeError, "`x` of `spread` is a float"),
        (lambda: kernels.spread(x, y, x), TypeError, "`factor` of `spread` must be a number"),
        (lambda: kernels.spread(x, y, 1e39), ValueError, "does not fit in float32"),
        (lambda: kernels.spread(x, x, 1), ValueError, "`y` of `spread` overlaps `x`"),
        (lambda: kernels.spread(x, y, 1, threads=65), ValueError, "allow 1 to 64"),
        (lambda: kernels.spread(x, y, 1, blocks=50_000), ValueError, "at most .* fit"),
        (lambda: kernels.spread(x, y, 1, blocks=0), ValueError, "blocks is 0"),
        (lambda: kernels.spread(x, y, 1, deadline=-1), ValueError, "deadline is -1"),
        (lambda: echo(a=128), ValueError, "128, which does not fit in int8"),
        (lambda: echo(a=1.0), TypeError, "must be a number of type int8"),
        (lambda: echo(mixed=5), TypeError, "takes a tuple of 3"),
        (lambda: echo(mixed=(0, pairs[:3], bytes(4))), ValueError, "no whole number of 8"),
        (lambda: echo(mixed=(0, pairs, bytes(5))), TypeError, "its 4 bytes"),
        (lambda: echo(c=(0,)), TypeError, "2 numbers"),
        (lambda: kernels.mails(y), TypeError, "Outbox, which Python cannot pass"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert_array_equal(y, x)


def test_the_grid_is_sized_to_fit_or_as_asked(kernels, waiter):
    def threads(**shape):
        y = waiter.put(numpy.zeros(1, "uint32"))
        kernels.census(y, **shape)
        return waiter.get(y)[0]

    assert threads(blocks=(2, 1), threads=(4, 3, 2)) == 48
    assert threads(threads=32, leave_free=1) - threads(threads=32, leave_free=3) == 64
    assert threads(threads=32) > threads(threads=32, leave_free=1)


def assert_usable(kernels, library):
    y = library.put(numpy.zeros(1, "uint32"))
    kernels.picky(y)
    assert library.get(y)[0] == 7


def test_a_panic_is_an_exception(kernels, waiter):
    with pytest.raises(gridsync.Panic, match=r"lib.rs:\d+: one element, please"):
        kernels.picky(waiter.put(numpy.zeros(2, "uint32")))
    assert_usable(kernels, waiter)


def test_a_hang_is_an_exception(kernels, waiter):
    with pytest.raises(gridsync.Hang, match="block 1"):
        kernels.deserted(waiter.put(numpy.zeros(1, "uint32")), blocks=3, deadline=0.05)
    assert_usable(kernels, waiter)


def test_ctrl_c_ends_a_kernel(kernels, waiter):
    y = waiter.put(numpy.zeros(1, "uint32"))
    with interrupted():
        kernels.endless(y, blocks=2)
    assert_usable(kernels, waiter)


def test_the_simulator_finds_a_race(kernels):
    with gridsync.simulator(seed=5), pytest.raises(gridsync.Finding, match="(?s)`y`.*seed 5"):
        kernels.racy(numpy.zeros(1, "uint32"))
