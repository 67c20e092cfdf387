"""Tries a driver in another process, because one that cannot drive its device may hang or end the process."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from scops.base.stop import Stop
from scops.base.store import Record
from scops.base.worker import Deadline, Worker

_SECONDS = 120


def run_isolated(
    probe: Callable[..., Mapping[str, Any] | None], *arguments: object, environment: Mapping[str, str] | None = None
) -> Record:
    """What the call returns, as a record for the cache. If it does not return, an Error says why."""
    with contextlib.closing(Worker(environment=environment)) as worker:
        worker.submit(probe, *arguments)
        return Record(worker.wait(Stop(), Deadline(_SECONDS)) or {})
