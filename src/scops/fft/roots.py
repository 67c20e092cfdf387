"""Tables of roots of unity and of two, rounded once.

NumPy's sin and exp2 are off by an ulp or more, which costs bits per word, and `longdouble` is only a double on Windows
and Arm Macs. So each entry is the double-double product of two entries from short MPFR tables.
"""

import functools
import math
from collections.abc import Callable

import gmpy2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Wide = tuple[Floats, Floats]  # a leading part of 26 bits, so that products of two are exact, and the rest

_PRECISION = 96


def unit_roots(exponents: ArrayLike, order: int, scale: float = 1.0) -> NDArray[np.complex128]:
    """exp(-2 pi i e / order) for each e. A `scale` costs one more rounding."""
    (coarse_cos, fine_cos), (coarse_sin, fine_sin) = (_factors(f, exponents, order) for f in (_cos_turns, _sin_turns))
    real = _sum_of_products((coarse_cos, fine_cos), ((-coarse_sin[0], -coarse_sin[1]), fine_sin))
    imaginary = _sum_of_products((coarse_sin, fine_cos), (coarse_cos, fine_sin))
    return np.asarray((real - 1j * imaginary) * scale, np.complex128)


def roots_of_two(exponents: ArrayLike, order: int) -> Floats:
    """2^(e / order) for each e, with e taken mod order: all lie in [1, 2)."""
    return _sum_of_products(_factors(gmpy2.exp2, exponents, order))


def _cos_turns(turns: gmpy2.mpfr) -> gmpy2.mpfr:
    return gmpy2.cos(2 * gmpy2.const_pi() * turns)


def _sin_turns(turns: gmpy2.mpfr) -> gmpy2.mpfr:
    return gmpy2.sin(2 * gmpy2.const_pi() * turns)


def _factors(function: Callable[[gmpy2.mpfr], gmpy2.mpfr], exponents: ArrayLike, order: int) -> tuple[Wide, Wide]:
    """`function` at the two parts of e / order, split as (coarse * step + fine) / order."""
    step = math.isqrt(order)
    coarse, fine = np.divmod(np.asarray(exponents, np.int64) % order, step)
    coarse_table, fine_table = _table(function, step, -(-order // step), order), _table(function, 1, step, order)
    return (coarse_table[0][coarse], coarse_table[1][coarse]), (fine_table[0][fine], fine_table[1][fine])


@functools.lru_cache(maxsize=64)
def _table(function: Callable[[gmpy2.mpfr], gmpy2.mpfr], step: int, count: int, order: int) -> Wide:
    with gmpy2.context(precision=_PRECISION):
        values = [function(gmpy2.mpfr(step * i) / order) for i in range(count)]
        leading = np.round(np.array([float(value) for value in values]) * 2**25) / 2**25
        return leading, np.array([float(value - head) for value, head in zip(values, leading.tolist(), strict=True)])


def _sum_of_products(*pairs: tuple[Wide, Wide]) -> Floats:
    # The leading parts are multiples of 2^-25 up to 2, so their products and the sum of two of those are exact.
    exact = sum(a[0] * b[0] for a, b in pairs)
    rest = sum(a[0] * b[1] + a[1] * (b[0] + b[1]) for a, b in pairs)
    return np.asarray(exact + rest, np.float64)
