"""Runs trials on a device: each sums terms into bins, transforms them, and keeps the highest value of each tile.

Only the terms' phases differ between trials, so the host sorts the terms once by who will load their bins.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scops.fft.large.plan import FftPlan
from scops.fft.large.transforms import Transforms
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.science.pulsar import programs
from scops.science.pulsar.photons import Floats, fixed_point

TILE_PEAK = np.dtype([("value", np.float32), ("place", np.uint32)])
_MOST_PEAKS = 1 << 20  # between two visits of the host
# In one launch: enough to hide its cost, and little enough for the last-level cache and the watchdog.
_POINTS_FOR_A_CARD, _POINTS_FOR_A_CPU, _MOST_TERMS = 1 << 22, 1 << 19, 1 << 25
_SUMS_GROUP = 256


@dataclass(frozen=True)
class Terms:
    """In a trial, each adds amplitude exp(-2 pi i (phase + band per_band + step per_step)) to its bin.

    At a point of the sky, its phase gains the product of its lever and that point's shift.
    """

    amplitude: Floats
    phase: Floats
    per_band: Floats
    per_step: Floats
    levers: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Outputs:
    """Which points of a transform count, and how."""

    values: int  # in a point: 1, its power; or 2, its real and its imaginary part
    lead: int  # the first that counts lies so far below zero frequency
    width: int
    overhang: tuple[int, int] = (0, 0)  # points that do not count: the first band's lowest, and the last band's highest


@dataclass(frozen=True)
class SkyPoints:
    """The points of the sky at which a sweep repeats its trials."""

    shifts: Floats  # [point][3], as a SkyPatch has them
    skipped: NDArray[np.int64]  # for each, the first trials that it does without


class TrialNumbers:
    """Trials are numbered through those that one point of the sky takes, and then through the next point's."""

    def __init__(self, trials: int, sky: SkyPoints | None) -> None:
        self._trials, self._ends = trials, np.cumsum([trials] if sky is None else trials - sky.skipped)
        self.count = int(self._ends[-1])

    def places(self, numbers: NDArray[np.int64] | int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The points, and the trials of the grid."""
        points = np.asarray(self._ends[:-1].searchsorted(numbers, "right"))
        return points, self._trials + numbers - self._ends[points]


def batch_for(length: int, terms: int, limits: Limits) -> int:
    points = _POINTS_FOR_A_CPU if limits.is_cpu else _POINTS_FOR_A_CARD
    return max(1, min(points // length, _MOST_TERMS // terms))


class Sweep:
    """The device's state for `trials` trials, which are numbered `band * steps + step`, at each point of `sky`."""

    def __init__(
        self,
        device: Device,
        plan: FftPlan,
        bins: NDArray[np.int64],
        outputs: Outputs,
        steps: int,
        trials: int,
        sky: SkyPoints | None = None,
    ) -> None:
        self.device, self.plan, self._outputs, self._steps = device, plan, outputs, steps
        self._last_band = (trials - 1) // steps
        self._trials, self._shifts, self._point = trials, None if sky is None else sky.shifts, -1
        self.numbers = TrialNumbers(trials, sky)
        self.capacity = min(self.numbers.count, max(1, _MOST_PEAKS // plan.groups))
        self.batch = min(self.capacity, trials, batch_for(plan.length, bins.size, device.limits))
        self._fft = Transforms(device, plan, self.batch, programs.GATHER, programs.peak(outputs.values))
        self._sum_terms = device.build(programs.SUMS, overlapping=True)["sum_terms"]
        self._group = min(_SUMS_GROUP, device.limits.group_size)
        holders = self._fft.passes[0].holders(bins)
        self._order = np.argsort(holders, kind="stable")
        holders = holders[self._order]
        starts = np.flatnonzero(np.diff(holders, prepend=-1, append=-1))
        items, registers = np.divmod(holders[starts[:-1]], plan.points)
        masks, counts = (np.bincount(items, each, plan.length // plan.points) for each in (2.0**registers, None))
        self.slots = items.size
        self._starts = device.array(starts.astype(np.uint32))
        self._held = device.array(np.stack([masks, np.cumsum(counts) - counts], axis=1).astype(np.uint32))
        self._terms = device.empty((bins.size, 4), np.uint32)
        self._sums = device.empty((self.batch, self.slots), np.complex64)
        self._peaks = device.zeros((self.capacity, plan.groups, 2), np.uint32)

    @property
    def bytes_a_trial(self) -> int:
        """The bytes that a trial's kernels must read and write."""
        between = 2 * (len(self.plan.factors) - 1) * self.plan.length
        return self._terms.nbytes + self._starts.nbytes + self._held.nbytes + 8 * (2 * self.slots + between)

    def aim(self, terms: Terms) -> None:
        phases = [*map(fixed_point, (terms.phase, terms.per_band, terms.per_step))]
        self._terms.set(np.stack([*phases, terms.amplitude.astype(np.float32).view(np.uint32)], axis=1)[self._order])
        if self._shifts is not None and terms.levers is not None:
            self._levers = self.device.array(np.column_stack([terms.levers.view(np.uint32), phases[0]])[self._order])
            self._barycentre, self._point = self.device.build(programs.BARYCENTRE)["barycentre"], -1

    def _turn_to(self, point: int) -> None:
        if self._shifts is not None and point != self._point:
            count, self._point = self._terms.shape[0], point
            arguments = self._levers, count, *self._shifts[point].tolist(), self._terms
            self._barycentre(*arguments, global_size=count + -count % self._group, local_size=self._group)

    def counted(self, band: int) -> range:
        """The points of a band that count. A peak's place starts from the first of these."""
        below, above = self._outputs.overhang
        width = self._outputs.width
        return range(below if band == 0 else 0, width - above if band == self._last_band else width)

    def start(self, first: int, count: int) -> None:
        """Queues up to `capacity` trials."""
        items, steps = self.slots + -self.slots % self._group, self._steps
        edges = steps, self._last_band * steps, self._trials  # the trials of one launch count the same points
        done = 0
        while done < count:
            point, trial = map(int, self.numbers.places(first + done))
            self._turn_to(point)
            now = min(self.batch, count - done, *(edge - trial for edge in edges if edge > trial))
            band, step = divmod(trial, steps)
            arguments, counted = (self._starts, self._terms, self._sums, self.slots, band, step), self.counted(band)
            self._sum_terms(*arguments, steps, global_size=(items, now), local_size=(self._group, 1))
            lead = (self._outputs.lead - counted.start) % self.plan.length
            self._fft.run((self._held, self._sums, self.slots), (self._peaks, done, lead, len(counted)), now)
            done += now

    def peaks(self, count: int) -> NDArray[np.void]:
        """Waits, and gives a TILE_PEAK for each tile of the first `count` trials last started."""
        return self._peaks[:count].get().view(TILE_PEAK)[..., 0]
