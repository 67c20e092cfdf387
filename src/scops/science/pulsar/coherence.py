"""Tells whether a fold keeps the pulse's phase through the whole span.

A wrong position or spin-down still folds short stretches of time well, but their pulses then add up out of step. So
the pulsed amplitude is measured twice: from the pairs of photons within each stretch, and from all pairs. For the right
timing model the two agree. A sideband, which is where a wrong position leads a fit, keeps a third of the power at most.
"""

import math

import numpy as np
from numpy.typing import NDArray

from scops.science.pulsar import harmonics
from scops.science.pulsar.photons import Photons, Spin

_STRETCHES = 16, 64, 256, 1024
_HARMONICS = {1, 2, 3}  # beside the strongest
_LEAST_KEPT = 0.85  # of the power in the stretches
_CLEAR_LOSS = 4.5  # standard deviations of the noise


def is_coherent(photons: Photons, spin: Spin) -> bool:
    """False if the stretches hold clearly more power than the whole."""
    phases, variances = photons.phases(spin), (photons.weights / photons.weights.max()) ** 2
    for harmonic in _HARMONICS | {int(harmonics.powers(photons, spin).argmax()) + 1}:
        terms = np.sqrt(variances) * np.exp(2j * np.pi * harmonic * phases)
        whole, _ = _squared_amplitude(terms, photons.stretches(1))
        for count in _STRETCHES:
            within, error = _squared_amplitude(terms, photons.stretches(count))
            if whole < _LEAST_KEPT * within and within - whole > _CLEAR_LOSS * error:
                return False
    return True


def _squared_amplitude(terms: NDArray[np.complex128], stretches: NDArray[np.int64]) -> tuple[float, float]:
    """From the pairs within each stretch, with its error. A photon's share of the signal is its weight squared."""
    variances = np.abs(terms) ** 2
    power = sum(np.square(np.bincount(stretches, part)).sum() for part in (terms.real, terms.imag)) - variances.sum()
    pairs = float(np.square(np.bincount(stretches, variances)).sum() - np.square(variances).sum())
    # Among a few pairs, noise is far from normal.
    return (float(power) / pairs, 1 / math.sqrt(pairs)) if pairs > 1 else (0.0, math.inf)
