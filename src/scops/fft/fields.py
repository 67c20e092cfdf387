"""The kinds of number that an FFT can run on. Each has a kernel file that gives it the interface in field.cl."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scops.fft import code
from scops.fft.digits import log2
from scops.fft.roots import mersenne_roots, unit_roots


class Field(ABC):
    name: str
    point_bytes: int  # in the array and in an exchange
    entry: np.dtype[Any]  # a `Twiddle`, and as large as a `cx`
    conjugating_power: int  # of any root of unity

    def __reduce__(self) -> str:
        return self.name.upper()  # there is one of each, also in another process

    @abstractmethod
    def twist_powers(self, radix: int) -> list[int]:
        """Which powers of a twist its butterflies are given."""

    @abstractmethod
    def roots(self, exponents: ArrayLike, order: int) -> NDArray[Any]:
        """Powers of the root of unity of this order. That of order 4 is -i."""

    @abstractmethod
    def constants(self, odd_radix: int) -> list[str]:
        """What its kernel file wants in stages.h."""


class Doubles(Field):
    name, point_bytes = "fp64", 16
    entry: np.dtype[Any] = np.dtype(np.complex128)
    conjugating_power = -1

    def twist_powers(self, radix: int) -> list[int]:
        return [1 << level for level in range(log2(radix))]

    def roots(self, exponents: ArrayLike, order: int) -> NDArray[Any]:
        return unit_roots(exponents, order)

    def constants(self, odd_radix: int) -> list[str]:
        triple = 3 if odd_radix % 3 == 0 and math.gcd(3, odd_radix // 3) == 1 else 1
        other = odd_radix // triple
        roots = unit_roots(np.arange(other), other)
        return [
            # The odd radix is FIRST_TRIPLE (3 or 1) times FIRST_OTHER, whose roots of unity follow.
            code.enum(FIRST_TRIPLE=triple, FIRST_OTHER=other),
            code.table("double", "OTHER_COS", roots.real),
            code.table("double", "OTHER_SIN", -roots.imag),
        ]


class Singles(Doubles):
    """Only for forward transforms of a power of two, with points that pass SPLIT and tables that stay in memory."""

    name, point_bytes, entry = "fp32", 8, np.dtype(np.complex64)

    def roots(self, exponents: ArrayLike, order: int) -> NDArray[Any]:
        return unit_roots(exponents, order).astype(self.entry)

    def constants(self, odd_radix: int) -> list[str]:
        cosines = self.roots(np.arange(9), 32).real.tolist()
        return [code.table("float", "COS32", (f"{cosine.hex()}f" for cosine in cosines))]


class MersenneFields(Field):
    """Gaussian integers mod 2^61 - 1 and mod 2^31 - 1, side by side. Roots of odd order are real."""

    name, point_bytes = "ntt", 24
    entry = np.dtype([("big", np.int32, (3, 2)), ("small", np.uint32, 2)])
    conjugating_power = 2**61 - 1

    def twist_powers(self, radix: int) -> list[int]:
        return list(range(1, radix))

    def roots(self, exponents: ArrayLike, order: int, divisor: int = 1) -> NDArray[Any]:
        big, small = (mersenne_roots(exponents, order, bits, divisor) for bits in (61, 31))
        x, y = np.moveaxis(big, -1, 0)
        high, low = np.divmod(folded(np.stack([-x - y, y - x, x], axis=-1)) + 2**30, 2**31)
        table = np.zeros(np.shape(exponents), self.entry)
        table["big"], table["small"] = np.stack([low - 2**30, high], axis=-1), 2 * small
        return table

    def constants(self, odd_radix: int) -> list[str]:
        lines = []
        for kind, name, bits in (("long", "BIG", 61), ("uint", "SMALL", 31)):
            powers = np.arange(odd_radix)
            up, down = (mersenne_roots(sign * powers, odd_radix, bits, divisor=2)[:, 0] for sign in (1, -1))
            tables = {"ROOTS": mersenne_roots(np.arange(8), 32, bits), "ODD_PARTS": np.stack([up + down, up - down], 1)}
            for suffix, values in tables.items():
                lines.append(code.table(kind, f"{name}_{suffix}", folded(values.ravel() % (2**bits - 1))))
        return lines


def folded(values: Any) -> Any:
    """The smallest that are the same mod 2^61 - 1, as ntt.cl wants its factors."""
    return (values + 2**60) % (2**61 - 1) - 2**60


FP32, FP64, NTT = Singles(), Doubles(), MersenneFields()
