"""The chance that noise alone gives a statistic anywhere in a search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scops.science.barycentre import Floats

DETECTION = 0.01  # the false-alarm chance below which a candidate counts as found
_BISECTIONS, _LEAST_TILT = 50, 1e-3
_erfc = np.vectorize(math.erfc, otypes=[float])


class TrialAxis(NamedTuple):
    size: int
    mismatch: float  # between neighbours


@dataclass(frozen=True)
class NoiseModel:
    """On noise, a statistic less its mean is a sum of terms scale (E - 1), each with a unit exponential E."""

    scales: Floats
    repeats: float  # of each scale

    def false_alarm(self, excesses: ArrayLike, *grids: Sequence[TrialAxis]) -> Floats:
        """The chance that some trial of the grids lies so far above the mean.

        One trial's chance is Barndorff-Nielsen's saddle-point formula. Along each axis, a high trial counts only with
        the chance that it is higher than its neighbours, as they share some of its noise.
        """
        excesses = np.asarray(excesses, float)
        low, high = np.full((2, excesses.size), [[_LEAST_TILT], [1]]) / self.scales.max()
        for _ in range(_BISECTIONS):
            tilt = (low + high) / 2
            tilted = self.scales / (1 - np.outer(tilt, self.scales))
            is_low = self.repeats * (tilted - self.scales).sum(axis=1) < excesses
            low, high = np.where(is_low, tilt, low), np.where(is_low, high, tilt)
        ratios = tilted / self.scales
        root = np.sqrt(2 * self.repeats * (ratios - 1 - np.log(ratios)).sum(axis=1))
        slope = tilt * np.sqrt(self.repeats * np.square(tilted).sum(axis=1))
        single = np.where(excesses > 0, _erfc((root + np.log(slope / root) / root) / math.sqrt(2)) / 2, 1.0)
        steepness = tilt * np.maximum(excesses, 0)
        trials = sum(
            math.prod(count - (count - 1) * _erfc(np.sqrt(steepness * mismatch) / 2) for count, mismatch in axes)
            for axes in grids
        )
        with np.errstate(divide="ignore"):
            return np.asarray(-np.expm1(trials * np.log1p(-single)))
