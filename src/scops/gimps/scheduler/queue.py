"""All the work files of a folder, as one queue."""

import contextlib
import itertools
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scops.base import store
from scops.base.errors import InputError, StorageError
from scops.base.store import PassingError
from scops.gimps import lck
from scops.gimps.files import result_index, result_lines, set_aside, task_files, tasks, worktodo
from scops.gimps.files.drop_boxes import DropBoxes
from scops.gimps.files.in_place import BeingWritten
from scops.gimps.files.journal import Claim
from scops.gimps.files.result_index import ResultIndex
from scops.gimps.files.tasks import Task
from scops.gimps.files.worktodo import Line, WorkFile
from scops.gimps.lck import Locked

# An error that may go away by itself, and is no reason to stop the tests that run.
TransientError = Locked | StorageError | OSError

_POLL_SECONDS, _CLOSING_SECONDS = 0.05, 2.0
# AutoPrimeNet replaces each line that leaves, and must not reserve without end what scops cannot run.
_MOST_SET_ASIDE = 15

_Results = Sequence[Mapping[str, Any]]  # the fields of result lines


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


class WorkQueue:
    """A folder's tasks. Use it while `holding` the folder. Its cost for a task does not depend on its length.

    With `only_begun` it offers only the tasks that have checkpoints, and those that it has offered before.
    """

    def __init__(self, folder: Path, notice: Callable[[str], None], only_begun: bool = False) -> None:
        self._folder, self._notice, self._only_begun = folder, notice, only_begun
        self._is_settled = False  # whether every file has been read whole
        self._begun_exponents: set[int] = set()
        self._offered: set[Hashable] = set()
        self._unusable_seen: dict[WorkFile, tuple[list[Line], int]] = {}
        self._boxes: dict[WorkFile, DropBoxes] = {}
        self._open: list[WorkFile] = []  # those whose lines may be begun
        self._results: ResultIndex | None = None  # None while they cannot be read
        self._listed: dict[WorkFile, tuple[list[Line], int]] = {}  # how far `newly_skipped` has come

    def refresh(self, on_error: Callable[[TransientError], None]) -> None:
        """Reads what has changed. A file that is locked or unreadable counts as it was last read."""
        errors: list[TransientError] = []
        self._read(errors.append)
        self._is_settled = not errors and len(self._open) == len(self._boxes)
        for error in errors:
            on_error(error)

    def set_lines_aside(self) -> None:
        """Moves out the assignments that cannot run or have been withdrawn. Raises Locked, or StorageError."""
        withdrawn = set_aside.withdrawals(self._folder)
        for file in self._open:
            seen, count = self._unusable_seen.get(file, (None, 0))
            if not file.unfinished and (withdrawn or file.unusable[count if seen is file.unusable else 0 :]):
                if self._to_set_aside(file, withdrawn):
                    with lck.held(file.path):
                        file.load(self._notice)
                        if reasons := self._to_set_aside(file, withdrawn):
                            set_aside.move(file, reasons, self._notice)
                self._unusable_seen[file] = file.unusable, len(file.unusable)
        if withdrawn and self._is_settled and not any(boxes.exist() for boxes in self._boxes.values()):
            for aid in withdrawn:
                set_aside.end_withdrawal(self._folder, aid)

    def lacks(self, claim: Claim) -> bool:
        """Whether the claim's line is in no work file. It is in none for certain only once they are all read."""
        return self._is_settled and not any(claim.line_in(file) for file in self._boxes)

    def stems(self) -> set[str] | None:
        """Those of all tasks, or None unless all are known. This takes time for a long queue."""
        if not self._is_settled:
            return None
        return {stem for file in self._boxes for line in file.lines if line.task for stem in line.task.stems}

    def settle(self) -> None:
        """Refreshes, and waits for a file that is being written, unless its writer has stalled. Errors are notices."""
        errors: list[TransientError] = []
        self.refresh(errors.append)
        while any(isinstance(error, BeingWritten) and not error.is_stalled for error in errors):
            time.sleep(_POLL_SECONDS)
            errors.clear()
            self.refresh(errors.append)
        for error in errors:
            self._notice(str(error))

    def close(self) -> None:
        """Leaves no filler lines behind, unless another program keeps the file busy."""
        deadline = time.monotonic() + _CLOSING_SECONDS
        for file in self._boxes:
            with catching(lambda error: None):
                while file.has_fillers:
                    with lck.held(file.path):
                        file.load(self._notice)
                        file.compact(at_once=True)
                    if not file.has_fillers or file.unfinished or time.monotonic() >= deadline:
                        break
                    time.sleep(_POLL_SECONDS)

    @property
    def runnable(self) -> Iterator[Queued]:
        """The tasks, in the order to run them. It is valid until a work file is next loaded or changed.

        A Cert is short, and another volunteer's result waits for it. After the Certs the files take turns.
        """
        files = [file for file in self._open if file.lines]
        if len(files) > 1:
            files.sort(key=self._rank)
        for certs in (True, False):
            for turn in itertools.zip_longest(*(self._runnable(file, certs) for file in files)):
                yield from filter(None, turn)

    @property
    def runnable_certs(self) -> Iterator[Queued]:
        return (queued for file in self._open for queued in self._runnable(file, certs=True))

    @property
    def skipped(self) -> list[Skipped]:
        return [skipped for file in self._boxes for skipped in self._skipped(file, file.unusable)]

    @property
    def has_unchecked_lines(self) -> bool:
        """Whether the next `refresh` has lines to remove or shorten."""
        return any(file.unchecked for file in self._open)

    def newly_skipped(self) -> Iterator[Skipped]:
        """The skipped lines that no earlier call gave, and perhaps some others."""
        for file in self._boxes:
            listed, count = self._listed.get(file, (None, 0))
            self._listed[file] = file.unusable, len(file.unusable)
            yield from self._skipped(file, file.unusable[count if listed is file.unusable else 0 :])

    def prp_exponents(self, most: int) -> set[int]:
        """The exponents of the queued PRP tests: all, or at least `most` of them."""
        return {exponent for file in self._open for exponent in itertools.islice(file.prp_exponents, most)}

    def _read(self, on_error: Callable[[TransientError], None]) -> None:
        self._open, self._results = [], None
        with catching(on_error):
            self._results = result_index.current(self._folder)
        with catching(on_error):
            files = [worktodo.opened(self._folder, number) for number in worktodo.numbers(self._folder)]
            self._boxes = {file: self._boxes.get(file) or DropBoxes(file) for file in files}
        for file, boxes in self._boxes.items():
            with catching(on_error):
                self._refresh(file, boxes)
            with catching(on_error):
                if not boxes.is_half_moved():
                    self._open.append(file)
        with catching(on_error):
            if self._only_begun:
                self._begun_exponents = task_files.begun_exponents(self._folder)

    def _to_set_aside(self, file: WorkFile, withdrawn: Mapping[str, str]) -> dict[Line, str]:
        """A line without an ID stays, as a person has typed it and may want to correct it."""
        reasons = {line: line.reason for line in file.unusable if tasks.aid_of(line.text)}
        if reasons:
            waiting = sum(bool(tasks.why_not(entry.line)) for entry in set_aside.read(self._folder))
            reasons = dict(itertools.islice(reasons.items(), max(0, _MOST_SET_ASIDE - waiting)))
        for line in (*file.lines, *file.unusable) if withdrawn else ():
            if reason := withdrawn.get(tasks.aid_of(line.text) or ""):
                reasons[line] = reason
        return reasons

    def _refresh(self, file: WorkFile, boxes: DropBoxes) -> None:
        if not (file.needs_loading() or file.unchecked or boxes.exist()):
            return
        with lck.held(file.path):
            file.load(self._notice)
            try:
                boxes.take_in()
            finally:
                self._remove_reported(file)
                file.compact()
        if file.unfinished:
            raise file.unfinished

    def _remove_reported(self, file: WorkFile) -> None:
        if not self._results:
            return
        rests = ((line, _unreported_part(line, self._results)) for line in file.unchecked)
        if done := {line: rest for line, rest in rests if rest != line.text}:
            file.edit(done)
        file.unchecked = []
        for line, rest in done.items():
            change = f"shortened {line.text[:200]!a}, as a part of" if rest else f"removed {line.text[:200]!a}, as"
            self._notice(f"{file.path.name}: {change} that assignment already has its result")

    def _runnable(self, file: WorkFile, certs: bool) -> Iterator[Queued]:
        for line in file.certs if certs else file.lines:
            if line.task and (line.task.test == "cert") == certs and self._is_ready(file, line, line.task):
                task = self._first_step(line.task)
                if self._only_begun and not self._is_begun(task):
                    continue
                alike = itertools.chain.from_iterable(other.alike(task) for other in self._boxes)
                yield Queued(Claim.of(task, file.number, line, alike), file.path.name, line.text)

    def _is_ready(self, file: WorkFile, line: Line, task: Task) -> bool:
        """Whether the line can run. It may have got its result since it was read, from a line with the same ID."""
        if task.aid and not (self._results and _unreported_part(line, self._results) == line.text):
            if self._results and line not in file.unchecked[-100:]:
                file.unchecked.append(line)
            return False
        return not self._obstacle(task)

    def _skipped(self, file: WorkFile, unusable: Sequence[Line]) -> Iterator[Skipped]:
        for line in sorted([*unusable, *file.certs], key=lambda line: line.span.start):
            if reason := self._obstacle(line.task) if line.task else line.reason:
                yield Skipped(file.path.name, line.text, reason)

    def _first_step(self, task: Task) -> Task:
        """A test that is well under way goes without P-1, unless that has been begun too."""
        if not (pm1 := task.pm1_first):
            return task
        is_wanted = task_files.is_begun(self._folder, pm1) or not task_files.is_past_head_start(self._folder, task)
        return pm1 if is_wanted else task

    def _is_begun(self, task: Task) -> bool:
        """Trial factoring has no checkpoint between two levels of a line, so its line is remembered."""
        key = task.stem, task.aid, task.high
        if task.exponent in self._begun_exponents and task_files.is_begun(self._folder, task):
            self._offered.add(key)
        return key in self._offered

    def _obstacle(self, task: Task) -> str:
        try:
            if task.test == "cert":
                task_files.check_cert(self._folder, task.exponent)
        except PassingError:
            raise
        except (InputError, StorageError) as error:
            return str(error)
        return ""

    def _rank(self, file: WorkFile) -> tuple[bool, float]:
        """A file whose first line has been begun goes on. After that comes the one that has waited longest."""
        assert file.lines[0].task
        task = self._first_step(file.lines[0].task)
        is_begun = task_files.is_begun(self._folder, task)
        served = store.status(result_index.results_path(self._folder, file.number, task.test))
        return not is_begun, served.st_mtime if served else 0.0


