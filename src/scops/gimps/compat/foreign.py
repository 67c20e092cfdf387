"""A checkpoint of another program, as far as its header tells."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gmpy2 import mpz


@dataclass(frozen=True)
class ForeignCheckpoint:
    path: Path
    iteration: int
    # Reads the rest. LL: the residue without its shift. PRP: Gerbicz's product, from which the residue follows.
    # Like the readers of headers, it raises OSError, or DamagedFile with a message that goes on from the file's name.
    value: Callable[[], mpz]
    shift: int = 0
    block: int = 0
    res64: str = ""  # of PRP's residue
    errors: int = 0
