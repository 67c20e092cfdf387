"""The frequencies and spin-downs that a search tries."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.science.pulsar.photons import Floats, Spin

WINDOW = 2.0**19  # seconds: six days
FREQUENCIES = 0.01, 10_000.0  # below, the spacecraft's orbit and the exposure outshine any pulsar
_WINDOWS = 1e3, 1e8
_LENGTHS = [1 << bits for bits in range(16, 25)]
_POINTS_A_PAIR = 4  # of the FFT, which cost as much
_MOST_STEPS = 1 << 24  # and bands: a phase's rounding to 32 bits, times this, is 0.002 turns
_MOST_WINDOWS = 1 << 14  # in the span. The follow-up's cost grows as their square.
_FASTEST_YOUNG, _RECYCLED_F1, _YOUNG_F1 = 100.0, -2e-13, -1e-9  # Hz and Hz/s, beyond any pulsar known
_YOUNGEST = 700 * 365.25 * 86400  # the least characteristic age, f0 / (2 |f1|)
FOLLOW_UP_REACH = 2  # in steps of spin-down: noise can move a weak peak by more than one


@dataclass(frozen=True)
class Ranges:
    """A box of spins to search. Its repr is part of the name of the result file."""

    f0: tuple[float, float]  # the lower end first
    f1: tuple[float, float] = (0.0, 0.0)
    window: float = WINDOW  # the longest lag of a pair

    def __post_init__(self) -> None:
        if not FREQUENCIES[0] <= self.f0[0] <= self.f0[1] <= FREQUENCIES[1]:
            raise InputError(f"--f0 must lie within {FREQUENCIES[0]:g} to {FREQUENCIES[1]:g} Hz")
        if max(map(abs, self.f1)) > 1e-6:
            raise InputError("--f1 must lie within -1e-6 to 1e-6 Hz/s. The Crab pulsar has -3.7e-10")
        if not _WINDOWS[0] <= self.window <= _WINDOWS[1]:
            raise InputError(f"--window must be {_WINDOWS[0]:g} to {_WINDOWS[1]:g} seconds, not {self.window:g}")


def widening(f0: tuple[float, float], window: float, span: float) -> list[Ranges]:
    """Ever wider spin-downs, for a search that names none: 0, a recycled pulsar's, and a young one's."""
    boxes = [Ranges(f0, (0.0, 0.0), window), Ranges(f0, (_RECYCLED_F1, 0.0), window)]
    if f0[0] < _FASTEST_YOUNG:
        highest = min(f0[1], _FASTEST_YOUNG)
        boxes.append(Ranges((f0[0], highest), (max(_YOUNG_F1, -highest / (2 * _YOUNGEST)), 0.0), window))
    # The trial at 0 covers half a step to either side.
    return [box for box in boxes if not 0 < -box.f1[0] < 1 / (4 * min(window, 2 * span) * span)]


def shortest_window(span: float) -> float:
    return max(_WINDOWS[0], span / _MOST_WINDOWS)


@dataclass(frozen=True)
class SpinGrid:
    """A trial is one FFT, of one band at one spin-down. Frequencies are counted in bins through all the bands."""

    window: float
    length: int  # of the FFT, in real values
    f0: float  # of bin 0
    width: int  # bins in a band: a multiple of 4, around the middle of its FFT
    bands: int
    f1: float  # of step 0
    f1_step: float
    steps: int

    @classmethod
    def covering(cls, ranges: Ranges, span: float, pairs: int) -> "SpinGrid":
        """Uses the middle half of each FFT, where rounding the lags costs a tenth of S at most. Raises InputError.

        That rounding also copies the huge peak at 0 Hz to every multiple of an FFT's range. The bands are centred on
        multiples of half that range, so a copy falls either outside a band or on its middle, where it has no height.
        """
        window = min(ranges.window, 2 * span)
        if span > _MOST_WINDOWS * window:
            raise InputError(
                f"photons over {span:.3g} s need a --window of {math.ceil(span / _MOST_WINDOWS)} s or more"
            )
        low, high = (2 * window * frequency for frequency in ranges.f0)

        def bands_of(length: int) -> range:
            return range(math.floor(2 * low / length + 0.5), math.floor(2 * high / length + 0.5) + 1)

        lengths = [length for length in _LENGTHS if length >= min(pairs, _LENGTHS[-1])]
        length = min(lengths, key=lambda length: len(bands_of(length)) * (length + _POINTS_A_PAIR * pairs))
        bands, f1_step = len(bands_of(length)), 1 / (2 * window * span)
        steps = max(1, math.ceil((ranges.f1[1] - ranges.f1[0]) / f1_step))
        if max(bands, steps) > _MOST_STEPS:
            raise InputError(
                f"this search has {bands:,} bands and {steps:,} spin-downs, and scops takes {_MOST_STEPS:,} of each: "
                "narrow the ranges, or shorten --window"
            )
        f1 = sum(ranges.f1) / 2 - (steps - 1) / 2 * f1_step
        f0 = (bands_of(length).start - 0.5) * length / (4 * window)
        return cls(window, length, f0, length // 2, bands, f1, f1_step, steps)

    def overhang(self, ranges: Ranges) -> tuple[int, int]:
        """How many bins of the first band lie below the range, and of the last above it. Both are even."""
        low, high = ((frequency - self.f0) * 2 * self.window for frequency in ranges.f0)
        below, above = (min(max(0, bins), self.width - 2) for bins in (low, self.bands * self.width - 1 - high))
        return 2 * int(below // 2), 2 * int(above // 2)

    def bands_below(self, frequencies: Floats) -> NDArray[np.int64]:
        """How many bands lie wholly below each. The last never counts."""
        return np.clip((frequencies - self.f0) * (2 * self.window / self.width), 0, self.bands - 1).astype(np.int64)

    @property
    def trials(self) -> int:
        return self.bands * self.steps

    def spin(self, frequency_bin: int, step: int) -> Spin:
        return Spin(self.f0 + frequency_bin / (2 * self.window), self.f1 + step * self.f1_step)

    def middle(self, band: int) -> int:
        """The bin at its FFT's zero frequency."""
        return band * self.width + self.width // 2
