"""Arithmetic mod 2^p - 1 on the host, in time linear in p."""

import ctypes

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

_LIMB_BYTES = gmpy2.mp_limbsize() // 8


def modulus(exponent: int) -> mpz:
    return gmpy2.bit_mask(exponent)


def reduce(value: mpz, exponent: int) -> mpz:
    """The residue in 0 .. 2^p - 2 of a value that is not negative."""
    while value.bit_length() > exponent:
        high, low = gmpy2.f_divmod_2exp(value, exponent)
        value = high + low
    return mpz(0) if gmpy2.bit_scan0(value) == exponent else value


def rotate(value: mpz, bits: int, exponent: int) -> mpz:
    """value * 2^bits, for any sign of `bits`."""
    return reduce(value << bits % exponent if bits % exponent else value, exponent)


def divide_by_three(value: mpz, exponent: int) -> mpz:
    """value / 3 mod 2^p - 1 for an odd p, where the modulus is 1 mod 3."""
    return (value + (-value % 3) * modulus(exponent)) // 3


def res64(value: mpz) -> str:
    return low_bits(value, 64)


def low_bits(value: mpz, bits: int) -> str:
    return f"{int(gmpy2.f_mod_2exp(value, bits)):0{bits // 4}x}"


def byte_count(exponent: int) -> int:
    return -(-exponent // 8)


def packed(value: mpz, exponent: int) -> bytes:
    """The little-endian value, in as few bytes as hold any residue."""
    return to_bytes(value, byte_count(exponent)).tobytes()


# gmpy2's own byte conversions go a byte at a time, and would hold the device up for 0.1 s at each check. These copy
# GMP's limbs, which are little-endian on every machine that has a GPU driver.
def from_bytes(data: NDArray[np.generic] | bytes | memoryview) -> mpz:
    source = np.frombuffer(data, np.uint8)
    count = source.size // _LIMB_BYTES + 1
    value = gmpy2.xmpz(0)
    target = _memory(value.limbs_write(count), count)
    target[: source.size], target[source.size :] = source, 0
    value.limbs_finish(count)
    return value.make_mpz()  # takes the limbs over, without a copy


def from_limbs(limbs: NDArray[np.uint32], carries: NDArray[np.uint8], exponent: int) -> mpz:
    """The residue of `limbs` plus `carries`, each of which belongs one limb higher. May reduce `limbs` in place."""
    top, top_bits = divmod(exponent, 32)
    lowest = int(limbs[0]) + (int.from_bytes(limbs[top:].tobytes(), "little") >> top_bits)
    if lowest >> 32 or not top or carries.any():
        return reduce(from_bytes(limbs) + (from_bytes(carries.astype(np.uint32)) << 32), exponent)
    limbs[0], limbs[top], limbs[top + 1 :] = lowest, int(limbs[top]) % (1 << top_bits), 0  # spares four long copies
    return reduce(from_bytes(limbs), exponent)


def to_bytes(value: mpz, length: int) -> NDArray[np.uint8]:
    copy = gmpy2.xmpz(value)
    source = _memory(copy.limbs_read(), copy.num_limbs())[:length]
    data = np.zeros(length, np.uint8)
    data[: source.size] = source
    return data


def _memory(address: int, limbs: int) -> NDArray[np.uint8]:
    return np.frombuffer((ctypes.c_uint8 * (limbs * _LIMB_BYTES)).from_address(address), np.uint8)
