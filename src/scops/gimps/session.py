"""`scops work`: the one process that reads and changes a folder's queue, and hands its tasks to the workers."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from scops.base.errors import InputError, StorageError
from scops.base.locks import exclusive
from scops.base.progress import Reporter
from scops.base.stop import Stop, Stopped
from scops.base.store import remove_partial_files
from scops.gimps import finishing, lck, primenet, submission
from scops.gimps.job import Job
from scops.gimps.lck import Locked
from scops.gimps.queue import Hitch, Queue, Queued, Skipped
from scops.gimps.settings import Settings
from scops.gimps.tasks import Task
from scops.gimps.workers import DeviceWorker, chosen_devices

_TICK_SECONDS = 0.05
_LOOK_SECONDS = 1.0  # between looks at the folder
_REPEAT_SECONDS = 3600.0  # between reminders of a lock, and of unsent results
_FAILED = 1


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        hint = f": name the folder that holds it, {folder.parent}" if folder.is_file() else ""
        raise InputError(f"there is no folder {folder}{hint}")


@contextlib.contextmanager
def holding(folder: Path) -> Iterator[None]:
    """The right to change the folder's work and results files."""
    with exclusive(folder / "scops.lock", f"another scops is already working in {folder.absolute()}"):
        lck.clear_ours(folder)
        for name in ("worktodo*", "results.*", "results-*"):
            remove_partial_files(folder, name)
        try:
            yield
        finally:
            lck.clear_ours(folder)


@dataclass
class Summary:
    lines: list[str] = field(default_factory=list)  # the results since scops was started
    skipped: list[Skipped] = field(default_factory=list)  # lines that scops cannot run
    failed: list[Skipped] = field(default_factory=list)  # lines that it tried, and could not finish


