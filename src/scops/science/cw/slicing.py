"""How resampling cuts a band into slices, each of which is one FFT wide."""

import math
from dataclasses import dataclass

import numpy as np

from scops.fft.large.plan import SHORTEST
from scops.runtime.limits import Limits
from scops.science.cw.grid import CELL, SIDE_BINS, TemplateGrid
from scops.science.cw.observation import CwObservation
from scops.science.cw.programs import padded

_LONGEST = 1 << 24
_LONGEST_IN_TWO_PASSES, _THIRD_PASS_COST = 1 << 20, 1.5
_SLICE_COST = 1 << 14  # for each compute unit: the points of FFT that take as long as a slice's other launches
_LEAST_SAMPLES = 256  # in an SFT, whose ends fall between two
_OVERSAMPLING = 3  # of an SFT's series, at which a cubic spline's images have 3e-6 of the power at most
_MOST_TERMS = 1 << 31
_DOPPLER = 1.00011  # by which the Earth's motion can stretch a band


@dataclass(frozen=True)
class Slicing:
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
