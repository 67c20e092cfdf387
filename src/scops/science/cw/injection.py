"""Made-up data: Gaussian noise, and the wave of a star at a known place among the templates."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from scops.base.errors import InputError
from scops.base.quantities import (
    parse_angle,
    parse_dec,
    parse_duration,
    parse_frequency,
    parse_integer,
    parse_ra,
    parse_real,
)
from scops.science.cw.geometry import Geometry
from scops.science.cw.sft import Sfts, Times

_DETECTORS, _START, _DURATION = ("H1", "L1"), 1238166018.0, 1800.0  # as LIGO's third observing run began
_OF_MADE_UP_DATA = ("noise", "hours", "seed")
_KEYS: dict[str, tuple[Callable[[str, str], float], float, float]] = {  # the parser, the least value and the most
    "f0": (parse_frequency, 0, 1e5),
    "f1": (partial(parse_real, unit="Hz/s"), -1, 1),
    "f2": (parse_real, -1e-6, 1e-6),
    "ra": (parse_ra, 0, 360),
    "dec": (parse_dec, -90, 90),
    "h0": (parse_real, 0, 1),
    "cosi": (parse_real, -1, 1),
    "psi": (parse_angle, -360, 360),
    "phi0": (parse_angle, -360, 360),
    "noise": (parse_real, 0, 1),
    "hours": (lambda text, name: parse_duration(text, name, "h") / 3600, 0.5, 20_000),
    "seed": (parse_integer, 0, 2**53),
}


@dataclass(frozen=True)
class Injection:
    f0: float  # Hz, at the epoch
    f1: float  # Hz/s
    h0: float = 1e-24
    cosi: float = 0.3  # of the angle between the star's axis and the line of sight
    psi: float = 40.0  # the polarisation angle, and
    phi0: float = 63.0  # the phase at the epoch, both in degrees
    noise: float = 1e-23  # the root of the one-sided spectral density
    hours: float = 48.0
    seed: float = 0
    f2: float = 0.0
    ra: float | None = None  # degrees; by default the search's
    dec: float | None = None

    @classmethod
    def parse(
        cls,
        text: str,
        f0: tuple[float, float],
        f1: tuple[float, float],
        has_files: bool,
        f2: tuple[float, float] = (0, 0),
    ) -> "Injection":
        """Reads a text such as "h0=2e-24, f0=100.1". By default the wave lies in the middle of the ranges."""
        given = {}
        for part in filter(str.strip, text.replace(";", ",").split(",")):
            word, _, number = part.partition("=")
            key = word.strip().lower()
            if key not in _KEYS or key in given:
                raise InputError(f"--inject takes KEY=VALUE once for any of {', '.join(_KEYS)}, not {part[:80]!r}")
            if has_files and key in _OF_MADE_UP_DATA:
                raise InputError(f"--inject's {key} is for made-up data: leave it out, or the SFT files")
            parse, low, high = _KEYS[key]
            given[key] = parse(number, f"--inject's {key}")
            if not low <= given[key] <= high:
                raise InputError(f"--inject's {key} must be from {low:g} to {high:g}, not {number.strip()[:80]!r}")
        return cls(**{"f0": sum(f0) / 2, "f1": sum(f1) / 2, "f2": sum(f2) / 2} | given)

    def __str__(self) -> str:
        return ",".join(f"{name}={value:.15g}" for name, value in asdict(self).items() if value is not None)

    def times(self) -> Times:
        starts = _START + _DURATION * np.arange(round(self.hours * 3600 / _DURATION))
        return Times(np.tile(_DETECTORS, len(starts)), np.repeat(starts, len(_DETECTORS)), _DURATION)

    def background(self, bins: range, times: Times | None = None) -> Sfts:
        times = times or self.times()
        parts = np.random.default_rng(int(self.seed)).standard_normal((len(times), 2 * len(bins)), np.float32)
        parts *= self.noise * math.sqrt(times.duration / 4)
        return Sfts(times, bins.start, parts.view(np.complex64))

    def added_to(self, sfts: Sfts, geometry: Geometry) -> Sfts:
        duration, (a, b), angle = sfts.times.duration, geometry.patterns.T, 2 * math.radians(self.psi)
        plus = self.h0 * (1 + self.cosi**2) / 2 * (a * math.cos(angle) + b * math.sin(angle))
        cross = self.h0 * self.cosi * (b * math.cos(angle) - a * math.sin(angle))
        phases = geometry.phases(self.f0, self.f1, self.f2) % 1 + self.phi0 / 360
        amplitudes = duration / 2 * (plus - 1j * cross) * np.exp(2j * np.pi * phases)
        values, bins = sfts.values.copy(), sfts.first_bin + np.arange(sfts.values.shape[1])
        places, signs = geometry.frequencies(self.f0, self.f1, self.f2) * duration, 1 - 2 * (bins % 2)
        for row, amplitude, place in zip(values, amplitudes, places, strict=True):
            row += amplitude * (signs * np.sinc(place - bins))
        return replace(sfts, values=values)
