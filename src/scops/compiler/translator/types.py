"""OpenCL types as plain values, with typedefs resolved, and how C++ spells them."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from scops.compiler.translator import libclang
from scops.compiler.translator.libclang import clang, text_of
from scops.compiler.translator.words import cpp_name

Space = Literal["private", "global", "local", "constant"]

UNNAMED_ENUM = "enum __ocl_enum"

_SPACES: dict[int, Space] = {1: "global", 2: "local", 3: "constant"}
# By CXTypeKind: the OpenCL name and the C++ name. `long` has 32 bits on Windows, and `char` has no sign on Arm.
_SCALARS = {
    2: ("void", "void"),
    3: ("bool", "bool"),
    5: ("uchar", "unsigned char"),
    8: ("ushort", "unsigned short"),
    9: ("uint", "unsigned"),
    10: ("ulong", "unsigned long long"),
    13: ("char", "signed char"),
    14: ("char", "signed char"),
    16: ("short", "short"),
    17: ("int", "int"),
    18: ("long", "long long"),
    21: ("float", "float"),
    22: ("double", "double"),
    31: ("half", "ocl::Half"),
    157: ("sampler_t", "unsigned"),
    158: ("event_t", "ocl::Event"),
}
_UNION_CURSOR, _UNEXPOSED = 3, 1
_POINTER, _RECORD, _ENUM, _ARRAYS, _VECTOR, _ATOMIC = 101, 105, 106, (112, 114), 176, 177


class Member(NamedTuple):
    name: str
    type: "ClType"
    offset: int


@dataclass(frozen=True)
class ClType:
    kind: Literal["scalar", "vector", "enum", "struct", "pointer", "array", "other"]
    name: str
    """As OpenCL calls it: "uint", "double2", "struct". An enum has the name of its integer type."""
    cpp: str
    """Without the qualifiers."""
    size: int
    qualifiers: str
    space: Space
    """Where a variable of this type lives. For where a pointer points, see its `element`."""
    element: "ClType | None" = None
    """Of a vector, array or pointer; or the integer type of an enum."""
    length: int = 0
    is_union: bool = False
    access: Any = None
    """Of an image: one of `passing.IMAGE_ACCESSES`."""
    find_fields: Callable[[], list[Member]] = field(default=list, compare=False)

    @functools.cached_property
    def fields(self) -> list[Member]:
        """The members of a struct or union. They are found on demand, because one may point at the struct itself."""
        return self.find_fields()

    def contains(self, kind: str) -> bool:
        """Whether it has that kind or name, or has such an element or member at any depth."""
        parts = [self.target] if self.kind == "array" else [member.type for member in self.fields]
        return kind in (self.kind, self.name) or any(part.contains(kind) for part in parts)

    @functools.cached_property
    def has_narrow_parts(self) -> bool:
        """Whether any number in it has fewer than 32 bits."""
        if self.kind in ("array", "vector"):
            return self.target.has_narrow_parts
        return self.size < 4 if self.kind == "scalar" else any(member.type.has_narrow_parts for member in self.fields)

    @property
    def is_flexible(self) -> bool:
        """Whether it is an array without a length, as the last member of a struct may be."""
        return self.kind == "array" and self.length <= 0

    @property
    def is_nameable(self) -> bool:
        return "(" not in self.cpp and bool(self.cpp)  # clang's name for the rest is "struct (unnamed at ...)"

    @property
    def is_address(self) -> bool:
        """libclang gives a parameter declared as an array its array type, though it is a pointer."""
        return self.kind in ("pointer", "array")

    @property
    def target(self) -> "ClType":
        assert self.element
        return self.element

    @property
    def target_space(self) -> Space | None:
        return self.space if self.kind == "array" else self.target.space if self.kind == "pointer" else None

    @property
    def cpp_value(self) -> str:
        """The C++ type of a value, in which an array is a pointer."""
        return f"{self.target.cpp} {self.qualifiers}*" if self.kind == "array" else self.cpp


class Types:
    """The types of one parse. Each is examined once."""

    def __init__(self) -> None:
        self._known: dict[int, ClType] = {}

    def of(self, handle: libclang.TypeHandle) -> ClType:
        if not handle.identity:  # a static assertion's message has no type, and libclang crashes if asked about it
            return ClType("other", "", "", 0, "", "private")
        if handle.identity not in self._known:
            self._known[handle.identity] = self._examine(clang.getCanonicalType(handle))
        return self._known[handle.identity]

    def _examine(self, handle: libclang.TypeHandle) -> ClType:
        space = _SPACES.get(clang.getAddressSpace(handle), "private")
        qualifiers = "const " if clang.isConstQualifiedType(handle) or space == "constant" else ""
        qualifiers += "volatile " if clang.isVolatileQualifiedType(handle) else ""
        # The name of one of clang's own functions, as in INFINITY, has a type whose size crashes libclang.
        common = (0 if handle.kind == _UNEXPOSED else clang.Type_getSizeOf(handle), qualifiers, space)
        if handle.kind == _ATOMIC:
            handle = clang.getCanonicalType(clang.Type_getValueType(handle))
        if handle.kind in _SCALARS:
            name, cpp = _SCALARS[handle.kind]
            return ClType("scalar", name, cpp, *common)
        if handle.kind == _POINTER:
            element = self.of(clang.getPointeeType(handle))
            return ClType("pointer", "pointer", f"{element.cpp} {element.qualifiers}*", *common, element)
        if handle.kind == _VECTOR or handle.kind in _ARRAYS:
            element, length = self.of(clang.getElementType(handle)), clang.getNumElements(handle)
            if handle.kind == _VECTOR:
                return ClType(
                    "vector", f"{element.name}{length}", f"ocl::Vec<{element.cpp}, {length}>", *common, element, length
                )
            return ClType("array", element.name, f"ocl::Array<{element.cpp}, {length}>", *common, element, length)
        spelling = " ".join(map(cpp_name, text_of(clang.getTypeSpelling(clang.getUnqualifiedType(handle))).split()))
        if handle.kind == _ENUM:
            declaration = clang.getTypeDeclaration(handle)
            element = self.of(clang.getEnumDeclIntegerType(declaration))
            if "(" in spelling:  # casts to it need a name
                spelling = f"{UNNAMED_ENUM}{libclang.offset_of(clang.getCursorLocation(declaration))}"
            return ClType("enum", element.name, spelling, *common, element)
        if handle.kind == _RECORD:
            is_union = clang.getTypeDeclaration(handle).kind == _UNION_CURSOR
            fields = functools.partial(self._fields, handle)
            return ClType("struct", "struct", spelling, *common, is_union=is_union, find_fields=fields)
        if image := re.search(r"(read_only|write_only|read_write) (image\w+)$", spelling):
            return ClType("other", image[2], "ocl::Image", *common, access=image[1])
        return ClType("other", "", "", *common)

    def _fields(self, record: libclang.TypeHandle) -> list[Member]:
        fields = []

        def visit(cursor: libclang.Cursor, _: object) -> int:
            name, type = text_of(clang.getCursorSpelling(cursor)), self.of(clang.getCursorType(cursor))
            fields.append(Member(name, type, clang.Cursor_getOffsetOfField(cursor) // 8))
            return 1  # go on

        clang.Type_visitFields(record, libclang.FieldVisitor(visit), None)
        return fields
