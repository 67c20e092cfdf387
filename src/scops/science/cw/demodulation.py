"""The F-statistic from the 16 bins around a template's frequency in each SFT. It suits narrow bands."""

import numpy as np
from numpy.typing import NDArray

from scops.runtime.device import Device
from scops.science.barycentre import Floats
from scops.science.cw.barycentring import Barycentring
from scops.science.cw.grid import CELL, SIDE_BINS, TemplateGrid
from scops.science.cw.observation import CwObservation, Whitened
from scops.science.cw.programs import FRACTION_BITS, GROUP, padded, source

_MOST_TERMS, _MOST_BATCH = 1 << 24, 1 << 15
_WORK_FOR_A_UNIT, _WORK_FOR_A_CORE = 1 << 21, 1 << 18  # templates times SFTs, in one launch
_OFFSETS = np.arange(1 - SIDE_BINS, SIDE_BINS + 1)
_ONE_POLARISATION = 1e-9  # the determinant of the antenna patterns, as a share of their squared trace


class Demodulation:
    """A `TwoFMethod` of scan.py, with one term for each segment."""

    name = "demodulation"

    def __init__(
        self, device: Device, observation: CwObservation, grid: TemplateGrid, barycentring: Barycentring
    ) -> None:
        limits, segments = device.limits, observation.segments
        work = limits.compute_units * (_WORK_FOR_A_CORE if limits.is_cpu else _WORK_FOR_A_UNIT)
        templates = max(GROUP, min(work // sum(map(len, segments)), _MOST_TERMS // len(segments)))
        width = padded(min(grid.f0.count, templates), CELL)
        batch = min(grid.f1.count, max(1, templates // padded(width)), _MOST_BATCH)
        self.terms = device.empty((batch, len(segments), width), np.float32)

        data, self._barycentring = observation.data, barycentring
        tracks = device.empty((len(data.values), 6), np.uint64), device.empty((len(data.values), 2), np.float32)
        # Counting from the first bin may change the sign of every SFT's share, and so changes nothing.
        first = barycentring.spins(grid.f0.first, grid.f1.first, barycentring.f2, data.first_bin)
        spins = np.stack([first, barycentring.spins(grid.f0.step), barycentring.spins(0, grid.f1.step)], axis=1)
        self._aiming = device.array(spins), *tracks
        ends = device.array(np.array([(segment.start, segment.stop) for segment in segments], np.uint32))
        self._inputs = device.array(data.values), data.values.shape[1], *tracks, ends
        program = device.build(source("demodulate.cl", SIDE=SIDE_BINS, FRACTION_BITS=FRACTION_BITS))
        self._find_tracks, self._kernel = program["find_tracks"], program["demodulate"]

    def aim(self, view: int) -> None:
        self._barycentring.aim(self._find_tracks, view, *self._aiming)

    def prepare(self, frequencies: range) -> None:
        self._frequencies = frequencies

    def compute(self, spindowns: range) -> None:
        (_, segments, width), count = self.terms.shape, len(self._frequencies)
        arguments = *self._inputs, self._frequencies.start, spindowns.start, count, width, self.terms
        self._kernel(*arguments, global_size=(padded(count), segments, len(spindowns)), local_size=(GROUP, 1, 1))


def demodulated(data: Whitened, used: NDArray[np.intp], places: Floats, phases: Floats) -> NDArray[np.complex128]:
    """The amplitudes in the `used` SFTs of a tone that lies at these places, in bins, with these phases."""
    places = places[:, None] - data.first_bin
    bins = np.floor(places).astype(int) + _OFFSETS
    held = np.clip(bins, 0, data.values.shape[1] - 1)  # a follow-up may stray beyond the band that was read
    shares = (1 - 2 * (bins & 1)) * (bins == held) * np.sinc(places - bins)
    return np.asarray((data.values[used[:, None], held] * shares).sum(axis=1) * np.exp(-2j * np.pi * (phases % 1)))


def two_f(observation: CwObservation, f0: float, f1: float, groups: NDArray[np.int64]) -> Floats:
    """2F of each group of SFTs, on the host in FP64. `groups` has a number for each SFT, or -1 to leave it out."""
    geometry, data, used = observation.geometry, observation.data, np.flatnonzero(groups >= 0)
    places = geometry.frequencies(f0, f1, observation.f2)[used] * observation.duration
    q = demodulated(data, used, places, geometry.phases(f0, f1, observation.f2)[used])
    a, b = geometry.patterns[used].T * np.sqrt(data.weights[used] / data.weights.mean())
    aa, bb, ab, *parts = (
        np.bincount(groups[used], each)
        for each in (a * a, b * b, a * b, a * q.real, a * q.imag, b * q.real, b * q.imag)
    )
    fa, fb = parts[0] + 1j * parts[1], parts[2] + 1j * parts[3]
    determinant = aa * bb - ab**2
    sees_both = determinant > _ONE_POLARISATION * (aa + bb) ** 2
    both = bb * abs(fa) ** 2 + aa * abs(fb) ** 2 - 2 * ab * (fa * fb.conj()).real
    powers = np.where(sees_both, both, abs(fa) ** 2 + abs(fb) ** 2)
    return np.asarray(2 * powers / np.maximum(np.where(sees_both, determinant, aa + bb), np.finfo(float).tiny))
