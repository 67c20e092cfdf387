"""Remembers which API and plan won a contest, until a driver, a compiler or scops changes."""

import contextlib
import functools
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import StorageError
from scops.base.progress import Reporter
from scops.base.store import Format, Record
from scops.base.version import VERSION
from scops.compiler import cache
from scops.runtime.device import Device
from scops.runtime.sensors import nvidia_driver

_FORMAT = Format("choice", 1)


@dataclass(frozen=True)
class Choice:
    api: str
    plan: str


class Slot:
    """The place for the choice for one job, among some APIs of one card."""

    def __init__(self, job: str, devices: Sequence[Device]) -> None:
        self._devices = devices
        self._key = {"job": job, "device": f"{devices[0].id} {devices[0].name}", "apis": [d.api for d in devices]}
        self._path = folder() / f"{hashlib.sha256(json.dumps(self._key).encode()).hexdigest()[:32]}.choice"

    def recall(self) -> Choice | None:
        """A choice only saves time, so one that is stale or cannot be read is as good as none."""
        with contextlib.suppress(StorageError, KeyError):
            fields = _FORMAT.read(self._path).fields
            if fields["software"] == self._software():
                return Choice(str(fields["api"]), str(fields["plan"]))
        return None

    def remember(self, choice: Choice) -> None:
        """Raises StorageError."""
        fields = {**self._key, "software": self._software(), "api": choice.api, "plan": choice.plan}
        _FORMAT.write(self._path, Record(fields))

    def keep(self, winner: Choice, doubt: str | None, reporter: Reporter) -> bool:
        """Remembers a contest's winner, or says why not. Returns whether it did."""
        if doubt:
            reporter.notice(f"the choice is not remembered, as {doubt}")
            return False
        try:
            self.remember(winner)
        except StorageError as error:
            reporter.notice(f"the choice is not remembered: {error}")
            return False
        return True

    def forget(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()

    def _software(self) -> list[str]:
        system = nvidia_driver() if self._devices[0].kind == "gpu" else ""
        return [f"scops {VERSION} {_own_digest()}", system, *(device.software for device in self._devices)]


def folder() -> Path:
    return cache.folder().with_name("choices")


@functools.cache
def _own_digest() -> str:
    """An install from a repository can change while its version number does not."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.suffix in (".py", ".cl", ".h"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
