"""The checkpoints of one search in one folder: docs/pm1.md gives their format."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from scops.base.errors import DamagedFile, StorageError
from scops.base.locks import exclusive
from scops.base.progress import Reporter
from scops.base.store import Format, Record, remove, remove_partial_files, replace, unused_name
from scops.mersenne import factors, residues
from scops.mersenne.checkpoints import stem
from scops.mersenne.pm1.state import State, Task, Work

CHECKPOINT = Format("pm1-checkpoint", 1)


class Files:
    """The newest state, and the one before it. Searches with another B1 have other files."""

    def __init__(self, folder: Path, task: Task, reporter: Reporter) -> None:
        self.folder, self._task, self._reporter = folder, task, reporter
        self._stem = f"{stem('pm1', task.exponent)}-{task.b1}"
        self.newest, self._older = (folder / f"{self._stem}{ending}.ckpt" for ending in ("", "-older"))
        self.result = folder / f"{self._stem}.result"

    @contextlib.contextmanager
    def reserved(self, patience: float = 0) -> Iterator[None]:
        taken = f"another scops is running this P-1 search in {self.folder}: wait for it, or choose another --dir"
        with exclusive(self.folder / f"{self._stem}.lock", taken, patience):
            remove_partial_files(self.folder, f"{self._stem}[-.]*")
            yield

    def load(self, tidy: bool = True) -> State | None:
        """With `tidy`, a damaged file is named and kept aside. Raises StorageError for an unreadable or newer one."""
        for path in filter(Path.exists, (self.newest, self._older)):
            try:
                return self._decode(path, CHECKPOINT.read(path))
            except DamagedFile as error:
                if tidy:
                    self._set_aside(path, str(error))
        return None

    def save(self, state: State) -> None:
        with contextlib.suppress(OSError):
            replace(self.newest, self._older)
        CHECKPOINT.write(self.newest, self._encode(state))

    def discard(self, keep_newest: bool = False) -> None:
        if not keep_newest or self.newest.exists():  # after a failed save or a damaged file, the older is the newest
            remove(self._older)
        if not keep_newest:
            remove(self.newest)

    def _set_aside(self, path: Path, reason: str) -> None:
        aside = unused_name(path, ".bad")
        try:
            replace(path, aside)
        except OSError as error:
            raise StorageError(f"{reason}. It cannot be renamed: {error.strerror}") from error
        self._reporter.notice(f"{reason}. It is kept as {aside.name}")

    def _encode(self, state: State) -> Record:
        exponent = self._task.exponent
        fields = {"exponent": exponent, "b1": self._task.b1, "bits_left": state.bits_left}
        found = None if state.factors is None else [str(factor) for factor in state.factors]
        rest = {"factors": found, "b2_start": state.b2_start, "covered": state.covered, "errors": dict(state.errors)}
        numbers = {"residue": state.residue, "product": state.product}
        blobs = {name: residues.packed(n, exponent) for name, n in numbers.items() if n is not None}
        return Record(fields | rest | {"round_off": state.round_off} | asdict(state.work), blobs)

    def _decode(self, path: Path, record: Record) -> State:
        fields, exponent = record.fields, self._task.exponent
        if (fields.get("exponent"), fields.get("b1")) != (exponent, self._task.b1):
            raise DamagedFile(f"{path} holds another search than its name says")
        numbers = {name: residues.reduce(residues.from_bytes(blob), exponent) for name, blob in record.blobs.items()}
        try:
            state = State(
                bits_left=int(fields["bits_left"]),
                residue=numbers["residue"],
                factors=None if fields["factors"] is None else tuple(map(int, fields["factors"])),
                product=numbers["product"] if fields["covered"] else None,
                b2_start=int(fields["b2_start"]),
                covered=int(fields["covered"]),
                errors={check: int(count) for check, count in fields["errors"].items()},
                round_off=float(fields["round_off"]),
                work=Work(fields["device"], fields["api"], fields["plan"], int(fields["words"])),
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DamagedFile(f"{path} is damaged: a part of it is missing") from error
        whole = all(len(blob) == residues.byte_count(exponent) for blob in record.blobs.values())
        # Only GMP's exact arithmetic, on a number whose factors are all found, can truly give zero.
        zeroed = state.work.words and 0 in numbers.values()
        if not whole or zeroed or state.bits_left < 0 or (state.bits_left and (state.covered or state.factors)):
            raise DamagedFile(f"{path} is damaged: a part of it is zeroed or out of range")
        if not all(f.bit_length() < exponent and factors.divides(exponent, f) for f in state.factors or ()):
            raise DamagedFile(f"{path} is damaged: it lists a number that is no factor of M{exponent}")
        return state
