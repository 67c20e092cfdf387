"""Calls of OpenCL's built-in functions, whose bodies are in include/builtins.h.

clang has chosen the overload, so each argument is cast to the type that it chose and C++ has no choice left to make.
"""

import re

from scops.compiler.translator.syntax import Node
from scops.compiler.translator.tokens import Tokens


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


LANEWISE = _names(
    """abs clamp clz mad24 mad_hi max min mul24 mul_hi popcount rotate
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi erf erfc exp exp10 exp2 expm1 fabs fdim
    floor fma fmax fmin fmod hypot ldexp log log10 log1p log2 mad mix pow powr remainder rint round rsqrt sin sinh
    sinpi sqrt tan tanh trunc
    native_cos native_divide native_exp native_log native_recip native_rsqrt native_sin native_sqrt"""
)
"""Written for scalars, and applied to each lane of a vector."""
PREDICATES = _names("isfinite isinf isnan signbit")
"""The same, except that true is -1 in a vector."""
ATOMICS = _names("add and cmpxchg dec inc max min or sub xchg xor")
WHOLE = _names(
    """get_global_id get_global_offset get_global_size get_group_id get_local_id get_local_size get_num_groups
    barrier mem_fence read_mem_fence write_mem_fence all any dot select"""
) | {f"atomic_{name}" for name in ATOMICS}

_CONVERSION = re.compile(r"convert_[a-z]+\d*")
_CONSTANTS = ("__builtin_huge_valf", "__builtin_huge_val", "__builtin_nanf")


def edit_call(tokens: Tokens, node: Node, name: str) -> None:
    callee, *arguments = node.children
    position, result = callee.written.span.first, node.type
    if name in _CONSTANTS:
        node.children.clear()
        return
    if position != node.span.first:
        raise tokens.unsupported(position, f"'{name}' in parentheses", "Remove them")
    name = re.sub("^atom_", "atomic_", name)
    is_conversion = _CONVERSION.fullmatch(name)
    if not (is_conversion or name in LANEWISE or name in PREDICATES or name in WHOLE):
        raise tokens.unsupported(position, f"the built-in function '{name}'")
    function = f"ocl::convert<{(result.element or result).cpp}>" if is_conversion else f"ocl::{name}"
    if result.kind == "vector" and name not in WHOLE:
        sign = "-" if name in PREDICATES else ""
        tokens.replace(position, f"ocl::each_lane<{result.cpp}>")
        tokens.replace(position + 1, f"([](auto... x) {{ return {sign}{function}(x...); }}, ")
    else:
        tokens.replace(position, function)
    for argument in arguments:
        tokens.wrap(argument.span, f"({argument.type.cpp_value})(", ")")
