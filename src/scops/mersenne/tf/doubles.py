"""The host's side of doubles.cl."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import gmpy2

from scops.mersenne.tf import exactness
from scops.mersenne.tf.classes import CLASSES, Level

KERNELS = ("fp64", "fp64w")
_LEADING_BITS = 8  # of the exponent, at most, that the first power stands for
_SMALLEST_EXPONENT = 1 << 22  # one candidate in R is reported however many bits are compared


@dataclass(frozen=True)
class TfDoubles:
    level: Level
    kernel: str
    radix: int
    growth: float  # |a| / k at most
    squarings: int  # after a start from the power of two that the exponent's other bits give
    header = "doubles.cl"
    most_bits = 32

    @property
    def defines(self) -> dict[str, int]:
        return {"WIDE": int(self.kernel == "fp64w"), "BIAS": exactness.BIAS}

    def arguments(self, first: int) -> tuple[float, ...]:
        return float(first // self.radix * 2), *self._constants

    def report_rates(self, bits: int) -> tuple[float, float]:
        """Near R / 2 a digit has two forms, and the kernel may give either."""
        limits = self.radix - self._largest_digit - 1, self._largest_digit
        least, most = (((limit - 2 >> bits) + (limit + 2 >> bits) + 1) / self.radix for limit in limits)
        return least, most

    def must_report(self, candidate: int, bits: int) -> bool:
        return all(self._readings(candidate, bits))

    def may_report(self, candidate: int, bits: int) -> bool:
        return any(self._readings(candidate, bits))

    def _readings(self, candidate: int, bits: int) -> list[bool]:
        """Whether each result that lies within the proved bounds would be reported."""
        residue, radix = int(gmpy2.powmod(2, self.level.exponent + 1, candidate)), self.radix
        values = [x for x in (residue, residue - candidate) if abs(x) <= (self.growth - 0.5) * candidate + radix]
        digits = [b for x in values for b in (x % radix, x % radix - radix) if abs(b) <= self._largest_digit]
        return [(b - 2) % (1 << bits) == 0 for b in digits]

    @functools.cached_property
    def _largest_digit(self) -> int:
        return exactness.largest_digit(self.radix)

    @functools.cached_property
    def _constants(self) -> tuple[float, ...]:
        exponent, radix = self.level.exponent, self.radix
        leading, doublings = divmod(exponent + 1, 1 << self.squarings)
        stride = 4 * CLASSES * exponent // radix
        return stride, radix, radix / 2, 1 / radix, *start_digits(1 << leading, radix), doublings, self.squarings


def start_digits(x: int, radix: int, rounded: Callable[[float], float] = float) -> tuple[float, ...]:
    """The arguments of the kernel's `start_from` for x."""
    half = radix // 2
    upper, low = divmod(x + half, radix)
    top, middle = divmod(upper + half, radix)
    return rounded(top) / 2, top - int(rounded(top)), middle - half, low - half, rounded((low - half) / radix)


@functools.lru_cache(maxsize=256)
def for_level(kernel: str, level: Level) -> TfDoubles | None:
    """Returns None unless the kernel is proved exact for every candidate of the level."""
    if level.exponent < _SMALLEST_EXPONENT or level.ks.start >= level.ks.stop:
        return None
    for multiple in (1, 2):
        least, most = (2 * k // multiple for k in (level.ks.start, level.ks.stop - 1))
        radix, wide = multiple * level.exponent, kernel == "fp64w"
        if growth := exactness.growth(least, most, radix, wide):
            for squarings in range(level.exponent.bit_length() - _LEADING_BITS, 33):
                if exactness.can_start_from(1 << (level.exponent + 1 >> squarings), growth, least, most, radix, wide):
                    return TfDoubles(level, kernel, radix, float(growth), squarings)
    return None
