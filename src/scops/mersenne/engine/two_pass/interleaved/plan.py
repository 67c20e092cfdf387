"""The shape of an interleaved transform, and the layouts that follow from it."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from scops.fft.digits import Digit, Digits, Weights, bits, log2, odd_part, place_values, size, without
from scops.fft.fields import Field
from scops.fft.generator import LARGEST_RADIX
from scops.fft.local_layout import LocalLayout, Staging
from scops.fft.transform import Transform, split_into_stages, stage_of
from scops.mersenne.engine.two_pass.occupancy import TeamNeeds
from scops.mersenne.engine.two_pass.plan import Arithmetic, TwoPassPlan

SIDE = Digit("side")  # tells a row from its mirror image
_PLAIN = Staging()
_ADJACENT_PAIR_BITS = 4  # so many bits of the row pair lie below the tile in memory, which fills DRAM pages


class FieldArithmetic(Arithmetic["InterleavedPlan"]):
    """What the interleaved planner and tables ask of an arithmetic."""

    field: ClassVar[Field]
    is_bound_by_memory: ClassVar[bool]  # otherwise it gains nothing from prefetching and cache hints

    def carry_radices(self, odd: int) -> list[int]:
        """The carry radices that suit a length with this odd factor."""
        return [odd << shift for shift in range(6) if 4 <= odd << shift <= LARGEST_RADIX]

    @abstractmethod
    def shape_cost(self, plan: "InterleavedPlan", rows: float, columns: float) -> float:
        """The planner's estimates for the two passes, corrected for this arithmetic and added up."""

    @abstractmethod
    def weight_constants(self, plan: "InterleavedPlan") -> list[str]:
        """What its kernels need in columns.h."""

    @abstractmethod
    def weight_table(self, plan: "InterleavedPlan", exponent: int) -> NDArray[Any]:
        """The `weights` parameter of the column kernels."""

    @abstractmethod
    def normalising_roots(self, exponents: NDArray[np.int64], order: int) -> NDArray[Any]:
        """Roots of unity, times what undoes the scaling of a whole product of `order` points."""


