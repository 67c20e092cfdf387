"""The worker process of each device, and what becomes of one that fails."""

import time
from collections.abc import Callable

from scops.base.errors import CheckFailed, Error, InputError, OutOfMemory, StorageError
from scops.base.progress import Progress, Reporter, duration
from scops.base.stop import Stopped
from scops.base.store import PassingError
from scops.base.worker import Deadline, Hung, Worker
from scops.gimps.files.journal import Claim
from scops.gimps.files.tasks import Task, has_unused_bounds
from scops.gimps.scheduler.chosen_devices import ChosenDevice
from scops.gimps.scheduler.jobs import GcdCall, GivenUp, TaskJob
from scops.gimps.scheduler.queue import Queued
from scops.mersenne.tf.audit import Unreliable

RESTART_PAUSES = (1.0, 10.0, 30.0)  # seconds; a driver takes a while to reset a card
_MOST_TASKS_LOST = 2  # in a row; then the device is to blame, and not the tasks
_HEALTHY_SECONDS = 3600.0  # a worker that has run so long has recovered from its earlier failures
_MOST_DISK_ERRORS = 20  # in a row; with the pauses, that waits out a disk that is away for ten minutes
# The silence after which a worker is taken to have hung. It normally gives a sign of life twice a second.
_STARTING_SECONDS = 60.0  # before its first
_SILENT_SECONDS = 600.0  # amid squarings or classes
_COMPILING_SECONDS = 1800.0  # at other times, as the largest kernels take minutes to compile
_STOPPING_SECONDS, _SAVED_BITS_PER_SECOND = 20.0, 1e7  # once asked to stop, when it may be writing to a slow disk
_NOTHING_TO_SAVE_SECONDS = 3.0  # likewise, if it has made no progress yet
_INTERRUPTED = 143  # any status would do, as it is not passed on


class DeviceWorker:
    """One device's worker. `on_gcd` takes over the GCD that a P-1 job leaves for the host."""

    def __init__(
        self,
        device: ChosenDevice,
        reporter_for: Callable[[str], Reporter],
        retries: bool,
        on_gcd: Callable[[Claim, GcdCall, Reporter], None],
    ) -> None:
        self.device, self._on_gcd = device, on_gcd
        self.running: Queued | None = None
        self.progress: Progress | None = None  # of the running job
        self.tf_speed = 0.0  # of the last job of trial factoring, in GHz-days a day
        self.is_interrupted = False
        self.given_up = GivenUp(retries)
        self._reporter_for, self._reporter = reporter_for, Reporter()
        self._process: Worker | None = None
        self._began = self._stage_began = self._resting_until = 0.0
        self._failures = self._tasks_lost = self._disk_errors = 0  # in a row
        self._why_no_tf: str | None = None
        self._deadline = Deadline(_STARTING_SECONDS)
        self._is_squaring = self._is_stopping = False

    @property
    def is_retired(self) -> bool:
        return self._tasks_lost >= _MOST_TASKS_LOST

    @property
    def is_ready(self) -> bool:
        return not self.running and time.monotonic() >= self._resting_until

    @property
    def progress_seconds(self) -> float:
        """How long the job's present stage has been reporting progress."""
        return time.monotonic() - self._stage_began

    def takes(self, task: Task) -> bool:
        return not self.is_retired and self.why_not(task) is None

    def why_not(self, task: Task) -> str | None:
        return (self._why_no_tf if task.test == "tf" else None) or self.given_up.reason(task)

    def start(self, queued: Queued, job: TaskJob) -> None:
        self.running, self._began, self._deadline = queued, time.monotonic(), Deadline(_STARTING_SECONDS)
        self.progress, self._is_squaring, self._is_stopping = None, False, False
        self._reporter = self._reporter_for(f"[{self.device.index}] M{job.claim.task.exponent}")
        self._reporter.notice(f"starting {queued.line[:200]}")
        if has_unused_bounds(queued.line, job.claim.task):
            self._reporter.notice("the line says that its P-1 is done, so the bounds in front of it are not used")
        self._process = self._process or Worker(self._relay)
        self._process.submit(job.run_in_worker)

    def collect(self) -> bool:
        """Collects its job if that has ended, and returns whether it has."""
        if not (self.running and self._process):
            return False
        if not self._process.done(self._deadline):  # a card that is lost may hang its driver, and raise no error
            return False
        claim, self.running = self.running.claim, None
        try:
            if gcd := self._process.result():
                self._on_gcd(claim, gcd, self._reporter)
        except Stopped as stopped:
            if not self.is_interrupted:
                self._reporter.notice(str(stopped))
        except Error as error:
            self.close()  # a context that has failed stays broken
            if isinstance(error, Hung) and self._is_stopping:
                self._reporter.notice("the worker did not stop when asked, so it is ended. Its checkpoints are intact")
            else:
                self._recover(claim.task, error)
        else:
            self._failures = self._tasks_lost = self._disk_errors = 0
        if self.is_interrupted:
            self.is_interrupted = False
            self.close()  # its process would stop every later job too
        return True

    def interrupt(self, reason: str = "") -> None:
        """Has the running job save and end, though the work goes on."""
        if reason:
            self._reporter.notice(reason)
        self.is_interrupted = True
        self.ask_to_stop(_INTERRUPTED)

    def ask_to_stop(self, status: int) -> None:
        if self._process:
            self._process.ask_to_stop(status)
            if not self._is_stopping:
                self._is_stopping = True
                self._renew_deadline()

    def close(self) -> None:
        """Frees the device. The next job gets a new process."""
        if self._process:
            self._process.close()
            self._process = None

    def _renew_deadline(self) -> None:
        if not (self._is_stopping and (running := self.running)):
            seconds = _SILENT_SECONDS if self._is_squaring else _COMPILING_SECONDS
        elif self.progress:
            seconds = _STOPPING_SECONDS + running.claim.task.exponent / _SAVED_BITS_PER_SECOND
        else:
            seconds = _NOTHING_TO_SAVE_SECONDS
        self._deadline = Deadline(seconds)

    def _relay(self, message: str | Progress | float | None) -> None:
        if isinstance(message, Progress):
            if not (self.progress and self.progress.stage == message.stage):
                self._stage_began = time.monotonic()
            self._is_squaring, self.progress = message.done < message.total, message
            self._reporter.progress(message)
        elif isinstance(message, float):
            self.tf_speed = message
        elif message is not None:
            self._is_squaring = False
            self._reporter.notice(message)
        self._renew_deadline()

    def _recover(self, task: Task, error: Error) -> None:
        now = time.monotonic()
        # A slow card can spend hours on failing its checks, and be no further for it.
        if now - self._began >= _HEALTHY_SECONDS and not isinstance(error, CheckFailed):
            self._failures = self._tasks_lost = self._disk_errors = 0
        if isinstance(error, Unreliable):  # given more tries, it would pass the audit of some level by chance
            self._why_no_tf = str(error)
            self._give_up(task, str(error))
            self._reporter.notice(f"{self.device.name} gets no more trial factoring")
        elif isinstance(error, PassingError) and self._disk_errors < _MOST_DISK_ERRORS and not self._is_stopping:
            pause = RESTART_PAUSES[min(self._disk_errors, len(RESTART_PAUSES) - 1)]
            self._disk_errors, self._resting_until = self._disk_errors + 1, now + pause
            self._reporter.notice(f"warning: {error}. The task is tried again in {duration(pause)}")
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
