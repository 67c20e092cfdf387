"""The exchange buffer, through which the points of a transform pass from stage to stage in local memory.

A point keeps one element of it through all stages, so a work-item only overwrites elements that it was the last to
read. An element's number is a weighted sum of digits, which lets each access be one base plus a constant. Work-items
that are served together hit different banks if the weights of their digits have different powers of two as factors.
Choosing those powers is a graph colouring, so they are called colours here.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from scops.fft.digits import Digit, Digits, Layout, Weights, log2, size, without

BANK_BYTES = 128
WARP = 32  # reordering so many neighbouring work-items changes nothing but who is served together


class Packing(IntEnum):
    """How a point passes through the buffer, from the fastest way to the smallest."""

    WHOLE = 0  # a point passes at once
    SPLIT = 1  # it passes 64 bits at a time
    HALVED = 2  # besides, two points share each element and take turns
    QUARTERED = 3  # besides, it passes only 32 bits at a time

    @property
    def element_bytes(self) -> int:
        """The bytes of one access."""
        return (16, 8, 8, 4)[self]


@dataclass(frozen=True)
class ExchangeBuffer:
    layouts: tuple[Layout, ...]  # the stages', with their lanes in the order that suits the banks
    weights: Weights
    round_digit: Digit | None  # points that differ only here share a element

    @property
    def count(self) -> int:
        return _extent(self.weights)

    def stays_in_subgroup(self, stage: int, width: int) -> bool:
        """Whether each element of the exchange after this stage is used by the work-items of a single sub-group."""
        before, after = (layout.threads for layout in self.layouts[stage : stage + 2])
        fits = max(size(before), size(after)) <= width
        while before and after and before[-1] == after[-1] != self.round_digit:
            before, after = before[:-1], after[:-1]
        return fits or (size(before) == size(after) and width % size(before) == 0)


def arrange_buffer(
    layouts: Sequence[Layout], fixed: Sequence[Layout], packing: Packing, round_digit: Digit, outermost: Digits
) -> ExchangeBuffer:
    """The `fixed` layouts keep their order of lanes.

    Elements that agree in the `outermost` digits lie together, with room to be rounded up to the first bank.
    """
    shared = (round_digit,) if packing >= Packing.HALVED else ()
    together = log2(BANK_BYTES // packing.element_bytes)
    lanes = [_lanes(layout, together if shared or layout in fixed else log2(WARP)) for layout in layouts]
    colours = _colours(tuple(without(digits, shared) for digits in lanes), together)
    inner = without(layouts[0].threads + layouts[0].registers, shared + outermost)
    weights = _padded_weights(inner, colours, 1)
    weights |= _padded_weights(outermost, colours, _extent(weights) + (1 << together) - 1)
    reordered = (
        _distinct_first(layout, digits, colours) if len(digits) > together else layout
        for layout, digits in zip(layouts, lanes, strict=True)
    )
    return ExchangeBuffer(tuple(reordered), weights, round_digit if shared else None)


def _lanes(layout: Layout, count: int) -> Digits:
    return tuple(itertools.takewhile(lambda digit: digit.size == 2, layout.threads[:count]))


def _distinct_first(layout: Layout, lanes: Digits, colours: Weights) -> Layout:
    distinct = tuple(d for place, d in enumerate(lanes) if colours[d] not in map(colours.get, lanes[:place]))
    return Layout(layout.registers, distinct + without(layout.threads, distinct))


@functools.lru_cache(maxsize=256)
def _colours(lanes: tuple[Digits, ...], count: int) -> Weights:
    """A power of two below 2^count for each digit, so that each list has as many different ones as can be.

    Each that is missing doubles the time of one stage's accesses.
    """
    wanted = list(dict.fromkeys(itertools.chain(*lanes)))

    def missing(chosen: Weights) -> int:
        """A lower bound on the missing colours: a digit that has no colour yet may get a new one."""
        return sum(max(0, min(count, len(group)) - len({chosen.get(d, d) for d in group})) for group in lanes)

    def extend(chosen: dict[Digit, int], allowed: int) -> Iterator[Weights]:
        if missing(chosen) > allowed:
            return
        if len(chosen) == len(wanted):
            yield chosen
            return
        for power in range(min(count, len(set(chosen.values())) + 1)):  # unused colours are all alike
            yield from extend({**chosen, wanted[len(chosen)]: 1 << power}, allowed)

    return next(colours for allowed in itertools.count() for colours in extend({}, allowed))


def _padded_weights(digits: Digits, colours: Weights, extent: int) -> dict[Digit, int]:
    """Gives each coloured digit an odd multiple of its colour. Those that need padding come last, to pad only once."""
    weights: dict[Digit, int] = {}
    while waiting := without(digits, list(weights)):
        waste = {digit: (colours[digit] - extent) % (2 * colours[digit]) for digit in waiting if digit in colours}
        digit = min(waiting, key=lambda digit: waste.get(digit, 0.5))
        weights[digit] = extent + waste.get(digit, 0)
        extent += weights[digit] * (digit.size - 1)
    return weights


def _extent(weights: Weights) -> int:
    return 1 + sum(weight * (digit.size - 1) for digit, weight in weights.items())
