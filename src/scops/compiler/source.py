"""A program's OpenCL C text, its defines and its headers; and how a kernel's parameters are described."""

import math
import numbers
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from scops.base.errors import CompileError, InputError

INCLUDE_FOLDER = Path(__file__).parent / "include"
PRIMITIVES = "scops.h"

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# One line as the preprocessor sees it: it goes on after a backslash and through a block comment.
_LOGICAL_LINE = re.compile(
    r"""(?:[^\n\\/"']+|\\\n|//(?:\\\n|[^\n])*|/\*.*?\*/|"(?:\\.|[^\n"\\])*"|'(?:\\.|[^\n'\\])*'|[^\n])*+\n""", re.DOTALL
)
_GAP = r"(?:\s|\\\n|/\*.*?\*/)*+"
_DIRECTIVE = re.compile(rf"""{_GAP}\#{_GAP}(\w+){_GAP}(?:["<]([^\n">]*)[">])?""", re.DOTALL)


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel."""

    name: str
    kind: Literal["global", "constant", "local", "scalar"]
    type: str
    """Of the value or of what it points at, after typedefs: "uint", "double2", "struct" (unions too) or "void"."""


@dataclass(frozen=True)
class Source:
    """OpenCL C. `headers` are what it may include, by name, besides "scops.h". A `str` define is pasted as code."""

    text: str
    name: str = "<source>"
    defines: Mapping[str, int | float | str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)

    def flattened(self) -> str:
        """One self-contained text, whose `#line` directives keep every line's file and number."""
        defines = [f"#define {_checked(name)} {_literal(name, value)}\n" for name, value in self.defines.items()]
        lines = _Includer(self.headers).expand(self.name, self.text, conditional=False)
        return "".join([_line_directive(1, "<defines>"), *defines, *lines])


def original_place(flattened: str, line: int) -> str:
    """`file:line` for a line of a flattened text, for compilers whose messages ignore `#line`."""
    place = f"<source>:{line}"
    for number, text in enumerate(flattened.split("\n")[: line - 1], 1):
        if directive := re.fullmatch(r'#line (\d+) "(.*)"', text):
            place = f"{directive[2]}:{int(directive[1]) + line - number - 1}"
    return place


class _Includer:
    """Expands includes without evaluating `#if`, so a header inside one gets a guard and may be pasted again."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._headers = headers
        self._present: set[str] = set()  # certain to have been read by this point
        self._guards: dict[str, str] = {}

    def expand(self, name: str, text: str, conditional: bool) -> Iterator[str]:
        yield _line_directive(1, name)
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        number, depth, displaced = 1, 0, False
        for line in _LOGICAL_LINE.findall(text + "\n\n"):
            where = f"{name}:{number}"
            number += line.count("\n")
            directive, header = match.groups() if (match := _DIRECTIVE.match(line)) else ("", None)
            depth += (directive in ("if", "ifdef", "ifndef")) - (directive == "endif")
            if directive == "include":
                yield from self._include(header or "", where, conditional or depth > 0)
                yield _line_directive(number, name)
                displaced |= depth > 0
                continue
            yield line
            if displaced and directive in ("elif", "else", "endif"):  # a skipped branch skips its #line too
                yield _line_directive(number, name)

    def _include(self, header: str, where: str, conditional: bool) -> Iterator[str]:
        if header != PRIMITIVES and header not in self._headers:
            known = ", ".join([PRIMITIVES, *self._headers])
            problem = f"cannot include {header or 'a computed name'}: files are not read from disk. Available: {known}"
            if not conditional:
                raise CompileError(f"{where}: error: {problem}")
            yield f"#error {_quoted(problem)}\n"
        elif header not in self._present:
            text = (INCLUDE_FOLDER / header).read_text("utf-8") if header == PRIMITIVES else self._headers[header]
            guard = self._guards.setdefault(header, f"SCOPS_INCLUDED_{len(self._guards)}")
            self._present.add(header)
            yield f"#ifndef {guard}\n#define {guard}\n"
            yield from self.expand(header, text, conditional)
            yield "#endif\n"
            if conditional:
                self._present.remove(header)


def _line_directive(number: int, name: str) -> str:
    return f"#line {number} {_quoted(name)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") + '"'


def _checked(name: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"cannot define {name!r}: a name has letters, digits and underscores, and no leading digit")
    return name


def _literal(name: str, value: object) -> str:
    if isinstance(value, str):
        if "\n" in value or "\r" in value or value.rstrip().endswith("\\"):
            raise InputError(f"cannot define {name} as {value!r}: a define is one line. Put longer code in a header")
        return value
    if isinstance(value, numbers.Integral):
        return _integer_literal(name, int(value))
    if isinstance(value, numbers.Real):
        number = float(value)
        digits = abs(number).hex() if math.isfinite(number) else "NAN" if math.isnan(number) else "INFINITY"
        return f"(-{digits})" if math.copysign(1, number) < 0 else digits
    raise InputError(f"cannot define {name} as {value!r}: give an int, a float or a str")


def _integer_literal(name: str, value: int) -> str:
    if not -(2**63) <= value < 2**64:
        raise InputError(f"cannot define {name} as {value}: it does not fit 64 bits")
    if value in (-(2**31), -(2**63)):  # C has no negative literals, and these magnitudes need a wider type
        return f"({value + 1} - 1)"
    return f"({value})" if value < 0 else f"{value}UL" if value >= 2**63 else str(value)
