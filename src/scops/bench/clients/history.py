"""The finished tasks of one application, whichever client ran them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

DAY = 86400.0
MOST_LOG_BYTES = 2 << 30

Floats = NDArray[np.float64]

# A record for each task. Times are Unix times, and NaN stands for what the client does not tell.
TASK = np.dtype(
    [
        ("start", "f8"),
        ("end", "f8"),
        ("seconds", "f8"),  # in which it ran, so without pauses
        ("cpu_seconds", "f8"),
        ("size", "f8"),  # the project's estimate of its work
        ("points", "f8"),
    ]
)
Tasks = NDArray[np.void]


@dataclass(frozen=True)
class Period:
    since: float = -math.inf
    until: float = math.inf


@dataclass(frozen=True)
class Incident:
    time: float
    kind: Literal["failure", "bad state", "fallback"]
    reason: str = ""


@dataclass(frozen=True)
class BoincApp:
    """What client_state.xml tells of an application."""

    name: str  # as app_config.xml needs it
    cards: int  # of the kind that it runs on, so 0 for the CPU
    cpus: float  # that the client reserves for a task


@dataclass
class History:
    name: str
    client: Literal["boinc", "folding"]
    project: str
    tasks: Tasks  # in the order of their ends
    is_on_card: bool | None = None  # None where the files do not tell
    slot: str = ""  # of Folding@home's client
    app: BoincApp | None = None
    frames: Floats = field(default_factory=lambda: np.empty((0, 2)))  # the end of each, and its seconds
    incidents: list[Incident] = field(default_factory=list)
    parts: list["History"] = field(default_factory=list)  # the projects, if this is a whole slot

    @property
    def cards(self) -> int:
        return max(1, self.app.cards) if self.app else 1

    @property
    def last(self) -> float:
        """The time of the latest news."""
        return float(max([*self.tasks["end"][-1:], *self.frames[-1:, 0], *(each.time for each in self.incidents), 0]))

    def within(self, period: Period) -> "History":
        """What began and ended in the period."""
        since, until, frames = period.since, period.until, self.frames
        return replace(
            self,
            tasks=self.tasks[(self.tasks["start"] >= since) & (self.tasks["end"] <= until)],
            frames=frames[(frames[:, 0] >= since) & (frames[:, 0] <= until)],
            incidents=[each for each in self.incidents if since <= each.time <= until],
            parts=[each.within(period) for each in self.parts],
        )


def timed(tasks: Tasks) -> Tasks:
    """The tasks that the log shows from their start."""
    return tasks if (has_time := tasks["seconds"] > 0).all() else tasks[has_time]


def running(several: Sequence[Tasks]) -> tuple[Floats, Floats]:
    """The times at which the number of running tasks changes, and that number from each to the next.

    The logs do not tell when every pause was, so a task counts as having run just before its end.
    """
    ends = np.concatenate([tasks["end"] for tasks in several])
    times = np.concatenate([ends - np.concatenate([tasks["seconds"] for tasks in several]), ends])
    order = np.argsort(times, kind="stable")
    return times[order], np.cumsum(np.where(order < len(ends), 1.0, -1.0))[:-1]


def integral(times: Floats, rates: Floats, tasks: Tasks) -> Floats:
    """For each task, the integral over its run of a quantity that has these rates between these times."""
    if not len(times):
        return np.zeros(len(tasks))
    sums = np.append(0, np.cumsum(rates * np.diff(times)))
    parts: Floats = np.interp(tasks["end"], times, sums) - np.interp(tasks["end"] - tasks["seconds"], times, sums)
    return parts


def mean_running(several: Sequence[Tasks], tasks: Tasks) -> Floats:
    """For each of `tasks`, how many of the `several` ran meanwhile, on average."""
    counts: Floats = integral(*running(several), tasks) / tasks["seconds"] if several else np.zeros(len(tasks))
    return counts
