"""Buffers that arrays have given up, kept for the next arrays.

A queue runs in order, so a buffer may be handed out at once: the new array's work follows the old one's.
"""

import threading
import time
from typing import NamedTuple

from scops.runtime.backends.protocol import Resource

_MOST_BUFFERS = 1024
_MOST_WASTE = 1.125


class Buffer(NamedTuple):
    resource: Resource
    nbytes: int


class Pool:
    """What it turns out is for the caller to release."""

    def __init__(self) -> None:
        self._nbytes = 0
        self._by_age: dict[int, tuple[Buffer, float]] = {}  # by the buffer's id, with when it came
        self._by_size: dict[int, dict[int, Buffer]] = {}
        self._arrivals: list[Buffer] = []
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._by_age or self._arrivals)

    def take(self, nbytes: int) -> Buffer | None:
        with self._lock:
            self._shelve()
            if nbytes not in self._by_size:
                nbytes = min((size for size in self._by_size if nbytes < size <= nbytes * _MOST_WASTE), default=0)
            return self._remove(next(reversed(self._by_size[nbytes]))) if nbytes else None

    def put(self, buffer: Buffer, capacity: int) -> list[Buffer]:
        """Returns those that do not fit in `capacity` bytes. A finaliser may call this, even inside another method."""
        if buffer.nbytes > capacity or not buffer.resource.reusable:
            return [buffer]
        self._arrivals.append(buffer)
        if not self._lock.acquire(blocking=False):
            return []
        try:
            self._shelve()
            surplus = []
            while self._nbytes > capacity or len(self._by_age) > _MOST_BUFFERS:
                surplus.append(self._remove(next(iter(self._by_age))))
            return surplus
        finally:
            self._lock.release()

    def expire(self, seconds: float) -> list[Buffer]:
        """Turns out those that have lain unused for so long."""
        with self._lock:
            self._shelve()
            latest = time.monotonic() - seconds
            return [self._remove(key) for key, (_, arrival) in list(self._by_age.items()) if arrival <= latest]

    def _shelve(self) -> None:
        while self._arrivals:
            buffer = self._arrivals.pop()
            self._by_age[id(buffer)] = buffer, time.monotonic()
            self._by_size.setdefault(buffer.nbytes, {})[id(buffer)] = buffer
            self._nbytes += buffer.nbytes

    def _remove(self, key: int) -> Buffer:
        buffer, _ = self._by_age.pop(key)
        del self._by_size[buffer.nbytes][key]
        if not self._by_size[buffer.nbytes]:
            del self._by_size[buffer.nbytes]
        self._nbytes -= buffer.nbytes
        return buffer
