"""How far a search has come, and the file that keeps it. Its name tells the photons and the grid."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from scops.base.errors import DamagedFile
from scops.base.locks import exclusive
from scops.base.progress import Reporter
from scops.base.store import Format, Record, remove_partial_files, set_aside
from scops.science.pulsar.grid import Grid, Ranges
from scops.science.pulsar.peaks import PEAK, Peaks, highest

FORMAT = Format("pulsar-checkpoint", 1)


@dataclass(frozen=True)
class Standing:
    grid: Grid
    done: int  # trials
    peaks: Peaks


class Checkpoint:
    """Use it inside `reserved()`."""

    def __init__(self, folder: Path, origin: str, ranges: Ranges, reporter: Reporter) -> None:
        asked = " ".join(float(number + 0.0).hex() for number in (*ranges.f0, *ranges.f1, ranges.window))
        self._search, self._reporter = hashlib.sha256(f"{origin} {asked}".encode()).hexdigest(), reporter
        self.path = folder / f"pulsar-{self._search[:16]}.ckpt"

    @contextlib.contextmanager
    def reserved(self) -> Iterator[None]:
        folder = self.path.parent
        taken = f"another scops runs this search in {folder}: wait for it, or choose another --dir"
        with exclusive(self.path.with_suffix(".lock"), taken):
            remove_partial_files(folder, f"{self.path.name}.*")
            yield

    def load(self, grid: Grid) -> Standing:
        """A search keeps the grid that it began with. A damaged file is named, kept aside, and counts as none."""
        try:
            if self.path.exists():
                return self._decode(FORMAT.read(self.path))
        except DamagedFile as error:
            aside = set_aside(self.path, error)
            self._reporter.notice(f"{error}. It is kept as {aside.name}, and the search starts again")
        return Standing(grid, 0, highest())

    def save(self, standing: Standing) -> None:
        """Raises StorageError."""
        fields = {"search": self._search, "grid": asdict(standing.grid), "done": standing.done}
        FORMAT.write(self.path, Record(fields, {"peaks": standing.peaks.tobytes()}))

    def _decode(self, record: Record) -> Standing:
        fields = record.fields
        with contextlib.suppress(KeyError, TypeError, ValueError):
            standing = Standing(Grid(**fields["grid"]), int(fields["done"]), np.frombuffer(record.blobs["peaks"], PEAK))
            if fields["search"] == self._search and 0 <= standing.done <= standing.grid.trials:
                return standing
        raise DamagedFile(f"{self.path} holds another search than its name says, or a part of it is missing")
