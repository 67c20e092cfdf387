"""Fits the position and the proper motion of a pulsar that has been found, together with its spin.

An error of 0.05 arcseconds moves arrivals by 0.1 ms through the year, which blurs a millisecond pulsar's narrow peaks.
So small an error changes every phase in proportion, and Newton's method climbs from there to the highest H.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from scops.base.stop import Stop
from scops.science.pulsar.par import Position
from scops.science.pulsar.photons import Floats, Photons, Spin

_YEAR, _MAS = 365.25 * 86400, math.radians(1 / 3.6e6)
_SHORTEST_SPAN = 2 * _YEAR  # over less, a change of the spin does much the same
_LADDER = (1, 2, 4, 8, 14, 20)  # harmonics: a blurred profile shows only the first few
_SWINGS, _SIDEBANDS = np.linspace(-2, 2, 33), range(-12, 13)  # the yearly swing of the phase in turns, along each axis
_MOST_SCANNED, _LEAST_SCANNED = 20_000, 1e-4  # photons; the weaker axis's share of the swing's variance
_MOST_STEPS, _STRIDES, _LEAST_RISE = 12, (1, 0.25), 0.05
_BLIND = 1e-7  # directions with less of the information stay: on the ecliptic, arrivals say nothing of the latitude


@dataclass(frozen=True)
class Fit:
    photons: Photons  # referred to the barycentre from the new position
    position: Position
    spin: Spin


def fit(photons: Photons, position: Position, spin: Spin, stop: Stop) -> Fit | None:
    """From a position without proper motion. None if these photons cannot tell it."""
    if photons.levers is None or (span := photons.span) < _SHORTEST_SPAN:
        return None
    time, reach = photons.times / span, spin.f0 * float(np.abs(photons.levers).max())  # turns for a radian, at most
    levers = (spin.f0 + spin.f1 * photons.times)[:, None] * photons.levers / reach
    basis = np.column_stack([time, time**2 / 2, levers, levers * time[:, None]])
    weights, phases = photons.weights * math.sqrt(2) / np.linalg.norm(photons.weights), photons.phases(spin)
    heaviest, shift = np.argsort(weights)[-_MOST_SCANNED:], np.zeros(6)
    sideband, shift[2:4] = _scan(phases[heaviest], weights[heaviest], photons.times[heaviest] / _YEAR, levers[heaviest])
    shift[0] = sideband * span / _YEAR
    centred = basis - np.average(basis, axis=0, weights=weights**2)
    inverse = np.linalg.pinv(centred.T * weights**2 @ centred / 2, _BLIND, hermitian=True)
    reached = []
    for count in _LADDER:
        power, pull = _power(phases + basis @ shift, weights, count)
        for _ in range(_MOST_STEPS):
            stop.check()
            tries = (shift + stride * inverse @ (pull @ centred) for stride in _STRIDES)
            scored = ((one, *_power(phases + basis @ one, weights, count)) for one in tries)
            if (better := next((one for one in scored if one[1] > power + _LEAST_RISE), None)) is None:
                break
            shift, power, pull = better
        reached.append((power - 4 * count, shift))
    shift = max(reached, key=lambda rung: rung[0])[1]
    offset, motion = shift[2:4] / reach, shift[4:] / (reach * span)  # east and north: radians, and radians a second
    times = photons.times + (photons.levers * (offset + motion * photons.times[:, None])).sum(axis=1)
    east, north = np.degrees(offset).tolist()
    ra = (position.ra + east / math.cos(math.radians(position.dec))) % 360
    ra_motion, dec_motion = (motion * _YEAR / _MAS).tolist()
    moved = Position(ra, position.dec + north, ra_motion, dec_motion, photons.epoch_mjd)
    f0, f1 = (shift[:2] / [span, span**2]).tolist()
    return Fit(replace(photons, times=times), moved, Spin(spin.f0 + f0, spin.f1 + f1))


def _scan(phases: Floats, weights: Floats, years: Floats, levers: Floats) -> tuple[int, Floats]:
    """Where to start: the turns a year to add, and the offset, that gather the most power in the first harmonic.

    A larger error splits it into sidebands a turn a year apart, and the search has found the strongest of those.
    """
    variances, axes = np.linalg.eigh(np.cov(levers.T))
    axes = axes / np.sqrt(2 * np.maximum(variances, _BLIND)) * (variances > _LEAST_SCANNED * variances.max())
    rows, columns = (np.exp(-2j * np.pi * np.outer(_SWINGS, levers @ axis)) for axis in axes.T)
    tones = (weights * np.exp(-2j * np.pi * (phases + sideband * years)) for sideband in _SIDEBANDS)
    powers = np.abs([rows * tone @ columns.T for tone in tones])
    sideband, *swings = np.unravel_index(powers.argmax(), powers.shape)
    return _SIDEBANDS[sideband], axes @ _SWINGS[swings]


def _power(phases: Floats, weights: Floats, harmonics: int) -> tuple[float, Floats]:
    """The sum over the harmonics, and its slope in each phase over its curvature."""
    first, terms = np.exp(-2j * np.pi * phases), weights + 0j
    power, curvature, slopes = 0.0, 0.0, np.zeros(phases.size)
    for k in 2 * np.pi * np.arange(1, harmonics + 1):
        terms *= first
        total = terms.sum()
        power, curvature = power + abs(total) ** 2, curvature + (k * abs(total)) ** 2
        slopes += k * (terms * total.conjugate()).imag
    return power, slopes / curvature
