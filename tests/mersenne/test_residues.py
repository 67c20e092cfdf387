"""The host's arithmetic against Python's own integers."""

from gmpy2 import mpz
from hypothesis import example, given
from hypothesis import strategies as st

from scops.mersenne import residues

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
