"""Made-up photons of a pulsar, for timing and checking a device without any file."""

import numpy as np

from scops.science.pulsar.photons import Photons, Spin

SEVEN_YEARS = 2.19e8  # seconds
_PULSED, _PULSE_WIDTH = 0.5, 0.05  # of the photons of weight 1; in turns


def simulated(count: int, spin: Spin) -> Photons:
    random = np.random.default_rng(0)
    times, weights = np.sort(random.uniform(-SEVEN_YEARS / 2, SEVEN_YEARS / 2, count)), random.uniform(0.4, 1, count)
    early = random.normal(0, _PULSE_WIDTH, count) - Photons(times, weights, 0).phases(spin)
    times = times + np.where(random.random(count) < _PULSED * weights, early / (spin.f0 + spin.f1 * times), 0)
    order = np.argsort(times)
    return Photons(times[order], weights[order], 56000.0)
