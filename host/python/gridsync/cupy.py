"""The barrier and the all-reduce, for CuPy's raw kernels. `gridsync.cuh` declares them, and cuda.core links them."""

from collections.abc import Sequence
from math import prod
from tempfile import NamedTemporaryFile
from typing import Any

import cupy

from . import _foreign, cuda

__all__ = ["Kernel", "state"]


def state() -> Any:
    """A new state, on the current card. It serves launch after launch, but only one at a time."""
    return cupy.asarray(_foreign.new_state(), blocking=True)


class Kernel:
    """As `cupy.RawKernel`, on the current card, for an `extern "C"` kernel whose source includes `gridsync.cuh`."""

    def __init__(self, source: str, name: str, include: Sequence[str] = ()) -> None:
        # CuPy loads linked code only from a file, and may read it again.
        self._file = NamedTemporaryFile(suffix=".cubin")
        self._file.write(cuda.compile(source, include, int(cupy.cuda.Device().compute_capability)).code)
        self._file.flush()
        #: CuPy's own kernel, for its attributes.
        self.raw = cupy.RawModule(path=self._file.name, enable_cooperative_groups=True).get_function(name)

    def max_blocks(self, threads: int, shared_bytes: int = 0) -> int:
        """The largest grid that fits, in blocks of so many `threads`."""
        each = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(self.raw.kernel.ptr, threads, shared_bytes)
        runtime = cupy.cuda.runtime
        return int(each * runtime.deviceGetAttribute(runtime.cudaDevAttrMultiProcessorCount, runtime.getDevice()))

    def __call__(self, grid: tuple[int, ...], block: tuple[int, ...], args: Any, *, shared_mem: int = 0) -> None:
        """Launches it cooperatively. Where CuPy would shrink a grid that is too large, this refuses it."""
        most = self.max_blocks(prod(block), shared_mem)
        if prod(grid) > most:
            raise ValueError(
                f"cannot launch `{self.raw.name}` with {prod(grid)} blocks of {prod(block)} threads: "
                f"at most {most} fit on this card at once"
            )
        self.raw(grid, block, args, shared_mem=shared_mem)
