"""What the tests need of an engine, and the one that GMP provides for small exponents."""

from collections.abc import Callable
from typing import Protocol

from gmpy2 import mpz

from scops.mersenne.numbers.residues import modulus

REGISTERS = 3


class Engine(Protocol):
    """Arithmetic mod 2^exponent - 1 on REGISTERS residues. Only reading and `round_off` wait for earlier work."""

    exponent: int
    plan: str
    api: str
    device_name: str

    def load(self, register: int, value: mpz) -> None: ...

    def read(self, register: int) -> mpz:
        """Fully reduced."""

    def fetch(self, register: int) -> Callable[[], mpz]:
        """The device's half of `read`. The host's half is returned, and any thread may call it later."""

    def copy(self, target: int, source: int) -> None: ...

    def multiply(self, target: int, factor: int) -> None: ...

    def square(self, register: int, times: int, careful: bool = False) -> None:
        """`careful` measures the round-off of every squaring, and not only of a sample."""

    def lucas_steps(self, register: int, times: int, shift: int) -> None:
        """Each step doubles `shift` mod p, squares, and subtracts 2^(shift + 1). Always careful."""

    def round_off(self) -> float:
        """The largest distance from an integer that was measured since the last call. May be NaN."""


class GmpEngine:
    """Exact, and faster than any launch while the numbers have a few thousand bits."""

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
