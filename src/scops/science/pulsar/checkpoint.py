"""How far a search has come, and the file that keeps it. Its name tells the photons and the grid."""

import hashlib
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np

from scops.base.progress import Reporter
from scops.base.store import Format, Record
from scops.science.pulsar.grid import Ranges, SpinGrid
from scops.science.pulsar.trials import PEAK, Peaks, highest
from scops.science.search_files import SearchFiles

FORMAT = Format("pulsar-checkpoint", 1)
_SAME_GRID = 1e-8


@dataclass(frozen=True)
class SearchState:
    done: int  # trials
    peaks: Peaks


class PulsarCheckpoint:
    """The file of one box of spins. Use it inside `files.reserved()`."""

    def __init__(self, folder: Path, origin: str, ranges: Ranges, grid: SpinGrid, reporter: Reporter) -> None:
        asked = " ".join(float(number + 0.0).hex() for number in (*ranges.f0, *ranges.f1, ranges.window))
        self._search, self._grid = hashlib.sha256(f"{origin} {asked}".encode()).hexdigest(), grid
        self.files = SearchFiles(folder, f"pulsar-{self._search[:16]}", reporter)
        self.path = self.files.checkpoint

    def load(self) -> SearchState:
        return self.files.saved_state(FORMAT, self._decode) or SearchState(0, highest())

    def save(self, state: SearchState) -> None:
        """Raises StorageError."""
        fields = {"search": self._search, "grid": asdict(self._grid), "done": state.done}
        FORMAT.write(self.path, Record(fields, {"peaks": state.peaks.tobytes()}))

    def _decode(self, record: Record) -> SearchState | None:
        fields = record.fields
        state = SearchState(int(fields["done"]), np.frombuffer(record.blobs["peaks"], PEAK))
        # The span, and so the grid's last digits, may change with the ephemeris library.
        is_same = np.allclose(astuple(SpinGrid(**fields["grid"])), astuple(self._grid), _SAME_GRID, 1e-22)
        return state if fields["search"] == self._search and is_same and 0 <= state.done <= self._grid.trials else None
