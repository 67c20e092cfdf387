"""`scops work`: the one process that reads and changes a folder's queue, and hands its tasks to the workers."""

import contextlib
import json
import logging
import math
import platform
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from logging.handlers import RotatingFileHandler
from pathlib import Path

from scops.base import locks, store
from scops.base.errors import Error, InputError, StorageError
from scops.base.progress import Reporter, duration
from scops.base.stop import Stop, Stopped
from scops.base.store import Inaccessible, PassingError
from scops.base.text import printable
from scops.base.version import VERSION
from scops.gimps import lck, text_files
from scops.gimps.compat import config
from scops.gimps.files import in_place, journal, result_index, submission, task_files, tasks, tf_bans, worktodo
from scops.gimps.files.in_place import BeingWritten
from scops.gimps.files.result_lines import PROGRAM
from scops.gimps.lck import Locked
from scops.gimps.primenet.account import Account
from scops.gimps.scheduler import chosen_devices, connector
from scops.gimps.scheduler.connector import Connector
from scops.gimps.scheduler.dispatcher import Dispatcher
from scops.gimps.scheduler.hooks import Hooks
from scops.gimps.scheduler.queue import Skipped, TransientError, WorkQueue, catching
from scops.gimps.scheduler.status_writer import StatusWriter
from scops.gimps.settings import Settings
from scops.mersenne.primality import new_primes

_TICK_SECONDS = 0.02
_LOOK_SECONDS = 1.0  # between looks at the folder
# With nothing else to do, a run ends once an error has lasted so long: one of a kind that passes, or another refusal.
_OUTAGE_SECONDS, _REFUSAL_SECONDS = 60.0, 3.0
_REPEAT_SECONDS = 3600.0  # between reminders of a lock, and of unsent results
_FAILED = 1
_LARGEST_LOG_BYTES, _OLDER_LOGS = 2_000_000, 4
_OWN_FILES = (
    "worktodo*",
    ".worktodo*",
    ".results*",
    "results.*",
    "results-*",
    f"M*{journal.SUFFIX}.*",
    "scops.status.*",
)
_TIME_IS_UP = 143  # the workers' status, which is not passed on


@contextlib.contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Takes the right to change the folder's work and results files, and clears what a killed scops left there."""
    with locks.exclusive(folder / "scops.lock", f"another scops is already working in {folder.absolute()}"):
        lck.clear_ours(folder)
        for name in _OWN_FILES:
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
class SessionSummary:
    lines: list[str] = field(default_factory=list)  # the results since scops was started
    skipped: list[Skipped] = field(default_factory=list)  # lines that scops cannot run
    failed: list[Skipped] = field(default_factory=list)  # lines that it tried, and could not finish
    undelivered: str | None = None  # what should have reached PrimeNet by the end, and has not

    @property
    def failure(self) -> str | None:
        if self.failed:
            return f"{len(self.failed)} of the queued tasks failed: {self.failed[0].reason}"
        return self.undelivered

    def as_json(self, folder: Path) -> dict[str, object]:
        return {
            "results": [json.loads(line) for line in self.lines],
            "skipped": [*map(asdict, self.skipped)],
            "failed": [*map(asdict, self.failed)],
            "unsent": result_index.current(folder).unsent_count,
            **({"error": self.failure} if self.failure else {}),
        }


def work(
    folder: Path,
    given: Mapping[str, object],
    stop: Stop,
    tell: Callable[[str], None],
    timestamped: Callable[[str], str],
    new_reporter: Callable[[Callable[[str], None]], Reporter],
) -> SessionSummary:
    """Holds the folder and runs its queue, under its settings and the `given` ones.

    Each message goes to `tell` and to the log. `new_reporter` makes a reporter from a function that writes a line.
    """
    worktodo.require_folder(folder)
    with holding(folder), contextlib.closing(WorkLog(folder)) as log:
        joined = None

        def say(line: str) -> None:
            tell(line := timestamped(tasks.without_keys(line) if joined else line))
            log.write(line)

        def reporter_for(label: str) -> Reporter:
            number = label.split()[-1]  # such as M127, with which many of a task's lines begin
            return new_reporter(lambda line: say(f"{label}: {line.removeprefix(f'{number}:').strip()}"))

        try:
            settings = config.load_settings(folder, given, say)
            if settings.residue_dir:
                worktodo.require_folder((folder / settings.residue_dir).parent)
            if joined := connector.account_of(folder, say):
                settings = connector.with_defaults(settings, joined, waits=given.get("wait") is not False)
            with _hooks_of(folder, settings, say, stop) as hooks:
                return Session(folder, settings, new_reporter(say), reporter_for, stop, hooks, joined).run()
        except Error as error:
            log.write(timestamped(str(error)))
            raise


