"""How many processes and workloads the host and the device can hold at once."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from scops.base.worker import usable_cores
from scops.bench.harness.pool import WorkerSlot
from scops.runtime.device import Device
from scops.runtime.sensors import Sensors

_MOST_PROCESSES = 12  # drivers make their contexts one after another
_CONTEXT_BYTES = 600 << 20  # for each process, on the card and on the host alike
_HOST_BYTES = 400 << 20  # for each workload and API
_QUICK_BYTES, _FULL_BYTES = 768 << 20, 2 << 30  # the same on the device. One that finds no room is run again alone.
_GUESSED_HOST_MEMORY = 16 << 30
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


def slots_and_wave(devices: Sequence[Device], sensors: Sensors, quick: bool) -> tuple[list[WorkerSlot], int]:
    """The slots, and how many workloads they may prepare before any is timed."""
    apis = [device.api for device in devices]
    if sensors.is_exclusive():
        return [WorkerSlot(apis)], 1
    free = 0.9 * (min(device.limits.memory for device in devices) - (sensors.used_bytes() or 0))
    host = _host_memory() / 2
    each = _QUICK_BYTES if quick else _FULL_BYTES
    processes = min(
        usable_cores(), _MOST_PROCESSES, free // (_CONTEXT_BYTES + each), host // (_CONTEXT_BYTES + _HOST_BYTES)
    )
    width = 1 if devices[0].kind == "cpu" else max(1, int(processes) // len(apis))
    contexts = width * len(apis) * _CONTEXT_BYTES
    wave = int(min((free - contexts) // each, (host - contexts) // _HOST_BYTES)) // len(apis)
    return [WorkerSlot([api]) for _ in range(width) for api in apis], max(wave, width) if width > 1 else 1


def _host_memory() -> int:
    """The host's memory in bytes, or a container's limit if that is less."""
    memory = _GUESSED_HOST_MEMORY
    if sys.platform != "win32":
        with contextlib.suppress(OSError, ValueError):
            memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with contextlib.suppress(OSError, ValueError):
        memory = min(memory, int(_CONTAINER_MEMORY.read_bytes()))
    return memory
