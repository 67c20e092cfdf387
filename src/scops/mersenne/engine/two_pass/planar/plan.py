"""The shape of a planar transform, and the layouts that follow from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scops.fft.digits import Digit, Digits, Weights, bits, log2, place_values, without
from scops.fft.planar.primes import PRIME_BOUNDS, FftPrime, largest_primes
from scops.fft.planar.stages import ENTRY_BYTES, PLANES, POINT_BYTES, PlanarStages
from scops.mersenne.engine.two_pass.occupancy import TeamNeeds
from scops.mersenne.engine.two_pass.plan import Arithmetic, TwoPassPlan

SIDE = Digit("side")  # tells a row from its mirror image
WEIGHT_ENTRIES = 6  # as in mixed_words.cl
_LINE_COLUMNS = 8  # with both sides, they fill a cache line
_ADJACENT_PAIRS = 4  # so many lie side by side in memory, where the column pass takes them at once


@dataclass(frozen=True)
class PlanarPlan(TwoPassPlan):
    """kernels/planar_rows.cl and planar_tiles.cl explain the layouts."""

    arithmetic: Arithmetic[Any]
    column_radices: tuple[int, ...]  # the last is even
    columns: int
    row_points: int
    tile_columns: int
    run: int = 1
    hand_over: bool = False
    local_twiddles: int = 0  # the first entries of the column pass's twiddles, which it copies to local memory
    streams: bool = False  # the array does not fit the cache, which is asked to drop its lines before those of tables
    groups_ahead: int = 0  # a group of the row pass asks the cache for the rows of a group so much later; 0 for none
    leading_groups: int = 0  # the FP32 groups of the row pass that run before those of the primes
    skew: int = 0
    prime_bound: int = PRIME_BOUNDS[-1]

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", math.prod(self.column_radices))
        object.__setattr__(self, "carry_radix", self.column_radices[0])

    @property
    def primes(self) -> tuple[FftPrime, ...]:
        return largest_primes(self.rows * self.columns, self.prime_bound)

    @property
    def pairs(self) -> int:
        return self.rows // 2 + 1

    @property
    def row_teams(self) -> int:
        return PLANES * self.pairs

    @property
    def teams(self) -> tuple[TeamNeeds, TeamNeeds]:
        return row_team(self), column_team(self)

    @property
    def stored_points(self) -> int:
        """The points of each plane."""
        return self.rows * self.columns

    @property
    def column_shape(self) -> tuple[int, ...]:
        return self.column_radices

    @cached_property
    def row_stages(self) -> PlanarStages:
        """A smaller radix comes first, where all butterflies have the same twiddles."""
        later, rest = divmod(log2(self.columns) - 1, log2(self.row_points))
        return PlanarStages((2 << rest, *[self.row_points] * later), 1, self.columns // self.row_points, padding=2)

    @cached_property
    def column_stages(self) -> PlanarStages:
        return PlanarStages(self.column_radices, self.tile_columns, self.rows // self.carry_radix, padding=1)

    @property
    def middle_twiddles(self) -> list[int]:
        """How many each middle stage of the row pass has."""
        return [self.columns // stride for stride in self.row_stages.strides[1:-1]]

    @property
    def column_twiddles(self) -> list[int]:
        """The entries of each table of one plane: those of the stages but the last, and then stage 0's way back."""
        stages = zip(self.column_radices, self.column_stages.strides, strict=True)
        *sizes, _ = ((radix + 1) // 2 * stride for radix, stride in stages)
        return [*sizes, sizes[0]]

    @property
    def row_local_memory(self) -> int:
        return ENTRY_BYTES * self.row_stages.buffer + POINT_BYTES * (2 * self.row_points + sum(self.middle_twiddles))

    @property
    def column_local_memory(self) -> int:
        weights = WEIGHT_ENTRIES * self.carry_radix * self.tile_columns
        return ENTRY_BYTES * (self.column_stages.buffer + self.local_twiddles + weights)

    @property
    def local_memory(self) -> int:
        return max(self.row_local_memory, self.column_local_memory)

    @cached_property
    def column_bits(self) -> Digits:
        return bits("c", self.columns)

    @cached_property
    def piece_bits(self) -> Digits:
        """The bits of a column's number that vary within a piece of memory. Those of a tile come first.

        The row pass reads whole pieces if these are in its work-item's number. Just above the last stage's digit, they
        also spread its first exchange over all banks. The lowest bits count the steps of a run.
        """
        steps, low = log2(self.run), max(log2(self.run), log2(self.row_points))
        high = max(low, log2(self.row_stages.threads))
        preferred = self.column_bits[low:high] + self.column_bits[steps:low][::-1] + self.column_bits[high:]
        return preferred[: log2(_LINE_COLUMNS)]

    @property
    def can_skew(self) -> bool:
        return self.column_bits[log2(self.run)] not in self.piece_bits

    @property
    def tile_bits(self) -> Digits:
        return self.piece_bits[: log2(self.tile_columns)]

    @property
    def run_bits(self) -> Digits:
        """The bits that number the runs. Runs that share cache lines are neighbours, so they go together."""
        others = without(self.column_bits[log2(self.run) :], self.piece_bits)
        if self.skew:  # long and short runs alternate
            others = others[1:] + others[:1]
        return without(self.piece_bits, self.tile_bits) + others

    @cached_property
    def pair_digits(self) -> Digits:
        """A pair's number is made of the last column stage's butterfly, in two parts, and the rank between them."""
        butterflies = self.rows // self.column_radices[-1]
        near = math.gcd(butterflies, _ADJACENT_PAIRS)
        return Digit("near", near), Digit("rank", self.column_radices[-1] // 2), Digit("far", butterflies // near)

    @cached_property
    def memory_weights(self) -> Weights:
        """Where each point of a plane lies between the passes."""
        near, rank, far = self.pair_digits
        return place_values((*self.piece_bits, SIDE, near, rank, *without(self.column_bits, self.piece_bits), far))


def row_team(plan: PlanarPlan) -> TeamNeeds:
    return TeamNeeds(plan.row_stages.team_size, 48 + 5 * plan.row_points)


def column_team(plan: PlanarPlan) -> TeamNeeds:
    """At most, a work-item holds its carries, a finished plane, one that it loads, and a butterfly with twiddles."""
    stages = plan.column_stages
    ahead, butterfly = stages.rounds[-1] * stages.radices[-1], max(stages.radices[:-1])
    return TeamNeeds(stages.team_size, 20 + 4 * (plan.carry_radix + ahead + butterfly))
