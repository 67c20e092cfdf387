"""The top list. Until a piece ends, the device keeps the best template of each cell of frequencies."""

import bisect
from collections.abc import Callable, Iterator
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
LEADER = np.dtype([("two_f", "<f4"), ("label", "<u8")])


@dataclass(frozen=True)
class Leaders:
    """The best template of each cell."""

    grid: TemplateGrid
    two_f: NDArray[np.float32]
    labels: NDArray[np.uint64]  # CELL times the number of its row, plus its place in the cell

    @classmethod
    def of(cls, grid: TemplateGrid, records: NDArray[np.void]) -> "Leaders":
        return cls(grid, records["two_f"].copy(), records["label"].copy())

    def records(self) -> NDArray[np.void]:
        records = np.empty(len(self.two_f), LEADER)
        records["two_f"], records["label"] = self.two_f, self.labels
        return records

    def template(self, cell: int) -> tuple[int, int]:
        """The numbers of its frequency and its row."""
        row, place = divmod(int(self.labels[cell]), CELL)
        return CELL * cell + place, row

    def distinct(self, likely: int, place_in_data: Callable[[int, int], float]) -> Iterator[tuple[int, int, float]]:
        """The templates and their 2F, from the best down.

        None is within CELL steps of a better one's frequency, at the epoch or in the middle of the data.
        """
        taken: tuple[list[float], list[float]] = [], []
        for cell in self._ranked(likely):
            frequency, row = self.template(cell)
            places = frequency, place_in_data(frequency, row)
            if not any(map(_has_neighbour, taken, places)):
                for others, place in zip(taken, places, strict=True):
                    bisect.insort(others, place)
                yield frequency, row, float(self.two_f[cell])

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
        shape = padded(grid.f0.count, CELL) // CELL, 2  # for each cell, the bits of its 2F and its label
        self._cells = device.zeros(shape, np.uint32)
        program = device.build(source("top.cl", CELL=CELL))
        self._keep_best, self._close_slice = program["keep_best"], program["close_slice"]

    def offer(self, frequencies: range, first_row: int, rows: int) -> None:
        shape = self._terms.shape[1], self._quads, len(frequencies), first_row, rows
        sizes = padded(self._quads), self._lanes
        self._keep_best(self._terms, *shape, self._running, global_size=sizes, local_size=(GROUP, 1))

    def close(self, frequencies: range) -> None:
        """Stores a slice's best templates. Call it after the slice's last offer."""
        cells = padded(len(frequencies), CELL) // CELL
        arguments = self._running, self._lanes, self._quads, frequencies.start // CELL, cells, self._cells
        self._close_slice(*arguments, global_size=padded(cells), local_size=GROUP)

    def take(self, first_row: int = 0) -> Leaders:
        """Downloads the list and wipes it, so that it cannot pass for the work of a later search."""
        bits, labels = np.ascontiguousarray(self._cells.get().T)
        self._cells.fill(0)
        if not np.isfinite(bits.view(np.float32)).all():
            raise CheckFailed("2F is not finite: the data are far louder than their noise, or the device has failed")
        return Leaders(self._grid, bits.view(np.float32), labels.astype(np.uint64) + np.uint64(CELL * first_row))
