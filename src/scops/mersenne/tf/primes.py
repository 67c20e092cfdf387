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
