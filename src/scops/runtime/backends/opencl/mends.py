"""Corrects the built-in functions that NVIDIA's OpenCL gets wrong, so that a source means the same on every API."""

import contextlib
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from scops.base.errors import CompileError
from scops.runtime.backends.protocol import Module

_CALL = re.compile(r"\b(sign|fract|tanpi|lgamma_r|smoothstep|mad_sat)\s*\(")
_INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
_WIDTHS, _MODES = ("", "2", "3", "4", "8", "16"), ("", "_rte", "_rtz", "_rtp", "_rtn")


def build_mended(text: str, build: Callable[[str], Module]) -> Module:
    """A source may have its own function of a mended name. It keeps the other corrections, and the log says so."""
    if not (names := called(text)):
        return build(text)
    with contextlib.suppress(CompileError):
        return build(prelude(names) + text)
    module = build(text)
    kept: list[str] = []
    for name in names:
        with contextlib.suppress(CompileError):
            module = build(prelude([*kept, name]) + text)
            kept.append(name)
    left_out = (name for name in names if name not in kept)
    warnings = [f"warning: scops's correction of {name} does not compile here, and is left out" for name in left_out]
    return replace(module, log="\n".join([*warnings, module.log]).strip())


def called(text: str) -> list[str]:
    """The mended functions that a source may call."""
    saturates = "convert_" in text and "_sat" in text  # a macro may paste the name together
    return sorted(set(_CALL.findall(text))) + ["convert"] * saturates


def prelude(names: Sequence[str]) -> str:
    """OpenCL C to put before a source."""
    lines = [f"#define SCOPS_MEND_{name}\n" for name in names]
    lines.append(Path(__file__).with_name("mends.cl").read_text("utf-8"))
    if "convert" in names:
        conversions = ("convert_{}{}_sat{}".format(*parts) for parts in itertools.product(_INTEGERS, _WIDTHS, _MODES))
        # The driver's own macros send the names with a width to those without, and may not be defined again.
        lines += [f"#ifndef {name}\n#define {name}(x) {name}(scops_number(x))\n#endif\n" for name in conversions]
    return "".join(lines)
