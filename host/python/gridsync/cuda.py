"""The barrier and the all-reduce, for kernels in CUDA C++. `gridsync.cuh` declares them.

For nvcc, `python -m gridsync.cuda` writes that header and a file to link. `compile` does it all with cuda.core.
"""

import argparse
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from . import _foreign, _lto
from ._errors import Error

__all__ = ["HEADER", "compile", "max_blocks", "state"]

HEADER = Path(__file__).with_name("gridsync.cuh")


def compile(source: str, include: Sequence[str] = (), architecture: int | None = None) -> Any:
    """Compiles and links `source`, for the current card or for that `architecture`. Gives cuda.core's `ObjectCode`.

    `include` lists more folders of headers. Launch its kernels cooperatively.
    """
    core = import_module("cuda.core")
    architecture = architecture or int(core.Device().arch)
    folders = [str(HEADER.parent), *map(str, include)]
    lto = {"arch": f"sm_{architecture}", "link_time_optimization": True}
    options = core.ProgramOptions(std="c++17", relocatable_device_code=True, include_path=folders, **lto)
    parts = core.Program(source, "c++", options).compile("ltoir"), core.ObjectCode.from_ltoir(_lto.code(architecture))
    return core.Linker(*parts, options=core.LinkerOptions(**lto)).link("cubin")


def state() -> Any:
    """A new state, as a `Buffer` on the current card. It serves launch after launch, but only one at a time."""
    device, words = import_module("cuda.core").Device(), _foreign.new_state()
    buffer = device.allocate(words.nbytes, stream=device.default_stream)
    device.sync()
    (failure,) = import_module("cuda.bindings.driver").cuMemcpyHtoD(buffer.handle, words.ctypes.data, words.nbytes)
    if failure:
        raise Error(f"cannot write the state: {failure.name}")
    # The copy must have landed for every stream.
    device.sync()
    return buffer


def max_blocks(kernel: Any, threads: int, shared_bytes: int = 0) -> int:
    """The largest grid that fits the current card, for a `Kernel` of cuda.core in blocks of so many `threads`."""
    each = kernel.occupancy.max_active_blocks_per_multiprocessor(threads, shared_bytes)
    return int(each * import_module("cuda.core").Device().properties.multiprocessor_count)


def _main() -> None:
    parser = argparse.ArgumentParser("python -m gridsync.cuda", description="Writes gridsync.cuh and a file to link.")
    parser.add_argument("file", type=Path, help="a .ptx file, or a .ltoir file, which is quicker and needs cuda.core")
    parser.add_argument("--architecture", type=int, required=True, help="90 for sm_90")
    arguments = parser.parse_args()
    file, architecture = arguments.file, arguments.architecture
    if file.suffix not in (".ptx", ".ltoir"):
        parser.error(f"{file} must end in .ptx or .ltoir")
    try:
        code = _foreign.code("ptx", architecture) if file.suffix == ".ptx" else _lto.code(architecture)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_name(HEADER.name).write_bytes(HEADER.read_bytes())
        file.write_bytes(code)
    except (Error, ImportError, OSError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    _main()
