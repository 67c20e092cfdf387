import gmpy2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.fft.roots import mersenne_roots, roots_of_two, unit_roots

ORDERS = st.sampled_from([1, 3, 15, 2048, 1920 * 2048, 27 << 20])
EXPONENTS = st.integers(-(2**40), 2**40)
HALF_AN_ULP = 2.0**-54 * 1.001  # of a number in [1/2, 1)


@given(EXPONENTS, ORDERS)
def test_roots_of_unity_are_rounded_once(exponent, order):
    root = complex(unit_roots(exponent, order))
    with gmpy2.context(precision=200):
        angle = -2 * gmpy2.const_pi() * exponent / order
        assert max(abs(root.real - gmpy2.cos(angle)), abs(root.imag - gmpy2.sin(angle))) <= HALF_AN_ULP


@given(EXPONENTS, ORDERS)
def test_roots_of_two_are_rounded_once(exponent, order):
    root = float(roots_of_two(exponent, order))
    with gmpy2.context(precision=200):
        assert abs(root - gmpy2.exp2(gmpy2.mpfr(exponent % order) / order)) <= 2 * HALF_AN_ULP


@pytest.mark.parametrize("bits", [31, 61])
@pytest.mark.parametrize("odd", [3, 7, 9])
def test_roots_of_odd_order_are_real_and_agree_with_the_others(bits, odd):
    order = 16 * odd
    roots = mersenne_roots(np.arange(order), order, bits)
    assert len({tuple(root) for root in roots}) == order
    assert (roots[::odd] == mersenne_roots(np.arange(16), 16, bits)).all()
    assert [[pow(int(roots[16, 0]), k, 2**bits - 1), 0] for k in range(odd)] == roots[::16].tolist()


@pytest.mark.parametrize("bits", [31, 61])
def test_roots_in_a_mersenne_field_multiply_like_complex_ones(bits):
    order, modulus = 4096, 2**bits - 1
    x, y = mersenne_roots(np.arange(order + 1), order, bits).astype(object).T
    assert (x[order // 4], y[order // 4]) == (0, modulus - 1)
    assert ((x * x + y * y) % modulus == 1).all()
    assert ((x[:-1] * x[1] - y[:-1] * y[1]) % modulus == x[1:]).all()
    assert ((x[:-1] * y[1] + y[:-1] * x[1]) % modulus == y[1:]).all()
