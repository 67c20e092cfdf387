"""How far the levels of one exponent have come, and the file that keeps it.

Each level has its own entry, so a run over another range, or on another device, takes up whatever it can use.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scops.base.errors import DamagedFile
from scops.base.job import CheckpointDir
from scops.base.progress import Reporter
from scops.base.store import Format, Record, remove
from scops.mersenne.numbers import factors
from scops.mersenne.numbers.exponents import file_stem
from scops.mersenne.tf.classes import LARGEST_BITS, Level

CHECKPOINT = Format("tf-checkpoint", 1)
RESULT = Format("tf-result", 1)


@dataclass
class LevelState:
    """How far the search of one level has come."""

    left: set[int]  # the classes that have not been searched
    factors: set[int] = field(default_factory=set)  # primes; those of a composite hit belong to lower levels
    kernel: str = ""  # that last worked on it, and through which API
    api: str = ""
    searched_by: dict[str, set[int]] = field(default_factory=dict)  # by the device's id, in case it proves faulty


LevelStates = dict[int, LevelState]  # by the level's bits


class TfCheckpoint:
    """The one file of an exponent's levels. Use it inside `reserved()`."""

    def __init__(self, folder: Path, exponent: int, reporter: Reporter) -> None:
        self._exponent = exponent
        self._dir = CheckpointDir(folder, file_stem("tf", exponent), f"trial factoring M{exponent}", reporter)
        self.path, self.reserved = self._dir.path(".ckpt"), self._dir.reserved

    def load(self) -> LevelStates:
        """A damaged file is named and kept aside, and counts as none."""
        return self._dir.load(self.path, CHECKPOINT, self._decode, ", and its classes are searched again") or {}

    def save(self, states: LevelStates) -> None:
        if not states:
            remove(self.path)
            return
        levels = [
            {"bits": bits, "left": sorted(state.left), "factors": [*map(str, sorted(state.factors))]}
            | {"kernel": state.kernel, "api": state.api}
            | {"searched_by": {name: sorted(classes) for name, classes in state.searched_by.items()}}
            for bits, state in sorted(states.items())
        ]
        CHECKPOINT.write(self.path, Record({"exponent": self._exponent, "levels": levels}))

    def discard(self, levels: Iterable[int]) -> None:
        """Removes levels whose results are safe elsewhere."""
        states = self.load()
        if gone := states.keys() & set(levels):
            self.save({bits: state for bits, state in states.items() if bits not in gone})

    def finish(self, low: int, high: int, result: Mapping[str, Any], kept: Collection[int] = ()) -> None:
        """Replaces what was saved of the range, if anything, with the result, which then outlasts the terminal."""
        levels = set(range(low + 1, high + 1)).difference(kept)
        with self._dir.finishing():
            if levels.intersection(self.load()):
                RESULT.write(self._dir.path(f"-{low}-{high}.result"), Record(result))
                self.discard(levels)

    def _decode(self, record: Record) -> LevelStates:
        fields = record.fields
        if fields.get("exponent") != self._exponent:
            raise DamagedFile(f"{self.path} holds another exponent than its name says")
        try:
            return {level["bits"]: self._level_state(level) for level in fields["levels"]}
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DamagedFile(f"{self.path} is damaged: a part of it is missing or out of range") from error

    def _level_state(self, level: Mapping[str, Any]) -> LevelState:
        """The checksum says nothing of a factor that was wrong when it was written."""
        left, found = set(level["left"]), [int(factor) for factor in level["factors"]]
        searched_by = {name: set(classes) for name, classes in level.get("searched_by", {}).items()}
        named = left.union(*searched_by.values())
        if not 0 < level["bits"] <= LARGEST_BITS or not named.issubset(Level(self._exponent, level["bits"]).classes):
            raise ValueError
        if wrong := [factor for factor in found if not factors.divides(self._exponent, factor)]:
            raise DamagedFile(f"{self.path} holds {wrong[0]}, which is no factor of M{self._exponent}")
        primes = {prime for factor in found for prime in factors.split(self._exponent, factor)}
        return LevelState(left, primes, str(level["kernel"]), str(level["api"]), searched_by)
