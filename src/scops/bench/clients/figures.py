"""What `scops tasks` says of a set of like tasks. The fields are keys of its JSON, and None means "not known"."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from scops.bench.clients.energy import TaskEnergy
from scops.bench.clients.history import DAY, Floats, History, Tasks, mean_running, running, timed
from scops.bench.results.statistics import FEWEST_SAMPLES, estimate


@dataclass(frozen=True)
class TaskFigures:
    count: int  # of those that finished
    median_seconds: float | None
    ci95: tuple[float, float] | None
    frame_seconds: float | None  # the median
    per_day: float | None  # of the time in which at least one ran
    points_per_day: float | None
    cpu_share: float | None  # in cores, for each task
    at_once: float | None  # the median, over all cards
    failures: int
    failure_reasons: dict[str, int]
    bad_states: int
    fallbacks: int  # from CUDA to OpenCL
    fallback_reason: str | None  # the latest
    watts: float | None  # of the card
    joules_per_task: float | None
    points_per_day_per_watt: float | None


def figures(history: History, energy: TaskEnergy | None) -> TaskFigures:
    tasks = timed(history.tasks)
    seconds, per_day, cpu_share, at_once = tasks["seconds"], None, None, None
    if len(tasks):
        times, counts = running([tasks])
        per_day = _known(DAY * len(tasks) / max(np.diff(times)[counts > 0].sum(), seconds.max()))
        cpu_share, at_once = _known(tasks["cpu_seconds"].sum() / seconds.sum()), _median(mean_running([tasks], tasks))
    points = _points_for_each(seconds, tasks)
    watts, joules, earning = None, None, None
    if energy:
        watts = float(np.average(energy.watts, weights=energy.tasks["seconds"]))
        joules, earning = float(energy.joules.mean()), _points_for_each(energy.joules, energy.tasks)
    failures = Counter(each.reason for each in history.incidents if each.kind == "failure")
    fallbacks = [each.reason for each in history.incidents if each.kind == "fallback"]
    return TaskFigures(
        count=len(history.tasks),
        median_seconds=_median(seconds),
        ci95=estimate(np.sort(seconds).tolist())[1:] if len(tasks) >= FEWEST_SAMPLES else None,
        frame_seconds=_median(history.frames[:, 1]),
        per_day=per_day,
        points_per_day=points * float(seconds.mean()) * per_day if points is not None and per_day else None,
        cpu_share=cpu_share,
        at_once=at_once and round(at_once, 2),
        failures=failures.total(),
        failure_reasons=dict(failures.most_common()),
        bad_states=sum(each.kind == "bad state" for each in history.incidents),
        fallbacks=len(fallbacks),
        fallback_reason=fallbacks[-1] if fallbacks else None,
        watts=watts,
        joules_per_task=joules,
        points_per_day_per_watt=earning and earning * DAY,
    )


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _median(values: Floats) -> float | None:
    return float(np.median(values)) if len(values) else None


def _points_for_each(amounts: Floats, tasks: Tasks) -> float | None:
    """The points for each second or joule, over the tasks whose points are known."""
    is_known = np.isfinite(tasks["points"])
    return float(tasks["points"][is_known].sum() / total) if (total := amounts[is_known].sum()) else None
