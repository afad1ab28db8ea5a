"""The C interface as LTO-IR, so that its functions are inlined into the kernel.

PTX that is linked is assembled alone. It then knows nothing of the kernel's budget of registers, and each call costs
0.1 µs. libNVVM cannot read rustc's bitcode, so the body of each function becomes one statement of inline assembly.
"""

import re
from functools import cache
from importlib import import_module

from . import _foreign

_OPENING = """target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-\
v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
"""

#: A function of the interface: the bits of its result, its name, its parameters and its body.
_EXPORT = re.compile(r"^\.visible \.func\s+\(\.param \.b(\d+) \w+\) (\w+)\(([^)]*)\)[^{]*\{(.*?)^\}", re.M | re.S)

#: The registers that give a thread's position. They are read outside the assembly, as only there can that leave a loop.
_POSITION = [f"{register}.{axis}" for register in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]

#: The constraint of inline assembly for each type.
_REGISTERS = {"i32": "r", "i64": "l", "float": "f", "double": "d"}


@cache
def code(architecture: int) -> bytes:
    """The LTO-IR for a card, where 90 is sm_90."""
    core = import_module("cuda.core")
    options = core.ProgramOptions(arch=f"sm_{architecture}", link_time_optimization=True)
    text = _module(_foreign.code("ptx", architecture).decode())
    return bytes(core.Program(text, "nvvm", options).compile("ltoir").code)


def _module(ptx: str) -> str:
    """NVVM IR that defines the same functions as `ptx`. What those call stays as it is, in module-level assembly."""
    # The kernel's module has its own opening, and says for itself how its dynamic shared memory is aligned.
    dropped = (".version", ".target", ".address_size", ".extern .shared", ".visible")
    rest = [f'module asm "{_quoted(it)}"' for it in _EXPORT.sub("", ptx).splitlines() if not it.startswith(dropped)]
    reads = [f"declare i32 @llvm.nvvm.read.ptx.sreg.{it}()" for it in _POSITION]
    return "\n".join([_OPENING, *rest, *reads, *(_function(*export) for export in _EXPORT.findall(ptx))])


def _function(result_bits: str, name: str, parameters: str, body: str) -> str:
    result, types = f"i{result_bits}", [f"i{bits}" for bits in re.findall(r"\.param \.b(\d+)", parameters)]
    # PTX passes a float as its bits. The value of an all-reduce comes second.
    if name.endswith(("_f32", "_f64")):
        result = types[1] = "float" if result_bits == "32" else "double"
    # Its registers must not hide the kernel's, which the operands name. Its labels are local to the braces.
    body = re.sub(r"%(?=(p|r|rd|rs)[<\d])", "%gridsync_", body).replace("$", "$$")
    body = re.sub(rf"ld\.param(\.b\d+\s+\S+) \[{name}_param_(\d+)\]", lambda it: f"mov{it[1]} ${int(it[2]) + 1}", body)
    body = re.sub(r"st\.param(\.b\d+)\s+\[func_retval0\]", r"mov\1 $0", body).replace("\tret;", "\tbra gridsync_end;")
    for number, register in enumerate(_POSITION, len(types) + 1):
        body = body.replace(f"%{register}", f"${number}")
    text = _quoted(f"{{{body}gridsync_end:\n}}")
    constraints = ",".join(_REGISTERS[it] for it in [result, *types]) + ",r" * len(_POSITION)
    arguments = ", ".join(f"{it} %a{i}" for i, it in enumerate(types))
    reads = "".join(f"  %{it} = call i32 @llvm.nvvm.read.ptx.sreg.{it}()\n" for it in _POSITION)
    operands = arguments + "".join(f", i32 %{it}" for it in _POSITION)
    return f"""define {result} @{name}({arguments}) alwaysinline convergent {{
{reads}  %r = call {result} asm sideeffect "{text}", "={constraints},~{{memory}}"({operands}) convergent
  ret {result} %r
}}"""


def _quoted(text: str) -> str:
    return re.sub(r'["\\\n]', lambda it: f"\\{ord(it[0]):02X}", text)
