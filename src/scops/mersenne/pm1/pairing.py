"""Writes the primes of stage 2 as m D +- j, so that many pairs of them share both m and j.

The "babies" j are r + k D, for the residues r below D / 2 that are coprime to the stride D, and for as many offsets k
as memory allows. A prime that is r mod D then has one possible partner for each offset: the number 2 j below it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scops.mersenne.numbers import primes

MOST_BABIES = 2400
# Each with its largest prime, which stage 1 must have covered.
_STRIDES = {6: 3, 12: 3, 18: 3, 30: 5, 42: 7, 60: 5, 90: 5, 120: 5, 150: 5, 330: 11, 660: 11, 1320: 11}
_STRIDES |= {210 * n: 7 for n in (1, 2, 3, 4, 5, 6, 8)} | {2310 * n: 11 for n in (1, 2, 3, 4)}
_OFFSETS = (0, -1, 2, -5, 7, -10, 11, -14, 16, -17)  # uneven gaps keep two primes from wanting the same partners
# The share of the primes that find a partner, against the primes among the candidates of each: counted near 10^7.
_CANDIDATES, _PAIRED = (
    (0, 0.28, 0.55, 0.83, 1.11, 1.38, 1.66, 2.21, 3.04),
    (0, 0.27, 0.44, 0.55, 0.64, 0.7, 0.75, 0.83, 0.88),
)
_SEGMENT, _LEAST_SEGMENT_STRIDES = 1 << 20, 1000  # primes pair within a segment
_STRICT_ROUNDS = 5  # which match only the primes that have one partner left


@dataclass(frozen=True)
class PairingLayout:
    stride: int
    size: int  # the number of babies

    @cached_property
    def residues(self) -> NDArray[np.int64]:
        numbers = np.arange(1, self.stride // 2, dtype=np.int64)
        return np.extract(np.gcd(numbers, self.stride) == 1, numbers)

    @cached_property
    def babies(self) -> list[int]:
        """The values of j, without their signs. The last offset may serve only the first residues."""
        signed = self.stride * np.array(_OFFSETS)[:, None] + self.residues
        return list(map(abs, signed.ravel()[: self.size].tolist()))

    @cached_property
    def reach(self) -> int:
        """The furthest that a prime lies from its m D."""
        return max(self.babies)

    def first_step(self, low: int) -> int:
        """The lowest m of any prime above `low`. That of a pair lies between its primes."""
        return (low + self.stride // 2) // self.stride

    def products(self, low: int, high: int) -> float:
        """An estimate of the products for the primes in that range, including the baby and giant steps."""
        density = 1 / math.log(max(8, (low + high) / 2))
        candidates = self.size * density * self.stride / (2 * len(self.residues) ** 2)
        paired = float(np.interp(candidates, _CANDIDATES, _PAIRED))
        return (high - low) * (density * (1 - paired / 2) + 2 / self.stride) + self.reach * 2 / 3 + 3 * self.size


def best_layout(low: int, high: int, b1: int, most_babies: int) -> PairingLayout:
    """The cheapest layout for the primes above `low` and up to `high`. One baby is enough."""
    most, layouts = min(most_babies, MOST_BABIES), []
    for stride in (stride for stride, largest_prime in _STRIDES.items() if largest_prime <= b1):
        each = len(PairingLayout(stride, 0).residues)
        layouts += [PairingLayout(stride, min(most, each * n)) for n in range(1, len(_OFFSETS) + 1) if each <= most]
    return min(layouts, key=lambda layout: layout.products(low, high))


def giant_steps(layout: PairingLayout, low: int, high: int) -> Iterator[tuple[int, list[int]]]:
    """Consecutive values of m, each with the numbers of its babies, which cover the primes in (low, high]."""
    length = max(_SEGMENT, _LEAST_SEGMENT_STRIDES * layout.stride)
    following, waiting = layout.first_step(low), np.zeros(0, np.int64)
    for start in range(low, high, length):
        end = min(high, start + length)
        waiting = np.sort(np.concatenate([waiting, _terms(layout, start, end)]))
        last = layout.first_step(end) + (end == high)
        limits = np.searchsorted(waiting, layout.size * np.arange(following, last + 1)).tolist()
        babies = (waiting % layout.size).tolist()
        yield from ((m, babies[a:b]) for m, a, b in zip(range(following, last), limits, limits[1:], strict=False))
        following, waiting = last, waiting[limits[-1] :]


def _terms(layout: PairingLayout, low: int, high: int) -> NDArray[np.int64]:
    """The terms that cover the primes in (low, high], each as m * size + the number of its baby."""
    stride, each = layout.stride, len(layout.residues)
    nearest, rest = np.divmod(primes.between(low, high) + stride // 2, stride)
    first = low // stride
    # [0, n, r] is the prime (first + n) D + r, and [1, n, r] the prime (first + n) D - r, while they are unpaired.
    single = np.zeros((2, high // stride - first + 2, each), bool)
    column = np.searchsorted(layout.residues, abs(rest - stride // 2))
    single[(rest < stride // 2).astype(int), nearest - first, column] = True
    terms = [
        (first + abs(_OFFSETS[number]) + rows) * layout.size + number * each + columns
        for number, (rows, columns) in _pair_off(single, layout.size)
    ]
    rows, columns = np.nonzero(single[0] | single[1])
    return np.concatenate([*terms, (first + rows) * layout.size + columns])


def _pair_off(single: NDArray[np.bool_], size: int) -> Iterator[tuple[int, tuple[NDArray[np.intp], ...]]]:
    """Karp and Sipser's rule: first match the primes that have the fewest partners left.

    Gives the number of an offset, and the places of its pairs' lower primes. They are cleared in `single`.
    """
    _, rows, each = single.shape
    choices = np.zeros(single.shape, np.uint8)
    views = []
    for number, offset in enumerate(_OFFSETS[: -(-size // each)]):
        length, columns = max(0, rows - 2 * abs(offset)), slice(size - number * each)
        above, below = slice(rows - length, rows), slice(length)
        plus, minus = (above, below) if offset >= 0 else (below, above)
        views.append(((0, plus, columns), (1, minus, columns)))
    for round_number in range(_STRICT_ROUNDS + len(views)):
        choices.fill(0)
        for one, other in views:
            possible = single[one] & single[other]
            choices[one] += possible
            choices[other] += possible
        if not choices.any():
            return
        urgent = choices <= max(1, round_number + 1 - _STRICT_ROUNDS)
        for number, (one, other) in enumerate(views):
            matched = single[one] & single[other] & (urgent[one] | urgent[other])
            single[one] ^= matched
            single[other] ^= matched
            yield number, np.nonzero(matched)
