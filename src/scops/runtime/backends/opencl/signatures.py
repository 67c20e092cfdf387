"""Learns the parameters of a program's kernels from the driver, which knows them only after a build from source."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from typing import Any

import pyopencl as cl

from scops.compiler.source import Parameter
from scops.runtime.types import TYPES

DUMMY = "scops_dummy"
_KINDS: dict[int, Any] = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
    cl.kernel_arg_address_qualifier.PRIVATE: "scalar",
}
_IMAGE_KINDS: dict[int, Any] = {
    cl.kernel_arg_access_qualifier.READ_ONLY: "read_only",
    cl.kernel_arg_access_qualifier.WRITE_ONLY: "write_only",
}

Evaluate = Callable[[Sequence[str]], list[int]]


def signatures(program: Any, text: str, extensions: str, evaluate: Evaluate) -> dict[str, list[Any]]:
    """Each kernel's parameters, in a form for JSON. `evaluate` takes a build to give the values of constants."""
    names = ""
    with contextlib.suppress(cl.LogicError):  # Intel's answer for a program without kernels
        if program.get_info(cl.program_info.NUM_KERNELS):  # NVIDIA's driver crashes on naming none
            names = program.get_info(cl.program_info.KERNEL_NAMES)
    kernels = {kernel: _parameters(cl.Kernel(program, kernel)) for kernel in names.split(";") if kernel}
    every = [parameter for parameters in kernels.values() for parameter in parameters]
    meanings = {p.type: _read_type(p.type, text) for p in every}
    if unclear := [spelling for spelling, meaning in meanings.items() if meaning is None]:
        meanings |= _ask_types(unclear, extensions, evaluate)
    by_value = sorted({p.type for p in every if p.kind == "scalar" and meanings[p.type] in ("struct", None)})
    digits = evaluate([f"sizeof({name}) {part} 256" for name in by_value for part in "/%"]) if by_value else []
    sizes = {name: 256 * high + low for name, high, low in zip(by_value, digits[::2], digits[1::2], strict=True)}

    def resolved(p: Parameter) -> Parameter:
        meaning, nbytes = meanings[p.type] or "struct", sizes.get(p.type, 0)
        return replace(p, kind="sampler" if meaning == "sampler_t" else p.kind, type=meaning, nbytes=nbytes)

    return {kernel: [astuple(resolved(p)) for p in parameters] for kernel, parameters in kernels.items()}


def _ask_types(spellings: list[str], has: str, evaluate: Evaluate) -> dict[str, str | None]:
    """Which built-in type each is. With a compiler that lacks this built-in function, they stay opaque."""
    known = [t for t in TYPES if ("double" not in t or "_fp64" in has) and ("half" not in t or "_fp16" in has)]
    numbers = evaluate(
        [
            " + ".join(f"{n} * __builtin_types_compatible_p({spelling}, {t})" for n, t in enumerate(known, 1))
            for spelling in spellings
        ]
    )
    return {spelling: known[n - 1] if n else None for spelling, n in zip(spellings, numbers, strict=True)}


def _parameters(kernel: Any) -> list[Parameter]:
    query, parameters = cl.kernel_arg_info, []
    for index in range(kernel.num_args):
        name, spelling = (kernel.get_arg_info(index, part).strip(" \0") for part in (query.NAME, query.TYPE_NAME))
        kind = _KINDS[kernel.get_arg_info(index, query.ADDRESS_QUALIFIER)]
        access = _IMAGE_KINDS.get(kernel.get_arg_info(index, query.ACCESS_QUALIFIER))
        if image := re.search(r"\bimage\dd\w*_t$", spelling):
            kind, spelling = access or "read_only", image[0]
        elif access and not spelling.endswith("*") and kind == "global":  # an image under another name
            kind, spelling = access, "image2d_t"
        if name != DUMMY:
            parameters.append(Parameter(name, kind, spelling.strip("* ")))
    return parameters


def _read_type(spelling: str, text: str, depth: int = 0) -> str | None:
    """What a type's name stands for, or None where that takes a compiler. Drivers do not resolve a typedef."""
    spelling = re.sub(r"^unsigned (?=(char|short|int|long)$)", "u", spelling)
    if spelling in TYPES or re.fullmatch(r"void|image\dd\w*_t|sampler_t", spelling):
        return spelling
    if spelling.startswith(("struct ", "union ")):
        return "struct"
    if len(re.findall(rf"\b{re.escape(spelling)}\s*[;,]|#\s*define\s+{re.escape(spelling)}\b", text)) != 1 or depth > 8:
        return None
    if re.search(rf"\btypedef\s+(struct|union)\b[^{{}};]*{{[^{{}}]*}}\s*{re.escape(spelling)}\s*;", text):
        return "struct"
    alias = re.search(rf"\btypedef\s+([\w ]+?)\s+{re.escape(spelling)}\s*;", text)
    return _read_type(alias[1], text, depth + 1) if alias else None
