"""Refines a template's position and spin together, on the host."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from scops.base.stop import Stop
from scops.science import sky
from scops.science.barycentre import Floats
from scops.science.cw.demodulation import two_f
from scops.science.cw.metric import SKY
from scops.science.cw.observation import CwObservation
from scops.science.cw.scan import CwStage
from scops.science.cw.setting import CwQuery

Template = tuple[CwObservation, float, float, tuple[float, float]]  # with f0, f1, and the position in degrees

_ROUNDS, _STRIDES, _LEAST_RISE = 12, (1, 0.3, 0.1), 0.02
_PROBE, _LONGEST_STEP = 0.01, 0.5  # along one axis
_SIDEBANDS = [turns / 86164.1 for turns in (-4, -3, -2, -1, 1, 2, 3, 4)]  # Hz, from the Earth's turning
_PULL = 0.1  # the mismatch that a step of the patch's radius has at least


def refined(
    stage: CwStage,
    request: CwQuery,
    spin: tuple[float, float, float],
    position: tuple[float, float],
    is_detection: bool,
    stop: Stop,
) -> tuple[Template, float]:
    """The nearest maximum of 2F, and its height. It is sought along axes on which a step of 1 is a mismatch of 1."""
    setting, spins = stage.setting, slice(0, 3 if stage.setting.f2.step else 2)
    matrix, shifts = setting.metric.reduced(SKY, spins)
    start, tangent = sky.unit_vector(*position), sky.east_and_north(*position)
    share = spin[0] / request.f0[1]  # the metric is that of the highest frequency
    pull = _PULL / math.radians(request.radius) ** 2 * np.eye(2)
    on_the_sky = tangent.T @ _unit_steps(share**2 * tangent @ matrix @ tangent.T + pull)
    of_the_spin = setting.metric.at_epoch(np.eye(3)[:, spins] @ _unit_steps(setting.metric.matrix[spins, spins]))

    def template(offset: Floats) -> Template:
        moved = start + on_the_sky @ offset[:2]
        moved /= np.linalg.norm(moved)
        changes = share * shifts @ (moved - start) + of_the_spin @ offset[2:]
        (f0, f1, f2), place = np.add(spin, changes).tolist(), sky.coordinates(moved)
        return setting.observation_at(stage.data, place, f2), f0, f1, place

    def value(offset: Floats) -> float:
        stop.check()
        return float(two_f(*template(offset)[:3], setting.segment_numbers).sum())

    offset, highest = _maximum(value, np.zeros(2 + spins.stop))
    if is_detection:  # the grid's best can lie on a sideband of the antenna patterns
        starts = [offset + np.eye(offset.size)[2] * sideband / of_the_spin[0, 0] for sideband in _SIDEBANDS]
        climbed = (_maximum(value, start) for start in sorted(starts, key=value)[-2:])
        offset, highest = max((offset, highest), *climbed, key=lambda each: each[1])
    return template(offset), highest


def _unit_steps(metric: Floats) -> Floats:
    """Columns whose mismatches are 1, and which do not interfere. The first changes only the first parameter."""
    scales = 1 / np.sqrt(np.diag(metric))
    factor = np.linalg.cholesky(metric * np.outer(scales, scales) + 1e-9 * np.eye(scales.size))
    return np.asarray(scales[:, None] * np.linalg.inv(factor).T)


def _maximum(value: Callable[[Floats], float], place: Floats) -> tuple[Floats, float]:
    """Climbs by Newton's method. The curvature is measured, as a wave's own can be far below the metric's."""
    probes = _PROBE * np.eye(place.size)
    highest = value(place)
    for _ in range(_ROUNDS):
        above, below = (np.array([value(place + sign * probe) for probe in probes]) for sign in (1, -1))
        bends = np.diag(2 * highest - above - below)
        for i, j in itertools.combinations(range(place.size), 2):
            bends[i, j] = bends[j, i] = above[i] + above[j] - highest - value(place + probes[i] + probes[j])
        sizes, axes = np.linalg.eigh(bends)
        slopes = axes.T @ (above - below) * (_PROBE / 2)
        step = axes @ (slopes / np.maximum(sizes, np.abs(slopes) / _LONGEST_STEP + 1e-12))
        tried = ((value(place + stride * step), place + stride * step) for stride in _STRIDES)
        if (better := next((one for one in tried if one[0] > highest + _LEAST_RISE), None)) is None:
            break
        highest, place = better
    return place, highest
