"""Confirms what a kernel reports, and counts its near misses.

Only the near misses that are prime count. Their number follows from the prime number theorem alone, so it falls short
whether the arithmetic is wrong, candidates are skipped, or the sieve strikes the wrong ones. The count of survivors
covers less, but shows a loss at once.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import gmpy2
import numpy as np

from scops.base.errors import CheckFailed
from scops.mersenne.numbers import primes
from scops.mersenne.tf.arithmetic import TfArithmetic
from scops.mersenne.tf.classes import CLASSES, LARGEST_CLASS_PRIME
from scops.mersenne.tf.sweeper import CandidateSpan, SweepResult

_PRIME_GAIN = 2 * CLASSES / 1920  # a class's share of primes over that of all numbers, leaving p aside
_NEAR_MISSES_IN_A_LEVEL = 1500  # at least, which shows a loss of a fifth
_LOWEST_RATE = 2.0**-28  # the host then takes a thousandth of the time that the fastest card does
_FEWEST_BITS = 4
_RATE_DOUBT = 0.002
_SURVIVOR_DOUBT = 0.03  # Buchstab's function strays 1% from Mertens's product where the sieve is `SHALLOW`
SHALLOW = 0.4  # the sieve's depth over the candidates' bits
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
        """Whether chance explains the count, by Chernoff's bound for a Poisson variable on either side."""
        surprise = self.expected - self.seen
        if self.seen:
            surprise += self.seen * math.log(self.seen / self.expected)
        return surprise < -math.log(_FALSE_ALARM)


class Audit:
    """The audit of one level, sieved with the primes below 2^depth."""

    def __init__(self, arithmetic: TfArithmetic, depth: int) -> None:
        self._arithmetic, level = arithmetic, arithmetic.level
        self._survival = _survival(level.exponent, depth) if depth <= SHALLOW * (level.bits - 1) else 0.0
        in_level = expected_primes(level.exponent, (CandidateSpan(*level.span(number)) for number in level.classes))
        wanted = math.sqrt(2) * max(_NEAR_MISSES_IN_A_LEVEL / in_level, _LOWEST_RATE)
        rates = {bits: arithmetic.report_rates(bits) for bits in range(_FEWEST_BITS, arithmetic.most_bits + 1)}
        known = {bits: least for bits, (least, most) in rates.items() if most <= (1 + _RATE_DOUBT) * least}
        self.bits = min(known, key=lambda bits: abs(math.log(known[bits] / wanted)))
        self._rate = known[self.bits]
        self._total, self._recent = Count(), Count()

    def examine(self, spans: Sequence[CandidateSpan], swept: SweepResult) -> Count:
        """Raises CheckFailed for a report that is wrong, or too many or too few survivors."""
        level = self._arithmetic.level
        require_genuine(self._arithmetic, swept.reported, self.bits)
        due = self._survival * sum(span.length for span in spans)
        if self._survival and abs(swept.survivors - due) > _SURVIVOR_DOUBT * due + 8 * math.sqrt(due) + 8:
            raise CheckFailed(f"{swept.survivors:,} candidates were tested where {due:,.0f} were due")
        return Count(sum(map(is_prime, swept.reported)), self._rate * expected_primes(level.exponent, spans))

    def accept(self, count: Count) -> None:
        """Adds a sweep's near misses to the totals. Raises Unreliable if those are then implausible."""
        if self._recent.expected >= _WINDOW:
            self._recent = Count()
        for each in (self._recent, self._total):
            each.add(count)
            if not each.is_plausible:
                raise Unreliable(f"there were {each.seen:,} near misses where {each.expected:,.0f} were due")


def require_genuine(arithmetic: TfArithmetic, reported: Sequence[int], bits: int) -> None:
    if len(set(reported)) < len(reported):
        raise CheckFailed("a candidate was reported twice")
    for candidate in reported:
        if not arithmetic.may_report(candidate, bits):
            raise CheckFailed(f"the result for the candidate {candidate} was wrong")


def is_prime(candidate: int) -> bool:
    """A Fermat test, which is enough for a count. Every divisor of a Mersenne number would pass in base 2."""
    return bool(gmpy2.powmod(3, candidate - 1, candidate) == 1)


def expected_primes(exponent: int, spans: Iterable[CandidateSpan]) -> float:
    """The number of prime candidates by the prime number theorem, integrated by Simpson's rule."""
    total = 0.0
    for k, length in spans:
        first, middle, last = (1 / math.log(exponent * (2 * k + n * CLASSES * (length - 1))) for n in range(3))
        total += length * (first + 4 * middle + last) / 6
    return total * _PRIME_GAIN * exponent / (exponent - 1)


def _survival(exponent: int, depth: int) -> float:
    """The share of a class that no prime below 2^depth divides, if the candidates are far longer."""
    share = _mertens_product(depth)
    return share * exponent / (exponent - 1) if exponent < 1 << depth else share


@functools.cache
def _mertens_product(depth: int) -> float:
    """The product of 1 - 1/q over the sieve's primes q. Beyond 2^16 the asymptotic form is right to a thousandth."""
    listed = min(depth, 16)
    return float(np.prod(1 - 1 / primes.between(LARGEST_CLASS_PRIME, 1 << listed))) * listed / depth
