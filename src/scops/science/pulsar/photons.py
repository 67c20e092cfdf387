"""Photons as the search sees them, their phases, and made-up ones."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
SEVEN_YEARS = 2.19e8  # seconds
_PULSED, _PULSE_WIDTH = 0.5, 0.05  # of the photons of weight 1; in turns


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
class PhotonEvents:
    """Photons as their files have them, for other programs."""

    frame: str  # the TIMEREF
    zero: tuple[float, float]  # the MJD of time 0, in two parts
    times: Floats
    geocentric: Floats  # the same, without the spacecraft's orbit
    energies: Floats  # MeV, or NaN


@dataclass(frozen=True)
class Photons:
    times: Floats  # rising, in seconds of TDB from the epoch, at the barycentre
    weights: Floats
    epoch_mjd: float
    origin: str = ""  # a digest of what they were read from, which a new ephemeris library does not change
    levers: Floats | None = None  # the seconds that each time gains for a unit of direction: east, north and outwards
    events: PhotonEvents | None = None  # in the same order

    @property
    def span(self) -> float:
        return float(self.times[-1] - self.times[0])

    def heavier_than(self, weight: float) -> "Photons":
        kept = self.weights > weight
        levers = None if self.levers is None else self.levers[kept]
        return replace(self, times=self.times[kept], weights=self.weights[kept], levers=levers, events=None)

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


def simulated(count: int, spin: Spin) -> Photons:
    """The photons of a pulsar, for timing and checking a device without any file."""
    random = np.random.default_rng(0)
    times, weights = np.sort(random.uniform(-SEVEN_YEARS / 2, SEVEN_YEARS / 2, count)), random.uniform(0.4, 1, count)
    early = random.normal(0, _PULSE_WIDTH, count) - Photons(times, weights, 0).phases(spin)
    times = times + np.where(random.random(count) < _PULSED * weights, early / (spin.f0 + spin.f1 * times), 0)
    order = np.argsort(times)
    return Photons(times[order], weights[order], 56000.0)
