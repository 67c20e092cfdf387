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
    """What it turns out is for the caller to release.

    Ctrl-C can end any method midway. So the lock is only ever taken by `with`, and `_by_age` alone says what is here.
    """

    def __init__(self) -> None:
        self._nbytes = 0
        self._by_age: dict[int, tuple[Buffer, float]] = {}  # by the buffer's id, with when it came
        self._by_size: dict[int, dict[int, Buffer]] = {}
        self._arrivals: list[Buffer] = []
        self._lock = threading.Lock()
        self._is_changing = False  # if it stays set, `_by_size` and `_nbytes` may be wrong

    def __bool__(self) -> bool:
        return bool(self._by_age or self._arrivals)

    def take(self, nbytes: int) -> Buffer | None:
        with self._lock:
            self._begin()
            if nbytes not in self._by_size:
                nbytes = min((size for size in self._by_size if nbytes < size <= nbytes * _MOST_WASTE), default=0)
            found = self._remove(next(reversed(self._by_size[nbytes]))) if nbytes else None
            self._is_changing = False
            return found

    def put(self, buffer: Buffer, capacity: int) -> list[Buffer]:
        """Returns those that do not fit in `capacity` bytes. A finaliser may call this, even inside another method."""
        if buffer.nbytes > capacity or not buffer.resource.reusable:
            return [buffer]
        self._arrivals.append(buffer)
        if self._lock.locked():
            return []
        with self._lock:
            self._begin()
            surplus = []
            while self._nbytes > capacity or len(self._by_age) > _MOST_BUFFERS:
                surplus.append(self._remove(next(iter(self._by_age))))
            self._is_changing = False
            return surplus

    def expire(self, seconds: float) -> list[Buffer]:
        """Turns out those that have lain unused for so long."""
        with self._lock:
            self._begin()
            latest = time.monotonic() - seconds
            old = [self._remove(key) for key, (_, arrival) in list(self._by_age.items()) if arrival <= latest]
            self._is_changing = False
            return old

    def _begin(self) -> None:
        """Repairs what an interrupted change has left, and takes in the arrivals."""
        if self._is_changing:
            self._by_size, self._nbytes = {}, 0
            for buffer, _ in self._by_age.values():
                self._index(buffer)
        self._is_changing = True
        while self._arrivals:
            buffer = self._arrivals.pop()
            self._by_age[id(buffer)] = buffer, time.monotonic()
            self._index(buffer)

    def _index(self, buffer: Buffer) -> None:
        self._by_size.setdefault(buffer.nbytes, {})[id(buffer)] = buffer
        self._nbytes += buffer.nbytes

    def _remove(self, key: int) -> Buffer:
        buffer, _ = self._by_age.pop(key)
        del self._by_size[buffer.nbytes][key]
        if not self._by_size[buffer.nbytes]:
            del self._by_size[buffer.nbytes]
        self._nbytes -= buffer.nbytes
        return buffer
