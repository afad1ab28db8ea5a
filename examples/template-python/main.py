"""Runs the kernel in `kernels`, on the GPU if there is one, and otherwise on the simulator."""

from pathlib import Path

import numpy

import gridsync

kernels = gridsync.load(Path(__file__).parent / "kernels")

x = numpy.array([1, 2, 3], "uint32")
squares, y = numpy.empty_like(x), numpy.empty_like(x)
kernels.fold(x, squares, y)
print(y)
