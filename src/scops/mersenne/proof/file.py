"""The file of a PRP proof, as every GIMPS program writes it: five lines of text, and then the residues."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from gmpy2 import mpz

from scops.base.errors import InputError
from scops.base.store import failure, remove_partial_files, retrying, write_atomically
from scops.mersenne.numbers import cofactor, residues
from scops.mersenne.numbers.exponents import LARGEST_EXPONENT

SUFFIX = ".proof"
_LARGEST_POWER = 15  # that AutoPrimeNet uploads
_LONGEST_LINE = 4000


@dataclass(frozen=True)
class Proof:
    exponent: int
    factors: tuple[int, ...]  # known ones, for a test of the cofactor
    final: mpz  # x_p, not divided by 9
    middles: tuple[mpz, ...]  # the first few are the proof of a lower power

    @property
    def power(self) -> int:
        return len(self.middles)


@dataclass(frozen=True)
class Written:
    """The attributes are keys of the command's JSON."""

    file: str
    power: int
    md5: str


def write(proof: Proof, folder: Path) -> Written:
    number = "/".join(map(str, (proof.exponent, *proof.factors)))
    parts = [f"PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER={proof.power}\nNUMBER=M{number}\n".encode()]
    parts += [residues.packed(value, proof.exponent) for value in (proof.final, *proof.middles)]
    digest = hashlib.md5(usedforsecurity=False)
    for part in parts:
        digest.update(part)
    try:
        path = place(folder, proof.exponent, proof.power, digest.hexdigest())
    except OSError as error:
        raise failure(f"read the proofs in {folder}", error) from error
    remove_partial_files(folder, f"{proof.exponent}-*{SUFFIX}.*")
    write_atomically(path, parts)
    return Written(str(path), proof.power, digest.hexdigest())


def place(folder: Path, exponent: int, power: int, checksum: str) -> Path:
    """The usual name, unless another proof has it: that of a cofactor differs only in its header."""
    usual = folder / f"{exponent}-{power}{SUFFIX}"
    return usual if md5(usual) in (None, checksum) else usual.with_stem(f"{usual.stem}-{checksum[:8]}")


def md5(path: Path) -> str | None:
    """The file's MD5, or None if there is no such file. Raises OSError."""

    def digest() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()

    try:
        return retrying(digest)
    except (FileNotFoundError, NotADirectoryError):
        return None


def read(path: Path) -> Proof:
    """Raises InputError for a file that cannot be a valid proof, and reads no residue of one of the wrong size."""

    def parse() -> Proof:
        with path.open("rb") as file:
            return _parse(file)

    try:
        return retrying(parse)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path} is rejected: {error}") from None


def _parse(file: BinaryIO) -> Proof:
    _expect(file, "PRP PROOF", "`PRP PROOF`")
    _expect(file, "VERSION=2", "VERSION=2")
    _expect(file, "HASHSIZE=64", "HASHSIZE=64")
    power = int(_expect(file, r"POWER=([0-9]{1,9})", "POWER= and one number")[1])
    number = _expect(file, r"NUMBER=\(?M([0-9]{1,30})\)?((?:/[0-9]+)*)", "NUMBER=M and the exponent")
    exponent, factors = int(number[1]), tuple(map(int, number[2].split("/")[1:]))
    if not 1 <= power <= _LARGEST_POWER:
        raise InputError(f"its power is {power}, and not 1 to {_LARGEST_POWER}")
    if not 3 <= exponent <= LARGEST_EXPONENT or exponent % 2 == 0:
        raise InputError(f"its exponent is {exponent}, and not an odd number from 3 to {LARGEST_EXPONENT:,}")
    cofactor.check_factors(exponent, factors)
    each = residues.byte_count(exponent)
    size, right_size = os.fstat(file.fileno()).st_size, file.tell() + (power + 1) * each
    if size != right_size:
        what = "truncated" if size < right_size else "too long"
        raise InputError(f"it is {what}, with {size:,} bytes where its header calls for {right_size:,}")
    values = []
    for _ in range(power + 1):
        values.append(residues.from_bytes(file.read(each)))
        if not 0 < values[-1] < residues.modulus(exponent):  # zeros would satisfy the check
            raise InputError(f"its residue number {len(values)} is zero or out of range")
    return Proof(exponent, factors, values[0], tuple(values[1:]))


def _expect(file: BinaryIO, pattern: str, wanted: str) -> re.Match[str]:
    line = file.readline(_LONGEST_LINE).decode("ascii", "replace")
    if not (match := re.fullmatch(f"{pattern}\n", line)):
        found = line.removesuffix("\n")[:40]
        raise InputError(f"its header has {found!a} where scops takes only {wanted}")
    return match
