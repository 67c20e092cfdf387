"""A residue as PRPLL stores it: a CRC-32, and then little-endian 32-bit words."""

import zlib

from gmpy2 import mpz

from scops.base.errors import DamagedFile
from scops.mersenne.numbers import residues

CRC_BYTES = 4


def word_bytes(exponent: int) -> int:
    return 4 * -(-exponent // 32)


def encode(value: mpz, exponent: int) -> list[bytes]:
    words = residues.to_bytes(value, word_bytes(exponent)).tobytes()
    return [zlib.crc32(words).to_bytes(CRC_BYTES, "little"), words]


def decode(content: bytes, exponent: int) -> mpz:
    """Raises DamagedFile, whose message goes on from the file's name."""
    return decode_words(memoryview(content)[CRC_BYTES:], exponent, int.from_bytes(content[:CRC_BYTES], "little"))


def decode_words(words: bytes | memoryview, exponent: int, crc: int | None) -> mpz:
    if len(words) != word_bytes(exponent):
        raise DamagedFile(f"has the wrong size for M{exponent}")
    if crc is not None and zlib.crc32(words) != crc:
        raise DamagedFile("is damaged: its checksum does not match")
    return residues.reduce(residues.from_bytes(words), exponent)
