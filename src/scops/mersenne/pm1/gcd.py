"""Takes the factors out of a residue. At record size that is minutes of GMP, so it can run in another process."""

from collections.abc import Iterator
from functools import partial

import gmpy2
from gmpy2 import mpz

from scops.base.errors import CheckFailed
from scops.mersenne.numbers import factors, primes, residues
from scops.mersenne.numbers.background import BackgroundCall

_LONGEST_TRUE_DIVISOR = 10_000  # bits. All that is known of any large Mersenne number is far shorter


def factors_in(value: mpz, exponent: int, b1: int, b2: int) -> list[int]:
    """The primes that `value` shares with 2^exponent - 1, each confirmed, and never that number itself."""
    with gmpy2.context(allow_release_gil=True):  # so that a worker notices when its caller is gone
        divisor = gmpy2.gcd(value, residues.modulus(exponent))
    if divisor == 1:
        return []
    if divisor.bit_length() > _LONGEST_TRUE_DIVISOR:
        raise CheckFailed(
            f"the residue of P-1 on M{exponent} is zero or wrong: remove its checkpoints, and run it again"
        )
    parts = _parts(divisor, 2 * exponent, b1, b2)
    return sorted({prime for part in parts for prime in factors.split(exponent, int(part))})


def _parts(divisor: mpz, head: int, b1: int, b2: int) -> Iterator[mpz]:
    """Repeats the search from 3^head, modulo the divisor and with a GCD at every prime, to meet its factors singly.

    Those that turn up at the same prime are searched again with that prime in the head.
    """
    steps = _steps(divisor, head, b1, b2)
    while divisor > 1 and not gmpy2.is_prime(divisor):
        hits = ((prime, part) for prime, x in steps if (part := gmpy2.gcd(x - 1, divisor)) > 1)
        prime, part = next(hits, (1, divisor))
        yield from _parts(part, head * prime, b1, b2) if prime > 1 else [part]
        divisor //= part
    if divisor > 1:
        yield divisor


def _steps(modulus: mpz, head: int, b1: int, b2: int) -> Iterator[tuple[int, mpz]]:
    """Each prime that the two stages take in, with the power of 3 that it gives. The first has 1 for its prime."""
    x = gmpy2.powmod(3, head, modulus)
    yield 1, x
    for prime in primes.each_between(1, b1):
        power = prime
        while power <= b1:
            x, power = gmpy2.powmod(x, prime, modulus), power * prime
            yield prime, x
    for prime in primes.each_between(b1, b2):
        yield prime, gmpy2.powmod(x, prime, modulus)


def start(value: mpz, exponent: int, b1: int, b2: int) -> BackgroundCall[list[int]]:
    """Starts `factors_in` in the background."""
    return BackgroundCall(partial(factors_in, value, exponent, b1, b2), exponent, b2)
