"""OpenCL's printf as C's. The format is rewritten here, so that a vector becomes its lanes with commas between."""

import re

from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Tokens, TokenSpan

MAX_VALUES = 32  # CUDA prints the format itself in place of any more

_CONVERSION = re.compile(r"%(?:%|([-+ #0]*\d*(?:\.\d*)?)(?:v(\d+))?(hh|hl|h|ll|l|z|t|j|)([diouxXfFeEgGaAcsp])|)")
_INTEGERS = {"hh": "char", "h": "short", "hl": "int", "": "int"} | dict.fromkeys(
    ("l", "ll", "z", "t", "j"), "long long"
)


def edit_printf(tokens: Tokens, node: Node, position: int) -> None:
    """The call becomes that of a lambda, so that each argument is evaluated once. `node` has lost its callee."""
    text, *arguments = node.children
    if text.written.kind != Kind.STRING:
        raise tokens.unsupported(position, "a printf whose format is not a string literal")
    waiting = iter(enumerate(arguments))
    values: list[str] = []

    def rewrite(conversion: re.Match[str]) -> str:
        if conversion[0] == "%%":
            return "%%"
        flags, width, length, letter = conversion.groups()
        number, argument = next(waiting, (0, None))
        if not letter:
            shown = conversion.string[conversion.start() :][:8].rstrip('"')
            raise tokens.unsupported(position, f"the printf conversion at '{shown}'", "Use another")
        if argument is None or not (cast := _cast(argument, int(width or 0), length, letter)):
            raise tokens[position].error(f"printf has no argument that suits its '{conversion[0]}'")
        lanes = [f"a{number}.s[{lane}]" for lane in range(int(width))] if width else [f"a{number}"]
        values.extend(f", {cast}{lane}" for lane in lanes)
        # CUDA lacks %F, which differs from %f only in the capitals of INF and NAN.
        return ",".join([f"\0%{flags}{'ll' if 'long' in cast else ''}{letter.replace('F', 'f')}"] * len(lanes))

    rewritten = _CONVERSION.sub(rewrite, text.written.name)
    parameters = ", ".join(f"auto a{number}" for number in range(len(arguments)))
    tokens.replace(position, f"([]({parameters}) {{ return {_calls(rewritten, values)} ? -1 : 0; }})")
    tokens.replace_span(TokenSpan(text.span.first, text.span.last + 1 if arguments else text.span.last), "")
    del node.children[0]


def _calls(text: str, values: list[str]) -> str:
    """Calls of printf with at most MAX_VALUES each, as a test for failure. `text` has a NUL before each conversion."""
    opening, *pieces = text[1:-1].split("\0")
    parts = [slice(start, start + MAX_VALUES) for start in range(0, len(values) or 1, MAX_VALUES)]
    formats = [(opening if not part.start else "") + "".join(pieces[part]) for part in parts]
    calls = (f'::printf("{format}"{"".join(values[part])}) < 0' for format, part in zip(formats, parts, strict=True))
    return " || ".join(calls)


def _cast(argument: Node, width: int, length: str, letter: str) -> str | None:
    """A cast to the type that the conversion takes; None if OpenCL gives the pair no meaning."""
    type = argument.type
    if letter in "sp":
        return {"s": "(const char *)", "p": "(const void *)"}[letter] if type.is_address and not width else None
    if type.kind not in ("scalar", "enum", "vector") or type.length != width:
        return None
    if (letter in "fFeEgGaA") != type.name.startswith(("half", "float", "double")):
        return None
    if letter in "fFeEgGaA":
        return "(double)"
    own = {1: "hh", 2: "h", 4: "hl", 8: "l"}[type.target.size] if width else ""
    return f"({'signed' if letter in 'dic' else 'unsigned'} {_INTEGERS[length or own]})"
