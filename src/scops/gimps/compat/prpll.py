"""The checkpoints of PRPLL, and of gpuOwl before it: a line of text, and then 32-bit words."""

import hashlib
import re
import struct
from functools import partial
from pathlib import Path

from gmpy2 import mpz

from scops.base import store
from scops.base.errors import DamagedFile
from scops.gimps.compat.foreign import ForeignCheckpoint
from scops.mersenne.numbers import residues, word_files
from scops.mersenne.primality.checkpoints import LONGEST_BLOCK, PrimalityState

_LONGEST_HEADER = 300
_PRP_FIELDS = r"(?P<p>\d+) (?P<k>\d+) (?P<block>\d+) (?P<res64>[0-9a-f]{16})"
_HEADERS = {
    "prp": [
        r"OWL PRP (?P<inner_crc>13) N=1\*2\^(?P<p>\d+)-1 k=(?P<k>\d+) block=(?P<block>\d+) "
        r"res64=(?P<res64>[0-9a-f]{16}) err=(?P<errors>\d+) time=\S+",
        rf"OWL PRP 12 {_PRP_FIELDS} (?P<errors>\d+) (?P<crc>\d+)",
        rf"OWL PRP 10 {_PRP_FIELDS} (?P<errors>\d+)",
        rf"OWL PRP 9 {_PRP_FIELDS}",
    ],
    "ll": [
        r"OWL LL (?P<inner_crc>13) N=1\*2\^(?P<p>\d+)-1 k=(?P<k>\d+) time=\S+",
        r"OWL LL 1 E=(?P<p>\d+) k=(?P<k>\d+) CRC=(?P<crc>\d+)",
        r"OWL LL 1 (?P<p>\d+) (?P<k>\d+) 0 (?P<blake>[0-9a-f]{1,16})",
    ],
}


def home(folder: Path, test: str, exponent: int) -> Path:
    return folder / f"{'ll-' if test == 'll' else ''}{exponent}"


def checkpoint_path(folder: Path, test: str, exponent: int, iteration: int) -> Path:
    return home(folder, test, exponent) / f"{exponent}-{iteration:09d}.{test}"


def proof_folder(folder: Path, exponent: int) -> Path:
    return home(folder, "prp", exponent) / "proof"


def paths(folder: Path, test: str, exponent: int) -> list[Path]:
    """The test's checkpoints. gpuOwl kept LL's in the folder that PRPLL has for PRP's."""
    if test not in _HEADERS:
        return []
    name = re.compile(rf"{exponent}(-\w+)?\.({test}|{'ll.' if test == 'll' else ''}owl)")
    homes = {home(folder, test, exponent), home(folder, "prp", exponent)}
    return sorted(place / found for place in homes for found in store.names(place) if name.fullmatch(found))


def read(path: Path, test: str, exponent: int) -> ForeignCheckpoint:
    with path.open("rb") as file:
        header = file.readline(_LONGEST_HEADER)
    line = header.decode("ascii", "replace").strip()
    match = next(filter(None, (re.fullmatch(pattern, line, re.IGNORECASE) for pattern in _HEADERS[test])), None)
    if match is None:
        raise DamagedFile(f"begins with {line[:40]!a}, which is no header that scops knows")
    fields = match.groupdict()
    iteration, block = int(fields["k"]), int(fields.get("block", 1))
    if int(fields["p"]) != exponent:
        raise DamagedFile(f"is for M{fields['p']}")
    # No checksum covers the header, and no later check would notice a wrong iteration.
    named = re.fullmatch(r"\d+-(\d+)", path.stem)
    if (named and int(named[1]) != iteration) or not 0 < block <= LONGEST_BLOCK or iteration % block:
        raise DamagedFile("is damaged: its iteration does not fit its name or its block length")
    value = partial(_value, path, len(header), fields)
    return ForeignCheckpoint(
        path, iteration, value, 0, block, fields.get("res64", "").lower(), int(fields.get("errors", 0))
    )


def _value(path: Path, start: int, fields: dict[str, str]) -> mpz:
    exponent = int(fields["p"])
    with path.open("rb") as file:
        file.seek(start)
        body = file.read(word_files.word_bytes(exponent) + word_files.CRC_BYTES + 1)
    if "inner_crc" in fields:
        return word_files.decode(body, exponent)
    if "blake" in fields:
        digest = hashlib.blake2b(struct.pack("<II", exponent, int(fields["k"])) + body, digest_size=8).digest()
        if int.from_bytes(digest, "little") != int(fields["blake"], 16):
            raise DamagedFile("is damaged: its checksum does not match")
    return word_files.decode_words(body, exponent, int(fields["crc"]) if "crc" in fields else None)


def can_hold(test: str, exponent: int, state: PrimalityState) -> bool:
    """Whether PRPLL can store the state. For PRP it stores only the product, which suffices at the end of a block."""
    if test == "ll":
        return 0 < state.iteration < exponent - 2
    return 0 < state.iteration < exponent and state.iteration % state.block == 0


def encode(test: str, exponent: int, state: PrimalityState, seconds: float) -> list[bytes]:
    header = f"OWL {test.upper()} 13 N=1*2^{exponent}-1 k={state.iteration}"
    if test == "prp":
        header += f" block={state.block} res64={residues.res64(state.residue)} err={state.errors.get('gerbicz', 0)}"
    value = state.product if test == "prp" else state.residue
    return [f"{header} time={seconds:.6f}\n".encode(), *word_files.encode(value, exponent)]
