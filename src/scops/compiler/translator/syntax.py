"""Parses OpenCL C with clang, and gives the syntax tree in terms of tokens and plain types."""

import contextlib
import ctypes
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property

from scops.base.errors import CompileError
from scops.compiler.translator import libclang
from scops.compiler.translator.libclang import Cursor, clang, offset_of, place_of, text_of
from scops.compiler.translator.tokens import USE_OPENCL, Tokens, TokenSpan
from scops.compiler.translator.types import ClType, Types

_OPTIONS = ("-x", "cl", "-cl-no-stdinc", "-nostdinc", "-undef", "-ferror-limit=10")
_OPTIONS_FOR_BUILTINS = ("-Xclang", "-fdeclare-opencl-builtins")
_EXTENSION_FUNCTION = re.compile(r"use of undeclared identifier '((sub_group|work_group|intel|amd|arm|qcom)_\w+)'")
_SHOWN = 100  # characters on each side of a fault
_WARNING, _ERROR = 2, 3


class Kind(IntEnum):
    """The values of CXCursorKind that the translator knows."""

    OTHER_DECLARATION, STRUCT, UNION, ENUM, FIELD, ENUMERATOR = 1, 2, 3, 5, 6, 7
    FUNCTION, VARIABLE, PARAMETER, TYPEDEF, STATIC_ASSERT = 8, 9, 10, 20, 602
    OTHER_EXPRESSION, NAME, MEMBER, CALL = 100, 101, 102, 103
    INTEGER, FLOAT, STRING, CHARACTER, BOOLEAN = 106, 107, 109, 110, 130
    PARENTHESES, UNARY, SUBSCRIPT, BINARY, COMPOUND_ASSIGNMENT, CONDITIONAL = 111, 112, 113, 114, 115, 116
    CAST, COMPOUND_LITERAL, INITIALISER_LIST, STATEMENT_EXPRESSION, SIZEOF = 117, 118, 119, 121, 136
    ATTRIBUTED_STATEMENT, LABEL, BLOCK, CASE, DEFAULT, IF, SWITCH, WHILE, DO, FOR, GOTO = range(200, 211)
    CONTINUE, BREAK, RETURN, ASM, EMPTY_STATEMENT, DECLARATIONS = 212, 213, 214, 215, 230, 231


_REFERENCES, _CODE, _ATTRIBUTES = range(40, 100), range(100, 400), range(400, 500)


class Node:
    """Each property costs calls to libclang, so it is fetched on demand and kept."""

    def __init__(self, unit: "Unit", cursor: Cursor, parent: "Node | None") -> None:
        self._unit, self.cursor, self.parent = unit, cursor, parent
        self.kind: int = cursor.kind
        self.children: list[Node] = []

    @cached_property
    def type(self) -> ClType:
        return self._unit.types.of(clang.getCursorType(self.cursor))

    @cached_property
    def _extent(self) -> libclang.Range:
        extent: libclang.Range = clang.getCursorExtent(self.cursor)
        return extent

    @cached_property
    def span(self) -> TokenSpan:
        start, end = clang.getRangeStart(self._extent), clang.getRangeEnd(self._extent)
        return self._unit.tokens.span(offset_of(start), offset_of(end))

    @cached_property
    def is_implicit(self) -> bool:
        """Whether this is a conversion of its one child that the source does not spell out."""
        if self.kind != Kind.OTHER_EXPRESSION or len(self.children) != 1:
            return False
        mine, childs = self._extent, self.children[0]._extent
        return bool(mine.start == childs.start and mine.end == childs.end)

    @property
    def written(self) -> "Node":
        """This expression without the implicit conversions and parentheses around it."""
        node = self
        while node.is_implicit or node.kind == Kind.PARENTHESES:
            node = node.children[0]
        return node

    @property
    def user(self) -> "Node | None":
        """What this expression is an operand of, beyond any parentheses."""
        node = self.parent
        while node and node.kind == Kind.PARENTHESES:
            node = node.parent
        return node

    @property
    def name(self) -> str:
        return text_of(clang.getCursorSpelling(self.cursor))

    @property
    def identity(self) -> int:
        """Equal for all declarations of one thing, and for each name that refers to it."""
        return int(clang.getCanonicalCursor(clang.getCursorReferenced(self.cursor)).declaration or 0)

    @property
    def name_token(self) -> int:
        return self._unit.tokens.at(offset_of(clang.getCursorLocation(self.cursor)))

    @property
    def value(self) -> int | None:
        """The value of an enumerator, or of a constant integer expression."""
        if self.kind == Kind.ENUMERATOR:
            return int(clang.getEnumConstantDeclValue(self.cursor))
        if not (result := clang.Cursor_Evaluate(self.cursor)):
            return None
        value = clang.EvalResult_getAsLongLong(result) if clang.EvalResult_getKind(result) == 1 else None
        clang.EvalResult_dispose(result)
        return value

    @property
    def printed(self) -> str:
        """A declaration as clang understood it, whatever its spacing, macros and place."""
        return text_of(clang.getCursorPrettyPrinted(self.cursor, None))


