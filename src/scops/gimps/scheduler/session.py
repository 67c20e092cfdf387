"""`scops work`: the one process that reads and changes a folder's queue, and hands its tasks to the workers."""

import contextlib
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from scops.base import locks, store
from scops.base.errors import InputError, StorageError
from scops.base.progress import Reporter
from scops.base.stop import Stop, Stopped
from scops.base.store import Inaccessible, PassingError
from scops.gimps import lck
from scops.gimps.files import in_place, journal, result_index, tf_bans, worktodo
from scops.gimps.files.in_place import BeingWritten
from scops.gimps.lck import Locked
from scops.gimps.scheduler import chosen_devices
from scops.gimps.scheduler.dispatcher import Crew
from scops.gimps.scheduler.queue import Hitch, Queue, Skipped, catching
from scops.gimps.scheduler.reminders import Reminders
from scops.gimps.settings import Settings
from scops.mersenne.primality import new_primes

_TICK_SECONDS = 0.02
_LOOK_SECONDS = 1.0  # between looks at the folder
# With nothing else to do, a run ends once an error has lasted so long: one of a kind that passes, or another refusal.
_OUTAGE_SECONDS, _REFUSAL_SECONDS = 60.0, 3.0
_FAILED = 1


def require_folder(folder: Path) -> None:
    if not ((status := store.status(folder)) and stat.S_ISDIR(status.st_mode)):
        hint = f": name the folder that holds it, {folder.parent}" if status else ""
        raise InputError(f"there is no folder {folder}{hint}")


@contextlib.contextmanager
def holding(folder: Path) -> Iterator[None]:
    """The right to change the folder's work and results files."""
    with locks.exclusive(folder / "scops.lock", f"another scops is already working in {folder.absolute()}"):
        lck.clear_ours(folder)
        for name in ("worktodo*", ".worktodo*", ".results*", "results.*", "results-*", f"M*{journal.SUFFIX}.*"):
            store.remove_partial_files(folder, name)
        for number in result_index.numbers(folder):
            for path in result_index.results_paths(folder, number):
                in_place.recover(path, lambda warning: None)
        locks.remove_abandoned(folder, "M")
        try:
            yield
        finally:
            worktodo.forget_all()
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
        self._devices = chosen_devices.choose(settings.device, settings.api, reporter.notice, stop)
        self._crew = Crew(folder, settings, self._devices, reporter_for)
        self._queue, self._summary = Queue(folder, reporter.notice), Summary()
        self._reminders = Reminders(folder, reporter.notice)
        self._was_idle = False
        self._failing_since: float | None = None

    def run(self) -> Summary:
        """Raises Stopped, or StorageError if nothing is left to do but what cannot be read or written."""
        devices = ", ".join(f"[{device.index}] {device.name}" for device in self._devices)
        self._reporter.notice(f"working in {self._folder.absolute()} on {devices}")
        self._tell_of_new_primes()
        try:
            self._work()
        finally:
            unsaved = self._crew.stop(self._stop.status or _FAILED, _TICK_SECONDS)
        self._finish_tasks(lambda hitch: self._reporter.notice(str(hitch)))
        self._queue.close()
        self._tell_of_new_primes()
        if unsaved:
            raise StorageError(unsaved[0])
        if self._stop.status is not None:
            raise Stopped("stopped: the same command resumes", self._stop.status)
        self._summary.skipped = self._queue.skipped
        for queued in self._queue.runnable:
            self._summary.failed.append(Skipped(queued.file, queued.line, self._crew.why_not(queued.claim.task)))
        return self._summary

    def _tell_of_new_primes(self) -> None:
        for line in new_primes.notices(self._folder):
            self._reporter.notice(line)

    def _work(self) -> None:
        look_at = 0.0
        while self._stop.status is None:
            if self._crew.collect() or time.monotonic() >= look_at:
                if not self._look():
                    return
                look_at = time.monotonic() + _LOOK_SECONDS
            time.sleep(_TICK_SECONDS)

    def _look(self) -> bool:
        """Does whatever the folder calls for. Returns whether to go on."""
        hitches: list[Hitch] = []
        with catching(hitches.append):
            self._crew.hand_out_early(self._queue)
        has_finished = self._finish_tasks(hitches.append)
        self._queue.refresh(hitches.append)
        is_busy, is_finishing = self._crew.is_running, False
        with catching(hitches.append):
            self._reminders.of_skipped_lines(self._queue.newly_skipped())
            self._crew.hand_out(self._queue)
            is_busy = self._crew.has_work(self._queue)
            is_finishing = bool(journal.pending(self._folder))
        self._reminders.of_submission(has_finished)
        is_busy = is_busy or self._crew.is_running
        waits = self._settings.wait and not self._crew.is_retired
        self._give_up_on([] if is_busy or waits else [hitch for hitch in hitches if not isinstance(hitch, Locked)])
        self._reminders.of_hitches(hitches)
        may_pass = any(not (isinstance(hitch, BeingWritten) and hitch.is_stalled) for hitch in hitches)
        is_idle = not (is_busy or may_pass or is_finishing or (self._queue.has_unchecked_lines and not hitches))
        if is_idle and not self._was_idle:
            lack = "waiting for more tasks" if waits else "there are no more tasks that scops can run"
            self._reporter.notice(f"{lack} in {self._folder.absolute() / 'worktodo*.txt'}")
        self._was_idle = is_idle
        return waits or not is_idle

    def _give_up_on(self, errors: Sequence[Hitch]) -> None:
        """Raises the first once they have had their time to pass."""
        now = time.monotonic()
        self._failing_since = (self._failing_since or now) if errors else None
        if self._failing_since and now - self._failing_since >= max(map(_patience, errors)):
            raise errors[0]

    def _finish_tasks(self, on_hitch: Callable[[Hitch], None]) -> bool:
        """Returns whether any result came of it."""
        count = len(self._summary.lines)
        with catching(on_hitch):
            for path in journal.pending(self._folder):
                with catching(on_hitch):
                    if not self._crew.holds_files_of(path.stem):
                        self._summary.lines += journal.complete(path, self._reporter)
        with catching(on_hitch):
            tf_bans.hold_back(self._folder, self._reporter.notice)
        return len(self._summary.lines) > count


def _patience(error: Hitch) -> float:
    if isinstance(error, PassingError) or (isinstance(error, OSError) and store.is_passing(error)):
        return _OUTAGE_SECONDS
    return _REFUSAL_SECONDS if isinstance(error, Inaccessible | OSError) else 0.0
