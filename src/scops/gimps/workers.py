"""The worker process of each device, and what becomes of one that fails."""

import time
from collections.abc import Callable, Sequence

from scops.base.errors import CheckFailed, Error, InputError, OutOfMemory, StorageError
from scops.base.progress import Progress, Reporter, duration
from scops.base.stop import Stopped
from scops.base.worker import Worker
from scops.gimps.finishing import Claim
from scops.gimps.given_up import GivenUp
from scops.gimps.job import Job, Sequel
from scops.gimps.queue import Queued
from scops.gimps.tasks import Task
from scops.mersenne.tf.audit import Unreliable
from scops.runtime import discovery
from scops.runtime.device import Device

RESTART_PAUSES = (1.0, 10.0, 30.0)  # seconds; a driver takes a while to reset a card
_MOST_TASKS_LOST = 2  # in a row; then the device is to blame, and not the tasks
_HEALTHY_SECONDS = 3600.0  # a worker that has run so long has recovered from its earlier failures
_SILENT_SECONDS = 600.0  # amid squarings or classes, which report twice a second
_INTERRUPTED = 143  # any status would do, as it is not passed on


def chosen_devices(names: Sequence[str], api: str | None, notice: Callable[[str], None]) -> list[Device]:
    """Those named, or else every usable card, and the CPU only if there is none. It opens none of them."""
    if names:
        return [next(discovery.cards(name, api))[0] for name in names]
    usable = sorted((ways[0] for ways in discovery.cards(None, api, notice)), key=lambda device: device.index)
    if not (cards := [device for device in usable if device.kind == "gpu"]):
        notice("warning: no GPU can be used, so the work runs on the CPU, very slowly. `scops devices` says why")
    return cards or usable


class DeviceWorker:
    """One device's worker. `on_sequel` takes over what a job leaves for the host."""

    def __init__(
        self,
        device: Device,
        reporter_for: Callable[[str], Reporter],
        retries: bool,
        on_sequel: Callable[[Claim, Sequel, Reporter], None],
    ) -> None:
        self.device, self._on_sequel = device, on_sequel
        self.running: Queued | None = None
        self.is_interrupted = False
        self.given_up = GivenUp(retries)
        self._reporter_for, self._reporter = reporter_for, Reporter()
        self._process: Worker | None = None
        self._began = self._resting_until = 0.0
        self._failures = self._tasks_lost = 0  # in a row
        self._why_no_tf: str | None = None
        self._is_squaring, self._silence, self._watched_at = False, 0.0, 0.0

    @property
    def is_retired(self) -> bool:
        return self._tasks_lost >= _MOST_TASKS_LOST

    @property
    def is_ready(self) -> bool:
        return not self.running and time.monotonic() >= self._resting_until

    def takes(self, task: Task) -> bool:
        return not self.is_retired and self.why_not(task) is None

    def why_not(self, task: Task) -> str | None:
        return (self._why_no_tf if task.test == "tf" else None) or self.given_up.reason(task)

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
        claim, self.running = self.running.claim, None
        try:
            if sequel := self._process.result():
                self._on_sequel(claim, sequel, self._reporter)
        except Stopped as stopped:
            if not self.is_interrupted:
                self._reporter.notice(str(stopped))
        except Error as error:
            self.close()  # a context that has failed stays broken
            self._recover(claim.task, error)
        else:
            self._failures = self._tasks_lost = 0
        if self.is_interrupted:
            self.is_interrupted = False
            self.close()  # its process would stop every later job too
        return True

    def interrupt(self) -> None:
        """Has the running job save and end, though the work goes on."""
        self.is_interrupted = True
        self.ask_to_stop(_INTERRUPTED)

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
        if isinstance(error, Unreliable):  # given more tries, it would pass the audit of some level by chance
            self._why_no_tf = str(error)
            self._reporter.notice(f"left in the queue: {error}")
            self._reporter.notice(f"{self.device.name} gets no more trial factoring until scops is started again")
        # Right after a failure, a device that is not found may still be coming back.
        elif isinstance(error, StorageError) or (isinstance(error, InputError | OutOfMemory) and not self._failures):
            self._give_up(task, str(error), may_pass=True)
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

    def _give_up(self, task: Task, reason: str, may_pass: bool = False) -> None:
        self.given_up.add(task, reason, may_pass)
        self._reporter.notice(f"left in the queue: {reason}")
