"""Keeps `scops.status` up to date while `scops work` runs."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from scops.base import store
from scops.base.errors import StorageError
from scops.gimps.files import device_status
from scops.gimps.files.device_status import REFRESH_SECONDS, DeviceSpeed, DeviceStatus, FolderStatus
from scops.gimps.scheduler.device_worker import DeviceWorker

_CHANGE_SECONDS = 1.0  # between records while the tasks change, which may be many times a second
_MEASURING_SECONDS = 2.0  # of a task's progress, before its speed counts
_MOST_FAILURES = 20
_SMALLEST_KEPT = 100_000  # the speed at a smaller exponent is of no use to a later run


class StatusWriter:
    """A record that cannot be written is no reason to stop the work."""

    def __init__(self, folder: Path, workers: Sequence[DeviceWorker]) -> None:
        self._folder, self._workers = folder, workers
        self._speeds: dict[str, DeviceSpeed] = {}
        with contextlib.suppress(StorageError):
            self._speeds = {device.id: device.speed for device in device_status.read(folder).devices}
        self._written_at, self._shown = -REFRESH_SECONDS, list[object]()

    def update(self, failures: Sequence[str]) -> None:
        for worker in self._workers:
            speed = self._speeds.get(worker.device.id, DeviceSpeed())
            if worker.running and (progress := worker.progress) and worker.progress_seconds >= _MEASURING_SECONDS:
                self._speeds[worker.device.id] = speed.updated(worker.running.claim.task, progress)
            elif worker.tf_speed > (speed.ghz_days_per_day or 0):
                self._speeds[worker.device.id] = replace(speed, ghz_days_per_day=worker.tf_speed)
        shown: list[object] = [(worker.running, bool(worker.progress)) for worker in self._workers]
        if time.monotonic() - self._written_at >= (REFRESH_SECONDS if shown == self._shown else _CHANGE_SECONDS):
            self._write(True, failures)
            self._written_at, self._shown = time.monotonic(), shown

    def close(self, failures: Sequence[str]) -> None:
        """Leaves a record only if it has something to tell."""
        exponents = [exponent for speed in self._speeds.values() for exponent in speed.squaring_seconds]
        has_speed = any(speed.ghz_days_per_day for speed in self._speeds.values())
        if failures or has_speed or max(exponents, default=0) >= _SMALLEST_KEPT:
            self._write(False, failures)
        else:
            store.remove(self._folder / device_status.NAME)

    def _write(self, is_running: bool, failures: Sequence[str]) -> None:
        status = FolderStatus(
            is_running, time.time(), [*map(self._of_device, self._workers)], failures[-_MOST_FAILURES:]
        )
        with contextlib.suppress(StorageError):
            device_status.write(self._folder, status)

    def _of_device(self, worker: DeviceWorker) -> DeviceStatus:
        device, queued = worker.device, worker.running
        work = (queued.claim.task, queued.line, worker.progress) if queued else (None, "", None)
        speed = self._speeds.get(device.id, DeviceSpeed())
        return DeviceStatus(device.index, device.id, device.name, device.kind, speed, *work)
