"""The journal that ends a task, in steps that can be cut short anywhere and still leave each result exactly once.

The results are stored in a `.finishing` file. From then on their work is never done again, and whichever scops holds
the folder takes the remaining steps, each of which can be repeated: it encodes the results as lines, stores those too,
appends them, removes or shortens the task's line, removes the task's files, and last of all the `.finishing` file.
"""

import contextlib
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from scops.base import store
from scops.base.errors import DamagedFile, StorageError
from scops.base.progress import Reporter
from scops.base.store import Format, Record
from scops.gimps import lck, text_files
from scops.gimps.files import result_index, result_lines, set_aside, task_files, tasks, worktodo
from scops.gimps.files.in_place import BeingWritten
from scops.gimps.files.tasks import Task
from scops.gimps.files.worktodo import Line, WorkFile
from scops.gimps.lck import Locked

JOURNAL = Format("finishing", 2)
SUFFIX = ".finishing"
_MOST_TWINS = 100  # of the other lines for the same work, so many are told apart from one whose ID has changed


@dataclass(frozen=True)
class Claim:
    """A task, and what it takes to find its line again after the file has been edited."""

    task: Task
    number: str  # as in the names of the work file and the results file
    other_aids: Sequence[str | None] = ()  # of other lines for the same work, when this one began
    is_queued: bool = True  # or else it came from the command line

    @staticmethod
    def of(task: Task, number: str, line: Line, alike: Iterable[Line]) -> "Claim":
        """The claim on a line. `alike` has the lines of all files that ask for the same work."""
        twins = itertools.islice(alike, 2 * _MOST_TWINS)
        return Claim(task, number, [other.task.aid for other in twins if other.task and other is not line])

    def line_in(self, file: WorkFile) -> Line | None:
        """The task's line: the one with the same ID, or else one whose ID has been added or changed."""
        alike = file.alike(self.task) if self.is_queued else ()
        same = (line for line in alike if line.task and line.task.aid == self.task.aid)
        changed = (line for line in alike[:_MOST_TWINS] if line.task and line.task.aid not in self.other_aids)
        return next(itertools.chain(same, changed), None)


@dataclass(frozen=True)
class TaskOutcome:
    results: Sequence[Mapping[str, Any]]  # the fields of their lines
    ends_line: bool = True  # or else the line goes on, with higher levels or with the test that follows P-1


@dataclass(frozen=True)
class _Lines:
    """The results as they are appended, and counts from before that, which tell whether each step has been done."""

    lines: Sequence[str]
    equal_results: Sequence[int]  # the copies of each line in the results files, or -1 once it is surely appended
    equal_tasks: int | None  # the lines for the same work in the work file, or None if the task's own was gone


@dataclass(frozen=True)
class _JournalEntry:
    """The content of a `.finishing` file."""

    claim: Claim
    outcome: TaskOutcome
    encoded: _Lines | None = None

    @staticmethod
    def read(path: Path) -> "_JournalEntry":
        fields = JOURNAL.read(path).fields
        try:
            encoded = msgspec.convert(fields, _Lines) if "lines" in fields else None
            claim = msgspec.convert(fields.get("claim"), Claim)
            return _JournalEntry(claim, msgspec.convert(fields, TaskOutcome), encoded)
        except msgspec.ValidationError as error:
            raise DamagedFile(f"{path} is damaged: {error}") from error

    def write(self, path: Path) -> None:
        encoded = asdict(self.encoded) if self.encoded else {}
        JOURNAL.write(path, Record({"claim": asdict(self.claim), **asdict(self.outcome), **encoded}))


def begin(folder: Path, claim: Claim, outcome: TaskOutcome) -> None:
    """Stores the results of a task. Raises StorageError."""
    try:
        _JournalEntry(claim, outcome).write(path_for(folder, claim.task))
    except StorageError as error:
        raise _with_results(error, outcome) from error


def path_for(folder: Path, task: Task) -> Path:
    return folder / f"{task.stem}{SUFFIX}"


def pending(folder: Path) -> list[Path]:
    """The journal files of the folder. Raises StorageError."""
    return sorted(folder / name for name in store.names(folder) if name.startswith("M") and name.endswith(SUFFIX))


def ends_a_range(path: Path) -> bool:
    """Whether the journal file is from trial factoring, and leaves nothing of its line."""
    with contextlib.suppress(StorageError):
        entry = _JournalEntry.read(path)
        if (task := entry.claim.task).test == "tf":
            return entry.outcome.ends_line or entry.outcome.results[-1]["bithi"] == task.high
    return False


