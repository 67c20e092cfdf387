"""Tasks that were left in the queue, and why."""

import math
import time

from scops.gimps.files.tasks import Task

_RETRY_SECONDS = 600.0


class GivenUp:
    """With `retries`, a task that lacked memory or disk gets another try after a while."""

    def __init__(self, retries: bool) -> None:
        self._retries = retries
        self._reasons: dict[Task, tuple[str, float]] = {}  # and until when each holds

    def add(self, task: Task, reason: str, may_pass: bool) -> None:
        self._reasons[task] = reason, time.monotonic() + _RETRY_SECONDS if may_pass and self._retries else math.inf

    def reason(self, task: Task) -> str | None:
        reason, until = self._reasons.get(task, (None, math.inf))
        return reason if time.monotonic() < until else None
