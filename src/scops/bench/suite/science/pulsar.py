"""The first stage of a gamma-ray pulsar search, by the kernels that `scops pulsar` runs."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scops.base.progress import Reporter
from scops.bench.suite.builtin import Builtin, unavailable_if_refused
from scops.fft.digits import log2
from scops.runtime.device import Device
from scops.runtime.tuning.autotune import remembered_plan
from scops.science.pulsar import choice
from scops.science.pulsar.grid import SpinGrid
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.photons import Photons, Spin, simulated
from scops.science.pulsar.trials import Trials

SPIN, MIDDLE = Spin(205.5306991, -4.3e-16), 205.0  # of the made-up pulsar; of the band, in Hz
PHOTONS, TOLERANCE = 6973, 0.01  # as many as seven years give of PSR J0030+0451; of S
# The window in seconds, the FFT's length and the trials of a step.
FULL, QUICK, FOR_A_CPU = (2.0**21, 1 << 24, 64), (2.0**19, 1 << 22, 64), (2.0**17, 1 << 20, 4)


def made_up_search(window: float, length: int, steps: int) -> tuple[Photons, SpinGrid]:
    """One band, in which every frequency counts. The pulsar is at the middle step."""
    photons = simulated(PHOTONS, SPIN)
    f0, f1_step = MIDDLE - length / (4 * window), 1 / (2 * window * photons.span)
    return photons, SpinGrid(window, length, f0, length, 1, SPIN.f1 - steps // 2 * f1_step, f1_step, steps)


def reference(photons: Photons, grid: SpinGrid, step: int) -> NDArray[np.float32]:
    """S by rising frequency, the plain way: a whole complex FFT in FP64."""
    t, w, f1 = photons.times, photons.weights, grid.f1 + step * grid.f1_step
    binned, variance, apart = np.zeros(grid.length, complex), 0.0, 1
    while (j := np.flatnonzero(t[apart:] - t[:-apart] < grid.window)).size:
        lag, weight = t[j + apart] - t[j], w[j] * w[j + apart]
        terms = weight * np.exp(-2j * np.pi * (lag * (MIDDLE + f1 * (t[j] + lag / 2)) % 1))
        np.add.at(binned, (lag * grid.length / (2 * grid.window) + 0.5).astype(int), terms)
        variance, apart = variance + (weight**2).sum() / 2, apart + 1
    return np.fft.fftshift(np.fft.fft(binned).real.astype(np.float32) / np.float32(variance**0.5))


def agrees(trials: Trials, expected: Callable[[int], NDArray[np.float32]]) -> bool:
    """Whether every trial has peaks, and those of the pulsar's trial and of the last match the reference."""
    steps = trials.grid.steps
    tiles = trials.sweep.peaks(steps)
    return bool((tiles["value"] > 0).all() and (tiles["place"] < trials.grid.length).all()) and all(
        np.abs(tiles["value"][step] - expected(step)[tiles["place"][step]]).max() < TOLERANCE
        and abs(tiles["value"][step].max() - expected(step).max()) < TOLERANCE
        for step in (steps // 2, steps - 1)
    )


class Pulsar(Builtin):
    """Memory bandwidth and FP32 butterflies: the pair sums, long FFTs and top lists of `scops pulsar`."""

    name, unit, group = "pulsar", "Gtemplates/s", "science"

    def setup(self, device: Device) -> None:
        photons, grid = made_up_search(*(FOR_A_CPU if device.limits.is_cpu else QUICK if self.quick else FULL))
        with unavailable_if_refused():
            plan = remembered_plan(choice.PulsarTunable(grid.length), device)
        pairs = Pairs.of(photons, grid.window, Reporter())
        self.trials = Trials(device, plan, pairs, grid)
        self._expected = functools.cache(functools.partial(reference, photons, grid))
        self.work, self.nbytes = grid.length * grid.steps / 1e9, grid.steps * self.trials.sweep.bytes_a_trial
        self.flops = grid.steps * 5 * plan.length * log2(plan.length)
        self.arguments = f"{pairs.lags.size} pairs, {grid.steps} trials of 2^{log2(grid.length)} frequencies"

    def step(self) -> None:
        self.trials.sweep.start(0, self.trials.grid.steps)

    def check(self) -> bool:
        return agrees(self.trials, self._expected)
