"""Builds a kernel crate, by wrapping it in a package that exports its kernels.

1. `cargo metadata` says where the crate's gridsync-device comes from. The wrapper takes the other crates from there.
2. rustdoc lists the crate's public kernels, with macros expanded and features applied.
3. `cargo build` makes the wrapper's shared library, and its build script makes the PTX.

Every load takes these steps, and cargo decides what is still fresh.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from . import _native
from ._built import Built
from ._errors import BuildError

#: A line in which cargo says what it is doing, such as `Compiling`. The verb ends at the twelfth column.
_STATUS = re.compile(r"^(?=.{12} ) *[A-Z][a-z]+ .*\n", re.MULTILINE)

_BUILD_SCRIPT = """fn main() {
    match gridsync_build::Builder::new(include_str!("crate.txt")).try_build() {
        Ok(files) => {
            let names: Vec<_> = files.iter().map(|file| file.file_name().unwrap().to_string_lossy()).collect();
            println!("cargo::rustc-env=GRIDSYNC_PTX={}", names.join(" "));
        }
        Err(error) => {
            eprintln!("error: {error}");
            std::process::exit(1);
        }
    }
}
"""

# rustdoc's JSON is unstable. Allowing that for cargo as a whole would have it build some dependencies again.
_RUSTDOC = """#!/bin/sh
RUSTC_BOOTSTRAP=1 exec "${GRIDSYNC_RUSTDOC:-rustdoc}" "$@"
"""


def _cargo(crate: Path, *arguments: str | Path, **variables: str) -> tuple[str, str]:
    """Runs cargo in the crate's folder, so that its project's settings apply. Gives its output and its warnings."""
    program = os.environ.get("CARGO") or shutil.which("cargo")
    if program is None:
        raise BuildError(
            f"building {crate} needs Rust's cargo, which is not on the PATH. Install Rust, or load a file that "
            "gridsync.build has made elsewhere"
        )
    environment = {**os.environ, "CARGO_TERM_COLOR": "never", "CARGO_TERM_QUIET": "false", **variables}
    done = subprocess.run([program, *arguments], cwd=crate, env=environment, capture_output=True, check=False)
    said = _STATUS.sub("", done.stderr.decode(errors="replace")).strip()
    if done.returncode:
        raise BuildError(f"cannot build {crate}:\n{said}")
    return done.stdout.decode(), said


def _beside(device: Mapping[str, Any], folder: str) -> dict[str, str]:
    """The dependency on another of gridsync's crates, which a checkout has in `folder`."""
    if device.get("path"):
        return {"path": str(Path(device["path"]).parents[1] / folder)}
    if device["source"].startswith("git+"):
        url, _, query = device["source"].removeprefix("git+").partition("?")
        return {"git": url, **dict(parse_qsl(query))}
    return {"version": device["req"]}


def _rust_of_checkout(device: Mapping[str, Any]) -> dict[str, str]:
    """Points the builder at the Rust that `./x` has installed, if gridsync-device is in such a checkout."""
    if "GRIDSYNC_RUST" in os.environ or not device.get("path"):
        return {}
    rust = Path(device["path"]).parents[1] / ".toolchain" / "rust"
    return {"GRIDSYNC_RUST": str(rust)} if rust.is_dir() else {}


def _write(path: Path, text: str) -> None:
    """Leaves a file that has this text alone, so that cargo builds nothing for it."""
    if not path.is_file() or path.read_bytes() != text.encode():
        path.write_bytes(text.encode())


def _kernels(
    index: Mapping[str, Any], module: object, path: str, within: frozenset[object]
) -> Iterator[tuple[str, str]]:
    """The id and a path of each function under a module of rustdoc's `index` that `#[kernel]` has made."""
    if module in within:
        return
    for member in index[str(module)]["inner"]["module"]["items"]:
        item = index[str(member)]
        name: str | None = item["name"]
        if (use := item["inner"].get("use")) is not None:
            item, name = index.get(str(use["id"]), {"inner": {}}), None if use["is_glob"] else use["name"]
        inner, full = item["inner"], path if name is None else f"{path}::r#{name}"
        if "module" in inner:
            yield from _kernels(index, item["id"], full, within | {module})
        elif (function := inner.get("function")) and function["header"]["is_const"] and not function["sig"]["inputs"]:
            result = (function["sig"]["output"] or {}).get("resolved_path", {}).get("path", "")
            if result.endswith("gridsync_device::Kernel") and not function["generics"]["params"]:
                yield item["id"], full


