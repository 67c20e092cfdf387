"""When a wave that reaches the Earth passes the solar system's barycentre. It needs no data files and no network."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scops.base.errors import InputError, missing_extra

Floats = NDArray[np.float64]

DAY = 86400.0  # seconds
LIGHT_SPEED = 299792458.0  # m/s
AU = 499.00478383615643  # in light seconds
_SUN_MASS = 4.925490947e-6  # GM / c^3, in seconds
_GRAZING = 1.08e-5  # au: the argument of the Shapiro delay at the Sun's limb


def direction(ra: ArrayLike, dec: ArrayLike) -> Floats:
    """Unit vectors along a last axis of three, for J2000 coordinates in radians."""
    ra, dec = np.broadcast_arrays(np.asarray(ra, float), np.asarray(dec, float))
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


@dataclass(frozen=True)
class Earth:
    """At some instants. Vectors lie along a last axis of three, and broadcast against a `direction`."""

    clock: Floats  # TDB - TT, in seconds
    from_sun: Floats  # au
    position: Floats  # au, from the barycentre
    velocity: Floats  # au a day

    @classmethod
    def at(cls, whole: ArrayLike, rest: ArrayLike) -> "Earth":
        """At the Julian dates `whole` + `rest` in TT. One double would round them to 40 µs."""
        try:
            import erfa
        except ImportError:
            raise InputError(missing_extra("science", "The Earth's ephemeris")) from None
        clock = erfa.dtdb(whole, rest, 0.0, 0.0, 0.0, 0.0)
        from_sun, from_barycentre = erfa.epv00(whole, np.asarray(rest, float) + clock / DAY)
        return cls(clock, from_sun["p"], from_barycentre["p"], from_barycentre["v"])

    @classmethod
    def interpolated(cls, whole: float, rest: Floats) -> "Earth":
        """As `at`, to 0.2 µs of delay, from the ephemeris of each day. That is faster for many instants a day."""
        days = np.unique(np.floor(rest) + np.arange(2)[:, None])
        if days.size >= rest.size:
            return cls.at(whole, rest)
        known, before = cls.at(whole, days), np.searchsorted(days, rest, "right") - 1
        x = (rest - days[before])[:, None]
        (p0, p1), (v0, v1) = (each[[before, before + 1]] for each in (known.position, known.velocity))
        bend, twist = 3 * (p1 - p0) - 2 * v0 - v1, v0 + v1 - 2 * (p1 - p0)  # of Hermite's cubic
        position, velocity = p0 + x * (v0 + x * (bend + x * twist)), v0 + x * (2 * bend + 3 * x * twist)
        return cls(np.interp(rest, days, known.clock), position + (known.from_sun[before] - p0), position, velocity)

    def place(self, offset: ArrayLike = 0.0) -> Floats:
        """The observer's, in light seconds from the barycentre. `offset` is as for `delay`."""
        return np.asarray(AU * self.position + np.asarray(offset, float) / LIGHT_SPEED)

    def delay(self, source: Floats, offset: ArrayLike = 0.0) -> Floats:
        """The seconds to add to TT for the arrival at the barycentre in TDB, to about 20 µs.

        `offset` is the observer's from the Earth's centre, in metres along J2000 axes.
        """
        passage = np.linalg.norm(self.from_sun, axis=-1) + _dot(self.from_sun, source)
        gravity = 2 * _SUN_MASS * np.log(np.maximum(passage, _GRAZING))
        return np.asarray(self.clock + _dot(self.place(offset), source) + gravity)

    def approach(self, source: Floats, velocity: ArrayLike = 0.0) -> Floats:
        """The speed towards the source over that of light: a frequency is seen times 1 + this.

        `velocity` is the observer's about the Earth's centre, in m/s along J2000 axes.
        """
        return _dot(AU / DAY * self.velocity + np.asarray(velocity, float) / LIGHT_SPEED, source)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", a, b))
