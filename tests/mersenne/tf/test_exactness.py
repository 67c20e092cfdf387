"""Runs the lines of doubles.cl on every input at a short precision, and on hard inputs at the real one."""

import random
import re
from fractions import Fraction
from itertools import product
from types import SimpleNamespace

import gmpy2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.fft.code import kernel_files
from scops.mersenne.tf import doubles, exactness
from scops.mersenne.tf.classes import Level

SHORT, SHORT_GUESS = 18, Fraction(1, 2**7)


def statements(function):
    """A function of the kernel, as Python."""
    text = kernel_files("scops.mersenne.tf")["doubles.cl"]
    body = re.search(rf"void {function}\(.*?\{{\n(.*?)\n\}}", text, re.DOTALL)
    lines = (line.strip().removeprefix("const double ").replace("->", ".") for line in body[1].splitlines())
    return compile("\n".join(re.sub(r"^if \((\w+)\)", r"if \1:", line) for line in lines), function, "exec")


BEGIN, START, SQUARE = statements("begin"), statements("start_from"), statements("square")


class Short:
    """Numbers of SHORT bits. A double holds each exact result, which is then rounded once."""

    def __init__(self, exact):
        mantissa, exponent = np.frexp(exact)
        self.value = np.ldexp(np.rint(np.ldexp(mantissa, SHORT)), exponent - SHORT)

    def __neg__(self):
        return Short(-self.value)

    def __add__(self, other):
        return Short(self.value + plain(other))

    def __sub__(self, other):
        return Short(self.value - plain(other))

    def __mul__(self, other):
        return Short(self.value * plain(other))

    __rmul__ = __mul__


def plain(number):
    return number.value if isinstance(number, Short) else number


SHORT_FLOATS = SimpleNamespace(
    precision=SHORT,
    number=Short,
    fma=lambda x, y, z: Short(plain(x) * plain(y) + plain(z)),
    rint=lambda x: Short(np.rint(x.value)),
)
DOUBLES = SimpleNamespace(precision=53, number=gmpy2.mpfr, fma=gmpy2.fma, rint=gmpy2.rint)


def squared(floats, k, radix, a, b, times, wide, guess_error, start=None):
    """With `start`, a and b come from that number."""
    number = floats.number
    c = SimpleNamespace(a=number(a), b=number(b))
    names = vars(floats) | {"c": c, "WIDE": wide, "BIAS": exactness.BIAS, "scale": lambda x, times: x * times}
    exec(BEGIN, names | {"twice_k": number(2 * k), "rough_reciprocal": lambda x: number((1 + guess_error) / 2 / k)})
    constants = {"radix": number(radix), "radix_half": number(radix / 2), "inverse": number(1 / radix)}
    if start is not None:
        digits = doubles.start_digits(start, radix, lambda x: float(plain(number(float(x)))))
        exec(
            START,
            names
            | constants
            | dict(zip(("top_half", "rest", "middle", "low", "bias"), map(number, digits), strict=True)),
        )
    exec(SQUARE, names | constants | {"times": times, "twice_times": 2 * times})
    return plain(c.a), plain(c.b)


def short_growth(k, radix, wide):
    return exactness.growth(k, k, radix, wide, SHORT, SHORT_GUESS)


def holds_for_every_input(k, radix, wide, alpha):
    most_a, most_b = int(alpha * k), exactness.largest_digit(radix, SHORT)
    a, b = np.ogrid[: most_a + 1, -most_b : most_b + 1]  # changing both signs changes no intermediate value
    for times, sign in ((1, -1), (2, 1)):
        new_a, new_b = squared(SHORT_FLOATS, k, radix, a, b, times, wide, sign * 0.99 * float(SHORT_GUESS))
        is_right = (new_a * radix + new_b - times * (a * radix + b) ** 2) % (k * radix + 1) == 0
        is_bounded = (abs(new_a) <= (most_a if times == 2 else (alpha - 0.5) * k)) & (abs(new_b) <= most_b)
        if not (is_right & is_bounded & (new_a % 1 == 0)).all():
            return False
    return True


