"""The patch of sky around a search's position: its grid, and the follow-up that refines position and spin together."""

import math
from dataclasses import dataclass, replace

import numpy as np

from scops.base.errors import InputError
from scops.science.pulsar.astrometry import Uncertainties
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.photons import Floats, Photons, Spin
from scops.science.pulsar.programs import HARMONICS
from scops.science.sky import SkyGrid, around, coordinates, east_and_north, unit_vector

LARGEST_RADIUS = 1800.0  # arcseconds. Beyond, the photons that suit one point no longer suit the others.
_OUTWARDS = np.array([0.0, 0.0, 1.0])  # the patch's centre, in the axes of the photons' levers
_EARTHS_SPEED = 1.03e-4  # at most, over that of light
_LENGTHENING, _MOST_STEPS, _STRIDES = 1.6, 4, (1, 0.3)  # of the follow-up's stretches, and at each length
_LONGEST_STEP, _SHORTEST_STEP = 0.5, 1e-3  # as mismatches
_ECLIPTIC_POLE = unit_vector(270, 90 - 84381.406 / 3600)
_BEYOND = 1.5  # radii, to which a search may find a pulsar
_RIM = 256  # points
_PULL = 0.01  # the mismatch that a step of the patch's radius has at least, where arrivals say nothing of the position
_WANDER = 8.0  # turns through the year, by which a follow-up may leave the patch


@dataclass(frozen=True)
class SkyPatch:
    """An offset d of the position adds f d . lever to a phase, so a trial stands for one product f d at every f.

    The grid is made for the highest frequency. At a lower one, its points lie further apart, and fewer are needed.
    """

    centre: Position
    radius: float  # radians
    frequency: float
    grid: SkyGrid
    metric: Floats

    @classmethod
    def covering(
        cls, centre: Position, arcseconds: float, frequency: float, pairs: Pairs, mismatch: float, spin_loss: float
    ) -> "SkyPatch":
        if pairs.levers is None:
            raise InputError("these times are barycentred for one position already, so --radius cannot try others")
        radius, metric = math.radians(arcseconds / 3600), frequency**2 * pairs.metric(pairs.levers)
        return cls(centre, radius, frequency, SkyGrid.covering(_OUTWARDS, radius, metric, mismatch, spin_loss), metric)

    @property
    def shifts(self) -> Floats:
        """[point][3]: the products f d, in Hz."""
        return np.asarray(self.frequency * (self.grid.directions - _OUTWARDS))

    def lowest_frequencies(self) -> Floats:
        """For each point, the frequency below which no pulsar of the patch has it for the nearest.

        A lower frequency shrinks the patch's products f d towards 0. Where the metric is the identity, they stay within
        an ellipsoid that shrinks alike, and a point is needed once its cell reaches that.
        """
        values, vectors = np.linalg.eigh(self.metric)
        whitening, cell = vectors * np.sqrt(np.maximum(values, 0)), math.sqrt(self.grid.spacing / 2)
        if not cell:
            return np.zeros(1)
        rim = (around(_OUTWARDS, self.radius, np.linspace(0, 2 * np.pi, _RIM, endpoint=False)) - _OUTWARDS) @ whitening
        shape = np.linalg.inv(rim.T @ rim / _RIM + cell**2 * np.eye(3))
        points = (self.grid.directions - _OUTWARDS) @ whitening
        normals = points @ shape
        sizes, largest = np.einsum("ij,ij->i", normals, points), np.einsum("ij,ij->i", rim @ shape, rim).max()
        clear = np.maximum(sizes - cell * np.linalg.norm(normals, axis=1), 0)
        return np.asarray(self.frequency * clear / np.sqrt(np.maximum(sizes, 1e-30) * largest))

    @property
    def doppler(self) -> float:
        """The Hz by which a pulsar's peaks at two points can differ."""
        return 2 * self.radius * self.frequency * _EARTHS_SPEED

    def positions(self, photons: Photons) -> float:
        """How many positions a fold of the whole span tells apart, at most."""
        assert photons.levers is not None
        swings = np.sqrt(2 * np.maximum(np.linalg.eigvalsh(np.cov(photons.levers[:, :2].T)), 0))
        turns = np.minimum(self.frequency * self.radius * swings + _WANDER, self.frequency * swings)
        return float(np.prod(1 + 2 * HARMONICS * turns))

    def with_mirror_image(self, position: Position, errors: Uncertainties) -> Uncertainties:
        """Arrivals hardly tell the two sides of the ecliptic apart, so errors reach to an image within the patch."""
        axes = _axes(position)
        *across, height = axes @ _ECLIPTIC_POLE
        image = axes[2] - 2 * height * _ECLIPTIC_POLE
        if not (errors.ra and errors.dec) or np.linalg.norm(image - _axes(self.centre)[2]) > _BEYOND * self.radius:
            return errors
        east, north = np.degrees(2 * height * np.array(across)).tolist()
        ra, dec = math.hypot(errors.ra, east / math.cos(math.radians(position.dec))), math.hypot(errors.dec, north)
        if not (errors.pmra and errors.pmdec):
            return replace(errors, ra=ra, dec=dec)
        east, north = (2 * np.dot([position.ra_motion, position.dec_motion], across) * np.array(across)).tolist()
        return replace(
            errors, ra=ra, dec=dec, pmra=math.hypot(errors.pmra, east), pmdec=math.hypot(errors.pmdec, north)
        )

    def photons_from(self, photons: Photons, position: Position) -> Photons:
        """The photons of the centre, referred to the barycentre from another position."""
        assert photons.levers is not None
        turned = _axes(position) @ _axes(self.centre).T
        times = photons.times + np.einsum("ij,j", photons.levers, turned[2] - _OUTWARDS)
        return replace(photons, times=times, levers=photons.levers @ turned.T)

    def refined(self, photons: Photons, point: int, spin: Spin, window: float) -> tuple[Position, Spin]:
        """Climbs from a peak of the first stage to the position and the spin with the strongest first harmonic.

        The power is summed over stretches of time, which begin as long as the window and grow to the whole span. The
        maximum at one length lies within the main peak of the next, so a few steps of Newton's method reach that.
        """
        position = self._position_of(point, spin.f0)
        count = math.ceil(photons.span / (math.sqrt(2) * window))
        while True:
            f0, f1, *offset = _climb(self.photons_from(photons, position), spin, count, self.radius).tolist()
            position, spin = _moved(position, np.array(offset)), Spin(spin.f0 + f0, spin.f1 + f1)
            if count == 1:
                return position, spin
            count = min(count - 1, math.ceil(count / _LENGTHENING))

    def _position_of(self, point: int, frequency: float) -> Position:
        """Where a pulsar of this frequency gives the phases of that point."""
        axes, wanted = _axes(self.centre), _OUTWARDS + self.shifts[point] / frequency
        misses = self.grid.directions - wanted
        nearest = self.grid.directions[np.einsum("ij,jk,ik->i", misses, self.metric, misses).argmin()]
        start = Position(*coordinates(nearest @ axes))
        tangent = _axes(start)[:2] @ axes.T
        curvature = tangent @ self.metric @ tangent.T + _PULL / self.radius**2 * np.eye(2)
        offset = np.linalg.solve(curvature, tangent @ self.metric @ (wanted - nearest))
        return _moved(start, offset * self.radius / max(self.radius, float(np.linalg.norm(offset))))


