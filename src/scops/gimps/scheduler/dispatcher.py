"""The workers of all devices, and which task each of them gets."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from scops.base import store
from scops.base.progress import Reporter
from scops.gimps import work_kinds
from scops.gimps.files import journal, task_files
from scops.gimps.files.tasks import Task
from scops.gimps.scheduler.chosen_devices import ChosenDevice
from scops.gimps.scheduler.device_worker import DeviceWorker
from scops.gimps.scheduler.gcd_pool import GcdPool
from scops.gimps.scheduler.jobs import Pm1Job, PrimalityJob, TfJob
from scops.gimps.scheduler.queue import Queued, WorkQueue
from scops.gimps.settings import Settings

# While others work, a device with nothing to do looks only so far down the queue, and at all of it only so often.
_NEAR_LINES, _FAR_SECONDS = 100, 60.0
_GONE_SECONDS = 10.0  # before a task stops whose line has gone. An editor may only be saving the file
_NEAR_END_SECONDS = 10.0  # a Cert waits for a task that has less left


class Dispatcher:
    """Hands tasks to the workers.

    While the GCD of a test's P-1 runs, the test gets a head start, which never goes as far as a result.
    """

    def __init__(
        self, folder: Path, settings: Settings, devices: Sequence[ChosenDevice], reporter_for: Callable[[str], Reporter]
    ) -> None:
        self._folder, self._settings = folder, settings
        self._gcds = GcdPool(folder, len(devices), settings.wait)
        self._workers = [DeviceWorker(device, reporter_for, settings.wait, self._gcds.add) for device in devices]
        self._head_starts: dict[Task, DeviceWorker] = {}  # by the P-1 that they wait for
        self._look_far_at = 0.0
        self._gone_since: dict[DeviceWorker, tuple[Task, float]] = {}
        self._certs_served: set[Task] = set()  # each interrupts only once, in case it keeps failing

    @property
    def workers(self) -> Sequence[DeviceWorker]:
        return self._workers

    @property
    def failures(self) -> dict[Task, str]:
        """The tasks that a device or a GCD has given up, with the reasons."""
        lists = (self._gcds.given_up, *(worker.given_up for worker in self._workers))
        return {task: reason for given_up in lists for task, reason in given_up.reasons.items()}

    @property
    def is_retired(self) -> bool:
        return all(worker.is_retired for worker in self._workers)

    @property
    def is_running(self) -> bool:
        return bool(self._gcds.tasks or self._running())

    def collect(self) -> bool:
        """Collects the jobs that have ended. Returns whether there were any."""
        ended = [worker.collect() for worker in self._workers]
        outcomes = self._gcds.collect()
        for task, outcome in outcomes.items():
            if outcome and outcome.ends_line:
                self._end_head_start(task)
        return any(ended) or bool(outcomes)

    def has_work(self, queue: WorkQueue) -> bool:
        if self.is_running:
            return True
        tasks = (queued.claim.task for queued in queue.runnable)
        return any(not any(map(self._is_finishing, (task, task.test_after))) for task in filter(self.is_open, tasks))

    def is_open(self, task: Task) -> bool:
        """Whether some device is left that takes the task."""
        return any(self._takes(worker, task) for worker in self._workers)

    def holds_files_of(self, stem: str) -> bool:
        """Whether a job still uses such files. P-1 that has found a factor also removes those of its head start."""
        ending = (task for task, worker in self._head_starts.items() if worker.is_interrupted)
        return any(task.stem == stem for task in (*self._running(), *ending))

    def why_not(self, task: Task) -> str:
        reasons = [self._gcds.given_up.reason(task), *(worker.why_not(task) for worker in self._workers)]
        return next(filter(None, reasons), "no device that works is left")

    def hand_out(self, queue: WorkQueue) -> None:
        taken = {path.stem for path in journal.pending(self._folder)} | {task.stem for task in self._gcds.tasks}
        for task in [task for task in self._head_starts if task.stem not in taken]:
            self._end_head_start(task)  # the test goes on as a job of its own
            del self._head_starts[task]
        proofs = queue.prp_exponents(len(self._workers))  # the rest takes little disk
        proofs |= {task.exponent for task in self._running() if "prp" in (task.test, task.before)}
        sharers = max(1, min(len(self._workers), len(proofs)))
        if looks_far := time.monotonic() >= self._look_far_at:
            self._look_far_at = time.monotonic() + _FAR_SECONDS
        for worker in (worker for worker in self._workers if worker.is_ready):
            lines = itertools.islice(queue.runnable, None if looks_far or not self._running() else _NEAR_LINES)
            if not self._give_first(worker, lines, taken, sharers):
                worker.close()
        self._make_way_for_cert(queue, taken)

    def stop_withdrawn(self, queue: WorkQueue) -> list[Task]:
        """Stops the jobs whose lines have left the queue. Returns the tasks of those that have now saved and ended."""
        now, ended, gone = time.monotonic(), [], {}
        for worker, (task, since) in self._gone_since.items():
            if since == math.inf and not (worker.running and worker.is_interrupted):
                ended.append(task)
        for worker in self._workers:
            if worker.running and queue.lacks(worker.running.claim):
                task = worker.running.claim.task
                known, since = self._gone_since.get(worker, (None, now))
                since = since if known == task else now
                if now - since >= _GONE_SECONDS and not worker.is_interrupted:
                    worker.interrupt("its line has left the queue, so the work is saved and stopped")
                    since = math.inf
                gone[worker] = task, since
        self._gone_since = gone
        return ended

    def hand_out_early(self, queue: WorkQueue) -> None:
        """Begins the next `Factor` line before the last one's results are written, which takes several disk flushes.

        The queue may be a second old, so it begins no other work. Nor does it overtake a line's next level.
        """
        if (pending := journal.pending(self._folder)) and all(map(journal.ends_a_range, pending)):
            for worker in (worker for worker in self._workers if worker.is_ready):
                lines = itertools.islice(queue.runnable, _NEAR_LINES)
                ranges = itertools.takewhile(lambda queued: queued.claim.task.test == "tf", lines)
                self._give_first(worker, ranges, {path.stem for path in pending}, 1)

    def stop(self, status: int, tick_seconds: float) -> list[str]:
        """Stops every worker once it has saved. Returns the reasons of those that could not."""
        running = [(worker, worker.running.claim.task) for worker in self._workers if worker.running]
        for worker in self._workers:
            worker.ask_to_stop(status)
        for worker in self._workers:
            while worker.running and not worker.collect():
                time.sleep(tick_seconds)
            worker.close()
        self._gcds.abandon()
        return [reason for worker, task in running if (reason := worker.given_up.reason(task))]

    def _give_first(self, worker: DeviceWorker, lines: Iterable[Queued], taken: set[str], sharers: int) -> bool:
        """Starts the first task, or head start of a test, that the worker can take. Returns whether there was one."""
        running = {task.stem for task in self._running()}
        for queued in lines:
            task = queued.claim.task
            test = task.test_after
            if task.stem in running or (test and test.stem in running | taken):
                continue
            if task.stem not in taken and self._takes(worker, task):
                self._start(worker, queued, sharers)
                return True
            if test and self._takes(worker, test) and self._wants_head_start(task, test):
                self._head_starts[task] = worker
                head_start = replace(queued, claim=replace(queued.claim, task=test))
                self._start(worker, head_start, sharers, task_files.head_start(test))
                return True
        return False

    def _make_way_for_cert(self, queue: WorkQueue, taken: set[str]) -> None:
        """Interrupts a long task for a Cert that no device is free for. That task resumes after it."""
        if any(worker.is_interrupted for worker in self._workers) or any(t.test == "cert" for t in self._running()):
            return
        for cert in (queued.claim.task for queued in queue.runnable_certs):
            if cert.stem in taken or cert in self._certs_served:
                continue
            for worker in self._workers:
                is_long = worker.running and worker.progress and worker.progress.seconds_left > _NEAR_END_SECONDS
                if is_long and self._takes(worker, cert):
                    self._certs_served.add(cert)
                    worker.interrupt(f"pausing for the Cert of M{cert.exponent}")
                    return

    def _wants_head_start(self, pm1: Task, test: Task) -> bool:
        is_waiting = pm1 in self._gcds.tasks and pm1 not in self._head_starts and not self._settings.finish
        return is_waiting and task_files.head_start(test) > 0 and not task_files.is_past_head_start(self._folder, test)

    def _start(self, worker: DeviceWorker, queued: Queued, sharers: int, iters: int | None = None) -> None:
        common, pci = (self._folder, queued.claim, self._settings, worker.device.id), worker.device.pci
        if (test := queued.claim.task.test) in ("tf", "pm1"):
            worker.start(queued, (TfJob if test == "tf" else Pm1Job)(*common, pci=pci))
        else:
            testers = sum(not work_kinds.is_factoring(other.device.kind) for other in self._workers)
            worker.start(queued, PrimalityJob(*common, sharers, iters, max(sharers, testers), pci=pci))

    def _end_head_start(self, pm1: Task) -> None:
        if (worker := self._head_starts.get(pm1)) and worker.running and worker.running.claim.task == pm1.test_after:
            worker.interrupt()

    def _is_finishing(self, task: Task | None) -> bool:
        return bool(task and store.status(journal.path_for(self._folder, task)))

    def _takes(self, worker: DeviceWorker, task: Task) -> bool:
        kinds = [other.device.kind for other in self._workers if not other.is_retired]
        is_its_kind = work_kinds.takes(worker.device.kind, task.kind, kinds)
        return is_its_kind and worker.takes(task) and self._gcds.given_up.reason(task) is None

    def _running(self) -> list[Task]:
        return [worker.running.claim.task for worker in self._workers if worker.running]
