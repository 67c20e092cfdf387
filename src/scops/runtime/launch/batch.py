"""Launches that are recorded once and replayed."""

import functools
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
        self._stream: Any = None  # in which it was recorded, and runs

    def __repr__(self) -> str:
        names = ", ".join(dict.fromkeys(launch.entry.name for launch, _ in self._launches))
        count = f"{len(self._launches)} launch{'es' * (len(self._launches) != 1)}"
        return f"<batch of {count} ({names}) on {self._queue.label}>"

    def __enter__(self) -> Self:
        self._queue.refuse_while_recording("record()")
        if self._entered:
            raise InputError("a batch is recorded once: call record() for another")
        self._entered = True
        thread = self._queue.thread
        self._stream = thread.owner
        self._token, thread.token, thread.recording = thread.token, None, self._launches
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._queue.thread.token, self._queue.thread.recording = self._token, None
        if error_type is None:
            self._recording = self._record() if self._launches else None
            self._arrays = {one for _, owners in self._launches for one in owners if isinstance(one, Array)}
            self._complete = True

    def _record(self) -> Any:
        launches = [launch for launch, _ in self._launches]
        return self._queue.keep(self, self._queue.memory.insist(lambda: self._queue.backend.record(launches)))

    @functools.cached_property
    def _for_main_stream(self) -> Any:
        """Under an observer, all work goes there."""
        return self._record()

    def run(self, times: int = 1) -> None:
        """Queues the launches `times` over, and returns without waiting for them."""
        self._queue.refuse_while_recording("run()")
        if not self._complete:
            raise InputError("this batch cannot run: its `with device.record()` block did not complete")
        if not isinstance(times, numbers.Integral) or times < 0:
            raise InputError(f"times must be a whole number, 0 or more, not {times!r}")
        if not self._launches:
            return
        thread = self._queue.thread
        if thread.owner is not self._stream and thread.owner:
            raise InputError("a batch runs in the stream in which it was recorded: record it again in this one")
        if thread.observer:
            recording = self._for_main_stream if self._stream else self._recording
            thread.observer.replay(self._launches, recording, times, self)
        elif thread.owner is not self._stream:
            with self._stream:
                self.run(times)
        else:
            with in_step(self._queue, self._arrays):
                self._queue.backend.replay(self._recording, times)
