"""A search for continuous gravitational waves, by the resampling that `scops cw` runs."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scops.base.progress import Reporter
from scops.bench.suite.builtin import Builtin, require, unavailable_if_refused
from scops.runtime.device import Device
from scops.science.cw.grid import CELL
from scops.science.cw.injection import Injection
from scops.science.cw.observation import whiten
from scops.science.cw.resampling import Resampling
from scops.science.cw.scan import CwStage, Scan
from scops.science.cw.setting import CwQuery, Setting
from scops.science.cw.sft import Sfts
from scops.science.cw.top import Leaders

_SIDE, _SAMPLES = 128, 12  # of the reference: the bins on either side of a template, and the cells that it tries
_TOLERANCE = 0.35  # of the root of 2F: five times the noise that the bins beyond those, or beyond a slice, can add
_LOUDNESS = 40  # h0 in units of the noise over the root of the seconds of data, which gives 2F of a few hundred


class CwSize(NamedTuple):
    hours: int  # of a segment, from each of two detectors
    segments: int
    frequencies: int
    spindowns: int

    def __str__(self) -> str:
        return f"{self.frequencies} frequencies x {self.spindowns} spin-downs, {self.segments} x {self.hours} h"


def reference(
    setting: Setting, sfts: Sfts, noise: float, f0: float, f1: float, side: int | None = None, f2: float = 0
) -> float:
    """The F-statistic as it is defined, in double precision: no interpolation, no FFT and no fixed point.

    It is 2F, summed over the segments, from `side` bins on either side of the template, or else from all.
    """
    duration, u = sfts.times.duration, setting.geometry.since_epoch
    places = ((f0 + f1 * u + f2 * u**2 / 2) * setting.geometry.doppler * duration)[:, None]
    bins = sfts.first_bin + np.arange(sfts.values.shape[1])[None, :]
    if side:
        bins = np.floor(places).astype(int) + np.arange(1 - side, side + 1)
    whitened = np.take_along_axis(sfts.values, bins - sfts.first_bin, axis=1) / np.float64(
        noise * np.sqrt(duration / 2)
    )
    sums = (whitened * ((1 - 2 * (bins % 2)) * np.sinc(places - bins))).sum(axis=1)
    q, total = sums * np.exp(-2j * np.pi * ((f0 * u + f1 * u * u / 2 + f2 * u**3 / 6) % 1)), 0.0
    for segment in setting.segments:
        a, b = setting.geometry.patterns[segment].T
        fa, fb, aa, bb, ab = a @ q[segment], b @ q[segment], a @ a, b @ b, a @ b
        total += 2 * (bb * abs(fa) ** 2 + aa * abs(fb) ** 2 - 2 * ab * (fa * fb.conjugate()).real) / (aa * bb - ab**2)
    return total


class SyntheticSearch:
    """A search of noise with three waves in it: near the grid's first template, its middle and its last."""

    def __init__(self, device: Device, size: CwSize, method: str = "resampling") -> None:
        seconds, made_up = 3600 * size.hours, Injection(0, 0, 0, hours=size.hours * size.segments)
        band, steepest = (size.frequencies - 1) / (2 * seconds), (1 - size.spindowns) / (size.segments * seconds**2)
        request = CwQuery(70, -23, (100, 100 + band), (steepest, 0), None, size.segments, made_up.noise, method)
        self.setting = setting = Setting.of(request, made_up.times(), Reporter())
        self._noise, grid = made_up.noise, setting.grid
        self._waves = [(round(n * (grid.f0.count - 1) / 2), round(n * (grid.f1.count - 1) / 2)) for n in range(3)]
        needed = setting.reach()
        self.sfts = made_up.background(range(needed.start - _SIDE, needed.stop + _SIDE))
        for i, j in self._waves:
            wave = replace(made_up, f0=grid.f0[i], f1=grid.f1[j], h0=_LOUDNESS * made_up.noise / math.sqrt(seconds))
            self.sfts = wave.added_to(self.sfts, setting.geometry)
        self.scan = Scan(device, CwStage(setting, whiten(self.sfts, request.noise, device), method))
        self._side = _SIDE if method == "resampling" else 8

    def agrees(self, leaders: Leaders) -> bool:
        """Whether every cell has a leader, some of them have the reference's 2F, and no wave was passed over."""
        cells = np.random.default_rng(0).integers(len(leaders.two_f), size=_SAMPLES).tolist()
        cells += [i // CELL for i, _ in self._waves]
        found = np.sqrt(leaders.two_f)
        return (
            bool(found.all())
            and all(abs(found[cell] - self._root(*leaders.template(cell))) < _TOLERANCE for cell in cells)
            and all(found[i // CELL] > self._root(i, j) - _TOLERANCE for i, j in self._waves)
        )

    def _root(self, i: int, j: int) -> float:
        grid = self.setting.grid
        return math.sqrt(reference(self.setting, self.sfts, self._noise, grid.f0[i], grid.f1[j], self._side))


class Cw(Builtin):
    """Memory bandwidth, in long FP32 FFTs: the search of `scops cw`, a stand-in for Einstein@Home's."""

    name, unit, group = "cw", "Mtemplates/s", "science"
    # For a CPU when quick; for a CPU; and for every card, so that cards can be compared.
    sizes = CwSize(12, 1, 14_000, 8), CwSize(48, 1, 60_000, 16), CwSize(120, 1, 250_000, 512)

    def setup(self, device: Device) -> None:
        require("science", "erfa")
        size = self.sizes[(0 if self.quick else 1) if device.limits.is_cpu else 2]
        with unavailable_if_refused():
            self.search = SyntheticSearch(device, size)
        if device.limits.is_cpu:
            self.tests = "Arithmetic, in long FP32 FFTs: the search of `scops cw`, a stand-in for Einstein@Home's."
        self.arguments, self.work = str(size), self.search.setting.grid.templates / 1e6
        method = self.search.scan.method
        assert isinstance(method, Resampling)
        slicing, passes = method.slicing, len(method.transforms.passes)
        self.flops = 5 * slicing.points * math.log2(slicing.length)
        # The series come from the cache. Each later pass is fed through memory, and so is the top list.
        self.nbytes = slicing.points * (16 * (passes - 1) + 8 * slicing.width / slicing.length)

    def step(self) -> None:
        for _ in self.search.scan.queue():
            pass

    def check(self) -> bool:
        return self.search.agrees(self.search.scan.top.take())
