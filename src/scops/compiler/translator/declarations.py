"""Edits to the declarations of functions and types, and to calls of the program's own functions."""

import re
from collections.abc import Sized

from scops.compiler.passing import kernel_symbol, usual_code
from scops.compiler.source import Parameter
from scops.compiler.translator import layout
from scops.compiler.translator.builtins import LAUNCH
from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Tokens, TokenSpan
from scops.compiler.translator.types import UNNAMED_ENUM, ClType
from scops.compiler.translator.words import ATTRIBUTE_KEYWORDS, cpp_name

_GROUP_SIZE = re.compile(r"reqd_work_group_size\((\d+), (\d+), (\d+)\)")
_QUALIFIERS = {
    "const",
    "volatile",
    *(f"{mark}{space}" for mark in ("", "__") for space in ("global", "local", "constant")),
}


class Declarations:
    """Translates declarations, and collects what the program declares."""

    def __init__(
        self, tokens: Tokens, takes_launch: bool, variant: tuple[str, tuple[int, ...]] | None, tiles: bool
    ) -> None:
        self._tiles = tiles
        self._tokens, self._takes_launch, self._variant = tokens, takes_launch, variant
        self.formats: dict[str, set[int]] = {"READ": set(), "WRITE": set()}  # of the kernels' images
        self._functions: dict[int, str] = {}  # the C++ name of each, by identity
        self._enumerators: dict[int, str] = {}  # the value of each that C++ would give another type, by identity
        self.kernels: dict[str, tuple[Parameter, ...]] = {}
        self.group_sizes: dict[str, tuple[int, ...]] = {}
        self._defined: set[str] = set()
        self._first_calls: dict[str, int] = {}
        self._kernel_names: set[str] = set()  # with those that have only a prototype so far
        self._nested: list[tuple[Node, int]] = []  # each with the declaration that it lies in

    def function(self, node: Node) -> None:
        tokens, name, head = self._tokens, node.name, self._tokens.head(node.span.first)
        # Overloads that differ in an address space are the same to C++, which also has other rules for choosing.
        is_overload = tokens.mentions("overloadable") and "((overloadable))" in node.printed.partition("{")[0]
        own = f"__ocl_overload{len(self._functions)}_{name}" if is_overload else cpp_name(name)
        own = self._functions.setdefault(node.identity, own)
        if {"kernel", "__kernel"} & {*tokens.words[head : node.name_token]}:
            self._kernel_names.add(name)
        parameters = [child for child in node.children if child.kind == Kind.PARAMETER]
        opening = tokens.words.index("(", node.name_token)
        closing = tokens.closing(opening)
        if parameters and parameters[0].name_token > closing:
            raise tokens.unsupported(node.name_token, f"the old-style (K&R) definition of '{name}'")
        if self._takes_launch:
            tokens.replace_span(
                TokenSpan(closing if parameters else opening + 1, closing), self._launch(parameters, True)
            )
        body = next((child for child in node.children if child.kind == Kind.BLOCK), None)
        if body:
            self._defined.add(own)
        if name not in self._kernel_names:
            tokens.prefix(head, "__device__")
            tokens.replace(node.name_token, own)
            return
        specifiers = 'extern "C" __global__'
        if size := _GROUP_SIZE.search(node.printed):
            x, y, z = self.group_sizes[name] = tuple(map(int, size.groups()))
            specifiers += f" SCOPS_GROUP_SIZE({x * y * z})"
        is_wanted = not self._variant or self._variant[0] == name
        if body and is_wanted:
            self.kernels[name] = tuple(map(_described, parameters))
        values = self._values(parameters) if is_wanted else []
        if is_wanted and not self._is_called(name):
            tokens.prefix(head, specifiers)
            tokens.replace(node.name_token, kernel_symbol(name))
            for parameter, (given, value) in zip(parameters, values, strict=True):
                self._replace_parameter(parameter, given, value, body)
            return
        tokens.prefix(head, "__device__")
        tokens.replace(node.name_token, f"__ocl_called_{name}")
        if body and is_wanted:
            tokens.wrap(body.span, "", f" {specifiers} {self._entry(name, values)}")

    def declares(self, callee: Node) -> bool:
        return callee.identity in self._functions

    def call(self, node: Node, name: str) -> None:
        callee = node.children[0].written
        position, own = callee.span.first, self._functions[callee.identity]
        self._first_calls.setdefault(own, position)
        self._tokens.replace(position, f"__ocl_called_{name}" if name in self._kernel_names else own)
        if self._takes_launch:
            self._tokens.replace(node.span.last, self._launch(node.children[1:], False))

    def undefined(self) -> dict[str, str]:
        """The value of `Translation.undefined`."""
        refusals = {}
        for own, position in self._first_calls.items():
            if own not in self._defined:
                name = self._tokens.words[position]
                error = self._tokens[position].error(f"the function '{name}' is declared and called, but not defined")
                refusals[f"__ocl_called_{name}" if name in self._kernel_names else own] = str(error)
        return refusals

    def _launch(self, earlier: Sized, is_declared: bool) -> str:
        """The end of a list of parameters or arguments."""
        if not self._takes_launch:
            return ")"
        return f"{', ' if earlier else ''}{'ocl::Launch ' if is_declared else ''}{LAUNCH})"

    def _is_called(self, kernel: str) -> bool:
        tokens = self._tokens
        return any(tokens.words[index + 1] in "()" and tokens.is_in_braces(index) for index in tokens.find(kernel))

    def _values(self, parameters: list[Node]) -> list[tuple[str, str]]:
        """For each of a kernel's parameters, the type that the host gives, and the value that OpenCL means by `@`."""
        codes, values = iter(self._variant[1] if self._variant else ()), []
        for type in (parameter.type for parameter in parameters):
            if type.name == "sampler_t":
                values.append(("unsigned", f"ocl::known(@, {next(codes, usual_code('sampler'))})"))
            elif type.access:
                code = next(codes, usual_code(type.access, type.name, self._tiles))
                for use, formats in self.formats.items():
                    formats |= {code} if use.lower() in type.access else set()
                values.append((type.cpp, f"ocl::with_format(@, {code})"))
            elif type.target_space == "local":
                values.append(("unsigned", f"({type.cpp_value})ocl::local_argument(@)"))
            else:
                values.append((type.cpp_value, "@"))
        return values

    def _entry(self, name: str, values: list[tuple[str, str]]) -> str:
        """CUDA cannot call a kernel, so one that is called is a function, and this is the kernel that calls it."""
        declared = ", ".join(f"{given} a{number}" for number, (given, _) in enumerate(values))
        passed = ", ".join(value.replace("@", f"a{number}") for number, (_, value) in enumerate(values))
        call = f"__ocl_called_{name}({passed}{self._launch(values, False)}"
        return f"void {kernel_symbol(name)}({declared}{self._launch(values, True)} {{ {call}; }}"

    def _replace_parameter(self, parameter: Node, given: str, value: str, body: Node | None) -> None:
        if value != "@":
            name = cpp_name(parameter.name)
            self._tokens.replace_span(parameter.span, f"{given} __ocl_given_{name}" if body else given)
            parameter.children.clear()
            if body:
                variable = f" auto {name} = {value.replace('@', f'__ocl_given_{name}')};"
                self._tokens.wrap(TokenSpan(body.span.first, body.span.first), "", variable)

    def enum(self, node: Node) -> None:
        """C's enumerators are ints, even inside their own list, and a variable may hold any int."""
        if node.children:
            layout.enum(self._tokens, node)
            brace = self._tokens.words.index("{", node.span.first)
            self._tokens.replace(brace, f": {_underlying(node)} {{")
            if node.type.cpp.startswith(UNNAMED_ENUM):
                self._tokens.replace(node.span.first, node.type.cpp)
            self._note_if_nested(node)

    def enumerator(self, node: Node) -> None:
        assert node.parent
        underlying, value = _underlying(node.parent), node.value or 0
        if node.type.name == "uint":  # libclang gives every value a sign
            value %= 2**32
        if underlying != "int":
            self._enumerators[node.identity] = f"(({node.type.cpp}){value}ULL)"
        if node.children:
            text = f"= {value}" if underlying == "int" else f"= ({underlying}){value}ULL"
            self._tokens.replace_span(TokenSpan(node.name_token + 1, node.span.last), text)
            node.children.clear()

    def name(self, node: Node) -> None:
        if self._enumerators and (value := self._enumerators.get(node.identity)):
            self._tokens.replace(node.span.first, value)

    def record(self, node: Node) -> None:
        if node.children and self._tokens.words[node.span.first + 1].isidentifier():
            self._note_if_nested(node)
        if node.type.size == 0:
            raise self._tokens.unsupported(node.span.first, "an empty struct", "C++ gives it a size: add a member")
        self._qualify_hidden_types(node)
        layout.record(self._tokens, node)

    def _qualify_hidden_types(self, record: Node) -> None:
        """In C++ a member hides a type of the same name from the members after it."""
        words, members = self._tokens.words, [child for child in record.children if child.kind == Kind.FIELD]
        places = {member.name: member.name_token for member in members}
        for member in members:
            first = next(index for index in range(member.span.first, len(words)) if words[index] not in _QUALIFIERS)
            if places.get(words[first], first) < first:
                self._tokens.replace(first, f"program::{cpp_name(words[first])}")

    def _note_if_nested(self, node: Node) -> None:
        outermost = node
        while outermost.parent and outermost.parent.kind in (Kind.STRUCT, Kind.UNION, Kind.FIELD):
            outermost = outermost.parent
        first, last = node.span
        has_attributes = any(self._tokens.words[index + 1] in ATTRIBUTE_KEYWORDS for index in (first, last))
        if outermost is not node and not has_attributes:
            self._nested.append((node, self._tokens.head(outermost.span.first)))

    def finish(self) -> None:
        """In C a struct is no scope, so the types that are defined inside one move in front of it."""
        tokens = self._tokens
        for node, head in sorted(self._nested, key=lambda pair: pair[0].span.last):
            first, last = node.span
            tokens.precede(head, f"{tokens.text(node.span)}; ")
            tokens.erase(node.span)
            tokens.replace(first, "" if tokens.words[last + 1] == ";" else node.type.cpp)


def _underlying(enum: Node) -> str:
    """The C++ type that holds an enum's values. As an extension, they need not fit an int."""
    is_plain = enum.type.size == 4 and all(child.type.name == "int" for child in enum.children)
    return "int" if is_plain else enum.type.target.cpp


def _described(node: Node) -> Parameter:
    type, space = node.type, node.type.target_space
    if type.access:
        return Parameter(node.name, type.access, type.name)
    if type.name == "sampler_t":
        return Parameter(node.name, "sampler", type.name)
    if space is None or space == "private":
        return Parameter(node.name, "scalar", type.name, *_layout(type))
    return Parameter(node.name, space, type.target.name, *_layout(type.target))


def _layout(type: ClType) -> tuple[int, list[tuple[str, int, str]]]:
    if type.kind != "struct" or type.size < 0:  # a pointer's struct may be incomplete
        return 0, []
    return type.size, [(member.name, member.offset, member.type.name) for member in type.fields]
