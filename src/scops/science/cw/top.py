"""The top list. Until the search ends, the device keeps the best template of each cell of frequencies."""

import bisect
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import CheckFailed
from scops.runtime.array import Array
from scops.runtime.device import Device
from scops.science.cw.grid import CELL, Grid
from scops.science.cw.programs import GROUP, padded, source

_QUAD = 4  # frequencies of a work-item
_ITEMS_FOR_A_UNIT = 4096  # that keep it busy


@dataclass(frozen=True)
class Candidate:
    f0: float
    f1: float
    two_f: float  # summed over the segments


@dataclass(frozen=True)
class Leaders:
    """The best template of each cell."""

    grid: Grid
    two_f: NDArray[np.float32]
    labels: NDArray[np.uint32]  # CELL times the number of its spin-down, plus its place in the cell

    def template(self, cell: int) -> tuple[int, int]:
        """The numbers of its frequency and its spin-down."""
        spindown, place = divmod(int(self.labels[cell]), CELL)
        return CELL * cell + place, spindown

    def best(self, count: int) -> list[Candidate]:
        """None is within CELL steps of frequency of a better one, so each hides two other cells at most."""
        highest = np.sort(np.argpartition(self.two_f, max(0, len(self.two_f) - 3 * count))[-3 * count :])
        found: list[Candidate] = []
        taken: list[int] = []
        for cell in highest[np.argsort(-self.two_f[highest], kind="stable")].tolist():
            frequency, spindown = self.template(cell)
            place = bisect.bisect_left(taken, frequency - CELL)
            if place == len(taken) or taken[place] > frequency + CELL:
                taken.insert(place, frequency)
                found.append(Candidate(self.grid.f0[frequency], self.grid.f1[spindown], float(self.two_f[cell])))
        return found[:count]


class TopList:
    """`terms` is [spin-down][term][frequency] for a slice. A template's statistic is the sum of its terms."""

    def __init__(self, device: Device, grid: Grid, terms: Array) -> None:
        (batch, _, width), limits = terms.shape, device.limits
        self._grid, self._terms, self._quads = grid, terms, width // _QUAD
        self._lanes = 1 if limits.is_cpu else min(batch, -(-_ITEMS_FOR_A_UNIT * limits.compute_units // self._quads))
        self._running = device.zeros((self._lanes, self._quads, 2), np.uint32)
        self._cells = device.zeros((padded(grid.f0.count, CELL) // CELL, 2), np.uint32)
        program = device.build(source("top.cl", CELL=CELL))
        self._keep_best, self._close_slice = program["keep_best"], program["close_slice"]

    def offer(self, frequencies: range, spindowns: range) -> None:
        shape = self._terms.shape[1], self._quads, len(frequencies), spindowns.start, len(spindowns)
        sizes = padded(self._quads), self._lanes
        self._keep_best(self._terms, *shape, self._running, global_size=sizes, local_size=(GROUP, 1))

    def close(self, frequencies: range) -> None:
        """After a slice's last offer."""
        cells = padded(len(frequencies), CELL) // CELL
        arguments = self._running, self._lanes, self._quads, frequencies.start // CELL, cells, self._cells
        self._close_slice(*arguments, global_size=padded(cells), local_size=GROUP)

    def take(self) -> Leaders:
        """Wipes it too, so that it cannot pass for the work of a later search."""
        bits, labels = np.ascontiguousarray(self._cells.get().T)
        self._cells.fill(0)
        if not np.isfinite(two_f := bits.view(np.float32)).all():
            raise CheckFailed("2F is not finite: the data are far louder than their noise, or the device has failed")
        return Leaders(self._grid, two_f, labels)
