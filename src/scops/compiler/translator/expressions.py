"""Edits to the expressions that mean one thing in OpenCL C and another, or nothing, in C++."""

from scops.compiler.translator.libclang import clang
from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Tokens, TokenSpan
from scops.compiler.translator.types import ClType

# Values of CXBinaryOperatorKind and CXUnaryOperatorKind.
_SHIFTS, _ASSIGNMENTS, _INCREMENTS = (8, 9, 28, 29), range(22, 33), range(1, 5)
_ADD_AND_SUBTRACT, _ASSIGN, _DEREFERENCE = (6, 7), 22, 6
_MOST_WORD_BYTES = 512  # each word is an instruction


class Expressions:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def other(self, node: Node) -> None:
        """libclang has one kind for implicit conversions, swizzles, `as_T` and whatever else it has no name for."""
        if node.is_implicit:
            self._implicit_conversion(node)
        elif self._tokens.words[node.span.last - 1] in (".", "->") and len(node.children) == 1:
            self._swizzle(node)
        elif self._tokens.words[node.span.first] == "__builtin_astype":
            self._reinterpretation(node)
        elif node.type.name != "sampler_t":  # clang shows a global sampler's initialiser in place of its name
            self.refuse(node)

    def refuse(self, node: Node) -> None:
        first, last = node.span
        raise self._tokens.unsupported(first, f"'{' '.join(self._tokens.words[first : last + 1][:12])}'")

    def _implicit_conversion(self, node: Node) -> None:
        """Spells out the conversions that C++ forbids or does differently. Vectors convert from scalars themselves."""
        old, new = node.children[0].type, node.type
        if node.children[0].written.kind == Kind.STRING and new.kind == "pointer":  # C++'s char is a third type
            self._tokens.wrap(node.span, f"(({new.cpp})", ")")
            return
        if old.cpp == new.cpp:
            self._load(node, node.children[0].written)
            return
        if new.kind == "vector":
            self._check_splat(node)
        elif old.is_address and new.is_address:
            if old.target.cpp != new.target.cpp or _target_qualifiers(old) - _target_qualifiers(new):
                self._tokens.wrap(node.span, f"(({new.cpp_value})(", "))")
        elif (
            "enum" in (old.kind, new.kind)
            or "half" in (old.name, new.name)
            or (new.kind == "scalar" and _is_list_item(node))
        ):
            self._tokens.wrap(node.span, f"(({new.cpp}){_as_integer(old)}(", "))")

    def _load(self, node: Node, place: Node) -> None:
        if _is_volatile_record(place.type):
            self._tokens.headers.add("c_rules.h")
            self._tokens.wrap(node.span, "ocl::load_volatile(", ")")
        elif self._loads_narrow_parts(place):
            self._tokens.wrap(node.span, "ocl::load_words(", ")")
        elif place.kind == Kind.MEMBER and place.type.kind == "vector" and self._tokens.packs:
            self._tokens.wrap(node.span, f"(({place.type.cpp})", ")")

    def _loads_narrow_parts(self, place: Node) -> bool:
        """Whether it is a struct or vector in memory that has parts of 8 or 16 bits. See `load_words` in vector.h."""
        type = place.type
        if type.kind not in ("struct", "vector") or type.size > _MOST_WORD_BYTES or not type.has_narrow_parts:
            return False
        if "volatile" in type.qualifiers or (self._tokens.packs and place.kind != Kind.UNARY):
            return False  # a reference to it would lose the qualifier, or be taken for aligned
        if place.kind == Kind.UNARY:
            return bool(clang.getCursorUnaryOperatorKind(place.cursor) == _DEREFERENCE)
        return place.kind in (Kind.SUBSCRIPT, Kind.MEMBER) or (place.kind == Kind.NAME and type.space == "local")

    def _check_splat(self, node: Node) -> None:
        if node.children[-1].written.type.name == "bool":  # clang gives 1 in some places and -1 in others
            raise self._tokens.unsupported(node.span.first, "a bool used as a vector", "Cast it to a number first")

    def cast(self, node: Node) -> None:
        operand = node.children[-1]
        old, new = operand.type, node.type
        if new.kind == "vector":
            self._check_splat(node)
            self._tokens.wrap(node.span, "(", ")")  # `(int2)(a).x` takes x of the result
        elif old.is_address and new.kind == "scalar" and new.name not in ("void", "bool"):
            self._tokens.wrap(operand.span, f"ocl::{'local_' if old.target_space == 'local' else ''}address(", ")")
        elif new.target_space == "local" and not old.is_address and operand.value != 0:
            self._tokens.wrap(operand.span, "ocl::local_pointer(", ")")
        elif old.kind == "enum":
            self._tokens.wrap(operand.span, f"{_as_integer(old)}(", ")")

    def asm(self, node: Node) -> None:
        """PTX takes a local pointer as OpenCL has it: an address within local memory."""
        for operand in node.children:
            if operand.type.target_space == "local":
                self._tokens.wrap(operand.span, "ocl::local_address(", ")")

    def _reinterpretation(self, node: Node) -> None:
        operand, (first, last) = node.children[-1], node.span
        self._tokens.replace(first, f"ocl::as<{node.type.cpp}, {operand.type.cpp_value}>")
        self._tokens.replace_span(TokenSpan(operand.span.last + 1, last), ")")

    def unary(self, node: Node) -> None:
        operator, operand = clang.getCursorUnaryOperatorKind(node.cursor), node.children[0]
        if operator in _INCREMENTS:
            self._update(operand)
        elif operator == _DEREFERENCE and self._may_be_packed_array(operand):
            self._tokens.replace(node.span.first, "")
            self._tokens.wrap(operand.span, "(", ")[0]")

    def member(self, node: Node) -> None:
        arrow = node.span.last - 1
        if node.type.is_flexible:  # layout.py has made it a function
            self._tokens.wrap(node.span, "", "()")
        if self._tokens.words[arrow] == "->" and node.children and self._may_be_packed_array(node.children[0]):
            self._tokens.replace(arrow, "[0].")

    def _may_be_packed_array(self, node: Node) -> bool:
        """NVRTC knows that such an array may be misaligned only where it is indexed."""
        return self._tokens.packs and node.written.type.kind == "array"

    def compound_assignment(self, node: Node) -> None:
        self._update(node.children[0])
        self.binary(node)

    def _update(self, target: Node) -> None:
        """C++ has no `++` or `+=` for these."""
        type = target.type
        if _points_at_void(type):
            self._tokens.wrap(target.span, f"((char {type.target.qualifiers}*&)(", "))")
        if type.kind == "enum" and self._tokens.packs and target.written.kind != Kind.NAME:
            what = "an update of an enum that may lie in a packed struct"  # a reference to it would be misaligned
            raise self._tokens.unsupported(target.span.first, what, "Assign the new value")
        is_volatile = type.kind == "vector" and "volatile" in type.qualifiers and not self._is_swizzle(target.written)
        if (
            type.kind == "enum"
            or is_volatile
            or (type.name == "bool" and target.user and target.user.kind == Kind.UNARY)
        ):
            number = type.cpp if is_volatile else (type.element.cpp if type.element else "int")
            self._tokens.headers.add("c_rules.h")
            self._tokens.wrap(target.span, f"ocl::update<{number}>(", ")")

    def binary(self, node: Node) -> None:
        operator, (left, right) = clang.getCursorBinaryOperatorKind(node.cursor), node.children
        if operator in _SHIFTS and left.type.kind != "vector":  # OpenCL takes the count modulo the width
            self._tokens.wrap(right.span, "((", f") & {63 if left.type.size == 8 else 31})")
        elif operator in _ADD_AND_SUBTRACT:
            for operand in node.children:
                if _points_at_void(operand.type):
                    self._tokens.wrap(operand.span, f"((char {operand.type.target.qualifiers}*)(", "))")
        elif operator == _ASSIGN and _is_volatile_record(left.type):
            self._tokens.headers.add("c_rules.h")
            self._tokens.wrap(node.span, "ocl::store_volatile(", ")")
            self._tokens.replace(left.span.last + 1, ",")

    def conditional(self, node: Node) -> None:
        condition, chosen, _ = node.children
        if condition.type.kind == "vector":
            self._tokens.wrap(node.span, f"ocl::choose<{node.type.cpp}>((", "))")
            self._tokens.replace(condition.span.last + 1, "), (")
            self._tokens.replace(chosen.span.last + 1, "), (")

    def sizeof(self, node: Node) -> None:
        """Handles `sizeof`, `vec_step` and `__alignof`.

        C++ would give another size to `a < b`, `'a'` and `c ? ch : ch`.
        """
        self._constant(node, f"{node.value}{'ULL' if node.type.size == 8 else ''}")

    def character(self, node: Node) -> None:
        self._constant(node, f"({node.value})")

    def _constant(self, node: Node, text: str) -> None:
        self._tokens.replace_span(node.span, text)
        node.children.clear()

    def _swizzle(self, node: Node) -> None:
        """A chain such as `v.hi.x` becomes one selection from `v`, so that it can be assigned to."""
        last, base = node.span.last, node.children[0]
        lanes = _lanes(self._tokens.words[last], base.type)
        dot = self._tokens.words[last - 1]
        while self._is_swizzle(inner := base.written):
            base, end = inner.children[0], inner.span.last
            inner_lanes = _lanes(self._tokens.words[end], base.type)
            lanes = [inner_lanes[min(lane, len(inner_lanes) - 1)] for lane in lanes]  # .hi of three has a spare lane
            self._tokens.replace_span(TokenSpan(end - 1, end), "[0]" if base.type.is_address else "")
            node.children[:] = [base]
        numbers = ", ".join(map(str, lanes))
        selection = f"s[{numbers}]" if len(lanes) == 1 else f"{'part' if _is_written(node) else 'get'}<{numbers}>()"
        self._tokens.replace_span(TokenSpan(last - 1, last), dot + selection)

    def _is_swizzle(self, node: Node) -> bool:
        return node.kind == Kind.OTHER_EXPRESSION and self._tokens.words[node.span.last - 1] in (".", "->")


