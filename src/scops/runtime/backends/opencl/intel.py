"""Works round the faults of Intel's driver for CPUs (2026.2), which is the one that scops installs."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from scops.base.errors import CompileError
from scops.compiler.source import Source
from scops.runtime.backends.opencl import workarounds
from scops.runtime.backends.protocol import Module

_FAULTY = (
    "mad_sat",
    "max",
    "min",
    "shuffle",
    "step",
    *filter(re.compile(r"convert_uint.*_sat").match, workarounds.CONVERSIONS),
)
_BARRIERS = ("barrier", "wait_group_events", "async_work_group_copy", "async_work_group_strided_copy")
_NOT_CODE = re.compile(rf"^#line .*?$|{workarounds.COMMENT.pattern}", re.M | re.S)
_REAL = re.compile(r"float|double|half|image|\d\.|\.\d|\d[eEpP][-+]?\d|\bM_")
# With these, only a unary minus or a change to the sign bit negates: the compiler makes no negation of its own.
_STRICT = "#pragma OPENCL FP_CONTRACT OFF\n#pragma clang fp exceptions(strict)\n"
_DEFEATS_STRICT = re.compile(r"[~^]|\b(?:as_|union\b|0[xX][8fF]|FP_CONTRACT|float_control|clang\s+fp)")
_MINUS = re.compile(r"--|(?:(?P<left>\]|\bget_\w+\(\d\)|\b\w+)\s*)?(?P<minus>-)(?![->=]|\s*\.?\d)")
_MACRO = re.compile(r"\bdefine\s+(\w+)")
_NO_INLINING = re.compile(r"(__attribute(?:__)?\s*\(\((?:[^;{}]*?,)??\s*)(?:__)?noinline(?:__)?\b")
_NOTE = "note: built without optimisation, because Intel's driver can lose a negated float at a barrier"


def build_corrected(source: Source, text: str, build: Callable[[Source, str], Module]) -> Module:
    def build_with(settings: Source, pragmas: str = "") -> Module:
        return workarounds.build_corrected(text, lambda full: build(settings, pragmas + full), _called, _prelude)

    if not source.from_user:
        return build_with(source)
    text = _NO_INLINING.sub(r"\1", text)  # it can vectorise a call wrongly across work-items
    if not _has_floats_and_barrier(text):
        return build_with(source)
    if not may_negate_before_barrier(text):
        with contextlib.suppress(CompileError):
            return build_with(source, _STRICT)
    module = build_with(replace(source, options=[*source.flags, "-cl-opt-disable"]))
    return replace(module, log=f"{_NOTE}\n{module.log}".strip())


def may_negate_before_barrier(text: str) -> bool:
    """Whether a source may negate a float before a barrier, even under the _STRICT pragmas.

    After `t = -x[i]; barrier(...);` the driver gives every work-item the `t` of one of them. That holds for any float
    that is negated before a barrier and used after it. Without the pragmas, the optimiser also makes negations from
    `a - b * c` and from a product with -1. Unoptimised code keeps each value in memory, which is safe but slow.
    """
    code = _NOT_CODE.sub(" ", text)
    return _has_floats_and_barrier(text) and bool(_DEFEATS_STRICT.search(code) or _may_have_unary_minus(code))


def _has_floats_and_barrier(text: str) -> bool:
    code = _NOT_CODE.sub(" ", text)
    return bool(workarounds.named(code, _BARRIERS) and _REAL.search(code))


def _may_have_unary_minus(code: str) -> bool:
    """A minus is harmless before a number or after an operand. A macro or a `)`, which may end a cast, is no proof."""
    no_operands = {None, "return", "else", "do", *_MACRO.findall(code)}
    return any(match["minus"] and match["left"] in no_operands for match in _MINUS.finditer(code))


def _called(text: str) -> list[str]:
    return workarounds.named(text, _FAULTY)


def _prelude(names: Sequence[str]) -> str:
    return workarounds.overloads(map(_macro, names))


def _macro(name: str) -> str:
    if name not in workarounds.CONVERSIONS:
        return f"INTEL_{name}"
    return f"INTEL_CONVERT({name}, {workarounds.CONVERSIONS[name][1]}, {name.replace('uint', 'long')})"
