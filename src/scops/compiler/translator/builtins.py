"""Calls of OpenCL's built-in functions, whose bodies are in the headers that library.py names.

clang has chosen the overload, so each argument is cast to the type that it chose and C++ has no choice left to make.
"""

import re

from scops.compiler.translator.library import FUNCTIONS, Function
from scops.compiler.translator.printf import edit_printf
from scops.compiler.translator.syntax import Node
from scops.compiler.translator.tokens import Tokens

LAUNCH = "__ocl_launch"

_USERS_OF_LAUNCH = ("get_global_id", "get_global_offset", "get_work_dim")
_CONSTANTS = ("__builtin_huge_valf", "__builtin_huge_val", "__builtin_nanf")
_CONVERSION = re.compile(r"convert_[a-z]+\d*(_sat)?(?:_(rt[ezpn]))?")
_TRANSFER = re.compile(r"(vload|vstore)(a?)(_half|)(\d*)(?:_(rt[ezpn]))?")
_IMAGE_ACCESS = re.compile(r"(read_image|write_image)(f|i|ui)")


class Builtins:
    def __init__(self, tokens: Tokens, takes_launch: bool) -> None:
        self._tokens, self._takes_launch = tokens, takes_launch

    def call(self, node: Node, name: str) -> None:
        tokens, (callee, *arguments) = self._tokens, node.children
        position = callee.written.span.first
        if name in _CONSTANTS:
            node.children.clear()
            return
        opening = callee.span.last + 1
        for index in {*range(callee.span.first, opening)} - {position}:  # `(max)(a, b)` keeps a macro away
            tokens.replace(index, "")
        del node.children[0]
        if name == "printf":
            edit_printf(tokens, node, position)
            return
        function, (header, form) = self._resolve(node, name, position)
        tokens.headers.add(header)
        if node.type.kind == "vector" and form != "whole":
            sign = "-" if form == "predicate" else ""
            tokens.replace(position, f"ocl::each_lane<{node.type.cpp}>")
            tokens.replace(opening, f"([](auto... x) {{ return {sign}ocl::{function}(x...); }}, ")
        elif name == "upsample":
            tokens.wrap(node.span, f"(({node.type.cpp})", ")")
            tokens.replace(position, "ocl::upsample")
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
            if not saturated and not mode:
                return f"convert<{result.cpp}>", Function("builtins.h", "lanewise")
            choices = f"{result.cpp}, ocl::{mode or 'rtz'}, {str(bool(saturated)).lower()}"
            return f"convert_rounded<{choices}>", Function("saturation.h", "lanewise")
        plain, choices = re.sub("^half_", "", re.sub("^atom_", "atomic_", name)), ""
        if transfer := _TRANSFER.fullmatch(name):
            verb, aligned, half, width, mode = transfer.groups()
            plain, choices = verb + half, width or "1"
            if half:
                choices += f", {4 if aligned and width == '3' else choices}"
                choices += f", ocl::{mode or 'rte'}" if verb == "vstore" else ""
        elif access := _IMAGE_ACCESS.fullmatch(name):
            plain, choices = access[1], {"f": "float", "i": "int", "ui": "unsigned"}[access[2]]
        elif name == "async_work_group_strided_copy":
            choices = str(arguments[0].type.target_space == "local").lower()
        if plain not in FUNCTIONS:
            raise self._tokens.unsupported(position, f"the built-in function '{name}'")
        return f"{plain}<{choices}>" if choices else plain, FUNCTIONS[plain]
