"""Confirms on the host that a number divides 2^p - 1, and splits it into primes."""

import itertools

import gmpy2
from gmpy2 import mpz

from scops.base.errors import CheckFailed

_ALWAYS_SPLIT_BITS = 96
_EFFORT = 1 << 17  # steps of Pollard's rho on a larger number of up to _EFFORT_BITS, and fewer on a longer one
_EFFORT_BITS = 256
_STEPS_PER_GCD = 128


def divides(exponent: int, factor: int) -> bool:
    """Whether `factor` is above 1 and divides 2^exponent - 1, which is never formed."""
    return bool(factor > 1 and gmpy2.powmod(2, exponent, factor) == 1)


def split(exponent: int, divisor: int) -> list[int]:
    """The distinct primes in a divisor of 2^exponent - 1, ascending, but never that number itself.

    A part of over 96 bits that resists a bounded effort is returned whole. Raises CheckFailed if it is no divisor.
    """
    if not divides(exponent, divisor):
        shown = divisor if divisor.bit_length() <= 1000 else f"a number of {divisor.bit_length():,} bits"
        raise CheckFailed(f"{shown} was found as a factor of M{exponent}, but is none")
    found, parts = set(), [mpz(divisor)]
    while parts:
        part = parts.pop()
        if not gmpy2.is_prime(part) and (piece := _proper_divisor(exponent, part)):
            parts += [piece, part // piece]
        elif part.bit_length() < exponent:
            found.add(int(part))
    return sorted(found)


def _proper_divisor(exponent: int, composite: mpz) -> mpz | None:
    bits = composite.bit_length()
    most_steps = None if bits <= _ALWAYS_SPLIT_BITS else _EFFORT * _EFFORT_BITS**2 // max(bits, _EFFORT_BITS) ** 2
    # Each prime is 1 mod 2p, so that power has few values and the walk closes sooner. For the smallest it has too few.
    powers = itertools.chain([2 * exponent] * 3, itertools.repeat(2))
    for constant, power in enumerate(powers, 1):
        if (piece := _rho(composite, power, constant, most_steps)) != composite:
            break
    return piece


def _rho(composite: mpz, power: int, constant: int, most_steps: int | None) -> mpz | None:
    """Brent's form of Pollard's method. It gives `composite` if all its primes turn up at once."""
    walker, length = mpz(constant + 2), 1
    while most_steps is None or length < most_steps:
        anchor = walker
        for done in range(0, length, _STEPS_PER_GCD):
            gaps, product = [], mpz(1)
            for _ in range(min(_STEPS_PER_GCD, length - done)):
                walker = gmpy2.powmod(walker, power, composite) + constant
                gaps.append(walker - anchor)
                product = product * gaps[-1] % composite
            if gmpy2.gcd(product, composite) > 1:
                return next(piece for gap in gaps if (piece := gmpy2.gcd(gap, composite)) > 1)
        length *= 2
    return None
