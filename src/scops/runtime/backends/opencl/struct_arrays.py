"""Keeps private arrays of structs in memory under NVIDIA's OpenCL (driver 580).

When its optimiser moves such an array into registers, it can lose a copy from one element to another. It leaves alone
an array whose address inline assembly has seen.
"""

import re

from scops.runtime.backends.opencl.workarounds import COMMENT

_TYPEDEF = re.compile(r"\}\s*(?:__attribute__\s*\([^;]*\)\s*)?(\w+)\s*;|\btypedef\s+(?:struct|union)\s+\w+\s+(\w+)\s*;")
_ALIAS = re.compile(r"\btypedef\s+(\w+)\s+(\w+)\s*;|#\s*define\s+(\w+)[ \t]+(\w+)[ \t]*$", re.M)
_DEFINITION = r"\b(?:struct|union)\b[^{};=()]*\{(?:[^{}]|\{[^{}]*\})*\}"
_NOT_PRIVATE = r"(?:\b(?:__)?(?:global|local|constant|typedef)\s|[(,])\s*(?:(?:const|volatile|(?:__)?private)\s+)*"
_DECLARATORS = r"(?:\s|\*)+\w+\s*[\[=,][^;]*;"
_INNERMOST_BRACKETS = re.compile(r"\([^(){}]*\)|\{[^(){}]*\}")


def kept_in_memory(text: str) -> str:
    """The text with a statement after each declaration of such an array. Every line keeps its number."""
    names = {first or second for first, second in _TYPEDEF.findall(text)} - {"break", "continue", "return"}
    for old, new, macro, value in _ALIAS.findall(text):
        names |= {new or macro} if (old or value) in names else set()
    record = "|".join([r"(?:struct|union)\s+\w+", *sorted(names)])
    skipped = rf"{COMMENT.pattern}|{_DEFINITION}|{_NOT_PRIVATE}(?:{record})\b"

    def with_statements(match: re.Match[str]) -> str:
        arrays = _arrays(match[1]) if match[1] else []
        return match[0] + "".join(f' __asm__ volatile("" : : "l"((ulong){name}));' for name in arrays)

    return re.sub(rf"{skipped}|\b(?:{record})({_DECLARATORS})", with_statements, text, flags=re.S)


def _arrays(declarators: str) -> list[str]:
    count = 1
    while count:
        declarators, count = _INNERMOST_BRACKETS.subn("", declarators)
    return re.findall(r"(?:^|,)\s*(\w+)\s*\[", declarators)
