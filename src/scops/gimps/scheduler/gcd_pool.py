"""The GCDs that end P-1. They run in other processes, while the devices go on to other work."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import Error, StorageError
from scops.base.progress import Reporter
from scops.base.store import PassingError
from scops.base.worker import Deadline, Worker
from scops.gimps.files import journal
from scops.gimps.files.journal import Claim, TaskOutcome
from scops.gimps.files.tasks import Task
from scops.gimps.scheduler.jobs import GcdCall, GivenUp
from scops.mersenne.numbers import background

_MOST_FAILURES = 3


@dataclass
class _PendingGcd:
    claim: Claim
    gcd: GcdCall
    reporter: Reporter
    process: Worker | None = None
    deadline: Deadline | None = None


class GcdPool:
    """The GCDs that wait or run. The input of each stays in its checkpoint, so an abandoned one is done again."""

    def __init__(self, folder: Path, most_at_once: int, retries: bool) -> None:
        self._folder, self._most_at_once = folder, most_at_once
        self._pending: list[_PendingGcd] = []
        self._idle: list[Worker] = []
        self._failures: Counter[Task] = Counter()
        self.given_up = GivenUp(retries)

    @property
    def tasks(self) -> list[Task]:
        return [pending.claim.task for pending in self._pending]

    def add(self, claim: Claim, gcd: GcdCall, reporter: Reporter) -> None:
        self._pending.append(_PendingGcd(claim, gcd, reporter))

    def collect(self) -> dict[Task, TaskOutcome | None]:
        """Starts waiting GCDs, and stores and returns the outcomes of ended ones. None stands for a failure."""
        ended = {}
        for pending in self._pending[: self._most_at_once]:
            if pending.process is None:
                pending.process = self._idle.pop() if self._idle else Worker()
                task = pending.claim.task
                pending.deadline = Deadline(background.longest_seconds(task.exponent, (task.pm1 and task.pm1.b2) or 0))
                pending.process.submit(pending.gcd)
            elif pending.process.done(pending.deadline):
                self._pending.remove(pending)
                ended[pending.claim.task] = outcome = self._store(pending, pending.process)
                if outcome:
                    self._idle.append(pending.process)
                else:
                    pending.process.close()
        return ended

    def abandon(self) -> None:
        for process in filter(None, (*self._idle, *(pending.process for pending in self._pending))):
            process.close()
        self._idle, self._pending = [], []

    def _store(self, pending: _PendingGcd, process: Worker) -> TaskOutcome | None:
        task = pending.claim.task
        try:
            outcome: TaskOutcome = process.result()
            journal.begin(self._folder, pending.claim, outcome)
        except Error as error:
            self._failures[task] += 1
            is_lasting = isinstance(error, StorageError) and not isinstance(error, PassingError)
            if is_lasting or self._failures[task] >= _MOST_FAILURES:
                self.given_up.add(task, str(error), may_pass=isinstance(error, StorageError))
                pending.reporter.notice(f"left in the queue: {error}")
            else:
                pending.reporter.notice(f"the GCD failed: {error}. P-1 goes on from its checkpoint")
            return None
        return outcome
