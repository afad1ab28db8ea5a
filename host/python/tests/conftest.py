"""Each library's arrays. A test is skipped for one that is absent, unless GRIDSYNC_REQUIRE_GPU=1.

GRIDSYNC_TEST_KERNELS names a file that was built from `kernels`, for a machine without Rust.
"""

import importlib
import os
import signal
import subprocess
import sys
import textwrap
import threading
from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy
import pytest

import gridsync

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "1")
# numba-cuda still names what NumPy 2.5 removed.
vars(numpy).setdefault("row_stack", numpy.vstack)


def pytest_collection_modifyitems(items):
    """JAX's tests come last. Once it has started, a thread of its own spoils any capture that lasts a few seconds."""
    items.sort(key=lambda item: "jax" in item.name)


def need(module, gpu=True):
    lacking = pytest.fail if os.environ.get("GRIDSYNC_REQUIRE_GPU") == "1" else pytest.skip
    if gpu and gridsync._native.default_card() is None:
        lacking("no GPU")
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        lacking(f"{module} is not installed")


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyCudaInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


class Library(NamedTuple):
    name: str
    put: Callable
    get: Callable
    #: The type of a result, if it is not that of the argument.
    result: type | None = None


def make(name):
    match name:
        case "numpy-simulator" | "numpy-gpu":
            return Library(name, need("numpy", gpu=name == "numpy-gpu").array, numpy.asarray)
        case "dlpack-simulator":
            return Library(name, lambda x: OnlyDlpack(numpy.array(x)), numpy.from_dlpack, gridsync.Array)
        case "torch-simulator" | "torch-gpu":
            torch, device = need("torch", gpu=name == "torch-gpu"), "cuda" if name == "torch-gpu" else "cpu"
            return Library(name, lambda x: torch.tensor(x, device=device), lambda x: x.cpu().numpy())
        case "cupy-gpu":
            return Library(name, need("cupy").array, need("cupy").asnumpy)
        case "interface-gpu":
            cupy = need("cupy")
            return Library(
                name, lambda x: OnlyCudaInterface(cupy.array(x)), lambda x: cupy.asarray(x).get(), gridsync.Array
            )
        case "numba-gpu":
            return Library(name, need("numba.cuda").to_device, lambda x: x.copy_to_host())
        case "jax-gpu":
            return Library(name, need("jax.numpy").array, numpy.asarray)


SIMULATED = ["numpy-simulator", "dlpack-simulator", "torch-simulator"]
ON_GPU = ["numpy-gpu", "torch-gpu", "cupy-gpu", "interface-gpu", "numba-gpu", "jax-gpu"]


def libraries(names):
    @pytest.fixture(params=names)
    def fixture(request):
        with gridsync.simulator() if request.param in SIMULATED else nullcontext():
            yield make(request.param)

    return fixture


library = libraries(SIMULATED + ON_GPU)
mutable = libraries(SIMULATED + ON_GPU[:-1])
#: One library for each way of waiting.
waiter = libraries(["numpy-simulator", "torch-gpu"])
tensors = libraries(["torch-simulator", "torch-gpu"])


@pytest.fixture
def x(tensors):
    return tensors.put(samples((4, 50)))


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The file of the test kernels."""
    if path := os.environ.get("GRIDSYNC_TEST_KERNELS"):
        return Path(path).resolve()
    path = tmp_path_factory.mktemp("built") / "kernels.gridsync"
    gridsync.build(Path(__file__).parent / "kernels", path)
    return path


@pytest.fixture(scope="session")
def kernels(built):
    return gridsync.load(built)


def alone(program, *arguments, **variables):
    """Runs a program in a process of its own, where it must end well, and gives its standard error."""
    command = [sys.executable, "-c", textwrap.dedent(program), *map(str, arguments)]
    done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr


def samples(shape, dtype="float32"):
    return (numpy.random.default_rng(1).random(shape) * 8 + 1).astype(dtype)


@contextmanager
def interrupted():
    """Expects its body to be ended by Ctrl-C, from a thread that can send it only while the GIL is free."""
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    # A shell starts a background job with the signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, earlier)
