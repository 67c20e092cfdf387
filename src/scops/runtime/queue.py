"""The state that every back end needs around it: what is being recorded, and when a resource may go."""

import collections
import contextlib
import ctypes
import functools
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from scops.base.errors import DeviceError, InputError
from scops.runtime.backends.protocol import Backend, Bytes, Event, Launch, Resource
from scops.runtime.marker import Marker
from scops.runtime.memory.allocator import Memory

HeldLaunch = tuple[Launch, tuple[Any, ...]]
"""A launch, with the objects that it needs alive: its kernel, and then its arguments."""


class LaunchObserver(Protocol):
    """Takes over a queue's work, and submits it to the back end in the same order, at once or later.

    It gets the launches and batches of the thread that installed it, and all other work from every thread.
    """

    def launch(self, check: Callable[[], HeldLaunch]) -> None:
        """`check` validates the caller's arguments. The observer calls it, so that it can time that too."""

    def replay(self, launches: Sequence[HeldLaunch], recording: Any, times: int, owner: object) -> None:
        """Runs a batch. `recording` is the back end's handle, which is valid while `owner` lives."""

    def move(self, submit: Callable[[], None], nbytes: int) -> None:
        """Queues a fill or a copy that reads and writes `nbytes` of the device's memory in all."""

    def transfer(self, copy: Callable[[], object], nbytes: int) -> None:
        """Copies to or from the host, before it returns."""

    def order(self, submit: Callable[[], None]) -> None:
        """Orders the queue against another library's stream, before it returns."""

    def mark(self, timed: bool) -> Event:
        """Queues an event after all earlier work."""


