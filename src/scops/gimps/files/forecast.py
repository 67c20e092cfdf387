"""How long the lines of a folder will take, from the speeds that its devices have shown."""

import contextlib
import itertools
import math
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import StorageError
from scops.gimps import work_kinds
from scops.gimps.compat import takeover
from scops.gimps.files import device_status, task_files, worktodo
from scops.gimps.files.device_status import DeviceStatus
from scops.gimps.files.tasks import Task
from scops.gimps.files.worktodo import Line
from scops.mersenne.pm1 import bounds
from scops.mersenne.tf.classes import DAY_SECONDS, Level

# What an unmeasured device is taken to do. It is a guess at a mid-range card, which the first measurement replaces.
_GUESSED_SQUARING, _GUESSED_GHZ_DAYS_PER_DAY = {130_000_000: 0.003}, 2000.0
_PM1_SHARE = 0.015  # of a test's squarings for each test that a factor saves: about what the best bounds cost
_B2_OVER_B1 = 20  # likewise


@dataclass(frozen=True)
class Expected:
    """A line in the queue."""

    file: str
    line: str
    task: Task
    device: int  # its position in `Forecast.devices`
    is_running: bool
    share_done: float
    seconds_left: float
    is_measured: bool  # or else the device's speed is a guess
    ends_in: float  # seconds, with the work that is ahead of it on that device


class Forecast:
    """The folder as it is when this is made. It needs no lock. All methods raise StorageError."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.status = folder, device_status.read(folder)
        self.devices = list(self.status.devices) or [DeviceStatus(0, "", "")]
        self.unusable: list[tuple[str, Line]] = []  # the lines that `queue` has left out, with their files
        # By the work and not the line, which may get an ID while it runs.
        tasks = ((position, device.task) for position, device in enumerate(self.devices))
        self._running = {(task.test_after or task).work: position for position, task in tasks if task}
        self._begun = task_files.begun_exponents(folder)

    def seconds(self, task: Task, device: DeviceStatus | None = None) -> float:
        """The time for what is left of a line: on that device, or else on the first that takes such work."""
        return self._work(task)[1] * self._pace(task, device or self.devices[self._takers(task)[0]])[0]

    def is_measured(self, task: Task, device: DeviceStatus | None = None) -> bool:
        return self._pace(task, device or self.devices[self._takers(task)[0]])[1]

    def queue(self, without: Container[str] = ()) -> list[Expected]:
        """The lines that can run, starting with those that do. Each other one goes to the first free device."""
        lines = [line for line in self._lines() if line[1] not in without]
        free_in, expected, running = [0.0] * len(self.devices), [], dict(self._running)
        for file, text, task in sorted(lines, key=lambda line: (line[2].work not in running, line[2].test != "cert")):
            is_running = task.work in running
            position = running.pop(task.work) if is_running else min(self._takers(task), key=free_in.__getitem__)
            whole, left = self._work(task)
            pace, is_measured = self._pace(task, self.devices[position])
            free_in[position] += left * pace
            share = 1 - left / whole if whole else 0.0
            expected.append(
                Expected(file, text, task, position, is_running, share, left * pace, is_measured, free_in[position])
            )
        return expected

    def _lines(self) -> list[tuple[str, str, Task]]:
        """The work files take turns, as they do in the queue."""
        files = {f"worktodo{n}.txt": worktodo.peek(self._folder, n) for n in worktodo.numbers(self._folder)}
        self.unusable = [(name, line) for name, lines in files.items() for line in lines if line.reason]
        each = ([(name, line.text, line.task) for line in lines if line.task] for name, lines in files.items())
        return [line for turn in itertools.zip_longest(*each) for line in turn if line]

    def _takers(self, task: Task) -> list[int]:
        kinds = [device.kind for device in self.devices]
        return [position for position, kind in enumerate(kinds) if work_kinds.takes(kind, task.kind, kinds)]

    def _pace(self, task: Task, device: DeviceStatus) -> tuple[float, bool]:
        """The seconds for a GHz-day of trial factoring, or else for a squaring, and whether that has been measured."""
        if task.test == "tf":
            speed = device.speed.ghz_days_per_day
            return DAY_SECONDS / (speed or _GUESSED_GHZ_DAYS_PER_DAY), bool(speed)
        # A short transform leaves a card idle, so its speed says little of a much longer one.
        measured = {p: each for p, each in device.speed.squaring_seconds.items() if 16 * p >= task.exponent}
        known = measured or _GUESSED_SQUARING
        nearest = min(known, key=lambda p: abs(math.log(p / task.exponent)))
        growth = task.exponent * math.log(task.exponent) / (nearest * math.log(nearest))
        return known[nearest] * growth, bool(measured)

    def _work(self, task: Task) -> tuple[float, float]:
        """The line's work, and what is left of it, in the units of `_pace`."""
        device = self.devices[self._running[task.work]] if task.work in self._running else None
        progress = device.progress if device else None
        share = (progress.done + progress.share_of_next) / progress.total if progress and progress.total else 0.0
        if task.test == "tf":
            levels = {bits: Level(task.exponent, bits).ghz_days for bits in range(task.low + 1, task.high + 1)}
            at = int(progress.stage.rpartition("^")[2]) if progress else 0
            left = sum(work * (1 - share if bits == at else bits > at) for bits, work in levels.items())
            return sum(levels.values()), left
        first, second = _pm1_squarings(task)
        pm1_left = first + second
        is_in_pm1 = bool(device and device.task and device.task.test == "pm1")
        if is_in_pm1 and progress:
            pm1_left -= first + share * second if progress.stage == "stage 2" else share * first
        if task.test == "pm1":
            return first + second, pm1_left
        length = task.squarings or task.exponent
        # The count starts again while a proof is verified.
        done = max(progress.done if progress and not is_in_pm1 else 0, self._saved_iteration(task))
        return length + first + second, max(0, length - done) + (0 if done else pm1_left)

    def _saved_iteration(self, task: Task) -> int:
        with contextlib.suppress(StorageError):
            if task.exponent in self._begun:  # which spares a long queue a listing of the folder for each line
                return takeover.newest_iteration(self._folder, task.checkpoint_name, task.exponent)
        return 0


def _pm1_squarings(task: Task) -> tuple[float, float]:
    """The cost of the two stages that the line asks for."""
    if not (asked := task.pm1):
        return 0.0, 0.0
    if not asked.b1:
        half = _PM1_SHARE * min(asked.saved, 10) * task.exponent / 2
        return half, half
    b2 = asked.b2 or max(_B2_OVER_B1 * asked.b1, 2 * asked.b2_start)
    return bounds.stage_costs(asked.b1, b2, asked.b2_start)
