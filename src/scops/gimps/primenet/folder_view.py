"""The work folder as the connector sees and changes it, while the scheduler's process works there too.

GIMPS's `.lck` files do not keep two processes of scops apart, so both take another lock: the scheduler for each look
at the folder, and the connector for moments that never span a request.
"""

import contextlib
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from scops.base import locks, store
from scops.gimps import lck
from scops.gimps.files import fields, journal, result_lines, set_aside, worktodo
from scops.gimps.files.forecast import Expected, Forecast
from scops.gimps.files.submission import ResultEntry, UnsentReader
from scops.gimps.files.tasks import Task
from scops.gimps.files.worktodo import WorkFile

_PATIENCE_SECONDS = 60.0  # the scheduler may be waiting for a worker to end


def queue_lock(folder: Path, patience: float = _PATIENCE_SECONDS) -> AbstractContextManager[None]:
    """Raises Taken, or another InputError, or StorageError."""
    return locks.exclusive(folder / "scops-queue.lock", f"the queue in {folder} is in use", patience)


@dataclass(frozen=True)
class QueuedLine:
    number: str  # as in the name of its file
    text: str
    task: Task


class FolderView:
    """The lines and the unsent results, all at one moment. Raises what `queue_lock` does."""

    def __init__(self, folder: Path, reader: UnsentReader, failed_lines: Container[str]) -> None:
        self._folder, self.failed_lines = folder, failed_lines
        with queue_lock(folder):
            found = [(number, line) for number in worktodo.numbers(folder) for line in worktodo.peek(folder, number)]
            self.unsent: list[ResultEntry] = reader.read(folder)
            stems = [path.name.partition("-")[0].removeprefix("M") for path in journal.pending(folder)]
            self.aside, withdrawn = set_aside.read(folder), set_aside.withdrawals(folder)
            self.names = set(store.names(folder))
        self.finishing = {int(stem) for stem in stems if stem.isdecimal()}  # exponents whose results are on their way
        lines = (QueuedLine(number, line.text, line.task) for number, line in found if line.task)
        self.lines = [line for line in lines if line.task.aid not in withdrawn]
        self.keyed = {line.task.aid: line for line in self.lines if line.task.aid}
        self.unreported = {entry.exponent for entry in self.unsent} | self.finishing

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast(self._folder)

    @cached_property
    def expected(self) -> list[Expected]:
        return self.forecast.queue(without=self.failed_lines)

    def stock(self, worker: int) -> list[Expected]:
        return [each for each in self.expected if each.device == worker]

    def is_measured(self, expected: Expected) -> bool:
        return self.forecast.is_measured(expected.task, self.forecast.devices[expected.device])

    def has_unsent(self, aid: str) -> bool:
        return any((result_lines.decode(entry.line) or {}).get("aid") == aid for entry in self.unsent)


def add_lines(folder: Path, lines: Sequence[str], notice: Callable[[str], None]) -> None:
    """Raises Locked, or what `queue_lock` does."""
    with queue_lock(folder):
        worktodo.add(folder, "", lines, notice)


def set_key(folder: Path, line: QueuedLine, key: str, notice: Callable[[str], None]) -> bool:
    """Writes a key, or `N/A`, into a line that has none. Returns False if that line has gone."""
    with editing(folder, line.number, notice) as file:
        if own := next((each for each in file.alike(line.task) if each.task and not each.task.aid), None):
            file.edit({own: with_key(own.text, key)})
        return bool(own)


@contextlib.contextmanager
def editing(folder: Path, number: str, notice: Callable[[str], None]) -> Iterator[WorkFile]:
    """Raises Locked, or what `queue_lock` does."""
    file = worktodo.opened(folder, number)
    with queue_lock(folder), lck.held(file.path):
        file.load(notice)
        yield file
        file.compact()


def wants_key(line: QueuedLine) -> bool:
    """Whether nothing stands in the key's place. `N/A` and `0` there say that the line is not to be reserved."""
    return not line.task.aid and not _key_place(line.text)[1].strip()


def with_key(line: str, key: str) -> str:
    before, _, after = _key_place(line)
    return f"{before}{key.upper()},{after}"


def _key_place(line: str) -> tuple[str, str, str]:
    """The line in three parts, of which the second lies between the equals sign and the first value."""
    found = fields.read(line)
    assert found
    start, end = line.index("=", len(found.bounds)) + 1, found.spans[0][0]
    return line[:start], line[start:end], line[end:]
