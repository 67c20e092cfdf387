"""Tries a driver in another process, because one that cannot drive its device may hang or end the process."""

from collections.abc import Callable, Mapping
from typing import Any

from scops.base.store import Record
from scops.base.worker import call_isolated

_SECONDS = 120


def run_isolated(
    probe: Callable[..., Mapping[str, Any] | None], *arguments: object, environment: Mapping[str, str] | None = None
) -> Record:
    """What the call returns, as a record for the cache. If it does not return, an Error says why."""
    return Record(call_isolated(probe, *arguments, seconds=_SECONDS, environment=environment) or {})
