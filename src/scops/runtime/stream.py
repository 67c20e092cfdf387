"""Streams: lines of work that may run beside one another on one device.

Work outside any stream stays in order with all of them. So a stream waits for that work when it is entered, and that
work waits for a stream when it is left. Only the device waits, never the host.
"""

import contextlib
from collections.abc import Iterator
from typing import Self

from scops.base.errors import InputError
from scops.runtime.marker import Marker
from scops.runtime.queue import Queue, StreamState


class Stream:
    """Inside `with stream:`, this thread's launches, copies and fills go to the stream, in order."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._state = StreamState(queue.keep(self, queue.new_stream()))

    def __repr__(self) -> str:
        return f"<stream on {self._queue.label}>"

    def __enter__(self) -> Self:
        self._queue.refuse_while_recording("a stream")
        if self._queue.thread.stream:
            raise InputError("streams cannot be nested: leave one's `with` block before you enter another's")
        self._queue.enter(self._state, self)
        return self

    def __exit__(self, *_: object) -> None:
        self._queue.leave()

    def mark(self, timed: bool = True) -> Marker:
        """Queues a marker, which is done when the stream's earlier work has ended."""
        with self._entered("mark()"):
            return self._queue.mark(timed)

    def wait(self) -> None:
        """Sleeps until the stream's work has ended."""
        self.mark(timed=False).wait()

    def wait_for(self, marker: Marker) -> None:
        """Makes the stream's later work wait for a marker of another stream."""
        if not isinstance(marker, Marker) or marker._queue is not self._queue:
            raise InputError(f"wait_for() takes a marker of {self._queue.label}, from mark(), not {marker!r}")
        with self._entered("wait_for()"):
            self._queue.backend.wait_for(marker._event)
            self._queue.submitted()

    @contextlib.contextmanager
    def _entered(self, action: str) -> Iterator[None]:
        """It may be used inside any stream's block."""
        queue = self._queue
        queue.refuse_while_recording(action)
        with queue.outside_streams(), self:
            yield
