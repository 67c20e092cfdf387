"""Launches that are recorded once and replayed."""

import numbers
from typing import Any, Self

from scops.base.errors import InputError
from scops.runtime.memory.array import Array
from scops.runtime.memory.interop import in_step
from scops.runtime.queue import HeldLaunch, Queue


class Batch:
    """Records the launches that this thread makes on one device inside a `with` block.

    It holds scalars by value, and keeps its arrays and programs alive.
    """

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._launches: list[HeldLaunch] = []
        self._recording: Any = None
        self._arrays: set[Array] = set()
        self._entered = self._complete = False

    def __enter__(self) -> Self:
        self._queue.refuse_while_recording("record()")
        if self._entered:
            raise InputError("a batch is recorded once: call record() for another")
        self._entered = True
        thread = self._queue.thread
        self._token, thread.token, thread.recording = thread.token, None, self._launches
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._queue.thread.token, self._queue.thread.recording = self._token, None
        if error_type is None:
            if launches := [launch for launch, _ in self._launches]:
                recording = self._queue.memory.insist(lambda: self._queue.backend.record(launches))
                self._recording = self._queue.keep(self, recording)
            self._arrays = {one for _, owners in self._launches for one in owners if isinstance(one, Array)}
            self._complete = True

    def run(self, times: int = 1) -> None:
        """Queues the launches `times` over, and returns without waiting for them."""
        self._queue.refuse_while_recording("run()")
        if not self._complete:
            raise InputError("this batch cannot run: its `with device.record()` block did not complete")
        if not isinstance(times, numbers.Integral) or times < 0:
            raise InputError(f"times must be a whole number, 0 or more, not {times!r}")
        if not self._launches:
            return
        if observer := self._queue.thread.observer:
            observer.replay(self._launches, self._recording, times, self)
        else:
            with in_step(self._queue, self._arrays):
                self._queue.backend.replay(self._recording, times)
