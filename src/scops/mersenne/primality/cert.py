"""Cert work: the squarings by which PrimeNet has someone else's proof verified, under Gerbicz's check."""

import hashlib
from collections.abc import Callable

from gmpy2 import mpz

from scops.mersenne.numbers import residues
from scops.mersenne.primality.prp import Squarings


class Cert(Squarings):
    name = "cert"
    factors: tuple[int, ...] = ()

    def __init__(self, first: mpz, squarings: int) -> None:
        super().__init__(first)
        self._squarings = squarings

    def length(self, exponent: int) -> int:
        return self._squarings

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        return residue

    def is_prime(self, residue: mpz, exponent: int, check_stop: Callable[[], None]) -> None:
        """Only the server knows what the residue should be."""


def answer(residue: mpz, exponent: int) -> str:
    """What the server is told: the bytes of a SHA-3 digest, last first."""
    return hashlib.sha3_256(residues.packed(residue, exponent)).digest()[::-1].hex()
