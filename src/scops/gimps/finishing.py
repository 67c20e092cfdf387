"""The end of a task, in steps that can be cut short anywhere and still leave the result exactly once.

The worker stores the result in a `.finishing` file. From then on the task is never run again, and whichever scops holds
the folder takes the remaining steps, each of which can be repeated: it settles the result's line and stores that too,
appends it, removes the task's line, removes the task's files, and last of all the `.finishing` file.
"""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from scops.base.errors import DamagedFile, InputError, StorageError
from scops.base.progress import Reporter
from scops.base.store import Format, Record, remove, replace, sync_folder
from scops.gimps import cert_files, lck, result_lines, submission, text, work_files
from scops.gimps.mirror import Mirror
from scops.gimps.tasks import Task
from scops.gimps.work_files import Line, WorkFile
from scops.mersenne.checkpoints import Checkpoints

FINISHING = Format("finishing", 1)
SUFFIX = ".finishing"
PATIENCE_SECONDS = 10  # the worker of a scops that was killed takes a moment to let go of its test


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
        return [line for line in lines if self.is_queued and line.task and line.task.is_same_work(self.task)]


def begin(folder: Path, claim: Claim, result: Mapping[str, Any]) -> None:
    try:
        FINISHING.write(path_for(folder, claim.task), Record({"claim": asdict(claim), "result": result}))
    except StorageError as error:
        raise _with_result(error, result) from error


def path_for(folder: Path, task: Task) -> Path:
    return folder / f"{task.stem}{SUFFIX}"


def pending(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"M*{SUFFIX}"))


def complete(path: Path, reporter: Reporter) -> str | None:
    """Returns the result's line, or None if the file is damaged. Raises Locked, or StorageError."""
    folder = path.parent
    try:
        fields = dict(FINISHING.read(path).fields)
    except DamagedFile as error:
        replace(path, path.with_name(f"{path.name}.bad"))
        reporter.notice(f"warning: {error}. If its task is still queued, it ends again from its checkpoint")
        return None
    task = Task(**{**fields["claim"]["task"], "factors": tuple(fields["claim"]["task"]["factors"])})
    claim = Claim(**{**fields["claim"], "task": task})
    try:
        if "line" not in fields:
            claim = _followed(folder, claim)
            fields["claim"] = asdict(claim)
        line = _report(path, claim, fields)
    except StorageError as error:
        raise _with_result(error, fields["result"]) from error
    checkpoints = Checkpoints(folder, task.test, task.exponent, reporter)
    with contextlib.suppress(InputError), checkpoints.reserved(PATIENCE_SECONDS):  # else they are another run's now
        checkpoints.discard()
        Mirror(folder, task.test, task.exponent, reporter).remove()
    if task.test == "cert":
        remove(cert_files.path(folder, task.exponent))
    path.unlink()
    sync_folder(folder)
    reporter.notice(
        f"{result_lines.summary(fields['result'])}. The result is in {submission.results_path(folder, claim.number)}"
    )
    return line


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


def _report(path: Path, claim: Claim, fields: dict[str, Any]) -> str:
    """Counts taken beforehand tell whether a step has been done, even where there are equal lines."""
    work, results = WorkFile(path.parent, claim.number).path, submission.results_path(path.parent, claim.number)
    with lck.held(work), lck.held(results):
        content = text.read(work)
        lines = work_files.parse(content)
        own = claim.line_among(lines)
        if "line" not in fields:
            line = result_lines.encode({**fields["result"], "aid": ((own and own.task) or claim.task).aid})
            tasks = len(claim.alike(lines)) if own else None
            fields |= {"line": line, "equal_results": _copies(line, path.parent, claim.number), "equal_tasks": tasks}
            FINISHING.write(path, Record(fields))
        line = str(fields["line"])
        if _copies(line, path.parent, claim.number) <= fields["equal_results"]:
            text.append(results, line)
        if own and fields["equal_tasks"] and len(claim.alike(lines)) >= fields["equal_tasks"]:
            text.write(work, content.without(own.index))
    return line


def _copies(line: str, folder: Path, number: str) -> int:
    files = submission.results_path(folder, number), submission.sent_path(folder, number)
    return max(text.read(path).cleaned().count(line) for path in files)


def _with_result(error: StorageError, result: Mapping[str, Any]) -> StorageError:
    return StorageError(f"{error}. {result_lines.summary(result)}. scops finishes this task once it can write")
