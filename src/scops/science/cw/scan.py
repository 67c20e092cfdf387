"""Takes templates through a method and into the top list, as a search that runs in pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.runtime.device import Device
from scops.runtime.memory.array import Array
from scops.science.cw.barycentring import Barycentring
from scops.science.cw.demodulation import Demodulation
from scops.science.cw.grid import CELL
from scops.science.cw.observation import Whitened
from scops.science.cw.programs import padded
from scops.science.cw.resampling import Resampling, choose_slicing
from scops.science.cw.setting import Setting
from scops.science.cw.top import LEADER, Leaders, TopList
from scops.science.workers import TopRecords

_BATCHES_AHEAD = 16  # between two markers: enough that a late waking never leaves a card idle


class TwoFMethod(Protocol):
    """A method of computing 2F. Its functions only queue work."""

    name: str
    terms: Array  # [spin-downs of a batch][term][frequencies of a slice]. A template's terms add up to its statistic.

    def aim(self, view: int) -> None:
        """Turns to a point of the sky and an f2."""

    def prepare(self, frequencies: range) -> None:
        """Turns to a slice."""

    def compute(self, spindowns: range) -> None:
        """Fills `terms` for a batch."""


@dataclass(frozen=True)
class CwStage:
    """A `PiecewiseSearch` of workers.py. A row has every frequency, for one spin-down, f2 and point of the sky."""

    setting: Setting
    data: Whitened
    method: str
    left_out: str | None = None  # a detector whose SFTs have no weight

    unit, grain = "rows", 16  # resampling a slice costs as much as a few rows

    @classmethod
    def of(cls, setting: Setting, data: Whitened, method: str | None, device: Device) -> "CwStage":
        """Chooses the method. A point of an FFT costs about as much as one SFT of one template in demodulation."""
        if not method:
            slicing = choose_slicing(setting.observation(data, 0), setting.grid, device.limits)
            work = setting.grid.templates * sum(map(len, setting.segments))
            method = Resampling.name if slicing and slicing.points < work else Demodulation.name
        return cls(setting, data, method)

    def without(self, detector: str) -> "CwStage":
        weights = np.where(self.setting.times.detectors == detector, 0, self.data.weights)
        return replace(self, data=replace(self.data, weights=weights), left_out=detector)

    def within(self, low: float, high: float) -> "CwStage":
        """Only the templates whose frequencies lie between these."""
        grid = self.setting.grid
        return replace(self, setting=replace(self.setting, grid=replace(grid, f0=grid.f0.within(low, high))))

    @property
    def size(self) -> int:
        return self.setting.rows

    def open(self, devices: Sequence[Device], reporter: Reporter, stop: Stop) -> "Scan":
        return Scan(devices[0], self)

    def empty(self) -> TopRecords:
        return np.zeros(padded(self.setting.grid.f0.count, CELL) // CELL, LEADER)

    def merged(self, first: TopRecords, second: TopRecords) -> TopRecords:
        is_tie = (second["two_f"] == first["two_f"]) & (second["label"] < first["label"])
        return np.where((second["two_f"] > first["two_f"]) | is_tie, second, first)

    def floors(self, top: TopRecords) -> Sequence[float]:
        return ()


class Scan:
    """A stage on one device."""

    def __init__(self, device: Device, stage: CwStage) -> None:
        self.device, self.grid, self._stage, self._view = device, stage.setting.grid, stage, -1
        setting, observation = stage.setting, stage.setting.observation(stage.data, 0)
        barycentring = Barycentring(device, observation, setting.motion, setting.sky.directions, setting.f2)
        self.method: TwoFMethod
        if stage.method == Demodulation.name:
            self.method = Demodulation(device, observation, self.grid, barycentring)
        elif slicing := choose_slicing(observation, self.grid, device.limits):
            self.method = Resampling(device, observation, self.grid, barycentring, slicing)
        else:
            raise InputError(
                f"resampling needs longer FFTs than scops or the memory of {device} allows: "
                "narrow --f1, use more --segments, or give --method demodulation"
            )
        self.top = TopList(device, self.grid, self.method.terms)

    def queue(self, rows: range | None = None) -> Iterator[None]:
        """Queues a batch at each step, by default for all rows. The top list counts rows from the first of these."""
        grid, (batch, _, width), stage = self.grid, self.method.terms.shape, self._stage
        rows, count = rows or range(stage.size), grid.f1.count
        for view in range(rows.start // count, (rows.stop - 1) // count + 1):
            if view != self._view:
                self.method.aim(view)
                self._view = view
            own = range(max(rows.start - view * count, 0), min(rows.stop - view * count, count))
            for frequencies in grid.f0.parts(width):
                self.method.prepare(frequencies)
                for first in own[::batch]:
                    self.method.compute(spindowns := range(first, min(first + batch, own.stop)))
                    self.top.offer(frequencies, view * count + first - rows.start, len(spindowns))
                    yield
                self.top.close(frequencies)

    def run(self, piece: range, floors: Sequence[float], stop: Stop) -> TopRecords:
        ahead, marker = 1 if self.device.limits.is_cpu else _BATCHES_AHEAD, self.device.mark(timed=False)
        for queued, _ in enumerate(self.queue(piece), 1):
            if queued % ahead == 0:
                latest = self.device.mark(timed=False)
                marker.wait()
                marker = latest
                stop.check()
        return self.top.take(piece.start).records()

    def leaders(self) -> Leaders:
        """Runs the whole search as one piece."""
        return Leaders.of(self.grid, self.run(range(self._stage.size), (), Stop()))
