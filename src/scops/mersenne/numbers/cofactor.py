"""Suyama's test of what is left of N = 2^p - 1 after its known factors: the same squarings, and another last step."""

import math
from collections.abc import Callable, Sequence

import gmpy2
from gmpy2 import mpz

from scops.base.errors import InputError
from scops.mersenne.numbers import residues


def check_factors(exponent: int, factors: Sequence[int]) -> None:
    """Raises InputError unless they divide N together, and leave a cofactor."""
    for factor in factors:
        if factor < 2 or gmpy2.powmod(2, exponent, factor) != 1:
            raise InputError(f"{factor} is not a factor of M{exponent}")
    product = math.prod(factors)
    if factors and gmpy2.powmod(2, exponent, product) != 1:
        raise InputError(f"the product of the known factors does not divide M{exponent}: one is repeated")
    if product.bit_length() == exponent:
        raise InputError(f"the known factors leave nothing of M{exponent} to test")


def is_probable_prime(residue: mpz, exponent: int, factors: Sequence[int], check_stop: Callable[[], None]) -> bool:
    """Whether `residue`, which is 3^(N - 1) mod N, equals 3^(F - 1) modulo N / F, for F the product of the factors.

    Each bit of F costs a squaring on the host, so `check_stop` is called between them. It may raise.
    """
    product, power = math.prod(factors), mpz(1)
    for bit in f"{product - 1:b}":
        check_stop()
        power = residues.reduce(power * power * (3 if bit == "1" else 1), exponent)
    return bool(residues.reduce(abs(residue - power) * product, exponent) == 0)
