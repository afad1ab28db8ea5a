"""maturin's build backend, which first sets up Rust's GPU components as `./x` does, if the machine lacks them."""

import os
import subprocess
from typing import Any

import maturin
from maturin import build_sdist, get_requires_for_build_sdist

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist"]


def build_wheel(*arguments: Any, **options: Any) -> str:
    script = '. scripts/setup.sh; printf "%s\\0%s" "$gpu_rust" "$PATH"'
    found = subprocess.run(["bash", "-euc", script, "setup", "wheel"], check=True, stdout=subprocess.PIPE)
    os.environ["GRIDSYNC_RUST"], os.environ["PATH"] = os.fsdecode(found.stdout).split("\0")
    return maturin.build_wheel(*arguments, **options)
