"""How each detector sees one point of the sky: the wave's delay, its Doppler shift, and the antenna pattern."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scops.science.barycentre import AU, DAY, LIGHT_SPEED, Earth, Floats, direction

_GPS_ZERO = 2444244.5  # as a Julian date
_TAI_AHEAD, TT_AHEAD = 19.0, 51.184  # of GPS time, in seconds
_SPIN = (0.0, 0.0, 7.292115e-5)  # the Earth's, in radians a second
_EARTH_RADIUS = 0.021275  # in light seconds
_MOST_SFT_MISMATCH = 0.05  # LAL's limit


class Site(NamedTuple):
    """A detector, in axes that turn with the Earth."""

    position: tuple[float, float, float]  # m
    response: tuple[float, ...]  # of the symmetric tensor: xx, xy, xz, yy, yz, zz


SITES = {
    "H1": Site(
        (-2161414.926, -3834695.179, 4600350.227), (-0.3926141, -0.0776134, -0.2473890, 0.3195241, 0.2279978, 0.0730900)
    ),
    "L1": Site(
        (-74276.045, -5496283.720, 3224257.017), (0.4112809, 0.1402103, 0.2472946, -0.1090057, -0.1816156, -0.3022752)
    ),
    "V1": Site(
        (4546374.099, 842989.698, 4378576.962), (0.2438740, -0.0990838, -0.2325762, -0.4478258, 0.1878331, 0.2039518)
    ),
}


@dataclass(frozen=True)
class Geometry:
    """How the source is seen at the middle of each SFT. Within one, the wave counts as a tone of one amplitude."""

    since_epoch: Floats  # the seconds from the epoch to the wave's arrival at the barycentre
    doppler: Floats  # the frequency that is seen, over that at the barycentre
    patterns: Floats  # [SFT][2]: the responses a and b to the two polarisations

    def phases(self, f0: float, f1: float, f2: float = 0.0) -> Floats:
        """The wave's phase at each SFT, in cycles."""
        return self.since_epoch * (f0 + (f1 + f2 * self.since_epoch / 3) * self.since_epoch / 2)

    def frequencies(self, f0: float, f1: float, f2: float = 0.0) -> Floats:
        """The wave's frequency at each SFT, as the detector sees it."""
        return (f0 + (f1 + f2 * self.since_epoch / 2) * self.since_epoch) * self.doppler


@dataclass(frozen=True)
class DetectorMotion:
    """Where each SFT's detector is at its middle, and how it is turned. This is the same for all the sky."""

    since_epoch: Floats  # seconds
    earth: Earth
    offsets: Floats  # from the Earth's centre, in m
    turning: Floats  # the velocities about it, in m/s
    responses: Floats  # [SFT][3][3], in axes that turn with the Earth
    sidereal_times: Floats  # radians

    @classmethod
    def of(cls, detectors: NDArray[np.str_], middles: Floats, epoch: float) -> "DetectorMotion":
        """Times are GPS seconds."""
        tt = _GPS_ZERO, (middles + TT_AHEAD) / DAY
        earth = Earth.at(*tt)
        import erfa  # Earth.at has said how to install it

        with warnings.catch_warnings(action="ignore"):  # of leap seconds yet to come, each worth 1.6 µs of delay
            ut = erfa.taiutc(_GPS_ZERO, (middles + _TAI_AHEAD) / DAY)
        sites = [SITES[name] for name in detectors]
        position, turned = np.array([site.position for site in sites]), erfa.c2t00b(*tt, *ut, 0.0, 0.0)
        offsets, turning = (np.einsum("nji,nj->ni", turned, v) for v in (position, np.cross(_SPIN, position)))
        responses = np.array([site.response for site in sites])[:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]]
        return cls(middles - epoch, earth, offsets, turning, responses, erfa.gmst06(*ut, *tt))

    @cached_property
    def positions(self) -> Floats:
        """From the barycentre, in light seconds."""
        return self.earth.place(self.offsets)

    @cached_property
    def velocities(self) -> Floats:
        """Over the speed of light."""
        return AU / DAY * self.earth.velocity + self.turning / LIGHT_SPEED

    def towards(self, ra: float, dec: float) -> Geometry:
        """For a point of the sky, in degrees."""
        ra, dec = math.radians(ra), math.radians(dec)
        source, patterns = direction(ra, dec), _patterns(self.responses, ra - self.sidereal_times, dec)
        delays, approach = self.earth.delay(source, self.offsets), self.earth.approach(source, self.turning)
        return Geometry(self.since_epoch + delays, 1 + approach, patterns)


def longest_sft(f0: float, f1: float) -> float:
    """The seconds for which a wave is nearly a pure tone, although the Earth's turning and the spin-down shift it.

    A frequency that drifts at the rate r through an SFT of T seconds loses (pi r T^2)^2 / 180 of its power.
    """
    drift = f0 * _EARTH_RADIUS * _SPIN[2] ** 2 + abs(f1)
    return math.sqrt(math.sqrt(180 * _MOST_SFT_MISMATCH) / (math.pi * drift))


def _patterns(response: Floats, longitude: Floats, dec: float) -> Floats:
    sine, cosine = np.sin(longitude), np.cos(longitude)
    west = np.stack([sine, -cosine, np.zeros_like(sine)], axis=-1)
    north = np.stack([-np.sin(dec) * cosine, -np.sin(dec) * sine, np.full_like(sine, np.cos(dec))], axis=-1)
    to_west, to_north = (np.einsum("nij,nj->ni", response, axis) for axis in (west, north))
    ww, nn, wn = (np.einsum("ni,ni->n", a, b) for a, b in ((west, to_west), (north, to_north), (west, to_north)))
    return np.stack([ww - nn, 2 * wn], axis=-1)
