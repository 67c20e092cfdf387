"""Works round the faults that NVIDIA's OpenCL compiler (driver 580) has with users' structs and tables.

Its optimiser can lose a copy of a whole struct or union, so a source that makes one is built without it. And it stores
a 3-vector without padding when it initialises an array or a struct with constants, so such initialisers are rewritten.
Its assembler cuts the address of a table to 32 bits in some loads, so those are rewritten in the PTX.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from scops.base.errors import CompileError, missing_extra
from scops.base.store import Record
from scops.compiler.cache import cached
from scops.compiler.cuda import own_digest
from scops.compiler.source import Source
from scops.compiler.translate import ONE_AT_A_TIME, missing_translator
from scops.runtime.backends.opencl import workarounds
from scops.runtime.backends.protocol import Module
from scops.runtime.types import TYPES

_TRIPLES = {name: type.component.itemsize for name, type in TYPES.items() if name.endswith("3")}
"""The size of a component of each 3-vector."""
_TABLE = re.compile(r"^\.(?:const|global) \.align (\d+) \.b8 (?!__cudart)(\S+)\[(\d+)\] = \{(.*)\};", re.M)
_DIRECT_LOAD = re.compile(rb"^\t((?:@\S+\s+)?ld\.const\.[^;[]*)\[([A-Za-z_$][\w$]*)([^]]*)\];", re.M)
# Unoptimised code calls every function, and `inline` alone gives a function no body to call.
_NO_INLINE = "#define inline\n#define __inline\n#define __inline__\n"
_NOTE = "note: built without optimisation, because NVIDIA's OpenCL can lose a copy of a whole struct or union"


def build_corrected(source: Source, text: str, extensions: str, build: Callable[[Source, str], Module]) -> Module:
    """Without libclang, or if that cannot parse the source, any struct counts as copied and no table is rewritten."""

    def build_with(settings: Source, macros: str = "") -> Module:
        return workarounds.build_corrected(text, lambda full: build(settings, macros + full))

    if not source.from_user:
        return build_with(source)
    copies, triples = bool(_mentioned(text, ["struct", "union"])), _mentioned(text, list(_TRIPLES))
    obstacle = missing_extra("cuda", "Correcting that") if missing_translator() else ""
    if (copies or triples) and not obstacle:
        try:
            copies, text = _examined(text, extensions, source.flags)
        except CompileError as error:
            obstacle = f"scops cannot correct that here:\n{error}"
    if copies:
        module = build_with(replace(source, options=[*source.flags, "-cl-opt-disable"]), _NO_INLINE)
        module = replace(module, log=f"{_NOTE}\n{module.log}".strip())
    else:
        module = build_with(source)
    if triples and obstacle and (table := _suspect_table(module.ptx.decode(errors="replace"), text, triples)):
        problem = f"NVIDIA's OpenCL stores a table wrongly if it holds 3-vectors, as {table} may. Use 4-vectors in it"
        raise CompileError(f"{source.name}: {problem}. {obstacle}")
    return module


def with_indirect_table_loads(ptx: bytes) -> bytes:
    """Makes each load that names a constant table take its address from a register.

    If any kernel has a `constant` parameter, tables live in global memory, yet a load that names one still gets a
    32-bit address, and faults. Unoptimised code has such a load for each fixed index.
    """
    if not re.search(rb"\.ptr\s+\.const\b", ptx):
        return ptx
    return _DIRECT_LOAD.sub(rb"\t{ .reg .b64 %table; mov.u64 %table, \2; \1[%table\3]; }", ptx)


def _mentioned(text: str, words: list[str]) -> list[str]:
    """The words that a source may use: as they are, or by pasting."""
    code = re.sub(r"\\\r?\n", "", text)
    present = set(re.findall(r"\w+", code))
    return sorted({*present.intersection(words), *workarounds.named(code, words)})


def _examined(text: str, extensions: str, flags: Sequence[str]) -> tuple[bool, str]:
    """Whether a source copies a struct or union, and its text with safe initialisers. Raises CompileError."""

    def examine() -> Record:
        from scops.runtime.backends.opencl import nvidia_syntax  # it loads libclang

        with ONE_AT_A_TIME:
            copies, rewritten = nvidia_syntax.examine(text, extensions, flags)
        return Record({"copies": copies, "rewritten": rewritten}, {})

    digest = own_digest(Path(__file__).with_name("nvidia_syntax.py"))
    fields = cached(["nvidia syntax", digest, extensions, *flags, text], examine).fields
    return fields["copies"], fields["rewritten"] or text


def _suspect_table(ptx: str, text: str, triples: list[str]) -> str | None:
    """The name of a table that is aligned for one of these 3-vectors and ends in zeros, as lost padding leaves it."""
    component = min(_TRIPLES[name] for name in triples)
    least_alignment = 1 if _mentioned(text, ["packed", "__packed__", "pack"]) else 4 * component
    for alignment, name, size, values in _TABLE.findall(ptx):
        ending = values.split(", ")[int(size) - component :]
        if int(alignment) >= least_alignment and set(ending) <= {"0"}:
            return str(name).rpartition("$_")[2]
    return None
