"""The file that a kernel crate is built into.

It is a zip archive. A later version may change anything in it but the manifest's `format`.

| member | holds |
|---|---|
| `manifest.json` | `format`, the version of all this; `abi`, that of the launch; `kernels`; and `sources` |
| `sm_NN.ptx` | the kernels for one architecture |
| `simulator.so` | the kernels for the host, with the simulator |
"""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from . import _native
from ._errors import BuildError

SUFFIX = ".gridsync"
_MANIFEST, _LIBRARY = "manifest.json", "simulator.so"


def open_library(contents: bytes) -> _native.Simulation:
    """Loads a shared library under a new name, as the loader gives the old library for a name that it knows."""
    with tempfile.NamedTemporaryFile(prefix="gridsync-", suffix=".so") as file:
        file.write(contents)
        file.flush()
        return _native.Simulation(file.name)


def _check_versions(manifest: Mapping[str, Any], what: object) -> None:
    found, own = (manifest["format"], manifest.get("abi")), (_native.FORMAT, _native.ABI)
    if found != own:
        raise BuildError(
            f"{what} is from another release of gridsync: its format and launch interface are {found}, and this "
            f"package's are {own}. Build it with the gridsync-device of this package's release"
        )


def replace(path: Path, contents: bytes) -> None:
    """Writes a file whole or not at all."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".gridsync-") as folder:
        (Path(folder) / "new").write_bytes(contents)
        os.replace(Path(folder) / "new", path)


def write(path: Path, library: bytes, ptx: Mapping[str, str], sources: Mapping[str, Any]) -> None:
    manifest = {**json.loads(open_library(library).describe()), "sources": sources}
    _check_versions(manifest, "the crate's gridsync-device")
    with tempfile.SpooledTemporaryFile() as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest))
            archive.writestr(_LIBRARY, library)
            for architecture, text in ptx.items():
                archive.writestr(f"{architecture}.ptx", text)
        file.seek(0)
        replace(path, file.read())


class Built:
    """The contents of such a file."""

    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                #: The same for files with the same contents.
                self.identity = tuple((it.filename, it.file_size, it.CRC) for it in archive.infolist())
                manifest = json.loads(archive.read(_MANIFEST))
                _check_versions(manifest, path)
                self.kernels: list[dict[str, Any]] = manifest["kernels"]
                self.sources: dict[str, Any] = manifest["sources"]
                self._library = archive.read(_LIBRARY)
                self._ptx = [archive.read(name).decode() for name in archive.namelist() if name.endswith(".ptx")]
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise BuildError(f"{path} is not a whole file from gridsync.build: {error}") from None

    @cached_property
    def code(self) -> _native.Code:
        return _native.Code(self._ptx)

    @cached_property
    def simulation(self) -> _native.Simulation:
        return open_library(self._library)
