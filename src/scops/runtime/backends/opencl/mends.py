"""Corrects the built-in functions that NVIDIA's OpenCL gets wrong, so that a source means the same on every API."""

import itertools
import re
from pathlib import Path

_CALL = re.compile(r"\b(sign|fract|tanpi|lgamma_r|smoothstep|mad_sat)\s*\(")
_INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
_WIDTHS, _MODES = ("", "2", "3", "4", "8", "16"), ("", "_rte", "_rtz", "_rtp", "_rtn")


def prelude(text: str) -> str:
    """OpenCL C to put before a source. It is empty for one that calls none of them."""
    names, macros = set(_CALL.findall(text)), []
    if "convert_" in text and "_sat" in text:  # a macro may paste the name together
        names.add("convert")
        conversions = ("convert_{}{}_sat{}".format(*parts) for parts in itertools.product(_INTEGERS, _WIDTHS, _MODES))
        # The driver's own macros send the names with a width to those without, and may not be defined again.
        macros = [f"#ifndef {name}\n#define {name}(x) {name}(scops_number(x))\n#endif\n" for name in conversions]
    if not names:
        return ""
    switches = [f"#define SCOPS_MEND_{name}\n" for name in sorted(names)]
    return "".join([*switches, Path(__file__).with_name("mends.cl").read_text("utf-8"), *macros])
