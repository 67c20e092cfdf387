"""Squaring in complex doubles, for cards with fast FP64 and for CPUs."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from scops.fft import fields
from scops.fft.code import table
from scops.fft.digits import evaluate, odd_part, place_values
from scops.fft.roots import roots_of_two, unit_roots
from scops.mersenne.engine.two_pass.interleaved.arithmetic import InterleavedArithmetic
from scops.mersenne.engine.two_pass.interleaved.plan import InterleavedPlan
from scops.runtime.limits import Limits

_COARSE = {factor << shift for shift in range(5, 24) for factor in range(8, 16)}
_FINE = {factor << shift for shift in range(16, 23) for factor in range(17, 28, 2)}
_AWKWARD_FACTORS = {17: 1.07, 19: 1.07, 23: 1.2, 25: 1.2, 27: 1.2}  # the cost of long butterflies among few warps
# These lengths were measured to hold so many more bits in a word than the formula gives, with Z over 30.
_MEASURED_GAINS = {length << 20: 0.04 for length in (6, 7, 8, 9, 12, 16, 18)}


class Fp64(InterleavedArithmetic):
    """The lengths are at most 12.5% apart, and from 1M words on at most 7.2%."""

    name, field, needs_fp64 = "fp64", fields.FP64, True
    kernels: ClassVar = InterleavedArithmetic.kernels | {"pairs": "fp64_pairs.cl", "words": "fp64_words.cl"}
    lengths = tuple(sorted(_COARSE | _FINE))
    point_bytes, spectrum_point, digit_bytes = field.point_bytes, field.entry, 4
    is_bound_by_memory = True

    def largest_exponent(self, words: int) -> int:
        return int(words * self.bits_per_word(words))

    def bits_per_word(self, words: int) -> float:
        odd = odd_part(words)
        discount = 0.09 if odd < 9 else 0.07 if odd == 9 else 0  # their carry stages have twiddles, which add error
        return 18.0 - 0.28 * math.log2(words / 7.5 / 2**20) - discount + _MEASURED_GAINS.get(words, 0)

    def carry_bytes(self, words: int, exponent: int) -> int:
        """Carries stay ten standard deviations below 2^31 up to so many bits per word."""
        return 4 if exponent / words <= 18.15 - 0.5 * math.log2(words / 7.5 / 2**20) else 8

    def cost(self, words: int, limits: Limits) -> float:
        """At half of FP32's rate, arithmetic takes 5.4 of the 13 picoseconds for each word."""
        return max(13, 2.7 / limits.fp64_rate) * words * _AWKWARD_FACTORS.get(odd_part(words), 1)

    def shape_cost(self, plan: InterleavedPlan, rows: float, columns: float) -> float:
        # Too few warps to hide latency, or an exchange that only brings the two rows together.
        rows *= 1.25 if plan.row_points > 16 or plan.row_transform.radices[-1] == 1 else 1
        columns *= 1.4 if max(plan.column_transform.points) > 21 else 1  # the carries do not fit beside so many points
        columns *= 1.12 if plan.carry_radix <= 10 < plan.column_points else 1  # a third of the warps idle after stage 0
        return (rows + columns) * (1.5 if plan.tile_columns == 1 else 1)  # both passes then move pieces of 32 bytes

    def weight_constants(self, plan: InterleavedPlan) -> list[str]:
        """ROOT[i] is 2^(i / carry_radix), by which the weights of a work-item's registers differ."""
        steps = np.arange(plan.carry_radix)
        signs = {"ROOT": 1, "INVERSE_ROOT": -1}
        return [table("double", name, roots_of_two(sign * steps, steps.size)) for name, sign in signs.items()]

    def weight_table(self, plan: InterleavedPlan, exponent: int) -> NDArray[Any]:
        """The weights and their inverses for each work-item's first row, and then for row 0: see fp64_words.cl."""
        first_rows = odd_part(plan.carry_radix) * np.arange(plan.rows // plan.carry_radix)
        starts = evaluate(plan.tile_bits + plan.run_bits, place_values(plan.column_bits)).reshape(plan.runs, 1, -1)
        columns = ((starts + np.arange(plan.run + 1)[:, None]) % plan.columns).ravel()
        words = np.concatenate([2 * plan.columns * first_rows, (2 * columns[:, None] + [0, 1]).ravel()])
        halves = 2 * (-exponent * words % plan.words) + (np.arange(words.size) >= first_rows.size)
        # Kernels force the exponent of each product, so an inverse may be off by a factor of two.
        both = roots_of_two(halves, 2 * plan.words) + 1j * roots_of_two(-halves, 2 * plan.words)
        return np.asarray(both, np.complex128)

    def normalising_roots(self, exponents: NDArray[np.int64], order: int) -> NDArray[Any]:
        """These roots also take out the half in the weights of fp64_words.cl."""
        return unit_roots(exponents, order, float(roots_of_two(-1, 4 * order)) / 2 / order)


FP64 = Fp64()
