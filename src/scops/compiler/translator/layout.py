"""Keeps OpenCL's layout of structs and unions, and has NVRTC copy them whole.

NVRTC reads `packed` and `aligned` in its own way. It ignores them after a struct's closing brace, and lets `aligned`
lower the alignment of a struct or a member, though not that of a typedef. clang does the opposite in each case.
"""

import re

from scops.compiler.translator.libclang import clang
from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Tokens, TokenSpan
from scops.compiler.translator.words import ATTRIBUTE_KEYWORDS


def record(tokens: Tokens, node: Node) -> None:
    if not node.children:
        return
    if padding := tail_padding(node):
        closing = tokens.closing(tokens.words.index("{", node.span.first))
        tokens.wrap(TokenSpan(closing, closing), padding)
    if tokens.mentions("packed") or tokens.mentions("aligned"):
        _edit_attributes(tokens, node)


def tail_padding(node: Node) -> str:
    """Members that fill the end of a struct or union with a vector in it.

    A vector has constructors, so C++ may reuse such a type's tail padding, and NVRTC copies only the bytes before it,
    with memcpy. Its optimiser (12.9) can lose a memcpy in an unrolled loop. A type without tail padding is copied by
    loads and stores. Unnamed bit-fields take no value from an initialiser.
    """
    type = node.type
    spare = type.size - max((member.offset + member.type.size for member in type.fields), default=type.size)
    if spare <= 0 or not type.contains("vector"):
        return ""
    if type.is_union:  # the members of an anonymous union share a scope with their neighbours
        return f"unsigned char __ocl_padding{node.span.first}[{type.size}]; "
    return "unsigned char : 8; " * spare


def _edit_attributes(tokens: Tokens, node: Node) -> None:
    keyword, alignment = node.span.first, _alignment(node)
    if "((packed))" in node.printed and node.type.contains("vector"):  # its operators would assume that it is aligned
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
            tokens.replace_span(TokenSpan(index, last), f"aligned({alignment})")
    if end > closing:
        tokens.wrap(TokenSpan(keyword, keyword), "", f" {tokens.text(TokenSpan(closing + 1, end))}")
        tokens.replace_span(TokenSpan(closing + 1, end), "")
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
