"""The processes in which workloads run, so that a crash or a hang costs one row and nothing else.

Each serves one API and holds several workloads. It is replaced only after a fault.
"""

import queue
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from scops.base.errors import DeviceError, Error
from scops.base.stop import Stop
from scops.base.worker import Deadline, Worker
from scops.bench.harness import trial
from scops.bench.harness.trial import Fault
from scops.bench.loading import Handle

_POLL_SECONDS, _PATIENT_SECONDS = 0.002, 0.1


@dataclass(eq=False)
class Lane:
    apis: Sequence[str]
    worker: Worker = field(default_factory=Worker)  # which starts its process at the first call


@dataclass(eq=False)
class Entrant:
    """One workload through one API."""

    handle: Handle
    api: str
    failure: Error | None = None
    lane: Lane | None = None
    worker: Worker | None = None  # that holds it

    @property
    def is_lost(self) -> bool:
        """Its process has ended since it was set up."""
        return self.lane is not None and self.lane.worker is not self.worker


@dataclass(eq=False)
class Call:
    """Of a method of `Trial`, or of None to release it. A failure is the entrant's own, unless `is_optional`."""

    entrant: Entrant
    method: Callable[..., object] | None
    arguments: tuple[object, ...]
    seconds: float  # that it may take
    doing: str
    is_optional: bool = False
    result: Any = None
    failure: Error | None = None


class Crew:
    """Close it."""

    def __init__(self, lanes: Sequence[Lane], stop: Stop) -> None:
        self._lanes, self._stop = lanes, stop

    def run(self, calls: Sequence[Call], meanwhile: Callable[[], None] | None = None) -> None:
        """Side by side where lanes allow, and in order for each entrant. Raises Stopped."""
        waiting = list(calls)
        running: dict[Lane, tuple[Call, Deadline]] = {}
        while True:
            self._stop.check()
            waiting = [call for call in waiting if _is_due(call)]
            for lane in self._lanes:
                if lane not in running and (call := next((c for c in waiting if _suits(c.entrant, lane)), None)):
                    waiting.remove(call)
                    running[lane] = call, Deadline(call.seconds)
                    _submit(call, lane)
            if not running:
                return
            # A lone call may be a timed one, which this process should not wake up to disturb.
            patience = _PATIENT_SECONDS if len(running) == 1 and not meanwhile else _POLL_SECONDS
            for lane, (call, deadline) in list(running.items()):
                if self._has_ended(call, lane, deadline, patience):
                    del running[lane]
                patience = 0
            if meanwhile:
                meanwhile()

    def close(self) -> None:
        for lane in self._lanes:
            lane.worker.kill()
        for lane in self._lanes:
            lane.worker.close()

    def _has_ended(self, call: Call, lane: Lane, deadline: Deadline, patience: float) -> bool:
        try:
            call.result = lane.worker.result(patience)
            return True
        except queue.Empty:
            if not deadline.has_passed():
                return False
            call.failure = Fault(f"it hung: {call.doing} had not ended after {call.seconds:.0f} s (see --timeout)")
        except Error as error:
            self._stop.check()  # the signal may have ended a process that was just starting
            call.failure = Fault(f"it crashed in {call.doing}: {error}") if type(error) is DeviceError else error
        if not call.is_optional:
            call.entrant.failure = call.failure
        if (call.entrant.handle.file and not call.is_optional) or isinstance(call.failure, Fault):
            lane.worker.close()  # its context or its memory may be spoiled
            lane.worker = Worker()
        return True


def _is_due(call: Call) -> bool:
    entrant = call.entrant
    return not entrant.is_lost and (entrant.failure is None if call.method else entrant.lane is not None)


def _suits(entrant: Entrant, lane: Lane) -> bool:
    return entrant.lane is lane if entrant.lane else entrant.api in lane.apis


def _submit(call: Call, lane: Lane) -> None:
    entrant = call.entrant
    entrant.lane, entrant.worker = lane, lane.worker
    if call.method:
        lane.worker.submit(trial.perform, entrant.handle, entrant.api, call.method, *call.arguments)
    else:
        lane.worker.submit(trial.release, entrant.handle, entrant.api, *call.arguments)
