"""Designated initialisers and compound literals, which C++17 lacks."""

import codecs
import re
from dataclasses import dataclass, field

from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Tokens, TokenSpan
from scops.compiler.translator.types import ClType
from scops.compiler.translator.words import cpp_name

_MOST_ELEMENTS = 1 << 20
# One whose escapes mean the same in Python.
_PLAIN_STRING = re.compile(r'"([^\\]|\\[0-3abfnrtv\\"\']|\\x[0-9a-fA-F]{2}(?![0-9a-fA-F]))*"')


@dataclass
class _Aggregate:
    """The values given so far for the elements or members of `type`, by position."""

    type: ClType
    parts: dict[int, "_Aggregate | TokenSpan"] = field(default_factory=dict)

    def part_type(self, position: int) -> ClType:
        return self.type.fields[position].type if self.type.kind == "struct" else self.type.target

    @property
    def length(self) -> int:
        return len(self.type.fields) if self.type.kind == "struct" else self.type.length


_Path = list[tuple[_Aggregate, int]]
"""From the whole variable down to the part that has just been given a value."""


class Initialisers:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._reordered: list[tuple[Node, _Aggregate]] = []

    def braces(self, node: Node) -> None:
        """A list with designators is put in order, once `finish` knows how its values translate."""
        words = self._tokens.words
        if "=" not in words[slice(*node.span)]:  # spares a long table the work
            return
        if any(item.span.first < node.span.first for item in node.children):  # clang gives such an item no place
            what = "a designator for a member of an anonymous struct or union"
            raise self._tokens.unsupported(node.span.first, what, "List the values in order")
        if not any(words[item.span.first] in (".", "[") for item in node.children):
            return
        whole, values = _Aggregate(node.type), []
        path = [(whole, -1)]
        for item in node.children:
            if words[item.span.first] in (".", "["):
                path, item = self._designated(whole, item), item.children[-1]
            else:
                while len(path) > 1 and (path[-1][0].type.is_union or path[-1][1] + 1 == path[-1][0].length):
                    path.pop()
                path[-1] = (path[-1][0], path[-1][1] + 1)
            self._place(path, item)
            item.parent = node
            values.append(item)
        node.children[:] = values
        self._reordered.append((node, whole))

    def string(self, node: Node) -> None:
        """In C a string may fill its array, with no room for the final zero."""
        words = self._tokens.words[node.span.first : node.span.last + 1]
        if len("".join(words).encode()) <= node.type.length or not all(map(_PLAIN_STRING.fullmatch, words)):
            return
        text = b"".join(codecs.escape_decode(word[1:-1].encode())[0] for word in words)
        if node.type.kind == "array" and len(text) >= node.type.length:
            values = ", ".join(f"({node.type.target.cpp}){byte}" for byte in text[: node.type.length])
            has_braces = (
                node.parent and node.parent.kind == Kind.INITIALISER_LIST and node.parent.type.size == node.type.size
            )
            self._tokens.replace_span(node.span, values if has_braces else f"{{{values}}}")

    def _designated(self, whole: _Aggregate, item: Node) -> _Path:
        tokens, index, indices = self._tokens, item.span.first, iter(item.children)
        path: _Path = []
        while (word := tokens.words[index]) in (".", "["):
            aggregate = self._enter(path, item) if path else whole
            if word == ".":
                names = [member.name for member in aggregate.type.fields]
                position = names.index(name) if (name := tokens.words[index + 1]) in names else None
                index += 2
            else:
                position, end = next(indices).value, tokens.closing(index)
                position, index = None if "..." in tokens.words[index:end] else position, end + 1
            if position is None or position > _MOST_ELEMENTS:
                raise tokens.unsupported(item.span.first, "this designated initialiser", "List the values in order")
            path.append((aggregate, position))
        return path

    def _enter(self, path: _Path, item: Node) -> _Aggregate:
        aggregate, position = path[-1]
        part = aggregate.parts.get(position, _Aggregate(aggregate.part_type(position)))
        if not isinstance(part, _Aggregate):
            raise self._tokens.unsupported(item.span.first, "an initialiser that overrides part of another")
        _store(aggregate, position, part)
        return part

    def _place(self, path: _Path, value: Node) -> None:
        """Where braces are left out, the value goes to the first member that takes it."""
        while path[-1][1] < path[-1][0].length:
            aggregate, position = path[-1]
            type = aggregate.part_type(position)
            is_text = value.kind == Kind.STRING and type.kind == "array" and type.target.kind == "scalar"
            if type.kind not in ("struct", "array") or type.cpp == value.type.cpp or is_text:
                _store(aggregate, position, value.span)
                return
            path.append((self._enter(path, value), 0))
        raise self._tokens[value.span.first].error("the initialiser has more values than its variable holds")

    def finish(self) -> None:
        for node, whole in reversed(self._reordered):  # inner lists first
            text = self._text(node, whole)
            self._tokens.erase(TokenSpan(node.span.first + 1, node.span.last - 1))
            self._tokens.replace_span(node.span, text)

    def _text(self, node: Node, part: "_Aggregate | TokenSpan | None") -> str:
        if not isinstance(part, _Aggregate):
            return self._tokens.text(part) if part else "{}"
        last = max(part.parts)
        if not (part.type.is_union and last):
            return "{" + ", ".join(self._text(node, part.parts.get(position)) for position in range(last + 1)) + "}"
        if not part.type.is_nameable or _is_constant(node):
            what = "an initialiser for a later member of a union that is constant or has no name"
            raise self._tokens.unsupported(node.span.first, what, "Assign to the member")
        member = f"__ocl_union.{cpp_name(part.type.fields[last].name)}"
        self._tokens.headers.add("c_rules.h")
        assignment = f"ocl::assign({member}, {{{self._text(node, part.parts[last])}}})"
        value = f"[&] {{ {part.type.cpp} __ocl_union{{}}; {assignment}; return __ocl_union; }}()"
        is_literal = part.type is node.type and node.parent and node.parent.kind == Kind.COMPOUND_LITERAL
        return f"{{{value}}}" if is_literal else value

    def compound_literal(self, node: Node) -> None:
        """Each is made in a function of its own: in a branch of `?:`, NVRTC does not zero the parts left out."""
        tokens, first = self._tokens, node.span.first
        name, user = TokenSpan(first, tokens.closing(first)), node.user
        if node.type.kind == "vector":
            tokens.replace_span(name, node.type.cpp)
        elif node.type.kind != "array" and user and user.is_implicit:  # only its value is used
            tokens.replace(name.first, "ocl::Literal<")
            tokens.replace(name.last, ">" if _is_constant(node) else "> __ocl_value")
            if not _is_constant(node):
                tokens.wrap(node.span, "([&] { ", "; return __ocl_value; }())")
        else:  # it must outlive its statement, so it gets a variable
            statement = node
            while statement.parent and statement.parent.kind != Kind.BLOCK:
                statement = statement.parent
            if _is_constant(node) or not node.type.is_nameable:
                raise tokens.unsupported(first, "this compound literal", "Declare a variable")
            tokens.headers.add("c_rules.h")
            tokens.precede(statement.span.first, f"{node.type.cpp} __ocl_literal{first}; ")
            tokens.wrap(node.span, f"([&]() -> auto & {{ return ocl::assign(__ocl_literal{first}, {{", "}); }())")
            tokens.replace_span(name, "")
        node.children[:] = node.children[-1:]


def _store(aggregate: _Aggregate, position: int, part: "_Aggregate | TokenSpan") -> None:
    if aggregate.type.is_union:
        aggregate.parts.clear()
    aggregate.parts[position] = part


def _is_constant(node: Node) -> bool:
    """Whether it is part of what initialises a variable in constant memory."""
    while node.parent and node.kind != Kind.VARIABLE:
        node = node.parent
    return node.kind == Kind.VARIABLE and node.type.space == "constant"
