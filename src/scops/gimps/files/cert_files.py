"""`M<p>.cert`, the value that a Cert starts from, which AutoPrimeNet downloads."""

import stat
from pathlib import Path

from gmpy2 import mpz

from scops.base import store
from scops.base.errors import InputError
from scops.mersenne.numbers import residues, word_files


def path(folder: Path, exponent: int) -> Path:
    return folder / f"M{exponent}.cert"


def check(folder: Path, exponent: int) -> None:
    """Raises InputError or StorageError, without reading the file."""
    file, needed = path(folder, exponent), residues.byte_count(exponent)
    remedy = "AutoPrimeNet downloads it when the line is in its certwork file"
    if not ((status := store.status(file)) and stat.S_ISREG(status.st_mode)):
        raise InputError(f"its start value {file} is missing: {remedy}")
    if not needed <= (size := status.st_size) <= word_files.word_bytes(exponent):
        raise InputError(f"its start value {file} has {size:,} bytes instead of {needed:,}: delete it; {remedy}")


def read(folder: Path, exponent: int) -> mpz:
    check(folder, exponent)
    file = path(folder, exponent)
    value = residues.from_bytes(store.read_bytes(file) or b"")
    if not 0 < value < residues.modulus(exponent):
        raise InputError(f"its start value {file} is zero or out of range, so it was not downloaded in full")
    return value
