"""The worker process of each device, and what becomes of one that fails."""

import time
from collections.abc import Callable, Sequence

from scops.base.errors import CheckFailed, Error, InputError, OutOfMemory, StorageError
from scops.base.progress import Progress, Reporter, duration
from scops.base.stop import Stopped
from scops.base.worker import Worker
from scops.gimps.job import Job
from scops.gimps.queue import Queued
from scops.gimps.tasks import Task
from scops.runtime import discovery
from scops.runtime.device import Device

RESTART_PAUSES = (1.0, 10.0, 30.0)  # seconds; a driver takes a while to reset a card
_MOST_TASKS_LOST = 2  # in a row; then the device is to blame, and not the tasks
_HEALTHY_SECONDS = 3600.0  # a worker that has run so long has recovered from its earlier failures
_SILENT_SECONDS = 600.0  # amid squarings, which report twice a second
_RETRY_SECONDS = 600.0  # under --wait, for a task that lacked memory or disk


def chosen_devices(names: Sequence[str], api: str | None, notice: Callable[[str], None]) -> list[Device]:
    """Those named, or else every usable card, and the CPU only if there is none. It opens none of them."""
    if names:
        return [next(discovery.cards(name, api))[0] for name in names]
    usable = sorted((ways[0] for ways in discovery.cards(None, api, notice)), key=lambda device: device.index)
    if not (cards := [device for device in usable if device.kind == "gpu"]):
        notice("warning: no GPU can be used, so the work runs on the CPU, very slowly. `scops devices` says why")
    return cards or usable


class DeviceWorker:
    """One device's worker."""

    def __init__(self, device: Device, reporter_for: Callable[[str], Reporter], retries: bool) -> None:
        self.device = device
        self.running: Queued | None = None
        self.given_up: dict[Task, str] = {}  # with the reason
        self._reporter_for, self._reporter, self._retries = reporter_for, Reporter(), retries
        self._process: Worker | None = None
        self._retry_at: dict[Task, float] = {}
        self._began = self._resting_until = 0.0
        self._failures = self._tasks_lost = 0  # in a row
        self._is_squaring, self._silence, self._watched_at = False, 0.0, 0.0

    @property
    def is_retired(self) -> bool:
        return self._tasks_lost >= _MOST_TASKS_LOST

    @property
    def is_ready(self) -> bool:
        return not self.running and time.monotonic() >= self._resting_until

    def takes(self, task: Task) -> bool:
        if self._retries and task in self._retry_at and time.monotonic() >= self._retry_at[task]:
            del self.given_up[task], self._retry_at[task]
        return not self.is_retired and task not in self.given_up

    def start(self, queued: Queued, job: Job) -> None:
        self.running, self._began, self._is_squaring = queued, time.monotonic(), False
        self._reporter = self._reporter_for(f"[{self.device.index}] M{job.claim.task.exponent}")
        self._reporter.notice(f"starting {queued.line[:200]}")
        self._process = self._process or Worker(self._relay)
        self._process.submit(job.run_in_worker)

    def collect(self) -> bool:
        """Returns whether its job has just ended."""
        if not (self.running and self._process):
            return False
        if not self._process.done():
            self._watch(self._process)
            return False
        task, self.running = self.running.claim.task, None
        try:
            self._process.result()
        except Stopped as stopped:
            self._reporter.notice(str(stopped))
        except Error as error:
            self.close()  # a context that has failed stays broken
            self._recover(task, error)
        else:
            self._failures = self._tasks_lost = 0
        return True

    def ask_to_stop(self, status: int) -> None:
        if self._process:
            self._process.ask_to_stop(status)

    def close(self) -> None:
        """Frees the device. The next job gets a new process."""
        if self._process:
            self._process.close()
            self._process = None

    def _watch(self, process: Worker) -> None:
        """A card that is lost may hang its driver, and raise no error. Compiling and proving may rightly be silent."""
        now = time.monotonic()
        self._silence += min(now - self._watched_at, 1.0)  # the time that the computer slept does not count
        self._watched_at = now
        if self._is_squaring and self._silence >= _SILENT_SECONDS:
            self._is_squaring = False
            self._reporter.notice(f"the worker has made no progress for {duration(_SILENT_SECONDS)}, so it is ended")
            process.kill()

    def _relay(self, message: str | Progress) -> None:
        self._silence, self._is_squaring = 0.0, isinstance(message, Progress) and message.done < message.total
        if isinstance(message, Progress):
            self._reporter.progress(message)
        else:
            self._reporter.notice(message)

    def _recover(self, task: Task, error: Error) -> None:
        now = time.monotonic()
        # A slow card can spend hours on failing its checks, and be no further for it.
        if now - self._began >= _HEALTHY_SECONDS and not isinstance(error, CheckFailed):
            self._failures = self._tasks_lost = 0
        # Right after a failure, a device that is not found may still be coming back.
        if isinstance(error, StorageError) or (isinstance(error, InputError | OutOfMemory) and not self._failures):
            self._retry_at[task] = now + _RETRY_SECONDS
            self._give_up(task, str(error))
        elif self._failures < len(RESTART_PAUSES):
            pause = RESTART_PAUSES[self._failures]
            self._failures, self._resting_until = self._failures + 1, now + pause
            attempt = f"restart {self._failures} of {len(RESTART_PAUSES)}"
            self._reporter.notice(
                f"the worker failed: {error}. It goes on from its checkpoint in {duration(pause)} ({attempt})"
            )
        else:
            self._failures, self._tasks_lost = 0, self._tasks_lost + 1
            self._give_up(task, f"its worker failed {len(RESTART_PAUSES) + 1} times in a row, last with: {error}")
            if self.is_retired:
                self._reporter.notice(f"{self.device.name} gets no more work until scops is started again")

    def _give_up(self, task: Task, reason: str) -> None:
        self.given_up[task] = reason
        self._reporter.notice(f"left in the queue: {reason}")
