"""Weights from each photon's energy and its angle from the source, for a file that has none.

A weight is the chance that the photon came from the source, if the background is even and both have usual spectra.
Only the source's brightness is fitted.
"""

from dataclasses import dataclass

import numpy as np

from scops.science.pulsar.inputs.region import WIDEST_CONE
from scops.science.pulsar.photons import Floats

# The LAT's point spread, as in Bruel 2019: a King profile whose 68% radius in degrees falls with the energy to a floor.
_RADIUS_AT_100_MEV, _RADIUS_INDEX, _LEAST_RADIUS = 5.445, 0.848, 0.084
_HARDER, _CUT_OFF = 0.9, 5000.0  # a pulsar's spectrum over the diffuse one: its power of the energy, and its end in MeV
_BRIGHTNESSES = np.geomspace(1e-2, 1e4, 61)  # in square degrees of background at 1 GeV
_LEAST_GAIN = 1.05  # in H, that the weights promise
_LIGHT_SHARE = 0.01  # of the squared weights, and so of H, that the photons left out have


@dataclass(frozen=True)
class SimpleWeights:
    brightness: float
    least: float  # lighter photons are left out

    @classmethod
    def fitted(cls, energies: Floats, angles: Floats) -> "SimpleWeights | None":
        """For a sample of photons, in MeV and degrees. None if they have been cut so well that weights gain little."""
        count, near = angles.size, (angles <= WIDEST_CONE) & (energies > 0)
        energies, angles = energies[near], angles[near]
        radius = float(angles.max(initial=0.1))
        contrast, within = _contrast(energies, angles), 1 - 1 / (1 + radius**2 / _core(energies))
        # The likelihood of the angles, given the energies.
        mean = _spectrum(energies) * within / (np.pi * radius**2)
        brightness = max(_BRIGHTNESSES, key=lambda b: np.log((1 + b * contrast) / (1 + b * mean)).sum())
        weights = np.sort(cls(brightness, 0).of(energies, angles))
        if count * np.square(weights).sum() < _LEAST_GAIN * weights.sum() ** 2:
            return None
        light = np.cumsum(weights**2) <= _LIGHT_SHARE * np.square(weights).sum()
        return cls(float(brightness), float(weights[light].max(initial=0)))

    def of(self, energies: Floats, angles: Floats) -> Floats:
        odds = self.brightness * _contrast(np.maximum(energies, 1e-3), angles)
        weights = odds / (1 + odds)
        return np.where((weights >= self.least) & (angles <= WIDEST_CONE), weights, 0)


def _core(energies: Floats) -> Floats:
    """The squared angle within which half of a source's photons lie."""
    return np.asarray(4 / 9 * (_RADIUS_AT_100_MEV**2 * (100 / energies) ** (2 * _RADIUS_INDEX) + _LEAST_RADIUS**2))


def _spectrum(energies: Floats) -> Floats:
    return np.asarray((energies / 1000) ** _HARDER * np.exp((1000 - energies) / _CUT_OFF))


def _contrast(energies: Floats, angles: Floats) -> Floats:
    """The density of a source of brightness 1, over the background's."""
    core = _core(energies)
    return np.asarray(_spectrum(energies) / (np.pi * core * (1 + angles**2 / core) ** 2))
