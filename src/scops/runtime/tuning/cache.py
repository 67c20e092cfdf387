"""Remembers the fastest API and plan for a job, until a driver, a compiler or the job's kernels change."""

import contextlib
import functools
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from scops.base.errors import StorageError
from scops.base.store import Format, Record
from scops.compiler import cache
from scops.runtime.device import Device
from scops.runtime.sensors import nvidia_driver

_FORMAT = Format("choice", 1)


@dataclass(frozen=True)
class Choice:
    api: str
    plan: str


class TuningCache:
    """The stored choice for one job, among some APIs of one card."""

    def __init__(self, job: str, devices: Sequence[Device], source_digest: str) -> None:
        self._devices, self._source_digest = devices, source_digest
        self._key = {"job": job, "device": f"{devices[0].id} {devices[0].name}", "apis": [d.api for d in devices]}
        self._path = folder() / f"{hashlib.sha256(json.dumps(self._key).encode()).hexdigest()[:32]}.choice"

    def recall(self) -> Choice | None:
        """A choice only saves time, so one that is stale or cannot be read counts as none."""
        with contextlib.suppress(StorageError, KeyError):
            fields = _FORMAT.read(self._path).fields
            if fields["software"] == self._software():
                return Choice(str(fields["api"]), str(fields["plan"]))
        return None

    def remember(self, choice: Choice) -> None:
        """Raises StorageError."""
        fields = {**self._key, "software": self._software(), "api": choice.api, "plan": choice.plan}
        _FORMAT.write(self._path, Record(fields))

    def forget(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()

    def _software(self) -> list[str]:
        sources = f"kernels {self._source_digest} translator {package_digest('scops.compiler')}"
        system = nvidia_driver() if self._devices[0].kind == "gpu" else ""
        return [sources, system, *(device.software for device in self._devices)]


def folder() -> Path:
    return cache.folder().with_name("choices")


@functools.cache
def package_digest(*packages: str) -> str:
    """A digest of the kernels in these packages, and of the Python that plans and generates them."""
    digest = hashlib.sha256()
    for package in packages:
        for path in sorted(Path(str(resources.files(package))).rglob("*")):
            if path.suffix in (".py", ".cl", ".h"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
