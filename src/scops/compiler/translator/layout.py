"""Keeps OpenCL's layout under `packed` and `aligned`, which NVRTC reads in its own way.

It ignores them after a struct's closing brace, and lets `aligned` lower the alignment of a struct or a member, though
not that of a typedef. clang does the opposite in each case.
"""

import re

from scops.compiler.translator.libclang import clang
from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Span, Tokens
from scops.compiler.translator.types import Type
from scops.compiler.translator.words import ATTRIBUTE_KEYWORDS


def record(tokens: Tokens, node: Node) -> None:
    if not node.children or not (tokens.mentions("packed") or tokens.mentions("aligned")):
        return
    keyword, alignment = node.span.first, _alignment(node)
    if "((packed))" in node.printed and _has_vector(node.type):  # its operators would assume that it is aligned
        raise tokens.unsupported(keyword, "a vector in a packed struct", "Use an array and vload")
    if "((packed))" not in node.printed:
        _check_members(tokens, node)
    opening = tokens.words.index("{", keyword)
    closing = end = tokens.closing(opening)
    while tokens.words[end + 1] in ATTRIBUTE_KEYWORDS:
        end = tokens.closing(end + 2)
    for index in (*range(keyword, opening), *range(closing, end)):
        if tokens.words[index].strip("_") == "aligned" and tokens.words[index - 1] in "(,":
            last = tokens.closing(index + 1) if tokens.words[index + 1] == "(" else index
            tokens.replace_span(Span(index, last), f"aligned({alignment})")
    if end > closing:
        tokens.wrap(Span(keyword, keyword), "", f" {tokens.text(Span(closing + 1, end))}")
        tokens.replace_span(Span(closing + 1, end), "")
    has_tag = tokens.words[opening - 1].isidentifier() and opening > keyword + 1
    if has_tag or tokens.words[end + 1] != ";":  # an anonymous member may have no function
        tokens.replace(closing, f"OCL_CHECK_LAYOUT({node.type.size}, {alignment}) }}")


def _check_members(tokens: Tokens, node: Node) -> None:
    for member in (child for child in node.children if child.kind == Kind.FIELD):
        if any(int(asked) < _alignment(member) for asked in re.findall(r"\(aligned\(+(\d+)\)", member.printed)):
            raise tokens.unsupported(member.name_token, "a member aligned below its type", "Remove the attribute")


def enum(tokens: Tokens, node: Node) -> None:
    if node.type.size < 4 or _alignment(node) != node.type.size:
        raise tokens.unsupported(node.span.first, "a packed or aligned enum", "Keep its values in an integer type")


def typedef(tokens: Tokens, node: Node) -> None:
    if _alignment(node) < clang.Type_getAlignOf(clang.getCanonicalType(clang.getCursorType(node.cursor))):
        what = "a typedef that lowers an alignment"
        raise tokens.unsupported(node.name_token, what, "Use vload and vstore, or a packed struct")


def _alignment(node: Node) -> int:
    return int(clang.Type_getAlignOf(clang.getCursorType(node.cursor)))


def _has_vector(type: Type) -> bool:
    parts = [type.target] if type.kind == "array" else [member for _, member in type.fields]
    return type.kind == "vector" or any(map(_has_vector, parts))