def _lanes(selector: str, base: ClType) -> list[int]:
    length = (base.target if base.is_address else base).length
    every = list(range(4 if length == 3 else length))
    middle = len(every) // 2
    halves = {"lo": every[:middle], "hi": every[middle:], "even": every[::2], "odd": every[1::2]}
    if selector in halves:
        return halves[selector]
    if selector[0] in "sS":
        return [int(digit, 16) for digit in selector[1:]]
    return ["xyzwrgba".index(letter) % 4 for letter in selector]


def _is_written(node: Node) -> bool:
    user = node.user
    if user and user.kind == Kind.UNARY:
        return clang.getCursorUnaryOperatorKind(user.cursor) in _INCREMENTS
    is_assignment = user is not None and clang.getCursorBinaryOperatorKind(user.cursor) in _ASSIGNMENTS
    return bool(user and is_assignment and user.children[0].written is node)


def _target_qualifiers(address: ClType) -> set[str]:
    return set((address if address.kind == "array" else address.target).qualifiers.split())


def _points_at_void(type: ClType) -> bool:
    return type.kind == "pointer" and type.target.name == "void"


def _is_volatile_record(type: ClType) -> bool:
    return type.kind == "struct" and "volatile" in type.qualifiers


def _is_list_item(node: Node) -> bool:
    """C++ forbids narrowing between braces."""
    return bool(node.parent and node.parent.kind == Kind.INITIALISER_LIST and node.parent.type.kind != "vector")


def _as_integer(type: ClType) -> str:
    """The cast that gives an enum the sign it has in C."""
    return f"({type.target.cpp})" if type.kind == "enum" else ""
