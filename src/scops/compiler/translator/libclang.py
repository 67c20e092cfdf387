"""The functions of libclang that the translator calls.

They are bound here because the wrappers of `clang.cindex` cost several times as much for each node.
"""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int, c_longlong, c_uint, c_ulong, c_void_p
from typing import Any


class Cursor(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("extra", c_int),
        ("declaration", c_void_p),
        ("statement", c_void_p),
        ("unit", c_void_p),
    )


class TypeHandle(ctypes.Structure):
    _fields_ = (("kind", c_int), ("identity", c_void_p), ("unit", c_void_p))


class Location(ctypes.Structure):
    _fields_ = (("pointers", c_void_p * 2), ("position", c_uint))


class Range(ctypes.Structure):
    _fields_ = (("pointers", c_void_p * 2), ("start", c_uint), ("end", c_uint))


class String(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("flags", c_uint))


class UnsavedFile(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("content", c_char_p), ("length", c_ulong))


Visitor = ctypes.CFUNCTYPE(c_int, Cursor, Cursor, c_void_p)
FieldVisitor = ctypes.CFUNCTYPE(c_int, Cursor, c_void_p)
SKIP_CHILDREN, VISIT_CHILDREN = 1, 2

_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "createIndex": (c_void_p, c_int, c_int),
    "toggleCrashRecovery": (None, c_uint),
    "parseTranslationUnit": (c_void_p, c_void_p, c_char_p, POINTER(c_char_p), c_int, c_void_p, c_uint, c_uint),
    "disposeTranslationUnit": (None, c_void_p),
    "getCString": (c_char_p, String),
    "disposeString": (None, String),
    "getNumDiagnostics": (c_uint, c_void_p),
    "getDiagnostic": (c_void_p, c_void_p, c_uint),
    "getDiagnosticSeverity": (c_int, c_void_p),
    "getDiagnosticSpelling": (String, c_void_p),
    "getDiagnosticLocation": (Location, c_void_p),
    "disposeDiagnostic": (None, c_void_p),
    "getPresumedLocation": (None, Location, POINTER(String), POINTER(c_uint), c_void_p),
    "getExpansionLocation": (None, Location, c_void_p, c_void_p, c_void_p, POINTER(c_uint)),
    "getRangeStart": (Location, Range),
    "getRangeEnd": (Location, Range),
    "getTranslationUnitCursor": (Cursor, c_void_p),
    "visitChildren": (c_uint, Cursor, Visitor, c_void_p),
    "getCursorExtent": (Range, Cursor),
    "getCursorLocation": (Location, Cursor),
    "getCursorReferenced": (Cursor, Cursor),
    "getCanonicalCursor": (Cursor, Cursor),
    "getCursorSpelling": (String, Cursor),
    "getCursorPrettyPrinted": (String, Cursor, c_void_p),
    "getCursorType": (TypeHandle, Cursor),
    "getCursorBinaryOperatorKind": (c_int, Cursor),
    "getCursorUnaryOperatorKind": (c_int, Cursor),
    "Cursor_getOffsetOfField": (c_longlong, Cursor),
    "getEnumConstantDeclValue": (c_longlong, Cursor),
    "getEnumDeclIntegerType": (TypeHandle, Cursor),
    "Cursor_Evaluate": (c_void_p, Cursor),
    "EvalResult_getKind": (c_int, c_void_p),
    "EvalResult_getAsLongLong": (c_longlong, c_void_p),
    "EvalResult_dispose": (None, c_void_p),
    "getCanonicalType": (TypeHandle, TypeHandle),
    "getUnqualifiedType": (TypeHandle, TypeHandle),
    "getTypeSpelling": (String, TypeHandle),
    "getTypeDeclaration": (Cursor, TypeHandle),
    "getPointeeType": (TypeHandle, TypeHandle),
    "getElementType": (TypeHandle, TypeHandle),
    "getNumElements": (c_longlong, TypeHandle),
    "getAddressSpace": (c_uint, TypeHandle),
    "isConstQualifiedType": (c_uint, TypeHandle),
    "isVolatileQualifiedType": (c_uint, TypeHandle),
    "Type_visitFields": (c_uint, TypeHandle, FieldVisitor, c_void_p),
    "Type_getValueType": (TypeHandle, TypeHandle),
    "Type_getAlignOf": (c_longlong, TypeHandle),
    "Type_getSizeOf": (c_longlong, TypeHandle),
}


class _Library:
    """`clang.getCursorType` is `clang_getCursorType`. The library is loaded at the first call."""

    @functools.cached_property
    def _handle(self) -> ctypes.CDLL:
        from clang.cindex import conf

        return ctypes.CDLL(conf.get_filename())

    @functools.cached_property
    def index(self) -> int:
        index: int = self.createIndex(0, 0)
        self.toggleCrashRecovery(0)  # or it takes over the signals that CPU OpenCL drivers rely on
        return index

    def __getattr__(self, name: str) -> Any:
        result, *arguments = _SIGNATURES[name]
        function = getattr(self._handle, f"clang_{name}")
        function.restype, function.argtypes = result, arguments
        setattr(self, name, function)
        return function


clang = _Library()


def text_of(string: String) -> str:
    """Takes over a string that libclang returned."""
    text = (clang.getCString(string) or b"").decode(errors="replace")
    clang.disposeString(string)
    return text


def offset_of(location: Location) -> int:
    offset = c_uint()
    clang.getExpansionLocation(location, None, None, None, offset)
    return offset.value


def place_of(location: Location) -> str:
    """`file:line`, as #line directives have it."""
    file, line = String(), c_uint()
    clang.getPresumedLocation(location, file, line, None)
    return f"{text_of(file)}:{line.value}"
