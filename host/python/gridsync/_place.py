"""Which device and stream a call runs on, and getting its arrays there."""

import ctypes
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import combinations
from typing import NamedTuple

from . import _native
from ._errors import Error
from ._tensors import whole_number
from ._view import DEFAULT_STREAM, View

#: A card and a stream on it, or None and the simulator's seed.
Place = tuple[int | None, int]

#: Takes the arrays' addresses, the place, and whether to wait.
Launch = Callable[[list[int], Place, bool], None]

_seed: ContextVar[int | None] = ContextVar("seed", default=None)


class Argument(NamedTuple):
    label: str
    view: View
    written: bool
    #: Of its elements, in bytes.
    alignment: int


@contextmanager
def simulator(seed: int = 0) -> Iterator[None]:
    """Within this, calls on host arrays run on the simulator, even if there is a GPU.

    `seed` decides the order in which the simulator runs threads.
    """
    token = _seed.set(count(seed, "seed", 64))
    try:
        yield
    finally:
        _seed.reset(token)


def synchronize() -> None:
    """Waits for all the work on the cards that gridsync has used, and raises the first failure of a kernel in it.

    That includes launches that were not waited for, and replays of graphs. Their failure has ended the card's
    context, as that of PyTorch's own assertions does. Ctrl-C cancels them, and keeps the context.
    """
    _native.synchronize()


def count(value: int, name: str, bits: int, least: int = 0) -> int:
    """`value`, if it is a whole number from `least` that fits in so many bits."""
    if type(value) is not int:
        value = whole_number(value, name)
    if not least <= value < 1 << bits:
        raise ValueError(f"{name} is {value}, and must be from {least} to {(1 << bits) - 1}")
    return value


@cache
def _lacks_gpu() -> bool:
    """Looking for a driver that is not there is slow."""
    return _native.default_card() is None


def for_host_arrays() -> Place:
    seed = _seed.get()
    if seed is not None:
        return None, seed
    try:
        card = None if _lacks_gpu() else _native.default_card()
    except Error as error:
        raise Error(f"{error}. To run on the CPU instead, slowly, use `with gridsync.simulator()`") from None
    return card, int(os.environ.get("GRIDSYNC_SEED", "0")) if card is None else DEFAULT_STREAM


def check(arguments: Sequence[Argument]) -> None:
    """Refuses arrays that are misaligned, on two devices, or written and overlapping."""
    for label, view, _, alignment in arguments:
        if view.size and (view.address == 0 or view.address % alignment):
            raise ValueError(f"{label} is misaligned: its address {view.address:#x} is no multiple of {alignment}")
    for one, other in combinations(arguments, 2):
        a, b = one.view, other.view
        if a.card != b.card:
            raise ValueError(f"{one.label} is on {a.where}, and {other.label} on {b.where}: a call runs on one device")
        if (one.written or other.written) and a.overlaps(b):
            raise ValueError(f"{other.label} overlaps {one.label}, and the call writes one of them")


def run(arguments: Sequence[Argument], launch: Launch, *, wait: bool, keep: bool) -> None:
    """Checks the arrays, and launches on them. With `keep`, what a written array holds beforehand matters."""
    check(arguments)
    refused = False
    try:
        _run(arguments, launch, wait, keep)
    except Exception as error:
        # Any other exception may leave an array partly written.
        refused = type(error) in (Error, MemoryError, TypeError, ValueError)
        raise
    finally:
        if not refused:
            for argument in arguments:
                argument.view.commit()


def _run(arguments: Sequence[Argument], launch: Launch, wait: bool, keep: bool) -> None:
    views = [argument.view for argument in arguments]
    addresses = [view.address for view in views]
    if views and (card := views[0].card) is not None:
        stream = views[0].stream
        others = {view.stream for view in views} - {stream}
        for other in others:
            _native.wait_for(card, other)
        launch(addresses, (card, stream), wait or bool(others) or not all(view.follows_stream for view in views))
        return
    card, stream = place = for_host_arrays()
    if card is None:
        launch(addresses, place, True)
        return
    copies = [_native.Memory(card, view.nbytes) for view in views]
    for (_, view, written, _), copy in zip(arguments, copies, strict=True):
        if view.size and (keep or not written):
            _native.copy(card, stream, copy.address, view.address, view.nbytes)
    launch([copy.address for copy in copies], place, True)
    for (_, view, written, _), copy in zip(arguments, copies, strict=True):
        if view.size and written:
            _native.copy(card, stream, view.address, copy.address, view.nbytes)


def copy(source: Argument, target: Argument) -> None:
    """Copies an array to another of its size and device, as a launch would."""
    size = source.view.nbytes
    if size and source.view.card is not None:
        card = source.view.card
        run(
            (source, target),
            lambda at, place, wait: _native.copy(card, place[1], at[1], at[0], size, wait),
            wait=False,
            keep=False,
        )
        return
    check((source, target))
    ctypes.memmove(target.view.address, source.view.address, size)
    target.view.commit()