@dataclass(frozen=True)
class InterleavedPlan(TwoPassPlan):
    """kernels/interleaved_rows.cl and interleaved_tiles.cl explain the layouts."""

    arithmetic: FieldArithmetic
    rows: int
    columns: int
    carry_radix: int  # it holds the whole odd factor of `rows`
    column_points: int  # points of a work-item in the other stages of the column FFT
    row_points: int
    tile_columns: int
    run: int
    row_walkers: int = 0  # teams that share the row pairs; 0 gives each pair a team
    row_staging: Staging = _PLAIN
    column_staging: Staging = _PLAIN
    hand_over: bool = False
    line_columns: int = 2  # teams of the column pass that share each cache line
    kept_share: float | None = None  # of the array, to be kept in cache between passes; None gives no hints

    @property
    def field(self) -> Field:
        return self.arithmetic.field

    @property
    def column_shape(self) -> tuple[int, int]:
        return self.carry_radix, self.column_points

    @property
    def pairs(self) -> int:
        return (self.rows + math.gcd(self.field.conjugating_power - 1, self.rows)) // 2

    @cached_property
    def column_bits(self) -> Digits:
        return bits("c", self.columns)

    @property
    def step_bits(self) -> Digits:
        """The bits of a column's number that a run walks through."""
        return self.column_bits[: log2(self.run)]

    @property
    def tile_bits(self) -> Digits:
        """The bits that tell the columns of a tile apart."""
        return self._shareable_bits[: log2(self.tile_columns)]

    @property
    def line_bits(self) -> Digits:
        """The bits that tell apart the tiles in one cache line."""
        return self._shareable_bits[log2(self.tile_columns) :][: log2(self.line_columns)]

    @property
    def run_bits(self) -> Digits:
        """The bits that number the runs. Runs that share cache lines are neighbours, so they go together."""
        return self.line_bits + without(self.column_bits, self.step_bits + self.tile_bits + self.line_bits)

    @cached_property
    def _shareable_bits(self) -> Digits:
        """Bits that the row pass has in its work-item number come first: only those let it read whole lines."""
        in_threads = self.column_bits[: -log2(self.row_points)]
        return without(in_threads[::-1] + self.column_bits[len(in_threads) :], self.step_bits)

    @cached_property
    def row_transform(self) -> Transform:
        digits = split_into_stages(self.column_bits, self.row_points, self.row_points // 2)
        last = len(digits) - 1
        spare = log2(self.row_points // 2) - len(digits[last])
        stages = (
            stage_of(digits, 0, (*self.tile_bits, SIDE, *self.line_bits)),
            *(stage_of(digits, number, (SIDE,)) for number in range(1, last)),
            stage_of(digits, last, (), (SIDE, *_top(digits[last - 1], spare))),
        )
        return Transform(stages, tuple(range(self.row_points)))

    @cached_property
    def column_transform(self) -> Transform:
        output_pairs = (self.carry_radix + 1) // 2
        pair = (*bits("s", output_pairs & -output_pairs), Digit("pair", odd_part(output_pairs)))
        later = split_into_stages(bits("r", self.rows // self.carry_radix), self.column_points, self.column_points)
        digits = [(SIDE, *pair), *later]
        last = len(digits) - 1
        spare = log2(self.column_points) - len(digits[last]) if last > 1 else 0
        stages = (
            *(stage_of(digits, number, self.tile_bits) for number in range(min(2, last))),
            *(stage_of(digits, number, (*self.tile_bits, SIDE)) for number in range(2, last)),
            stage_of(digits, last, (*self.tile_bits, SIDE), _top(digits[last - 1], spare)),
        )
        signs = (1, -1)  # side 1 is conjugated
        return Transform(stages, tuple(signs[j % 2] * self._signed(k) for j, k in enumerate(self.first_outputs)))

    @property
    def first_outputs(self) -> tuple[int, ...]:
        """The output of the column FFT's first stage in each register: `output_in` of interleaved_tiles.cl."""
        radix = self.carry_radix
        return tuple(radix - 1 - j // 2 if j % 2 else (j // 2 + 1) % ((radix + 1) // 2) for j in range(radix))

    @property
    def mirror_sums(self) -> list[int]:
        """What a frequency and its mirror image add up to, for each register of the folded output pairs."""
        radix, frequencies = self.carry_radix, self.column_transform.first_frequencies
        pairs_with_itself = [(self.field.conjugating_power - 1) * k % radix == 0 for k in self.first_outputs]
        offsets = [
            -2 * f // (radix & -radix) for f, is_folded in zip(frequencies, pairs_with_itself, strict=True) if is_folded
        ]
        return [min(offset, size(self.low_frequency_bits) - 1) for offset in offsets] + [0] * (radix % 2)

    def _signed(self, output: int) -> int:
        """The power of the twist that `first_dft` of field.cl gives this input."""
        even = self.carry_radix & -self.carry_radix
        odd = self.carry_radix // even
        twice = 2 * (output % even)
        is_negative = twice > even or (twice == even and 2 * (output % odd) > odd)
        return output % even - even if is_negative else output % even

    @cached_property
    def memory_weights(self) -> Weights:
        """Where each point lies between the passes. Both passes then move pieces of 64 bytes or more."""
        last = self.column_transform.stages[-1]
        piece = (*self.tile_bits, SIDE, *self.line_bits)
        pair, tile = without(last.layout.threads, piece), without(self.column_bits, piece)
        adjacent, rank = pair[:_ADJACENT_PAIR_BITS], last.batch_digits + last.digits
        return place_values(piece + adjacent + tile + without(pair, adjacent) + rank)

    @property
    def frequency_bits(self) -> Digits:
        """The frequency bits that the column FFT's later stages yield."""
        return tuple(digit for stage in self.column_transform.stages[1:] for digit in stage.digits)

    @property
    def low_frequency_bits(self) -> Digits:
        """The frequency bits that the last stage has in its work-item number."""
        return without(self.frequency_bits, self.column_transform.stages[-1].layout.registers)

    @property
    def stored_points(self) -> int:
        return size(self.memory_weights)

    @cached_property
    def row_layout(self) -> LocalLayout:
        return LocalLayout(self.field, self.row_transform, self.row_staging, SIDE, 0)

    @cached_property
    def column_layout(self) -> LocalLayout:
        return LocalLayout(self.field, self.column_transform, self.column_staging, SIDE, -1)

    @property
    def row_teams(self) -> int:
        return self.row_walkers or self.pairs

    @property
    def teams(self) -> tuple[TeamNeeds, TeamNeeds]:
        return team_needs(self.row_layout), team_needs(self.column_layout)

    @property
    def row_run(self) -> int:
        return -(-self.pairs // self.row_teams)

    @property
    def local_memory(self) -> int:
        return max(self.row_local_memory, self.column_local_memory)

    @property
    def row_local_memory(self) -> int:
        pair = len(self.shift_exponents) + self.twiddle_ways * len(self.twiddle_exponents) + 1
        return self.field.entry.itemsize * (self.row_layout.end + self.row_staging.teams * self.row_run * pair)

    @property
    def column_local_memory(self) -> int:
        weights = self.rows // self.carry_radix + 2 * self.tile_columns * (self.run + 1)
        copies = self.column_staging.teams if self.column_staging.local_tables else 0
        return self.field.entry.itemsize * (self.column_layout.end + copies * weights)

    @property
    def fine_bits(self) -> int:
        return log2(self.columns // self.row_points) // 2

    @property
    def twiddle_ways(self) -> int:
        return 1 if self.field.conjugating_power == -1 else 2

    @cached_property
    def twiddle_exponents(self) -> tuple[int, ...]:
        """The exponents of `RowTwiddles` in interleaved_rows.cl."""
        stride, fine = self.columns // self.row_points, 1 << self.fine_bits
        return (*range(0, self.columns, stride), *range(0, stride, fine), *range(fine))

    @property
    def shift_exponents(self) -> list[int]:
        radices = self.row_transform.radices
        later = [(math.prod(radices[number + 1 :]), radix) for number, radix in enumerate(radices)][1:]
        return [stride * power for stride, radix in later for power in self.field.twist_powers(max(2, radix))]


def team_needs(local: LocalLayout) -> TeamNeeds:
    """A work-item's registers hold its points, and its twiddles, carries and addresses."""
    registers = 48 + 5 * max(local.transform.points) * local.field.entry.itemsize // 16
    return TeamNeeds(local.transform.team_size, registers, local.staging.teams)


def _top(digits: Digits, count: int) -> Digits:
    return digits[len(digits) - count :]
