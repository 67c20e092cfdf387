"""Pastes included files into a source without evaluating `#if`, so that one text says all that a program depends on.

A file is pasted wherever it might be read. An include that cannot be satisfied becomes an `#error`, which matters only
if its branch is taken.
"""

import contextlib
import functools
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from scops.base.errors import CompileError, InputError
from scops.base.text import read_text

INCLUDE_FOLDER = Path(__file__).parent / "include"
PRIMITIVES = "scops.h"
MAX_SOURCE_SIZE = 4 << 20
"""Characters, with every included file pasted in."""
_TOO_LARGE = f"a source and its includes may have {MAX_SOURCE_SIZE >> 20} MiB at most"
MAX_INCLUDE_DEPTH = 64
MAX_INCLUDES = 10_000

# One line as the preprocessor sees it: it goes on after a backslash and through a block comment.
_LOGICAL_LINE = re.compile(
    r"""(?:[^\n\\/"']+|\\\n|//(?:\\\n|[^\n])*+|/\*.*?(?:\*/|(?=\n\Z))
        |"(?:\\.|[^\n"\\])*+"?|'(?:\\.|[^\n'\\])*+'?|[^\n])*+\n""",
    re.DOTALL | re.VERBOSE,
)
_GAP = r"(?:\s|\\\n|/\*.*?\*/)*+"
_DIRECTIVE = re.compile(rf"""{_GAP}\#{_GAP}(\w+){_GAP}("[^\n"]*"|<[^\n>]*>|!\s*defined[\s(]*\w+[\s)]*$|\w*)""", re.S)
_BLANK = re.compile(rf"{_GAP}(?://.*)?", re.DOTALL)
# In Shift JIS, GBK and Big5 a character can end in the byte of a backslash, which would hide the line after a comment.
_FALSE_CONTINUATION = re.compile(r"(?<=[^\0-\x7f\xa0])\\$", re.MULTILINE)
_OPENERS = ("if", "ifdef", "ifndef")
_DEPTH_CHANGES = dict.fromkeys(_OPENERS, 1) | {"endif": -1}


class _SourceLine(NamedTuple):
    text: str
    directive: str
    operand: str


class _File(NamedTuple):
    name: str
    lines: list[_SourceLine]
    folder: Path | None = None
    guard: str | None = None
    """The macro that keeps it from being read twice."""
    has_own_guard: bool = False


class Includer:
    """`headers` are read once at most. Files in `folders` are read as often as C would read them."""

    def __init__(self, headers: Mapping[str, str], folders: Sequence[Path], defines: Mapping[str, object]) -> None:
        self._headers, self._folders, self._defines = headers, folders, dict(defines)
        self._files: dict[str, _File] = {}
        self._locate = functools.cache(_locate)
        self._open: list[_File] = []
        self._present: list[set[str]] = [set()]  # guards that are sure to be defined, for each open branch of an #if
        self._size = self._count = 0

    def flatten(self, name: str, text: str, preamble: str) -> str:
        self._spend(len(preamble) + len(text), f"{name}:1")
        return preamble + "".join(self._expand(_File(name, _lines(text))))

    def _spend(self, size: int, where: str) -> None:
        self._size += size
        if self._size > MAX_SOURCE_SIZE:
            raise CompileError(f"{where}: error: {_TOO_LARGE}")

    def _expand(self, file: _File) -> Iterator[str]:
        yield line_directive(1, file.name)
        self._open.append(file)
        number, depth, displaced = 1, -file.has_own_guard, False
        for text, directive, operand in file.lines:
            where = f"{file.name}:{number}"
            number += text.count("\n")
            if directive == "include":
                yield from self._include(operand, where)
                yield line_directive(number, file.name)
                displaced |= depth > 0 or file.has_own_guard
                continue
            if directive == "undef":  # what it names from here on is not known
                self._defines.pop(operand, None)
            yield "\n" * text.count("\n") if (directive, operand) == ("pragma", "once") else text
            if directive in ("elif", "else", "endif"):
                if depth > 0:
                    self._present.pop()
                depth -= 1
                if displaced:  # a skipped branch skips its #line too
                    yield line_directive(number, file.name)
            if directive in (*_OPENERS, "elif", "else") and (depth := depth + 1) > 0:
                self._present.append(set())
        self._open.pop()

    def _include(self, operand: str, where: str) -> Iterator[str]:
        self._count += 1
        if self._count > MAX_INCLUDES or len(self._open) > MAX_INCLUDE_DEPTH:
            limits = f"{MAX_INCLUDES:,} includes, nested {MAX_INCLUDE_DEPTH} deep"
            raise CompileError(f"{where}: error: a source may have at most {limits}")
        spelling = str(self._defines.get(operand, operand))
        name = spelling[1:-1] if spelling[:1] in '"<' else ""
        file = self._find(name, spelling[0] == '"', where) if name else None
        if file is None:
            places = ", ".join([PRIMITIVES, *self._headers, *map(str, self._folders)])
            reason = f"it is not among {places}. Name its folder with `include` or -I"
            yield self._error(where, f"cannot include {name or operand}: {reason if name else 'its name is computed'}")
        elif file.guard and any(file.guard in guards for guards in self._present):
            if file.folder:
                problem = f"cannot include {name} again after its guard, or that of its includer, was changed"
                yield f"#ifndef {file.guard}\n{_error_directive(where, problem)}#endif\n"
        elif any(file is other for other in self._open):
            yield self._error(where, f"{name} includes itself without end. Give it an include guard")
        else:
            self._spend(sum(len(line.text) for line in file.lines), where)
            self._present[-1].add(file.guard or "")
            is_wrapped = file.guard and not file.has_own_guard
            yield f"#ifndef {file.guard}\n#define {file.guard}\n" if is_wrapped else ""
            yield from self._expand(file)
            yield "#endif\n" if is_wrapped else ""

    def _error(self, where: str, problem: str) -> str:
        if len(self._present) == 1:
            raise CompileError(f"{where}: error: {problem}")
        return _error_directive(where, problem)

    def _find(self, name: str, is_quoted: bool, where: str) -> _File | None:
        guard = f"SCOPS_INCLUDED_{len(self._files)}"
        if name == PRIMITIVES or name in self._headers:
            if name not in self._files:
                text = (INCLUDE_FOLDER / name).read_text("utf-8") if name == PRIMITIVES else self._headers[name]
                self._files[name] = _File(name, _lines(text), guard=guard)
            return self._files[name]
        beside = self._open[-1].folder
        for folder in [beside, *self._folders] if beside and is_quoted else self._folders:
            if identity := self._locate(folder, name):
                if identity not in self._files:
                    self._files[identity] = _read(folder / name, guard, where)
                return self._files[identity]
        return None