def walk(nodes: list[Node]) -> Iterator[Node]:
    """Each node before those below it."""
    pending = nodes[::-1]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


class Unit:
    """One parsed text. Its nodes are valid inside `parse` only."""

    def __init__(self, handle: int, tokens: Tokens) -> None:
        self._handle, self.tokens = handle, tokens
        self.types = Types()

    def diagnostics(self, severities: range) -> list[str]:
        """The messages, each with its file and line, and that line with its macros expanded."""
        messages = []
        for number in range(clang.getNumDiagnostics(self._handle)):
            diagnostic = clang.getDiagnostic(self._handle, number)
            if (severity := clang.getDiagnosticSeverity(diagnostic)) in severities:
                location = clang.getDiagnosticLocation(diagnostic)
                text, at = self.tokens.original, offset_of(location)
                before, after = text[max(at - _SHOWN, 0) : at], text[at : at + _SHOWN]
                line = (before.rpartition(b"\n")[2] + after.partition(b"\n")[0]).decode(errors="replace").strip()
                level = "warning" if severity == _WARNING else "error"
                problem = text_of(clang.getDiagnosticSpelling(diagnostic))
                if extension := _EXTENSION_FUNCTION.match(problem):
                    problem += f". scops cannot translate an extension that has '{extension[1]}' to CUDA. {USE_OPENCL}"
                if location.position:  # "too many errors" has no place
                    messages.append(f"{place_of(location)}: {level}: {problem}\n    {line}")
                elif not messages:
                    messages.append(f"{level}: {problem}")
            clang.disposeDiagnostic(diagnostic)
        return messages

    @property
    def warnings(self) -> list[str]:
        return self.diagnostics(range(_WARNING, _ERROR))

    def declarations(self) -> list[Node]:
        """The top level, with everything below it."""
        top: list[Node] = []
        nodes: dict[int, Node] = {}

        def visit(cursor: Cursor, above: Cursor, _: object) -> int:
            kind = cursor.kind
            identity = cursor.statement if kind in _CODE else cursor.declaration
            if kind in _REFERENCES or kind in _ATTRIBUTES:
                return libclang.SKIP_CHILDREN
            parent = nodes.get(above.statement if above.kind in _CODE else above.declaration)
            if identity in nodes:  # a typedef shows its struct again, and a case's value is its own child
                return libclang.VISIT_CHILDREN if nodes[identity] is parent else libclang.SKIP_CHILDREN
            nodes[identity] = node = Node(self, cursor, parent)
            (parent.children if parent else top).append(node)
            return libclang.VISIT_CHILDREN

        clang.visitChildren(clang.getTranslationUnitCursor(self._handle), libclang.Visitor(visit), None)
        return top


@contextlib.contextmanager
def parse(tokens: Tokens, flags: Sequence[str]) -> Iterator[Unit]:
    """Raises CompileError with clang's messages if the tokens are not valid OpenCL C."""
    file = libclang.UnsavedFile(b"program.cl", tokens.original, len(tokens.original))
    words = [word.encode() for word in (*_OPTIONS, *_OPTIONS_FOR_BUILTINS, *flags)]
    options = (ctypes.c_char_p * len(words))(*words)
    handle = clang.parseTranslationUnit(clang.index, file.name, options, len(options), ctypes.byref(file), 1, 0)
    if not handle:
        raise CompileError("libclang could not parse the source. scops needs libclang 18 or later")
    try:
        unit = Unit(handle, tokens)
        if errors := unit.diagnostics(range(_ERROR, _ERROR + 2)):
            raise CompileError("\n".join(errors))
        yield unit
    finally:
        clang.disposeTranslationUnit(handle)
