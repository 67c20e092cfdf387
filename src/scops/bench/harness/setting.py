"""What a run records of the machine that it ran on."""

import contextlib
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from scops.base.worker import usable_cores
from scops.bench.results.model import CardFacts
from scops.runtime.device import Device
from scops.runtime.sensors import Reading

_BUSY_LOAD = 0.2  # a desktop takes less


def is_busy(before: Reading) -> bool:
    return (before.load or 0) > _BUSY_LOAD


def card_facts(devices: Sequence[Device], before: Reading) -> CardFacts:
    first = devices[0]
    return CardFacts(
        first.name,
        first.kind,
        software={device.api: device.software for device in devices},
        unusable=first.obstacles,
        compute_units=first.limits.compute_units,
        memory_bytes=first.limits.memory,
        limit_watts=before.limit_watts,
        idle_watts=None if is_busy(before) else before.watts,
    )


def host() -> str:
    """The processor and the system. The machine's name and its user's are left out, as result files get shared."""
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        if model := re.search(r"model name\s*: *(.+)", Path("/proc/cpuinfo").read_text("ascii", errors="replace")):
            processor = model[1].strip()
    return f"{processor}, {usable_cores()} cores, {platform.system()} {platform.release()}"
