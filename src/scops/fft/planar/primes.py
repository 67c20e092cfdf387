"""Primes q below 2^29 whose Gaussian integers can carry a weighted FFT of a given order.

For q = -1 mod the order, the Gaussian integers mod q have roots of unity of that order whose conjugates are their
inverses, as among the complex numbers. Also 2 is a square of odd order that is prime to the FFT's, so it has real roots
of twice that order.
"""

import functools
import itertools
from dataclasses import dataclass

import gmpy2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from scops.fft.roots import gaussian_power, gaussian_powers

Integers = NDArray[np.int64]

# Below each of these bounds the butterflies need fewer reductions than above it. Under the last, 32 signed bits hold a
# sum of four products, and under the first a sum of nearly sixteen: see rings.py.
PRIME_BOUNDS = (int(1.06 * 2**27), int(0.965 * 2**28), int(1.07 * 2**28), int(0.925 * 2**29))


@dataclass(frozen=True)
class FftPrime:
    q: int
    order: int  # a multiple of 8

    def centred(self, values: ArrayLike) -> Integers:
        """The residues of the least size."""
        return (np.asarray(values, np.int64) + self.q // 2) % self.q - self.q // 2

    def montgomery(self, values: ArrayLike) -> Integers:
        """The values times 2^32, which a Montgomery product divides out again."""
        return self.centred(self.centred(values) << 32)

    def shoup(self, values: ArrayLike) -> tuple[Integers, Integers]:
        """The factors of Shoup's product: the values, and 2^32 / q times them, rounded."""
        centred = self.centred(values)
        return centred, ((centred << 32) + self.q // 2) // self.q

    def roots(self, exponents: ArrayLike, order: int) -> Integers:
        """Powers of the root of unity of an order that divides the FFT's, as (real, imaginary). That of 4 is -i."""
        return gaussian_powers(gaussian_power(self._root, self.order // order, self.q), exponents, order, self.q)

    def roots_of_two(self, exponents: ArrayLike) -> Integers:
        """2^(e / (2 order)) for each e, which may be negative."""
        period = (self.q - 1) // 2
        root = pow(2, pow(2 * self.order, -1, period), self.q)
        return gaussian_powers((root, 0), exponents, period, self.q)[..., 0]

    @functools.cached_property
    def _root(self) -> tuple[int, int]:
        q, order = self.q, self.order
        factors = [factor for factor in (2, 3, 5, 7, 11, 13) if order % factor == 0]
        # Any z^(q - 1) = conj(z) / z has norm 1, and those numbers form a cyclic group of order q + 1.
        candidates = (gaussian_power((real, 1), (q - 1) * (q + 1) // order, q) for real in itertools.count(2))
        x, y = next(z for z in candidates if all(gaussian_power(z, order // f, q) != (1, 0) for f in factors))
        return (x, y) if gaussian_power((x, y), order // 4, q) == (0, q - 1) else (x, q - y)


@functools.cache
def largest_primes(order: int, bound: int = PRIME_BOUNDS[-1]) -> tuple[FftPrime, ...]:
    """The two largest below the bound, for an order whose prime factors are at most 13. A long FFT may have fewer."""
    candidates = range(bound // order * order - 1, 0, -order)
    return tuple(FftPrime(q, order) for q in itertools.islice(filter(gmpy2.is_prime, candidates), 2))
