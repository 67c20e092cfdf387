"""Squaring in Gaussian integers mod 2^61 - 1 and 2^31 - 1. It moves the fewest bytes for each bit of the exponent."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from scops.fft import fields
from scops.fft.code import enum
from scops.fft.digits import odd_part
from scops.mersenne.engine.two_pass.interleaved.arithmetic import InterleavedArithmetic
from scops.mersenne.engine.two_pass.interleaved.plan import InterleavedPlan
from scops.runtime.limits import Limits

# Its odd roots are real, so interleaved_tiles.cl must fold every pair of outputs. It can where the carry radix is at
# most twice an odd number.
_ODD_RADICES = {3: [6], 7: [7], 9: [9]}


class Ntt(InterleavedArithmetic):
    """The lengths are up to 33% apart, because the smaller field has no fifth root of unity."""

    name, field = "ntt", fields.NTT
    kernels: ClassVar = InterleavedArithmetic.kernels | {"pairs": "ntt_pairs.cl", "words": "ntt_words.cl"}
    lengths = tuple(factor << shift for shift in range(5, 23) for factor in (8, 9, 12, 14))
    point_bytes, spectrum_point, digit_bytes = field.point_bytes, field.entry, 8
    is_bound_by_memory = False

    def largest_exponent(self, words: int) -> int:
        return int(words * (39.2 - 0.25 * math.log2(words / 2**22)))

    def cost(self, words: int, limits: Limits) -> float:
        return 57 * words * (1 if odd_part(words) == 1 else 1.1)

    def carry_radices(self, odd: int) -> list[int]:
        return _ODD_RADICES.get(odd) or super().carry_radices(odd)

    def shape_cost(self, plan: InterleavedPlan, rows: float, columns: float) -> float:
        """The code for more than 8 points outgrows the instruction cache, and compiles for minutes."""
        return rows * max(1, plan.row_points / 8) + columns * max(1, max(plan.column_transform.points) / 8)

    def weight_constants(self, plan: InterleavedPlan) -> list[str]:
        return [
            # In each field, the WORDS-th root of two is 2 to this power.
            enum(BIG_ROOT=pow(plan.words, -1, 61), SMALL_ROOT=pow(plan.words, -1, 31)),
            f"#define BIG_OVER_ROWS {fields.folded(pow(plan.rows, -1, 2**61 - 1))}L",
            f"#define SMALL_OVER_ROWS {pow(plan.rows, -1, 2**31 - 1)}u",
        ]

    def weight_table(self, plan: InterleavedPlan, exponent: int) -> NDArray[Any]:
        """The weights are rotations, which need no table."""
        return np.zeros(1, self.field.entry)

    def normalising_roots(self, exponents: NDArray[np.int64], order: int) -> NDArray[Any]:
        return fields.NTT.roots(exponents, order, divisor=order)


NTT = Ntt()
