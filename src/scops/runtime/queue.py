"""The state that every back end needs around it: what is being recorded, and when a resource may go."""

import collections
import contextlib
import ctypes
import sys
import threading
import weakref
from typing import Any

from scops.base.errors import DeviceError, InputError
from scops.runtime.backends.protocol import Backend, Launch, Resource
from scops.runtime.marker import Marker
from scops.runtime.memory.allocator import Memory


class _ThreadState(threading.local):
    recording: list[tuple[Launch, tuple[object, ...]]] | None = None  # each launch, with the objects it needs alive
    witness: Any = None  # takes over this thread's launches and batches, while bench/trace.py follows a step

    def __init__(self) -> None:
        self.token: object = object()  # stands for this thread, and is None while it records


class Queue:
    """One open back end.

    Freeing a resource makes some drivers spin until the device is idle. So one that is dropped while work is in flight
    is kept as garbage until a wait finds the queue empty.
    """

    def __init__(self, backend: Backend, label: str) -> None:
        self.backend = backend
        self.label = label
        self.thread = _ThreadState()
        self.prints = False  # a program that calls printf has been built
        self.position = self._finished = 0  # counts of the work that was submitted, and of that known to have ended
        self._garbage: collections.deque[tuple[Resource, int]] = collections.deque()
        self._loans: collections.deque[tuple[int, object]] = collections.deque()
        self.memory = Memory(self)

    def refuse_while_recording(self, action: str) -> None:
        if self.thread.recording is not None:
            raise InputError(f"{action} cannot be recorded: only launches can, so move it out of record()")

    def submitted(self) -> None:
        """To be called after work is queued."""
        self.position += 1

    def mark(self, timed: bool) -> Marker:
        position = self.position
        return Marker(self.backend.mark(timed), self if timed else None, lambda: self._reached(position))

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
        self.memory.sweep_soon()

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
