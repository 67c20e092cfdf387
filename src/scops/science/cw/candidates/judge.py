"""Turns the top list into ranked candidates, and looks for waves beneath the lines among them."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from scops.base.job import JobContext
from scops.science.barycentre import Floats
from scops.science.cw.candidates import follow_up
from scops.science.cw.candidates.lines import LineVeto
from scops.science.cw.demodulation import Demodulation, two_f
from scops.science.cw.grid import CELL
from scops.science.cw.scan import CwStage
from scops.science.cw.setting import DEMODULATED_SHARE, CwQuery
from scops.science.cw.top import Leaders
from scops.science.significance import DETECTION, NoiseModel

_MOST_LINES = 20_000  # that are looked past
_LINE_WIDTH = 2.2e-4  # of its frequency: the Doppler shifts of the templates that it meets
_FLANK_BINS = 2  # of an SFT
_MOST_BANDS = 8  # that are searched again without one detector
_MEDIAN_EXCESS = 1.02  # by which the running median's own scatter raises 2F
_MOST_REFINED = 100


@dataclass(frozen=True)
class CwCandidate:
    f0: float
    f1: float
    two_f: float  # summed over the segments
    f2: float
    ra: float
    dec: float
    two_f_by_detector: dict[str, float | None]  # None for a detector that was left out
    is_line: bool
    false_alarm: float = 1.0

    @property
    def left_out(self) -> str | None:
        return next((name for name, value in self.two_f_by_detector.items() if value is None), None)

    @property
    def line_in(self) -> str | None:
        """The detector in which it is louder than in all together."""
        louder = {name: each for name, each in self.two_f_by_detector.items() if each and each > self.two_f}
        return max(louder, key=louder.__getitem__, default=None)


class CandidateJudge:
    """`search` runs a further stage, and gives its top list."""

    def __init__(
        self, stage: CwStage, request: CwQuery, search: Callable[[CwStage], Leaders], context: JobContext
    ) -> None:
        self._stage, self._request, self._search, self._context = stage, request, search, context
        self._setting, self._veto = stage.setting, LineVeto(stage.setting, stage.data)
        grid = stage.setting.grid
        self._drift = (grid.f1.last - grid.f1.first) * float(np.abs(stage.setting.geometry.since_epoch).max())
        levels = 4 * len(stage.setting.segments) + np.geomspace(1, 1e4, 4000)
        self._detection = float(levels[np.argmax(self._chances(levels) < DETECTION)])  # the 2F that one takes

    def best(self, leaders: Leaders) -> list[CwCandidate]:
        """Lines come last, each once. They take up to half of the places, but none from a detection."""
        top, (others, lines) = self._request.top, self._sorted_out(leaders)
        if lines:
            beyond = ", and no fainter ones are examined" if len(lines) >= _MOST_LINES else ""
            self._context.reporter.notice(f"Candidates that are lines in one detector: {len(lines):,}{beyond}")
        if hidden := list(self._beneath(lines, others)):
            others = self._distinct(others + hidden, CELL)
        lines = self._rated(list(itertools.islice(self._once_each(lines), max(top // 2, top - len(others)))))
        others = self._rated(others[: max(top - len(lines), sum(each.two_f > self._detection for each in others))])
        if self._request.radius:
            others = self._distinct([*map(self._refined, others[:_MOST_REFINED])], CELL / 4) + others[_MOST_REFINED:]
        return (sorted(others, key=lambda each: (each.is_line, -each.two_f)) + lines)[:top]

    def _sorted_out(self, leaders: Leaders) -> tuple[list[CwCandidate], list[CwCandidate]]:
        """The best candidates that are no lines, and the lines above them.

        With some help from the noise of the other detectors, the flank of a line passes the veto. So next to a louder
        line, a detection stands only if the others make it by themselves.
        """
        others, lines, flanks = list[CwCandidate](), list[CwCandidate](), list[CwCandidate]()
        near = _FLANK_BINS / self._setting.times.duration
        for each in self._on_the_grid(self._stage, leaders):
            if each.is_line:
                lines.append(each)
            elif each.two_f > self._detection and any(
                self._two_f_without(name, each) < self._detection
                for name in filter(None, {line.line_in for line in lines if abs(line.f0 - each.f0) < near})
            ):
                flanks.append(replace(each, is_line=True))
            else:
                others.append(each)
            if len(others) == self._request.top or len(lines) == _MOST_LINES:
                break
        return others, sorted(lines + flanks, key=lambda each: -each.two_f)

    def _two_f_without(self, name: str, found: CwCandidate) -> float:
        observation = self._setting.observation_at(self._stage.without(name).data, (found.ra, found.dec), found.f2)
        return float(two_f(observation, found.f0, found.f1, self._setting.segment_numbers).sum())

    def _on_the_grid(self, stage: CwStage, leaders: Leaders) -> Iterator[CwCandidate]:
        setting, grid = stage.setting, stage.setting.grid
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
            observation = setting.observation(stage.data, view)
            template = observation, grid.f0[frequency], grid.f1[spindown], setting.position(view)
            yield self._judged(template, value, stage.left_out)

    def _judged(self, template: follow_up.Template, value: float, left_out: str | None) -> CwCandidate:
        observation, f0, f1, position = template
        by_detector, is_line = self._veto.judged(observation, f0, f1, value, left_out)
        return CwCandidate(f0, f1, value, observation.f2, *position, by_detector, is_line)

    def _chances(self, values: ArrayLike) -> Floats:
        """Those of so high a 2F anywhere on the grid, in Gaussian noise."""
        share = DEMODULATED_SHARE if self._stage.method == Demodulation.name else 1
        scale, segments = share * (1 if self._request.noise else _MEDIAN_EXCESS), len(self._setting.segments)
        excesses = np.divide(values, scale) - 4 * segments
        return NoiseModel(np.array([2.0]), 2 * segments).false_alarm(excesses, self._setting.axes)

    def _rated(self, candidates: list[CwCandidate]) -> list[CwCandidate]:
        chances = self._chances([each.two_f for each in candidates]).tolist()
        return [replace(each, false_alarm=chance) for each, chance in zip(candidates, chances, strict=True)]

    def _reach(self, f0: float) -> float:
        """The Hz by which two templates that meet the same line can differ."""
        return _LINE_WIDTH * f0 + self._drift

    def _beneath(self, lines: list[CwCandidate], others: list[CwCandidate]) -> Iterator[CwCandidate]:
        """The detections that lines have kept out of the top list. Their bands are searched in the other detectors."""
        lines = [each for each in lines if each.two_f > self._detection]
        frequencies, heights = np.reshape([(each.f0, each.two_f) for each in lines], (-1, 2)).T
        can_hide = np.ones(len(lines), bool)
        for wave in others if lines else ():  # a loud wave's side peaks can pass for lines
            can_hide &= (heights > wave.two_f) | (np.abs(frequencies - wave.f0) > self._reach(wave.f0))
        for name in self._setting.sfts_used():
            own = np.sort(frequencies[can_hide & np.array([each.line_in == name for each in lines], bool)])
            if not own.size:
                continue
            reach = self._reach(own[-1])
            for band in np.split(own, 1 + np.flatnonzero(np.diff(own) > max(2 * reach, np.ptp(own) / _MOST_BANDS))):
                stage = self._stage.without(name).within(band[0] - reach, band[-1] + reach)
                found = self._on_the_grid(stage, self._search(stage))
                loud = itertools.takewhile(lambda each: each.two_f > self._detection, found)
                waves = (each for each in loud if not each.is_line and np.abs(band - each.f0).min() <= reach)
                yield from itertools.islice(waves, self._request.top)

    def _once_each(self, lines: list[CwCandidate]) -> Iterator[CwCandidate]:
        while lines:
            yield (best := lines[0])
            lines = [each for each in lines if abs(each.f0 - best.f0) > self._reach(best.f0)]

    def _distinct(self, candidates: list[CwCandidate], steps: float) -> list[CwCandidate]:
        """From the best down, without those within so many steps of a better one's frequency."""
        kept, frequencies = list[CwCandidate](), np.empty(len(candidates))
        for each in sorted(candidates, key=lambda each: -each.two_f):
            if (np.abs(frequencies[: len(kept)] - each.f0) > steps * self._setting.grid.f0.step).all():
                frequencies[len(kept)] = each.f0
                kept.append(each)
        return kept

    def _refined(self, found: CwCandidate) -> CwCandidate:
        stage = self._stage.without(found.left_out) if found.left_out else self._stage
        start, is_detection = ((found.f0, found.f1, found.f2), (found.ra, found.dec)), found.false_alarm < DETECTION
        template, value = follow_up.refined(stage, self._request, *start, is_detection, self._context.stop)
        return replace(self._judged(template, value, found.left_out), false_alarm=found.false_alarm)