def _locate(folder: Path, name: str) -> str | None:
    with contextlib.suppress(OSError, ValueError):  # not a name that this system allows
        if (folder / name).is_file():
            return str((folder / name).resolve())
    return None


def read_source_file(path: Path, where: str) -> str:
    """Raises OSError, or CompileError if it is too large."""
    try:
        text = read_text(path, 2 * (MAX_SOURCE_SIZE + 1))  # UTF-16 has two bytes for a character
    except InputError:
        raise CompileError(f"{where}: error: {_TOO_LARGE}") from None
    return _FALSE_CONTINUATION.sub("", text)


def _read(path: Path, spare_guard: str, where: str) -> _File:
    try:
        text = read_source_file(path, where)
    except OSError as error:
        raise CompileError(f"{where}: error: cannot include {path}: {error.strerror}") from None
    name, lines = os.path.normpath(path), _lines(text)
    if any(line[1:] == ("pragma", "once") for line in lines):
        return _File(name, lines, path.parent, spare_guard)
    guard = _own_guard(lines)
    return _File(name, lines, path.parent, guard, bool(guard))


def _own_guard(lines: list[_SourceLine]) -> str | None:
    """NAME, if the whole file lies in `#ifndef NAME`, `#define NAME`, `#endif`."""
    code = [line for line in lines if not _BLANK.fullmatch(line.text)]
    if len(code) < 3 or code[1].directive != "define":
        return None
    name, test = code[1].operand, (code[0].directive, *re.findall(r"!|\w+", code[0].operand))
    depths = itertools.accumulate(_DEPTH_CHANGES.get(line.directive, 0) for line in code[:-1])
    ends = (depth < (2 if line.directive in ("elif", "else") else 1) for depth, line in zip(depths, code, strict=False))
    return name if test in (("ifndef", name), ("if", "!", "defined", name)) and not any(ends) else None


@functools.lru_cache(maxsize=32)  # the programs of one plan share most of their headers
def _lines(text: str) -> list[_SourceLine]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    matches = ((line, _DIRECTIVE.match(line)) for line in _LOGICAL_LINE.findall(text + "\n\n"))
    return [_SourceLine(line, *(match.groups() if match else ("", ""))) for line, match in matches]


def line_directive(number: int, name: str) -> str:
    return f"#line {number} {_quoted(name)}\n"


def _error_directive(where: str, problem: str) -> str:
    name, _, number = where.rpartition(":")
    return f"{line_directive(int(number), name)}#error {_quoted(problem)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") + '"'
