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

    def transfer(self, copy: Callable[[], None], nbytes: int) -> None:
        """Copies to or from the host, before it returns."""

    def order(self, submit: Callable[[], None]) -> None:
        """Orders the queue against another library's stream, before it returns."""

    def mark(self, timed: bool) -> Event:
        """Queues an event after all earlier work."""


class _ThreadState(threading.local):
    recording: list[HeldLaunch] | None = None
    observer: LaunchObserver | None = None  # of this thread's launches and batches

    def __init__(self) -> None:
        self.token: object = object()  # the key of this thread's fast launches; None while it must take none


class Queue:
    """One open back end.

    Freeing a resource makes some drivers spin until the device is idle. So one that is dropped while work is in flight
    is kept as garbage until a wait finds the queue empty.
    """

    def __init__(self, backend: Backend, label: str) -> None:
        self.backend = backend
        self.label = label
        self.thread = _ThreadState()
        self._observer: LaunchObserver | None = None
        self.prints = False  # a program that calls printf has been built
        self.position = self._finished = 0  # counts of the work that was submitted, and of that known to have ended
        self._garbage: collections.deque[tuple[Resource, int]] = collections.deque()
        self._loans: collections.deque[tuple[int, object]] = collections.deque()
        self.memory = Memory(self)

    def refuse_while_recording(self, action: str) -> None:
        if self.thread.recording is not None:
            raise InputError(f"{action} cannot be recorded: only launches can, so move it out of record()")

    def submitted(self) -> None:
        """Call it after work is queued."""
        self.position += 1

    @contextlib.contextmanager
    def observed_by(self, observer: LaunchObserver) -> Iterator[None]:
        thread, token = self.thread, self.thread.token
        self._observer, thread.observer, thread.token = observer, observer, None
        try:
            yield
        finally:
            self._observer, thread.observer, thread.token = None, None, token

    def fill(self, target: Any, offset: int, nbytes: int, word: int) -> None:
        if observer := self._observer:
            observer.move(functools.partial(self.backend.fill, target, offset, nbytes, word), nbytes)
        else:
            self.backend.fill(target, offset, nbytes, word)

    def copy(self, target: Any, offset: int, source: Any, nbytes: int) -> None:
        if observer := self._observer:
            observer.move(functools.partial(self.backend.copy, target, offset, source, nbytes), 2 * nbytes)
        else:
            self.backend.copy(target, offset, source, nbytes)

    def transfer(self, copy: Callable[[Any, Bytes], None], handle: Any, host: Bytes) -> None:
        """`copy` is the back end's upload or download, for a buffer or for an image."""
        if observer := self._observer:
            observer.transfer(functools.partial(copy, handle, host), host.nbytes)
        else:
            copy(handle, host)

    def order(self, first: int, then: int) -> None:
        """Makes later work on the stream `then` wait for what is now queued on `first`."""
        sharing = self.backend.sharing
        assert sharing
        if observer := self._observer:
            observer.order(functools.partial(sharing.order, first, then))
        else:
            sharing.order(first, then)

    def mark(self, timed: bool) -> Marker:
        position = self.position
        event = (self._observer or self.backend).mark(timed)
        return Marker(event, self if timed else None, lambda: self._reached(position))

    def wait(self) -> None:
        if self.prints and sys.stdout:
            sys.stdout.flush()
        self.mark(timed=False).wait()
        if self.prints:
            self.backend.finish()
            ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)  # drivers print through C

    def drain(self) -> None:
        """Like `wait`, but costs nothing where the queue is known to be empty."""
        if self._finished != self.position or self.prints:
            self.wait()

    def keep(self, owner: object, resource: Resource, nbytes: int = 0) -> Any:
        """Returns the handle of `resource`, and releases it some time after `owner` is collected."""
        weakref.finalize(owner, self.discard, resource, nbytes).atexit = False
        return resource.handle

    def discard(self, resource: Resource, nbytes: int) -> None:
        self._garbage.append((resource, nbytes))
        self._reached(self._finished)

    def outlast(self, loan: object) -> None:
        """Keeps another library's object alive until the work that is now queued has ended."""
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
        while self._garbage and self._finished == self.position:
            with contextlib.suppress(IndexError, DeviceError):
                self._garbage.popleft()[0].release()
