"""Fits the position and the proper motion of a pulsar that has been found, together with its spin.

An error of 0.05 arcseconds moves arrivals by 0.1 ms through the year, which blurs a millisecond pulsar's narrow peaks.
So small an error changes every phase in proportion, and Newton's method climbs from there to the highest H. A young
pulsar's F2 blurs its peaks too, and a change of position would take up some of that, so F2 can be fitted as well.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scops.base.stop import Stop
from scops.science.pulsar import harmonics
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.photons import Floats, Photons, Spin
from scops.science.sky import coordinates, east_and_north

_YEAR, _MAS = 365.25 * 86400, math.radians(1 / 3.6e6)
_SHORTEST_SPAN = 2 * _YEAR  # over less, a change of the spin does much the same
_LADDER = (1, 2, 4, 8, 14, 20)  # harmonics: a blurred profile shows only the first few
_SWINGS, _SIDEBANDS = np.linspace(-8, 8, 97), np.arange(-50, 51)  # of the phase through the year, in turns
_SEASONS, _LEAST_SCANNED = 512, 1e-4  # bins in the year; the weaker axis's share of the swing's variance
_CUBICS, _MOMENTS = range(-128, 129, 4), 512  # F2 span^3 / 6, in turns; the bins in time of its scan
_MOST_STEPS, _STRIDES, _LEAST_RISE = 12, (1, 0.25), 0.05
_BLIND = 1e-7  # directions with less of the information stay: on the ecliptic, arrivals say nothing of the latitude
_NO_INFORMATION = 1e-14  # the least share that FP64 resolves
_CLEAR = 5.0  # standard deviations
_STRETCHES = 48  # whose residuals count as independent of each other


@dataclass(frozen=True)
class Fit:
    photons: Photons  # referred to the barycentre from the new position
    position: Position
    spin: Spin
    with_position: bool = False  # whether that was fitted
    with_f2: bool = False


@dataclass(frozen=True)
class Uncertainties:
    """Standard errors, in the units of the values. None for a value that was not fitted."""

    f0: float
    f1: float
    f2: float | None = None
    ra: float | None = None
    dec: float | None = None
    pmra: float | None = None
    pmdec: float | None = None


def can_fit(photons: Photons) -> bool:
    return photons.levers is not None and photons.span >= _SHORTEST_SPAN


def fit(
    photons: Photons, position: Position, spin: Spin, harmonic: int, stop: Stop, *, with_position: bool, with_f2: bool
) -> Fit:
    """Fits F0, F1 and what is asked for. The position has no proper motion. To fit both, start from a fit of F2.

    The power of `harmonic` shows where to start. The fit may end at a wrong maximum of H.
    """
    assert photons.levers is not None
    span, (basis, reach), is_free = photons.span, _basis(photons, spin), _free(with_position, with_f2)
    weights, phases = photons.weights * math.sqrt(2) / np.linalg.norm(photons.weights), photons.phases(spin)
    shift = np.zeros(is_free.size)
    if with_position:
        sideband, shift[2:4] = _scan_sky(harmonic * phases, weights, photons.times / _YEAR, basis[:, 2:4])
        shift[0] = sideband * span / _YEAR
    elif with_f2:
        shift[[0, 1, 6]] = _scan_cubics(harmonic * phases, weights, basis[:, 0])
    shift[is_free] = _Power(phases, weights, basis[:, is_free], stop).highest_h(shift[is_free] / harmonic, harmonic)
    shortening = np.zeros(phases.size)
    if with_position:
        # A step along the tangent lengthens the direction vector, by enough to matter from some arcseconds on.
        shortening = photons.levers[:, 2] * np.square(shift[2:4] / reach).sum() / 2
        phases = phases - (spin.f0 + spin.f1 * photons.times) * shortening
        shift[is_free] = _Power(phases, weights, basis[:, is_free], stop).highest_h(shift[is_free], harmonic)
    f0, f1, f2 = (shift[[0, 1, 6]] / [span, span**2, span**3 / 6]).tolist()
    fitted = Spin(spin.f0 + f0, spin.f1 + f1, spin.f2 + f2)
    if not with_position:
        return Fit(photons, position, fitted, with_position, with_f2)
    offset, motion = shift[2:4] / reach, shift[4:6] / (reach * span)  # east and north: radians, and radians a second
    delays = (photons.levers[:, :2] * (offset + motion * photons.times[:, None])).sum(axis=1) - shortening
    ra, dec = coordinates(position.at(position.epoch_mjd) + offset @ east_and_north(position.ra, position.dec))
    ra_motion, dec_motion = (motion * _YEAR / _MAS).tolist()
    moved = Position(ra, dec, ra_motion, dec_motion, photons.epoch_mjd)
    return Fit(replace(photons, times=photons.times + delays), moved, fitted, with_position, with_f2)


def uncertainties(found: Fit, stop: Stop, is_moved: bool = False) -> Uncertainties:
    """The uncertainties of the values at a maximum of H. With `is_moved`, the position is among them in any case.

    H's highest harmonics are often noise, which shifts its maximum and makes it look sharp. So the errors are those of
    a fit to the clear harmonics alone, and the distance between the two fits is added in quadrature. They are the
    scatter of the slope over the curvature (the sandwich estimator). That scatter is taken between photons, or between
    stretches of time where it is larger there, as with timing noise.
    """
    photons, spin = found.photons, found.spin
    span, (basis, reach), is_free = photons.span, _basis(photons, spin), _free(found.with_position, found.with_f2)
    is_free[2:4] |= is_moved
    weights = photons.weights * math.sqrt(2) / np.linalg.norm(photons.weights)
    power = _Power(photons.phases(spin), weights, basis[:, is_free], stop)
    count = int(harmonics.powers(photons, spin).argmax()) + 1
    shift = power.climb(np.zeros(is_free.sum()), count)[1]
    for more in _LADDER:
        # The further harmonics are judged before they are fitted. On noise, each has a mean and a deviation of 2.
        gain, added = power.at(shift, more)[0] - power.at(shift, count)[0], more - count
        if added > 0 and gain > 2 * added + 2 * _CLEAR * math.sqrt(added):
            shift, count = power.climb(shift, more)[1], more
    information, axes = np.linalg.eigh(power.information)
    inverse = axes / np.maximum(information, _NO_INFORMATION * information.max()) @ axes.T
    effects = power.at(shift, count)[1][:, None] * (power.centred @ inverse)
    by_stretch = np.zeros((_STRETCHES, effects.shape[1]))
    np.add.at(by_stretch, photons.stretches(_STRETCHES), effects)
    errors = np.zeros(is_free.size)
    errors[is_free] = np.hypot(np.maximum(np.linalg.norm(effects, axis=0), np.linalg.norm(by_stretch, axis=0)), shift)
    f0, f1, f2 = (errors[[0, 1, 6]] / [span, span**2, span**3 / 6]).tolist()
    of_spin = Uncertainties(f0, f1, f2 if found.with_f2 else None)
    if not is_free[2]:
        return of_spin
    east, north = np.degrees(errors[2:4] / reach).tolist()
    pmra, pmdec = (errors[4:6] / (reach * span) * _YEAR / _MAS).tolist()
    placed = replace(of_spin, ra=east / math.cos(math.radians(found.position.dec)), dec=north)
    return replace(placed, pmra=pmra, pmdec=pmdec) if found.with_position else placed


def _basis(photons: Photons, spin: Spin) -> tuple[Floats, float]:
    """How each phase changes with F0, F1, the offset east and north, its motion, and F2, all scaled to about 1.

    The second value is the scale of the offset: the most turns that a radian makes.
    """
    time, levers, reach = photons.times / photons.span, np.zeros((photons.times.size, 2)), 1.0
    if photons.levers is not None:
        reach = spin.f0 * float(np.abs(photons.levers[:, :2]).max())
        levers = (spin.f0 + spin.f1 * photons.times)[:, None] * photons.levers[:, :2] / reach
    return np.column_stack([time, time**2 / 2, levers, levers * time[:, None], time**3]), reach


def _free(with_position: bool, with_f2: bool) -> NDArray[np.bool_]:
    """Which columns of the basis."""
    return np.array([True, True, *[with_position] * 4, with_f2])


class _Power:
    """The power in the first harmonics, when a `shift` times the columns of `basis` is added to the phases."""

    def __init__(self, phases: Floats, weights: Floats, basis: Floats, stop: Stop) -> None:
        self._phases, self._weights, self._basis, self._stop = phases, weights, basis, stop
        self.centred = basis - np.average(basis, axis=0, weights=weights**2)
        self.information = self.centred.T * weights**2 @ self.centred / 2
        self._inverse = np.linalg.pinv(self.information, _BLIND, hermitian=True)

    def at(self, shift: Floats, count: int) -> tuple[float, Floats]:
        """The sum over so many harmonics, and its slope in each phase over its curvature."""
        self._stop.check()
        # einsum, because the threads of a matrix product wait for each other on a busy machine.
        first = np.exp(-2j * np.pi * (self._phases + np.einsum("ij,j", self._basis, shift)))
        terms, power, curvature, slopes = self._weights + 0j, 0.0, 0.0, np.zeros(first.size)
        for k in 2 * np.pi * np.arange(1, count + 1):
            terms *= first
            total = terms.sum()
            power, curvature = power + abs(total) ** 2, curvature + (k * abs(total)) ** 2
            slopes += k * (terms * total.conjugate()).imag
        return power, slopes / curvature

    def climb(self, shift: Floats, count: int) -> tuple[float, Floats]:
        """The nearest maximum and its shift, by Newton's method."""
        power, pull = self.at(shift, count)
        for _ in range(_MOST_STEPS):
            step = self._inverse @ np.einsum("i,ij", pull, self.centred)
            scored = ((shift + stride * step, *self.at(shift + stride * step, count)) for stride in _STRIDES)
            if (better := next((one for one in scored if one[1] > power + _LEAST_RISE), None)) is None:
                break
            shift, power, pull = better
        return power, shift

    def highest_h(self, shift: Floats, fewest: int) -> Floats:
        """The shift that gives it, by climbing with ever more harmonics."""
        reached = []
        for count in sorted({max(count, fewest) for count in _LADDER}):
            power, shift = self.climb(shift, count)
            reached.append((power - 4 * count, shift))
        return max(reached, key=lambda rung: rung[0])[1]


