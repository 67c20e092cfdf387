"""What is known of each chip and no driver reports, whichever API reaches it.

The figures are from NVIDIA's table of compute capabilities, AMD's table of GPU specifications, Intel's GPU optimisation
guide, and for Apple's M1 and M2 the measurements of the project metal-benchmarks. A compute unit is what holds a
work-group: an SM, a CU, on RDNA a pair of CUs, an Xe core, or a core of Apple's.
"""

import re
from dataclasses import dataclass, replace

from scops.runtime.limits import Limits

_KB, _MB = 1 << 10, 1 << 20


@dataclass(frozen=True)
class Chip:
    name: str
    lanes: int  # of FP32 in a compute unit
    fp64_rate: float  # over FP32's, where FP32 is neither packed nor dual-issued
    local_memory: int  # in a compute unit; 0 if unknown
    cache: int = 0  # the last level, on the largest card with this chip
    cache_per_unit: int = 0  # an estimate of it, for a family of chips in many sizes
    registers: int = 65536  # in a compute unit
    item_registers: int = 255  # the most for one work-item
    register_use: float = 1  # what its compiler takes for a kernel, over what NVIDIA's does
    occupancy: tuple[int, int] | None = None  # the most sub-groups and groups in a compute unit
    rate_is_known: bool = True  # or else `fp64_rate` is a guess, to be measured

    def completed(self, reported: Limits) -> Limits:
        """A driver's limits, with what it leaves out or understates."""
        return replace(
            reported,
            fp64_rate=self.fp64_rate if reported.fp64_rate else 0,
            cache=max(reported.cache, self.cache),
            unit_registers=self.registers,
            item_registers=self.item_registers,
            register_use=self.register_use,
            largest_groups=_largest_groups(self.local_memory / max(1, reported.local_memory)),
        )


def _largest_groups(share: float) -> float:
    """Less than a tenth is what the driver keeps. Beyond twice, it would rather give the rest to the cache."""
    return min(round(share, 1), 2)


def _nvidia(name: str, lanes: int, fp64: float, local_kb: int, cache_kb: int, warps: int, groups: int) -> Chip:
    return Chip(name, lanes, fp64, local_kb * _KB, cache_per_unit=cache_kb * _KB, occupancy=(warps, groups))


def _amd(name: str, fp64: float, cache_mb: int, registers: int = 65536, cus: int = 1) -> Chip:
    """LLVM takes up to 233 registers for kernels that NVIDIA's compiler fits in 128."""
    return Chip(name, 64 * cus, fp64, 64 * _KB * cus, cache_mb * _MB, 0, registers, 256, register_use=1.8)


def _rdna(name: str, fp64: float, cache_mb: int, registers: int = 131072) -> Chip:
    return _amd(name, fp64, cache_mb, registers, cus=2)


def _varying(chip: Chip) -> Chip:
    """Some of its cards are sold with a lower rate of FP64, or the chip is only like a known one."""
    return replace(chip, rate_is_known=False)


UNKNOWN = _varying(Chip("unknown chip", 8, 1 / 16, 0))

NVIDIA = {  # by compute capability
    30: replace(_nvidia("Kepler", 192, 1 / 24, 48, 72, 64, 16), item_registers=63),
    35: _varying(_nvidia("Kepler", 192, 1 / 24, 48, 104, 64, 16)),
    37: replace(_nvidia("Kepler", 192, 1 / 3, 112, 118, 64, 16), registers=131072),
    50: _nvidia("Maxwell", 128, 1 / 32, 64, 400, 64, 32),
    52: _nvidia("Maxwell", 128, 1 / 32, 96, 128, 64, 32),
    60: _nvidia("Pascal", 64, 1 / 2, 64, 73, 64, 32),
    61: _nvidia("Pascal", 128, 1 / 32, 96, 128, 64, 32),
    70: _nvidia("Volta", 64, 1 / 2, 96, 77, 64, 32),
    75: _nvidia("Turing", 64, 1 / 32, 64, 80, 32, 16),
    80: _nvidia("Ampere", 64, 1 / 2, 164, 380, 64, 32),
    86: _nvidia("Ampere", 128, 1 / 64, 100, 89, 48, 16),
    89: _nvidia("Ada", 128, 1 / 64, 100, 576, 48, 24),
    90: _nvidia("Hopper", 128, 1 / 2, 228, 388, 64, 32),
    100: _nvidia("Blackwell", 128, 1 / 2, 228, 870, 64, 32),
    120: _nvidia("Blackwell", 128, 1 / 64, 100, 576, 48, 24),
}
_CUT_DOWN = re.compile(r"\b(CMP|H20|H800)\b")  # NVIDIA's cards that lack their chip's FP64

