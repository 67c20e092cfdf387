"""Learns the parameters of a program's kernels from the driver, which knows them only after a build from source."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from typing import Any

import pyopencl as cl

from scops.compiler.source import Parameter
from scops.runtime.backends.opencl.workarounds import COMMENT
from scops.runtime.types import TYPES

DUMMY = "scops_dummy"
_SHIFTS = (0, 8, 16, 24)
_KINDS: dict[int, Any] = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
    cl.kernel_arg_address_qualifier.PRIVATE: "scalar",
}
_IMAGE_KINDS: dict[int, Any] = {
    cl.kernel_arg_access_qualifier.READ_ONLY: "read_only",
    cl.kernel_arg_access_qualifier.WRITE_ONLY: "write_only",
    cl.kernel_arg_access_qualifier.READ_WRITE: "read_write",
}

Evaluate = Callable[[Sequence[str]], list[int]]
Layout = tuple[int, list[tuple[str, int, str]]]


def signatures(program: Any, text: str, extensions: str, evaluate: Evaluate, pointees: bool) -> dict[str, list[Any]]:
    """Each kernel's parameters, in a form for JSON. `evaluate` takes a build to give the values of constants.

    `pointees` asks for the layout of the structs that parameters point at, besides those that go by value.
    """
    names = ""
    with contextlib.suppress(cl.LogicError):  # Intel's answer for a program without kernels
        if program.get_info(cl.program_info.NUM_KERNELS):  # NVIDIA's driver crashes on naming none
            names = program.get_info(cl.program_info.KERNEL_NAMES)
    kernels = {kernel: _parameters(cl.Kernel(program, kernel)) for kernel in names.split(";") if kernel}
    every = [parameter for parameters in kernels.values() for parameter in parameters]
    meanings = {p.type: _read_type(p.type, text) for p in every}
    if unclear := [spelling for spelling, meaning in meanings.items() if meaning is None]:
        meanings |= _ask_types(unclear, extensions, evaluate)
    kinds = ("scalar", "global", "constant") if pointees else ("scalar",)
    structs = sorted({p.type for p in every if p.kind in kinds and meanings[p.type] in ("struct", None)})
    layouts = _ask_layouts({name: _read_members(name, text) for name in structs if _has_body(name, text)}, evaluate)

    def resolved(p: Parameter) -> Parameter:
        meaning, (nbytes, members) = meanings[p.type] or "struct", layouts.get(p.type, (0, []))
        kind = "sampler" if meaning == "sampler_t" else p.kind
        return replace(p, kind=kind, type=meaning, nbytes=nbytes, members=members)

    return {kernel: [astuple(resolved(p)) for p in parameters] for kernel, parameters in kernels.items()}


def _ask_layouts(structs: dict[str, dict[str, str]], evaluate: Evaluate) -> dict[str, Layout]:
    """The size of each struct, and the offsets of these members. What does not compile is left out."""
    questions = [f"sizeof({name})" for name in structs]
    questions += [f"__builtin_offsetof({name}, {member})" for name, members in structs.items() for member in members]
    digits = iter(
        evaluate([f"({code} >> {shift} & 255)" for code in questions for shift in _SHIFTS]) if structs else []
    )
    answers = iter([sum(next(digits) << shift for shift in _SHIFTS) for _ in questions])
    sizes = {name: next(answers) for name in structs}
    if all(sizes.values()):
        return {n: (sizes[n], [(member, next(answers), type) for member, type in structs[n].items()]) for n in structs}
    if len(structs) > 1:  # one may be incomplete
        return {name: _ask_layouts({name: members}, evaluate)[name] for name, members in structs.items()}
    [(name, members)] = structs.items()
    return _ask_layouts({name: {}}, evaluate) if members else {name: (0, [])}


def _has_body(struct: str, text: str) -> bool:
    """Whether a struct is defined, not only declared. Asking its size would make some drivers print an error."""
    mentions = re.findall(rf"\b{re.escape(struct.split()[-1])}\s*([^\s*;]?)", text)
    return " " not in struct or not mentions or any(mentions)


def _read_members(struct: str, text: str) -> dict[str, str]:
    """Each member's type as it is spelt, by name; or nothing, unless the struct has one plain definition."""
    name, body = re.escape(struct).replace(r"\ ", r"\s+"), r"{([^{}#]*)}"
    definition = rf"\b{name}\s*{body}" if " " in struct else rf"\btypedef\s+struct\b[^{{}};]*{body}\s*{name}\s*;"
    bodies = re.findall(definition, COMMENT.sub(" ", text))
    members: dict[str, str] = {}
    for declaration in bodies[0].split(";") if len(bodies) == 1 else []:
        if match := re.fullmatch(r"\s*([\w\s]+?)\s+(\w+(?:\s*,\s*\w+)*)\s*", re.sub(r"\[[^\]]*\]", "", declaration)):
            members |= dict.fromkeys(re.findall(r"\w+", match[2]), _without_unsigned(match[1]))
    return members


def _without_unsigned(spelling: str) -> str:
    return re.sub(r"^unsigned (?=(char|short|int|long)$)", "u", spelling)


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
    spelling = _without_unsigned(spelling)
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
