import os
from collections.abc import Sequence
from typing import TypeVar, final

__all__ = [
    "ABI",
    "FORMAT",
    "STATE_BYTES",
    "VERSION",
    "Code",
    "Entry",
    "Loan",
    "Memory",
    "Simulation",
    "card_of",
    "copy",
    "default_card",
    "export_dlpack",
    "foreign_files",
    "iterate",
    "operate",
    "operate_on_tensors",
    "read_dlpack",
    "stop_sweeping",
    "synchronize",
    "wait_for",
    "workspaces",
    "write_wrapper",
]

FORMAT: int
ABI: int
STATE_BYTES: int
VERSION: str

_T = TypeVar("_T")
_Layout = tuple[int, tuple[int, int, int], list[int], list[int] | None, bool]
_Place = tuple[int | None, int]
_Rows = tuple[int, int, int, int, int]
_Settings = tuple[Sequence[int], Sequence[int], int, int, float]

@final
class Loan: ...

@final
class Memory:
    def __new__(cls, card: int | None, size: int) -> Memory: ...
    @property
    def address(self) -> int: ...

@final
class Code:
    def __new__(cls, texts: Sequence[str]) -> Code: ...

@final
class Entry:
    def __new__(
        cls,
        code: Code,
        name: str,
        facts: tuple[int, int, int | None, bool, int],
        starts: Sequence[int],
        buffers: Sequence[tuple[int, int, bool, int, int]],
    ) -> Entry: ...
    def launch(self, values: bytes, settings: _Settings, place: tuple[int, int], free: int, wait: bool) -> None: ...

@final
class Simulation:
    def __new__(cls, path: str | os.PathLike[str]) -> Simulation: ...
    def describe(self) -> str: ...
    def launch(self, index: int, values: bytes, settings: _Settings, seed: int, free: int) -> None: ...

def card_of(address: int) -> int | None: ...
def copy(card: int, stream: int, to: int, source: int, size: int, wait: bool = True) -> None: ...
def default_card() -> int | None: ...
def export_dlpack(memory: Memory, shape: Sequence[int], code: int, bits: int) -> object: ...
def read_dlpack(capsule: object) -> tuple[Loan, _Layout]: ...
def operate(
    name: str, dtype: str, x: int, y: int, len: int, number: int, place: _Place, free: int, wait: bool
) -> None: ...
def operate_on_tensors(name: str, x: _T, out: _T | None, free: int) -> _T | None: ...
def foreign_files() -> list[tuple[str, bytes]]: ...
def iterate(
    rows: _Rows, vectors: Sequence[int], out: int, goal: tuple[float, int], place: _Place, free: int
) -> tuple[int, float, float | None, tuple[str, bytes] | None]: ...
def stop_sweeping() -> None: ...
def synchronize() -> None: ...
def workspaces() -> int: ...
def wait_for(card: int, stream: int) -> None: ...
def write_wrapper(folder: os.PathLike[str], name: str, workspace: os.PathLike[str], tables: str) -> None: ...