def _scan_sky(phases: Floats, weights: Floats, years: Floats, levers: Floats) -> tuple[int, Floats]:
    """Where to start: the turns a year to add, and the offset, that gather the most power in the first harmonic.

    A larger error splits it into sidebands a turn a year apart, and the search has found the strongest of those. Both
    the offset's swing and the sidebands repeat each year, so the photons are first summed by the time of year.
    """
    variances, axes = np.linalg.eigh(np.cov(levers.T))
    is_scanned = variances > _LEAST_SCANNED * variances.max()
    axes = np.where(is_scanned, axes / np.sqrt(2 * np.maximum(variances, _BLIND)), 0)
    seasons = (years % 1 * _SEASONS).astype(int) % _SEASONS
    sums, places = np.zeros(_SEASONS, np.complex64), np.zeros((_SEASONS, 2))
    np.add.at(sums, seasons, weights * np.exp(-2j * np.pi * phases))
    np.add.at(places, seasons, levers / np.bincount(seasons)[seasons, None])
    tones, rows, columns = (
        np.exp(-2j * np.pi * np.outer(multiples, turns)).astype(np.complex64)
        for multiples, turns in [(_SIDEBANDS, np.arange(_SEASONS) / _SEASONS), *((_SWINGS, places @ a) for a in axes.T)]
    )
    powers = np.abs(((sums * tones)[:, None] * rows).reshape(-1, _SEASONS) @ columns.T)
    sideband, *swings = np.unravel_index(powers.argmax(), (len(tones), len(rows), len(columns)))
    return int(_SIDEBANDS[sideband]), axes @ _SWINGS[swings]


