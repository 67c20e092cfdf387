"""What every long computation shares: its context, its folder of checkpoints, and when it saves there."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn, TypeVar

from scops.base import locks, store
from scops.base.errors import DamagedFile, StorageError
from scops.base.progress import Reporter, duration
from scops.base.stop import SAVE_SECONDS, Stop, Stopped
from scops.base.store import Format, Inaccessible, PassingError, Record

OUTAGE_SECONDS = 600.0  # the wait for a disk whose error is of a kind that passes
_REFUSAL_SECONDS = 30.0  # and for one that is full or refuses access
_STOP_SECONDS = 5.0  # and for either, once a stop has been requested
_RETRY_SECONDS = 0.5
_PRECIOUS_SECONDS = 900.0  # of unsaved work, which is then worth waiting for without a limit
_WORK_PER_SAVE = 10  # times the time that a save takes, at least, where a step of the work can take microseconds

T = TypeVar("T")


def _usual_patience(error: Inaccessible) -> float:
    return OUTAGE_SECONDS if isinstance(error, PassingError) else _REFUSAL_SECONDS


@dataclass(frozen=True)
class JobContext:
    """A job's link to its caller. The defaults suit a library call: silent, and never stopped."""

    reporter: Reporter = field(default_factory=Reporter)
    stop: Stop = field(default_factory=Stop)
    save_seconds: float = SAVE_SECONDS
    polite: bool = False

    def wait_for_disk(self, action: Callable[[], T], patience: Callable[[Inaccessible], float] = _usual_patience) -> T:
        """Repeats an action that the disk refuses, for the seconds that `patience` gives or until a stop.

        Then it raises the last error. Use it where giving up would cost work that only memory holds.
        """
        began, is_told = time.monotonic(), False
        while True:
            try:
                return action()
            except Inaccessible as error:
                seconds = patience(error)
                if time.monotonic() - began >= (seconds if self.stop.status is None else min(seconds, _STOP_SECONDS)):
                    raise
                if not is_told:
                    limit = f", for up to {duration(seconds)}" if seconds < math.inf else ""
                    self.reporter.notice(f"warning: {error}. scops waits and tries again{limit}")
                    is_told = True
            time.sleep(_RETRY_SECONDS)


class CheckpointDir:
    """The files in a folder whose names begin with one stem. `work` follows "another scops is" in a message."""

    def __init__(self, folder: Path, stem: str, work: str, reporter: Reporter) -> None:
        self.folder, self.stem = folder, stem
        self._work, self._reporter = work, reporter

    def path(self, ending: str) -> Path:
        return self.folder / f"{self.stem}{ending}"

    @contextlib.contextmanager
    def reserved(self, patience: float = 0) -> Iterator[None]:
        """The right to change the files. Raises InputError if another process keeps it for `patience` seconds."""
        taken = f"another scops is {self._work} in {self.folder}: wait for it, or choose another --dir"
        with locks.exclusive(self.path(locks.SUFFIX), taken, patience):
            store.remove_partial_files(self.folder, f"{self.stem}[-.]*")
            yield

    def load(self, path: Path, kind: Format, decode: Callable[[Record], T], consequence: str = "") -> T | None:
        """Returns None if the file is missing, or damaged: it is then set aside. Other errors leave it alone."""
        try:
            return decode(kind.read(path)) if store.status(path) else None
        except DamagedFile as error:
            self.set_aside(path, error, consequence)
            return None

    @contextlib.contextmanager
    def finishing(self) -> Iterator[None]:
        """Encloses writing a result and then removing the checkpoints. A failing disk then gives only a warning."""
        try:
            yield
        except StorageError as error:
            self._reporter.notice(f"warning: {error}. The checkpoints are kept instead")

    def set_aside(self, path: Path, damage: DamagedFile, consequence: str = "") -> None:
        self._reporter.notice(f"{damage}. It is kept as {store.set_aside(path, damage).name}{consequence}")


class SavePolicy:
    """When a run saves, and what a failure to save leads to. Each `save` that it is given raises StorageError.

    A run without a folder never saves. With `limits_cost`, saves take at most a tenth of the time.
    """

    def __init__(self, context: JobContext, folder: Path | None, limits_cost: bool = False) -> None:
        self._context, self._folder, self._limits_cost = context, folder, limits_cost
        self._saved_at = time.perf_counter()
        self._due_at = self._saved_at + context.save_seconds

    def is_due(self) -> bool:
        return self._folder is not None and time.perf_counter() >= self._due_at

    def save_if_possible(self, save: Callable[[], None]) -> None:
        """A failing disk is no reason to throw away work that only memory holds."""
        began = time.perf_counter()
        try:
            save()
            self._saved_at = time.perf_counter()
        except StorageError as error:
            self._context.reporter.notice(f"warning: {error}. Any earlier checkpoints are intact")
        now = time.perf_counter()
        least = _WORK_PER_SAVE * (now - began) if self._limits_cost else 0
        self._due_at = now + max(self._context.save_seconds, least)

    def is_much_unsaved(self) -> bool:
        return self._folder is not None and time.perf_counter() - self._saved_at >= _PRECIOUS_SECONDS

    def secure(self, save: Callable[[], None], done: str) -> None:
        """Saves before steps that need the disk. If much work is at stake, it waits for as long as that takes.

        `done` says what has been achieved, in case the wait never ends.
        """
        saved_before, is_precious = self._saved_at, self.is_much_unsaved()
        self.save_if_possible(save)
        if self._folder and is_precious and self._saved_at == saved_before:
            self._context.reporter.notice(f"{done}, and waits until it can write in {self._folder.absolute()}")
            self._save_or_fail(save, lambda error: math.inf)

    def stop(self, save: Callable[[], None], place: str | None) -> NoReturn:
        """Saves, and raises Stopped. `place` follows "stopped" in the message, or is None with nothing to save."""
        status = self._context.stop.status
        assert status is not None
        if self._folder is None or place is None:
            raise Stopped("stopped, with nothing saved", status)
        self._save_or_fail(save, _usual_patience)
        raise Stopped(f"stopped {place}, saved in {self._folder.absolute()}: the same command resumes", status)

    def _save_or_fail(self, save: Callable[[], None], patience: Callable[[Inaccessible], float]) -> None:
        try:
            self._context.wait_for_disk(save, patience)
        except StorageError as error:
            raise StorageError(f"stopped without saving: {error}. Any earlier checkpoints are intact") from error
        self._saved_at = time.perf_counter()
