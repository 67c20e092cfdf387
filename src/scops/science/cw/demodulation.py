"""The F-statistic from the 16 bins around a template's frequency in each SFT. It suits narrow bands."""

import numpy as np

from scops.runtime.device import Device
from scops.science.cw.grid import CELL, SIDE_BINS, TemplateGrid
from scops.science.cw.observation import CwObservation
from scops.science.cw.programs import FRACTION_BITS, GROUP, fixed_phase, fixed_place, padded, source

_MOST_TERMS, _MOST_BATCH = 1 << 24, 1 << 15
_WORK_FOR_A_UNIT, _WORK_FOR_A_CORE = 1 << 21, 1 << 18  # templates times SFTs, in one launch


class Demodulation:
    """A `TwoFMethod` of scan.py, with one term for each segment."""

    name = "demodulation"

    def __init__(self, device: Device, observation: CwObservation, grid: TemplateGrid) -> None:
        limits, segments = device.limits, observation.segments
        work = limits.compute_units * (_WORK_FOR_A_CORE if limits.is_cpu else _WORK_FOR_A_UNIT)
        templates = max(GROUP, min(work // sum(map(len, segments)), _MOST_TERMS // len(segments)))
        width = padded(min(grid.f0.count, templates), CELL)
        batch = min(grid.f1.count, max(1, templates // padded(width)), _MOST_BATCH)
        self.terms = device.empty((batch, len(segments), width), np.float32)

        geometry, data = observation.geometry, observation.data
        spins = (grid.f0.first, grid.f1.first), (grid.f0.step, 0), (0, grid.f1.step)
        phases = np.array([geometry.phases(*spin) for spin in spins])
        places = np.array([geometry.frequencies(*spin) * observation.duration for spin in spins])
        places[0] -= data.first_bin  # that may change the sign of every SFT's share, and so changes nothing
        self._inputs = (
            device.array(data.values),
            data.values.shape[1],
            device.array(np.r_[fixed_phase(phases), fixed_place(places)].T),
            device.array(observation.responses().astype(np.float32)),
            device.array(np.array([(segment.start, segment.stop) for segment in segments], np.uint32)),
        )
        self._kernel = device.build(source("demodulate.cl", SIDE=SIDE_BINS, FRACTION_BITS=FRACTION_BITS))["demodulate"]

    def prepare(self, frequencies: range) -> None:
        self._frequencies = frequencies

    def compute(self, spindowns: range) -> None:
        (_, segments, width), count = self.terms.shape, len(self._frequencies)
        arguments = *self._inputs, self._frequencies.start, spindowns.start, count, width, self.terms
        self._kernel(*arguments, global_size=(padded(count), segments, len(spindowns)), local_size=(GROUP, 1, 1))
