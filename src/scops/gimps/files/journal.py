"""The end of a task, in steps that can be cut short anywhere and still leave each result exactly once.

The results are stored in a `.finishing` file. From then on their work is never done again, and whichever scops holds
the folder takes the remaining steps, each of which can be repeated: it settles the results' lines and stores those too,
appends them, removes or shortens the task's line, removes the task's files, and last of all the `.finishing` file.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from scops.base import store
from scops.base.errors import DamagedFile, StorageError
from scops.base.progress import Reporter
from scops.base.store import Format, Record
from scops.gimps import lck, text_files
from scops.gimps.files import leftovers, result_index, result_lines, submission, tasks, worktodo
from scops.gimps.files.in_place import BeingWritten
from scops.gimps.files.tasks import Task
from scops.gimps.files.worktodo import Line, WorkFile
from scops.gimps.lck import Locked

FINISHING = Format("finishing", 2)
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
        """`alike` has the lines of all files that ask for the same work."""
        twins = itertools.islice(alike, 2 * _MOST_TWINS)
        return Claim(task, number, [other.task.aid for other in twins if other.task and other is not line])

    def line_in(self, file: WorkFile) -> Line | None:
        """The one with the same ID, or else one whose ID has been added or changed."""
        alike = file.alike(self.task) if self.is_queued else ()
        same = (line for line in alike if line.task and line.task.aid == self.task.aid)
        changed = (line for line in alike[:_MOST_TWINS] if line.task and line.task.aid not in self.other_aids)
        return next(itertools.chain(same, changed), None)


@dataclass(frozen=True)
class Outcome:
    results: Sequence[Mapping[str, Any]]  # the fields of their lines
    ends_line: bool = True  # or else the line goes on, with higher levels or with the test that follows P-1


def begin(folder: Path, claim: Claim, outcome: Outcome) -> None:
    try:
        FINISHING.write(path_for(folder, claim.task), Record({"claim": asdict(claim), **asdict(outcome)}))
    except StorageError as error:
        raise _with_results(error, outcome) from error


def path_for(folder: Path, task: Task) -> Path:
    return folder / f"{task.stem}{SUFFIX}"


def pending(folder: Path) -> list[Path]:
    """Raises StorageError."""
    return sorted(folder / name for name in store.names(folder) if name.startswith("M") and name.endswith(SUFFIX))


def ends_a_range(path: Path) -> bool:
    """Whether it is from trial factoring, and leaves nothing of its line."""
    with contextlib.suppress(StorageError):
        fields = FINISHING.read(path).fields
        if (task := fields["claim"]["task"])["test"] == "tf":
            return bool(fields["ends_line"] or fields["results"][-1]["bithi"] == task["high"])
    return False


def complete(path: Path, reporter: Reporter) -> list[str]:
    """Returns the results' lines, or none if the file is damaged. Raises Locked, or StorageError."""
    folder = path.parent
    try:
        fields = _migrated(dict(FINISHING.read(path).fields))
    except DamagedFile as error:
        store.set_aside(path, error)
        reporter.notice(f"warning: {error}. If its task is still queued, it ends again from its checkpoint")
        return []
    claim = Claim(**{**fields["claim"], "task": Task.from_json(fields["claim"]["task"])})
    outcome = Outcome(fields["results"], fields["ends_line"])
    try:
        if "lines" not in fields:
            claim = _followed(folder, claim, reporter)
            fields["claim"] = asdict(claim)
        lines = _report(path, claim, outcome, fields, reporter)
    except StorageError as error:
        raise _with_results(error, outcome) from error
    leftovers.remove(folder, claim.task, outcome.results[-1], outcome.ends_line, reporter)
    where = submission.results_path(folder, claim.number, claim.task.test)
    try:
        store.retrying(lambda: path.unlink(missing_ok=True))
    except OSError as error:
        raise store.failure(f"delete {path}", error) from error
    store.sync_folder(folder)
    count = "result is" if len(lines) == 1 else f"{len(lines)} results are"
    reporter.notice(f"{result_lines.summary(outcome.results)}. The {count} in {where}")
    return lines


def _migrated(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held one result, which ended its line."""
    if "result" in fields:
        fields |= {"results": [fields.pop("result")], "ends_line": True}
    if "line" in fields:
        fields |= {"lines": [fields.pop("line")], "equal_results": [fields["equal_results"]]}
    return fields


def _followed(folder: Path, claim: Claim, reporter: Reporter) -> Claim:
    """Its line may have been moved to another work file, or the file renamed."""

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
                    return dataclasses.replace(claim, number=number)
    return claim


def _report(path: Path, claim: Claim, outcome: Outcome, fields: dict[str, Any], reporter: Reporter) -> list[str]:
    """Counts taken beforehand tell whether a step has been done, even where there are equal lines."""
    folder, number = path.parent, claim.number
    work, results = worktodo.opened(folder, number), submission.results_path(folder, number, claim.task.test)
    with lck.held(work.path), lck.held(results):
        work.load(reporter.notice)
        own, alike = claim.line_in(work), len(work.alike(claim.task))
        if claim.is_queued and not own:
            _require_settled(work)
        index = result_index.current(folder)
        if "lines" not in fields:
            aid = ((own and own.task) or claim.task).aid
            lines = [result_lines.encode({**result, "aid": aid}) for result in outcome.results]
            copies = [index.copies(line, number) for line in lines]
            fields |= {"lines": lines, "equal_results": copies, "equal_tasks": alike if own else None}
            FINISHING.write(path, Record(fields))
        lines = [str(line) for line in fields["lines"]]
        counted = zip(lines, fields["equal_results"], strict=True)
        if missing := [line for line, before in counted if index.copies(line, number) <= before]:
            text_files.append(results, *missing)
        if own and fields["equal_tasks"] and alike >= fields["equal_tasks"]:
            try:
                work.edit({own: _rest(own, outcome)})
            except (StorageError, Locked):
                _note_appended(path, fields)
                raise
        work.compact()
    return lines


def _require_settled(work: WorkFile) -> None:
    """A line that seems to be gone may be in the part that an editor has yet to save."""
    if work.unfinished and not work.unfinished.is_stalled:
        raise work.unfinished
    if not work.activity.is_quiet:
        raise BeingWritten(work.path)


def _note_appended(path: Path, fields: dict[str, Any]) -> None:
    """The work file may stay unwritable for long, and the results be submitted and deleted meanwhile."""
    if max(fields["equal_results"]) >= 0:
        with contextlib.suppress(StorageError):
            FINISHING.write(path, Record({**fields, "equal_results": [-1] * len(fields["lines"])}))


def _rest(line: Line, outcome: Outcome) -> str | None:
    """What the line becomes. Its own upper bound counts, as that may have been edited."""
    if outcome.ends_line or not line.task:
        return None
    if line.task.test != "tf":
        return tasks.with_pm1_done(line.text)
    reached = outcome.results[-1]["bithi"]
    return tasks.with_low(line.text, reached) if reached < line.task.high else None


def _with_results(error: StorageError, outcome: Outcome) -> StorageError:
    return type(error)(f"{error}. {result_lines.summary(outcome.results)}. scops finishes this task once it can write")
