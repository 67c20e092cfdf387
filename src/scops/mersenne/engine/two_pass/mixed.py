"""Squaring in FP32 and mod two primes of 27 to 29 bits, for cards whose FP64 is slow or absent."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np

from scops.fft.digits import odd_part
from scops.fft.planar.primes import PRIME_BOUNDS, largest_primes
from scops.fft.planar.stages import PLANES
from scops.mersenne.engine.two_pass.plan import Arithmetic, SquaringPass
from scops.mersenne.engine.two_pass.planar import passes, planner
from scops.mersenne.engine.two_pass.planar.plan import PlanarPlan
from scops.runtime.limits import Limits

_COARSE = {factor << shift for shift in range(5, 23) for factor in range(8, 16)}
_FINE = {factor << shift for factor in (21, 25, 27, 45, 75, 135, 225) for shift in range(23) if factor << shift > 2**20}
_LONGEST = 40 << 20
_MOST_BITS = 32.999  # in a word, on average: mixed_words.cl has room for 33


def _largest_exponent(words: int, prime_bound: int) -> int:
    """A coefficient has twice a word's bits, of which the primes supply all that FP32 cannot. 0 without primes."""
    primes = largest_primes(words // 2, prime_bound)
    if len(primes) < 2:
        return 0
    exact_bits = math.log2(math.prod(prime.q for prime in primes))
    return int(words * min(_MOST_BITS, 4.0 + exact_bits / 2 - 0.28 * math.log2(words / 2**22)))


def _with_primes(plan: PlanarPlan, exponent: int) -> PlanarPlan:
    """The smallest primes that hold the exponent are the fastest."""
    enough = (bound for bound in PRIME_BOUNDS if exponent <= _largest_exponent(plan.words, bound))
    return replace(plan, prime_bound=next(enough, PRIME_BOUNDS[-1]))


class Mixed(Arithmetic[PlanarPlan]):
    """The lengths are at most 12.5% apart, and from 1M to 30M words at most 6.7%."""

    name = "mixed"
    kernels: ClassVar = {"rows": "planar_rows.cl", "tiles": "planar_tiles.cl", "words": "mixed_words.cl"}
    lengths = tuple(sorted(n for n in _COARSE | _FINE if n <= _LONGEST and _largest_exponent(n, PRIME_BOUNDS[-1])))
    spectrum_point = np.dtype([("in", np.int32, (PLANES, 2))])
    point_bytes, digit_bytes = spectrum_point.itemsize, 8

    def largest_exponent(self, words: int) -> int:
        return _largest_exponent(words, PRIME_BOUNDS[-1])

    def round_off_limits(self, words: int) -> list[int]:
        return sorted({_largest_exponent(words, bound) for bound in PRIME_BOUNDS} - {0})

    def cost(self, words: int, limits: Limits) -> float:
        """An odd factor costs more than as many levels of radix 2."""
        odd = odd_part(words)
        return 32.2 * words * (1 + (planner.dft_clocks(odd) - math.log2(odd) * planner.dft_clocks(2)) / 850)

    def plans(self, words: int, limits: Limits) -> Iterator[PlanarPlan]:
        return planner.plans(self, words, limits)

    def row_pass(self, plan: PlanarPlan, exponent: int, limits: Limits, factoring: bool = False) -> SquaringPass:
        return passes.row_pass(_with_primes(plan, exponent), limits, factoring)

    def column_pass(self, plan: PlanarPlan, exponent: int, limits: Limits, factoring: bool = False) -> SquaringPass:
        return passes.column_pass(_with_primes(plan, exponent), exponent, limits, factoring)


MIXED = Mixed()
