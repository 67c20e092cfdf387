"""The harmonics of a pulse: which frequency is the spin, and which peaks only repeat a pulsar that is known."""

import math

import numpy as np
from numpy.typing import NDArray

from scops.science.pulsar.grid import FREQUENCIES
from scops.science.pulsar.photons import Floats, Photons, Spin
from scops.science.pulsar.programs import HARMONICS

Complexes = NDArray[np.complex128]

_DIVISORS = range(2, 8)
_LEAST_NEW_POWER = 26.0  # as an H, which noise reaches once in 30,000
_RIDGE = 1e-3  # keeps the covariance of a pulse with no width and no background regular
_HIGHEST_ALIAS = 64
_SIDEBANDS = 2e-3  # Hz. The spacecraft's orbit puts them 0.000175 Hz apart.


def powers(photons: Photons, spin: Spin, count: int = HARMONICS) -> Floats:
    """The power of each harmonic from the first on. Noise gives each a mean of 2."""
    sums = _sums(photons.weights, photons.phases(spin), count)
    return np.asarray(2 * np.abs(sums[1:]) ** 2 / np.square(photons.weights).sum())


def harmonic_number(photons: Photons, spin: Spin) -> int:
    """Which harmonic of the pulsar this spin is.

    A pulse with two like peaks is strongest at twice the spin. Only the spin itself then has power at the odd
    harmonics too, so a fraction of the frequency is preferred if the harmonics that it adds pass the H-test alone.
    """
    variances = _sums(photons.weights**2, photons.phases(spin))
    for divisor in _DIVISORS:
        fraction = spin.divided(divisor)
        if fraction.f0 >= FREQUENCIES[0]:
            sums = _sums(photons.weights, photons.phases(fraction))
            if _h_of_added(sums, variances, divisor) >= _LEAST_NEW_POWER:
                return divisor * harmonic_number(photons, fraction)
    return 1


def _h_of_added(sums: Complexes, variances: Complexes, divisor: int) -> float:
    """The H-test of the harmonics that only a fold at 1 / divisor of the spin has.

    The pulse at the spin itself correlates their noise, most of all a narrow one, so they are whitened first. Two
    that lie n * divisor apart have the covariance `variances[n]`.
    """
    added = np.array([sign * k for k in range(1, HARMONICS + 1) if math.gcd(k, divisor) == 1 for sign in (1, -1)])
    steps, rest = np.divmod(np.subtract.outer(added, added), divisor)
    covariance = np.where(rest == 0, _signed(variances, steps), 0) + _RIDGE * variances[0] * np.eye(added.size)
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), _signed(sums, added))
    return float(np.cumsum(np.square(np.abs(whitened)).reshape(-1, 2).sum(axis=1) - 4).max()) + 4


def _sums(weights: Floats, phases: Floats, count: int = HARMONICS) -> Complexes:
    """The sums of weight exp(2 pi i k phase), for k = 0 .. count."""
    first, terms = np.exp(2j * np.pi * phases), weights + 0j
    return np.array([terms.sum(), *(np.multiply(terms, first, out=terms).sum() for _ in range(count))])


def _signed(sums: Complexes, k: NDArray[np.int64]) -> Complexes:
    """The values of `_sums` for any k, of either sign."""
    return np.where(k < 0, sums[np.abs(k)].conj(), sums[np.abs(k)])


def is_alias(spin: Spin, pulsar: Spin, span: float) -> bool:
    """Whether it lies at a multiple of the pulsar's frequency or at a sideband of one, at some time in the span."""
    multiple = min(max(round(spin.f0 / pulsar.f0), 1), _HIGHEST_ALIAS)
    drift = abs(spin.f1 - multiple * pulsar.f1) * span / 2
    return abs(spin.f0 - multiple * pulsar.f0) <= _SIDEBANDS + drift
