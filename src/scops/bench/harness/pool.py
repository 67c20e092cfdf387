"""The processes in which workloads run, so that a crash or a hang costs one row and nothing else.

Each serves one API and holds several workloads. It is replaced after a fault, and before workloads are timed again.
"""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scops.base.errors import DeviceError, Error
from scops.base.stop import Stop, Stopped
from scops.base.worker import Deadline, Hung, Worker, usable_cores
from scops.bench.harness import runner
from scops.bench.harness.runner import ProcessFault
from scops.bench.loading import Handle
from scops.runtime.device import Device
from scops.runtime.sensors import Sensors

_POLL_SECONDS = 0.002
_MOST_PROCESSES = 12  # drivers make their contexts one after another
_CONTEXT_BYTES = 600 << 20  # for each process, on the card and on the host alike
_HOST_BYTES = 400 << 20  # for each workload and API
_QUICK_BYTES, _FULL_BYTES = 768 << 20, 2 << 30  # the same on the device. One that finds no room is run again alone.
_GUESSED_HOST_MEMORY = 16 << 30
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


@dataclass(eq=False)
class WorkerSlot:
    """The place of one process in the pool, which a new process takes over after a fault."""

    apis: Sequence[str]
    worker: Worker = field(default_factory=Worker)  # which starts its process at the first call


@dataclass(eq=False)
class BenchCase:
    """One workload through one API."""

    handle: Handle
    api: str
    failure: Error | None = None
    slot: WorkerSlot | None = None
    worker: Worker | None = None  # that holds it

    @property
    def is_lost(self) -> bool:
        """Whether its process has ended since it was set up."""
        return self.slot is not None and self.slot.worker is not self.worker


@dataclass(eq=False)
class RunnerCall:
    """A call of a method of `CaseRunner`, or with None its release. A failure fails the case, unless `is_optional`."""

    case: BenchCase
    method: Callable[..., object] | None
    arguments: tuple[object, ...]
    seconds: float  # that it may take
    doing: str  # names the call in a message
    is_optional: bool = False
    result: Any = None
    failure: Error | None = None


def slots_and_wave(devices: Sequence[Device], sensors: Sensors, quick: bool) -> tuple[list[WorkerSlot], int]:
    """As many slots as the host and the device can hold, and how many workloads they may prepare at once."""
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


class WorkerPool:
    """Runs calls in the slots' processes. Close it to end them."""

    def __init__(self, slots: Sequence[WorkerSlot], stop: Stop) -> None:
        self._slots, self._stop = slots, stop

    def run(self, calls: Sequence[RunnerCall], meanwhile: Callable[[], None] | None = None) -> None:
        """Runs the calls, in parallel where slots allow, and in order for each case. Raises Stopped."""
        waiting = list(calls)
        running: dict[WorkerSlot, tuple[RunnerCall, Deadline]] = {}
        while True:
            self._stop.check()
            waiting = [call for call in waiting if _is_due(call)]
            for slot in self._slots:
                if slot not in running and (call := next((c for c in waiting if _can_run_in(c.case, slot)), None)):
                    waiting.remove(call)
                    running[slot] = call, Deadline(call.seconds)
                    _submit(call, slot)
            if not running:
                return
            if len(running) == 1 and not meanwhile:  # it may be a timed call, which polling here would disturb
                ready = list(running)
            else:
                time.sleep(_POLL_SECONDS)
                ready = [slot for slot, (_, deadline) in running.items() if slot.worker.done(deadline)]
            for slot in ready:
                self._collect(*running.pop(slot), slot)
            if meanwhile:
                meanwhile()

    def renew(self) -> None:
        """Ends every process, so that the next calls start new ones."""
        self.close()
        for slot in self._slots:
            slot.worker = Worker()

    def close(self) -> None:
        for slot in self._slots:
            slot.worker.kill()
        for slot in self._slots:
            slot.worker.close()

    def _collect(self, call: RunnerCall, deadline: Deadline, slot: WorkerSlot) -> None:
        """Waits for the call, and records its result or its failure."""
        try:
            call.result = slot.worker.wait(self._stop, deadline)
            return
        except Stopped:
            raise
        except Hung:
            reason = f"{call.doing} had not ended after {call.seconds:.0f} s (see --timeout)"
            call.failure = ProcessFault(f"it hung: {reason}")
        except Error as error:
            has_crashed = type(error) is DeviceError
            call.failure = ProcessFault(f"it crashed in {call.doing}: {error}") if has_crashed else error
        if not call.is_optional:
            call.case.failure = call.failure
        if (call.case.handle.file and not call.is_optional) or isinstance(call.failure, ProcessFault):
            slot.worker.close()  # its context or its memory may be spoiled
            slot.worker = Worker()


def _is_due(call: RunnerCall) -> bool:
    case = call.case
    if case.is_lost:
        return False
    return case.failure is None if call.method else case.slot is not None


def _can_run_in(case: BenchCase, slot: WorkerSlot) -> bool:
    return case.slot is slot if case.slot else case.api in slot.apis


def _submit(call: RunnerCall, slot: WorkerSlot) -> None:
    case = call.case
    case.slot, case.worker = slot, slot.worker
    if call.method:
        slot.worker.submit(runner.perform, case.handle, case.api, call.method, *call.arguments)
    else:
        slot.worker.submit(runner.release, case.handle, case.api, *call.arguments)
