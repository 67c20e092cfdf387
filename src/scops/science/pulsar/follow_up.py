"""The second stage: folds all the photons around a peak of the first, over the whole span."""

import math

import numpy as np

from scops.fft.large.plan import SHORTEST, shortlist
from scops.runtime.device import Device
from scops.science.pulsar import harmonics
from scops.science.pulsar.grid import FOLLOW_UP_REACH, SpinGrid
from scops.science.pulsar.h_test import FoldedPulse, HTest
from scops.science.pulsar.photons import Photons, Spin
from scops.science.pulsar.sweep import Outputs, Sweep, Terms, batch_for

_OVERSAMPLING = 4  # frequencies in 1 / span


class FollowUp:
    def __init__(self, device: Device, photons: Photons, grid: SpinGrid) -> None:
        self._photons, self.h_test, span, limits = photons, HTest(device, photons), photons.span, device.limits
        self._length = length = max(SHORTEST, 1 << math.ceil(math.log2(2 * _OVERSAMPLING * span / grid.window)))
        self._reach = math.ceil(FOLLOW_UP_REACH * grid.f1_step * span**2)
        self._steps = 2 * self._reach + 1
        bins = np.floor(photons.times * (length / (_OVERSAMPLING * span)) + 0.5).astype(np.int64) % length
        plan = shortlist(length, limits, batch_for(length, bins.size, limits), natural_ends=False)[0]
        self._sweep = Sweep(device, plan, bins, Outputs(1, length // 2, length), self._steps, self._steps)

    def around(self, spin: Spin) -> FoldedPulse:
        """Raises CheckFailed."""
        return self.h_test.refined(self.strongest_tone(spin)[0])

    def strongest_tone(self, spin: Spin) -> tuple[Spin, float]:
        """The nearby spin with the strongest first harmonic, and that power. An FFT tries all frequencies at once."""
        photons, sweep, span = self._photons, self._sweep, self._photons.span
        lowest = Spin(spin.f0, spin.f1 - self._reach / span**2)
        amplitude = photons.weights * (math.sqrt(2) / np.linalg.norm(photons.weights))
        sweep.aim(Terms(amplitude, photons.phases(lowest), 0 * amplitude, (photons.times / span) ** 2 / 2))
        best = -1.0, 0, 0
        for first in range(0, self._steps, sweep.capacity):
            sweep.start(first, count := min(sweep.capacity, self._steps - first))
            tiles = sweep.peaks(count)
            step, tile = np.unravel_index(tiles["value"].argmax(), tiles.shape)
            best = max(best, (float(tiles["value"][step, tile]), int(tiles["place"][step, tile]), first + int(step)))
        power, place, step_number = best
        f0 = spin.f0 + (place - self._length // 2) / (_OVERSAMPLING * span)
        return Spin(f0, lowest.f1 + step_number / span**2), power


def fundamental(h_test: HTest, photons: Photons, fold: FoldedPulse) -> tuple[FoldedPulse, int]:
    """The fold at the pulsar's own spin, and which harmonic of that the given one is. Raises CheckFailed."""
    number = harmonics.harmonic_number(photons, fold.spin)
    return fold if number == 1 else h_test.refined(fold.spin.divided(number)), number
