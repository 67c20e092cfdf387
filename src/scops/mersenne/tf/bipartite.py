"""The host's side of bipartite.cl, and the bounds that keep its numbers within their words."""

import functools
from dataclasses import dataclass
from fractions import Fraction

import gmpy2

from scops.mersenne.tf.classes import CLASSES, Level
from scops.mersenne.tf.integers import TfIntegers

KERNELS = ("int78",)
GROWTH = Fraction(3, 2)  # x / f stays below this
_SHORTFALL = Fraction(1, 2**20)  # of the kernel's reciprocal, which keeps its quotient from being too large
_FLOAT_ERROR = Fraction(11, 2**24)  # five roundings, 2.5 units in the last place of a division, and what f[0] would add


@dataclass(frozen=True)
class TfBipartite(TfIntegers):
    header = "bipartite.cl"

    @property
    def defines(self) -> dict[str, int]:
        return {}

    @property
    def most_bits(self) -> int:
        return 32

    def _excess(self, candidate: int) -> int:
        return int(gmpy2.powmod(2, 1 - self.level.exponent, candidate)) - 2

    @functools.cached_property
    def _constants(self) -> tuple[int, ...]:
        """With n squarings to go, x = 2^(63 - (`last` >> n)). The first x is 2^opening / 2^96."""
        last = self.level.exponent + 62
        squarings = next(n for n in range(1, 33) if last >> n < 160)
        opening = 159 - (last >> squarings)
        return *self._split(2 * CLASSES * self.level.exponent, 2), opening, ~last % (1 << squarings), squarings


def for_level(kernel: str, level: Level) -> TfBipartite | None:
    """Returns None unless the bounds hold for every candidate of the level. Its ends are the worst cases."""
    is_bounded = all(_stays_bounded(1 << bits) for bits in (level.bits - 1, level.bits))
    return TfBipartite(level, kernel) if level.ks and is_bounded else None


def _stays_bounded(f: int) -> bool:
    """Whether a squaring takes every x below GROWTH f to another, and loses no carry, even if it first doubles."""
    x = 2 * GROWTH * f
    reduced = x**2 / 2**64 + 2 * f  # by Montgomery's method
    unseen = 5 * 2**64  # of that by `top`: the low word of sum3, three whole products in sum2, and short ones
    remainder = f + unseen + (_SHORTFALL + _FLOAT_ERROR) * reduced
    quotient = reduced / f
    short_products = 2**32 * (quotient + 2 * x / 2**64 + 1)  # the two that begin sum2, whose carry is not taken
    return _FLOAT_ERROR < _SHORTFALL and reduced < 2**96 and short_products < 2**63 and remainder <= GROWTH * f