class Session:
    """Use it while `holding` the folder. `reporter_for` makes a task's reporter from a label for its lines."""

    def __init__(
        self, folder: Path, settings: Settings, reporter: Reporter, reporter_for: Callable[[str], Reporter], stop: Stop
    ) -> None:
        self._folder, self._settings, self._reporter, self._stop = folder, settings, reporter, stop
        devices = chosen_devices(settings.device, settings.api, reporter.notice)
        self._workers = [DeviceWorker(device, reporter_for, retries=settings.wait) for device in devices]
        self._queue, self._summary = Queue(folder, reporter.notice), Summary()
        self._told: set[Skipped] = set()
        self._hitches_told: dict[str, float] = {}  # when, for those that the last look met
        self._remind_at = time.monotonic()
        self._was_idle = False

    def run(self) -> Summary:
        """Raises Stopped, or StorageError if nothing is left to do but what cannot be read or written."""
        devices = ", ".join(f"[{worker.device.index}] {worker.device.name}" for worker in self._workers)
        self._reporter.notice(f"working in {self._folder.absolute()} on {devices}")
        try:
            self._work()
        finally:
            unsaved = self._stop_workers()
        self._finish_tasks(lambda hitch: self._reporter.notice(str(hitch)))
        if unsaved:
            raise StorageError(unsaved[0])
        if self._stop.status is not None:
            raise Stopped("stopped: the same command resumes", self._stop.status)
        self._summary.skipped = self._queue.skipped
        for queued in self._queue.runnable:
            reasons = (worker.given_up.get(queued.claim.task) for worker in self._workers)
            reason = next(filter(None, reasons), "no device that works is left")
            self._summary.failed.append(Skipped(queued.file, queued.line, reason))
        return self._summary

    def _work(self) -> None:
        look_at = 0.0
        while self._stop.status is None:
            ended = [worker.collect() for worker in self._workers]
            if any(ended) or time.monotonic() >= look_at:
                if not self._look():
                    return
                look_at = time.monotonic() + _LOOK_SECONDS
            time.sleep(_TICK_SECONDS)

    def _look(self) -> bool:
        """Does whatever the folder calls for. Returns whether to go on."""
        hitches: list[Hitch] = []
        has_finished = self._finish_tasks(hitches.append)
        self._queue.refresh(hitches.append)
        self._tell_of_skipped_lines()
        if has_finished or time.monotonic() >= self._remind_at:
            self._remind()
        self._hand_out()
        tasks = [queued.claim.task for queued in self._queue.runnable if not self._is_finishing(queued.claim.task)]
        is_busy = any(worker.running or any(map(worker.takes, tasks)) for worker in self._workers)
        waits = self._settings.wait and not all(worker.is_retired for worker in self._workers)
        if not (is_busy or waits) and (errors := [hitch for hitch in hitches if not isinstance(hitch, Locked)]):
            raise errors[0]
        self._tell_of_hitches(hitches)
        is_idle = not (is_busy or hitches or finishing.pending(self._folder))
        if is_idle and not self._was_idle:
            lack = "waiting for more tasks" if waits else "there are no more tasks that scops can run"
            self._reporter.notice(f"{lack} in {self._folder.absolute() / 'worktodo*.txt'}")
        self._was_idle = is_idle
        return waits or not is_idle

    def _finish_tasks(self, on_hitch: Callable[[Hitch], None]) -> bool:
        """Returns whether it finished any."""
        running, count = self._running_stems(), len(self._summary.lines)
        for path in finishing.pending(self._folder):
            try:
                if path.stem not in running and (line := finishing.complete(path, self._reporter)):
                    self._summary.lines.append(line)
                    self._queue.forget()
            except (Locked, StorageError, OSError) as hitch:
                on_hitch(hitch)
        return len(self._summary.lines) > count

    def _is_finishing(self, task: Task) -> bool:
        return finishing.path_for(self._folder, task).exists()

    def _hand_out(self) -> None:
        taken = self._running_stems() | {path.stem for path in finishing.pending(self._folder)}
        tasks = [queued.claim.task for queued in (*self._queue.runnable, *self._running())]
        proofs = {task.exponent for task in tasks if task.test == "prp"}  # nothing else takes much of the disk
        sharers = max(1, min(len(self._workers), len(proofs)))
        for worker in (worker for worker in self._workers if worker.is_ready):
            if queued := self._next_for(worker, taken):
                taken.add(queued.claim.task.stem)
                worker.start(queued, Job(self._folder, queued.claim, self._settings, worker.device.id, sharers))
            else:
                worker.close()

    def _next_for(self, worker: DeviceWorker, taken: set[str]) -> Queued | None:
        tasks = ((queued, queued.claim.task) for queued in self._queue.runnable)
        return next((queued for queued, task in tasks if task.stem not in taken and worker.takes(task)), None)

    def _running(self) -> list[Queued]:
        return [worker.running for worker in self._workers if worker.running]

    def _running_stems(self) -> set[str]:
        return {queued.claim.task.stem for queued in self._running()}

    def _stop_workers(self) -> list[str]:
        """Each saves first. Returns the reasons of those that could not."""
        running = [(worker, worker.running.claim.task) for worker in self._workers if worker.running]
        for worker in self._workers:
            worker.ask_to_stop(self._stop.status or _FAILED)
        for worker in self._workers:
            while worker.running and not worker.collect():
                time.sleep(_TICK_SECONDS)
            worker.close()
        return [worker.given_up[task] for worker, task in running if task in worker.given_up]

    def _tell_of_hitches(self, hitches: list[Hitch]) -> None:
        now = time.monotonic()
        recent = {line: at for line, at in self._hitches_told.items() if now - at < _REPEAT_SECONDS}
        self._hitches_told = {str(hitch): recent.get(str(hitch), now) for hitch in hitches}
        for line in self._hitches_told.keys() - recent.keys():
            self._reporter.notice(line)

    def _tell_of_skipped_lines(self) -> None:
        for skipped in self._queue.skipped:
            if skipped not in self._told:
                self._told.add(skipped)
                self._reporter.notice(f"{skipped.file}: skipping {skipped.line[:200]!a}: {skipped.reason}")

    def _remind(self) -> None:
        """Nothing here is worth stopping the work for."""
        self._remind_at = time.monotonic() + _REPEAT_SECONDS
        try:
            for path in submission.release_proofs(self._folder):
                self._reporter.notice(f"{path} is released for upload")
            lines = submission.reminder(self._folder), primenet.name_warning(self._folder)
            for line in filter(None, (*lines, *submission.stray_proof_warnings(self._folder))):
                self._reporter.notice(line)
        except StorageError as error:
            self._reporter.notice(f"warning: {error}")
