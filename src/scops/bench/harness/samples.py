"""What has been measured of one case, and the row that it makes."""

import itertools
import statistics
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, replace

from scops.base.errors import CheckFailed
from scops.bench.harness.pool import BenchCase
from scops.bench.harness.runner import Turn, WorkloadInfo
from scops.bench.results.model import BenchResult
from scops.bench.results.statistics import estimate
from scops.runtime.sensors import Reading
from scops.runtime.tracing.trace import KernelUsage, Split

_SAME_PACE = 1.15  # beyond which a long run's watts do not belong to the timed steps


@dataclass(eq=False)
class Samples(BenchCase):
    info: WorkloadInfo | None = None
    rough_seconds: float = 0.0  # of a step, from the warm-up
    turns: list[Turn] = field(default_factory=list)
    power_runs: list[tuple[float, float]] = field(default_factory=list)  # of each: the watts, and a step's seconds
    readings: list[Reading] = field(default_factory=list)
    is_checked: bool = False  # after the last timed step
    split: Split | None = None
    kernels: list[KernelUsage] = field(default_factory=list)
    repeats: list["Samples"] = field(default_factory=list)  # the same case, timed in further processes

    @property
    def starts(self) -> list[int]:
        """The number of the first round of each repeat."""
        return list(itertools.accumulate(len(each.turns) for each in (self, *self.repeats)))[:-1]

    def step_seconds(self) -> list[float]:
        """The time of a step in each round of its own process."""
        marker = statistics.median(turn.marker_seconds for turn in self.turns)
        return [turn.step_seconds(marker) for turn in self.turns]

    def costs(self) -> list[float]:
        """The seconds for one unit of work, since two APIs may have been given different amounts."""
        assert self.info
        own = [seconds / self.info.work for seconds in self.step_seconds()]
        return own + [cost for repeat in self.repeats for cost in repeat.costs()]

    def accept(self, info: WorkloadInfo) -> None:
        """Records that the last check passed. The case fails all the same if the figure is implausible."""
        self.info, self.is_checked = info, True
        value, bound = self._values()[0], info.most_plausible
        if bound is not None and (value > bound if info.row.higher_is_better else value < bound):
            self.failure = CheckFailed(
                f"its result is beyond the {bound:.3g} {info.row.unit} that this device could reach, "
                "so the compiler has removed some of the work"
            )

    def row(self) -> BenchResult:
        handle = self.handle
        bare = BenchResult(handle.name, self.api, handle.unit, valid=False, tests=handle.tests, group=handle.group)
        known = self.info.row if self.info else bare
        if self.failure:
            return replace(known, valid=False, error=str(self.failure), flops=None, nbytes=None)
        assert self.info
        (value, low, high), seconds = self._values(), statistics.median(self.costs()) * self.info.work
        scale = seconds / statistics.median(self.step_seconds())  # only its own process was traced
        fitting = [watts for watts, pace in self.power_runs if 1 / _SAME_PACE < pace / seconds < _SAME_PACE]
        watts = statistics.fmean(fitting) if fitting else None
        throttling = [reading.throttling for reading in self.readings if reading.throttling is not None]
        return replace(
            known,
            value=value,
            ci95=(low, high),
            seconds=seconds,
            joules=watts and watts * seconds,
            watts=watts,
            core_mhz=_median(reading.core_mhz for reading in self.readings),
            memory_mhz=_median(reading.memory_mhz for reading in self.readings),
            throttling=sorted({reason for reasons in throttling for reason in reasons}) if throttling else None,
            host_cores=sum(turn.host_seconds for turn in self.turns) / sum(turn.passed for turn in self.turns),
            split=self.split and Split(*(scale * part for part in astuple(self.split))),
            kernels=self.kernels,
            processes=1 + len(self.repeats),
        )

    def _values(self) -> tuple[float, float, float]:
        assert self.info
        median, low, high = estimate(self.costs(), self.starts)
        return (1 / median, 1 / high, 1 / low) if self.info.row.higher_is_better else (median, low, high)


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value]
    return float(statistics.median(known)) if known else None
