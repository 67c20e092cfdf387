"""A Mersenne prime that is not yet known: the notice of it, and the checkpoints that are kept to confirm it."""

import re
from pathlib import Path

from scops.base import store
from scops.mersenne.primality.checkpoints import Checkpoints

# The exponents of the 52 known Mersenne primes.
KNOWN = {
    *(2, 3, 5, 7, 13, 17, 19, 31, 61, 89, 107, 127, 521, 607, 1279, 2203, 2281, 3217, 4253, 4423, 9689, 9941, 11213),
    *(19937, 21701, 23209, 44497, 86243, 110503, 132049, 216091, 756839, 859433, 1257787, 1398269, 2976221, 3021377),
    *(6972593, 13466917, 20996011, 24036583, 25964951, 30402457, 32582657, 37156667, 42643801, 43112609, 57885161),
    *(74207281, 77232917, 82589933, 136279841),
}
_PREFIX = "NEW-PRIME-"
_KEPT = re.compile(rf"{_PREFIX}M([0-9]+)-(prp|ll)-.*\.ckpt")
_RULE = "*" * 78


def keep(checkpoints: Checkpoints) -> None:
    """Copies the checkpoints to other names, so that a second test cannot resume them. Raises StorageError."""
    for saved in checkpoints.trusted():
        copy = saved.path.with_name(_PREFIX + saved.path.name)
        if not store.link(saved.path, copy) and (content := store.read_bytes(saved.path)):
            store.write_atomically(copy, [content])
    store.sync_folder(checkpoints.folder)


def notice(test: str, exponent: int, folder: Path | None) -> list[str]:
    verdict = "IS PRIME by the Lucas-Lehmer test" if test == "ll" else "IS A PROBABLE PRIME"
    lines = [
        f"NEW MERSENNE PRIME? 2^{exponent} - 1 {verdict}, and is not a known prime.",
        f"Report the result to GIMPS, and confirm it with `scops ll {exponent}` on another card.",
    ]
    if folder is not None:
        lines.append(f"Back up its last checkpoints, {folder.absolute() / _PREFIX}M{exponent}-*.")
        lines.append("This notice is repeated for as long as they are in that folder.")
    return [_RULE, *(f"*** {line}" for line in lines), _RULE]


def notices(folder: Path) -> list[str]:
    """The lines about each new prime that has been found in the folder."""
    try:
        matches = filter(None, map(_KEPT.fullmatch, store.names(folder)))
    except store.Inaccessible as error:
        return [f"warning: {error}"]
    found = sorted({(match[2], int(match[1])) for match in matches})
    return [line for test, exponent in found for line in notice(test, exponent, folder)]