@contextlib.contextmanager
def catching(on_error: Callable[[TransientError], None]) -> Iterator[None]:
    try:
        yield
    except (Locked, StorageError, OSError) as error:
        on_error(error)


def _unreported_part(line: Line, index: ResultIndex) -> str | None:
    """The line without the work that has been reported, or None if that is all of it.

    An editor that still had the old file open can bring a finished line back. A task without an ID is left alone: its
    user may well want it run again.
    """
    task, text = line.task, line.text
    if not (task and task.aid and (reported := index.of_assignment(task.aid, task.exponent))):
        return text
    with contextlib.suppress(ValueError, KeyError, TypeError):  # someone has altered a result
        if task.test == "tf":
            return _rest_of_range(text, task, _results_of(task, reported))
        if any(_answers(result, task) for result in _results_of(task, reported)):
            return None
        if (pm1 := task.pm1_first) and (results := _results_of(pm1, reported)):
            return None if any(result["status"] == "F" for result in results) else tasks.with_pm1_done(text)
    return text


def _results_of(task: Task, reported: _Results) -> _Results:
    found = (result for result in reported if result.get("worktype") == result_lines.WORK_TYPES[task.test])
    return [result for result in found if tuple(map(int, result.get("known-factors", []))) == task.factors]


def _answers(result: Mapping[str, Any], task: Task) -> bool:
    if task.test == "pm1" and task.pm1 and result["status"] != "F":
        return bool(result["b1"] >= (task.pm1.b1 or 0) and result.get("b2", result["b1"]) >= (task.pm1.b2 or 0))
    return int(result.get("squarings", 0)) == task.squarings


def _rest_of_range(line: str, task: Task, results: _Results) -> str | None:
    is_complete, low = {result["bithi"]: result["rangecomplete"] for result in results}, task.low
    while low + 1 in is_complete:
        low += 1
        if low == task.high or not is_complete[low]:
            return None
    return line if low == task.low else tasks.with_low(line, low)
