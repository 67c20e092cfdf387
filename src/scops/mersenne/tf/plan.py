"""How the search kernel is laid out on a device, and which layouts are worth timing."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from scops.base.errors import InputError
from scops.compiler.source import Source
from scops.fft.code import kernel_files
from scops.mersenne.tf.arithmetic import FAMILIES, TfArithmetic, of_family
from scops.mersenne.tf.classes import LARGEST_BITS, Level
from scops.runtime.limits import Limits

AHEAD = 4  # primes that a work-item loads at a time
SHALLOWEST, DEEPEST = 10, 28  # a sieve to 2^10 leaves 39%, and the stack has room for 50%
_GROUP, _TEAM, _GROUPS_PER_UNIT, _REGISTERS = 256, 32, 4, 64
_LEAST_KB, _MOST_KB, _CPU_KB = 19, 224, 32
_API_LIMIT_KB = 48  # of NVIDIA's OpenCL, and of its cards before Volta
_STATIC_BYTES = 256  # of local memory, for the kernel's own variables
_TEAM_DEPTH = 11
_SPREAD = 0.94  # of a launch, over which the segments' sieving begins
_FAST_FP64, _USEFUL_FP64 = 1 / 4, 1 / 16  # of FP32's rate
_CARD_DEPTH, _CPU_DEPTH = 26, 16  # the first is the best on an H200


@dataclass(frozen=True)
class TfPlan:
    family: str  # of arithmetic
    kilobytes: int  # of local memory for a group
    depth: int  # the sieve's primes stay below 2^depth
    limits: Limits

    def __str__(self) -> str:
        return f"{self.family}:{self.kilobytes}k:{self.depth}"

    @property
    def group(self) -> int:
        """A lone work-item needs no atomic operation for its marks."""
        return 1 if self.limits.is_cpu else min(_GROUP, self.limits.group_size // _TEAM * _TEAM)

    @property
    def groups(self) -> int:
        return self.limits.compute_units * (1 if self.limits.is_cpu else _GROUPS_PER_UNIT)

    @property
    def lanes(self) -> int:
        return 4 if self.limits.is_cpu else 2

    @property
    def registers(self) -> int | None:
        return _REGISTERS if self.limits.registers else None

    @property
    def local_memory(self) -> int:
        return (self.kilobytes << 10) - _STATIC_BYTES

    @cached_property
    def words(self) -> int:
        """The words of the bitmap that a work-item takes in a step."""
        return min((self.local_memory // 4 // self.group - self.lanes) // 16, 16 if self.limits.is_cpu else 4)

    @cached_property
    def step(self) -> int:
        """The candidates that a group takes in a step."""
        return 32 * self.words * self.group

    @cached_property
    def segment(self) -> int:
        """The candidates that a group sieves at once in local memory."""
        return 8 * self.local_memory - 32 * (self.group * self.lanes + _TEAM)

    @cached_property
    def chunk(self) -> int:
        """The most candidates in a launch, which is so long that its start and its end count for little."""
        slabs = min(self.limits.compute_units << 23, 1 << 30, self.limits.memory // 4) // (self.slab * self.segment)
        return max(1, slabs) * self.slab * self.segment

    @cached_property
    def slab(self) -> int:
        """The segments in a slab, which stays in the cache while the large primes strike it."""
        return (1 << _slab_depth(self.limits)) // self.segment or 1

    @cached_property
    def spacing(self) -> int:
        """The steps from one that sieves to the next."""
        return max(1, int(_SPREAD * self.segment / self.step))

    @property
    def tier_depths(self) -> tuple[int, int, int]:
        """Where the primes end that strike local memory in teams, local memory alone, and global memory."""
        return _TEAM_DEPTH, self.depth if self.depth <= _local_depth(self) + 1 else _local_depth(self), self.depth

    @property
    def device_bytes(self) -> int:
        return self.chunk // 4 + 24 * (1 << self.depth) // 12

    def source(self, arithmetic: TfArithmetic, unrolled: bool) -> Source:
        """`unrolled` is for the arithmetic's exponent alone, and faster."""
        files = kernel_files("scops.mersenne.tf")
        defines: dict[str, float] = {"GROUP": self.group, "WORDS": self.words, "LANES": self.lanes}
        defines |= {"STACK": self.local_memory // 4, "SEGMENT": self.segment, "SLAB": self.slab}
        defines |= {"SPACING": self.spacing, "AHEAD": AHEAD, **arithmetic.defines}
        if self.limits.declared_group_size:
            defines["SCOPS_GROUP"] = self.group
        if unrolled:
            defines["DOUBLINGS"], defines["SQUARINGS"] = arithmetic.arguments(0)[-2:]
        headers = files | {"arithmetic.h": f'#include "{arithmetic.header}"'}
        return Source(files["search.cl"], "search.cl", defines, headers)


def shortlist(level: Level, limits: Limits) -> list[TfPlan]:
    """The plans worth timing, the best guess first. Raises InputError, worded to follow the device's name."""
    _require_room(limits)
    has_fp64 = limits.fp64_rate >= _USEFUL_FP64 and of_family("fp64", level, limits)
    prefers_fp64 = limits.fp64_rate >= _FAST_FP64 and not limits.is_cpu  # PoCL runs it ten times slower
    families = ["int"] if not has_fp64 else ["fp64", "int"] if prefers_fp64 else ["int", "fp64"]
    best, *others = (_guess(family, limits) for family in families)
    roomy = TfPlan(best.family, min(max(best.kilobytes, _API_LIMIT_KB), limits.local_memory >> 10), best.depth, limits)
    shallow = TfPlan(best.family, best.kilobytes, min(best.depth, _local_depth(best) + 1), limits)
    return list(dict.fromkeys([best, roomy, *others, shallow]))


def named(name: str, level: Level, limits: Limits) -> TfPlan:
    """The plan with that name, or start of a name. Raises InputError, worded to follow the device's name."""
    _require_room(limits)
    match = re.fullmatch(rf"({'|'.join(FAMILIES)})(?::([0-9]{{1,4}})k(?::([0-9]{{1,2}}))?)?", name.strip().lower())
    if not match:
        raise InputError(f"has no plan {name[:40]!r}: give int or fp64, or one such as {_guess('int', limits)}")
    guess, most = _guess(match[1], limits), min(limits.local_memory >> 10, _MOST_KB)
    plan = TfPlan(match[1], int(match[2] or guess.kilobytes), int(match[3] or guess.depth), limits)
    if not (_LEAST_KB <= plan.kilobytes <= most and SHALLOWEST <= plan.depth <= DEEPEST):
        raise InputError(f"has no plan {plan}: it takes {_LEAST_KB}k to {most}k, and depths {SHALLOWEST} to {DEEPEST}")
    if plan.family == "fp64" and not limits.fp64_rate:
        raise InputError("has no FP64")
    if of_family(plan.family, level, limits):
        return plan
    if any(of_family(plan.family, Level(level.exponent, bits), limits) for bits in range(level.bits, LARGEST_BITS)):
        return replace(plan, family="int")  # a short level on the way to those that it can take
    raise InputError(f"cannot use {name} for factors of M{level.exponent} with {level.bits} bits: use int")


def _require_room(limits: Limits) -> None:
    if limits.local_memory < _LEAST_KB << 10 or (limits.group_size < _TEAM and not limits.is_cpu):
        raise InputError(f"is too small: trial factoring needs {_LEAST_KB} KB of local memory and groups of {_TEAM}")


def _guess(family: str, limits: Limits) -> TfPlan:
    most = limits.local_memory >> 10
    if limits.is_cpu:
        return TfPlan(family, min(_CPU_KB, most), _CPU_DEPTH, limits)
    in_unit = (limits.unit_local_memory >> 10) + 1  # drivers take 1 KB for each group
    kilobytes = min(max(in_unit // _GROUPS_PER_UNIT - 1, _LEAST_KB), most, _MOST_KB)
    return TfPlan(family, kilobytes, min(_CARD_DEPTH, _slab_depth(limits) - 1), limits)


def _local_depth(plan: TfPlan) -> int:
    return plan.segment.bit_length()


def _slab_depth(limits: Limits) -> int:
    """A slab takes up to a third of the cache."""
    return min(max((8 * limits.cache // 3).bit_length() - 1, 21), 27)
