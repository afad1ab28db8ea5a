"""The barrier and the all-reduce inside other languages' kernels."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
from conftest import need
from foreign import FORSAKEN, HALVES, NEVER, SOME, WHOLE

import gridsync

TESTS = Path(__file__).parent
EXAMPLES = TESTS.parents[2] / "examples" / "other-languages"
LIBRARIES = {"numba": "numba.cuda", "triton": "triton", "cupy": "cupy", "core": "cuda.core"}


def kernels_in(name):
    need(LIBRARIES[name])
    return importlib.import_module(f"foreign.in_{name}")


@pytest.fixture(params=LIBRARIES)
def language(request):
    return kernels_in(request.param)


def run(*command):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=120)


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stdout + done.stderr


def trap(name, program):
    """What a program prints whose kernel traps, which costs its process the card."""
    need(LIBRARIES[name])
    opening = f"import sys; sys.path[:0] = [{str(TESTS)!r}]; import conftest, numpy; from foreign.in_{name} import *"
    done = run(sys.executable, "-c", f"{opening}\n{program}")
    assert done.returncode == 1 and "Traceback" in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_data_passes_between_blocks_only_with_the_barrier(language):
    state = language.state()
    assert language.meet(state, 64, 100_000, WHOLE, 64)
    assert not language.meet(state, 64, 100_000, NEVER, 64)


def test_one_state_serves_every_form_and_shape(language):
    state, most = language.state(), language.most_blocks()
    for blocks, how, p in [(most, WHOLE, most), (7, HALVES, 7), (1, WHOLE, 1), (40, SOME, 13), (most, SOME, 40)]:
        assert language.meet(state, blocks, 2000, how, p), (blocks, how, p)


def test_a_grid_that_does_not_fit_is_refused(language):
    state, most = language.state(), language.most_blocks()
    with pytest.raises(Exception, match="(?i)too many blocks|too_large|exceeds the limit|at most"):
        language.meet(state, most + 1, 1, WHOLE, most + 1)
    assert language.meet(state, most, 1, WHOLE, most)


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_block_that_never_comes_ends_in_a_message(name):
    printed = trap(name, f"meet(state(), 5, 0, {FORSAKEN}, 5)")
    assert "waited 200 ms" in printed and "4 of its 5 blocks had arrived" in printed, printed


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint32", "int64", "uint64"])
def test_reductions_agree_with_numpy(language, dtype):
    state, random = language.state(), numpy.random.default_rng(0)
    # The grid shrinks and grows again, so some blocks miss some launches.
    for blocks, threads in [(200, 64), (3, 64), (200, 64), (1, 64), (700, 64), (64, 256), (700, 64)]:
        if dtype.startswith("float"):
            values = random.normal(1, 3, blocks * threads).astype(dtype)
        else:
            values = random.integers(numpy.iinfo(dtype).min, numpy.iinfo(dtype).max, blocks * threads, dtype)
        results = language.reduce(state, values, threads)
        assert (results == results[:, :1]).all() and (results == language.reduce(state, values, threads)).all()
        assert (results[1, 0], results[2, 0]) == (values.min(), values.max())
        if dtype.startswith("float"):
            assert results[0, 0] == pytest.approx(values.sum(dtype="float64"), rel=100 * numpy.finfo(dtype).eps)
        else:
            assert results[0, 0] == values.sum(dtype=dtype)


def test_a_state_that_is_too_small_is_refused():
    printed = trap("cupy", "reduce(cupy.zeros(1024, 'int32'), numpy.ones(640, 'float32'), 64)")
    assert "an all-reduce needs a state of" in printed, printed


def test_a_graph_replays_on_one_state():
    kernels, torch = kernels_in("triton"), need("torch")
    state, x, out = kernels.state(), torch.ones(40 * 64, device="cuda"), torch.empty(3, 40 * 64, device="cuda")

    def launch():
        kernels._reduce[(40,)](state, x, out, 64, num_warps=2, **gridsync.triton.options())

    launch()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch()
    for value in range(2, 20):
        x.fill_(value)
        graph.replay()
        assert (out[0] == value * x.numel()).all()


@pytest.mark.parametrize("reduces", [False, True])
def test_tritons_products_keep_their_shared_memory_and_load_nothing_early(reduces):
    kernels, torch = kernels_in("triton"), need("torch")
    a, out = torch.randint(-3, 4, (5, 64, 64), device="cuda").half(), torch.empty(64, 64, device="cuda")
    compiled = kernels.products[(3,)](kernels.state(), a, out, 5, reduces, **gridsync.triton.options())
    assert torch.equal(out, (a.float() @ a.float()).sum(0) + 15 * reduces)
    assert "cp.async" not in compiled.asm["ptx"]


def test_tritons_specialised_warps_are_refused():
    if need("torch").cuda.get_device_capability() < (9, 0):
        pytest.skip("Triton specialises no warps on this card")
    program = """
triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
a, out = torch.ones(2, 128, 256, device="cuda").half()
for waits in (False, True):
    specialised[(1,)](state(), a, out, 4, waits, **gs.options())
    torch.cuda.synchronize()
    print("ran with", waits)"""
    printed = trap("triton", program)
    # For Hopper, Triton does not even compile it.
    assert "ran with False" in printed and ("specialised warps" in printed or "WarpSpecialization" in printed), printed


def test_misuse_in_triton_does_not_compile():
    kernels, torch, options = kernels_in("triton"), need("torch"), gridsync.triton.options
    state, x = kernels.state(), torch.ones(192, device="cuda")
    for arguments, keywords, message in [
        ((state, x, x), {}, "launch this kernel with"),
        ((x, x, x), options(), "pass the tensor that"),
        ((state, x.half(), x), options(), "cannot take a float16"),
    ]:
        with pytest.raises(Exception, match=message):
            kernels._reduce[(1,)](*arguments, 64, **keywords)


def test_misuse_in_numba_does_not_compile():
    kernels, ones = kernels_in("numba"), numpy.ones(64, "float32")
    with pytest.raises(Exception, match="pass the array that"):
        kernels.reduce(kernels.cuda.to_device(ones), ones, 64)
    with pytest.raises(Exception, match="cannot take a int16"):
        kernels.reduce(kernels.state(), ones.astype("int16"), 64)
    with pytest.raises(RuntimeError, match="only be called in a kernel"):
        gridsync.numba.sync(kernels.state())


@pytest.mark.parametrize(("example", "library"), [("center_triton", "triton"), ("rescale_numba", "numba.cuda")])
def test_the_python_examples_agree_with_numpy(example, library):
    need(library)
    succeed(sys.executable, EXAMPLES / f"{example}.py")


@pytest.fixture(scope="module")
def cpp_example(tmp_path_factory):
    nvcc = shutil.which("nvcc", path=f"{os.environ['PATH']}:{TESTS.parents[2]}/.toolchain/cuda/bin")
    if not nvcc or not gridsync._native.foreign_files():
        pytest.skip("needs nvcc, and a package that was built with PTX")
    card, build = 90, tmp_path_factory.mktemp("cpp")
    if gridsync._native.default_card() is not None:
        card = int(need("cuda.core").Device().arch)
    nvcc = nvcc, f"-arch=sm_{card}", f"-I{build}"
    succeed(sys.executable, "-m", "gridsync.cuda", "--architecture", card, build / "gridsync.ptx")
    succeed(*nvcc, "-dc", build / "gridsync.ptx", "-o", build / "gridsync.o")
    succeed(*nvcc, "-rdc=true", EXAMPLES / "center.cu", build / "gridsync.o", "-o", build / "center")
    return build


def test_the_cpp_example_links_and_its_header_agrees_with_the_code(cpp_example):
    assert (cpp_example / "center").exists()
    assert f"STATE_BYTES = {gridsync._native.STATE_BYTES};" in (cpp_example / "gridsync.cuh").read_text()


def test_the_cpp_example_runs(cpp_example):
    need("numpy")
    succeed(cpp_example / "center")
