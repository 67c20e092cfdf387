"""Fits the position and the proper motion of a pulsar that has been found, together with its spin.

An error of 0.05 arcseconds moves arrivals by 0.1 ms through the year, which blurs a millisecond pulsar's narrow peaks.
So small an error changes every phase in proportion, and Newton's method climbs from there to the highest H. A young
pulsar's F2 blurs its peaks too, and a change of position would take up some of that, so F2 can be fitted as well.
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
_CUBICS, _MOMENTS = range(-128, 129, 4), 512  # F2 span^3 / 6, in turns; the bins in time of its scan
_MOST_STEPS, _STRIDES, _LEAST_RISE = 12, (1, 0.25), 0.05
_BLIND = 1e-7  # directions with less of the information stay: on the ecliptic, arrivals say nothing of the latitude


@dataclass(frozen=True)
class Fit:
    photons: Photons  # referred to the barycentre from the new position
    position: Position
    spin: Spin


def can_fit(photons: Photons) -> bool:
    return photons.levers is not None and photons.span >= _SHORTEST_SPAN


def fit(photons: Photons, position: Position, spin: Spin, stop: Stop, *, with_position: bool, with_f2: bool) -> Fit:
    """From a position without proper motion. F0 and F1 are always free. To fit both, start from a fit of F2."""
    assert photons.levers is not None
    span, reach = photons.span, spin.f0 * float(np.abs(photons.levers).max())  # turns for a radian, at most
    time, levers = photons.times / span, (spin.f0 + spin.f1 * photons.times)[:, None] * photons.levers / reach
    basis = np.column_stack([time, time**2 / 2, levers, levers * time[:, None], time**3])
    is_free = np.array([True, True, *[with_position] * 4, with_f2])
    weights, phases = photons.weights * math.sqrt(2) / np.linalg.norm(photons.weights), photons.phases(spin)
    shift = np.zeros(is_free.size)
    if with_position:
        heavy = np.argsort(weights)[-_MOST_SCANNED:]
        sideband, shift[2:4] = _scan_sky(phases[heavy], weights[heavy], photons.times[heavy] / _YEAR, levers[heavy])
        shift[0] = sideband * span / _YEAR
    elif with_f2:
        shift[[0, 1, 6]] = _scan_cubics(phases, weights, time)
    shift[is_free] = _climb(phases, weights, basis[:, is_free], shift[is_free], stop)
    f0, f1, f2 = (shift[[0, 1, 6]] / [span, span**2, span**3 / 6]).tolist()
    fitted = Spin(spin.f0 + f0, spin.f1 + f1, spin.f2 + f2)
    if not with_position:
        return Fit(photons, position, fitted)
    offset, motion = shift[2:4] / reach, shift[4:6] / (reach * span)  # east and north: radians, and radians a second
    times = photons.times + (photons.levers * (offset + motion * photons.times[:, None])).sum(axis=1)
    east, north = np.degrees(offset).tolist()
    ra = (position.ra + east / math.cos(math.radians(position.dec))) % 360
    ra_motion, dec_motion = (motion * _YEAR / _MAS).tolist()
    moved = Position(ra, position.dec + north, ra_motion, dec_motion, photons.epoch_mjd)
    return Fit(replace(photons, times=times), moved, fitted)


def _climb(phases: Floats, weights: Floats, basis: Floats, shift: Floats, stop: Stop) -> Floats:
    """How much of each column of `basis` to add to the phases for the highest H, starting from `shift`."""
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
    return max(reached, key=lambda rung: rung[0])[1]


def _scan_sky(phases: Floats, weights: Floats, years: Floats, levers: Floats) -> tuple[int, Floats]:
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


def _scan_cubics(phases: Floats, weights: Floats, time: Floats) -> tuple[float, float, float]:
    """Where to start: the multiples of time, time^2 / 2 and time^3 that gather the most power in the first harmonic.

    The search has matched the spin-down of some moment within the span, which bounds the second by the third.
    """
    sums, moments = np.zeros(_MOMENTS + 1, complex), time.min() + np.arange(_MOMENTS + 1) / _MOMENTS
    np.add.at(sums, np.rint((time - time.min()) * _MOMENTS).astype(int), weights * np.exp(-2j * np.pi * phases))
    tones, scored = np.fft.fftfreq(2 * _MOMENTS, 1 / _MOMENTS), []
    for cubic in _CUBICS:
        squares = np.arange(-3 * abs(cubic) - 4, 3 * abs(cubic) + 5, 4)
        turns = np.outer(squares, moments**2 / 2) + cubic * moments**3
        powers = np.abs(np.fft.fft(sums * np.exp(-2j * np.pi * turns), tones.size))
        square, tone = np.unravel_index(powers.argmax(), powers.shape)
        scored.append((powers[square, tone], (float(tones[tone]), float(squares[square]), float(cubic))))
    return max(scored)[1]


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
