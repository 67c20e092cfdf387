"""Where the points of a transform meet in local memory.

A point keeps one cell through all stages, so a work-item only overwrites cells that it was the last to read. Cell
numbers are weighted sums of digits, which lets each access be one base plus a constant. Work-items that are served
together hit different banks if the weights of their digits have different powers of two as factors.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from scops.fft.digits import Digit, Digits, Layout, Weights, log2, place_values, size, without

_BANK_BYTES = 128


class Packing(IntEnum):
    """From the fastest to the smallest."""

    WHOLE = 0  # a point passes at once
    SPLIT = 1  # it passes 64 bits at a time
    HALVED = 2  # besides, two points share each cell and take turns
    QUARTERED = 3  # besides, it passes only 32 bits at a time


@dataclass(frozen=True)
class Cells:
    weights: Weights
    cell_bytes: int  # of one access
    parts: int  # in which a point passes
    round_digit: Digit | None  # points that differ only here share a cell

    @property
    def count(self) -> int:
        return 1 + sum(weight * (digit.size - 1) for digit, weight in self.weights.items())


def arrange_cells(layouts: Sequence[Layout], packing: Packing, round_digit: Digit, point_bytes: int) -> Cells:
    whole = packing is Packing.WHOLE
    cell_bytes = 4 if packing is Packing.QUARTERED else 16 if whole and point_bytes == 16 else 8
    shared = round_digit if packing >= Packing.HALVED else None
    kept = without(layouts[0].threads + layouts[0].registers, [shared] if shared else [])
    together = log2(_BANK_BYTES // cell_bytes)
    lanes = [[digit for digit in layout.threads[:together] if digit in kept] for layout in layouts]
    weights = _padded_weights(kept, _colours(lanes, together))
    return Cells(weights, cell_bytes, 1 if whole else point_bytes // cell_bytes, shared)


def stays_in_subgroup(before: Layout, after: Layout, cells: Cells, width: int) -> bool:
    """Whether each cell of this exchange is used by the work-items of a single sub-group."""
    low_before, low_after = before.threads, after.threads
    while low_before and low_after and low_before[-1] == low_after[-1] != cells.round_digit:
        low_before, low_after = low_before[:-1], low_after[:-1]
    alike = size(low_before) == size(low_after) and width % size(low_before) == 0
    return alike or max(size(before.threads), size(after.threads)) <= width


def _colours(lanes: Sequence[Sequence[Digit]], count: int) -> dict[Digit, int]:
    """A power of two below 2^count for each bit, with as few repeats within a list as can be.

    Each repeat doubles the time of one stage's accesses. Three stages rarely need one, and four often do.
    """
    wanted = list(dict.fromkeys(digit for group in lanes for digit in group if digit.size == 2))

    def extend(chosen: dict[Digit, int], repeats: int) -> Iterator[dict[Digit, int]]:
        if len(chosen) == len(wanted):
            yield chosen
            return
        digit = wanted[len(chosen)]
        for power in range(min(count, len(set(chosen.values())) + 1)):  # unused colours are all alike
            cost = sum(1 << power in map(chosen.get, group) for group in lanes if digit in group)
            if cost <= repeats:
                yield from extend({**chosen, digit: 1 << power}, repeats - cost)

    return next(colours for repeats in itertools.count() for colours in extend({}, repeats))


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
