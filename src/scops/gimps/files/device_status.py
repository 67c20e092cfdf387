"""`scops.status`: what each device of a folder is doing, and how fast it has been. Any process may read it."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from scops.base import store
from scops.base.errors import DamagedFile
from scops.base.progress import Progress
from scops.base.store import Format, Record
from scops.gimps.files.tasks import Task

STATUS = Format("status", 1)
NAME = "scops.status"
REFRESH_SECONDS = 5.0
_STALE_SECONDS = 60.0  # a record that is older was left by a kill


@dataclass(frozen=True)
class DeviceSpeed:
    squaring_seconds: Mapping[int, float] = field(default_factory=dict)  # by exponent, with one of each bit length
    ghz_days_per_day: float | None = None  # of trial factoring

    def updated(self, task: Task, progress: Progress) -> "DeviceSpeed":
        if progress.ghz_days_per_day:
            return replace(self, ghz_days_per_day=progress.ghz_days_per_day)
        if task.test == "tf" or progress.stage == "stage 2" or not progress.seconds_each > 0:
            return self
        others = {p: each for p, each in self.squaring_seconds.items() if p.bit_length() != task.exponent.bit_length()}
        return replace(self, squaring_seconds={**others, task.exponent: progress.seconds_each})


@dataclass(frozen=True)
class DeviceStatus:
    index: int
    id: str
    name: str
    kind: str | None = None  # of the work that it is set to
    speed: DeviceSpeed = field(default_factory=DeviceSpeed)
    task: Task | None = None
    line: str = ""
    progress: Progress | None = None  # None while the task starts


@dataclass(frozen=True)
class FolderStatus:
    is_running: bool = False
    written_at: float = 0.0  # in Unix time
    devices: Sequence[DeviceStatus] = ()
    failures: Sequence[str] = ()  # what the run has given up, each as "M127: the reason"


def read(folder: Path) -> FolderStatus:
    """An empty status if there is none, or only a damaged one. Raises StorageError."""
    found = FolderStatus()
    with contextlib.suppress(DamagedFile, msgspec.ValidationError):
        if store.status(path := folder / NAME):
            found = msgspec.convert(STATUS.read(path).fields, FolderStatus, str_keys=True)
    if found.is_running and abs(time.time() - found.written_at) < _STALE_SECONDS:
        return found
    idle = [replace(device, task=None, line="", progress=None) for device in found.devices]
    return replace(found, is_running=False, devices=idle)


def write(folder: Path, status: FolderStatus) -> None:
    """Only the folder's holder may. Raises StorageError."""
    STATUS.write(folder / NAME, Record(msgspec.to_builtins(status, str_keys=True)))
