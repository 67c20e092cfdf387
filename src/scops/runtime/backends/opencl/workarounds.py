"""Corrects the built-in functions that a driver gets wrong, so that a source means the same on every API.

NVIDIA's OpenCL gets the macros of workarounds.cl. Drivers built on a recent clang get the bodies in overloads.cl.
"""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from scops.base.errors import CompileError
from scops.runtime.backends.protocol import Module

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)

_NVIDIA = ("fract", "lgamma_r", "mad_sat", "sign", "smoothstep", "tanpi")
_INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
_WIDTHS, _MODES = ("", "2", "3", "4", "8", "16"), ("", "_rte", "_rtz", "_rtp", "_rtn")
CONVERSIONS = {
    f"convert_{target}{width}{saturated}{mode}": (target, width, saturated[1:], mode)
    for target, width, saturated, mode in itertools.product(_INTEGERS, _WIDTHS, ("", "_sat"), _MODES)
}
"""The parts of the name of each conversion to an integer."""
_NVIDIA_CONVERSIONS = [name for name, (target, _, saturated, _) in CONVERSIONS.items() if saturated or target == "long"]


def named(text: str, functions: Iterable[str]) -> list[str]:
    """The functions that a source may call: by name, through a macro, or by pasting its words together."""
    called = set(re.findall(r"\b\w+(?=\s*[(),]|[ \t]*(?:/[/*]|\r?$))", text, re.M))
    words = set(re.findall(r"\w+", text)) if "##" in text else set()

    def is_pasted(name: str) -> bool:
        cuts = (cut for cut in range(1, len(name)) if name[:cut] in words)
        return any(name[cut:] in words or is_pasted(name[cut:]) for cut in cuts)

    return [name for name in functions if name in called or (words and is_pasted(name))]


def called(text: str) -> list[str]:
    """The functions that NVIDIA gets wrong and that a source may call."""
    return named(text, _NVIDIA) + (["convert"] if named(text, _NVIDIA_CONVERSIONS) else [])


def prelude(names: Sequence[str]) -> str:
    """OpenCL C to put before a source, for NVIDIA's driver."""
    lines = [f"#define SCOPS_FIX_{name}\n" for name in names]
    lines.append(_read("workarounds.cl"))
    if "convert" in names:
        # The driver's own macros send the names with a width to those without, and may not be defined again.
        for name in _NVIDIA_CONVERSIONS:
            lines.append(f"#ifndef {name}\n#define {name}(x) {name}(scops_number(x))\n#endif\n")
    return "".join(lines)


def overloads(macros: Iterable[str]) -> str:
    """OpenCL C to put before a source, which expands these macros of overloads.cl."""
    lines = [f"SCOPS_{macro}\n" for macro in macros]
    return "".join([_read("overloads.cl"), *lines]) if lines else ""


def build_corrected(
    text: str,
    build: Callable[[str], Module],
    called: Callable[[str], list[str]] = called,
    prelude: Callable[[Sequence[str]], str] = prelude,
) -> Module:
    """A source may have its own function of a corrected name. It keeps the other corrections, and the log says so."""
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


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
