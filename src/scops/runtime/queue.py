"""The state that every back end needs around it: what is being recorded, and when a resource may go."""

import collections
import contextlib
import gc
import threading
import weakref
from typing import Any

from scops.base.errors import DeviceError, InputError, OutOfMemory
from scops.runtime.backends.protocol import Backend, Launch, Resource
from scops.runtime.marker import Marker, sleep_until

_MOST_GARBAGE_BYTES = 256 << 20


class _ThreadState(threading.local):
    recording: list[tuple[Launch, object]] | None = None  # each launch, with the objects that it needs alive


class Queue:
    """One open back end.

    Freeing a resource makes some drivers spin until the device is idle. So one that is dropped while work is in flight
    is kept as garbage until a wait finds the queue empty.
    """

    def __init__(self, backend: Backend, label: str) -> None:
        self.backend = backend
        self.label = label
        self.thread = _ThreadState()
        self._submitted = self._finished = 0
        self._garbage: collections.deque[tuple[Resource, int]] = collections.deque()
        self._sizes: dict[int, int] = {}  # of the buffers not yet released, by their resource's id

    def refuse_while_recording(self, action: str) -> None:
        if self.thread.recording is not None:
            raise InputError(f"{action} cannot be recorded: only launches can, so move it out of record()")

    def submitted(self) -> None:
        """To be called after work is queued."""
        self._submitted += 1

    def launch(self, launch: Launch, owners: object) -> None:
        if (recording := self.thread.recording) is not None:
            recording.append((launch, owners))
        else:
            self.backend.prepare(launch)(*launch.values)
            self.submitted()

    def mark(self, timed: bool) -> Marker:
        position = self._submitted
        return Marker(self.backend.mark(timed), self if timed else None, lambda: self._reached(position))

    def wait(self) -> None:
        self.mark(timed=False).wait()

    def allocate(self, owner: object, nbytes: int) -> Any:
        """The handle of a buffer that lives as long as `owner`."""
        if sum(size for _, size in self._garbage.copy()) > _MOST_GARBAGE_BYTES:
            self.wait()
        try:
            buffer = self._allocate(nbytes)
        except OutOfMemory:
            gc.collect()
            self.wait()
            buffer = self._allocate(nbytes)
        self._sizes[id(buffer)] = nbytes
        return self.keep(owner, buffer, nbytes)

    def keep(self, owner: object, resource: Resource, nbytes: int = 0) -> Any:
        """Returns the handle of `resource`, and releases it some time after `owner` is collected."""
        weakref.finalize(owner, self._discard, resource, nbytes).atexit = False
        return resource.handle

    def _allocate(self, nbytes: int) -> Resource:
        # Drivers that page to the host, and those for CPUs, would promise more than there is.
        limits, used = self.backend.limits, sum(self._sizes.copy().values())
        refusal = f"{self.label} has no room for an array of {_mib(nbytes)}"
        if nbytes > limits.largest_array:
            raise OutOfMemory(f"{refusal}: the largest that it allows is {_mib(limits.largest_array)}")
        if used + nbytes <= limits.memory:
            with contextlib.suppress(OutOfMemory):
                buffer, first_use = self.backend.allocate(nbytes)
                if first_use:
                    sleep_until(first_use.done)
                return buffer
        raise OutOfMemory(
            f"{refusal}: scops holds {_mib(used)} of its {_mib(limits.memory)}; "
            "free some arrays, or close other programs that use it"
        )

    def _discard(self, resource: Resource, nbytes: int) -> None:
        self._garbage.append((resource, nbytes))
        self._reached(self._finished)

    def _reached(self, position: int) -> None:
        self._finished = max(self._finished, position)
        # A finaliser or another thread may empty the garbage meanwhile, and a lost device has nothing left to free.
        while self._garbage and self._finished == self._submitted:
            with contextlib.suppress(IndexError, DeviceError):
                resource, _ = self._garbage.popleft()
                self._sizes.pop(id(resource), None)
                resource.release()


def _mib(nbytes: int) -> str:
    return f"{nbytes / 2**20:,.0f} MiB"
