"""Tables of roots of unity and of two: exact in a finite field, and rounded once in doubles.

NumPy's sin and exp2 are off by an ulp or more, which costs bits per word, and `longdouble` is only a double on Windows
and Arm Macs. So each double is the double-double product of two entries from short MPFR tables.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Wide = tuple[Floats, Floats]  # a leading part of 26 bits, so that products of two are exact, and the rest

_PRECISION = 96
_ODD_ORDER = 63  # it divides both 2^31 - 2 and 2^61 - 2


def unit_roots(exponents: ArrayLike, order: int, scale: float = 1.0) -> NDArray[np.complex128]:
    """exp(-2 pi i e / order) for each e. A `scale` costs one more rounding."""
    (coarse_cos, fine_cos), (coarse_sin, fine_sin) = (_factors(f, exponents, order) for f in (_cos_turns, _sin_turns))
    real = _sum_of_products((coarse_cos, fine_cos), ((-coarse_sin[0], -coarse_sin[1]), fine_sin))
    imaginary = _sum_of_products((coarse_sin, fine_cos), (coarse_cos, fine_sin))
    return np.asarray((real - 1j * imaginary) * scale, np.complex128)


def roots_of_two(exponents: ArrayLike, order: int) -> Floats:
    """2^(e / order) for each e, with e taken mod order: all lie in [1, 2)."""
    return _sum_of_products(_factors(gmpy2.exp2, exponents, order))


def mersenne_roots(exponents: ArrayLike, order: int, bits: int, divisor: int = 1) -> NDArray[np.int64]:
    """Powers of a root of unity among the Gaussian integers mod 2^bits - 1, over `divisor`, as (real, imaginary).

    The odd part of `order` must divide 63. The roots of all orders are powers of one element.
    """
    modulus = 2**bits - 1
    root = gaussian_power(_generator(bits), (_ODD_ORDER << bits) // order, modulus)
    return gaussian_powers(root, exponents, order, modulus, pow(divisor, -1, modulus))


def gaussian_powers(
    root: tuple[int, int], exponents: ArrayLike, order: int, modulus: int, factor: int = 1
) -> NDArray[np.int64]:
    """Powers of a Gaussian integer whose order divides `order`, times `factor`, as (real, imaginary)."""
    step, first = math.isqrt(order), (factor, 0)
    coarse = _powers(first, gaussian_power(root, step, modulus), -(-order // step), modulus)
    high, low = np.divmod(np.asarray(exponents, np.int64) % order, step)
    product = _gaussian_product(coarse[:, high], _powers((1, 0), root, step, modulus)[:, low], modulus)
    return np.stack(product, axis=-1).astype(np.int64)


def _gaussian_product(a: Any, b: Any, modulus: int) -> tuple[Any, Any]:
    return (a[0] * b[0] - a[1] * b[1]) % modulus, (a[0] * b[1] + a[1] * b[0]) % modulus


def gaussian_power(base: tuple[int, int], exponent: int, modulus: int) -> tuple[int, int]:
    result = (1, 0)
    for bit in f"{exponent:b}":
        result = _gaussian_product(result, result, modulus)
        result = _gaussian_product(result, base, modulus) if bit == "1" else result
    return result


@functools.lru_cache(maxsize=32)
def _powers(first: tuple[int, int], ratio: tuple[int, int], count: int, modulus: int) -> NDArray[Any]:
    terms = np.array([first], np.int64 if modulus < 2**31 else object).T
    while (done := terms.shape[1]) < count:
        later = _gaussian_product(terms[:, : count - done], gaussian_power(ratio, done, modulus), modulus)
        terms = np.hstack([terms, later])
    return terms


@functools.cache
def _generator(bits: int) -> tuple[int, int]:
    """An element of order 63 2^bits whose eighth root of unity is (1 - i) / sqrt(2), as among the complex numbers."""
    modulus, half = 2**bits - 1, 2 ** (bits // 2)
    reals = (pow(base, (modulus - 1) // _ODD_ORDER, modulus) for base in range(2, 1000))
    odd = next(real for real in reals if all(pow(real, _ODD_ORDER // prime, modulus) != 1 for prime in (3, 7)))
    # Any conj(z) / z has norm 1, and one in eight of them has this eighth root.
    evens = (gaussian_power((real, 1), modulus - 1, modulus) for real in range(2, 1000))
    candidates = (_gaussian_product(even, (odd, 0), modulus) for even in evens)
    return next(
        z for z in candidates if gaussian_power(z, (_ODD_ORDER << bits) // 8, modulus) == (half, modulus - half)
    )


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
