"""`worktodo.txt` and `worktodo-N.txt`, which people and other programs change while scops runs."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import InputError, StorageError
from scops.gimps import lck, tasks, text
from scops.gimps.repeats import Reported
from scops.gimps.tasks import Task

_NAME = re.compile(r"worktodo(-[0-9]+)?\.(txt|add|add\.txt)", re.IGNORECASE)  # as on Windows


@dataclass(frozen=True)
class Line:
    """It has a task, or else the reason why scops cannot run it."""

    index: int
    text: str
    task: Task | None
    reason: str = ""


def numbers(folder: Path) -> list[str]:
    """What follows `worktodo` in the names there: "" for the plain file, and "-0" and so on for PRPLL's."""
    matches = (_NAME.fullmatch(path.name) for path in folder.glob("worktodo*"))
    return sorted({match[1] or "" for match in matches if match}, key=lambda number: (len(number), number))


def parse(content: text.Text) -> list[Line]:
    """Leaves out comments and blanks."""
    lines = []
    for index, line in enumerate(content.cleaned()):
        try:
            if task := tasks.parse(line):
                lines.append(Line(index, line, task))
        except InputError as error:
            lines.append(Line(index, line, None, str(error)))
    return lines


def holding_test(folder: Path, test: str, exponent: int) -> Path | None:
    """The first work file that has a line for the test. It takes no lock, and passes over what it cannot read."""
    for path in (WorkFile(folder, number).path for number in numbers(folder)):
        with contextlib.suppress(StorageError):
            tasks = [line.task for line in parse(text.read(path)) if line.task and line.task.exponent == exponent]
            if any(task.test == test or (test == "pm1" and task.pm1_first) for task in tasks):
                return path
    return None


class WorkFile:
    def __init__(self, folder: Path, number: str) -> None:
        self.number, self.path = number, folder / f"worktodo{number}.txt"
        self.lines: list[Line] = []  # as last read
        self._read_at: object = None

    def refresh(self, notice: Callable[[str], None]) -> None:
        """Takes in the drop boxes, and reads the file if it has changed. Raises Locked, or StorageError."""
        boxes = [box for suffix in (".add", ".add.txt") if (box := self.path.with_suffix(suffix)).exists()]
        if not boxes and _version(self.path) == self._read_at:
            return
        with lck.held(self.path):
            try:
                for box in boxes:
                    with lck.held(box):
                        self._take_in(box)
            finally:
                version = _version(self.path)
                content = text.read(self.path)
                done = _done(parse(content), Reported(self.path.parent))
                content = content.edited({line.index: rest for line, rest in done.items()})
                self.lines, self._read_at = parse(content), version
            if done:
                text.write(self.path, content)
            for line, rest in done.items():
                change = f"shortened {line.text[:200]!a}, as a part of" if rest else f"removed {line.text[:200]!a}, as"
                notice(f"{self.path.name}: {change} that assignment already has its result")

    def forget(self) -> None:
        """After a change that the file's size and time may not show."""
        self.lines, self._read_at = [], None

    def _take_in(self, box: Path) -> None:
        """A line that is there already is left out, so that a kill before the box is deleted repeats nothing."""
        version, content = _version(box), text.read(self.path)
        present = set(content.cleaned())
        if new := [line for line in text.read(box).cleaned() if line and line not in present]:
            text.write(self.path, content.extended(new))
        try:
            if _version(box) == version:  # people add to it without taking the lock
                box.unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(f"cannot delete {box}: {error.strerror}") from error


def _done(lines: list[Line], reported: Reported) -> dict[Line, str | None]:
    """The lines that have results, and what is left of each."""
    rests = {line: reported.rest_of(line.text, line.task) for line in lines if line.task}
    return {line: rest for line, rest in rests.items() if rest != line.text}


def _version(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
