"""Calls of OpenCL's built-in functions, whose bodies are in the headers that library.py names.

clang has chosen the overload, so each argument is cast to the type that it chose and C++ has no choice left to make.
"""

import re

from scops.compiler.translator.library import FUNCTIONS, Function
from scops.compiler.translator.printf import edit_printf
from scops.compiler.translator.syntax import Node
from scops.compiler.translator.tokens import Tokens, TokenSpan

LAUNCH = "__ocl_launch"

_USERS_OF_LAUNCH = ("get_global_id", "get_global_offset", "get_work_dim")
_CONSTANTS = ("__builtin_huge_valf", "__builtin_huge_val", "__builtin_nanf")
_NATIVE = ("__builtin_expect", "__builtin_assume", "__builtin_unreachable")  # every compiler has these
_RENAMED = {  # clang's own functions that mean what one of OpenCL's does
    **{f"__builtin_{name}{size}": name for name in ("clz", "ctz", "popcount") for size in ("", "l")},
    **{
        f"__builtin_{name}{size}": name
        for name in ("ceil", "copysign", "fabs", "floor", "fma", "fmax", "fmin", "rint", "sqrt", "trunc")
        for size in ("", "f")
    },
}
CLANG_BUILTINS = frozenset({*_CONSTANTS, *_NATIVE, *_RENAMED, "__builtin_offsetof", "__builtin_types_compatible_p"})
# Any other function of halves is worked out in floats.
_OWN_HALF_FORMS = re.compile(
    r"convert_.*|v(load|store).*|shuffle2?|(bit)?select|fma|mad|fract|modf|sincos|nan|nextafter|isnormal|.*group.*"
    r"|prefetch"
)
_CONVERSION = re.compile(r"convert_[a-z]+\d*(_sat)?(?:_(rt[ezpn]))?")
_TRANSFER = re.compile(r"(vload|vstore)(a?)(_half|)(\d*)(?:_(rt[ezpn]))?")
_IMAGE_ACCESS = re.compile(r"(read_image|write_image)(f|i|ui|h)")


class Builtins:
    def __init__(self, tokens: Tokens, takes_launch: bool) -> None:
        self._tokens, self._takes_launch = tokens, takes_launch

    def call(self, node: Node, name: str) -> None:
        tokens, (callee, *arguments) = self._tokens, node.children
        if name.startswith("to_"):  # clang makes up a callee for these, which has no place
            place = max(index for index in tokens.find(name) if index < arguments[0].span.first)
            callee.span = callee.written.span = TokenSpan(place, place)
            node.span = TokenSpan(place, tokens.closing(place + 1))
        position = callee.written.span.first
        if name in _CONSTANTS:
            node.children.clear()
            return
        opening = callee.span.last + 1
        for index in {*range(callee.span.first, opening)} - {position}:  # `(max)(a, b)` keeps a macro away
            tokens.replace(index, "")
        del node.children[0]
        if name in _NATIVE:
            return
        if name == "printf":
            edit_printf(tokens, node, position)
            return
        function, (header, form) = self._resolve(node, name, position)
        tokens.headers.add(header)
        has_halves = any(each.type.name.startswith("half") for each in (node, *arguments))
        in_floats = has_halves and not _OWN_HALF_FORMS.fullmatch(name)
        tokens.headers |= {"half.h"} if has_halves else set()
        if node.type.kind == "vector" and form != "whole":
            sign, values = "-" if form == "predicate" else "", "ocl::widened(x)..." if in_floats else "x..."
            tokens.replace(position, f"ocl::each_lane<{node.type.cpp}>")
            tokens.replace(opening, f"([](auto... x) {{ return {sign}ocl::{function}({values}); }}, ")
        elif in_floats:
            tokens.replace(position, f"ocl::in_floats<{node.type.cpp}>")
            tokens.replace(opening, f"([](auto... x) {{ return ocl::{function}(x...); }}, ")
        elif name == "upsample" or name in _RENAMED or name.startswith("to_"):
            tokens.wrap(node.span, f"(({node.type.cpp})", ")")
            tokens.replace(position, f"ocl::{function}")
        else:
            tokens.replace(position, f"ocl::{function}")
        if self._takes_launch and name in _USERS_OF_LAUNCH:
            tokens.replace(node.span.last, f"{', ' if arguments else ''}{LAUNCH})")
        for argument in arguments:
            if argument.type.name != "sampler_t":  # a global one has the span of its initialiser
                tokens.wrap(argument.span, f"({argument.type.cpp_value})(", ")")

    def _resolve(self, node: Node, name: str, position: int) -> tuple[str, Function]:
        """The C++ function, with what the OpenCL name spells out as its template arguments."""
        result, arguments = node.type.element or node.type, node.children
        if conversion := _CONVERSION.fullmatch(name):
            saturated, mode = conversion.groups()
            if mode and result.name == "half":
                return f"to_half<ocl::{mode}>", Function("half.h", "lanewise")
            if not saturated and not mode:
                return f"convert<{result.cpp}>", Function("builtins.h", "lanewise")
            choices = f"{result.cpp}, ocl::{mode or 'rtz'}, {str(bool(saturated)).lower()}"
            function = "convert_half" if arguments[0].type.name.startswith("half") else "convert_rounded"
            return f"{function}<{choices}>", Function("saturation.h", "lanewise")
        plain = _RENAMED.get(name) or re.sub("^half_|_explicit$", "", re.sub("^atom_", "atomic_", name))
        choices = ""
        if transfer := _TRANSFER.fullmatch(name):
            verb, aligned, half, width, mode = transfer.groups()
            plain, choices = verb + half, width or "1"
            if half:
                choices += f", {4 if aligned and width == '3' else choices}"
                choices += f", ocl::{mode or 'rte'}" if verb == "vstore" else ""
        elif access := _IMAGE_ACCESS.fullmatch(name):
            plain, image = access[1], arguments[0].type
            type = {"f": "float", "h": "float", "i": "int", "ui": "unsigned"}[access[2]]
            choices = f"{type}, {image.name[5]}, {int('array' in image.name)}, {int(image.access == 'read_only')}"
        elif name in ("get_image_dim", "get_image_array_size"):
            choices = arguments[0].type.name[5]  # its number of axes
        elif name == "async_work_group_strided_copy":
            choices = str(arguments[0].type.target_space == "local").lower()
        if plain not in FUNCTIONS:
            raise self._tokens.unsupported(position, f"the built-in function '{name}'")
        return f"{plain}<{choices}>" if choices else plain, FUNCTIONS[plain]
