"""The top list. Until the search ends, the device keeps the best template of each cell of frequencies."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import CheckFailed
from scops.runtime.device import Device
from scops.runtime.memory.array import Array
from scops.science.cw.grid import CELL, TemplateGrid
from scops.science.cw.programs import GROUP, padded, source

_QUAD = 4  # frequencies of a work-item
_ITEMS_FOR_A_UNIT = 4096  # that keep it busy


@dataclass(frozen=True)
class CwCandidate:
    f0: float
    f1: float
    two_f: float  # summed over the segments


@dataclass(frozen=True)
class Leaders:
    """The best template of each cell."""

    grid: TemplateGrid
    two_f: NDArray[np.float32]
    labels: NDArray[np.uint32]  # CELL times the number of its spin-down, plus its place in the cell

    def template(self, cell: int) -> tuple[int, int]:
        """The numbers of its frequency and its spin-down."""
        spindown, place = divmod(int(self.labels[cell]), CELL)
        return CELL * cell + place, spindown

    def best(self, count: int) -> list[CwCandidate]:
        """The best candidates. None is within CELL steps of a better one's frequency, at the epoch or in mid-data."""
        found: list[CwCandidate] = []
        taken: tuple[list[float], list[float]] = [], []
        for cell in self._ranked(3 * count):
            frequency, spindown = self.template(cell)
            places = frequency, self.grid.place_in_data(frequency, spindown)
            if not any(map(_has_neighbour, taken, places)):
                for others, place in zip(taken, places, strict=True):
                    bisect.insort(others, place)
                found.append(CwCandidate(self.grid.f0[frequency], self.grid.f1[spindown], float(self.two_f[cell])))
                if len(found) == count:
                    break
        return found

    def _ranked(self, likely: int) -> Iterator[int]:
        """The cells from the best down. Only the `likely` best are sorted, until more are asked for."""
        above = np.float32(np.inf)
        while (rest := self.two_f[self.two_f < above]).size:
            place = max(0, rest.size - likely)
            rest.partition(place)
            cells = np.flatnonzero((self.two_f >= rest[place]) & (self.two_f < above))
            yield from cells[np.argsort(-self.two_f[cells], kind="stable")].tolist()
            above, likely = rest[place], 8 * likely


def _has_neighbour(ordered: list[float], place: float) -> bool:
    return bisect.bisect_left(ordered, place - CELL) < bisect.bisect_right(ordered, place + CELL)


class TopList:
    """`terms` is [spin-down][term][frequency] for a slice. A template's statistic is the sum of its terms."""

    def __init__(self, device: Device, grid: TemplateGrid, terms: Array) -> None:
        (batch, _, width), limits = terms.shape, device.limits
        self._grid, self._terms, self._quads = grid, terms, width // _QUAD
        self._lanes = 1 if limits.is_cpu else min(batch, -(-_ITEMS_FOR_A_UNIT * limits.compute_units // self._quads))
        self._running = device.zeros((self._lanes, self._quads, 2), np.uint32)
        self.shape = padded(grid.f0.count, CELL) // CELL, 2  # for each cell, the bits of its 2F and its label
        self._cells = device.zeros(self.shape, np.uint32)
        program = device.build(source("top.cl", CELL=CELL))
        self._keep_best, self._close_slice = program["keep_best"], program["close_slice"]

    def offer(self, frequencies: range, spindowns: range) -> None:
        shape = self._terms.shape[1], self._quads, len(frequencies), spindowns.start, len(spindowns)
        sizes = padded(self._quads), self._lanes
        self._keep_best(self._terms, *shape, self._running, global_size=sizes, local_size=(GROUP, 1))

    def close(self, frequencies: range) -> None:
        """Stores a slice's best templates. Call it after the slice's last offer."""
        cells = padded(len(frequencies), CELL) // CELL
        arguments = self._running, self._lanes, self._quads, frequencies.start // CELL, cells, self._cells
        self._close_slice(*arguments, global_size=padded(cells), local_size=GROUP)

    def so_far(self, frequencies: range) -> NDArray[np.uint32]:
        """The cells, with what has been offered of the slice in hand."""
        self.close(frequencies)
        return _finite(self._cells.get())

    def restore(self, cells: NDArray[np.uint32]) -> None:
        self._cells.set(cells)

    def take(self) -> Leaders:
        """Downloads the list and wipes it, so that it cannot pass for the work of a later search."""
        cells = self._cells.get()
        self._cells.fill(0)
        bits, labels = np.ascontiguousarray(_finite(cells).T)
        return Leaders(self._grid, bits.view(np.float32), labels)


def _finite(cells: NDArray[np.uint32]) -> NDArray[np.uint32]:
    if not np.isfinite(cells[:, 0].view(np.float32)).all():
        raise CheckFailed("2F is not finite: the data are far louder than their noise, or the device has failed")
    return cells
