"""Stage 2 by a polynomial, after Montgomery and Kruppa: one value covers all the primes within D / 2 of m D.

For stage 1's x, let F(Y) be the product of (Y - x^j) (x^j Y - 1) over the h numbers j below D / 2 that are coprime to
D. Then F(x^(mD)) is a multiple of every x^(mD +- j) - 1. With z = x^(D/2), Bluestein's identity makes those values a
correlation:

    z^((m - h)^2) F(x^(mD)) = the sum over |i| <= h of  F_(h+i) z^(h^2 - i^2)  times  z^((m + i)^2)

The first factors are the taps, which are symmetric in i. The second are the terms, and each m needs one new term. So a
value costs two products for its term, one to carry its sum, and one to take it into the product of all.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import cast

from gmpy2 import mpz

from scops.base.progress import amount
from scops.mersenne.engine.gerbicz import PRODUCT
from scops.mersenne.numbers import residues
from scops.mersenne.pm1 import stretches
from scops.mersenne.pm1.engine import SCRATCH, VALUE, PolynomialEngine
from scops.mersenne.pm1.monitor import Pm1Monitor
from scops.mersenne.pm1.polynomial_layout import FIRST_TERM, ONE, PolynomialLayout
from scops.mersenne.pm1.powers import CHECK, CURVE, RATIO, TERM, Walk, raise_to


def run(monitor: Pm1Monitor, layout: PolynomialLayout) -> None:
    """Goes on until `monitor.base` is complete, in the layout's slots. Raises ArithmeticFault, or Stopped."""
    low, high = monitor.stage_2_range
    monitor.notice(
        f"stage 2 from {low:,} to {high:,}: D = {layout.stride}, with {layout.slots:,} residues in "
        f"{amount(layout.slots * monitor.engine.slot_bytes)} for a polynomial of degree {2 * layout.radius}"
    )
    stretches.run(monitor, _Evaluation(monitor, layout), layout.products(low, high))


