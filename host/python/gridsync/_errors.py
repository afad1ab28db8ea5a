"""The package's exceptions. A wrong argument raises Python's own `TypeError` or `ValueError`."""

from typing import Any, NamedTuple


class Error(RuntimeError):
    """The device, or a launch on it, failed."""


class Panic(Error):
    """A thread of a kernel panicked."""


class Hang(Error):
    """A kernel's wait outlasted its deadline, or the simulator found a deadlock."""


class Finding(Error):
    """The simulator found a data race, or another fault in a kernel."""


class Report(NamedTuple):
    """How an iteration went."""

    iterations: int
    #: `|b - a @ x| / |b|`, or `|a @ v - value * v| / |value * v|`.
    residual: float


class Unsolved(Error):
    """An iteration ended without an answer."""

    report: Report
    #: The `x` or the eigenvector that it got to, in the kind of array that an answer would have been.
    vector: Any
    #: The eigenvalue that `power` got to.
    eigenvalue: float | None


class BuildError(Error):
    """A kernel crate cannot be built, or a built one cannot be read."""


def named(name: str) -> type[Exception]:
    """The class that the native module asks for."""
    classes = (Error, Panic, Hang, Finding, MemoryError, TypeError, ValueError)
    return next((it for it in classes if it.__name__ == name), Error)
