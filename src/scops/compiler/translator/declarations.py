"""Edits to declarations: kernels and their parameters, address spaces of variables, enums."""

import re

from scops.compiler.source import Parameter
from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Span, Tokens
from scops.compiler.translator.words import cpp_name

_GROUP_SIZE = re.compile(r"reqd_work_group_size\((\d+), (\d+), (\d+)\)")


class Declarations:
    """Also collects what the program declares."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self.functions: set[str] = set()
        self.kernels: dict[str, tuple[Parameter, ...]] = {}
        self.group_sizes: dict[str, tuple[int, ...]] = {}
        self.kernel_names: set[str] = set()  # with those that have only a prototype so far

    def function(self, node: Node) -> None:
        name, head = node.name, self._head(node)
        self.functions.add(name)
        if {"kernel", "__kernel"} & {*self._tokens.words[head : node.name_token]}:
            self.kernel_names.add(name)
        if name not in self.kernel_names:
            self._tokens.prefix(head, "__device__")
            return
        if cpp_name(name) != name:
            raise self._tokens.unsupported(head, f"a kernel named '{name}'", "C++ reserves that word: rename it")
        self._tokens.prefix(head, 'extern "C" __global__')
        if size := _GROUP_SIZE.search(node.printed):
            x, y, z = self.group_sizes[name] = tuple(map(int, size.groups()))
            self._tokens.prefix(head, f"SCOPS_GROUP_SIZE({x * y * z})")
        body = next((child for child in node.children if child.kind == Kind.BLOCK), None)
        parameters = tuple(self._parameter(child, body) for child in node.children if child.kind == Kind.PARAMETER)
        if body:
            self.kernels[name] = parameters

    def _parameter(self, node: Node, body: Node | None) -> Parameter:
        type, space = node.type, node.type.target_space
        if space is None or space == "private":
            return Parameter(node.name, "scalar", type.name)
        if space == "local":
            name = cpp_name(node.name)
            self._tokens.replace_span(node.span, f"unsigned __ocl_offset_{name}" if body else "unsigned")
            node.children.clear()
            if body:
                pointer = f" auto {name} = ({type.cpp_value})ocl::local_argument(__ocl_offset_{name});"
                self._tokens.wrap(Span(body.span.first, body.span.first), "", pointer)
        return Parameter(node.name, space, type.target.name)

    def variable(self, node: Node) -> None:
        space = node.type.space
        if space not in ("local", "constant"):
            return
        if space == "constant" and "*" in node.type.cpp:  # NVRTC makes invalid PTX of it
            raise self._tokens.unsupported(node.name_token, "a pointer stored in constant memory", "Store an index")
        siblings = node.parent.children if node.parent else [node]
        variables = [sibling for sibling in siblings if sibling.kind == Kind.VARIABLE]
        if any(variable.type.space != space for variable in variables):
            what = f"one declaration of both a {space} variable and a pointer"
            raise self._tokens.unsupported(node.name_token, what, "Declare them separately")
        head = node.parent.span.first if node.parent else self._head(node)
        if space == "local":
            self._tokens.prefix(head, "__shared__")
        else:
            has_storage = {"static", "extern"} & {*self._tokens.words[head : node.name_token]}
            self._tokens.prefix(head, "__constant__" if has_storage else "static __constant__")

    def enum(self, node: Node) -> None:
        """C's enumerators are ints, even inside their own list, and a variable may hold any int."""
        if node.children:
            brace = self._tokens.words.index("{", node.span.first)
            self._tokens.replace(brace, ": int {")

    def enumerator(self, node: Node) -> None:
        if node.type.name != "int":
            raise self._tokens.unsupported(node.name_token, "an enumerator that does not fit an int", "Use a macro")
        if node.children:
            self._tokens.replace_span(Span(node.name_token + 1, node.span.last), f"= {node.value}")
            node.children.clear()

    def record(self, node: Node) -> None:
        if node.type.size == 0:
            raise self._tokens.unsupported(node.span.first, "an empty struct", "C++ gives it a size: add a member")

    def _head(self, node: Node) -> int:
        """The first token of a declaration. clang's own answer may leave out attributes."""
        head, words = node.span.first, self._tokens.words
        while head and words[head - 1] not in (";", "{", "}") and not words[head - 1].startswith("_Pragma("):
            head -= 1
        return head