def _wrap(crate: Path, wrapper: Path, package: str, device: Mapping[str, Any], workspace: Path) -> None:
    # Crates may share a target folder.
    name = f"wrapper-{hashlib.sha256(bytes(crate)).hexdigest()[:16]}"
    tables = {
        "dependencies": {
            "kernels": {"package": package, "path": str(crate)},
            "gridsync-bridge": _beside(device, "host/python/bridge"),
        },
        "build-dependencies": {"gridsync-build": _beside(device, "host/build")},
        "profile": {"dev": {"opt-level": 1, "debug": False, "package": {name: {"strip": True}}}},
    }
    _native.write_wrapper(wrapper, name, workspace, json.dumps(tables))
    _write(wrapper / "crate.txt", str(crate))
    _write(wrapper / "build.rs", _BUILD_SCRIPT)
    _write(wrapper / "rustdoc", _RUSTDOC)
    (wrapper / "rustdoc").chmod(0o755)
    (wrapper / "lib.rs").touch()


def build(crate: Path) -> Built:
    """Builds the crate in the folder `crate`."""
    if not (crate / "Cargo.toml").is_file():
        raise FileNotFoundError(f"{crate} is neither a crate, with a Cargo.toml, nor a built file")
    work = crate / "target" / "gridsync"
    work.mkdir(parents=True, exist_ok=True)
    (work / ".gitignore").write_text("*\n")
    # The ranks of a distributed job all come here at once.
    with (work / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        built, said = _build(crate, work / "wrapper")
    if said:
        # At the line that called `load` or `build`.
        warnings.warn(f"building {crate}:\n{said}", stacklevel=3)
    return built


def _build(crate: Path, wrapper: Path) -> tuple[Built, str]:
    metadata = json.loads(_cargo(crate, "metadata", "--no-deps", "--format-version=1")[0])
    package = next((it for it in metadata["packages"] if Path(it["manifest_path"]).parent == crate), None)
    libraries = [it for it in (package or {}).get("targets", []) if {"lib", "rlib"} & set(it["kind"])]
    if package is None or not libraries:
        raise BuildError(f"{crate} is not a kernel crate: it has no library. Is the crate in a folder below?")
    device = next((it for it in package["dependencies"] if it["name"] == "gridsync-device"), None)
    if device is None:
        raise BuildError(f"{crate} is not a kernel crate: it does not depend on gridsync-device")
    workspace, target = Path(metadata["workspace_root"]), Path(metadata["target_directory"])
    _wrap(crate, wrapper, package["name"], device, workspace)
    common = ("--manifest-path", wrapper / "Cargo.toml", "--target-dir", target)

    as_json = ("--lib", "-p", package["name"], "--", "-Zunstable-options", "--output-format=json", "--cap-lints=allow")
    own = os.environ.get("RUSTDOC", "")
    _cargo(crate, "rustdoc", *common, *as_json, RUSTDOC=str(wrapper / "rustdoc"), GRIDSYNC_RUSTDOC=own)
    docs = json.loads((target / "doc" / f"{libraries[0]['name']}.json").read_bytes())
    paths = dict(_kernels(docs["index"], docs["root"], "kernels", frozenset()))
    if not paths:
        raise BuildError(f"{crate} has no public #[kernel]")
    _write(wrapper / "lib.rs", f"gridsync_bridge::export!({', '.join(paths.values())});\n")

    for_ptx = wrapper / os.environ.get("GRIDSYNC_BUILD_DIR", target / "ptx")
    variables = {"GRIDSYNC_BUILD_DIR": str(for_ptx), **_rust_of_checkout(device)}
    printed, said = _cargo(crate, "build", *common, "--message-format=json-render-diagnostics", **variables)
    messages = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    script = next(it for it in messages if "GRIDSYNC_PTX" in dict(it.get("env", ())))
    names = dict(script["env"])["GRIDSYNC_PTX"].split()
    ptx = {name.split(".")[-2]: (Path(script["out_dir"]) / name).read_text() for name in names}
    artifacts = [it for it in messages if it.get("package_id") == script["package_id"] and "filenames" in it]
    return Built(Path(artifacts[-1]["filenames"][0]).read_bytes(), ptx), said
