"""The F-statistic of a whole slice of frequencies from two FFTs. It suits wide bands.

In the barycentre's time a star's phase is a plain polynomial, so Fa and Fb are Fourier transforms of the strain times
the antenna patterns, once the spin-down is taken out (Jaranowski, Krolak and Schutz 1998; Patel et al. 2010).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scops.fft.digits import log2
from scops.fft.large.plan import SHORTEST, shortlist
from scops.fft.large.transforms import End, Transforms
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.science.cw.barycentring import Barycentring, factor
from scops.science.cw.grid import CELL, SIDE_BINS, TemplateGrid
from scops.science.cw.observation import CwObservation
from scops.science.cw.programs import FRACTION_BITS, GROUP, fixed_phase, padded, source, text

_POINTS_FOR_A_UNIT, _MEMORY_A_POINT = 1 << 18, 128  # in one launch
_STRETCH_WORDS = 6  # of 64 bits
_LONGEST = 1 << 24  # of the search's FFTs
_LONGEST_IN_TWO_PASSES, _THIRD_PASS_COST = 1 << 20, 1.5
_SLICE_COST = 1 << 14  # for each compute unit: the points of FFT that take as long as a slice's other launches
_LEAST_SAMPLES = 256  # in an SFT, whose ends fall between two
_OVERSAMPLING = 3  # of an SFT's series, at which a cubic spline's images have 3e-6 of the power at most
_MOST_TERMS = 1 << 31
_DOPPLER = 1.00011  # by which the Earth's motion can stretch a band
_SITES_APART, _SPEEDS_APART = 0.05, 4e-6  # two detectors, at most: in light seconds, and over the speed of light


def _end(name: str, before: str = "") -> End:
    """The parameters are those that follow `spare` in the file."""
    parameters = text(name).partition("local void *spare,")[2].partition(")")[0]
    return End(before + text(name), tuple(" ".join(each.split()) for each in parameters.split(",")))


LOAD_BINS = _end("load_bins.cl", f"enum {{ FRACTION_BITS = {FRACTION_BITS} }};\n")
LOAD_SERIES, STORE_POWERS = _end("load_series.cl", text("phase.cl")), _end("store_powers.cl")


@dataclass(frozen=True)
class Slicing:
    """How a band is cut into slices, each of which is one FFT wide."""

    length: int  # of the search's FFTs
    width: int  # frequencies in a slice
    reach: int  # the bins on either side of a slice's middle that an SFT gives
    points: int  # of FFT, in the whole search

    @property
    def strain_length(self) -> int:
        """The length of one SFT's time series."""
        return max(SHORTEST, 1 << (2 * _OVERSAMPLING * self.reach - 1).bit_length())


