"""The host's arithmetic against Python's own integers."""

import numpy as np
from gmpy2 import mpz
from hypothesis import example, given
from hypothesis import strategies as st

from scops.mersenne.numbers import residues

exponents = st.integers(1, 150).map(lambda n: 2 * n + 1)
values = st.integers(0, 2**1000)


@given(values, exponents)
@example(2**7 - 1, 7)
@example(2**14 - 1, 7)
@example(2**7, 7)
def test_reducing_gives_the_least_residue(value, exponent):
    assert residues.reduce(mpz(value), exponent) == value % (2**exponent - 1)


@given(values, st.integers(-1000, 1000), exponents)
def test_rotating_multiplies_by_a_power_of_two(value, bits, exponent):
    modulus = 2**exponent - 1
    assert residues.rotate(mpz(value % modulus), bits, exponent) == value * pow(2, bits, modulus) % modulus


@given(values, exponents)
def test_dividing_by_three_multiplies_by_its_inverse(value, exponent):
    modulus = 2**exponent - 1
    assert residues.divide_by_three(mpz(value % modulus), exponent) == value * pow(3, -1, modulus) % modulus


@given(st.binary(max_size=100))
@example(b"\x01" + bytes(23))
def test_bytes_are_read_as_little_endian(data):
    assert residues.from_bytes(data) == int.from_bytes(data, "little")


@given(values, st.integers(0, 20))
def test_bytes_are_written_as_little_endian_and_padded(value, padding):
    length = (value.bit_length() + 7) // 8 + padding
    assert residues.to_bytes(mpz(value), length).tobytes() == value.to_bytes(length, "little")


def test_res64_is_the_low_64_bits_in_16_lower_case_digits():
    assert residues.res64(mpz(2**64 + 0xAB)) == "00000000000000ab"


@given(st.lists(st.tuples(st.sampled_from([0, 5, 2**32 - 1]), st.sampled_from([0, 0, 0, 1])), min_size=11), exponents)
@example([(2**32 - 1, 0)] * 2 + [(0, 0)] * 9, 61)
@example([(5, 0)] * 11, 61)
def test_limbs_and_their_carries_add_up_each_time_they_are_read(pairs, exponent):
    total = sum((limb + (carry << 32)) << 32 * place for place, (limb, carry) in enumerate(pairs))
    limbs, carries = (np.array(each, dtype) for each, dtype in zip(zip(*pairs, strict=True), "IB", strict=True))
    assert [residues.from_limbs(limbs, carries, exponent) for _ in range(2)] == [total % (2**exponent - 1)] * 2
