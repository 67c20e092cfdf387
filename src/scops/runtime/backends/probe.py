"""Tries a driver in another process, because one that cannot drive its device may hang or end the process."""

import contextlib
from collections.abc import Callable, Mapping

from scops.base.stop import Stop
from scops.base.store import Record
from scops.base.worker import Deadline, Worker

_SECONDS = 120


def run_isolated(
    probe: Callable[..., None], *arguments: object, environment: Mapping[str, str] | None = None
) -> Record:
    """An empty record for the cache, if the call returns. Otherwise it raises an Error that says why not."""
    with contextlib.closing(Worker(environment=environment)) as worker:
        worker.submit(probe, *arguments)
        worker.wait(Stop(), Deadline(_SECONDS))
    return Record({})
