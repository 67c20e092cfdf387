"""The first stage of one box of spins, as a search that runs in pieces."""

import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.base.store import Format
from scops.runtime.device import Device
from scops.science.pieces import PieceCheckpoint
from scops.science.pulsar import choice
from scops.science.pulsar.grid import Ranges, SpinGrid
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.sweep import SkyPoints, TrialNumbers
from scops.science.pulsar.trials import KEPT, Peaks, Trials, highest
from scops.science.search_files import SearchFiles

FORMAT = Format("pulsar-checkpoint", 2)
_HEAD = 10  # of the list, which no peak enters unchecked
_VISIT_SECONDS = 0.3  # between looks at the device's peaks, and at a request to stop
_CHECKING_SHARE = 0.02  # of the time, for summing peaks again on the host


@dataclass(frozen=True)
class FirstStage:
    """A `PiecewiseSearch` of workers.py."""

    pairs: Pairs
    grid: SpinGrid
    ranges: Ranges
    sky: SkyPoints | None = None

    unit, grain = "FFTs", 1

    @property
    def points(self) -> int:
        return 1 if self.sky is None else len(self.sky.shifts)

    @cached_property
    def size(self) -> int:
        return TrialNumbers(self.grid.trials, self.sky).count

    def open(self, devices: Sequence[Device], reporter: Reporter, stop: Stop) -> "TrialRunner":
        return TrialRunner(choice.ready(devices, self.pairs, self.grid, self.ranges, self.sky, reporter, stop))

    def empty(self) -> Peaks:
        return highest()

    def merged(self, first: Peaks, second: Peaks) -> Peaks:
        return highest(first, second)

    def floors(self, top: Peaks) -> tuple[float, float]:
        """The S that enters the list, and the S that enters its head."""
        return _level(top, KEPT), _level(top, _HEAD)

    def checkpoint(self, folder: Path, origin: str, reporter: Reporter) -> PieceCheckpoint:
        """Its name tells the photons, the sky and the spins."""
        ranges = self.ranges
        asked = " ".join(float(number + 0.0).hex() for number in (*ranges.f0, *ranges.f1, ranges.window))
        search = hashlib.sha256(f"{origin} {asked}".encode()).hexdigest()
        grid = asdict(self.grid) | ({} if self.sky is None else {"points": self.points, "trials": self.size})
        return PieceCheckpoint(SearchFiles(folder, f"pulsar-{search[:16]}", reporter), FORMAT, search, grid)


class TrialRunner:
    def __init__(self, trials: Trials) -> None:
        self.device, self._trials = trials.sweep.device, trials
        self._check_at, self._count = 0.0, trials.sweep.batch

    def run(self, piece: range, floors: Sequence[float], stop: Stop) -> Peaks:
        (floor, head), top = floors, highest()
        for first, tiles in self._visits(piece, stop):
            found, now = self._trials.listed(tiles, first, max(floor, _level(top, KEPT))), time.perf_counter()
            # A wrong value must not enter the head of the list, nor the checkpoint. Others are sampled.
            if now >= self._check_at or found["s"][0] > max(head, _level(top, _HEAD)):
                self._trials.verify(found[:1])
                self._check_at = now + (time.perf_counter() - now) / _CHECKING_SHARE
            top = highest(top, found[found["s"] > 0])
        return top

    def _visits(self, piece: range, stop: Stop) -> Iterator[tuple[int, NDArray[np.void]]]:
        """The first of some trials, and their tiles' peaks. The device works on the next ones meanwhile."""
        sweep, done, latest = self._trials.sweep, piece.start, None
        while done < piece.stop:
            stop.check()
            count, started = min(self._count, piece.stop - done), time.perf_counter()
            sweep.start(done, count)
            if latest:
                yield latest
            latest, done = (done, sweep.peaks(count)), done + count
            fitting = min(4 * self._count, count * _VISIT_SECONDS / (time.perf_counter() - started))
            self._count = min(sweep.capacity, math.ceil(fitting / sweep.batch) * sweep.batch)
        if latest:
            yield latest


def _level(peaks: Peaks, rank: int) -> float:
    return float(peaks["s"][rank - 1]) if peaks.size >= rank else 0.0