@contextlib.contextmanager
def _hooks_of(folder: Path, settings: Settings, notice: Callable[[str], None], stop: Stop) -> Iterator[Hooks]:
    hooks = Hooks(folder, settings, notice)
    try:
        yield hooks
    except Exception as error:
        if not isinstance(error, Stopped):
            hooks.of_failure(f"scops work has ended: {error}")
        raise
    finally:
        hooks.close(is_hurried=stop.status is not None)


class Session:
    """One run of the queue, while `holding` the folder. `reporter_for` makes a task's reporter from its label."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        reporter: Reporter,
        reporter_for: Callable[[str], Reporter],
        stop: Stop,
        hooks: Hooks,
        joined: Account | None = None,
    ) -> None:
        self._folder, self._settings, self._reporter, self._stop = folder, settings, reporter, stop
        self._hooks, self._ends_at = hooks, time.time() + (settings.run_for or math.inf)  # rent is paid by the clock
        self._devices = chosen_devices.for_workers(settings, reporter.notice, stop)
        self._connector = Connector(folder, self._devices, self._ends_at, reporter.notice) if joined else None
        self._devices = connector.with_kinds(self._devices, joined) if joined else self._devices
        self._dispatcher = Dispatcher(folder, settings, self._devices, reporter_for)
        self._queue, self._summary = WorkQueue(folder, reporter.notice, settings.finish), SessionSummary()
        self._status = StatusWriter(folder, self._dispatcher.workers)
        self._failures_told: set[tasks.Task] = set()
        self._is_time_up = self._has_named_files = False
        self._reminders = Reminders(folder, reporter.notice)
        self._was_idle = False
        self._failing_since: float | None = None

    def run(self) -> SessionSummary:
        """Runs the tasks. Raises Stopped, or StorageError if all that is left cannot be read or written."""
        devices = ", ".join(f"[{device.index}] {device.name}" for device in self._devices)
        self._reporter.notice(f"working in {self._folder.absolute()} on {devices}")
        self._tell_of_new_primes()
        try:
            self._work()
        finally:
            status = self._stop.status or (_TIME_IS_UP if self._is_time_up else _FAILED)
            unsaved = self._dispatcher.stop(status, _TICK_SECONDS)
            self._status.close(self._failures())
            if self._connector:
                self._connector.close()
        self._finish_tasks(lambda error: self._reporter.notice(str(error)))
        self._queue.close()
        self._tell_of_new_primes()
        if unsaved:
            raise StorageError(unsaved[0])
        if self._stop.status is not None:
            raise Stopped("stopped: the same command resumes", self._stop.status)
        if self._connector:
            self._summary.undelivered = self._connector.conclude(self._is_time_up, self._stop)
        self._summary.skipped = self._queue.skipped
        failures = self._dispatcher.failures
        for queued in self._queue.runnable if failures or not self._is_time_up else ():
            if queued.claim.task in failures or not self._is_time_up:
                reason = self._dispatcher.why_not(queued.claim.task)
                self._summary.failed.append(Skipped(queued.file, queued.line, reason))
        return self._summary

    def _failures(self) -> list[str]:
        """What has been given up. The user's command hears of each task once."""
        failures = {task: f"M{task.exponent}: {reason}" for task, reason in self._dispatcher.failures.items()}
        for task in failures.keys() - self._failures_told:
            self._failures_told.add(task)
            self._hooks.of_failure(failures[task])
        return list(failures.values())

    def _name_left_over_files(self) -> None:
        """Names all such files once, and after that those of each task that is stopped for want of its line."""
        withdrawn = {stem for task in self._dispatcher.stop_withdrawn(self._queue) for stem in task.stems}
        if (withdrawn or not self._has_named_files) and (queued := self._queue.stems()) is not None:
            only, self._has_named_files = withdrawn if self._has_named_files else None, True
            for stem, sentence in task_files.left_over(self._folder, queued).items():
                if only is None or stem in only:
                    self._reporter.notice(sentence)

    def _tell_of_new_primes(self) -> None:
        for line in new_primes.notices(self._folder):
            self._reporter.notice(line)

    def _work(self) -> None:
        look_at = 0.0
        self._status.update([])
        while self._stop.status is None:
            if time.time() >= self._ends_at:
                self._reporter.notice(f"the time of {duration(self._settings.run_for or 0)} is up: saving and ending")
                self._is_time_up = True
                return
            has_news = [self._dispatcher.collect(), self._connector and self._connector.collect()]
            if any(has_news) or time.monotonic() >= look_at:
                failures = self._failures()
                if not (self._look_beside(self._connector) if self._connector else self._look()):
                    return
                self._status.update(failures)
                look_at = time.monotonic() + _LOOK_SECONDS
            time.sleep(_TICK_SECONDS)

    def _look_beside(self, link: Connector) -> bool:
        """Like `_look`, but the run also goes on while there is something to send or to fetch."""
        with link.kept_out() as is_free:
            goes_on = not is_free or self._look()
        if link.halt and self._was_idle:
            raise InputError(link.halt)  # for which a service manager does not start scops again
        takes_work = not (self._settings.finish or self._dispatcher.is_retired)
        return not link.advance(len(self._summary.lines), self._was_idle, takes_work, self._failed_lines) or goes_on

    def _failed_lines(self) -> Iterator[str]:
        with catching(lambda error: None):
            for queued in self._queue.runnable if self._failures_told else ():
                if not self._dispatcher.is_open(queued.claim.task):
                    yield queued.line

    def _look(self) -> bool:
        """Does whatever the folder calls for. Returns whether to go on."""
        errors: list[TransientError] = []
        with catching(errors.append):
            self._dispatcher.hand_out_early(self._queue)
        has_finished = self._finish_tasks(errors.append)
        self._queue.refresh(errors.append)
        with catching(errors.append):
            self._queue.set_lines_aside()
        with catching(lambda error: None):
            self._name_left_over_files()
        is_busy, is_finishing = self._dispatcher.is_running, False
        with catching(errors.append):
            self._reminders.of_skipped_lines(self._queue.newly_skipped())
            self._dispatcher.hand_out(self._queue)
            is_busy = self._dispatcher.has_work(self._queue)
            is_finishing = bool(journal.pending(self._folder))
        self._reminders.of_submission(has_finished)
        is_busy = is_busy or self._dispatcher.is_running
        waits = self._settings.wait and not (self._dispatcher.is_retired or self._settings.finish)
        self._give_up_on([] if is_busy or waits else [error for error in errors if not isinstance(error, Locked)])
        self._reminders.of_errors(errors)
        may_pass = any(not (isinstance(error, BeingWritten) and error.is_stalled) for error in errors)
        is_idle = not (is_busy or may_pass or is_finishing or (self._queue.has_unchecked_lines and not errors))
        if is_idle and not self._was_idle and not self._connector:
            wanted = "have been begun" if self._settings.finish else "scops can run"
            lack = "waiting for more tasks" if waits else f"there are no more tasks that {wanted}"
            self._reporter.notice(f"{lack} in {self._folder.absolute() / 'worktodo*.txt'}")
        self._was_idle = is_idle
        return waits or not is_idle

    def _give_up_on(self, errors: Sequence[TransientError]) -> None:
        """Raises the first error once they have all had their time to pass."""
        now = time.monotonic()
        self._failing_since = (self._failing_since or now) if errors else None
        if self._failing_since and now - self._failing_since >= max(map(_patience, errors)):
            raise errors[0]

    def _finish_tasks(self, on_error: Callable[[TransientError], None]) -> bool:
        """Completes the journal's entries. Returns whether any result came of it."""
        count = len(self._summary.lines)
        with catching(on_error):
            for path in journal.pending(self._folder):
                with catching(on_error):
                    if not self._dispatcher.holds_files_of(path.stem):
                        for line in journal.complete(path, self._reporter):
                            self._summary.lines.append(line)
                            self._hooks.of_result(line)
        with catching(on_error):
            tf_bans.hold_back(self._folder, self._reporter.notice)
        return len(self._summary.lines) > count


