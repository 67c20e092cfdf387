"""The primes in a range, by the sieve of Eratosthenes."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_SEGMENT = 1 << 20


def between(low: int, high: int) -> NDArray[np.int64]:
    """The primes above `low` and up to `high`. It takes a byte for each odd number of the range."""
    first = max(3, (low + 1) | 1)
    is_prime = np.ones(max(0, (high - first) // 2 + 1), bool)  # of first, first + 2, ...
    for prime in _odd_primes_up_to(1 << math.isqrt(high).bit_length()) if high >= 9 else ():
        multiple = max(prime, -(-first // prime) | 1) * prime  # the first odd one, from the prime's square on
        is_prime[(multiple - first) // 2 :: prime] = False
    odd = first + 2 * np.flatnonzero(is_prime)
    return np.insert(odd, 0, 2) if low < 2 <= high else odd


def each_between(low: int, high: int) -> Iterator[int]:
    """The primes of `between`, for a range that is too long to sieve at once."""
    for start in range(low, high, _SEGMENT):
        yield from between(start, min(high, start + _SEGMENT)).tolist()


@functools.cache
def _odd_primes_up_to(limit: int) -> list[int]:
    return list(between(2, limit).tolist())
