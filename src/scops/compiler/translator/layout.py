"""Keeps OpenCL's layout of structs and unions, and has NVRTC copy them whole.

NVRTC reads `packed` and `aligned` in its own way. It ignores them after a struct's closing brace, and lets `aligned`
lower the alignment of a struct or a member, though not that of a typedef. clang does the opposite in each case.
"""

import re

from scops.compiler.translator.libclang import clang
from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Tokens, TokenSpan
from scops.compiler.translator.words import ATTRIBUTE_KEYWORDS, cpp_name


def record(tokens: Tokens, node: Node) -> None:
    if not node.children:
        return
    fields = [child for child in node.children if child.kind == Kind.FIELD]
    if fields and fields[-1].type.is_flexible:
        _flexible_member(tokens, node, fields[-1])
    if padding := tail_padding(node):
        closing = tokens.closing(tokens.words.index("{", node.span.first))
        tokens.wrap(TokenSpan(closing, closing), padding)
    if tokens.packs:
        _pack_vectors(tokens, node, fields)
    if tokens.packs or tokens.mentions("aligned"):
        _edit_attributes(tokens, node)


def _flexible_member(tokens: Tokens, node: Node, member: Node) -> None:
    """C++ has no array without a length, so a function of the same name finds it."""
    element, name = member.type.target, cpp_name(member.name)
    if not element.is_nameable or "," in tokens.words[member.span.first : member.name_token]:
        raise tokens.unsupported(member.name_token, "this flexible array member", "Declare it alone, of a named type")
    type, offset = f"ocl::Unbounded<{element.cpp} {member.type.qualifiers}>", node.type.fields[-1].offset
    body = f"return *({type} *)((char *)this + {offset});"
    tokens.replace_span(member.span, f"__device__ {type} &{name}() const volatile {{ {body} }}")
    tokens.wrap(TokenSpan(node.span.first, node.span.first), "", f" __attribute__((aligned({_alignment(node)})))")
    member.children.clear()


def _pack_vectors(tokens: Tokens, node: Node, fields: list[Node]) -> None:
    """A vector's operators assume that it is aligned, so one that may not be gets a type of its own."""
    is_packed = "((packed))" in node.printed
    for member in fields:
        if not member.type.contains("vector") or _alignment(member) <= (1 if is_packed else _alignment(node)):
            continue
        siblings = [other for other in fields if other.span.first == member.span.first]
        if any(other.type.kind != "vector" for other in siblings) or member.children:
            what = "an array or struct of vectors in a packed struct"
            raise tokens.unsupported(member.name_token, what, "Use an array of scalars and vload")
        type = f"ocl::Packed<{member.type.target.cpp}, {member.type.length}, {1 if is_packed else _alignment(node)}>"
        tokens.replace_span(TokenSpan(member.span.first, siblings[0].name_token - 1), member.type.qualifiers + type)
        tokens.headers.add("c_rules.h")


def tail_padding(node: Node) -> str:
    """Members that fill the end of a struct or union with a vector or a half in it.

    Those have constructors, so C++ may reuse such a type's tail padding, and NVRTC copies only the bytes before it,
    with memcpy. Its optimiser (12.9) can lose a memcpy in an unrolled loop. A type without tail padding is copied by
    loads and stores. Unnamed bit-fields take no value from an initialiser.
    """
    type = node.type
    ends = (member.offset + member.type.size for member in type.fields if not member.type.is_flexible)
    spare = type.size - max(ends, default=type.size)
    if spare <= 0 or not (type.contains("vector") or type.contains("half")):
        return ""
    if type.is_union:  # the members of an anonymous union share a scope with their neighbours
        return f"unsigned char __ocl_padding{node.span.first}[{type.size}]; "
    return "unsigned char : 8; " * spare


def _edit_attributes(tokens: Tokens, node: Node) -> None:
    keyword, alignment = node.span.first, _alignment(node)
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
    if _alignment(node) != node.type.size:
        raise tokens.unsupported(node.span.first, "an aligned enum", "Keep its values in an integer type")


def typedef(tokens: Tokens, node: Node) -> None:
    start, name = tokens.head(node.span.first), node.name_token
    end = tokens.separator(name, start)
    if any(word.strip("_") == "ext_vector_type" for word in tokens.words[start:end]):
        if node.type.length not in (2, 3, 4, 8, 16) or node.type.kind != "vector" or tokens.words[end] != ";":
            raise tokens.unsupported(name, "this ext_vector_type", "Use one of OpenCL's vectors")
        tokens.replace_span(TokenSpan(start, end - 1), f"typedef {node.type.cpp} {cpp_name(node.name)}")
        node.children.clear()
    if _alignment(node) < clang.Type_getAlignOf(clang.getCanonicalType(clang.getCursorType(node.cursor))):
        what = "a typedef that lowers an alignment"
        raise tokens.unsupported(node.name_token, what, "Use vload and vstore, or a packed struct")


def _alignment(node: Node) -> int:
    return int(clang.Type_getAlignOf(clang.getCursorType(node.cursor)))
