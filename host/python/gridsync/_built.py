"""The file that a kernel crate is built into.

It is a zip archive. A later version may change anything in it but the manifest's `format`.

| member | holds |
|---|---|
| `manifest.json` | `format`, the version of all this; `abi`, that of the launch; and `kernels` |
| `sm_NN.ptx` | the kernels for one architecture |
| `simulator.so` | the kernels for the host, with the simulator |
"""

import hashlib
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


def _check_versions(manifest: Mapping[str, Any], what: object) -> None:
    found, own = (manifest["format"], manifest.get("abi")), (_native.FORMAT, _native.ABI)
    if found != own:
        raise BuildError(
            f"{what} is from another release of gridsync: its format and launch interface are {found}, and this "
            f"package's are {own}. Build it with the gridsync-device of this package's release"
        )


class Built:
    """A built crate: its shared library, and its PTX by architecture. The library can give the `manifest`."""

    def __init__(self, library: bytes, ptx: Mapping[str, str], manifest: Mapping[str, Any] | None = None) -> None:
        self._library, self._ptx, self._manifest = library, dict(sorted(ptx.items())), manifest
        #: The same for builds with the same contents.
        self.digest = hashlib.sha256(library + "".join(self._ptx.values()).encode()).hexdigest()[:16]

    @cached_property
    def manifest(self) -> Mapping[str, Any]:
        manifest = self._manifest or json.loads(self.simulation.describe())
        _check_versions(manifest, "the crate's gridsync-device")
        return manifest

    @property
    def kernels(self) -> list[dict[str, Any]]:
        return list(self.manifest["kernels"])

    @cached_property
    def code(self) -> _native.Code:
        return _native.Code(list(self._ptx.values()))

    @cached_property
    def simulation(self) -> _native.Simulation:
        # Under a new name, as the loader gives the old library for a name that it knows.
        with tempfile.NamedTemporaryFile(prefix="gridsync-", suffix=".so") as file:
            file.write(self._library)
            file.flush()
            return _native.Simulation(file.name)

    def write(self, path: Path) -> None:
        """Writes the file whole or not at all."""
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".gridsync-") as folder:
            with zipfile.ZipFile(Path(folder) / "new", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(_MANIFEST, json.dumps(self.manifest))
                archive.writestr(_LIBRARY, self._library)
                for architecture, text in self._ptx.items():
                    archive.writestr(f"{architecture}.ptx", text)
            os.replace(Path(folder) / "new", path)


def read(path: Path) -> Built:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            _check_versions(manifest, path)
            names = [name for name in archive.namelist() if name.endswith(".ptx")]
            ptx = {name.removesuffix(".ptx"): archive.read(name).decode() for name in names}
            return Built(archive.read(_LIBRARY), ptx, manifest)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise BuildError(f"{path} is not a whole file from gridsync.build: {error}") from None
