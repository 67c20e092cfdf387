"""The chance that P-1 finds a factor, and the bounds that save the most work.

2^p - 1 has a factor 2kp + 1 of b bits with probability 1 / b. It is found if k has no prime above B1, but for one up to
B2. Dickman's function gives the chance of that.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.mersenne.numbers.exponents import check_exponent
from scops.mersenne.pm1.state import LARGEST_B1, LARGEST_B2, Pm1Task, Stakes, check_bounds

# In squarings. It is the same for every device and memory size, so that a search finds its checkpoints again.
_COST_OF_A_PRIME = 1.2
_LEAST_CHOSEN_B1 = 1000
_ROUND_NUMBERS = [n * 10**zeros for zeros in range(2, 11) for n in (10, 12, 15, 17, 20, 25, 30, 35, 40, 50, 60, 70, 80)]
_LARGEST_RATIO = 100  # of B2 to B1
_LARGEST_BITS, _MOST_TESTS_SAVED = 128, 100
_BITS_CONSIDERED, _NODES = 120, 12
_LARGEST_U, _STEPS_PER_U = 12, 512


@dataclass(frozen=True)
class Bounds:
    b1: int
    b2: int
    chance: float  # of a factor
    squarings: float  # the cost of both stages
    stakes: Stakes | None = None  # for which b2 was chosen, unless it was given


def usual_bits(exponent: int) -> int:
    """About how far GIMPS trial factors an exponent: 77 bits at 130 million, and three more for each doubling."""
    return max(0, round(77 + 3 * math.log2(exponent / 130e6)))


def best_bounds(
    exponent: int, trial_factored_bits: float | None, tests_saved: float, b1: int | None = None, b2: int | None = None
) -> Bounds:
    """The bounds with the best expected saving, or else the least loss. A given bound is kept. Raises InputError.

    Without `trial_factored_bits` it assumes the usual depth.
    """
    check_exponent(exponent)
    check_bounds(b1, b2)
    bits = usual_bits(exponent) if trial_factored_bits is None else trial_factored_bits
    if not 0 <= bits <= _LARGEST_BITS:
        raise InputError(f"the depth of trial factoring must lie between 0 and {_LARGEST_BITS} bits, not {bits:g}")
    if not 0 <= tests_saved <= _MOST_TESTS_SAVED:
        raise InputError(
            f"the tests that a factor saves must lie between 0 and {_MOST_TESTS_SAVED}, not {tests_saved:g}"
        )
    largest = min(LARGEST_B1, max(_LEAST_CHOSEN_B1, tests_saved * exponent / 10), b2 or LARGEST_B2)
    firsts = [int(b1)] if b1 else [n for n in _ROUND_NUMBERS if n <= largest] or [int(largest)]
    options = (
        estimate(int(exponent), bits, first, second)
        for first in firsts
        for second in (
            [int(b2)] if b2 else [first, *(n for n in _ROUND_NUMBERS if first < n <= _LARGEST_RATIO * first)]
        )
    )
    best = max(options, key=lambda option: option.chance * tests_saved * exponent - option.squarings)
    return best if b2 else replace(best, stakes=Stakes(bits, tests_saved))


def best_b2(task: Pm1Task, squarings: Callable[[int], float]) -> tuple[int, float]:
    """The task's B2, or with stakes the best from there on, and its saving. `squarings` is the cost of reaching one."""
    if not (stakes := task.stakes):
        return task.b2, -squarings(task.b2)

    def saving(b2: int) -> float:
        chance = estimate(task.exponent, stakes.trial_factored_bits, task.b1, b2).chance
        return chance * stakes.tests_saved * task.exponent - squarings(b2)

    higher = (n for n in _ROUND_NUMBERS if task.b2 < n <= min(LARGEST_B2, _LARGEST_RATIO * task.b2))
    return max(((b2, saving(b2)) for b2 in (task.b2, *higher)), key=lambda option: option[1])


def estimate(exponent: int, trial_factored_bits: float, b1: int, b2: int) -> Bounds:
    least_bits = max(trial_factored_bits, math.log2(2 * exponent))
    bits = least_bits + 0.5 + np.arange(_BITS_CONSIDERED)
    log_k, log_b1 = bits * math.log(2) - math.log(2 * exponent), math.log(b1)
    # The primes up to t add up, as 1 / q, to log log t: the nodes are spaced evenly in that.
    span = math.log(math.log(b2) / log_b1)
    log_q = log_b1 * np.exp(span * (np.arange(_NODES) + 0.5) / _NODES)
    smooth = _dickman(log_k / log_b1) + span * _dickman((log_k[:, None] - log_q) / log_b1).mean(axis=1)
    expected = float(np.sum(np.minimum(1, smooth) / bits, where=bits < exponent))
    return Bounds(b1, b2, -math.expm1(-expected), sum(stage_costs(b1, b2)))


def stage_costs(b1: int, b2: int, b2_start: int = 0) -> tuple[float, float]:
    """The cost of each stage, in squarings."""
    start = max(b1, b2_start)
    return b1 / math.log(2), _COST_OF_A_PRIME * ((b2 - start) / math.log((start + b2) / 2))


def _dickman(u: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of the numbers near x that have no prime above x^(1/u)."""
    table = _dickman_table()
    return np.asarray(np.interp(u, np.arange(table.size) / _STEPS_PER_U, table, left=0, right=0))


@functools.cache
def _dickman_table() -> NDArray[np.float64]:
    """Dickman's rho, from u rho(u) = the integral of rho over (u - 1, u), by trapezoids."""
    rho = np.ones(_LARGEST_U * _STEPS_PER_U)
    for i in range(_STEPS_PER_U + 1, rho.size):
        rho[i] = (rho[i - _STEPS_PER_U] / 2 + rho[i - _STEPS_PER_U + 1 : i].sum()) / (i - 0.5)
    return rho