def complete(path: Path, reporter: Reporter) -> list[str]:
    """Takes the remaining steps, and returns the results' lines: none for a damaged file.

    Raises Locked, or StorageError.
    """
    folder = path.parent
    try:
        entry = _JournalEntry.read(path)
    except DamagedFile as error:
        store.set_aside(path, error)
        reporter.notice(f"warning: {error}. If its task is still queued, it ends again from its checkpoint")
        return []
    claim, outcome = entry.claim, entry.outcome
    try:
        if not entry.encoded:
            claim = _followed(folder, claim, reporter)
        lines = _report(path, replace(entry, claim=claim), reporter)
    except StorageError as error:
        raise _with_results(error, outcome) from error
    _cancel_tests(folder, claim.task, outcome, reporter)
    task_files.remove(folder, claim.task, outcome.results[-1], outcome.ends_line, reporter)
    where = result_index.results_path(folder, claim.number, claim.task.test)
    text_files.delete(path)
    count = "result is" if len(lines) == 1 else f"{len(lines)} results are"
    reporter.notice(f"{result_lines.summary(outcome.results)}. The {count} in {where}")
    return lines


def _cancel_tests(folder: Path, task: Task, outcome: TaskOutcome, reporter: Reporter) -> None:
    """Sets aside the lines that a new factor has made pointless. Raises Locked, or StorageError."""
    factors = [factor for result in outcome.results for factor in result.get("factors", [])]
    if not any(int(factor).bit_length() < task.exponent for factor in factors):  # P-1 can find a small prime itself
        return
    reason = f"M{task.exponent} has {result_lines.name_factors(factors[:1])}"
    for number in worktodo.numbers(folder):
        file = worktodo.opened(folder, number)
        if file.needs_loading() or file.ended_by_factor(task.exponent):
            with lck.held(file.path):
                file.load(reporter.notice)
                if lines := list(file.ended_by_factor(task.exponent)):
                    set_aside.move(file, dict.fromkeys(lines, reason), reporter.notice)


def _followed(folder: Path, claim: Claim, reporter: Reporter) -> Claim:
    """The claim with the work file that now has its line, which may have been moved, or the file renamed."""

    def has_line(number: str) -> bool:
        file = worktodo.opened(folder, number)
        if file.needs_loading():
            with lck.held(file.path):
                file.load(reporter.notice)
        return bool(claim.line_in(file))

    if claim.is_queued and not has_line(claim.number):
        for number in worktodo.numbers(folder):
            with contextlib.suppress(StorageError, Locked):  # an unrelated file must not hold the result up
                if has_line(number):
                    return replace(claim, number=number)
    return claim


def _report(path: Path, entry: _JournalEntry, reporter: Reporter) -> list[str]:
    """Appends the results, and removes or shortens the task's line, unless that has been done."""
    folder, claim, number = path.parent, entry.claim, entry.claim.number
    work, results = worktodo.opened(folder, number), result_index.results_path(folder, number, claim.task.test)
    with lck.held(work.path), lck.held(results):
        work.load(reporter.notice)
        own, alike = claim.line_in(work), len(work.alike(claim.task))
        if claim.is_queued and not own:
            _require_settled(work)
        index = result_index.current(folder)
        if not (encoded := entry.encoded):
            aid = ((own and own.task) or claim.task).aid
            lines = [result_lines.encode({**result, "aid": aid}) for result in entry.outcome.results]
            encoded = _Lines(lines, [index.copies(line, number) for line in lines], alike if own else None)
            replace(entry, encoded=encoded).write(path)
        counted = zip(encoded.lines, encoded.equal_results, strict=True)
        if missing := [line for line, before in counted if index.copies(line, number) <= before]:
            text_files.append(results, *missing)
        if own and encoded.equal_tasks and alike >= encoded.equal_tasks:
            try:
                work.edit({own: _rest(own, entry.outcome)})
            except (StorageError, Locked):
                _note_appended(path, entry, encoded)
                raise
        work.compact()
    return list(encoded.lines)


def _require_settled(work: WorkFile) -> None:
    """Raises BeingWritten while the file changes, as a missing line may be in a part that is not saved yet."""
    if work.unfinished and not work.unfinished.is_stalled:
        raise work.unfinished
    if not work.activity.is_quiet:
        raise BeingWritten(work.path)


def _note_appended(path: Path, entry: _JournalEntry, encoded: _Lines) -> None:
    """Records that the results are appended, as they may be submitted and deleted while the work file is unwritable."""
    if max(encoded.equal_results) >= 0:
        with contextlib.suppress(StorageError):
            replace(entry, encoded=replace(encoded, equal_results=[-1] * len(encoded.lines))).write(path)


def _rest(line: Line, outcome: TaskOutcome) -> str | None:
    """What the line becomes. Its own upper bound counts, as that may have been edited."""
    if outcome.ends_line or not line.task:
        return None
    if line.task.test != "tf":
        return tasks.with_pm1_done(line.text)
    reached = outcome.results[-1]["bithi"]
    return tasks.with_low(line.text, reached) if reached < line.task.high else None


def _with_results(error: StorageError, outcome: TaskOutcome) -> StorageError:
    return type(error)(f"{error}. {result_lines.summary(outcome.results)}. scops finishes this task once it can write")
