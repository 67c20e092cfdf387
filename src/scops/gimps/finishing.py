"""The end of a task, in steps that can be cut short anywhere and still leave each result exactly once.

The results are stored in a `.finishing` file. From then on their work is never done again, and whichever scops holds
the folder takes the remaining steps, each of which can be repeated: it settles the results' lines and stores those too,
appends them, removes or shortens the task's line, removes the task's files, and last of all the `.finishing` file.
"""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from scops.base.errors import DamagedFile, StorageError
from scops.base.progress import Reporter
from scops.base.store import Format, Record, replace, sync_folder
from scops.gimps import lck, leftovers, result_lines, submission, tasks, text, work_files
from scops.gimps.tasks import Task
from scops.gimps.work_files import Line, WorkFile

FINISHING = Format("finishing", 2)
SUFFIX = ".finishing"


@dataclass(frozen=True)
class Claim:
    """A task, and what it takes to find its line again after the file has been edited."""

    task: Task
    number: str  # as in the names of the work file and the results file
    other_aids: Sequence[str | None] = ()  # of other lines for the same work, when this one began
    is_queued: bool = True  # or else it came from the command line

    def line_among(self, lines: Sequence[Line]) -> Line | None:
        """The one with the same ID, or else one whose ID has been added or changed."""
        aids = {line.task.aid: line for line in reversed(self.alike(lines)) if line.task}
        changed = [line for aid, line in aids.items() if aid not in self.other_aids]
        return aids.get(self.task.aid) or min(changed, key=lambda line: line.index, default=None)

    def alike(self, lines: Sequence[Line]) -> list[Line]:
        """A line is none of these any more once it has been shortened."""
        asked = ((line, line.task and (line.task.pm1_first if self.task.before else line.task)) for line in lines)
        return [line for line, task in asked if self.is_queued and task and task.is_same_work(self.task)]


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
    return sorted(folder.glob(f"M*{SUFFIX}"))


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
        replace(path, path.with_name(f"{path.name}.bad"))
        reporter.notice(f"warning: {error}. If its task is still queued, it ends again from its checkpoint")
        return []
    claim = Claim(**{**fields["claim"], "task": Task.from_json(fields["claim"]["task"])})
    outcome = Outcome(fields["results"], fields["ends_line"])
    try:
        if "lines" not in fields:
            claim = _followed(folder, claim)
            fields["claim"] = asdict(claim)
        lines = _report(path, claim, outcome, fields)
    except StorageError as error:
        raise _with_results(error, outcome) from error
    leftovers.remove(folder, claim.task, outcome.results[-1], outcome.ends_line, reporter)
    path.unlink()
    sync_folder(folder)
    where = submission.results_path(folder, claim.number, claim.task.test)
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


def _followed(folder: Path, claim: Claim) -> Claim:
    """Its line may have been moved to another work file, or the file renamed."""

    def has_line(number: str) -> bool:
        return bool(claim.line_among(work_files.parse(text.read(WorkFile(folder, number).path))))

    if not has_line(claim.number):
        for number in work_files.numbers(folder):
            with contextlib.suppress(StorageError):  # an unrelated file must not hold the result up
                if has_line(number):
                    return dataclasses.replace(claim, number=number)
    return claim


def _report(path: Path, claim: Claim, outcome: Outcome, fields: dict[str, Any]) -> list[str]:
    """Counts taken beforehand tell whether a step has been done, even where there are equal lines."""
    folder, number = path.parent, claim.number
    work, results = WorkFile(folder, number).path, submission.results_path(folder, number, claim.task.test)
    with lck.held(work), lck.held(results):
        content = text.read(work)
        queued = work_files.parse(content)
        own, alike = claim.line_among(queued), len(claim.alike(queued))
        if "lines" not in fields:
            aid = ((own and own.task) or claim.task).aid
            lines = [result_lines.encode({**result, "aid": aid}) for result in outcome.results]
            counts = {"equal_results": _copies(lines, folder, number), "equal_tasks": alike if own else None}
            fields |= {"lines": lines, **counts}
            FINISHING.write(path, Record(fields))
        lines = [str(line) for line in fields["lines"]]
        copies = zip(lines, _copies(lines, folder, number), fields["equal_results"], strict=True)
        if missing := [line for line, now, before in copies if now <= before]:
            text.append(results, *missing)
        if own and fields["equal_tasks"] and alike >= fields["equal_tasks"]:
            text.write(work, content.edited({own.index: _rest(own, outcome)}))
    return lines


def _rest(line: Line, outcome: Outcome) -> str | None:
    """What the line becomes. Its own upper bound counts, as that may have been edited."""
    if outcome.ends_line or not line.task:
        return None
    if line.task.test != "tf":
        return tasks.with_pm1_done(line.text)
    reached = outcome.results[-1]["bithi"]
    return tasks.with_low(line.text, reached) if reached < line.task.high else None


def _copies(lines: Sequence[str], folder: Path, number: str) -> list[int]:
    paths = *submission.results_paths(folder, number), submission.sent_path(folder, number)
    files = [text.read(path).cleaned() for path in paths]
    return [max(file.count(line) for file in files) for line in lines]


def _with_results(error: StorageError, outcome: Outcome) -> StorageError:
    return StorageError(f"{error}. {result_lines.summary(outcome.results)}. scops finishes this task once it can write")
