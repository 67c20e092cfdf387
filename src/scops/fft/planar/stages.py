"""The stages of an FFT that a team does in one plane, and the headers that planes.cl is written in terms of.

Stage s transforms one mixed-radix digit of the position in place, beginning with the most significant one. Its
butterflies are numbered by the other digits, and the work-items of a lane take them in rounds.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scops.fft.code import by_stage, enum, function, kernel_files
from scops.fft.digits import Digit, Digits, evaluate, place_values
from scops.fft.exchange_buffer import WARP
from scops.fft.planar.codelets import standard_codelets
from scops.fft.planar.primes import FftPrime

PLANES = 3  # the two primes, and then FP32
POINT_BYTES = 8  # in one plane
ENTRY_BYTES = 16  # of a `Twiddle`, which holds two points


@dataclass(frozen=True)
class PlanarStages:
    radices: tuple[int, ...]
    lanes: int  # transforms that a team does side by side
    threads: int  # work-items for each lane
    padding: int  # elements of the exchange buffer that stay unused after each butterfly of the last stage

    @property
    def length(self) -> int:
        return math.prod(self.radices)

    @property
    def team_size(self) -> int:
        return self.lanes * self.threads

    @property
    def strides(self) -> list[int]:
        """The distance between the points of a butterfly, in each stage."""
        return [math.prod(self.radices[stage + 1 :]) for stage in range(len(self.radices))]

    @property
    def rounds(self) -> list[int]:
        return [-(-self.length // radix // self.threads) for radix in self.radices]

    @property
    def buffer(self) -> int:
        """The size of the exchange buffer, in entries."""
        elements = self.lanes * (self.length + self.length // self.radices[-1] * self.padding)
        return -(-elements * POINT_BYTES // ENTRY_BYTES)

    def digits(self, stages: int) -> Digits:
        """The digits of the frequency that the first `stages` stages yield."""
        return tuple(Digit(f"f{stage}", radix) for stage, radix in enumerate(self.radices[:stages]))

    def frequencies(self, stages: int) -> NDArray[np.int64]:
        """The frequency that each block of positions holds after the first `stages` stages."""
        return evaluate(self.digits(stages)[::-1], place_values(self.digits(stages)))

    @property
    def sharers(self) -> list[int]:
        """In each stage, so many work-items of a lane share out a stretch of neighbouring butterflies.

        Where it comes out even, the last two stages give each block of points to the same few work-items.
        """
        few, rest = divmod(self.threads, math.prod(self.radices[:-2]))
        is_even = not rest and math.gcd(*self.radices[-2:]) % few == 0 and WARP % (few * self.lanes) == 0
        return [self.threads] * (len(self.radices) - 2) + [few if is_even else self.threads] * 2

    def stays_in_subgroup(self, stage: int, width: int) -> bool:
        """Whether the exchange after this stage is among neighbouring work-items of one sub-group."""
        if self.team_size <= width or not stage == len(self.radices) - 2 > 0:
            return self.team_size <= width
        whole = self.length // self.radices[stage] % self.threads == 0 or self.rounds[stage] == 1
        alike = self.radices[-2] == self.radices[-1] and whole
        together = self.lanes * (min(self.strides[stage], self.sharers[stage]) if alike else self.sharers[stage])
        return width % together == 0 == self.team_size % together

    def headers(self, primes: tuple[FftPrime, ...], twiddles: int, width: int) -> dict[str, str]:
        """All that `#include "planes.cl"` needs. So many entries of `twiddles` are local. A sub-group has `width`."""
        radices, moduli, last = self.radices, [prime.q for prime in primes], len(self.radices) - 1
        end = self.buffer + twiddles
        lines = [
            # A team does LANES transforms of LENGTH points. PADDING unused elements follow each LAST_RADIX.
            enum(LENGTH=self.length, LANES=self.lanes, TEAM_SIZE=self.team_size, PADDING=self.padding),
            # The stages are numbered from 0. A work-item does one butterfly in each round of a stage.
            enum(LAST_STAGE=last, FIRST_RADIX=radices[0], LAST_RADIX=radices[-1], MOST_RADIX=max(radices)),
            enum(LAST_ROUNDS=self.rounds[-1], MOST_ROUNDS=max(self.rounds)),
            # For stage s: its radix, the distance of a butterfly's points, its rounds, how many work-items of a lane
            # share out a stretch of butterflies, and whether it needs no barrier.
            by_stage("int", "radix", radices),
            by_stage("int", "stride", self.strides),
            by_stage("int", "rounds", self.rounds),
            by_stage("int", "sharers", self.sharers),
            by_stage("bool", "stays_in_subgroup", [int(self.stays_in_subgroup(s, width)) for s in range(last)]),
            # For team.cl: a group is one team, which prefetches nothing into local memory.
            enum(TEAMS=1, PREFETCH=False, WARP=WARP, WARPS_ARE_SUBGROUPS=False, BUFFER=self.buffer),
            enum(LOCAL_TABLES=twiddles > 0, TWIDDLES=twiddles, TWIDDLES_AT=self.buffer),
            enum(MBARRIERS_AT=end, OWN_TABLES_AT=end),
            function("uint first_prefetch_slot(uint t)", 0),
            # The primes, and -1 / q mod 2^32.
            enum(FIRST_PRIME=moduli[0], SECOND_PRIME=moduli[1]),
            f"#define FIRST_MONTGOMERY {pow(-moduli[0], -1, 2**32)}u",
            f"#define SECOND_MONTGOMERY {pow(-moduli[1], -1, 2**32)}u",
        ]
        codelets = standard_codelets(frozenset(radices), primes)
        return kernel_files("scops.fft") | {"stages.h": "\n".join(lines), "codelets.h": codelets}
