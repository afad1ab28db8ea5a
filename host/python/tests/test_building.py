"""Building a crate, its cache, and the built file."""

import json
import os
import shutil
import warnings
import zipfile
from pathlib import Path

import numpy
import pytest

import gridsync

pytestmark = pytest.mark.skipif(not shutil.which("cargo"), reason="needs Rust")

HERE = Path(__file__).resolve().parent
SOURCE = """#![no_std]
macro_rules! filler {
    ($name:ident) => {
        #[gridsync_device::kernel]
        pub unsafe fn $name(_: gridsync_device::Block, y: gridsync_device::Output<u32>) { y.fill(|_| VALUE) }
    };
}
filler!(fill);
"""


def filled(path):
    y = numpy.zeros(1, "uint32")
    gridsync.load(path).fill(y, blocks=1, threads=1)
    return y[0]


@pytest.fixture
def crate(tmp_path, monkeypatch):
    # With the same dependencies and target folder as the other test kernels, little is compiled.
    monkeypatch.setenv("CARGO_TARGET_DIR", os.environ.get("CARGO_TARGET_DIR", str(HERE / "kernels/target")))
    crate = tmp_path / 'my "kernels" é'
    (crate / "src").mkdir(parents=True)
    manifest = (HERE / "kernels/Cargo.toml").read_text().replace("python-test-kernels", "fillers")
    (crate / "Cargo.toml").write_text(manifest.replace("../../../..", str(HERE.parents[2])))
    for lock in HERE.glob("kernels/Cargo.lock"):
        shutil.copy(lock, crate)
    return crate


def test_a_crate_is_built_again_only_when_it_changes(crate, tmp_path, monkeypatch):
    source = crate / "src/lib.rs"
    source.write_text(SOURCE.replace("VALUE", "1"))
    assert filled(crate) == 1
    source.write_text(SOURCE)
    with pytest.raises(gridsync.BuildError, match="cannot find value `VALUE`"):
        gridsync.load(crate)
    source.write_text(SOURCE.replace("VALUE", "2"))
    gridsync.build(crate, tmp_path / "two.gridsync")
    assert gridsync.load(crate) is gridsync.load(tmp_path / "two.gridsync")

    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CARGO", raising=False)
    assert filled(tmp_path / "two.gridsync") == 2
    with pytest.raises(gridsync.BuildError, match="needs Rust"):
        gridsync.load(crate)


def test_cargo_decides_what_is_fresh_and_its_warnings_are_shown(crate, monkeypatch):
    # A flag that comes by a variable, as those of RUSTFLAGS do, but does not build every dependency again.
    (crate / "build.rs").write_text("""fn main() {
        println!("cargo::rerun-if-env-changed=LOUD");
        println!("cargo::rustc-check-cfg=cfg(loud)");
        if std::env::var("LOUD").is_ok() {
            println!("cargo::rustc-cfg=loud");
            println!("cargo::warning=mind the gap");
        }
    }""")
    (crate / "src/lib.rs").write_text(SOURCE.replace("VALUE", "cfg!(loud) as u32"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert filled(crate) == 0
    monkeypatch.setenv("LOUD", "")
    for _ in range(2):
        with pytest.warns(UserWarning, match="mind the gap") as shown:
            assert filled(crate) == 1
        assert shown[0].filename == __file__ and "Finished" not in str(shown[0].message)


def test_a_file_that_cannot_be_used_is_refused(tmp_path, built):
    path = Path(shutil.copy(built, tmp_path))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(gridsync.BuildError, match="not a whole file"):
        gridsync.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 99}))
    with pytest.raises(gridsync.BuildError, match="another release"):
        gridsync.load(path)
    with pytest.raises(FileNotFoundError, match="neither a crate"):
        gridsync.load(tmp_path)
    with pytest.raises(ValueError, match="ends in .gridsync"):
        gridsync.build(HERE / "kernels", tmp_path / "Cargo.toml")
