"""What a primality test needs of an engine."""

from collections.abc import Callable
from typing import Protocol

from gmpy2 import mpz

REGISTERS = 3
ROUND_OFF_LIMIT = 0.4  # above it, a word may have been rounded to the wrong integer


class Engine(Protocol):
    """Arithmetic mod 2^exponent - 1 on REGISTERS residues. Only reading and `round_off` wait for earlier work."""

    exponent: int
    plan: str
    api: str
    device_name: str

    def load(self, register: int, value: mpz) -> None: ...

    def read(self, register: int) -> mpz:
        """The register's value, fully reduced."""

    def fetch(self, register: int) -> Callable[[], mpz]:
        """The device's half of `read`. The host's half is returned, and any thread may call it later."""

    def copy(self, target: int, source: int) -> None: ...

    def multiply(self, target: int, factor: int) -> None: ...

    def square(self, register: int, times: int, careful: bool = False) -> None:
        """`careful` measures the round-off of every squaring, and not only of a sample."""

    def lucas_steps(self, register: int, times: int, shift: int) -> None:
        """Each step doubles `shift` mod p, squares, and subtracts 2^(shift + 1). Every round-off is measured."""

    def round_off(self) -> float:
        """The largest distance from an integer that was measured since the last call. May be NaN."""


class PoweringEngine(Engine, Protocol):
    def power(self, register: int, bits: int, count: int, careful: bool = False) -> None:
        """Raises the register to the power 2^count, and multiplies it by 3^bits, for bits below 2^count."""
