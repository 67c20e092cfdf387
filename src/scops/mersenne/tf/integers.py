"""The host's side of integers.cl."""

import functools
import math
from dataclasses import dataclass

import gmpy2

from scops.mersenne.tf.classes import CLASSES, Level

_LIMBS = {"int87": (3, 30), "int95": (4, 25)}  # how many, and of how many bits
KERNELS = tuple(_LIMBS)


@dataclass(frozen=True)
class TfIntegers:
    level: Level
    kernel: str
    header = "integers.cl"

    @property
    def defines(self) -> dict[str, int]:
        return dict(zip(("LIMBS", "LIMB_BITS"), _LIMBS[self.kernel], strict=True))

    @property
    def most_bits(self) -> int:
        """Those of a limb."""
        return _LIMBS[self.kernel][1]

    def arguments(self, first: int) -> tuple[float, ...]:
        return *self._split(first, 4), *self._constants

    def report_rates(self, bits: int) -> tuple[float, float]:
        """Either of two values will do, and they differ in the lowest bit."""
        return 2.0 ** (1 - bits), 2.0 ** (1 - bits)

    def must_report(self, candidate: int, bits: int) -> bool:
        return self._excess(candidate) % (1 << bits) == 0

    def may_report(self, candidate: int, bits: int) -> bool:
        excess = self._excess(candidate)
        return any((excess + n * candidate) % (1 << bits) == 0 for n in (0, -1, 1))

    def _excess(self, candidate: int) -> int:
        return int(gmpy2.powmod(2, -self._power, candidate)) - 1

    @functools.cached_property
    def _power(self) -> int:
        """The kernel squares at least once. A multiple of a tiny exponent only adds some near misses."""
        return self.level.exponent * (math.prod(_LIMBS[self.kernel]) // self.level.exponent + 1)

    @functools.cached_property
    def _constants(self) -> tuple[int, ...]:
        """With n steps to go, e - 1 is `last` >> n. The first step starts from M^2 / 2^e, which must be below M."""
        radix_bits = math.prod(_LIMBS[self.kernel])
        last = self._power + radix_bits - 1
        squarings = next(n for n in range(33) if last >> n < 2 * radix_bits)
        opening = 2 * radix_bits - 1 - (last >> squarings)
        return *self._split(2 * CLASSES * self.level.exponent, 2), opening, ~last % (1 << squarings), squarings

    def _split(self, value: int, count: int) -> list[int]:
        limb_bits = self.most_bits
        return [value >> n * limb_bits & (1 << limb_bits) - 1 for n in range(count)]


def for_level(kernel: str, level: Level) -> TfIntegers | None:
    return TfIntegers(level, kernel) if level.bits <= math.prod(_LIMBS[kernel]) - 3 else None
