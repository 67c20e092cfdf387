"""All the work files of a folder, as one queue."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import InputError, StorageError
from scops.gimps import cert_files, head_start, prpll, submission, work_files
from scops.gimps.finishing import Claim
from scops.gimps.lck import Locked
from scops.gimps.tasks import Task
from scops.gimps.work_files import Line, WorkFile

# What may go away by itself, and is no reason to stop the tests that run.
Hitch = Locked | StorageError | OSError


@dataclass(frozen=True)
class Skipped:
    """A line that stays in its file. The attributes are keys of the command's JSON."""

    file: str
    line: str
    reason: str


@dataclass(frozen=True)
class Queued:
    claim: Claim
    file: str
    line: str


class Queue:
    def __init__(self, folder: Path, notice: Callable[[str], None], with_pm1: bool = True) -> None:
        """Without `with_pm1`, a test stands for its line even if that asks for P-1 first."""
        self.runnable: list[Queued] = []  # in the order to run them
        self.skipped: list[Skipped] = []
        self._folder, self._notice, self._with_pm1 = folder, notice, with_pm1
        self._files: dict[str, WorkFile] = {}

    def refresh(self, on_hitch: Callable[[Hitch], None]) -> None:
        """A file that is locked or unreadable counts as it was last read."""
        numbers = work_files.numbers(self._folder)
        self._files = {number: self._files.get(number) or WorkFile(self._folder, number) for number in numbers}
        self.skipped, ranked = [], []
        alike: dict[str, list[Line]] = {}
        for file in self._files.values():
            try:
                file.refresh(self._notice)
            except (Locked, StorageError, OSError) as hitch:
                on_hitch(hitch)
            for line in file.lines:
                if line.task:
                    alike.setdefault(line.task.stem, []).append(line)
        for file in self._files.values():
            for position, queued in enumerate(self._runnable(file, alike)):
                ranked.append((self._rank(queued.claim, position), queued))
        self.runnable = [queued for _, queued in sorted(ranked, key=lambda pair: pair[0])]

    def forget(self) -> None:
        """Call it after a task's line has been removed."""
        for file in self._files.values():
            file.forget()

    def _runnable(self, file: WorkFile, alike: dict[str, list[Line]]) -> Iterator[Queued]:
        """`alike` has the lines of all files, by their task's stem."""
        for line in file.lines:
            if (reason := line.reason or self._obstacle(line.task)) or line.task is None:
                self.skipped.append(Skipped(file.path.name, line.text, reason))
                continue
            task = self._first_step(line.task)
            others = Claim(task, file.number).alike(alike[line.task.stem])
            aids = [other.task.aid for other in others if other.task and other is not line]
            yield Queued(Claim(task, file.number, aids), file.path.name, line.text)

    def _first_step(self, task: Task) -> Task:
        """A test that is well under way goes without P-1, unless that has been begun too."""
        if not (self._with_pm1 and (pm1 := task.pm1_first)):
            return task
        return pm1 if self._has_checkpoint(pm1) or not head_start.is_past(self._folder, task) else task

    def _has_checkpoint(self, task: Task) -> bool:
        return any(self._folder.glob(f"{task.stem}*.ckpt"))

    def _obstacle(self, task: Task | None) -> str:
        try:
            if task and task.test == "cert":
                cert_files.check(self._folder, task.exponent)
        except InputError as error:
            return str(error)
        return ""

    def _rank(self, claim: Claim, position: int) -> tuple[bool, int, bool, float]:
        """A Cert is short, and another volunteer's result waits for it.

        Among the files' first lines, one that has been begun goes on. After that the files take turns.
        """
        task = claim.task
        if position:
            return task.test != "cert", position, False, 0
        is_begun = self._has_checkpoint(task) or prpll.paths(self._folder, task.test, task.exponent)
        served_at = 0.0
        with contextlib.suppress(OSError):
            served_at = submission.results_path(self._folder, claim.number, task.test).stat().st_mtime
        return task.test != "cert", 0, not is_begun, served_at
