"""Works round the faults of Oclgrind 21.10: wrong values, false alarms about uninitialised ones, and one crash."""

import contextlib
import ctypes
import mmap
import re
from pathlib import Path

_STOOD_IN_FOR = re.compile(
    r"\b(read_image|get_image_|sincos|modf|fract|frexp|lgamma_r|remquo|async_work_group_strided)"
)
_OVERLOADED = re.compile(
    r"\b(?:min|max|clamp|ldexp|(?:add|sub|mad)_sat|shuffle|(?:sin|cos|tan)pi|bitselect|isnormal|sign)\b"
)
_CONVERSION = re.compile(r"\b(convert_(u?(?:char|short|int|long))(2|3|4|8|16|)_(sat|rt[pn])(?:(?<=sat)_rt[ezpn])?)\b")
_INLINING = re.compile(r"\b(?:always_inline|__always_inline__)\b")
_HALF_STORE = re.compile(r"\bvstorea?_half\d*(?:_rt[ezpn])?\b")

_LIBRARY = re.compile(r"/.*/liboclgrind-3cb40ae3\.so")  # the wheel names it by a hash of its content
_CHECKER = "_ZN8oclgrind13Uninitialized19instructionExecutedEPKNS_8WorkItemEPKN4llvm11InstructionERKNS_10TypedValueE"
_CHECKER_BYTES = 9000
_LANE_TEST = bytes.fromhex("428b0c30 488b442410 4e8d2408 83f90b 7599")  # loads a lane's number; cmp $11, %ecx; jne
_ELEVEN = _LANE_TEST.index(11)


def prelude(text: str) -> str:
    """OpenCL C to put before a source."""
    stores = sorted(set(_HALF_STORE.findall(text)))
    lines = _overloads(text)
    lines += [_read("mends.cl")] if stores or _STOOD_IN_FOR.search(text) else []
    lines += [f"#define {store}(x, ...) {store}(scops_narrow(x), __VA_ARGS__)\n" for store in stores]
    # It refuses the marks that LLVM leaves on inlining a function that returns a struct or has a `restrict` pointer.
    return "".join(lines + [f"#define {word}\n" for word in sorted(set(_INLINING.findall(text)))])


def mend_shuffles() -> None:
    """Corrects one byte of the loaded library, in this process alone. Any build but the `debug` extra's is left as is.

    LLVM numbers a shuffle's unused lanes -1, and Oclgrind looks for 11. So it reads 4 GB out of bounds on as plain a
    thing as `(float4)(v.xy, 0, 1)`, and takes lane 11 for uninitialised. No setting or source avoids that.
    """
    with contextlib.suppress(OSError, AttributeError):
        path = _LIBRARY.search(Path("/proc/self/maps").read_text("utf-8", "replace"))
        start = ctypes.cast(ctypes.CDLL(path[0])[_CHECKER], ctypes.c_void_p).value if path else None
        if start and (offset := ctypes.string_at(start, _CHECKER_BYTES).find(_LANE_TEST)) >= 0:
            _overwrite(start + offset + _ELEVEN, 0xFF)


def _overloads(text: str) -> list[str]:
    names = set(_OVERLOADED.findall(text))
    names |= {"sinpi", "cospi"} if "tanpi" in names else set()
    lines = [f"SCOPS_MEND_{name}\n" for name in sorted(names)]
    conversions = sorted(set(_CONVERSION.findall(text)))
    lines += [f"SCOPS_CONVERT_{mode}({name}, {target}, {width})\n" for name, target, width, mode in conversions]
    return [_read("overloads.cl"), *lines] if lines else []


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _overwrite(address: int, byte: int) -> None:
    protect, page = ctypes.CDLL(None).mprotect, ctypes.c_void_p(address - address % mmap.PAGESIZE)
    read, write, execute = 1, 2, 4
    if protect(page, ctypes.c_size_t(1), read | write | execute) == 0:  # a hardened system may refuse
        ctypes.memset(address, byte, 1)
        protect(page, ctypes.c_size_t(1), read | execute)