def _scan_cubics(phases: Floats, weights: Floats, time: Floats) -> tuple[float, float, float]:
    """Where to start: the multiples of time, time^2 / 2 and time^3 that gather the most power in the first harmonic.

    The search has matched the spin-down of some moment within the span, which bounds the second by the third.
    """
    sums, moments = np.zeros(_MOMENTS + 1, complex), time.min() + np.arange(_MOMENTS + 1) / _MOMENTS
    np.add.at(sums, np.rint((time - time.min()) * _MOMENTS).astype(int), weights * np.exp(-2j * np.pi * phases))
    tones, scored = np.fft.fftfreq(2 * _MOMENTS, 1 / _MOMENTS), []
    every = np.arange(3 * _CUBICS[0] - 4, 3 * _CUBICS[-1] + 5, 4)
    chirps = np.exp(-1j * np.pi * np.outer(every, moments**2)).astype(np.complex64)
    for cubic in _CUBICS:
        squares = every[is_tried := np.abs(every) <= 3 * abs(cubic) + 4]
        turned = (sums * np.exp(-2j * np.pi * cubic * moments**3)).astype(np.complex64)
        powers = np.abs(np.fft.fft(turned * chirps[is_tried], tones.size))
        square, tone = np.unravel_index(powers.argmax(), powers.shape)
        scored.append((powers[square, tone], (float(tones[tone]), float(squares[square]), float(cubic))))
    return max(scored)[1]
