"""One task on one device, as far as storing its results."""

import abc
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scops.base.job import JobContext
from scops.base.progress import Progress, Reporter
from scops.base.stop import Stop
from scops.base.worker import CALLER
from scops.gimps.files.journal import Claim, TaskOutcome
from scops.gimps.settings import Settings

_PROGRESS_SECONDS = _HEARTBEAT_SECONDS = 0.5

Sequel = Callable[[], TaskOutcome]  # the part of a job that needs no device. It survives pickling


@dataclass(frozen=True)
class Job(abc.ABC):
    folder: Path
    claim: Claim
    settings: Settings
    device: str | None

    def run_in_worker(self) -> Sequel | None:
        """The caller gets each notice as text, some of the progress, and None as a heartbeat."""
        CALLER.send(None)
        settings, stop = self.settings, _HeartbeatStop(CALLER.stop, CALLER.send)
        return self._work(JobContext(_Relay(CALLER.send), stop, settings.save_every, settings.polite))

    @abc.abstractmethod
    def _work(self, context: JobContext) -> Sequel | None: ...

    def _signed(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {**fields, "user": self.settings.user, "computer": self.settings.computer}


class _HeartbeatStop(Stop):
    """Work that still looks for a request to stop has not hung, even if it has no progress to report."""

    def __init__(self, stop: Stop, send: Callable[[object], None]) -> None:
        self._stop, self._send, self._due = stop, send, 0.0

    @property
    def status(self) -> int | None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + _HEARTBEAT_SECONDS
            self._send(None)
        return self._stop.status

    @status.setter
    def status(self, status: int | None) -> None:
        self._stop.status = status


class _Relay(Reporter):
    def __init__(self, send: Callable[[object], None]) -> None:
        self._send, self._due, self._was_at_end = send, 0.0, False

    def notice(self, line: str) -> None:
        self._due = 0.0
        self._send(line)

    def progress(self, progress: Progress) -> None:
        """The end is always sent, as the work after it may be silent for longer."""
        is_at_end = progress.done == progress.total
        if (now := time.monotonic()) >= self._due or is_at_end != self._was_at_end:
            self._due, self._was_at_end = now + _PROGRESS_SECONDS, is_at_end
            self._send(progress)
