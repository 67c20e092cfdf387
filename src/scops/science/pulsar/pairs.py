"""The pairs of photons that are close in time, and the statistic S that the first stage makes of them.

S[m] is the real part of the FFT of the pairs binned by lag. That is the FFT of a Hermitian series, which has each pair
at its lag and conjugated at minus its lag. A complex FFT of half the length then gives S[2n] + i S[2n + 1], if the term
of bin b goes to b mod length / 2, times 1 + i exp(-2 pi i b / length).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.science.pulsar.grid import WINDOW, SpinGrid, shortest_window
from scops.science.pulsar.photons import Floats, Photons
from scops.science.pulsar.sweep import Terms

MOST_PAIRS = 1 << 23


@dataclass(frozen=True)
class Pairs:
    lags: Floats
    middles: Floats  # the mean of the two times
    weights: Floats  # scaled so that S has variance 1 on noise

    @classmethod
    def of(cls, photons: Photons, window: float, reporter: Reporter) -> "Pairs":
        """Pairs all the photons, or the heaviest if all would make too many pairs. Raises InputError."""
        if (chosen := _few_enough(photons, window)) is None:
            raise InputError(
                f"{photons.times.size:,} photons make {_partners(photons, window).sum():,} pairs, and scops takes "
                f"{MOST_PAIRS:,}: give --weights, a smaller --cone or a shorter --window"
            )
        later = _partners(chosen, window)
        if not (count := int(later.sum())):
            raise InputError(f"no two photons lie within {window:g} s of each other: give a longer --window")
        if chosen is not photons:
            reporter.notice(f"pairs are made of the {chosen.times.size:,} heaviest photons, and H of all")
        first = np.repeat(np.arange(later.size), later)
        second = first + 1 + np.arange(count) - np.repeat(np.cumsum(later) - later, later)
        times, weights = chosen.times, chosen.weights / chosen.weights.max()
        products = weights[first] * weights[second]
        scale = math.sqrt(np.square(products).sum() / 2)
        return cls(times[second] - times[first], (times[first] + times[second]) / 2, products / scale)

    def bins(self, grid: SpinGrid) -> NDArray[np.int64]:
        """The bins of the terms, in the FFT of half the length."""
        return _mirrored(self._rounded_lags(grid)).astype(np.int64) % (grid.length // 2)

    def terms(self, grid: SpinGrid) -> Terms:
        start, lags, products = grid.spin(grid.middle(0), 0), _mirrored(self.lags), _mirrored(self.lags * self.middles)
        half_angle = 1 / 8 - _mirrored(self._rounded_lags(grid)) / (2 * grid.length)  # in turns, of i exp(...)
        amplitude = np.tile(self.weights, 2) * np.cos(2 * np.pi * half_angle)
        phase = start.f0 * lags + start.f1 * products - half_angle
        return Terms(amplitude, phase, grid.width / (2 * grid.window) * lags, grid.f1_step * products)

    def statistic(self, grid: SpinGrid, frequency_bin: int, step: int) -> float:
        """One value of S, summed in FP64 with no FFT."""
        middle = grid.middle(frequency_bin // grid.width)
        spin = grid.spin(middle, step)
        turns = self.lags * (spin.f0 + spin.f1 * self.middles)
        turns += self._rounded_lags(grid) * ((frequency_bin - middle) / grid.length)
        return float((self.weights * np.cos(2 * np.pi * (turns - np.rint(turns)))).sum())

    def _rounded_lags(self, grid: SpinGrid) -> Floats:
        return np.floor(self.lags * (grid.length / (2 * grid.window)) + 0.5)


def usual_window(photons: Photons) -> float:
    """The default window, halved for as long as the photons would make too many pairs."""
    window = WINDOW
    while _few_enough(photons, window) is None and window / 2 >= shortest_window(photons.span):
        window /= 2
    return window


def _few_enough(photons: Photons, window: float) -> Photons | None:
    """The heaviest photons that make few enough pairs. None if their weights do not tell them apart."""
    while (count := int(_partners(photons, window).sum())) > MOST_PAIRS:
        share = 0.97 * math.sqrt(MOST_PAIRS / count)
        fewer = photons.heavier_than(float(np.quantile(photons.weights, 1 - share)))
        if 2 * fewer.times.size < share * photons.times.size:
            return None
        photons = fewer
    return photons


def _partners(photons: Photons, window: float) -> NDArray[np.int64]:
    """How many later photons lie within the window of each."""
    times = photons.times
    return np.asarray(np.searchsorted(times, times + window) - np.arange(times.size) - 1, np.int64)


def _mirrored(values: Floats) -> Floats:
    return np.concatenate([values, -values])
