"""The residues that a PRP test keeps for its proof.

Each file has PRPLL's layout, so that the two programs can share gigabytes of them through hard links. The folder's
`index` carries the version. A residue is written before any check has covered it: work that is done again replaces it.
"""

import bisect
import contextlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from gmpy2 import mpz

from scops.base.errors import DamagedFile, StorageError
from scops.base.progress import Reporter, amount
from scops.base.store import Format, Record, free_bytes, remove, remove_partial_files, write_atomically
from scops.mersenne import proof_points, word_files

INDEX = Format("proof-residues", 1)
_SPARE_RESIDUES = 16  # room for the checkpoints, in both programs' formats
_DISK_BLOCK = 4096


class ProofResidues:
    """It keeps nothing until `plan` is called. `power` only ever falls, and 0 means no proof."""

    def __init__(self, folder: Path, exponent: int, reporter: Reporter) -> None:
        self.folder, self.power = folder, 0
        self.file_bytes = word_files.CRC_BYTES + word_files.word_bytes(exponent)
        self.on_drop: Callable[[int], None] = lambda iteration: None  # for whoever has given a residue a second name
        self._exponent, self._reporter = exponent, reporter
        self._points: list[int] = []
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def path(self, iteration: int) -> Path:
        return self.folder / str(iteration)

    def stored(self) -> set[int]:
        """Of the right size. Checksums are left until the residues are used."""
        return whole_files(self.folder, self.file_bytes)

    def open(self, wanted: int | None) -> int:
        """Returns the power to aim for: if none is wanted, the one that the test has had so far, or 0.

        Raises StorageError if a later release wrote the folder.
        """
        index, begun = self.folder / "index", 0
        remove_partial_files(self.folder)
        with contextlib.suppress(DamagedFile):
            begun = INDEX.read(index).fields["power"] if index.exists() else 0
        if wanted and wanted != begun:
            with contextlib.suppress(StorageError):  # a full disk, of which `plan` tells
                INDEX.write(index, Record({"exponent": self._exponent, "power": wanted}))
        return begun if wanted is None else wanted

    def plan(self, wanted: int, iteration: int, sharers: int) -> None:
        """Takes the highest power up to `wanted` that a test at `iteration` can still reach, and the disk can hold.

        So many tests share the disk.
        """
        stored = self.stored()
        self._set_power(wanted)
        if (highest := proof_points.highest_power(self._exponent)) < wanted:
            self.lower(highest, f"M{self._exponent} is too small for a proof of power {wanted}")
        if lost := [point for point in self._points if point <= iteration and point not in stored]:
            more = f" and {len(lost) - 1:,} more are" if lost[1:] else " is"
            self.lower(self._power_without(lost), f"the proof residue {self.path(lost[0])}{more} missing")
        room, need = self._room(sharers), self._need(self.power, stored)
        if self.power and need > room and (fitting := self._make_room(stored, sharers)) < self.power:
            shortage = f"needs {amount(need)} more on the disk, which has {amount(room)} for it"
            self.lower(fitting, f"a proof of power {self.power} {shortage}")

    def lower(self, power: int, reason: str) -> None:
        self._set_power(power)
        outcome = f"the proof's power is lowered to {power}" if power else "this test will have no proof"
        self._reporter.notice(f"warning: {reason}: {outcome}")

    def due(self, after: int, up_to: int) -> list[int]:
        points = self._points
        return points[bisect.bisect_right(points, after) : bisect.bisect_right(points, up_to)]

    def keep(self, iteration: int, value: Callable[[], mpz]) -> None:
        """Returns at once, unless the last one is still being written."""
        self.flush()
        self._writing = self._thread.submit(self._write, iteration, value)

    def flush(self) -> None:
        if self._writing:
            self._writing.result()

    def read(self, iterations: Sequence[int]) -> Iterator[mpz]:
        """Reads one ahead, so that the disk and the device work together. Raises StorageError."""
        ahead = self._thread.submit(self._read, iterations[0])
        for following in iterations[1:]:
            value = ahead.result()
            ahead = self._thread.submit(self._read, following)
            yield value
        yield ahead.result()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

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
            remove(self.path(point))

    def _need(self, power: int, stored: set[int]) -> int:
        files = len(proof_points.points(self._exponent, power) - stored) + power + 1 + _SPARE_RESIDUES
        return files * _on_disk(self.file_bytes)

    def _room(self, sharers: int) -> int:
        """Each test may fill an equal share of what is free or already holds residues."""
        free = free_bytes(self.folder)
        if sharers == 1:
            return free
        held = {folder: _size_of(folder) for folder in self.folder.parent.glob("M*-prp-proof")}
        return max(0, min(free, (free + sum(held.values())) // sharers - held.get(self.folder, 0)))

    def _write(self, iteration: int, value: Callable[[], mpz]) -> None:
        """On a full disk, the residues of the highest power make room for the rest and for the checkpoints."""
        parts = word_files.encode(value(), self._exponent)
        remove(self.path(iteration))  # it may be from work that then failed its check
        while iteration in self._points:
            try:
                return write_atomically(self.path(iteration), parts)
            except StorageError as error:
                self.lower(self.power - 1, str(error))
                self._drop_above(self.power)
        return None

    def _read(self, iteration: int) -> mpz:
        path = self.path(iteration)
        try:
            value = word_files.decode(path.read_bytes(), self._exponent)
        except FileNotFoundError:
            raise DamagedFile(f"the proof residue {path} is missing") from None
        except OSError as error:
            raise StorageError(f"cannot read {path}: {error.strerror}") from error
        except DamagedFile as error:
            raise DamagedFile(f"the proof residue {path} {error}") from None
        if value == 0:
            raise DamagedFile(f"the proof residue {path} is zero")
        return value


def whole_files(folder: Path, size: int) -> set[int]:
    """The iterations for which a folder of either program has a file of that size."""
    return {int(name) for name, nbytes in _sizes(folder) if name.isascii() and name.isdigit() and nbytes == size}


def _on_disk(nbytes: int) -> int:
    return -(-nbytes // _DISK_BLOCK) * _DISK_BLOCK


def _size_of(folder: Path) -> int:
    return sum(nbytes for _, nbytes in _sizes(folder))


def _sizes(folder: Path) -> Iterator[tuple[str, int]]:
    for path in folder.glob("*"):
        with contextlib.suppress(OSError):  # another test's file may go meanwhile
            yield path.name, path.stat().st_size