def _patience(error: TransientError) -> float:
    if isinstance(error, PassingError) or (isinstance(error, OSError) and store.is_passing(error)):
        return _OUTAGE_SECONDS
    return _REFUSAL_SECONDS if isinstance(error, Inaccessible | OSError) else 0.0


class WorkLog(RotatingFileHandler):
    """`scops.log`. Any thread may write, and a log that cannot be written is no reason to stop the work."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            folder / "scops.log", "a", _LARGEST_LOG_BYTES, _OLDER_LOGS, "utf-8", delay=True, errors="backslashreplace"
        )

    def write(self, line: str) -> None:
        self.handle(logging.makeLogRecord({"msg": printable(tasks.without_keys(line))}))

    def handleError(self, record: logging.LogRecord) -> None:
        pass

    def close(self) -> None:
        with contextlib.suppress(OSError):
            super().close()


class Reminders:
    """What `scops work` tells its user of the folder: once, or else once an hour."""

    def __init__(self, folder: Path, notice: Callable[[str], None]) -> None:
        self._folder, self._notice = folder, notice
        self._told: set[Skipped] = set()
        self._errors_told: dict[str, float] = {}  # when, for those that the last look met
        self._remind_at = time.monotonic()
        self._sent_proofs = -1  # how many there were when proofs were last released
        self._last_failure = ""

    def of_errors(self, errors: Sequence[TransientError]) -> None:
        now = time.monotonic()
        recent = {line: at for line, at in self._errors_told.items() if now - at < _REPEAT_SECONDS}
        self._errors_told = {str(error): recent.get(str(error), now) for error in errors}
        for line in self._errors_told.keys() - recent.keys():
            self._notice(line)

    def of_skipped_lines(self, lines: Iterable[Skipped]) -> None:
        for skipped in lines:
            if skipped not in self._told:
                self._told.add(skipped)
                self._notice(f"{skipped.file}: skipping {skipped.line[:200]!a}: {skipped.reason}")

    def of_submission(self, has_news: bool) -> None:
        """Reminds of unsent results, and releases the proofs of sent ones. No error here stops the work."""
        if is_due := time.monotonic() >= self._remind_at:
            self._remind_at = time.monotonic() + _REPEAT_SECONDS
        try:
            sent_proofs = result_index.current(self._folder).sent_proof_count
            if is_due or sent_proofs != self._sent_proofs:
                self._sent_proofs = sent_proofs
                for path in submission.release_proofs(self._folder):
                    self._notice(f"{path} is released for upload")
            lines = []
            if (is_due or has_news) and not submission.has_joined(self._folder):
                lines += [submission.reminder(self._folder), _registration_warning(self._folder)]
            if is_due:
                lines += submission.stray_proof_warnings(self._folder)
            for line in filter(None, lines):
                self._notice(line)
        except (StorageError, InputError, OSError) as error:
            if is_due or str(error) != self._last_failure:
                self._notice(f"warning: {error}")
            self._last_failure = str(error)


def _registration_warning(folder: Path) -> str | None:
    """Unless `sw_version` says otherwise, AutoPrimeNet tells the server that the program of its mode is at work."""
    path, section, registered = folder / submission.AUTOPRIMENET_SETTINGS, "", ""
    if not store.status(path):
        return None
    for line in text_files.read_lines(path):
        if line.startswith("["):
            section = line
        elif section == "[PrimeNet]" and (match := re.fullmatch(r"sw_version\s*[=:]\s*(.*)", line)):
            registered = match[1]
    if [part.strip() for part in registered.split(",")[1:2]] == [PROGRAM]:
        return None
    return (
        f"warning: {path} registers this computer with PrimeNet as {registered or 'another program'}. "
        f"Under [PrimeNet] there, put the line  sw_version = {platform.system()}64,{PROGRAM},v{VERSION}"
    )
