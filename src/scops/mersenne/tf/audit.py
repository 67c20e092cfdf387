"""Confirms what a kernel reports, and counts its near misses.

Only the near misses that are prime count. Their number follows from the prime number theorem alone, so it falls short
whether the arithmetic is wrong, candidates are skipped, or the sieve strikes the wrong ones.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import gmpy2

from scops.base.errors import CheckFailed
from scops.mersenne.tf.arithmetic import Arithmetic
from scops.mersenne.tf.classes import CLASSES
from scops.mersenne.tf.sweeper import Span

_PRIME_GAIN = 2 * CLASSES / 1920  # a class's share of primes over that of all numbers, leaving p aside
_NEAR_MISSES_IN_A_LEVEL = 1500  # at least, which shows a loss of a fifth
_LOWEST_RATE = 2.0**-28  # the host then takes a thousandth of the time that the fastest card does
_FEWEST_BITS = 4
_WINDOW = 200  # near misses, so that a late fault does not hide behind a long good run
_FALSE_ALARM = 1e-12


class Unreliable(CheckFailed):
    """The classes that this search has yielded may hold factors that it missed, and must be searched again."""


@dataclass
class Count:
    seen: int = 0
    expected: float = 0.0

    def add(self, other: "Count") -> None:
        self.seen += other.seen
        self.expected += other.expected

    @property
    def is_plausible(self) -> bool:
        """By Chernoff's bound for a Poisson variable, on either side."""
        surprise = self.expected - self.seen + (self.seen and self.seen * math.log(self.seen / self.expected))
        return surprise < -math.log(_FALSE_ALARM)


class Audit:
    """For one level."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self._arithmetic, level = arithmetic, arithmetic.level
        primes = expected_primes(level.exponent, (Span(*level.span(number)) for number in level.classes))
        rate = max(_NEAR_MISSES_IN_A_LEVEL / primes, _LOWEST_RATE)
        choices = range(arithmetic.most_bits, _FEWEST_BITS, -1)
        self.bits = next((bits for bits in choices if arithmetic.report_rate(bits) >= rate), _FEWEST_BITS)
        self._total, self._recent = Count(), Count()

    def examine(self, spans: Sequence[Span], reported: Sequence[int]) -> Count:
        """Raises CheckFailed for a report that is wrong."""
        require_genuine(self._arithmetic, reported, self.bits)
        primes = expected_primes(self._arithmetic.level.exponent, spans)
        return Count(sum(map(is_prime, reported)), primes * self._arithmetic.report_rate(self.bits))

    def accept(self, count: Count) -> None:
        """Raises Unreliable."""
        if self._recent.expected >= _WINDOW:
            self._recent = Count()
        for each in (self._recent, self._total):
            each.add(count)
            if not each.is_plausible:
                raise Unreliable(f"there were {each.seen:,} near misses where {each.expected:,.0f} were due")


def require_genuine(arithmetic: Arithmetic, reported: Sequence[int], bits: int) -> None:
    if len(set(reported)) < len(reported):
        raise CheckFailed("a candidate was reported twice")
    for candidate in reported:
        if not arithmetic.may_report(candidate, bits):
            raise CheckFailed(f"the result for the candidate {candidate} was wrong")


def is_prime(candidate: int) -> bool:
    """Nearly always right, which is enough for a count. Every divisor of a Mersenne number would pass in base 2."""
    return bool(gmpy2.powmod(3, candidate - 1, candidate) == 1)


def expected_primes(exponent: int, spans: Iterable[Span]) -> float:
    """By Simpson's rule."""
    total = 0.0
    for k, length in spans:
        first, middle, last = (1 / math.log(exponent * (2 * k + n * CLASSES * (length - 1))) for n in range(3))
        total += length * (first + 4 * middle + last) / 6
    return total * _PRIME_GAIN * exponent / (exponent - 1)
