"""The shapes of the polynomial stage 2, their costs, and the choice between them and pairing."""

import functools
import math
from dataclasses import dataclass

import gmpy2

from scops.mersenne.engine.two_pass.fp64 import FP64
from scops.mersenne.engine.two_pass.plan import TwoPassPlan
from scops.mersenne.engine.two_pass.polynomial import MOST_SUMS, OUTPUTS, correlation_cost, most_radius
from scops.mersenne.pm1 import pairing
from scops.mersenne.pm1.bounds import best_b2
from scops.mersenne.pm1.powers import FIRST_FREE
from scops.mersenne.pm1.state import Pm1Task
from scops.runtime.limits import Limits

ONE, FIRST_TERM = FIRST_FREE, FIRST_FREE + 1  # slots
_STRIDES = range(30, 2311, 30)
_BLOCKS = [MOST_SUMS >> halvings for halvings in range((MOST_SUMS // OUTPUTS).bit_length())]
_PRODUCTS_OF_A_VALUE = 4
_PRODUCT_COST = 1.6  # in squarings
_LONGEST = 1.4  # times stage 1's transform


@dataclass(frozen=True)
class PolynomialLayout:
    stride: int
    block: int  # the values of one correlation

    @functools.cached_property
    def radius(self) -> int:
        """Half the degree."""
        return sum(math.gcd(j, self.stride) == 1 for j in range(self.stride // 2))

    @property
    def slots(self) -> int:
        """In all: beside the first few, those of the taps and of the terms of one block."""
        return FIRST_TERM + self.radius + 1 + 2 * self.radius + self.block

    def steps(self, low: int, high: int) -> range:
        """The values of m that cover the primes in (low, high]."""
        return range((low + self.stride // 2) // self.stride, (high + self.stride // 2 - 1) // self.stride + 1)

    def products(self, low: int, high: int) -> int:
        return _PRODUCTS_OF_A_VALUE * len(self.steps(low, high))

    def cost(self, low: int, high: int, words: int, limits: Limits) -> float:
        """In the unit of `Arithmetic.cost`, with the making of the taps and one check."""
        other_products = self.radius * (3 * math.log2(self.radius) + 16) + self.stride
        products = _PRODUCT_COST * FP64.cost(words, limits) * (self.products(low, high) + other_products)
        return products + len(self.steps(low, high)) * correlation_cost(words, self.radius, self.block, limits)


@dataclass(frozen=True)
class PolynomialChoice:
    words: int  # of the transform, which is longer than a squaring needs
    b2: int


def best_layout(
    task: Pm1Task, low: int, high: int, words: int, most_slots: int, limits: Limits
) -> PolynomialLayout | None:
    """The cheapest for the primes in (low, high] at this length, if any fits."""
    radius = most_radius(task.exponent, words, limits)
    fitting = (each for each in _layouts(task.b1) if each.radius <= radius and each.slots <= most_slots)
    return min(fitting, key=lambda layout: layout.cost(low, high, words, limits), default=None)


def best_choice(
    task: Pm1Task, low: int, plan: TwoPassPlan, room: int, limits: Limits, start_squarings: float
) -> PolynomialChoice | None:
    """How a polynomial best covers the primes above `low`, if that saves more than pairing with stage 1's plan.

    `room` is the bytes for slots, and `start_squarings` what it costs to build another engine.
    """
    if plan.arithmetic != FP64:
        return None
    squaring, babies = FP64.cost(plan.words, limits), max(1, room // _slot_bytes(plan.words))
    lengths = [words for words in FP64.lengths_for(task.exponent) if plan.words <= words <= _LONGEST * plan.words]

    def by_pairing(b2: int) -> float:
        return _PRODUCT_COST * pairing.best_layout(low, b2, task.b1, babies).products(low, b2) if b2 > low else 0

    @functools.cache
    def by_polynomial(b2: int) -> tuple[float, int]:
        layouts = {words: best_layout(task, low, b2, words, room // _slot_bytes(words), limits) for words in lengths}
        costs = ((each.cost(low, b2, words, limits) / squaring, words) for words, each in layouts.items() if each)
        return min(costs, default=(math.inf, 0)) if b2 > low else (math.inf, 0)

    if by_pairing(task.b2) + (task.stakes.tests_saved * task.exponent if task.stakes else 0) <= start_squarings:
        return None  # not even a certain factor would pay for the engine
    b2, saving = best_b2(task, lambda b2: start_squarings + by_polynomial(b2)[0])
    _, rival = best_b2(task, lambda b2: by_pairing(b2) if b2 == task.b2 else math.inf)
    return PolynomialChoice(by_polynomial(b2)[1], b2) if saving > rival else None


def _slot_bytes(words: int) -> int:
    return words // 2 * FP64.point_bytes


@functools.lru_cache(maxsize=1)
def _layouts(b1: int) -> list[PolynomialLayout]:
    """Stage 1 must have covered the primes of the stride. A stride is of no use if a longer one has no more taps."""
    covered, layouts = gmpy2.primorial(min(b1, _STRIDES[-1])), list[PolynomialLayout]()
    for stride in (stride for stride in reversed(_STRIDES) if pow(covered, stride, stride) == 0):
        if not layouts or PolynomialLayout(stride, 0).radius < layouts[-1].radius:
            layouts += [PolynomialLayout(stride, block) for block in _BLOCKS]
    return layouts