def choose_slicing(observation: CwObservation, grid: TemplateGrid, limits: Limits) -> Slicing | None:
    """The cheapest that fits the device, if any does."""
    bins_a_step, rows = grid.f0.step * observation.duration, 2 * len(observation.segments)
    drift = (grid.f1.last - grid.f1.first) * np.abs(observation.geometry.since_epoch).max() * observation.duration
    most_sfts, costs = max(map(len, observation.segments)), {}
    for length in (1 << bits for bits in range(_LONGEST.bit_length())):
        # An FFT wraps round. The bins beyond one end of a slice must stay clear of every template at the other.
        room = int(length / _DOPPLER**3 - (drift + 2 * SIDE_BINS + 4) / bins_a_step) // CELL * CELL
        if room <= 0 or length * bins_a_step < _LEAST_SAMPLES:
            continue
        slices = -(-grid.f0.count // room)
        width = padded(-(-grid.f0.count // slices), CELL)
        reach = math.ceil(_DOPPLER * (width * bins_a_step + drift) / 2) + SIDE_BINS + 1
        slicing = Slicing(length, width, reach, slices * length * rows * grid.f1.count)
        arrays = [4 * rows * length] * 2 + [8 * most_sfts * slicing.strain_length] * 2
        fits = sum(arrays) + observation.data.values.nbytes < limits.memory / 2 and max(arrays) < limits.largest_array
        if fits and rows * length < _MOST_TERMS:
            passes = _THIRD_PASS_COST if length > _LONGEST_IN_TWO_PASSES else 1
            costs[slicing] = passes * slicing.points + slices * rows * _SLICE_COST * limits.compute_units
    return min(costs, key=costs.__getitem__, default=None)


def transforms_at_once(length: int, limits: Limits) -> int:
    return max(1, min(_POINTS_FOR_A_UNIT * limits.compute_units, limits.memory // _MEMORY_A_POINT) // length)


class Resampling:
    """A `TwoFMethod` of scan.py, with two terms for each segment."""

    name = "resampling"

    def __init__(
        self,
        device: Device,
        observation: CwObservation,
        grid: TemplateGrid,
        barycentring: Barycentring,
        slicing: Slicing,
    ) -> None:
        self._grid, self._segments, self.slicing = grid, observation.segments, slicing
        self._interval = 1 / (slicing.length * grid.f0.step)  # seconds from sample to sample
        limits, data, rows, count = (
            device.limits,
            observation.data,
            2 * len(self._segments),
            len(observation.data.values),
        )
        self._curve_step = self._curve(grid.f1.step)
        self._bins, self._first_bin = device.array(data.values), data.first_bin
        self._stretches = device.empty((count, _STRETCH_WORDS), np.uint64)
        self._middles = device.empty((count, 2), np.uint64)
        self._slopes = device.empty((len(self._segments), 2), np.uint64)
        self._barycentring, self._samplings = barycentring, device.array(self._sampling(observation, barycentring))
        # These bounds hold for every view.
        self._slack = math.ceil((_SITES_APART + _SPEEDS_APART * observation.duration) / self._interval)
        self._longest = math.ceil(_DOPPLER * observation.duration / self._interval) + 1
        arrivals = observation.geometry.since_epoch
        span = max(arrivals[each[-1]] - arrivals[each[0]] for each in self._segments)
        span = span * (1 + (_DOPPLER - 1) * barycentring.spread) + _SITES_APART
        self._samples = math.ceil(span / self._interval) + self._longest + 2 * self._slack
        self._series = device.empty(rows * self._samples, np.complex64)

        sfts, length = max(map(len, self._segments)), slicing.strain_length
        self._strains = device.empty((sfts, length), np.complex64)
        self._to_strains = Transforms(device, shortlist(length, limits, sfts)[0], sfts, LOAD_BINS)
        program = device.build(source("resample.cl", LOG_LENGTH=log2(length), FRACTION_BITS=FRACTION_BITS))
        self._find_stretches, self._resample = program["find_stretches"], program["resample"]

        at_once = transforms_at_once(slicing.length, limits)
        batch = math.ceil(grid.f1.count / math.ceil(grid.f1.count / max(1, at_once // rows)))
        at_once = min(at_once, batch * rows)
        self.terms = device.empty((batch, rows, slicing.width), np.float32)
        plan = shortlist(slicing.length, limits, at_once)[0]
        self.transforms = Transforms(device, plan, at_once, LOAD_SERIES, STORE_POWERS)

    def _sampling(self, observation: CwObservation, barycentring: Barycentring) -> NDArray[np.uint64]:
        """A Sampling of resample.cl for each f2."""
        grid, interval, unit, f2 = self._grid, self._interval, barycentring.unit, barycentring.f2
        middle = grid.f0.first + (self.slicing.width - 1) * grid.f0.step / 2, (grid.f1.first + grid.f1.last) / 2
        spins = barycentring.spins(*middle, f2, self._first_bin - 0.5), barycentring.spins(grid.f0.step)
        factors = factor([unit / interval / 2**32, grid.f1.first * unit * interval, grid.f1.step * unit * interval])
        fractions = fixed_phase([interval / unit, observation.duration / 2 / unit, interval / observation.duration])
        rates = factor(f2 * unit**2 / 2 * interval)
        return np.hstack([*spins, np.tile(factors.ravel(), (f2.size, 1)), rates, np.tile(fractions, (f2.size, 1))])

    def aim(self, view: int) -> None:
        outputs = self._stretches, self._middles, self._slopes
        self._barycentring.aim(self._find_stretches, view, self._samplings, self._slack, *outputs)

    def prepare(self, frequencies: range) -> None:
        first, samples = frequencies.start, self._samples
        shift = self._middles, self._first_bin, first, int(fixed_phase(self._grid.f0[first] * self._interval))
        for number, sfts in enumerate(self._segments):
            bins = self._bins, self._bins.shape[1], self._middles, first, self.slicing.reach, sfts.start
            self._to_strains.run(bins, [self._strains], len(sfts))
            inputs = self._strains, self._stretches, self._longest, self._slack, *shift, number, sfts.start, sfts.stop
            self._resample(*inputs, samples, self._series, global_size=padded(samples), local_size=GROUP)

    def compute(self, spindowns: range) -> None:
        chirp = self._slopes, spindowns.start, self._curve(self._grid.f1[spindowns.start]), self._curve_step
        rows = 2 * len(self._segments)
        total, at_once = len(spindowns) * rows, self.transforms.batch
        for first in range(0, total, at_once):
            loaded, stored = (self._series, rows, self._samples, *chirp, first), (self.terms, self.slicing.width, first)
            self.transforms.run(loaded, stored, min(at_once, total - first))

    def _curve(self, f1: float) -> int:
        return round(math.ldexp(f1 * self._interval**2 / 2, 64)) % (1 << 64)
