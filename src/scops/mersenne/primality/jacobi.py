"""The Jacobi symbol that checks a Lucas-Lehmer residue."""

from functools import partial

import gmpy2
from gmpy2 import mpz

from scops.mersenne.numbers.background import BackgroundCall


def start(value: mpz, exponent: int) -> BackgroundCall[int]:
    """Starts to compute the symbol (value^2 - 4 / 2^exponent - 1) in the background.

    The usual (value - 2 / N) is no use for choosing where to roll back to: a wrong value can pass it although all that
    follow from it fail.
    """
    return BackgroundCall(partial(_symbol, value, exponent), exponent)


def _symbol(value: mpz, exponent: int) -> int:
    return int(gmpy2.jacobi(value**2 - 4, gmpy2.bit_mask(exponent)))
