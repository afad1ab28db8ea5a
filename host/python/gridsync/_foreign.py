"""The C interface of `gpu/foreign`, as the modules for each language need it."""

from functools import cache
from typing import Literal

import numpy
from numpy.typing import NDArray

from . import _native
from ._errors import Error

DEADLINE_MS = 10_000

#: The C interface's names for the types of an all-reduce, by NumPy's.
TYPES = {"float32": "f32", "float64": "f64", "int32": "i32", "uint32": "u32", "int64": "i64", "uint64": "u64"}


@cache
def code(kind: Literal["ptx", "bc"], architecture: int) -> bytes:
    """The PTX or bitcode for a card, where 90 is sm_90."""
    files = {
        int(name.split(".")[1].removeprefix("sm_")): contents
        for name, contents in _native.foreign_files()
        if name.endswith(kind) and not name.endswith(f"a.{kind}")
    }
    usable = [number for number in files if number <= architecture]
    if not usable:
        raise Error(f"this build of gridsync has no code to link for sm_{architecture}: see GRIDSYNC_ARCHITECTURES")
    return files[max(usable)]


def new_state() -> NDArray[numpy.int32]:
    """What a state holds at first: its size in bytes, and zeros."""
    words = numpy.zeros(_native.STATE_BYTES // 4, numpy.int32)
    words[0] = words.nbytes
    return words


def reduction(op: object, dtype: str) -> str:
    """The name of the function for an all-reduce."""
    if op not in ("sum", "min", "max"):
        raise ValueError(f'op is {op!r}: it must be the constant "sum", "min" or "max"')
    if dtype not in TYPES:
        raise TypeError(f"all_reduce cannot take a {dtype}: it takes one number, of {', '.join(TYPES)}")
    # Sums wrap, so one function serves both signs.
    return f"gridsync_{op}_{TYPES[dtype].replace('i', 'u') if op == 'sum' else TYPES[dtype]}"
