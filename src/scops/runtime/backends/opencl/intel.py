"""Works round the faults of Intel's driver for CPUs (2026.2), which is the one that scops installs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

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
# A compiler makes a negation of a minus, of a product with -1 and of a change to the sign bit.
_NEGATION = re.compile(r"-(?!>)|[~^]|\b(?:as_|union\b|0[xX][8fF])")
_NO_INLINING = re.compile(r"(__attribute(?:__)?\s*\(\((?:[^;{}]*?,)??\s*)(?:__)?noinline(?:__)?\b")
_NOTE = "note: built without optimisation, because Intel's driver can lose a negated float at a barrier"


def build_corrected(source: Source, text: str, build: Callable[[Source, str], Module]) -> Module:
    is_at_risk = source.from_user and may_negate_before_barrier(text)
    safe = replace(source, options=[*source.flags, "-cl-opt-disable"]) if is_at_risk else source
    if source.from_user:  # it can vectorise a call wrongly across work-items
        text = _NO_INLINING.sub(r"\1", text)
    module = workarounds.build_corrected(text, lambda corrected: build(safe, corrected), _called, _prelude)
    return replace(module, log=f"{_NOTE}\n{module.log}".strip()) if is_at_risk else module


def may_negate_before_barrier(text: str) -> bool:
    """After `t = -x[i]; barrier(...);` the driver gives every work-item the `t` of one of them.

    That holds for any float that is negated before a barrier and used after it. The optimiser makes such negations of
    its own, as from `a - b * c`, so no pragma or rewriting avoids them. Unoptimised code keeps each value in memory.
    """
    code = _NOT_CODE.sub(" ", text)
    return bool(workarounds.named(code, _BARRIERS) and _REAL.search(code) and _NEGATION.search(code))


def _called(text: str) -> list[str]:
    return workarounds.named(text, _FAULTY)


def _prelude(names: Sequence[str]) -> str:
    return workarounds.overloads(map(_macro, names))


def _macro(name: str) -> str:
    if name not in workarounds.CONVERSIONS:
        return f"INTEL_{name}"
    return f"INTEL_CONVERT({name}, {workarounds.CONVERSIONS[name][1]}, {name.replace('uint', 'long')})"
