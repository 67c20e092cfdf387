"""Which kind of work suits a card, and how much disk each kind needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scops.base import store
from scops.base.errors import InputError
from scops.base.progress import amount
from scops.gimps.primenet import protocol
from scops.mersenne.proof import points
from scops.runtime.limits import Limits

# The sizes of today's PRP tests, by preference. Their proofs' residues are nearly all that any work keeps on disk.
_EXPONENTS = {
    **dict.fromkeys((0, 150, 152, 154), 140_000_000),
    **dict.fromkeys((151, 155, 156), 90_000_000),
    **dict.fromkeys((160, 161), 25_000_000),
    153: 335_000_000,
}
_CHECKPOINT_BYTES = 200 * 10**6
_SMALLEST_SHARE = 1 / 32  # of the residues, for a proof of power 5 in place of 10: Prime95 makes none below that
_SMALL_UNITS, _LARGE_UNITS, _SMALL_MEMORY, _FAST_FP64 = 12, 28, 2 << 30, 1 / 8


@dataclass(frozen=True)
class Suggestion:
    kind: str
    reason: str


def suggest(limits: Limits, room: int) -> Suggestion:
    """`room` is the card's share of the free disk."""
    if limits.is_cpu:
        return Suggestion("double-check", "a processor would take too long over a first test")
    if limits.compute_units < _SMALL_UNITS or limits.memory < _SMALL_MEMORY:
        return Suggestion("tf", "a small card would take months over a test")
    if limits.compute_units < _LARGE_UNITS and limits.fp64_rate < _FAST_FP64:
        return Suggestion("double-check", "this card would take weeks over a first test")
    if room < (need := disk_bytes("first-test")):
        return Suggestion("double-check", f"a first test needs {amount(need)} of disk")
    return Suggestion("first-test", "this card is fast enough, and the disk has room")


def disk_bytes(kind: str) -> int:
    exponent = _EXPONENTS.get(protocol.preference(kind), 0)
    return _CHECKPOINT_BYTES + (exponent // 8 << points.chosen_power(None, exponent))


def check_disk(place: Path, kinds: Sequence[str], notice: Callable[[str], None]) -> None:
    """Raises InputError if not even small proofs fit, and warns if the usual ones do not."""
    free, need = store.free_bytes(place), sum(map(disk_bytes, kinds))
    lack = f"this work needs about {amount(need)} of disk, and {amount(free)} is free in {place}"
    if free < need * _SMALLEST_SHARE:
        raise InputError(f"{lack}. Make room, or choose a kind that needs less, such as --work tf")
    if free < need:
        notice(f"warning: {lack}. Proofs will have a lower power, which costs others more time to certify")
