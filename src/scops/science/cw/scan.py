"""Takes every template of a grid through a method and into the top list.

A stop or a crash costs little: a checkpoint holds the top list, and which templates that covers.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.base.job import JobContext, SavePolicy
from scops.base.progress import Progress, Reporter
from scops.base.store import Format, Record
from scops.runtime.device import Device
from scops.runtime.memory.array import Array
from scops.science.cw.demodulation import Demodulation
from scops.science.cw.grid import TemplateGrid
from scops.science.cw.observation import CwObservation
from scops.science.cw.resampling import Resampling, choose_slicing
from scops.science.cw.top import Leaders, TopList
from scops.science.search_files import SearchFiles

CHECKPOINT = Format("cw-checkpoint", 1)
METHODS = Demodulation.name, Resampling.name
_BATCHES_AHEAD = 16  # between two markers: enough that a late waking never leaves a card idle


class TwoFMethod(Protocol):
    """A method of computing 2F. Both calls only queue work."""

    name: str
    terms: Array  # [spin-downs of a batch][term][frequencies of a slice]. A template's terms add up to its statistic.

    def prepare(self, frequencies: range) -> None:
        """Turns to a slice."""

    def compute(self, spindowns: range) -> None:
        """Fills `terms` for a batch."""


def choose_method(device: Device, observation: CwObservation, grid: TemplateGrid, name: str | None) -> TwoFMethod:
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


class Covered(NamedTuple):
    """The templates that are done: the first `whole` frequencies, and the first `begun` with so many spin-downs."""

    whole: int = 0
    begun: int = 0
    spindowns: int = 0

    def first_missing(self, frequencies: range, grid: TemplateGrid) -> int:
        """The first spin-down that some of these frequencies lack."""
        if frequencies.stop <= self.whole:
            return grid.f1.count
        return self.spindowns if frequencies.stop <= self.begun else 0

    def share_of(self, grid: TemplateGrid) -> float:
        return (self.whole * grid.f1.count + (self.begun - self.whole) * self.spindowns) / grid.templates


_NOTHING = Covered()


class Scan:
    def __init__(self, device: Device, grid: TemplateGrid, method: TwoFMethod) -> None:
        self.device, self.grid, self.method = device, grid, method
        self.top = TopList(device, grid, method.terms)

    def queue(self, earlier: Covered = _NOTHING) -> Iterator[Covered]:
        """Queues a batch at each step. The `earlier` templates may have come in other batches, on another device."""
        grid, (batch, _, width) = self.grid, self.method.terms.shape
        for frequencies in grid.f0.parts(width):
            if (first := earlier.first_missing(frequencies, grid)) == grid.f1.count:
                continue
            self.method.prepare(frequencies)
            for spindowns in grid.f1.parts(batch, first):
                self.method.compute(spindowns)
                self.top.offer(frequencies, spindowns)
                yield Covered(frequencies.start, frequencies.stop, spindowns.stop)
            self.top.close(frequencies)

    def run(
        self, reporter: Reporter, earlier: Covered = _NOTHING, between_batches: Callable[[Covered], None] | None = None
    ) -> Leaders:
        grid, (batch, _, width) = self.grid, self.method.terms.shape
        total = math.ceil(grid.f0.count / width) * math.ceil(grid.f1.count / batch)
        missing = (grid.f1.count - earlier.first_missing(each, grid) for each in grid.f0.parts(width))
        left = sum(math.ceil(count / batch) for count in missing)
        ahead = 1 if self.device.limits.is_cpu else _BATCHES_AHEAD
        began, marker = time.perf_counter(), self.device.mark(timed=False)
        for queued, covered in enumerate(self.queue(earlier), 1):
            if queued % ahead == 0:
                latest = self.device.mark(timed=False)
                marker.wait()
                if done := queued - ahead:
                    each = (time.perf_counter() - began) / done
                    reporter.progress(Progress(total - left + done, total, each, 0, "searching", unit="batches"))
                marker = latest
                if between_batches:
                    between_batches(covered)
        return self.top.take()


def run_resumably(scan: Scan, files: SearchFiles, context: JobContext) -> Leaders:
    """Runs a scan from its checkpoint, which the caller removes later. Raises Stopped once it has saved."""
    path, grid = files.checkpoint, scan.grid
    shape, saves = [grid.f0.count, grid.f1.count], SavePolicy(context, files.folder, limits_cost=True)

    def decode(record: Record) -> tuple[Covered, NDArray[np.uint32]] | None:
        if (record.fields["search"], record.fields["templates"]) != (files.stem, shape):
            return None
        cells = np.frombuffer(record.blobs["cells"], "<u4").reshape(scan.top.shape)
        return Covered(*map(int, record.fields["covered"])), cells

    def save(covered: Covered) -> None:
        cells = scan.top.so_far(range(covered.whole, covered.begun)).astype("<u4").tobytes()
        CHECKPOINT.write(path, Record({"search": files.stem, "templates": shape, "covered": covered}, {"cells": cells}))

    def between_batches(covered: Covered) -> None:
        if context.stop.status is not None:
            saves.stop(partial(save, covered), f"after {covered.share_of(grid):.1%} of the templates")
        if saves.is_due():
            saves.save_if_possible(partial(save, covered))

    with files.reserved():
        earlier = Covered()
        if found := files.saved_state(CHECKPOINT, decode):
            earlier, cells = found
            scan.top.restore(cells)
            context.reporter.notice(f"Resuming after {earlier.share_of(grid):.1%} of the templates")
        return scan.run(context.reporter, earlier, between_batches)
