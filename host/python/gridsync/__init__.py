"""GPU operations of many stages in one launch, on the arrays and streams of PyTorch, CuPy, Numba, JAX and NumPy.

>>> import gridsync, numpy
>>> gridsync.center(numpy.array([1.0, 2.0, 6.0]))
array([-2., -1.,  3.])
"""

import atexit
from importlib import import_module
from types import ModuleType

from . import _autoload, _native
from ._array import Array
from ._errors import BuildError, Error, Finding, Hang, Panic, Report, Unsolved
from ._kernels import Kernel, Kernels, build, load
from ._operations import center, cumsum, normalize, rescale, softmax
from ._place import simulator, synchronize
from ._solvers import power, solve

__version__: str = _native.VERSION

__all__ = [
    "Array",
    "BuildError",
    "Error",
    "Finding",
    "Hang",
    "Kernel",
    "Kernels",
    "Panic",
    "Report",
    "Unsolved",
    "build",
    "center",
    "cumsum",
    "load",
    "normalize",
    "power",
    "rescale",
    "simulator",
    "softmax",
    "solve",
    "synchronize",
]


def __getattr__(name: str) -> ModuleType:
    """The modules for kernels in other languages. Each imports its library, so none is loaded until it is named."""
    if name in ("cuda", "cupy", "numba", "triton"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


_autoload.install()
atexit.register(_native.stop_sweeping)
