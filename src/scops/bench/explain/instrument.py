"""Makes a copy of a kernel that also runs a contention load. It edits the text, and so suits every API."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scops.base.errors import InputError
from scops.compiler.source import Source

INSTRUMENTED = "scops_instrumented"
_PARAMETERS = "global uint4 *scops_buffer, uint4 scops_plan, uint4 scops_shape"
_BEFORE = """
scops_contention(scops_buffer, scops_plan, scops_shape, 0);
if (scops_plan.s3) return;
#define return goto scops_end
"""
_AFTER = """
#undef return
scops_end: scops_contention(scops_buffer, scops_plan, scops_shape, 1);
"""
_PIECE = re.compile(
    r"""//(?:\\\n|[^\n])*+|/\*.*?\*/|"(?:\\.|[^\n"\\])*+"|'(?:\\.|[^\n'\\])*+'
    |(?P<code>\#[ \t]*(?P<directive>\w*)(?:\\\n|/\*.*?\*/|[^\n])*+|\w+|[(){};])""",
    re.DOTALL | re.VERBOSE,
)


class _Definition(NamedTuple):
    """The offsets of a function's definition in the text."""

    start: int
    name: int
    closing: int  # of the parameters
    body: int  # after its opening brace
    end: int  # its closing brace


def instrument(source: Source, name: str) -> Source:
    """The program, with the kernel `INSTRUMENTED`: `name` with three more parameters. Raises InputError."""
    text = source.flattened()
    pieces = [piece for piece in _PIECE.finditer(text) if piece["code"]]
    definitions = list(_definitions(pieces, name))  # one for each branch of an #if
    if not definitions:
        raise InputError("a macro defines it")
    is_called = sum(piece[0] == name for piece in pieces) > len(definitions)  # then the original must stay
    for place in reversed(definitions):
        start = place.end + 1 if is_called and _is_whole(text[place.start : place.end]) else place.start
        text = text[:start] + _copy(text, place, name) + text[place.end + 1 :]
    load = Path(__file__).with_name("contention.cl").read_text("utf-8")  # first, where no macro of the user's reaches
    flags = [flag for flag in source.flags if flag != "-Werror"]
    return replace(source, text=load + text, defines={}, headers={}, include=(), options=flags)


def _copy(text: str, place: _Definition, name: str) -> str:
    head, parameters = text[place.start : place.name], text[place.name + len(name) : place.closing]
    is_bare = re.fullmatch(r"\s*\(\s*(void)?\s*", parameters)
    parameters = f"({_PARAMETERS}" if is_bare else f"{parameters}\n, {_PARAMETERS}"
    opening, body = text[place.closing : place.body], text[place.body : place.end]
    return f"\n{head}{INSTRUMENTED}{parameters}{opening}{_BEFORE}{body}{_AFTER}}}"


def _is_whole(code: str) -> bool:
    """Whether the code can be repeated: it ends every #if that it begins, and no other."""
    return len(re.findall(r"#\s*if", code)) == len(re.findall(r"#\s*endif", code))


def _definitions(pieces: list[re.Match[str]], name: str) -> Iterator[_Definition]:
    depth, branches = 0, []
    start = found = closing = body = None
    for piece in pieces:
        word, directive = piece[0], piece["directive"]
        if directive is not None:
            if directive.startswith("if"):
                branches.append(depth)
            elif branches and directive in ("else", "elif"):  # each branch may open or close the same bracket
                depth = branches[-1]
            elif branches and directive == "endif":
                branches.pop()
            continue
        start = piece.start() if start is None else start
        depth += (word in "({") - (word in ")}")
        if word == name and depth == 0:
            found = piece.start()
        elif found is not None and closing is None and (word, depth) == (")", 0):
            closing = piece.start()
        elif body is None and (word, depth) == ("{", 1):
            body = piece.end()
        elif word in ";}" and depth == 0:
            if found is not None and closing and body:
                yield _Definition(start, found, closing, body, piece.start())
            start = found = closing = body = None
