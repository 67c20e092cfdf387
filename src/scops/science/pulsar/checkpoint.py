"""How far a search has come, and the file that keeps it. Its name tells the photons and the grid."""

import contextlib
import hashlib
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np

from scops.base.errors import DamagedFile
from scops.base.job import CheckpointDir
from scops.base.progress import Reporter
from scops.base.store import Format, Record
from scops.science.pulsar.grid import Grid, Ranges
from scops.science.pulsar.peaks import PEAK, Peaks, highest

FORMAT = Format("pulsar-checkpoint", 1)
_SAME_GRID = 1e-8


@dataclass(frozen=True)
class Standing:
    done: int  # trials
    peaks: Peaks


class Checkpoint:
    """Use it inside `files.reserved()`."""

    def __init__(self, folder: Path, origin: str, ranges: Ranges, grid: Grid, reporter: Reporter) -> None:
        asked = " ".join(float(number + 0.0).hex() for number in (*ranges.f0, *ranges.f1, ranges.window))
        self._search, self._grid = hashlib.sha256(f"{origin} {asked}".encode()).hexdigest(), grid
        self.files = CheckpointDir(folder, f"pulsar-{self._search[:16]}", "running this search", reporter)
        self.path = self.files.path(".ckpt")

    def load(self) -> Standing:
        """A damaged file is named, kept aside, and counts as none."""
        return self.files.load(self.path, FORMAT, self._decode, ", and the search starts again") or Standing(
            0, highest()
        )

    def save(self, standing: Standing) -> None:
        """Raises StorageError."""
        fields = {"search": self._search, "grid": asdict(self._grid), "done": standing.done}
        FORMAT.write(self.path, Record(fields, {"peaks": standing.peaks.tobytes()}))

    def _decode(self, record: Record) -> Standing:
        fields = record.fields
        with contextlib.suppress(KeyError, TypeError, ValueError):
            standing = Standing(int(fields["done"]), np.frombuffer(record.blobs["peaks"], PEAK))
            # The span, and so the grid's last digits, may change with the ephemeris library.
            is_same = np.allclose(astuple(Grid(**fields["grid"])), astuple(self._grid), _SAME_GRID, 1e-22)
            if fields["search"] == self._search and is_same and 0 <= standing.done <= self._grid.trials:
                return standing
        raise DamagedFile(f"{self.path} holds another search than its name says, or a part of it is missing")
