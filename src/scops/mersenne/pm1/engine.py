"""What P-1 needs of an engine beyond what the tests do, and the one that GMP provides for small exponents."""

from collections.abc import Sequence
from typing import Protocol

from gmpy2 import mpz

from scops.mersenne.engine.gmp import GmpEngine
from scops.mersenne.engine.protocol import REGISTERS, PoweringEngine

SCRATCH = 0  # the slot that every engine has from the start, and that `multiply` overwrites
VALUE = REGISTERS  # the further register of a PolynomialEngine


class FactoringEngine(PoweringEngine, Protocol):
    """An engine with slots, which keep numbers ready to multiply by. Every product's round-off is measured."""

    slot_bytes: int

    def reserve(self, slots: int) -> int:
        """Asks for so many slots in all, and returns how many there was room for. Their content is undefined."""

    def store(self, slot: int, register: int) -> None: ...

    def multiply_stored(self, register: int, slot: int) -> None: ...

    def store_and_multiply(self, slot: int, register: int, factor_slot: int) -> None:
        """`store`, and then `multiply_stored` by another slot, for the price of the second."""

    def multiply_difference(self, register: int, slot: int, subtracted_slot: int) -> None: ...


class PolynomialEngine(FactoringEngine, Protocol):
    """A slot other than SCRATCH may also hold a "term" or a "sum". Each kind serves only where it is named below."""

    def store_term_and_multiply(self, slot: int, register: int, factor_slot: int) -> None:
        """`store_and_multiply`, but the slot gets a term."""

    def correlate(self, sums: Sequence[int], taps: Sequence[int], terms: Sequence[int]) -> None:
        """Makes sum s the sum over i of tap i times term s + i, for up to MOST_SUMS sums. They may overwrite terms.

        The taps are terms too. They are symmetric about the last that is given, whose number is the "radius".
        """

    def store_and_load_sum(self, slot: int, register: int, sum_slot: int) -> None:
        """`store`, and then puts a sum in the register."""


class GmpFactoringEngine(GmpEngine):
    def __init__(self, exponent: int) -> None:
        super().__init__(exponent)
        self.slot_bytes = exponent // 8 + 1
        self._slots = [mpz(0)]

    def power(self, register: int, bits: int, count: int, careful: bool = False) -> None:
        self.load(register, pow(self._values[register], 1 << count, self._modulus) * pow(3, bits, self._modulus))

    def reserve(self, slots: int) -> int:
        self._slots = [mpz(0)] * slots
        return slots

    def store(self, slot: int, register: int) -> None:
        self._slots[slot] = self._values[register]

    def multiply_stored(self, register: int, slot: int) -> None:
        self.load(register, self._values[register] * self._slots[slot])

    def store_and_multiply(self, slot: int, register: int, factor_slot: int) -> None:
        self.store(slot, register)
        self.multiply_stored(register, factor_slot)

    def multiply_difference(self, register: int, slot: int, subtracted_slot: int) -> None:
        self.load(register, self._values[register] * (self._slots[slot] - self._slots[subtracted_slot]))
