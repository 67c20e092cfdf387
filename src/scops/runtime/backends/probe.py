"""Tries a driver in another process, because one that cannot drive its device may hang or end the process."""

from collections.abc import Callable, Mapping

from scops.base.store import Record
from scops.base.worker import call_isolated

_SECONDS = 120


def run_isolated(
    probe: Callable[..., None], *arguments: object, environment: Mapping[str, str] | None = None
) -> Record:
    """An empty record for the cache, if the call returns. Otherwise it raises an Error that says why not."""
    call_isolated(probe, *arguments, seconds=_SECONDS, environment=environment)
    return Record({})
