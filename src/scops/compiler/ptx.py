"""Counts a kernel's instructions in PTX, the assembly language that both of NVIDIA's compilers produce."""

import collections
import re
from typing import NamedTuple


class InstructionKind(NamedTuple):
    words: str  # for a sentence
    opcodes: str  # a pattern for the start of each
    length: int = 1  # roughly, in machine instructions


KINDS = {  # the first that matches counts
    "division": InstructionKind("exact divisions and roots", r"(div|sqrt|rcp)\.r[nzmp]\b|(div|rem)\.[su]", 10),
    "denormal": InstructionKind(
        "special functions that keep denormal numbers", r"(div|sqrt|rsqrt|rcp|lg2|ex2)\.(approx|full)\.f32", 4
    ),
    "special": InstructionKind("special functions", r"\w+\.(approx|full)\b"),
    "conversion": InstructionKind("conversions", r"cvt\."),
    "comparison": InstructionKind("comparisons and selections", r"(setp?|selp|slct|testp)\.|\w+\.pred"),
    "memory": InstructionKind("accesses to memory", r"(ldu?|st|atom|red|cp|tex|suld|sust)\."),
    "branch": InstructionKind("branches and calls", r"(bra|brx|call)\b"),
    "barrier": InstructionKind("barriers and shuffles", r"(bar|barrier|mbarrier|membar|fence|shfl|vote)\."),
    "float": InstructionKind("floating-point operations", r".*\.f(16|32|64)"),
    "integer": InstructionKind("integer operations", ""),
}

_FREE = re.compile(r"(mov|cvta|ld\.param|st\.param|ret)\b")  # the assembler removes nearly all of these
_COMMENT = re.compile(r"//.*")
_HEAD = re.compile(r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)")
_OPCODE = re.compile(r"(?:^|[;{}]|:\s)\s*(?:@!?%?\w+\s+)?(bra|call|[a-z]\w*(?:(?:\.|::)\w+)+)(?=[\s;])", re.M)
_CALLEE = re.compile(r"\bcall[.\w]*\s+(?:\([^)]*\)\s*,\s*)?([\w$]+)")


def count_instructions(ptx: str, kernel: str) -> dict[str, int]:
    """By key of `KINDS`, those in the text of the kernel and of the functions that it calls. A loop counts once."""
    _, *parts = _HEAD.split(_COMMENT.sub("", ptx))
    bodies = dict(zip(parts[::2], parts[1::2], strict=True))  # a definition follows its declaration
    reached = [kernel]
    for name in reached:
        reached += sorted(set(_CALLEE.findall(bodies.get(name, ""))) - set(reached))
    opcodes = collections.Counter(opcode for name in reached for opcode in _OPCODE.findall(bodies.get(name, "")))
    counts = collections.Counter[str]()
    for opcode, count in opcodes.items():
        if not _FREE.match(opcode):
            counts[next(key for key, kind in KINDS.items() if re.match(kind.opcodes, opcode))] += count
    return dict(counts)
