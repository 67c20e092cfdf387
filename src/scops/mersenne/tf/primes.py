"""The primes that the sieve uses."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

_IN_CLASSES = 4  # 3, 5, 7 and 11


@functools.lru_cache(maxsize=2)
def sieving_primes(limit: int) -> NDArray[np.uint32]:
    """From 13 to below `limit`. Do not change the array."""
    is_prime = np.ones(limit // 2, bool)  # of the odd numbers
    is_prime[0] = False
    for odd in range(3, math.isqrt(limit) + 1, 2):
        if is_prime[odd // 2]:
            is_prime[odd * odd // 2 :: odd] = False
    return (2 * np.flatnonzero(is_prime)[_IN_CLASSES:] + 1).astype(np.uint32)


def survival(exponent: int, depth: int) -> float:
    """The share of a class that no prime below 2^depth divides, if the candidates are far longer."""
    share = _mertens_product(depth)
    return share * exponent / (exponent - 1) if exponent < 1 << depth else share


@functools.cache
def _mertens_product(depth: int) -> float:
    """Beyond 2^16 the asymptotic form is right to a thousandth."""
    listed = min(depth, 16)
    return float(np.prod(1 - 1 / sieving_primes.__wrapped__(1 << listed))) * listed / depth