# By a pattern for the names that drivers give them. The first match counts.
_AMD = {
    "gfx600|tahiti": _amd("Radeon HD 7900", 1 / 4, 0),
    "gfx70[12]|hawaii": _varying(_amd("Radeon R9 290", 1 / 8, 1)),
    "gfx803|ellesmere|baffin|fiji|polaris..": _amd("Radeon RX 400 or 500", 1 / 16, 2),
    "gfx900|vega10": _amd("Radeon RX Vega", 1 / 16, 4),
    "gfx906|vega20": _varying(_amd("Radeon VII", 1 / 4, 4)),
    "gfx908": _amd("Instinct MI100", 1 / 2, 8),
    "gfx90a": _amd("Instinct MI200", 1, 8, 131072),
    "gfx942": _amd("Instinct MI300", 1, 256, 131072),
    "gfx950": replace(_amd("Instinct MI350", 1 / 2, 256, 131072), local_memory=160 * _KB),
    "gfx101.|navi1.": _rdna("Radeon RX 5000", 1 / 16, 4),
    "gfx1030|navi21": _rdna("Radeon RX 6800 or 6900", 1 / 16, 128),
    "gfx1031|navi22": _rdna("Radeon RX 6700", 1 / 16, 96),
    "gfx1032|navi23": _rdna("Radeon RX 6600", 1 / 16, 32),
    "gfx1034|navi24": _rdna("Radeon RX 6400 or 6500", 1 / 16, 16),
    "gfx1100|navi31": _rdna("Radeon RX 7900", 1 / 32, 96, 196608),
    "gfx1101|navi32": _rdna("Radeon RX 7700 or 7800", 1 / 32, 64, 196608),
    "gfx1102|navi33": _rdna("Radeon RX 7600", 1 / 32, 32),
    "gfx1151": _rdna("Radeon 8060S", 1 / 32, 32, 196608),
    "gfx1200": _rdna("Radeon RX 9060", 1 / 32, 32, 196608),
    "gfx1201": _rdna("Radeon RX 9070", 1 / 32, 64, 196608),
    "gfx1...": _varying(_rdna("Radeon", 1 / 32, 0)),
}
_OTHER_AMD = _varying(_amd("Radeon", 1 / 16, 0))

_XE = _varying(Chip("Intel Xe", 128, 1 / 16, 128 * _KB, registers=131072, item_registers=128))
_OLDER_INTEL = _varying(Chip("Intel Graphics", 64, 1 / 4, 64 * _KB, registers=57344, item_registers=128))
_APPLE = _varying(Chip("Apple silicon", 128, 1 / 16, 60 * _KB, 8 * _MB, registers=53248, item_registers=128))
_APPLE_CACHES = {"Pro": 24 * _MB, "Max": 48 * _MB, "Ultra": 96 * _MB}


def nvidia(capability: int, name: str) -> Chip:
    """A capability that the table lacks is taken for the one before it."""
    if capability in NVIDIA and not _CUT_DOWN.search(name):
        return NVIDIA[capability]
    return _varying(NVIDIA[max((known for known in NVIDIA if known <= capability), default=min(NVIDIA))])


def amd(name: str) -> Chip:
    """`name` has the chip's somewhere in it, as in "gfx906:sramecc+:xnack-" or "Ellesmere"."""
    return next((chip for names, chip in _AMD.items() if re.search(rf"\b({names})\b", name.lower())), _OTHER_AMD)


def intel(name: str) -> Chip:
    return _XE if re.search(r"\b(Arc|Xe|Data Center)\b", name) else _OLDER_INTEL


def apple(name: str) -> Chip:
    return replace(_APPLE, cache=_APPLE_CACHES.get(name.split()[-1], _APPLE.cache))