@pytest.mark.parametrize(
    ("radix", "wide", "places"),
    [(23, False, (0, 0.6, 1)), (46, False, (0, 1)), (1001, False, (0,)), (1041, True, (0,))],
)
def test_what_the_bounds_allow_is_exact_for_every_input_at_a_short_precision(radix, wide, places):
    """At those places in the range of k that they allow. The last two radices lie on either side of b^2 = 2^SHORT."""
    allowed = [k for k in range(1, 2**SHORT // 4, 111) if short_growth(k, radix, wide)]
    for k in (allowed[int(place * (len(allowed) - 1))] for place in places):
        assert holds_for_every_input(k, radix, wide, float(short_growth(k, radix, wide))), k


@pytest.mark.parametrize(("k", "radix"), [(62401, 23), (4001, 1041), (9, 46)], ids=["long k", "long radix", "short k"])
def test_a_little_beyond_the_bounds_it_does_go_wrong(k, radix):
    assert short_growth(k, radix, wide=False) is None
    assert not holds_for_every_input(k, radix, False, 1.375)


@pytest.mark.parametrize(("radix", "wide"), [(23, False), (46, False), (1001, False), (1041, True)])
def test_every_start_that_the_bounds_allow_is_exact_for_every_k_at_a_short_precision(radix, wide):
    allowed = [k for k in range(1, 2**SHORT // 4, 1111) if short_growth(k, radix, wide)]
    for least in (allowed[0], allowed[-2]):
        k = np.arange(least, least + 1111)
        bounds = (
            exactness.growth(least, least + 1110, radix, wide, SHORT, SHORT_GUESS),
            least,
            least + 1110,
            radix,
            wide,
        )
        starts = [1 << n for n in range(54) if exactness.can_start_from(1 << n, *bounds, SHORT, SHORT_GUESS)]
        assert least * radix << 8 < starts[-1] < 2**53
        for x, (times, sign) in product(starts, ((1, -1), (2, 1))):
            a, b = squared(SHORT_FLOATS, k, radix, 0, 0, times, wide, sign * 0.99 * float(SHORT_GUESS), x)
            f = k * radix + 1
            assert not ((a * radix + b - times * (x % f) ** 2 % f) % f).any()
            assert (abs(a) <= float(bounds[0]) * k).all()
            assert (abs(b) <= exactness.largest_digit(radix, SHORT)).all()


@pytest.mark.parametrize(("radix", "wide"), [(23, False), (1001, False), (1041, True)])
def test_what_doubling_makes_of_zero_is_squared_like_zero(radix, wide):
    allowed = [k for k in range(1, 2**SHORT // 4, 1111) if short_growth(k, radix, wide)]
    for k, times in product(allowed[:1] + allowed[-1:], (1, 2)):
        a = np.arange(-k, k + 1)
        results = [squared(SHORT_FLOATS, k, radix, a, b, times, wide, 0) for b in (0.0, 2.0**-1022)]
        assert np.array_equal(*results)


def near(*points):
    return st.builds(lambda point, offset: point + offset, st.sampled_from(points), st.integers(-3, 3))


@given(
    st.sampled_from(doubles.KERNELS),
    st.sampled_from([4194319, 60012163, 94906249, 136279841, 189812501, 189812533, 1000000007, 4294967291]),
    st.sampled_from([0, -1]),
    st.data(),
)
def test_the_first_and_last_level_that_a_kernel_takes_are_exact_at_their_corners(kernel, p, end, data):
    taken = [each for bits in range(96) if (each := doubles.for_level(kernel, Level(p, bits)))]
    assert bool(taken) == (kernel == "fp64w" or p <= 189812501)  # just below the square root of 2^55
    if not taken:
        return
    radix, ks = taken[end].radix, taken[end].level.ks
    k = 2 * p * data.draw(st.one_of(st.just(ks[end]), st.integers(ks[0], ks[-1]))) // radix
    most_a, most_b = int(taken[end].growth * k), exactness.largest_digit(radix)
    a = data.draw(st.one_of(near(0, k // 2, k, most_a - 3), st.integers(most_a // 2, most_a)))
    b = data.draw(st.one_of(near(0, most_b - 3, 3 - most_b), st.integers(-most_b, most_b)))
    for times, guess_error in product((1, 2), (-(2**-18), 0, 2**-18)):
        new_a, new_b = squared(DOUBLES, k, radix, a, b, times, kernel == "fp64w", guess_error * 0.999)
        assert (int(new_a) * radix + int(new_b) - times * (a * radix + b) ** 2) % (k * radix + 1) == 0
        assert (new_a.is_integer(), new_b.is_integer(), abs(new_a) <= most_a, abs(new_b) <= most_b) == (True,) * 4


@pytest.mark.parametrize(("kernel", "p", "bits"), [("fp64", 136279841, 77), ("fp64w", 1000000007, 81)])
def test_the_largest_starts_that_the_bounds_allow_are_exact(kernel, p, bits):
    taken, chance = doubles.for_level(kernel, Level(p, bits)), random.Random(0)
    radix, wide = taken.radix, kernel == "fp64w"
    least, most = (2 * p * taken.level.ks[end] // radix for end in (0, -1))
    bounds = Fraction(taken.growth), least, most, radix, wide
    starts = [1 << n for n in range(200) if exactness.can_start_from(1 << n, *bounds)]
    for x, k in product(starts[-2:], [least, most, *(chance.randint(least, most) for _ in range(300))]):
        a, b = squared(DOUBLES, k, radix, 0, 0, 2, wide, chance.choice([-0.999, 0.999]) * 2**-18, x)
        assert (int(a) * radix + int(b) - 2 * x**2) % (k * radix + 1) == 0
        assert (abs(a) <= taken.growth * k, abs(b) <= exactness.largest_digit(radix)) == (True, True)


def test_the_rough_reciprocal_is_as_close_as_the_bounds_assume(device):
    """PTX reads only the high half of a double, so these are all of its cases, at both ends of each."""
    if not device.limits.fp64_rate:
        pytest.skip("needs FP64")
    source = """#include "scops.h"
    kernel void invert(global double *x) { x[get_global_id(0)] = rough_reciprocal(x[get_global_id(0)]); }"""
    ends = np.arange(2**20, 2**21) * 2.0**31
    values = np.concatenate([ends, np.nextafter(ends, 0)])
    device.compile(source)["invert"](result := device.array(values), global_size=len(values))
    assert abs(result.get() * values - 1).max() < 2**-18
