"""Allocates a queue's buffers, pools them, and gives them back to the driver."""

import contextlib
import gc
import weakref
from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from scops.base.errors import DeviceError, OutOfMemory
from scops.runtime.backends.protocol import Backend, Resource
from scops.runtime.marker import Marker, sleep_until
from scops.runtime.memory.pool import Buffer, Pool
from scops.runtime.memory.reaper import reaper

IDLE_SECONDS = 1.0  # after which a pooled buffer goes back to the driver
_POOLED_SHARE = 8  # a pool holds at most one part in so many of the device's memory
_MOST_GARBAGE_BYTES = 256 << 20

_Result = TypeVar("_Result")
_everywhere: "weakref.WeakSet[Memory]" = weakref.WeakSet()


class _OwningQueue(Protocol):
    """What the allocator needs of the `Queue` that holds it."""

    label: str

    @property
    def backend(self) -> Backend: ...
    def fence(self) -> None: ...
    def wait(self) -> None: ...
    def mark(self, timed: bool) -> Marker: ...
    def discard(self, resource: Resource, nbytes: int) -> None: ...
    def has_garbage(self) -> bool: ...
    def garbage_bytes(self) -> int: ...


class Memory:
    def __init__(self, queue: _OwningQueue) -> None:
        self._queue = queue
        self._pool = Pool()
        self._held = 0  # bytes that the driver has not had back
        self._is_full = False  # the driver refused the last allocation, so it needs whatever is dropped
        self._reaper, self._is_scheduled = reaper(), False
        self._marker: Marker | None = None
        _everywhere.add(self)

    def allocate(self, nbytes: int) -> Buffer:
        """Returns once the memory is there."""
        if pooled := self._pool.take(nbytes):
            self._queue.fence()  # its last work may be in another stream
            return pooled
        if self._queue.garbage_bytes() > _MOST_GARBAGE_BYTES:
            self._queue.wait()
        return Buffer(self.insist(lambda: self._allocate(nbytes)), nbytes)

    def insist(self, allocate: Callable[[], _Result]) -> _Result:
        """Tries again, if need be, with all that can be freed given back. Another API's pool may be on this card."""
        with contextlib.suppress(OutOfMemory):
            return allocate()
        gc.collect()
        self.trim()
        empty_pools()
        return allocate()

    def recycle(self, buffer: Buffer) -> None:
        capacity = 0 if self._is_full else self._queue.backend.limits.memory // _POOLED_SHARE
        self._discard(self._pool.put(buffer, capacity))
        if self._pool:
            self.reap_soon()

    def free(self, buffer: Buffer, first: Callable[[], object] = lambda: None) -> None:
        """Gives a buffer to the driver when the queue is next empty, after calling `first`."""

        def release() -> None:
            self._held -= buffer.nbytes
            first()
            buffer.resource.release()

        self._queue.discard(Resource(buffer.resource.handle, release), buffer.nbytes)

    def trim(self) -> None:
        self._empty_pool()
        self._queue.wait()

    def abandon_pool(self) -> None:
        """Drops the pool in a forked process, which has the pool's lock but not the thread that may hold it."""
        self._pool = Pool()

    def reap_soon(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            self._reaper.add(self._reap)

    def _allocate(self, nbytes: int) -> Resource:
        # Drivers that page to the host, and those for CPUs, would promise more than there is.
        backend = self._queue.backend
        refusal = f"{self._queue.label} has no room for an array of {_mib(nbytes)}"
        if nbytes > backend.limits.largest_array:
            raise OutOfMemory(f"{refusal}: the largest that it allows is {_mib(backend.limits.largest_array)}")
        if self._held + nbytes <= backend.limits.memory:
            with contextlib.suppress(OutOfMemory):
                resource, first_use = backend.allocate(nbytes)
                self._held += nbytes
                try:
                    if first_use:
                        sleep_until(first_use.done)
                except BaseException:  # such as Ctrl-C: the wait lasts as long as all earlier work
                    self.free(Buffer(resource, nbytes))
                    raise
                self._is_full = False
                return resource
        self._is_full = True
        raise OutOfMemory(
            f"{refusal}: scops holds {_mib(self._held)} of its {_mib(backend.limits.memory)}; "
            "free some arrays, or close other programs that use it"
        )

    def _empty_pool(self) -> None:
        with self._reaper.working:  # or it might still be freeing what it has taken out
            self._expire(0)

    def _expire(self, seconds: float) -> None:
        self._discard(self._pool.expire(seconds))

    def _discard(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            self.free(buffer)

    def _reap(self) -> None:
        """Frees what has lain unused, though the program may never wait for the device again."""
        self._is_scheduled = False
        with contextlib.suppress(DeviceError):  # the program's own next wait reports it
            self._expire(IDLE_SECONDS)
            if self._marker and self._marker.done():
                self._marker.wait()
                self._marker = None
            if self._queue.has_garbage() and not self._marker:
                self._marker = self._queue.mark(timed=False)
            if self._pool or self._marker:
                self.reap_soon()


def empty_pools() -> None:
    """Empties every device's pool: at once if the device is idle, and otherwise at its next wait."""
    for memory in list(_everywhere):
        memory._empty_pool()


def _mib(nbytes: int) -> str:
    return f"{nbytes / 2**20:,.0f} MiB"
