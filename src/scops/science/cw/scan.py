"""Takes every template of a grid through a method and into the top list. Nothing comes back to the host meanwhile."""

import math
import time
from collections.abc import Iterator
from typing import Protocol

from scops.base.errors import InputError
from scops.base.progress import Progress, Reporter
from scops.runtime.array import Array
from scops.runtime.device import Device
from scops.science.cw.demodulation import Demodulation
from scops.science.cw.grid import Grid
from scops.science.cw.observation import Observation
from scops.science.cw.resampling import Resampling
from scops.science.cw.slicing import choose_slicing
from scops.science.cw.top import Leaders, TopList

METHODS = Demodulation.name, Resampling.name
_BATCHES_AHEAD = 16  # between two markers: enough that a late waking never leaves a card idle


class Method(Protocol):
    """A way to 2F. Both calls only queue work."""

    name: str
    terms: Array  # [spin-downs of a batch][term][frequencies of a slice]. A template's terms add up to its statistic.

    def prepare(self, frequencies: range) -> None:
        """Turns to a slice."""

    def compute(self, spindowns: range) -> None:
        """Fills `terms` for a batch."""


def choose_method(device: Device, observation: Observation, grid: Grid, name: str | None) -> Method:
    """A point of an FFT costs about as much as one SFT of one template does in demodulation."""
    slicing = choose_slicing(observation, grid, device.limits)
    if name == Resampling.name and not slicing:
        raise InputError(
            f"resampling needs longer FFTs than scops or the memory of {device} allows: "
            "narrow --f1, use more --segments, or leave --method out"
        )
    work = grid.templates * sum(map(len, observation.segments))
    if slicing and (name == Resampling.name or (not name and slicing.points < work)):
        return Resampling(device, observation, grid, slicing)
    return Demodulation(device, observation, grid)


class Scan:
    def __init__(self, device: Device, grid: Grid, method: Method) -> None:
        self._device, self.grid, self.method = device, grid, method
        self.top = TopList(device, grid, method.terms)

    def queue(self) -> Iterator[None]:
        """Queues a batch at each step."""
        batch, _, width = self.method.terms.shape
        for frequencies in self.grid.f0.parts(width):
            self.method.prepare(frequencies)
            for spindowns in self.grid.f1.parts(batch):
                self.method.compute(spindowns)
                self.top.offer(frequencies, spindowns)
                yield
            self.top.close(frequencies)

    def run(self, reporter: Reporter) -> Leaders:
        batch, _, width = self.method.terms.shape
        total = math.ceil(self.grid.f0.count / width) * math.ceil(self.grid.f1.count / batch)
        ahead = 1 if self._device.limits.is_cpu else _BATCHES_AHEAD
        began, earlier = time.perf_counter(), self._device.mark(timed=False)
        for queued, _ in enumerate(self.queue(), 1):
            if queued % ahead == 0:
                latest = self._device.mark(timed=False)
                earlier.wait()
                if done := queued - ahead:
                    each = (time.perf_counter() - began) / done
                    reporter.progress(Progress(done, total, each, 0, "searching", unit="batches"))
                earlier = latest
        return self.top.take()
