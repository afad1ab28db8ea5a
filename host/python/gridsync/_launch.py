"""Launches one kernel of a built crate."""

import struct
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from . import _native, _place, _signature
from ._built import Built
from ._errors import Error
from ._place import Place
from ._signature import WRITTEN

_by_name: dict[str, "Launcher"] = {}


def named(name: str) -> "Launcher":
    """The launcher that a graph of PyTorch's names."""
    if name not in _by_name:
        kernel, _, build = name.partition("@")
        raise Error(
            f"the graph calls the kernel `{kernel}` of the build {build}, which is not loaded. First call "
            "gridsync.load on the same file, or unchanged crate, as when the graph was made"
        )
    return _by_name[name]


class Launcher:
    def __init__(self, built: Built, index: int) -> None:
        self.built, self.index, self.facts = built, index, built.kernels[index]
        self.signature = _signature.of(self.facts["name"], self.facts["parameters"])
        self.slots = tuple(self.signature.slots())
        self.buffers = [slot for slot in self.slots if slot.group <= WRITTEN]
        #: The same in every process that loads this build, and no other kernel's.
        self.name = f"{self.facts['name']}@{built.digest}"
        _by_name[self.name] = self

    @cached_property
    def entry(self) -> _native.Entry:
        it = self.facts
        facts = (it["signature"], it["max_threads"], it["threads"], it["cooperative"], it["min_arch"])
        starts = [parameter["offset"] for parameter in it["parameters"]]
        buffers = [(s.argument, s.offset, s.group == WRITTEN, s.size, s.alignment) for s in self.buffers]
        return _native.Entry(self.built.code, it["name"], facts, starts, buffers)

    def launch(self, leaves: Sequence[Any], shape: Sequence[int], deadline: float, wait: bool) -> None:
        """`shape` is three extents of blocks, three of threads, the cluster, shared bytes, and multiprocessors."""
        values, arguments = bytearray(self.facts["size"]), []
        for slot, leaf in zip(self.slots, leaves, strict=True):
            if slot.group <= WRITTEN:
                arguments.append(slot.array(leaf))
            else:
                slot.put_number(values, leaf)
        settings, free = (shape[:3], shape[3:6], shape[6], shape[7], deadline), shape[8]

        def launch(addresses: list[int], place: Place, wait: bool) -> None:
            for slot, argument, address in zip(self.buffers, arguments, addresses, strict=True):
                struct.pack_into("<QQ", values, slot.offset, address, argument.view.nbytes // slot.size)
            card, stream = place
            if card is None:
                self.built.simulation.launch(self.index, bytes(values), settings, stream, free)
            else:
                self.entry.launch(bytes(values), settings, (card, stream), free, wait)

        _place.run(arguments, launch, wait=wait, keep=True)
