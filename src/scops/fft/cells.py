"""Where the points of a transform meet in local memory.

A point keeps one cell through all stages, so a work-item only overwrites cells that it was the last to read. Cell
numbers are weighted sums of digits, which lets each access be one base plus a constant. Work-items that are served
together hit different banks if the weights of their digits have different powers of two as factors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from scops.fft.digits import Digit, Digits, Layout, Weights, log2, place_values, size, without

_BANK_BYTES = 128
_POINT_BYTES = 16


@dataclass(frozen=True)
class Cells:
    weights: Weights
    parts: int  # 1: a cell holds a point. 2: it holds the real part, and then the imaginary part
    round_digit: Digit | None  # points that differ only here share a cell, and take turns

    @property
    def nbytes(self) -> int:
        count = 1 + sum(weight * (digit.size - 1) for digit, weight in self.weights.items())
        return -(-count // self.parts) * _POINT_BYTES


def arrange_cells(layouts: Sequence[Layout], round_digit: Digit, budget: int) -> Cells:
    """The fastest arrangement within `budget` bytes, or failing that the smallest."""
    digits = layouts[0].threads + layouts[0].registers
    for parts, shared in ((1, None), (2, None), (2, round_digit)):
        kept = without(digits, [shared] if shared else [])
        together = log2(_BANK_BYTES * parts // _POINT_BYTES)
        lanes = [[digit for digit in layout.threads[:together] if digit in kept] for layout in layouts]
        cells = Cells(_padded_weights(kept, _colours(lanes, together)), parts, shared)
        if cells.nbytes <= budget:
            return cells
    return Cells(place_values(kept), 2, round_digit)


def stays_in_subgroup(before: Layout, after: Layout, cells: Cells, width: int) -> bool:
    """Whether each cell of this exchange is used by the work-items of a single sub-group."""
    low_before, low_after = before.threads, after.threads
    while low_before and low_after and low_before[-1] == low_after[-1] != cells.round_digit:
        low_before, low_after = low_before[:-1], low_after[:-1]
    alike = size(low_before) == size(low_after) and width % size(low_before) == 0
    return alike or max(size(before.threads), size(after.threads)) <= width


def _colours(lanes: Sequence[Sequence[Digit]], count: int) -> dict[Digit, int]:
    """A power of two below 2^count for each bit, different within each list. Empty if there is no such choice."""
    wanted = list(dict.fromkeys(digit for group in lanes for digit in group if digit.size == 2))

    def extend(chosen: dict[Digit, int]) -> dict[Digit, int] | None:
        if len(chosen) == len(wanted):
            return chosen
        digit = wanted[len(chosen)]
        taken = {chosen.get(other) for group in lanes if digit in group for other in group}
        attempts = (extend({**chosen, digit: 1 << power}) for power in range(count) if 1 << power not in taken)
        return next(filter(None, attempts), None)

    return extend({}) or {}


def _padded_weights(digits: Digits, colours: dict[Digit, int]) -> dict[Digit, int]:
    """Gives each coloured digit an odd multiple of its colour, wasting as few cells as it can at each step."""
    weights: dict[Digit, int] = {}
    extent = 1
    while len(weights) < len(colours):
        options = {d: extent + (colour - extent) % (2 * colour) for d, colour in colours.items() if d not in weights}
        digit = min(options, key=options.__getitem__)
        weights[digit] = options[digit]
        extent += weights[digit]
    return weights | place_values(without(digits, list(weights)), extent)
