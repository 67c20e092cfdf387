"""`scops status`: a folder's state, from its files alone. It changes nothing, and so can run beside `scops work`."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from scops.base import store
from scops.base.errors import InputError, StorageError
from scops.gimps.files import result_index, set_aside, task_files, tasks, worktodo
from scops.gimps.files.device_status import DeviceStatus
from scops.gimps.files.forecast import Expected, Forecast
from scops.gimps.primenet import standing
from scops.gimps.primenet.standing import Standing
from scops.mersenne.primality import new_primes

_MOST_LINES_NAMED = 20  # of those that cannot run, and of those that are set aside
_LONGEST_DATED_SECONDS = 100 * 365 * 86400


@dataclass
class Overview:
    is_running: bool
    devices: list[DeviceStatus]
    queue: list[Expected] = field(default_factory=list)
    unsent: int = 0
    free_bytes: int | None = None
    kept_bytes: int = 0  # of checkpoints and proof residues
    problems: list[str] = field(default_factory=list)
    primenet: Standing | None = None

    def seconds_left(self, device: DeviceStatus) -> float | None:
        """Of the device's whole line, or else of its present stage."""
        whole = (line.seconds_left for line in self.queue if line.is_running and self.devices[line.device] is device)
        return next(whole, device.progress.seconds_left if device.progress else None)

    def as_json(self) -> dict[str, object]:
        return {
            "is_running": self.is_running,
            "running": [self._of_device(device) for device in self.devices if device.task],
            "queue": [self._of_line(line) for line in self.queue],
            "unsent": self.unsent,
            "disk": {"free_bytes": self.free_bytes, "kept_bytes": self.kept_bytes},
            "problems": self.problems,
            "primenet": self.primenet and self.primenet.as_json(),
        }

    def _of_device(self, device: DeviceStatus) -> dict[str, object]:
        assert device.task
        task, progress = device.task, device.progress
        return {
            "device": device.index,
            "name": device.name,
            "line": device.line,
            "test": task.test,
            "exponent": task.exponent,
            "stage": progress and progress.stage,
            "done": progress and progress.done,
            "total": progress and progress.total,
            "us_per_iteration": 1e6 * progress.seconds_each if progress and task.test != "tf" else None,
            "ghz_days_per_day": progress and progress.ghz_days_per_day,
            "watts": progress and progress.watts,
            "res64": progress.res64 if progress and progress.res64 else None,
            "res64_iteration": progress.res64_iteration if progress and progress.res64 else None,
            "errors": progress and progress.errors,
            "seconds_left": self.seconds_left(device),
        }

    def _of_line(self, line: Expected) -> dict[str, object]:
        end = end_of(line)
        return {
            "file": line.file,
            "line": line.line,
            "is_running": line.is_running,
            "share_done": line.share_done,
            "seconds_left": line.seconds_left,
            "is_measured": line.is_measured,
            "ends_at": end and end.isoformat(timespec="seconds"),
        }


def end_of(line: Expected) -> datetime | None:
    """When the line will be done, if the work goes on from now. None stands for over a century."""
    return datetime.fromtimestamp(time.time() + line.ends_in, UTC) if line.ends_in < _LONGEST_DATED_SECONDS else None


def overview(folder: Path) -> Overview:
    """A part that cannot be read becomes a problem. Raises InputError, or StorageError for the folder itself."""
    worktodo.require_folder(folder)
    forecast = Forecast(folder)
    found = Overview(forecast.status.is_running, list(forecast.status.devices))
    problems = [line.strip("* ") for line in new_primes.notices(folder) if line.strip("*")]

    @contextlib.contextmanager
    def part() -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            problems.append(str(error))

    with part():
        found.queue = forecast.queue()
        problems += _first(
            [f"{file}: {line.text[:200]!a} cannot run: {line.reason}" for file, line in forecast.unusable]
        )
        queued = {f"M{line.task.exponent}" for line in found.queue}
        problems += [failure for failure in forecast.status.failures if failure.partition(":")[0] in queued]
        problems += _of_certs(folder, found.queue)
        problems += task_files.left_over(folder, {stem for line in found.queue for stem in line.task.stems}).values()
    with part():
        entries = set_aside.read(folder)
        problems += _first([f"{set_aside.NAME} holds {entry.line[:200]!a}: {entry.reason}" for entry in entries])
    with part():
        found.primenet = standing.read(folder)
        problems += found.primenet.problems if found.primenet else []
    with part():
        found.unsent = result_index.current(folder).unsent_count
    with part():
        found.free_bytes, found.kept_bytes = store.free_bytes(folder), task_files.sizes(folder).total()
    found.problems = list(dict.fromkeys(map(tasks.without_keys, problems)))
    return found


def _first(problems: list[str]) -> list[str]:
    more = len(problems) - _MOST_LINES_NAMED
    return [*problems[:_MOST_LINES_NAMED], *([f"{more:,} more lines like those are left out here"] if more > 0 else [])]


def _of_certs(folder: Path, queue: list[Expected]) -> Iterator[str]:
    for task in (line.task for line in queue if line.task.test == "cert"):
        try:
            task_files.check_cert(folder, task.exponent)
        except InputError as error:
            yield f"the Cert of M{task.exponent} cannot run: {error}"
