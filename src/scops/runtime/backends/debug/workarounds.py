"""Works round the faults of Oclgrind 21.10: wrong values, and false alarms about uninitialised ones."""

import itertools
import re
from pathlib import Path

from scops.runtime.backends.opencl.workarounds import COMMENT, CONVERSIONS, named, overloads

_STOOD_IN_FOR = (
    *("sincos", "modf", "fract", "frexp", "lgamma_r", "remquo", "async_work_group_strided_copy"),
    *("read_imagef", "read_imagei", "read_imageui", "get_image_width", "get_image_height", "get_image_dim"),
    *("get_image_channel_order", "get_image_channel_data_type"),
)
_OVERLOADED = (
    *("add_sat", "bitselect", "clamp", "cospi", "isnormal", "ldexp", "mad_sat", "max", "min", "shuffle", "sign"),
    *("sinpi", "sub_sat", "tanpi"),
)
_HALF_STORES = [
    "vstore{}_half{}{}".format(*parts)
    for parts in itertools.product(("", "a"), ("", 2, 3, 4, 8, 16), ("", "_rte", "_rtz", "_rtp", "_rtn"))
]
_INLINING = re.compile(r"\b(?:always_inline|__always_inline__)\b")
_DOUBLE = re.compile(  # comments and quoted text are matched only to be skipped
    rf"""{COMMENT.pattern}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?<![\w.])"""
    r"(?:((?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+|0[xX][\da-fA-F.]+[pP][-+]?\d+)"
    r"|(M_(?:E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|2_SQRTPI|SQRT2|SQRT1_2)))(?![\w.])",
    re.S,
)


def prelude(text: str) -> str:
    """OpenCL C to put before a source."""
    stores = named(text, _HALF_STORES)
    lines = [_overloads(text)]
    if stores or named(text, _STOOD_IN_FOR):
        lines.append(Path(__file__).with_name("workarounds.cl").read_text("utf-8"))
    lines += [f"#define {store}(x, ...) {store}(scops_narrow(x), __VA_ARGS__)\n" for store in stores]
    # It refuses the marks that LLVM leaves on inlining a function that returns a struct or has a `restrict` pointer.
    return "".join(lines + [f"#define {word}\n" for word in sorted(set(_INLINING.findall(text)))])


def with_single_precision_constants(text: str) -> str:
    """Does the work of -cl-single-precision-constant, which Oclgrind ignores."""
    return _DOUBLE.sub(lambda match: match[0] + ("f" if match[1] else "_F" if match[2] else ""), text)


def _overloads(text: str) -> str:
    names = set(named(text, _OVERLOADED))
    names |= {"sinpi", "cospi"} if "tanpi" in names else set()
    macros = [f"FIX_{name}" for name in sorted(names)]
    for name in named(text, CONVERSIONS):
        target, width, saturated, mode = CONVERSIONS[name]
        if saturated or mode in ("_rtp", "_rtn"):
            macros.append(f"CONVERT_{saturated or mode[1:]}({name}, {target}, {width})")
    return overloads(macros)
