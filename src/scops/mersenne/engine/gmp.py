"""The engine for small exponents, which computes with GMP on the host."""

from collections.abc import Callable

from gmpy2 import mpz

from scops.mersenne.engine.protocol import REGISTERS
from scops.mersenne.numbers.residues import modulus


class GmpEngine:
    """It is exact, and faster than any launch while the numbers have a few thousand bits."""

    plan = "gmp on the host, as the exponent is small"
    api = "gmp"
    device_name = "the host"

    def __init__(self, exponent: int) -> None:
        self.exponent = exponent
        self._modulus = modulus(exponent)
        self._values = [mpz(0)] * REGISTERS

    def load(self, register: int, value: mpz) -> None:
        self._values[register] = value % self._modulus

    def read(self, register: int) -> mpz:
        return self._values[register]

    def fetch(self, register: int) -> Callable[[], mpz]:
        value = self.read(register)
        return lambda: value

    def copy(self, target: int, source: int) -> None:
        self._values[target] = self._values[source]

    def multiply(self, target: int, factor: int) -> None:
        self.load(target, self._values[target] * self._values[factor])

    def square(self, register: int, times: int, careful: bool = False) -> None:
        for _ in range(times):
            self.multiply(register, register)

    def lucas_steps(self, register: int, times: int, shift: int) -> None:
        for _ in range(times):
            shift = 2 * shift % self.exponent
            self.load(register, self._values[register] ** 2 - (mpz(2) << shift))

    def round_off(self) -> float:
        return 0.0
