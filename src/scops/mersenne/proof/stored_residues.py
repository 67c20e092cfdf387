"""The residues that a PRP test keeps for its proof.

Each file has PRPLL's layout, so that the two programs can share gigabytes of them through hard links. The folder's
`index` carries the version. A residue is written before any check has covered it: work that is done again replaces it.
Residues are given up only for a disk that stays full. After any other error the test waits, or ends with all intact.
"""

import bisect
import contextlib
import fnmatch
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from gmpy2 import mpz

from scops.base import job, store
from scops.base.errors import DamagedFile, StorageError
from scops.base.job import JobContext
from scops.base.progress import amount
from scops.base.store import DiskFull, Format, Inaccessible, Record
from scops.mersenne.numbers import word_files
from scops.mersenne.proof import points as proof_points
from scops.mersenne.proof import storage
from scops.mersenne.proof.storage import ResidueStorage

INDEX = Format("proof-residues", 1)
_SPARE_RESIDUES = 16  # room for the checkpoints, in both programs' formats
_DISK_BLOCK = 4096
_FULL_SECONDS = 60.0  # for which a disk must stay full before residues are given up
_USUAL_STORAGE = ResidueStorage()


class ProofResidues:
    """One test's folder of residues. Nothing is kept before `plan`. `power` only ever falls, and 0 means no proof."""

    def __init__(self, folder: Path, exponent: int, context: JobContext) -> None:
        self.folder, self.power = folder, 0
        self._home, self._storage = folder, _USUAL_STORAGE
        self.file_bytes = word_files.CRC_BYTES + word_files.word_bytes(exponent)
        self.on_drop: Callable[[int], None] = lambda iteration: None  # for whoever has given a residue a second name
        self._exponent, self._context = exponent, context
        self._points: list[int] = []
        self._thread = ThreadPoolExecutor(1)
        self._writing: tuple[int, Future[list[bytes] | None]] | None = None  # gives what it could not write

    def path(self, iteration: int) -> Path:
        return self.folder / str(iteration)

    def stored(self) -> set[int]:
        """The iterations whose files have the right size. Checksums are left until the residues are used."""
        return whole_files(self.folder, self.file_bytes)

    def open(self, wanted: int | None, chosen: ResidueStorage = _USUAL_STORAGE) -> int:
        """Returns the power to aim for: if none is wanted, the one that the test has had so far, or 0.

        Raises StorageError if the folder cannot be read, or a later release wrote it.
        """
        self._storage = chosen
        if wanted != 0:
            self.folder = storage.settle(self._home, chosen.folder)
        index, begun = self.folder / "index", 0
        store.remove_partial_files(self.folder)
        with contextlib.suppress(DamagedFile):
            begun = INDEX.read(index).fields["power"] if store.status(index) else 0
        if wanted and wanted != begun:
            with contextlib.suppress(DiskFull):  # `plan` tells of it
                INDEX.write(index, Record({"exponent": self._exponent, "power": wanted}))
        return begun if wanted is None else wanted

    def plan(self, wanted: int, iteration: int, sharers: int) -> None:
        """Takes the highest power up to `wanted` that a test at `iteration` can still reach, and the disk can hold.

        `sharers` tests share the disk. A test that has residues keeps them all until the disk is really full.
        """
        stored = self.stored()
        self._set_power(wanted)
        if (highest := proof_points.highest_power(self._exponent)) < wanted:
            self.lower(highest, f"M{self._exponent} is too small for a proof of power {wanted}")
        if self._storage.limit is not None:
            self._keep_to_limit(self._storage.limit)
            stored = self.stored()
        if lost := [point for point in self._points if point <= iteration and point not in stored]:
            more = f" and {len(lost) - 1:,} more are" if lost[1:] else " is"
            self.lower(self._power_without(lost), f"the proof residue {self.path(lost[0])}{more} missing")
        if stored and not self._is_full():
            return
        room, need = self._room(sharers), self._need(self.power, stored)
        if self.power and need > room and (fitting := self._make_room(stored, sharers)) < self.power:
            shortage = f"needs {amount(need)} more on the disk, which has {amount(room)} for it"
            self.lower(fitting, f"a proof of power {self.power} {shortage}")

    def lower(self, power: int, reason: str) -> None:
        self._set_power(power)
        outcome = f"the proof's power is lowered to {power}" if power else "this test will have no proof"
        self._context.reporter.notice(f"warning: {reason}: {outcome}")

    def due(self, after: int, up_to: int) -> list[int]:
        points = self._points
        return points[bisect.bisect_right(points, after) : bisect.bisect_right(points, up_to)]

    def keep(self, iteration: int, value: Callable[[], mpz]) -> None:
        """Returns at once, unless the last one is still to be written. Raises StorageError."""
        self.flush(up_to=self._exponent)
        self._writing = iteration, self._thread.submit(self._try_to_write, iteration, value)

    def flush(self, up_to: int) -> None:
        """Returns once the residues up to that iteration are on the disk, or given up. Raises StorageError."""
        if self._writing and self._writing[0] <= up_to:
            iteration, writing = self._writing
            if parts := writing.result():
                self._write_patiently(iteration, parts)
            self._writing = None

    def abandon(self) -> None:
        """Lets the write that is under way end. No checkpoint depends on it yet, so it does not matter how."""
        if self._writing:
            self._writing[1].exception()
            self._writing = None

    def read(self, iterations: Sequence[int]) -> Iterator[mpz]:
        """Reads one ahead, so that the disk and the device work together.

        Raises DamagedFile for a residue that is lost, and Inaccessible for one that may be intact.
        """
        ahead = self._thread.submit(self._read, iterations[0])
        for iteration, following in zip(iterations, [*iterations[1:], None], strict=True):
            try:
                value = ahead.result()
            except StorageError:  # also for damage, which may lie in the reading and not in the file
                value = self._read_patiently(iteration)
            if following is not None:
                ahead = self._thread.submit(self._read, following)
            yield value

    def discard(self) -> None:
        folders = [self._home]
        with contextlib.suppress(StorageError):
            folders.insert(0, storage.place_of(self._home))
        for folder in dict.fromkeys(folders):
            with contextlib.suppress(OSError):
                store.retrying(partial(shutil.rmtree, folder))
            shutil.rmtree(folder, ignore_errors=True)  # all but what cannot be removed

    def _keep_to_limit(self, limit: int) -> None:
        """Lowers the power to fit beside what other tests hold or have reserved, and reserves that much."""
        others = sum(
            max(_size_of(folder), _reserved_in(folder)) for folder in self._siblings() if folder != self.folder
        )
        share, asked = min(limit // self._storage.sharers, limit - others), self.power
        fitting = next((power for power in range(asked, 0, -1) if self.file_bytes << power <= share), 0)
        if fitting < asked:
            shortage = f"needs {amount(self.file_bytes << asked)}, and residue_limit leaves {amount(max(0, share))}"
            self.lower(fitting, f"a proof of power {asked} {shortage}")
            self._drop_above(fitting)
        with contextlib.suppress(DiskFull):
            fields = {"exponent": self._exponent, "power": asked, "reserved": fitting and self.file_bytes << fitting}
            INDEX.write(self.folder / "index", Record(fields))

    def _siblings(self) -> list[Path]:
        names = fnmatch.filter(store.names(self.folder.parent), f"M*{storage.ENDING}")
        return [*map(self.folder.with_name, names)]

    def _set_power(self, power: int) -> None:
        self.power, self._points = power, sorted(proof_points.points(self._exponent, power))

    def _power_without(self, lost: Sequence[int]) -> int:
        levels = proof_points.levels(self._exponent, self.power)
        return next(power for power, level in enumerate(levels) if set(level).intersection(lost))

    def _make_room(self, stored: set[int], sharers: int) -> int:
        """Gives up the residues of one power after another, if that can save the rest. Returns the power that fits."""
        if self._need(1, stored) <= self._room(sharers) + len(stored) * _on_disk(self.file_bytes):
            for power in range(self.power, 0, -1):
                self._drop_above(power)
                if self._need(power, stored) <= self._room(sharers):
                    return power
        return 0

    def _drop_above(self, power: int) -> None:
        for point in self.stored() - proof_points.points(self._exponent, power):
            self.on_drop(point)
            store.remove(self.path(point))

    def _need(self, power: int, stored: set[int]) -> int:
        files = len(proof_points.points(self._exponent, power) - stored) + power + 1 + _SPARE_RESIDUES
        return files * _on_disk(self.file_bytes)

    def _room(self, sharers: int) -> int:
        """Each test may fill an equal share of what is free or already holds residues."""
        free = store.free_bytes(self.folder)
        if sharers == 1:
            return free
        held = {folder: _size_of(folder) for folder in self._siblings()}
        return max(0, min(free, (free + sum(held.values())) // sharers - held.get(self.folder, 0)))

    def _is_full(self) -> bool:
        """Whether not even the checkpoints have room."""
        return store.free_bytes(self.folder) < _SPARE_RESIDUES * _on_disk(self.file_bytes)

    def _try_to_write(self, iteration: int, value: Callable[[], mpz]) -> list[bytes] | None:
        """Runs in the other thread. Returns the file's content if it could not be written."""
        parts = word_files.encode(value(), self._exponent)
        try:
            if iteration in self._points:
                store.write_atomically(self.path(iteration), parts)
        except StorageError:
            return parts
        return None

    def _write_patiently(self, iteration: int, parts: list[bytes]) -> None:
        """On a disk that stays full, the residues of the highest power make room for the rest."""
        while iteration in self._points:
            try:
                self._context.wait_for_disk(
                    partial(store.write_atomically, self.path(iteration), parts), self._patience
                )
                return
            except DiskFull as error:
                if self._context.stop.status is not None:  # which cut the wait short
                    raise
                self.lower(self.power - 1, str(error))
                self._drop_above(self.power)

    def _patience(self, error: Inaccessible) -> float:
        """A disk that claims to be full while it shows free space may have reached a quota, or be in error."""
        with contextlib.suppress(Inaccessible):
            if isinstance(error, DiskFull) and self._is_full():
                return _FULL_SECONDS
        return job.OUTAGE_SECONDS

    def _read_patiently(self, iteration: int) -> mpz:
        try:
            return self._context.wait_for_disk(partial(self._read, iteration))
        except Inaccessible as error:
            raise type(error)(
                f"{error}. The test and its residues are kept, and the same command builds the proof. "
                "If that file is lost for good, delete it, and the proof gets a lower power"
            ) from error

    def _read(self, iteration: int) -> mpz:
        path = self.path(iteration)
        if (content := store.read_bytes(path)) is None:
            if not store.status(self.folder.parent):  # the disk has been unplugged, or the share unmounted
                raise store.PassingError(f"cannot read {path}: {self.folder.parent} is gone")
            raise DamagedFile(f"the proof residue {path} is missing")
        try:
            value = word_files.decode(content, self._exponent)
        except DamagedFile as error:
            raise DamagedFile(f"the proof residue {path} {error}") from None
        if value == 0:
            raise DamagedFile(f"the proof residue {path} is zero")
        return value


def whole_files(folder: Path, size: int) -> set[int]:
    """The iterations for which a folder of either program has a file of that size."""
    return {int(name) for name, nbytes in _sizes(folder) if name.isascii() and name.isdigit() and nbytes == size}


def bytes_kept(home: Path) -> int:
    """The size of a test's residues, wherever they are. Raises StorageError."""
    return _size_of(storage.place_of(home))


def _reserved_in(folder: Path) -> int:
    with contextlib.suppress(StorageError):
        return int(INDEX.read(folder / "index").fields.get("reserved", 0))
    return 0


def _on_disk(nbytes: int) -> int:
    return -(-nbytes // _DISK_BLOCK) * _DISK_BLOCK


def _size_of(folder: Path) -> int:
    return sum(nbytes for _, nbytes in _sizes(folder))


def _sizes(folder: Path) -> Iterator[tuple[str, int]]:
    for name in store.names(folder):
        if status := store.status(folder / name):  # another test's file may go meanwhile
            yield name, status.st_size
