"""Takes the factors out of a residue. At record size that is minutes of GMP, so it can run in another process."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpz

from scops.base.errors import CheckFailed
from scops.base.worker import Worker
from scops.mersenne import factors, residues
from scops.mersenne.pm1 import primes

_INLINE_BITS = 1_000_000  # takes no longer than starting a process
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
    return sorted({prime for part in _parts(divisor, exponent, b1, b2) for prime in factors.split(exponent, int(part))})


def _parts(divisor: mpz, exponent: int, b1: int, b2: int) -> Iterator[mpz]:
    """Repeats the search modulo the divisor alone, with a GCD at every prime, so that its factors turn up singly."""
    multiples = _multiples(divisor, exponent, b1, b2)
    while divisor > 1 and not gmpy2.is_prime(divisor):
        part = next((part for multiple in multiples if (part := gmpy2.gcd(multiple, divisor)) > 1), divisor)
        yield part
        divisor //= part
    if divisor > 1:
        yield divisor


def _multiples(modulus: mpz, exponent: int, b1: int, b2: int) -> Iterator[mpz]:
    """3^e - 1, for each exponent e that the two stages pass through."""
    x = gmpy2.powmod(3, 2 * exponent, modulus)
    yield x - 1
    for prime in primes.each_between(1, b1):
        power = prime
        while power <= b1:
            x, power = gmpy2.powmod(x, prime, modulus), power * prime
            yield x - 1
    for prime in primes.each_between(b1, b2):
        yield gmpy2.powmod(x, prime, modulus) - 1


class Gcd:
    """`factors_in`, beside the caller. Close it to abandon the computation."""

    def __init__(self, value: mpz, exponent: int, b1: int, b2: int) -> None:
        self._arguments = (value, exponent, b1, b2)
        self._worker = Worker() if exponent > _INLINE_BITS else None
        if self._worker:
            self._worker.submit(factors_in, *self._arguments)

    def done(self) -> bool:
        return self._worker is None or self._worker.done()

    def factors(self) -> list[int]:
        """Call it once. Raises Error if the process could not start or was killed."""
        return list(self._worker.result()) if self._worker else factors_in(*self._arguments)

    def close(self) -> None:
        if self._worker:
            self._worker.close()
