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
from scops.science.significance import NoiseModel

MOST_PAIRS = 1 << 23
_MODELLED_WINDOWS, _MODELLED_PHOTONS, _LEAST_SKEWNESS = 8, 64, 1e-2


@dataclass(frozen=True)
class Pairs:
    lags: Floats
    middles: Floats  # the mean of the two times
    weights: Floats  # scaled so that S has variance 1 on noise
    skewness: float  # of S on noise
    window: float
    levers: NDArray[np.float32] | None = None  # the seconds that each lag gains for a unit of direction

    @classmethod
    def of(cls, photons: Photons, window: float, reporter: Reporter, with_levers: bool = False) -> "Pairs":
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
        # On noise, the product of three pairs' cosines has a mean only if they form a triangle, and that is 1/4.
        earlier = np.cumsum(weights**2)
        skewness = 6 / 4 * float(np.square(products) @ (earlier[second - 1] - earlier[first])) / scale**3
        levers = None
        if with_levers and chosen.levers is not None:
            levers = np.stack([(axis[second] - axis[first]).astype(np.float32) for axis in chosen.levers.T], axis=1)
        lags, middles = times[second] - times[first], (times[first] + times[second]) / 2
        return cls(lags, middles, products / scale, skewness, window, levers)

    def metric(self, turns: NDArray[np.floating]) -> Floats:
        """The matrix that gives a pulsar's loss of S, for parameters that add these [pair][parameter] to the phases."""
        return np.asarray(np.pi**2 * np.einsum("k,ki,kj->ij", self.weights**2, turns, turns))  # those squares sum to 2

    def step_mismatches(self, grid: SpinGrid) -> tuple[float, float]:
        """The loss for one step of the frequency, and for one of the spin-down."""
        f0, f1 = np.diag(
            self.metric(np.stack([self.lags / (2 * grid.window), self.lags * self.middles * grid.f1_step], 1))
        )
        return float(f0), float(f1)

    def noise_model(self, span: float) -> NoiseModel:
        """S is a quadratic form in the photons' phasors, and the scales are its eigenvalues.

        They are taken from evenly spread photons over a few windows, and then matched to the true skewness.
        """
        times = np.linspace(0, min(span / self.window, _MODELLED_WINDOWS), _MODELLED_PHOTONS, endpoint=False)
        step = times[1]
        scales = np.linalg.eigvalsh(np.clip((1 - np.abs(np.subtract.outer(times, times))) / step + 0.5, 0, 1))
        scales *= max(self.skewness, _LEAST_SKEWNESS) / 2 * np.sum(scales**2) / np.sum(scales**3)
        return NoiseModel(scales, float(1 / np.sum(scales**2)))

    def bins(self, grid: SpinGrid) -> NDArray[np.int64]:
        """The bins of the terms, in the FFT of half the length."""
        return _mirrored(self._rounded_lags(grid)).astype(np.int64) % (grid.length // 2)

    def terms(self, grid: SpinGrid) -> Terms:
        start, lags, products = grid.spin(grid.middle(0), 0), _mirrored(self.lags), _mirrored(self.lags * self.middles)
        half_angle = 1 / 8 - _mirrored(self._rounded_lags(grid)) / (2 * grid.length)  # in turns, of i exp(...)
        amplitude = np.tile(self.weights, 2) * np.cos(2 * np.pi * half_angle)
        phase = start.f0 * lags + start.f1 * products - half_angle
        levers = None if self.levers is None else np.concatenate([self.levers, -self.levers])
        return Terms(amplitude, phase, grid.width / (2 * grid.window) * lags, grid.f1_step * products, levers)

    def statistic(self, grid: SpinGrid, frequency_bin: int, step: int, shift: Floats | None = None) -> float:
        """One value of S, summed in FP64 with no FFT. `shift` is that of a point of the sky."""
        middle = grid.middle(frequency_bin // grid.width)
        spin = grid.spin(middle, step)
        turns = self.lags * (spin.f0 + spin.f1 * self.middles)
        turns += self._rounded_lags(grid) * ((frequency_bin - middle) / grid.length)
        if shift is not None and self.levers is not None:
            turns += np.einsum("ij,j", self.levers, shift)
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
