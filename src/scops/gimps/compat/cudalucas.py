"""The checkpoints of CUDALucas 2.06: the shifted residue in 32-bit words, and then ten more words."""

import stat
import struct
import zlib
from pathlib import Path

from gmpy2 import mpz

from scops.base import store
from scops.base.errors import DamagedFile
from scops.gimps.compat.foreign import ForeignCheckpoint
from scops.mersenne.numbers import residues, word_files

_TRAILER = struct.Struct("<10I")
_MIRRORED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def paths(folder: Path, test: str, exponent: int) -> list[Path]:
    """The newest checkpoint and the one before it, where they exist."""
    both = [folder / f"{letter}{exponent}" for letter in "ct"] if test == "ll" else []
    return [path for path in both if (found := store.status(path)) and stat.S_ISREG(found.st_mode)]


def read(path: Path, test: str, exponent: int) -> ForeignCheckpoint:
    size = word_files.word_bytes(exponent)
    if path.stat().st_size != size + _TRAILER.size:
        raise DamagedFile(f"has the wrong size for M{exponent}")
    with path.open("rb") as file:
        file.seek(size)
        its_exponent, _, next_iteration, shift, *_, version, checksum = _TRAILER.unpack(file.read())
    if its_exponent != exponent or version or shift >= exponent:
        raise DamagedFile(f"is not a checkpoint of CUDALucas 2.06 for M{exponent}")

    def value() -> mpz:
        content = path.read_bytes()
        if crc(content[:-4]) != checksum:
            raise DamagedFile("is damaged: its checksum does not match")
        return residues.rotate(word_files.decode_words(content[:size], exponent, None), -shift, exponent)

    return ForeignCheckpoint(path, next_iteration - 1, value, shift)


def crc(data: bytes) -> int:
    """The CRC with polynomial 0x04C11DB7, highest bit first, from 0 and with no final XOR. It mirrors zlib's."""
    mirrored = zlib.crc32(data.translate(_MIRRORED_BYTES), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int(f"{mirrored:032b}"[::-1], 2)
