"""The first stage on a device: S over a grid, from pairs of photons, and the list of its highest peaks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import CheckFailed
from scops.fft.large.plan import FftPlan, shortlist
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.science.pulsar.grid import Ranges, SpinGrid
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.sweep import Outputs, SkyPoints, Sweep, batch_for

PEAK = np.dtype([("s", "<f4"), ("step", "<u4"), ("bin", "<u8")])  # bins count on through the points of the sky
Peaks = NDArray[np.void]

KEPT = 1 << 13  # before neighbours are merged, so that the list does not depend on where a search was interrupted
_LEAST_REACH = 4
_NARROW = 128  # points of a band that may have no positive value
_TOLERANCE, _RELATIVE_TOLERANCE = 0.05, 1e-3  # of S: the last of 2^24 steps has phases that move it by 0.01


def plans(length: int, limits: Limits) -> list[FftPlan]:
    """The FFT plans for a grid of this length. Raises InputError."""
    return shortlist(length // 2, limits, batch_for(length // 2, 1, limits), natural_ends=False)


class Trials:
    def __init__(
        self,
        device: Device,
        plan: FftPlan,
        pairs: Pairs,
        grid: SpinGrid,
        ranges: Ranges | None = None,
        sky: SkyPoints | None = None,
    ) -> None:
        """Without `ranges`, every bin of the grid counts."""
        self.pairs, self.grid, self._shifts = pairs, grid, None if sky is None else sky.shifts
        self._lowest_bin, above = grid.overhang(ranges) if ranges else (0, 0)
        outputs = Outputs(2, grid.width // 4, grid.width // 2, (self._lowest_bin // 2, above // 2))
        self.sweep = Sweep(device, plan, pairs.bins(grid), outputs, grid.steps, grid.trials, sky)
        self.sweep.aim(pairs.terms(grid))

    def run(self, first: int, count: int, floor: float = 0.0) -> Peaks:
        """The highest peaks above the floor, and always the very highest, of up to `sweep.capacity` trials."""
        self.sweep.start(first, count)
        return self.listed(self.sweep.peaks(count), first, floor)

    def listed(self, tiles: NDArray[np.void], first: int, floor: float) -> Peaks:
        """As `run`, from the sweep's peaks of the trials from `first` on."""
        tiles = tiles.ravel()
        values = tiles["value"]
        chosen = np.flatnonzero(values > floor)
        if chosen.size > KEPT:
            chosen = chosen[np.argpartition(values[chosen], -KEPT)[-KEPT:]]
        elif not chosen.size:
            chosen = np.array([values.argmax()])
        peaks = np.empty(chosen.size, PEAK)
        points, trials = self.sweep.numbers.places(first + chosen // self.sweep.plan.groups)
        bands, peaks["step"] = np.divmod(points * self.grid.trials + trials, self.grid.steps)
        peaks["s"] = values[chosen]
        places = np.where(values[chosen] == 0, 0, tiles["place"][chosen])  # a tile with no positive value has no place
        peaks["bin"] = bands * self.grid.width + np.where(bands % self.grid.bands, 0, self._lowest_bin) + places
        return highest(peaks)

    def verify(self, peaks: Peaks) -> None:
        """Sums each peak again on the host. Raises CheckFailed."""
        for found, step, place in peaks.tolist():
            point, frequency_bin = divmod(place, self.grid.bands * self.grid.width)
            if found == 0 and len(self.sweep.counted(frequency_bin // self.grid.width)) < _NARROW:
                continue
            shift = None if self._shifts is None else self._shifts[point]
            expected = self.pairs.statistic(self.grid, frequency_bin, step, shift)
            if found == 0 or not abs(found - expected) <= _TOLERANCE + _RELATIVE_TOLERANCE * expected:
                raise CheckFailed(
                    f"{self.sweep.device} gave S = {found:.3f} at {self.grid.spin(frequency_bin, step).f0:.7f} Hz, "
                    f"where it is {expected:.3f}. Check its cooling and overclock, or try another --api"
                )

    def self_test(self) -> None:
        """Checks high and low peaks of the last trial, whose phases are the least exact. Raises CheckFailed."""
        peaks = self.run(self.sweep.numbers.count - 1, 1)
        self.verify(peaks[np.unique(np.linspace(0, peaks.size - 1, 4).astype(int))])


def highest(*lists: Peaks) -> Peaks:
    """The KEPT highest peaks of the lists, the best first."""
    peaks = np.concatenate([np.empty(0, PEAK), *lists])
    return np.asarray(peaks[np.lexsort((peaks["step"], peaks["bin"], -peaks["s"]))[:KEPT]])


def distinct(peaks: Peaks, grid: SpinGrid, doppler: float) -> Iterator[tuple[float, int, int, int]]:
    """S, the step, the bin and the point of the sky, for each peak that is no flank of a better one.

    Flanks fall as 1 / distance, so they reach S bins or steps. At other points, they lie up to `doppler` Hz further.
    """
    points, bins = np.divmod(peaks["bin"].astype(np.int64), grid.bands * grid.width)
    steps, left = peaks["step"].astype(np.int64), np.arange(peaks.size)
    while left.size:
        s = float(peaks["s"][best := left[0]])
        yield s, int(steps[best]), int(bins[best]), int(points[best])
        distances = np.maximum(np.abs(bins[left] - bins[best]), np.abs(steps[left] - steps[best]))
        left = left[distances > max(_LEAST_REACH, s) + 2 * grid.window * doppler]
