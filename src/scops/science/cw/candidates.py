"""Turns the top list into candidates: it tells lines from waves, and refines the position and the spin of the best."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from scops.base.job import JobContext
from scops.science import sky
from scops.science.barycentre import Floats
from scops.science.cw.demodulation import Demodulation, two_f
from scops.science.cw.grid import CELL
from scops.science.cw.metric import SKY
from scops.science.cw.observation import CwObservation
from scops.science.cw.scan import CwStage
from scops.science.cw.setting import DEMODULATED_SHARE, CwQuery
from scops.science.cw.top import Leaders
from scops.science.significance import DETECTION, NoiseModel

_LINE_MARGIN = 8.0  # of 2F, times the root of the segments. Noise hardly ever takes so much from a wave.
_MOST_LINES = 20_000  # that are looked past
_LINE_WIDTH = 2.2e-4  # of its frequency: the Doppler shifts of the templates that it meets
_MEDIAN_EXCESS = 1.02  # by which the running median's own scatter raises 2F
_MOST_REFINED = 100
_ROUNDS, _STRIDES, _LEAST_RISE = 12, (1, 0.3, 0.1), 0.02  # of the follow-up
_PROBE, _LONGEST_STEP = 0.01, 0.5  # along one of its axes
_SIDEBANDS = [turns / 86164.1 for turns in (-4, -3, -2, -1, 1, 2, 3, 4)]  # Hz, from the Earth's turning
_PULL = 0.1  # the mismatch that a step of the patch's radius has at least


@dataclass(frozen=True)
class CwCandidate:
    f0: float
    f1: float
    two_f: float  # summed over the segments
    f2: float
    ra: float
    dec: float
    two_f_by_detector: dict[str, float]
    is_line: bool
    false_alarm: float = 1.0


def false_alarms(stage: CwStage, request: CwQuery, values: list[float]) -> list[float]:
    """The chance of so high a 2F anywhere on the grid, in Gaussian noise."""
    scale = (DEMODULATED_SHARE if stage.method == Demodulation.name else 1) * (1 if request.noise else _MEDIAN_EXCESS)
    segments = len(stage.setting.segments)
    chances = NoiseModel(np.array([2.0]), 2 * segments).false_alarm(
        np.divide(values, scale) - 4 * segments, stage.setting.axes
    )
    return list(chances.tolist())


class CandidateJudge:
    def __init__(self, stage: CwStage, request: CwQuery, context: JobContext) -> None:
        self._stage, self._setting, self._request, self._context = stage, stage.setting, request, context
        setting = stage.setting
        self._names, detectors = np.unique(setting.times.detectors, return_inverse=True)
        self._segments = np.full(len(setting.times), -1)
        for number, segment in enumerate(setting.segments):
            self._segments[segment] = number
        self._parts = np.where(self._segments < 0, -1, self._segments * len(self._names) + detectors)
        self._used = setting.sfts_used()

    def best(self, leaders: Leaders) -> list[CwCandidate]:
        """Lines come last, each once. They take up to half of the places, but none from a detection."""
        top, others, lines = self._request.top, list[CwCandidate](), list[CwCandidate]()
        for candidate in self._on_the_grid(leaders):
            (lines if candidate.is_line else others).append(candidate)
            if len(others) == top or len(lines) == _MOST_LINES:
                break
        if lines:
            beyond = ", and no fainter ones are examined" if len(lines) == _MOST_LINES else ""
            self._context.reporter.notice(f"Candidates that are lines in one detector: {len(lines):,}{beyond}")
        lines = list(itertools.islice(self._once_each(lines), max(top // 2, top - len(others))))
        chances = false_alarms(self._stage, self._request, [each.two_f for each in others + lines])
        rated = [replace(each, false_alarm=chance) for each, chance in zip(others + lines, chances, strict=True)]
        room = max(top - len(lines), sum(chance < DETECTION for chance in chances[: len(others)]))
        others, lines = rated[: min(room, len(others))], rated[len(others) :]
        if self._request.radius:
            others = self._distinct([*map(self._refined, others[:_MOST_REFINED]), *others[_MOST_REFINED:]])
        return (sorted(others, key=lambda each: (each.is_line, -each.two_f)) + lines)[:top]

    def _on_the_grid(self, leaders: Leaders) -> Iterator[CwCandidate]:
        setting, grid = self._setting, self._setting.grid
        velocity = setting.motion.velocities[len(setting.times) // 2]

        def place(frequency: int, row: int) -> float:
            """The frequency that the detectors see in the middle of the data."""
            (point, f2), spindown = divmod(row // grid.f1.count, setting.f2.count), row % grid.f1.count
            moved = grid.f0.last * float((setting.sky.directions[point] - setting.sky.directions[0]) @ velocity)
            return (
                grid.place_in_data(frequency, spindown)
                + (moved + f2 * setting.f2.step * grid.lead**2 / 2) / grid.f0.step
            )

        for frequency, row, value in leaders.distinct(3 * self._request.top, place):
            self._context.stop.check()
            view, spindown = divmod(row, grid.f1.count)
            observation = setting.observation(self._stage.data, view)
            yield self._judged(observation, grid.f0[frequency], grid.f1[spindown], setting.position(view), value)

    def _judged(
        self, observation: CwObservation, f0: float, f1: float, position: tuple[float, float], value: float
    ) -> CwCandidate:
        """A wave is louder in all detectors together than in any one. A line is louder in its own."""
        parts = two_f(observation, f0, f1, self._parts)
        alone = np.bincount(np.arange(parts.size) % len(self._names), parts, len(self._names))
        margin = _LINE_MARGIN * math.sqrt(len(self._setting.segments))
        is_line = bool(alone.max() > two_f(observation, f0, f1, self._segments).sum() + margin)
        by_detector = {
            name: each for name, each in zip(self._names.tolist(), alone.tolist(), strict=True) if name in self._used
        }
        return CwCandidate(f0, f1, value, observation.f2, *position, by_detector, is_line)

    def _once_each(self, lines: list[CwCandidate]) -> Iterator[CwCandidate]:
        grid = self._setting.grid
        drift = (grid.f1.last - grid.f1.first) * float(np.abs(self._setting.geometry.since_epoch).max())
        while lines:
            yield (best := lines[0])
            lines = [each for each in lines if abs(each.f0 - best.f0) > _LINE_WIDTH * best.f0 + drift]

    def _distinct(self, refined: list[CwCandidate]) -> list[CwCandidate]:
        """Without those that have climbed to the peak of a better one."""
        kept: list[CwCandidate] = []
        for each in sorted(refined[:_MOST_REFINED], key=lambda each: -each.two_f):
            if all(abs(each.f0 - other.f0) > CELL / 4 * self._setting.grid.f0.step for other in kept):
                kept.append(each)
        return kept + refined[_MOST_REFINED:]

    def _refined(self, found: CwCandidate) -> CwCandidate:
        """The nearest maximum of 2F. It is sought along axes on which a step of 1 is a mismatch of 1."""
        setting, spins = self._setting, slice(0, 3 if self._setting.f2.step else 2)
        matrix, shifts = setting.metric.reduced(SKY, spins)
        start, tangent = sky.unit_vector(found.ra, found.dec), sky.east_and_north(found.ra, found.dec)
        share = found.f0 / self._request.f0[1]  # the metric is that of the highest frequency
        pull = _PULL / math.radians(self._request.radius) ** 2 * np.eye(2)
        on_the_sky = tangent.T @ _unit_steps(share**2 * tangent @ matrix @ tangent.T + pull)
        of_the_spin = setting.metric.at_epoch(np.eye(3)[:, spins] @ _unit_steps(setting.metric.matrix[spins, spins]))

        def template(offset: Floats) -> tuple[CwObservation, float, float, tuple[float, float]]:
            moved = start + on_the_sky @ offset[:2]
            moved /= np.linalg.norm(moved)
            changes = share * shifts @ (moved - start) + of_the_spin @ offset[2:]
            (f0, f1, f2), position = np.add([found.f0, found.f1, found.f2], changes).tolist(), sky.coordinates(moved)
            geometry = setting.motion.towards(*position)
            return (
                CwObservation(setting.times.duration, setting.segments, geometry, self._stage.data, f2),
                f0,
                f1,
                position,
            )

        def value(offset: Floats) -> float:
            self._context.stop.check()
            return float(two_f(*template(offset)[:3], self._segments).sum())

        offset, highest = _maximum(value, np.zeros(2 + spins.stop))
        if found.false_alarm < DETECTION:  # the grid's best can lie on a sideband of the antenna patterns
            starts = [offset + np.eye(offset.size)[2] * sideband / of_the_spin[0, 0] for sideband in _SIDEBANDS]
            climbed = (_maximum(value, start) for start in sorted(starts, key=value)[-2:])
            offset, highest = max((offset, highest), *climbed, key=lambda each: each[1])
        return replace(self._judged(*template(offset), highest), false_alarm=found.false_alarm)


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
