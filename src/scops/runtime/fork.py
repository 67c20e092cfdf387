"""Refuses a forked process the use of its parent's drivers, whose threads a fork does not copy: it would hang."""

import os
import sys
import weakref
from typing import Any, cast

from scops.base.errors import DeviceError
from scops.runtime.backends.protocol import Backend
from scops.runtime.queue import Queue

_REFUSAL = (
    "this process was forked after scops had loaded the drivers, which do not survive a fork. "
    'Start it with multiprocessing.get_context("spawn")'
)

_owner: int | None = None  # the process that loaded the drivers
_queues: "weakref.WeakSet[Queue]" = weakref.WeakSet()


def claim_drivers() -> None:
    """Call it before loading or using a driver, and before taking a lock for that. Raises DeviceError."""
    global _owner
    _owner = _owner or os.getpid()
    if _owner != os.getpid():
        raise DeviceError(_REFUSAL)


def close_in_children(queue: Queue) -> None:
    """Closes the queue after a fork, so that inherited arrays and kernels raise the same error."""
    _queues.add(queue)


class _InheritedBackend:
    def __init__(self, backend: Backend) -> None:
        self.limits = backend.limits
        self._backend = backend  # collecting it would call the driver

    def __getattr__(self, name: str) -> Any:
        raise DeviceError(_REFUSAL)


def _close_queues() -> None:
    for queue in _queues:
        queue.main, queue.thread.stream = cast(Backend, _InheritedBackend(queue.main)), None
        queue.submitted()  # a queue that is never known to be empty frees nothing
        queue.memory.abandon_pool()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_queues)
