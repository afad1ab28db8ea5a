"""The package's own kind of array."""

from math import prod
from typing import Any

import numpy
from numpy.typing import NDArray

from . import _native
from ._view import CPU, CUDA, KINDS, View


class Array:
    """A finished result, for a caller whose library gridsync cannot allocate in.

    Any library takes it with no copy, by its `from_dlpack` or by the CUDA array interface.
    """

    def __init__(self, shape: tuple[int, ...], dtype: str, card: int | None) -> None:
        kind = dtype.rstrip("0123456789")
        self._code = next(code for code, name in KINDS.items() if name == kind)
        itemsize = int(dtype.removeprefix(kind)) // 8
        self._memory = _native.Memory(card, prod(shape) * itemsize)
        self._view = View(self._memory, self._memory.address, shape, dtype, itemsize, card)

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return self._view.shape

    @property
    def dtype(self) -> str:
        """The name of its element type, such as `float32`."""
        return self._view.dtype

    def __repr__(self) -> str:
        return f"<gridsync.Array of {self.dtype}, shape {self.shape}, on {self._view.where}>"

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NDArray[Any]:
        """NumPy converts the type itself. It refuses an array on a card."""
        values: NDArray[Any] = numpy.from_dlpack(self)
        return values.copy() if copy else values

    def __dlpack_device__(self) -> tuple[int, int]:
        return (CPU, 0) if self._view.card is None else (CUDA, self._view.card)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a gridsync.Array is lent where it is, and never copied")
        # No stream need wait: every call that writes one waits itself.
        return _native.export_dlpack(self._memory, self.shape, self._code, 8 * self._view.itemsize)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._view.card is None or self.dtype == "bfloat16":
            raise AttributeError("the CUDA array interface describes neither host memory nor bfloat16")
        data = (self._view.address if self._view.size else 0, False)
        return {"shape": self.shape, "typestr": numpy.dtype(self.dtype).str, "data": data, "version": 3}
