"""Finds copies of structs in a source, and rewrites its tables of 3-vectors, for nvidia.py. It needs libclang.

A table in constant memory gets a twin with the same layout, in which each 3-vector is stored as a 4-vector, and every
use reads the twin. Any other initialiser is made to look variable, so that the compiler builds no table from it.
"""

import re
from collections.abc import Sequence

from scops.compiler.expansion import check_expansion
from scops.compiler.translator.dialect import PRELUDE_FILE, Dialect
from scops.compiler.translator.program import preprocessed
from scops.compiler.translator.syntax import Kind, Node, parse, walk
from scops.compiler.translator.tokens import Tokens, TokenSpan
from scops.compiler.translator.types import ClType

_DRIVERS_CONSTANT = re.compile(r"#define ((?:CLK_|FP_ILOGB)\w+) (.*)")
_PREDEFINED = (PRELUDE_FILE, "<opencl2.h>")
_NOTHING = "static void scops_nothing(void) {}\n"
_EXPRESSIONS = set(range(Kind.OTHER_EXPRESSION, Kind.ATTRIBUTED_STATEMENT)) - {Kind.PARENTHESES, Kind.INITIALISER_LIST}
_ALIGNMENTS = [1 << power for power in range(16)]


def examine(text: str, extensions: str, flags: Sequence[str] = ()) -> tuple[bool, str | None]:
    """Whether a source copies a struct or union; and its new text, if it needs one. Raises CompileError."""
    check_expansion(text)
    dialect = Dialect([flag for flag in flags if not flag.startswith("-W")], "nvidia")
    # Constants whose values are the driver's own choice must stay names in the new text.
    whole = _DRIVERS_CONSTANT.sub(r"enum { \1 = \2 };\n#define \1 \1", dialect.prelude())
    whole += "".join(f"#undef {name}\n" for name in ["SCOPS_CUDA", *re.findall(r"define (cl_khr_\w+)", whole)])
    whole += "".join(f"#define {name} 1\n" for name in extensions.split()) + text
    tokens, _ = preprocessed(whole)
    with parse(tokens, dialect.clang_options) as unit:
        top = unit.declarations()
        nodes = list(walk([node for node in top if tokens[node.span.first].file not in _PREDEFINED]))
        copies = any(_is_copy(node) for node in nodes)
        lists = [node for node in nodes if node.kind == Kind.INITIALISER_LIST and _holds_triples(node.type)]
        if not lists:
            return copies, None
        _rewrite(tokens, nodes, lists)
    start = next(index for index in range(len(tokens.words)) if tokens[index].file not in _PREDEFINED)
    tokens.replace_span(TokenSpan(0, start - 1), "")
    return copies, _NOTHING + tokens.edited()


def _is_copy(node: Node) -> bool:
    """Whether a struct or union is returned here, or used for more than a member, its address or its size."""
    if node.kind not in _EXPRESSIONS or node.type.kind != "struct":
        return False
    is_in_place = node.user is not None and node.user.kind in (Kind.MEMBER, Kind.UNARY, Kind.SIZEOF)
    return node.kind == Kind.CALL or node.is_implicit or not is_in_place


def _is_triple(type: ClType) -> bool:
    return type.kind == "vector" and type.length == 3


def _holds_triples(type: ClType) -> bool:
    """Whether it is an array, struct or union with a 3-vector at any depth."""
    parts = [type.target] if type.kind == "array" else [member.type for member in type.fields]
    return any(_is_triple(part) or _holds_triples(part) for part in parts)


def _is_table(node: Node) -> bool:
    return node.type.space == "constant" and _holds_triples(node.type)


def _rewrite(tokens: Tokens, nodes: list[Node], lists: list[Node]) -> None:
    tables = [node for node in nodes if node.kind == Kind.VARIABLE and _is_table(node)]
    in_tables = set(walk(tables))
    for braces in set(walk(lists)) - in_tables:
        for item in _items(tokens, braces) if braces.kind == Kind.INITIALISER_LIST else []:
            if item.kind != Kind.INITIALISER_LIST and item.type.kind in ("scalar", "vector"):
                tokens.wrap(item.span, "(scops_nothing(), ", ")")
    for node in nodes:
        if node.kind == Kind.NAME and _is_table(node):
            tokens.replace(node.span.first, f"(*(__typeof__({node.name}) *)&scops_padded_{node.name})")
    for table in tables:
        _add_twin(tokens, table)


def _items(tokens: Tokens, braces: Node) -> list[Node]:
    """What a pair of braces holds, without the designators."""
    return [item.children[-1] if tokens.words[item.span.first] in (".", "[") else item for item in braces.children]


def _add_twin(tokens: Tokens, table: Node) -> None:
    """The twin takes over the initialiser. The table stays for its type, and is dropped because nothing reads it."""
    braces = table.children[-1] if table.children else table
    if braces.kind != Kind.INITIALISER_LIST:
        raise tokens[table.name_token].error(f"{table.name} must be defined where it is declared, by a list in braces")
    _pad(tokens, braces)
    twin = _declaration(table.type, f"scops_padded_{table.name}")
    alignment = min(table.type.size & -table.type.size, 128)
    start = tokens.head(table.span.first)
    tokens.precede(start, f"constant {twin} __attribute__((aligned({alignment}))) = {tokens.text(braces.span)}; ")
    tokens.erase(braces.span)
    is_array = table.type.kind == "array"
    tokens.replace(braces.span.first, f"{{[{table.type.length - 1}] = {{}}}}" if is_array else "{}")
    if not table.parent and "static" not in tokens.words[start : table.name_token]:
        tokens.prefix(start, "static")


def _pad(tokens: Tokens, value: Node) -> None:
    """Gives a fourth component to each 3-vector in an initialiser. A scalar fills a vector of any width."""
    if value.kind != Kind.INITIALISER_LIST:
        if _is_triple(value.written.type):
            tokens.wrap(value.span, f"({value.type.target.name}4)(", ", 0)")
    elif not _is_triple(value.type):
        for item in _items(tokens, value):
            _pad(tokens, item)
    elif value.children:
        tokens.wrap(value.children[-1].span, "", ", 0")


def _declaration(type: ClType, name: str) -> str:
    """Declares something with the layout and members of `type`, but without 3-vectors."""
    if type.kind == "array":
        return _declaration(type.target, f"{name}[{type.length}]")
    if _is_triple(type):
        return f"{type.target.name}4 {name}"
    if type.kind == "pointer":
        return f"{type.target_space} void *{name}"
    if type.kind != "struct":
        return f"{type.name} {name}"
    members, end = [], 0
    for member in type.fields:
        placement = _aligned(0 if type.is_union else end, member.offset)
        member_name = member.name if member.name.isidentifier() else ""  # clang describes an anonymous one
        members.append(f"{_declaration(member.type, member_name)} __attribute__((packed, {placement}));")
        end = max(end, member.offset + member.type.size)
    keyword = "union" if type.is_union else "struct"
    return f"{keyword} __attribute__(({_aligned(end, type.size)})) {{ {' '.join(members)} }} {name}"


def _aligned(start: int, end: int) -> str:
    """The least attribute that pads from one offset to another."""
    return f"aligned({next(alignment for alignment in _ALIGNMENTS if start + -start % alignment == end)})"
