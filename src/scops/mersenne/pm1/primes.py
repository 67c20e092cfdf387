"""The primes in a range, and the exponent that stage 1 makes of them."""

import functools
import math
from collections.abc import Iterator

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

_SEGMENT = 1 << 20


@functools.lru_cache(maxsize=1)
def smooth_exponent(exponent: int, b1: int) -> mpz:
    """2p lcm(1 .. b1). A prime's nth power is at most b1 if the prime is at most the nth root."""
    roots = (gmpy2.iroot(mpz(b1), n)[0] for n in range(b1.bit_length(), 0, -1))
    return math.prod(map(gmpy2.primorial, roots), start=mpz(2 * exponent))


def between(low: int, high: int) -> NDArray[np.int64]:
    """The primes above `low` and up to `high`."""
    first = max(2, low + 1)
    is_prime = np.ones(max(0, high + 1 - first), bool)
    for prime in _up_to(1 << math.isqrt(high).bit_length()) if high >= 4 else ():
        is_prime[max(prime * prime - first, -first % prime) :: prime] = False
    return first + np.flatnonzero(is_prime)


def each_between(low: int, high: int) -> Iterator[int]:
    for start in range(low, high, _SEGMENT):
        yield from between(start, min(high, start + _SEGMENT)).tolist()


@functools.cache
def _up_to(limit: int) -> list[int]:
    return [2, 3] if limit <= 4 else between(1, limit).tolist()
