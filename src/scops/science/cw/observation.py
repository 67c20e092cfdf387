"""The data as both methods take them: whitened, and ready for one point of the sky and one second spin-down."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.runtime.device import Device
from scops.science.barycentre import Floats
from scops.science.cw.geometry import Geometry
from scops.science.cw.programs import GROUP, padded, source
from scops.science.cw.sft import Sfts, Times

_LEAST_RESPONSE = 1e-9  # to a segment's weaker polarisation
WINDOW = 101  # bins of the running median
_MEDIAN_OVER_MEAN = sum((-1) ** n / (n + 1) for n in range(WINDOW))  # of so many powers of Gaussian noise
_BINS_FOR_A_UNIT = 1 << 14  # in one launch


@dataclass(frozen=True)
class Whitened:
    """The data scaled so that noise has unit power, and each SFT weighed by how quiet it is."""

    first_bin: int
    values: NDArray[np.complex64]  # [SFT][bin]
    weights: Floats  # of each SFT, in any unit


def typical_noise(sfts: Sfts) -> dict[str, float]:
    """The root of each detector's one-sided spectral density, from each SFT's median power."""
    medians, detectors = np.array([np.median(np.abs(row)) for row in sfts.values], float), sfts.times.detectors
    densities = 2 * medians**2 / (_MEDIAN_OVER_MEAN * sfts.times.duration)
    return {name: float(np.sqrt(densities[detectors == name].mean())) for name in np.unique(detectors).tolist()}


def stated_noise(times: Times, noise: float | Mapping[str, float]) -> dict[str, float]:
    """That of each detector of the data. Raises InputError."""
    names = np.unique(times.detectors).tolist()
    if not isinstance(noise, Mapping):
        return dict.fromkeys(names, noise)
    if set(names) - set(noise):
        raise InputError(
            f"--noise names {', '.join(noise)}, and the data are from {', '.join(names)}: give a value for each"
        )
    return {name: noise[name] for name in names}


def whiten(sfts: Sfts, noise: float | Mapping[str, float] | None, device: Device) -> Whitened:
    """`noise` is the root of the one-sided spectral density. Without it, a running median estimates that."""
    count, bins = sfts.values.shape
    if noise:
        levels = np.vectorize(stated_noise(sfts.times, noise).get)(sfts.times.detectors)
        with np.errstate(all="ignore"):  # the top list reports what overflows
            values = sfts.values * (1 / (levels * np.sqrt(sfts.times.duration / 2))).astype(np.float32)[:, None]
        return Whitened(sfts.first_bin, values, (levels.min() / levels) ** 2)
    if bins < WINDOW:
        raise InputError(f"estimating the noise takes {WINDOW} bins, and the SFTs share {bins}: give --noise")
    values, weights = np.empty_like(sfts.values), np.empty(count)
    most = _BINS_FOR_A_UNIT * device.limits.compute_units
    kernel = device.build(source("median.cl", WINDOW=WINDOW))["running_median"]
    for first in range(0, count, rows := max(1, most // bins)):
        part = slice(first, first + rows)
        powers = np.abs(sfts.values[part].astype(complex)) ** 2
        unit = np.maximum(powers.mean(axis=1, keepdims=True), np.finfo(float).tiny)
        given, medians = device.array((powers / unit).astype(np.float32)), device.empty(powers.shape, np.float32)
        for start in range(0, powers.size, most):
            end = min(start + most, powers.size)
            kernel(given, medians, bins, start, end, global_size=padded(end - start), local_size=GROUP)
        floor = medians.get() * unit / _MEDIAN_OVER_MEAN
        if not floor.all():
            silent = first + floor.min(axis=1).argmin()
            which = f"{sfts.times.detectors[silent]}'s SFT from GPS {sfts.times.starts[silent]:.0f}"
            raise InputError(f"{which} has no noise to estimate: leave it out, or give --noise")
        values[part], weights[part] = sfts.values[part] / np.sqrt(floor), 1 / floor.mean(axis=1)
    return Whitened(sfts.first_bin, values, weights)


@dataclass(frozen=True)
class CwObservation:
    duration: float  # of an SFT
    segments: list[range]
    geometry: Geometry
    data: Whitened
    f2: float = 0.0


def sees_both_polarisations(geometry: Geometry, segment: range) -> bool:
    """A lone SFT does not, and then there is no F-statistic."""
    return bool(np.linalg.matrix_rank(geometry.patterns[segment], _LEAST_RESPONSE) == 2)