def _axes(position: Position) -> Floats:
    """East, north and outwards."""
    return np.vstack([east_and_north(position.ra, position.dec), unit_vector(position.ra, position.dec)])


def _moved(position: Position, offset: Floats) -> Position:
    return Position(*coordinates(np.append(offset, 1) @ _axes(position)))


def _climb(photons: Photons, spin: Spin, count: int, radius: float) -> Floats:
    """The changes of f0, f1, east and north that lead to the nearest maximum of the power in so many stretches."""
    assert photons.levers is not None
    times, weights, phases = photons.times, photons.weights.astype(np.float32), photons.phases(spin)
    starts = np.flatnonzero(np.diff(photons.stretches(count), prepend=-1))
    sizes, variances = np.diff(starts, append=times.size), photons.weights**2
    totals = np.add.reduceat(variances, starts)
    basis = np.vstack([times, times**2 / 2, (spin.f0 + spin.f1 * times) * photons.levers.T])
    basis -= np.repeat(np.add.reduceat(basis * variances, starts, axis=1) / totals, sizes, axis=1)
    basis, outwards = basis[:4], basis[4]  # the sphere's curvature is all that tells a latitude on the ecliptic
    # A pulsar's power is its squared amplitude times `pairs`, less the share that this metric gives.
    pairs = float(np.square(totals).sum())
    metric = (2 * np.pi) ** 2 / pairs * np.einsum("ik,jk", basis * (variances * np.repeat(totals, sizes)), basis)
    span = photons.span
    metric += _PULL * np.diag([(span / count) ** 2, (span**2 / count) ** 2 / 100, radius**-2, radius**-2])
    scales = 1 / np.sqrt(np.diag(metric))
    inverse = np.outer(scales, scales) * np.linalg.inv(np.outer(scales, scales) * metric)

    def power_and_slope(shift: Floats) -> tuple[float, Floats]:
        turns = phases + np.einsum("i,ij", shift, basis) - shift[2:] @ shift[2:] / 2 * outwards
        angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
        cosines, sines = weights * np.cos(angles), weights * np.sin(angles)
        real, imaginary = np.add.reduceat(cosines, starts, dtype=float), np.add.reduceat(sines, starts, dtype=float)
        pulls = cosines * np.repeat(imaginary, sizes) - sines * np.repeat(real, sizes)
        slope = np.einsum("ij,j", basis, pulls) - np.einsum("j,j", outwards, pulls) * shift * [0, 0, 1, 1]
        return float((real**2 + imaginary**2).sum()), 4 * np.pi * slope

    power, slope = power_and_slope(shift := np.zeros(4))
    for _ in range(_MOST_STEPS):
        step = inverse @ slope / (2 * max(power - variances.sum(), math.sqrt(pairs)))
        if (length := float(step @ metric @ step)) < _SHORTEST_STEP:
            break
        step *= min(1, math.sqrt(_LONGEST_STEP / length))
        scored = ((shift + stride * step, *power_and_slope(shift + stride * step)) for stride in _STRIDES)
        if (better := next((one for one in scored if one[1] > power), None)) is None:
            break
        shift, power, slope = better
    return shift
