"""The checkpoints of one search in one folder: docs/reference/pm1.md gives their format."""

import contextlib
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from scops.base.errors import DamagedFile
from scops.base.job import CheckpointDir
from scops.base.progress import Reporter
from scops.base.store import Format, Record, remove, replace, status
from scops.mersenne.numbers import factors, residues
from scops.mersenne.numbers.exponents import file_stem
from scops.mersenne.pm1.state import LARGEST_B2, EngineInfo, Pm1State, Pm1Task

CHECKPOINT = Format("pm1-checkpoint", 1)
RESULT = Format("pm1-result", 1)


class Pm1Checkpoints:
    """The newest state, and the one before it. Searches with another B1 have other files."""

    def __init__(self, folder: Path, task: Pm1Task, reporter: Reporter) -> None:
        self.folder, self._task = folder, task
        name = f"{file_stem('pm1', task.exponent)}-{task.b1}"
        self._dir = CheckpointDir(folder, name, "running this P-1 search", reporter)
        self.newest, self._older = self._dir.path(".ckpt"), self._dir.path("-older.ckpt")
        self.reserved = self._dir.reserved

    def load(self) -> Pm1State | None:
        """A damaged file is named and kept aside. Raises StorageError for an unreadable or newer one."""
        paths = self.newest, self._older
        return next(
            filter(None, (self._dir.load(path, CHECKPOINT, partial(self._decode, path)) for path in paths)), None
        )

    def peek(self) -> Pm1State | None:
        """Like `load`, but it changes no file, and so needs no reservation."""
        for path in filter(status, (self.newest, self._older)):
            with contextlib.suppress(DamagedFile):
                return self._decode(path, CHECKPOINT.read(path))
        return None

    def save(self, state: Pm1State) -> None:
        with contextlib.suppress(OSError):
            replace(self.newest, self._older)
        CHECKPOINT.write(self.newest, self._encode(state))

    def finish(self, result: Mapping[str, object] | None, keep_newest: bool) -> None:
        """Replaces the checkpoints with the result, if one is given, which then outlasts the terminal."""
        with self._dir.finishing():
            if result:
                RESULT.write(self._dir.path(".result"), Record(result))
            self.discard(keep_newest)

    def discard(self, keep_newest: bool = False) -> None:
        if not keep_newest or status(self.newest):  # after a failed save or a damaged file, the older is the newest
            remove(self._older)
        if not keep_newest:
            remove(self.newest)

    def _encode(self, state: Pm1State) -> Record:
        exponent = self._task.exponent
        fields = {"exponent": exponent, "b1": self._task.b1, "bits_left": state.bits_left}
        found = None if state.factors is None else [str(factor) for factor in state.factors]
        rest = {"factors": found, "b2_start": state.b2_start, "covered": state.covered, "errors": dict(state.errors)}
        numbers = {"residue": state.residue, "product": state.product}
        blobs = {name: residues.packed(n, exponent) for name, n in numbers.items() if n is not None}
        return Record(fields | rest | {"round_off": state.round_off, "goal": state.goal} | asdict(state.engine), blobs)

    def _decode(self, path: Path, record: Record) -> Pm1State:
        fields, exponent = record.fields, self._task.exponent
        if (fields.get("exponent"), fields.get("b1")) != (exponent, self._task.b1):
            raise DamagedFile(f"{path} holds another search than its name says")
        numbers = {name: residues.reduce(residues.from_bytes(blob), exponent) for name, blob in record.blobs.items()}
        try:
            state = Pm1State(
                bits_left=int(fields["bits_left"]),
                residue=numbers["residue"],
                factors=None if fields["factors"] is None else tuple(map(int, fields["factors"])),
                product=numbers["product"] if fields["covered"] else None,
                b2_start=int(fields["b2_start"]),
                covered=int(fields["covered"]),
                errors={check: int(count) for check, count in fields["errors"].items()},
                round_off=float(fields["round_off"]),
                engine=EngineInfo(fields["device"], fields["api"], fields["plan"], int(fields["words"])),
                goal=min(int(fields.get("goal", 0)), LARGEST_B2),
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DamagedFile(f"{path} is damaged: a part of it is missing") from error
        whole = all(len(blob) == residues.byte_count(exponent) for blob in record.blobs.values())
        # Only GMP's exact arithmetic, on a number whose factors are all found, can truly give zero.
        zeroed = state.engine.words and 0 in numbers.values()
        if not whole or zeroed or state.bits_left < 0 or (state.bits_left and (state.covered or state.factors)):
            raise DamagedFile(f"{path} is damaged: a part of it is zeroed or out of range")
        if not all(f.bit_length() < exponent and factors.divides(exponent, f) for f in state.factors or ()):
            raise DamagedFile(f"{path} is damaged: it lists a number that is no factor of M{exponent}")
        return state
