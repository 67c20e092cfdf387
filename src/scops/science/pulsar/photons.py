"""Photons as the search sees them, and their phases."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Spin:
    """A frequency and its derivatives at the photons' epoch."""

    f0: float  # Hz
    f1: float = 0.0  # Hz/s
    f2: float = 0.0

    def divided(self, harmonic: int) -> "Spin":
        """The spin of which this is that harmonic."""
        return Spin(self.f0 / harmonic, self.f1 / harmonic, self.f2 / harmonic)


@dataclass(frozen=True)
class Photons:
    times: Floats  # rising, in seconds of TDB from the epoch, at the barycentre
    weights: Floats
    epoch_mjd: float
    origin: str = ""  # a digest of what they were read from, which a new ephemeris library does not change
    levers: Floats | None = None  # the seconds that each time gains for a unit of direction: east, north and outwards

    @property
    def span(self) -> float:
        return float(self.times[-1] - self.times[0])

    def heavier_than(self, weight: float) -> "Photons":
        kept = self.weights > weight
        return replace(self, times=self.times[kept], weights=self.weights[kept], levers=None)

    def stretches(self, count: int) -> NDArray[np.int64]:
        """For each photon, the index of its stretch among `count` equal parts of the span."""
        return np.asarray(np.clip((self.times - self.times[0]) * (count / self.span), 0, count - 1), np.int64)

    def phases(self, spin: Spin) -> Floats:
        """The photons' phases in turns, from 0 to 1."""
        t = self.times
        return np.asarray((spin.f0 * t % 1 + t * t * (spin.f1 / 2 + spin.f2 / 6 * t)) % 1)


def fixed_point(turns: Floats) -> NDArray[np.uint32]:
    """The fraction of a turn in 32 bits, in which sums and whole multiples wrap exactly."""
    return np.rint((turns - np.floor(turns)) * 2.0**32).astype(np.int64).astype(np.uint32)
