"""The candidates f = 2kp + 1 of one bit level, in classes by k mod 4620."""

import functools
from dataclasses import dataclass

CLASSES = 4620  # 4 * 3 * 5 * 7 * 11
LARGEST_CLASS_PRIME = 11  # the classes leave out the multiples of the primes up to this, and the sieve the rest
DAY_SECONDS = 86400
LARGEST_BITS = 95
LARGEST_EXPONENT = 2**32 - 1


@dataclass(frozen=True)
class Level:
    """The possible factors of 2^exponent - 1 that have `bits` bits."""

    exponent: int
    bits: int

    @property
    def ks(self) -> range:
        """The level's values of k. There are none once a factor would be as long as the number itself."""
        if not 2 <= self.bits < self.exponent:
            return range(0)
        return range(*(((1 << self.bits - n) - 1) // self.exponent + 1 for n in (2, 1)))

    @functools.cached_property
    def classes(self) -> tuple[int, ...]:
        """The classes that can hold a factor, ascending."""
        ks = self.ks
        return tuple(n for n in possible_classes(self.exponent) if ks.start + (n - ks.start) % CLASSES < ks.stop)

    @property
    def candidates(self) -> int:
        return sum(self.span(number)[1] for number in self.classes)

    @property
    def ghz_days(self) -> float:
        """PrimeNet's credit for the level."""
        weight = 0.011160 if self.bits <= 62 else 0.017832 if self.bits <= 64 else 0.016968
        return weight * 2.0 ** (self.bits - 48) * 1680 / self.exponent

    def span(self, number: int) -> tuple[int, int]:
        """A class's first k, and how many it has."""
        ks = self.ks
        first = ks.start + (number - ks.start) % CLASSES
        return first, max(0, (ks.stop - first + CLASSES - 1) // CLASSES)


@functools.lru_cache(maxsize=4)
def possible_classes(exponent: int) -> tuple[int, ...]:
    """A factor is 1 or 7 mod 8. 3 and 7 divide only themselves among the Mersenne numbers, and 5 and 11 none."""
    firsts = (2 * number * exponent + 1 for number in range(CLASSES))
    return tuple(n for n, f in enumerate(firsts) if f % 8 in (1, 7) and f % 3 and f % 5 and f % 7 and f % 11)


def class_of(exponent: int, factor: int) -> int:
    return factor // (2 * exponent) % CLASSES
