"""The frequencies and spin-downs that a search tries."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from scops.base.errors import InputError
from scops.science.cw.segments import span
from scops.science.cw.sft import Times

SIDE_BINS = 8  # that demodulation takes on either side of a template's frequency
CELL = 16  # neighbouring frequencies, of which the top list keeps one
_MOST_STEPS = {"--f0": 1 << 31, "--f1": 1 << 24}
_ROUNDING = 1e-3  # of a step, by which a range's end may miss it


@dataclass(frozen=True)
class GridAxis:
    first: float
    step: float
    count: int

    def __getitem__(self, index: int) -> float:
        return self.first + index * self.step

    @property
    def last(self) -> float:
        return self[self.count - 1]

    def within(self, low: float, high: float) -> "GridAxis":
        first, last = (round((end - self.first) / self.step) for end in (low, high))
        kept = range(self.count)[max(first, 0) : last + 1]
        return GridAxis(self[kept.start], self.step, len(kept))

    def parts(self, size: int) -> Iterator[range]:
        return (range(start, min(start + size, self.count)) for start in range(0, self.count, size))


@dataclass(frozen=True)
class TemplateGrid:
    """Every frequency with every spin-down, both at the epoch."""

    f0: GridAxis
    f1: GridAxis
    lead: float = 0.0  # the seconds from the epoch to the middle of the data

    @classmethod
    def over(
        cls, f0: tuple[float, float], f1: tuple[float, float], epoch: float, times: Times, segments: list[range]
    ) -> "TemplateGrid":
        """From one template to the next, the frequency in a segment changes by about half of what it can resolve.

        By the time of the data, each spin-down has moved the row of frequencies by itself times `lead`. The spin-downs
        are so close that those rows leave no gap there, however far away the epoch is.
        """
        coherent = max(span(times, segment) for segment in segments)
        step, whole = 1 / (2 * coherent), span(times, range(len(times)))
        frequencies = GridAxis(f0[0], step, math.floor((f0[1] - f0[0]) / step + 0.5) + 1)
        lead, density = float(times.starts[0] + whole / 2 - epoch), coherent * whole
        if abs(lead) > whole and len(segments) > 1:
            density *= 2  # near the ends of --f0 only one of a wave's two nearest rows reaches it
        density = max(density, abs(lead) / (frequencies.count * step))
        steps = math.ceil((f1[1] - f1[0]) * density - _ROUNDING)
        for (option, most), count in zip(_MOST_STEPS.items(), (frequencies.count, steps + 1), strict=True):
            if count > most:
                raise InputError(f"{option} takes {count:,} steps, and the limit is {most:,}: search it in parts")
        return cls(frequencies, GridAxis(f1[0], (f1[1] - f1[0]) / steps if steps else 0.0, steps + 1), lead)

    @property
    def templates(self) -> int:
        return self.f0.count * self.f1.count

    def place_in_data(self, frequency: int, spindown: int) -> float:
        """A template's frequency in the middle of the data, in steps from that of the first template."""
        return frequency + spindown * self.f1.step * self.lead / self.f0.step