class StreamState:
    """A stream as the queue knows it."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.position = self.joined = 0  # counts of its work, and of that for which the main stream waits
        self.gate: Event | None = None  # the point in the main stream for which it has waited


class _ThreadState(threading.local):
    stream: StreamState | None = None  # None for the main stream
    owner: Any = None  # the `Stream`, which keeps it alive
    recording: list[HeldLaunch] | None = None
    observer: LaunchObserver | None = None  # of this thread's launches and batches

    def __init__(self) -> None:
        self.token: Any = object()  # the key of this thread's fast launches; None while it must take none


class Queue:
    """One open back end.

    Freeing a resource makes some drivers spin until the device is idle. So one that is dropped while work is in flight
    is kept as garbage until a wait finds the queue empty.
    """

    def __init__(self, backend: Backend, label: str) -> None:
        self.main = backend
        self.label = label
        self.thread = _ThreadState()
        self._observer: LaunchObserver | None = None
        self.prints = False  # a program that calls printf has been built
        self.position = self._finished = 0  # counts of the work that was submitted, and of that known to have ended
        self._garbage: collections.deque[tuple[Resource, int]] = collections.deque()
        self._loans: collections.deque[tuple[int, object]] = collections.deque()
        self._entered: list[StreamState] = []  # the main stream waits for all work of any other already
        self._ordering = threading.RLock()
        self._joins = 0  # how much of `position` is only waiting for other streams
        self._gate: tuple[int, Event] | None = None  # an event after the main stream's own work, and that work's count
        self.memory = Memory(self)

    @property
    def backend(self) -> Backend:
        """That of this thread's stream."""
        return stream.backend if (stream := self.thread.stream) else self.main

    def refuse_while_recording(self, action: str) -> None:
        if self.thread.recording is not None:
            raise InputError(f"{action} cannot be recorded: only launches can, so move it out of record()")

    def submitted(self) -> None:
        """Call it after work is queued."""
        (self.thread.stream or self).position += 1

    def new_stream(self) -> Resource:
        self.refuse_while_recording("stream()")
        return self.main.new_stream()

    def enter(self, stream: StreamState, owner: object) -> None:
        """An observer follows one line of work, so under one all streams are the main stream."""
        thread = self.thread
        if not thread.observer:
            self._follow_main(stream)
            self._entered.append(stream)
            thread.stream, thread.owner, thread.token = stream, owner, (thread.token, stream)

    def leave(self) -> None:
        thread = self.thread
        if thread.stream:
            stream, thread.stream, thread.token = thread.stream, None, thread.token[0]
            try:
                self._join(stream)
            finally:
                self._entered.remove(stream)
                thread.owner = None

    @contextlib.contextmanager
    def outside_streams(self) -> Iterator[None]:
        stream, owner = self.thread.stream, self.thread.owner
        self.leave()
        try:
            yield
        finally:
            if stream:
                self.enter(stream, owner)

    def fence(self) -> None:
        """Makes the later work of every stream that is entered from now on, and of this thread's, wait for all work."""
        if self._gate:  # streams are in use
            with self.outside_streams():
                self._join_all()
                self.position += 1

    def _follow_main(self, stream: StreamState) -> None:
        """The event is kept while the main stream only waits, or each stream would wait for the one before it."""
        with self._ordering:
            if not self._gate or self._gate[0] != self.position - self._joins:
                self._gate = self.position - self._joins, (self._observer or self.main).mark(False)
            if stream.gate is not (event := self._gate[1]):
                stream.backend.wait_for(event)
                stream.gate = event
                stream.position += 1

    def _join(self, stream: StreamState) -> None:
        with self._ordering:
            if (position := stream.position) != stream.joined:
                self.main.wait_for(stream.backend.mark(False))
                self.position, self._joins = self.position + 1, self._joins + 1
                stream.joined = position

    def _join_all(self) -> None:
        for stream in self._entered.copy():
            self._join(stream)

    @contextlib.contextmanager
    def observed_by(self, observer: LaunchObserver) -> Iterator[None]:
        thread, token = self.thread, self.thread.token
        self._observer, thread.observer, thread.token = observer, observer, None
        try:
            yield
        finally:
            self._observer, thread.observer, thread.token = None, None, token

    def fill(self, target: Any, offset: int, nbytes: int, word: int) -> None:
        self.move(functools.partial(self.backend.fill, target, offset, nbytes, word), nbytes)

    def copy(self, target: Any, offset: int, source: Any, nbytes: int, start: int = 0) -> None:
        self.move(functools.partial(self.backend.copy, target, offset, source, nbytes, start), 2 * nbytes)

    def move(self, submit: Callable[[], None], nbytes: int) -> None:
        """Queues work that reads and writes `nbytes` of the device's memory in all."""
        if observer := self._observer:
            observer.move(submit, nbytes)
        else:
            submit()

    def transfer(self, copy: Callable[..., object], handle: Any, host: Bytes, *offset: int) -> None:
        """`copy` is the back end's upload or download, for a buffer or for an image."""
        if observer := self._observer:
            observer.transfer(functools.partial(copy, handle, host, *offset), host.nbytes)
        else:
            copy(handle, host, *offset)

    def start_transfer(self, copy: Callable[..., object], handle: Any, host: Bytes, offset: int) -> None:
        """Queues a buffer's upload or download, and keeps `host` alive until it has ended."""
        if self._observer:
            return self.transfer(copy, handle, host, offset)
        loan = host, copy(handle, host, offset, False)
        self.submitted()
        return self.outlast(loan)

    def order(self, first: int, then: int) -> None:
        """Makes later work on the stream `then` wait for what is now queued on `first`."""
        sharing = self.backend.sharing
        assert sharing
        if observer := self._observer:
            observer.order(functools.partial(sharing.order, first, then))
        else:
            sharing.order(first, then)

    def mark(self, timed: bool) -> Marker:
        """In this thread's stream."""
        if stream := self.thread.stream:
            return Marker(stream.backend.mark(timed), self, timed, lambda: None)
        self._join_all()
        position = self.position
        return Marker((self._observer or self.main).mark(timed), self, timed, lambda: self._reached(position))

    def wait(self) -> None:
        """For the work of all streams."""
        if self.thread.stream:
            with self.outside_streams():
                return self.wait()
        if self.prints and sys.stdout:
            sys.stdout.flush()
        self.mark(timed=False).wait()
        if self.prints:
            self.backend.finish()
            ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)  # drivers print through C
        return None

    def drain(self) -> None:
        """Waits for this thread's stream. It costs nothing where the main stream is known to be empty."""
        if self.thread.stream:
            self.mark(timed=False).wait()
        elif not self._is_idle() or self.prints:
            self.wait()

    def _is_idle(self) -> bool:
        return self._finished == self.position and all(each.position == each.joined for each in self._entered.copy())

    def keep(self, owner: object, resource: Resource, nbytes: int = 0) -> Any:
        """Returns the handle of `resource`, and releases it some time after `owner` is collected."""
        weakref.finalize(owner, self.discard, resource, nbytes).atexit = False
        return resource.handle

    def discard(self, resource: Resource, nbytes: int) -> None:
        self._garbage.append((resource, nbytes))
        self._reached(self._finished)

    def outlast(self, loan: object) -> None:
        """Keeps another library's object alive until the work that is now queued has ended."""
        self._join_all()
        self._loans.append((self.position, loan))
        self._reached(self._finished)
        self.memory.reap_soon()

    def has_garbage(self) -> bool:
        return bool(self._garbage or self._loans)

    def garbage_bytes(self) -> int:
        return sum(nbytes for _, nbytes in self._garbage.copy())

    def _reached(self, position: int) -> None:
        self._finished = max(self._finished, position)
        # A finaliser or another thread may empty these meanwhile, and a lost device has nothing left to free.
        with contextlib.suppress(IndexError):
            while self._loans and self._loans[0][0] <= self._finished:
                if (loan := self._loans.popleft())[0] > self._finished:
                    self._loans.appendleft(loan)
        while self._garbage and self._is_idle():
            with contextlib.suppress(IndexError, DeviceError):
                self._garbage.popleft()[0].release()
