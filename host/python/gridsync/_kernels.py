"""One's own kernels, written in Rust."""

import fcntl
import math
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from . import _built, _cargo
from ._built import Built
from ._errors import BuildError
from ._launch import Launcher
from ._place import count
from ._signature import spell


def _extents(value: int | Sequence[int] | None, name: str) -> list[int]:
    """Three numbers, which are zero for the default."""
    if value is None:
        return [0, 0, 0]
    extents = list(value) if isinstance(value, tuple | list) else [value]
    if not 1 <= len(extents) <= 3:
        raise ValueError(f"{name} has {len(extents)} extents, and can have 1 to 3")
    return [count(extent, name, 32, least=1) for extent in extents] + [1] * (3 - len(extents))  # type: ignore[arg-type]


class Kernel:
    """One `#[kernel]` of a crate that `load` has loaded. Call it with an argument for each of its parameters."""

    def __init__(self, built: Built, index: int) -> None:
        facts = built.kernels[index]
        self._spelling = f"{facts['name']}({spell(facts['parameters'])})"
        self._launcher: Launcher | None = None
        try:
            self._launcher = Launcher(built, index)
        except TypeError as error:
            # The crate's other kernels are still of use.
            self._refusal = str(error)

    def __repr__(self) -> str:
        return f"<kernel {self._spelling}>"

    def __call__(
        self,
        *arguments: Any,
        blocks: int | Sequence[int] | None = None,
        threads: int | Sequence[int] | None = None,
        cluster: int = 1,
        dynamic_shared: int = 0,
        deadline: float | None = 10.0,
        leave_free: int = 0,
        wait: bool = True,
    ) -> None:
        """Launches it on the stream of its arrays.

        By default the grid has as many blocks as the card holds at once. `deadline` is the seconds that any one wait
        across blocks may last. With `wait=False`, a call on PyTorch or CuPy arrays returns at once, and a later call
        raises its failure.
        """
        launcher = self._launcher
        if launcher is None:
            raise TypeError(self._refusal)
        if deadline is not None and not deadline > 0:
            raise ValueError(f"deadline is {deadline}, and must be a positive number of seconds, or None")
        leaves = launcher.signature.flatten(arguments)
        shape = _extents(blocks, "blocks") + _extents(threads, "threads") + [count(cluster, "cluster", 32)]
        shape += [count(dynamic_shared, "dynamic_shared", 32), count(leave_free, "leave_free", 32)]
        seconds = math.inf if deadline is None else float(deadline)
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_compiling():
            # The compiler runs this import itself, which defines the operators.
            from . import _compiled

            _compiled.launch(launcher, leaves, shape, seconds, wait)
        else:
            launcher.launch(leaves, shape, seconds, wait)


class Kernels:
    """The kernels of a crate, as attributes. Iterating gives their names."""

    def __init__(self, built: Built) -> None:
        vars(self).update({facts["name"]: Kernel(built, index) for index, facts in enumerate(built.kernels)})

    def __getattr__(self, name: str) -> Kernel:
        raise AttributeError(f"the crate has no public kernel `{name}`; it has {', '.join(self)}")

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __repr__(self) -> str:
        return f"<kernels {', '.join(self)}>"


#: Loaded code is never unloaded, so each build is loaded once.
_loaded: dict[object, Kernels] = {}


def _current(crate: Path, cached: Path) -> Built | None:
    try:
        built = Built(cached)
    except (BuildError, FileNotFoundError):
        return None
    return built if _cargo.is_current(crate, built.sources) else None


def _ensure(crate: Path) -> tuple[Path, Built]:
    """The crate's build, which is made if there is no current one."""
    if not (crate / "Cargo.toml").is_file():
        raise FileNotFoundError(f"{crate} is neither a crate, with a Cargo.toml, nor a built file")
    work = crate / "target" / "gridsync"
    cached = work / f"kernels{_built.SUFFIX}"
    if built := _current(crate, cached):
        return cached, built
    work.mkdir(parents=True, exist_ok=True)
    (work / ".gitignore").write_text("*\n")
    # The ranks of a distributed job all come here at once.
    with (work / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if built := _current(crate, cached):
            return cached, built
        _cargo.build(crate, work, cached)
        return cached, Built(cached)


def build(crate: str | os.PathLike[str], output: str | os.PathLike[str]) -> None:
    """Builds the kernel crate in the folder `crate` into the file `output`, which `load` takes with no need of Rust.

    The name of the file ends in `.gridsync`.
    """
    if Path(output).suffix != _built.SUFFIX:
        raise ValueError(f"the name of a built file ends in {_built.SUFFIX}, and {output} does not")
    if not Path(output).parent.is_dir():
        raise FileNotFoundError(f"there is no folder {Path(output).parent} to write {Path(output).name} in")
    _built.replace(Path(output), _ensure(Path(crate).resolve())[0].read_bytes())


def load(path: str | os.PathLike[str]) -> Kernels:
    """The kernels of the Rust crate in the folder `path`, or of a file from `build`.

    A crate is built the first time, which needs Rust, and again when its sources have changed. Like any module, it
    runs code in this process: load only what you trust.
    """
    path = Path(path).resolve()
    built = Built(path) if path.is_file() else _ensure(path)[1]
    if built.identity not in _loaded:
        _loaded[built.identity] = Kernels(built)
    return _loaded[built.identity]
