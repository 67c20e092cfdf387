"""`set-aside.txt`: the lines that have left the queue without a result, each with the reason as a comment.

A line is written here before it leaves its work file, so that a kill loses none.
"""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from scops.base import locks, store
from scops.base.errors import InputError
from scops.base.store import PassingError
from scops.gimps import text_files
from scops.gimps.files import tasks
from scops.gimps.files.worktodo import Line, WorkFile

NAME = "set-aside.txt"
_MARK, _WITHDRAWN = "  # set aside: ", "it was withdrawn"
_REQUEST = re.compile(r"([0-9A-F]{32})\.withdrawn")
_LOCK_SECONDS, _LONGEST_REASON = 5.0, 300


@dataclass(frozen=True)
class AsideLine:
    line: str
    reason: str

    @property
    def aid(self) -> str | None:
        return tasks.aid_of(self.line)

    @property
    def is_withdrawn(self) -> bool:
        """Whether the server knows already that the work will not be done."""
        return self.reason.startswith(_WITHDRAWN)


def read(folder: Path) -> list[AsideLine]:
    """Raises StorageError."""
    parts = (text.rpartition(_MARK) for text in text_files.read_lines(folder / NAME))
    return [AsideLine(line, reason) for line, _, reason in parts if line]


def move(file: WorkFile, reasons: Mapping[Line, str], notice: Callable[[str], None]) -> None:
    """Moves lines here. Hold the work file's lock, and load it first. It can be repeated. Raises StorageError."""
    folder = file.path.parent
    with _locked(folder):
        present = {entry.line for entry in read(folder)}
        new = {line.text: _one_line(reason) for line, reason in reasons.items() if line.text not in present}
        if new:
            text_files.append(folder / NAME, *(f"{text}{_MARK}{reason}" for text, reason in new.items()))
    file.edit(dict.fromkeys(reasons))
    file.compact()
    for line, reason in reasons.items():
        notice(f"{file.path.name}: moved {line.text[:200]!a} to {NAME}: {reason}")


def forget(folder: Path, entry: AsideLine) -> None:
    """Removes a line that has been given back. Any process may. Raises StorageError."""
    with _locked(folder):
        kept = [text for text in text_files.read_lines(folder / NAME) if text.rpartition(_MARK)[0] != entry.line]
        if any(kept):
            store.write_atomically(folder / NAME, ["".join(f"{text}\n" for text in kept).encode()])
        else:
            text_files.delete(folder / NAME)


def withdraw(folder: Path, aid: str, reason: str) -> None:
    """Asks the folder's holder to move an assignment here, and to stop it. Any process may. Raises StorageError."""
    if not _REQUEST.fullmatch(name := f"{aid.upper()}.withdrawn"):
        raise InputError("an assignment's ID has 32 hex digits")
    store.write_atomically(folder / name, [f"{_one_line(reason)}\n".encode()])


def withdrawals(folder: Path) -> dict[str, str]:
    """The reasons of the open requests, by the assignment's ID. Raises StorageError."""
    matches = filter(None, map(_REQUEST.fullmatch, store.names(folder)))
    return {match[1]: f"{_WITHDRAWN}: {''.join(text_files.read_lines(folder / match[0]))}" for match in matches}


def end_withdrawal(folder: Path, aid: str) -> None:
    text_files.delete(folder / f"{aid}.withdrawn")


def _one_line(reason: str) -> str:
    return " ".join(reason.split())[:_LONGEST_REASON]


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        with locks.exclusive(folder / "set-aside.lock", f"another scops is changing {folder / NAME}", _LOCK_SECONDS):
            yield
    except InputError as error:
        raise PassingError(str(error)) from error