class _Evaluation:
    def __init__(self, monitor: Pm1Monitor, layout: PolynomialLayout) -> None:
        self._monitor, self._engine, self._layout = monitor, cast(PolynomialEngine, monitor.engine), layout
        low, self._high = monitor.stage_2_range
        self._left = layout.steps(low, self._high)  # the values of m
        self._taps = _TapBuilder(monitor, layout).taps()
        self._ring = sorted(set(range(FIRST_TERM, layout.slots)) - set(self._taps))

    def stretch(self, report: Callable[[int], None]) -> int:
        monitor, engine, (stride, radius) = self._monitor, self._engine, (self._layout.stride, self._layout.radius)
        walk = self._first_terms()
        engine.load(PRODUCT, mpz(1))
        engine.load(VALUE, mpz(1))
        while True:
            block, self._left = self._left[: self._layout.block], self._left[self._layout.block :]
            while walk.n <= block[-1] + radius:
                walk.step(self._slot(walk.n), engine.store_term_and_multiply)
            terms = [self._slot(n) for n in range(block.start - radius, block.stop + radius)]
            engine.correlate(terms[: len(block)], self._taps, terms)
            for slot in terms[: len(block)]:  # each pass stores the value before its own
                engine.store_and_load_sum(SCRATCH, VALUE, slot)
                engine.multiply_stored(PRODUCT, SCRATCH)
                monitor.poll()
            covered = block[-1] * stride + stride // 2 if self._left else self._high
            report(covered)
            if not self._left or monitor.is_check_due() or monitor.is_cut_short():
                engine.multiply(PRODUCT, VALUE)
                return covered

    def check(self) -> None:
        """Compares the last value with its definition. Every tap went into it, and every step of the walk."""
        monitor, engine, stride, m = self._monitor, self._engine, self._layout.stride, self._left.start - 1
        value, y = engine.read(VALUE), self._ring[0]
        raise_to(monitor, {TERM: 1, RATIO: m * stride + 1, VALUE: m * stride, PRODUCT: 2})
        engine.store(CURVE, PRODUCT)
        engine.store(y, VALUE)
        raise_to(monitor, {PRODUCT: stride // 2 * (m - self._layout.radius) ** 2})
        for j in range(1, stride // 2, 2):
            for register, difference in ((TERM, (y, SCRATCH)), (RATIO, (SCRATCH, ONE))):
                engine.store_and_multiply(SCRATCH, register, CURVE)
                if math.gcd(j, stride) == 1:
                    engine.multiply_difference(PRODUCT, *difference)
            monitor.poll()
        holds = not monitor.is_zeroed(value) and value == engine.read(PRODUCT)
        monitor.require(holds, CHECK, "a value of the polynomial is wrong")

    def _slot(self, n: int) -> int:
        """That of the term z^(n^2)."""
        return self._ring[n % len(self._ring)]

    def _first_terms(self) -> Walk:
        """Starts the walk. It cannot go through a negative n, so those terms get a walk of their own."""
        first, scale = self._left.start - self._layout.radius, self._layout.stride // 2
        if first < 0:
            mirrored = Walk(self._monitor, 1, 1, scale)
            while mirrored.n <= -first:
                mirrored.step(self._slot(-mirrored.n), self._engine.store_term_and_multiply)
            mirrored.check()
        return Walk(self._monitor, max(0, first), 1, scale)


class _TapBuilder:
    """A polynomial here is symmetric, and is the list of the slots of its coefficients up to the middle one.

    The engine only adds, so the polynomial that is built is F(-Y). The weights put the signs back.
    """

    def __init__(self, monitor: Pm1Monitor, layout: PolynomialLayout) -> None:
        self._monitor, self._engine, self._layout = monitor, cast(PolynomialEngine, monitor.engine), layout
        self._zero, self._one, *self._free = range(FIRST_TERM, layout.slots)

    def taps(self) -> list[int]:
        engine = self._engine
        engine.load(VALUE, mpz(1))
        engine.store(ONE, VALUE)
        engine.store_term_and_multiply(self._one, VALUE, ONE)
        engine.load(VALUE, mpz(0))
        engine.store_term_and_multiply(self._zero, VALUE, ONE)
        coefficients = self._product(self._quadratics(), self._layout.radius)
        self._weigh(coefficients)
        return coefficients

    def _quadratics(self) -> Iterator[list[int]]:
        """a Y^2 + (1 + a^2) Y + a, for each a = x^j."""
        raise_to(self._monitor, {TERM: 1, PRODUCT: 2})
        self._engine.store(CURVE, PRODUCT)
        for j in range(1, self._layout.stride // 2, 2):
            if math.gcd(j, self._layout.stride) > 1:
                self._engine.multiply_stored(TERM, CURVE)
                continue
            outer, middle = self._take(2)
            self._engine.store_term_and_multiply(outer, TERM, CURVE)
            self._correlate([middle], [self._one, outer], [self._one, outer, self._zero])
            yield [outer, middle]

    def _product(self, factors: Iterator[list[int]], count: int) -> list[int]:
        """That of the next `count` factors, by halves."""
        if count == 1:
            return next(factors)
        shorter, longer = self._product(factors, count // 2), self._product(factors, count - count // 2)
        reach, block = 2 * (len(shorter) - 1), self._layout.block
        product, terms = self._take(count + 1), [self._zero] * reach + longer + longer[-2::-1]
        for start in range(0, len(product), block):
            sums = product[start : start + block]
            self._correlate(sums, shorter, terms[start : start + len(sums) + reach])
        self._free += shorter + longer
        return product

    def _weigh(self, coefficients: list[int]) -> None:
        """Multiplies coefficient h - i by (-z)^(h^2 - i^2). The ratios of these fall, so they are made first."""
        engine, stride = self._engine, self._layout.stride
        weight, *ratios = self._take(len(coefficients))
        raise_to(self._monitor, {RATIO: stride // 2, TERM: 0, PRODUCT: stride})
        engine.store(CURVE, PRODUCT)
        engine.load(VALUE, residues.modulus(engine.exponent) - 1)
        engine.multiply(RATIO, VALUE)
        for slot in ratios:
            engine.store_and_multiply(slot, RATIO, CURVE)
            self._monitor.poll()
        for coefficient, ratio in zip(coefficients, [*reversed(ratios), ONE], strict=True):
            engine.store_term_and_multiply(weight, TERM, ratio)
            self._correlate([coefficient], [weight], [coefficient])

    def _correlate(self, sums: Sequence[int], taps: Sequence[int], terms: Sequence[int]) -> None:
        """Also carries the sums, which makes them terms."""
        self._engine.correlate(sums, taps, terms)
        for slot in sums:
            self._engine.store_and_load_sum(SCRATCH, VALUE, slot)
            self._engine.store_term_and_multiply(slot, VALUE, ONE)
            self._monitor.poll()
        self._monitor.stop_if_asked()

    def _take(self, count: int) -> list[int]:
        return [self._free.pop() for _ in range(count)]
