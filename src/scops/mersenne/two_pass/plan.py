"""The shape of one transform, and the layouts that follow from it."""

import math
from dataclasses import dataclass
from functools import cached_property

from scops.fft.chip import Chip, Staging
from scops.fft.digits import Digit, Digits, Weights, bits, log2, odd_part, place_values, size, without
from scops.fft.fields import NTT, Field
from scops.fft.transform import Transform, split_into_stages, stage_of

SIDE = Digit("side")  # tells a row from its mirror image
_PLAIN = Staging()
_ADJACENT_PAIR_BITS = 4  # so many bits of the row pair lie below the tile in memory, which fills DRAM pages


@dataclass(frozen=True)
class Plan:
    """The words, taken in twos, form a `rows` x `columns` complex matrix. kernels/rows.cl and columns.cl explain."""

    field: Field
    rows: int
    columns: int  # a power of two
    carry_radix: int  # the column FFT's first stage; it holds the whole odd factor of `rows`
    column_points: int  # points of a work-item in the other stages of the column FFT
    row_points: int
    tile_columns: int  # columns that a team transforms at once
    run: int  # tiles that a team walks
    row_walkers: int = 0  # teams that share the row pairs; 0 gives each pair a team
    row_staging: Staging = _PLAIN
    column_staging: Staging = _PLAIN
    hand_over: bool = False  # teams mend the seams themselves: see seams.cl
    line_columns: int = 2  # teams of the column pass that share each cache line
    kept_share: float | None = None  # of the array, to be kept in cache between passes; None gives no hints

    @property
    def words(self) -> int:
        return 2 * self.rows * self.columns

    @property
    def pairs(self) -> int:
        """Each row pairs with its conjugate, and a few with themselves."""
        return (self.rows + math.gcd(self.field.conjugating_power - 1, self.rows)) // 2

    @property
    def runs(self) -> int:
        """Teams in the column pass."""
        return self.columns // (self.tile_columns * self.run)

    def __str__(self) -> str:
        """The length and the shape. The planner derives the rest from a device's limits."""
        points = f"{self.carry_radix}-{self.column_points}-{self.row_points}"
        return f"{self.field.name}:{length_name(self.words)}:{self.rows}x{self.columns}:{points}:{self.tile_columns}"

    @cached_property
    def column_bits(self) -> Digits:
        return bits("c", self.columns)

    @property
    def step_bits(self) -> Digits:
        """The bits of a column's number that a run walks through."""
        return self.column_bits[: log2(self.run)]

    @property
    def tile_bits(self) -> Digits:
        """Those that tell the columns of a tile apart."""
        return self._shareable_bits[: log2(self.tile_columns)]

    @property
    def line_bits(self) -> Digits:
        """Those that tell apart the tiles in one cache line."""
        return self._shareable_bits[log2(self.tile_columns) :][: log2(self.line_columns)]

    @property
    def run_bits(self) -> Digits:
        """Those that number the runs. Runs that share cache lines are neighbours, so they go at the same time."""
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
        slots = (self.carry_radix + 1) // 2
        slot = (*bits("s", slots & -slots), Digit("slot", odd_part(slots)))
        later = split_into_stages(bits("r", self.rows // self.carry_radix), self.column_points, self.column_points)
        digits = [(SIDE, *slot), *later]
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
        """Which output of the column FFT's first stage goes on in each register: `output_in` of tiles.cl."""
        radix = self.carry_radix
        return tuple(radix - 1 - j // 2 if j % 2 else (j // 2 + 1) % ((radix + 1) // 2) for j in range(radix))

    @property
    def mirror_offsets(self) -> list[int]:
        """For the registers of the slots that tiles.cl folds, which are the last ones."""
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
        return output % even - even * (twice > even or (twice == even and 2 * (output % odd) > odd))

    @cached_property
    def memory_weights(self) -> Weights:
        """Where each point lies between the passes. Both passes then move pieces of 64 bytes or more."""
        last = self.column_transform.stages[-1]
        piece = (*self.tile_bits, SIDE, *self.line_bits)
        pair, tile = without(last.layout.threads, piece), without(self.column_bits, piece)
        adjacent, rank = pair[:_ADJACENT_PAIR_BITS], last.spectators + last.digits
        return place_values(piece + adjacent + tile + without(pair, adjacent) + rank)

    @property
    def frequency_bits(self) -> Digits:
        """Those that the column FFT's later stages yield."""
        return tuple(digit for stage in self.column_transform.stages[1:] for digit in stage.digits)

    @property
    def low_frequency_bits(self) -> Digits:
        """Those of them that the last stage has in its work-item number."""
        return without(self.frequency_bits, self.column_transform.stages[-1].layout.registers)

    @property
    def stored_points(self) -> int:
        return size(self.memory_weights)

    @cached_property
    def row_chip(self) -> Chip:
        return Chip(self.field, self.row_transform, self.row_staging, SIDE, 0)

    @cached_property
    def column_chip(self) -> Chip:
        return Chip(self.field, self.column_transform, self.column_staging, SIDE, -1)

    @property
    def row_teams(self) -> int:
        """In the row pass."""
        return self.row_walkers or self.pairs

    @property
    def row_run(self) -> int:
        return -(-self.pairs // self.row_teams)

    @property
    def row_local_memory(self) -> int:
        pair = len(self.shift_exponents) + self.twiddle_ways * len(self.twiddle_exponents) + 1
        return self.field.entry.itemsize * (self.row_chip.end + self.row_staging.teams * self.row_run * pair)

    @property
    def column_local_memory(self) -> int:
        weights = self.rows // self.carry_radix + 2 * self.tile_columns * (self.run + 1)
        return self.field.entry.itemsize * (
            self.column_chip.end + weights * self.column_staging.tables_on_chip * self.column_staging.teams
        )

    @property
    def fine_bits(self) -> int:
        return log2(self.columns // self.row_points) // 2

    @property
    def twiddle_ways(self) -> int:
        return 1 if self.field.conjugating_power == -1 else 2

    @cached_property
    def twiddle_exponents(self) -> tuple[int, ...]:
        """Those of `Twiddles` in rows.cl."""
        stride, fine = self.columns // self.row_points, 1 << self.fine_bits
        return (*range(0, self.columns, stride), *range(0, stride, fine), *range(fine))

    @property
    def shift_exponents(self) -> list[int]:
        radices = self.row_transform.radices
        later = [(math.prod(radices[number + 1 :]), radix) for number, radix in enumerate(radices)][1:]
        return [stride * power for stride, radix in later for power in self.field.twist_powers(max(2, radix))]

    @property
    def digit_bytes(self) -> int:
        return 8 if self.field is NTT else 4

    def carry_bytes(self, exponent: int) -> int:
        """Carries stay ten standard deviations below 2^31 up to this many bits per word."""
        narrow = exponent / self.words <= 18.15 - 0.5 * math.log2(self.words / 7.5 / 2**20)
        return self.digit_bytes if narrow else 8


def length_name(words: int) -> str:
    unit, suffix = next((unit, suffix) for unit, suffix in ((2**20, "M"), (2**10, "K"), (1, "")) if words >= unit)
    return f"{words / unit:g}{suffix}"


def _top(digits: Digits, count: int) -> Digits:
    return digits[len(digits) - count :]
