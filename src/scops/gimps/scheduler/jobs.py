"""The jobs that workers run. Each takes one task on one device as far as storing its results in the journal."""

import abc
import contextlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from gmpy2 import mpz

from scops.base.errors import StorageError
from scops.base.job import JobContext
from scops.base.progress import Progress, Reporter
from scops.base.stop import Stop
from scops.base.worker import CALLER
from scops.gimps.compat import mfaktc, takeover
from scops.gimps.files import journal, result_index, result_lines, submission, task_files, tf_bans
from scops.gimps.files.journal import Claim, TaskOutcome
from scops.gimps.files.task_files import PATIENCE_SECONDS
from scops.gimps.files.tasks import Task
from scops.gimps.settings import Settings
from scops.mersenne.pm1 import search
from scops.mersenne.pm1.bounds import Bounds, best_bounds
from scops.mersenne.pm1.choice import FactoringChooser
from scops.mersenne.primality.cert import Cert
from scops.mersenne.primality.cofactor_power import CofactorPower
from scops.mersenne.primality.ll import LucasLehmer
from scops.mersenne.primality.prp import Prp
from scops.mersenne.primality.run import PrimalityExtras, PrimalityResult, run_test
from scops.mersenne.primality.runner import PrimalityMethod
from scops.mersenne.proof import points
from scops.mersenne.proof.storage import ResidueStorage
from scops.mersenne.tf.checkpoints import LevelStates
from scops.mersenne.tf.classes import LARGEST_BITS
from scops.mersenne.tf.request import TfRequest
from scops.mersenne.tf.search import TfExtras, TfResult, run_search
from scops.runtime.discovery import DeviceRequest
from scops.runtime.sensors import Sensors

_PROGRESS_SECONDS = _HEARTBEAT_SECONDS = 0.5
_WATTS_SECONDS = 5.0  # between readings, for which the work waits
_RETRY_SECONDS, _LATE_RETRY_SECONDS = 600.0, 86400.0  # before a task that was given up may get another try
_ENOUGH_SECONDS = 0.5  # levels that take less are reported together, as that costs more than they do
_MOST_BITS, _MOST_TESTS_SAVED = 128, 100  # the limits of the choice of bounds; a line may say anything

GcdCall = Callable[[], TaskOutcome]  # the end of a P-1 job, which needs no device. It survives pickling


@dataclass(frozen=True)
class TaskJob(abc.ABC):
    folder: Path
    claim: Claim
    settings: Settings
    device: str | None
    pci: str | None = field(default=None, kw_only=True)

    def run_in_worker(self) -> GcdCall | None:
        """Runs the job. The caller gets each notice as text, some of the progress, and None as a heartbeat."""
        CALLER.send(None)
        settings, stop = self.settings, _HeartbeatStop(CALLER.stop, CALLER.send)
        reporter = _RelayReporter(CALLER.send, Sensors(self.device or "", self.pci))
        return self._work(JobContext(reporter, stop, settings.save_every, settings.polite))

    @abc.abstractmethod
    def _work(self, context: JobContext) -> GcdCall | None: ...

    @property
    def _device_request(self) -> DeviceRequest:
        return DeviceRequest(self.device, self.settings.api)

    def _signed(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {**fields, "user": self.settings.user, "computer": self.settings.computer}


class _HeartbeatStop(Stop):
    """A stop that sends heartbeats: work that still checks it has not hung, even with no progress to report."""

    def __init__(self, stop: Stop, send: Callable[[object], None]) -> None:
        self._stop, self._send, self._due = stop, send, 0.0

    @property
    def status(self) -> int | None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + _HEARTBEAT_SECONDS
            self._send(None)
        return self._stop.status

    @status.setter
    def status(self, status: int | None) -> None:
        self._stop.status = status


class _RelayReporter(Reporter):
    def __init__(self, send: Callable[[object], None], sensors: Sensors) -> None:
        self._send, self._due, self._was_at_end = send, 0.0, False
        self._sensors, self._watts_due = sensors, time.monotonic() + _PROGRESS_SECONDS
        self._watts: float | None = None

    def notice(self, line: str) -> None:
        self._due = 0.0
        self._send(line)

    def progress(self, progress: Progress) -> None:
        """The end is always sent, as the work after it may be silent for longer."""
        is_at_end = progress.done == progress.total
        if (now := time.monotonic()) >= self._due or is_at_end != self._was_at_end:
            self._due, self._was_at_end = now + _PROGRESS_SECONDS, is_at_end
            if now >= self._watts_due:
                self._watts, self._watts_due = self._sensors.watts(), now + _WATTS_SECONDS
            self._send(replace(progress, watts=self._watts))


@dataclass(frozen=True)
class PrimalityJob(TaskJob):
    sharers: int = 1  # jobs that fill the disk at once
    iters: int | None = None  # where to stop short of the result
    testers: int = 1  # workers that take tests

    def extras(self, context: JobContext) -> PrimalityExtras:
        folder, task, settings = self.folder, self.claim.task, self.settings
        other_files = takeover.Takeover(folder, task.test, task.exponent, context, mirrored=bool(self.claim.number))
        limit = None if settings.residue_limit is None else int(settings.residue_limit * 1e9)
        return PrimalityExtras(
            storage=ResidueStorage(
                folder / settings.residue_dir if settings.residue_dir else None, limit, self.testers
            ),
            proof_power=points.chosen_power(settings.proof, task.exponent) if task.test == "prp" else 0,
            proof_folder=folder / (submission.HELD_PROOFS if settings.hold_proofs else submission.RELEASED_PROOFS),
            sharers=self.sharers,
            patience=PATIENCE_SECONDS,
            peer=None if task.test == "cert" or task.is_cofactor_power else other_files,
            checkpoint_name=task.checkpoint_name,
            chooser=partial(FactoringChooser, memory=None, slots=1) if task.is_cofactor_power else None,
            deliver=self.deliver,
        )

    def _work(self, context: JobContext) -> None:
        folder, task = self.folder, self.claim.task
        if task.pm1_first and self.iters is None:
            context.reporter.notice("the test is well under way, so the P-1 that its line asks for is left out")
        takeover.require_room(folder, task.exponent, "keeping checkpoints")
        method, api, extras = method_for(task, folder), self.settings.api, self.extras(context)
        run_test(method, task.exponent, self.device, api, self.iters, folder, context, extras=extras)

    def deliver(self, result: PrimalityResult, residue: mpz, words: int) -> None:
        fields = result_lines.of_test(self.claim.task, result, residue, words)
        journal.begin(self.folder, self.claim, TaskOutcome([self._signed(fields)]))


def method_for(task: Task, folder: Path) -> PrimalityMethod:
    if task.test == "cert":
        return Cert(task_files.read_cert(folder, task.exponent), task.squarings)
    if task.test == "ll":
        return LucasLehmer()
    return (CofactorPower if task.is_cofactor_power else Prp)(task.factors, task.residue_type, task.is_double_check)


class TfJob(TaskJob):
    """Its last message is its speed, as a number."""

    def run(self, context: JobContext, enough_seconds: float = math.inf, up_to: int = LARGEST_BITS) -> TfResult:
        folder, task = self.folder, self.claim.task
        high = min(task.high, up_to)
        request = TfRequest(task.exponent, task.low, high, stop_after_factor=self.settings.stop_after_factor)
        is_mirrored = mfaktc.is_its_folder(folder)
        peer = mfaktc.MfaktcFiles(folder, task.exponent, task.low, task.high, context.reporter, is_mirrored)
        banned, ban = tf_bans.banned(folder), partial(tf_bans.ban, folder)
        extras = TfExtras(PATIENCE_SECONDS, peer, enough_seconds, self._deliver, banned=banned, ban=ban)
        return run_search(request, self._device_request, folder, context, extras)

    def _work(self, context: JobContext) -> None:
        result = self.run(context, _ENOUGH_SECONDS)
        if result.api != "gmp":  # a fast card ends some lines before any report of progress
            CALLER.send(result.ghz_days_per_day)

    def _deliver(self, searched: LevelStates, has_stopped_at_factor: bool) -> None:
        exponent, results, reported = self.claim.task.exponent, [], set[int]()
        if any(prime.bit_length() != bits for bits, state in searched.items() for prime in state.factors):
            with contextlib.suppress(StorageError):  # better twice than never
                reported = result_index.current(self.folder).factors(exponent)
        for bits, state in searched.items():
            results.append(self._signed(result_lines.of_level(exponent, bits, state, reported)))
            reported |= state.factors
        journal.begin(self.folder, self.claim, TaskOutcome(results, has_stopped_at_factor))
        for state, result in zip(searched.values(), results, strict=True):
            tf_bans.note_result(self.folder, state.searched_by, result)


class Pm1Job(TaskJob):
    def _work(self, context: JobContext) -> GcdCall:
        exponent, bounds = self.claim.task.exponent, self.bounds()
        takeover.require_room(self.folder, exponent, "keeping checkpoints")
        context.reporter.notice(search.describe(exponent, bounds))
        memory = search.memory_bytes(self.settings.pm1_memory)
        known = self.claim.task.factors
        task = search.Pm1Task(
            exponent, bounds.b1, bounds.b2, self._b2_start, known, self._ends_at_factor, bounds.stakes
        )
        search.run_stages(task, self.folder, self._device_request, context, memory, PATIENCE_SECONDS)
        context.reporter.notice("the device is free, and the host takes the GCD")
        return partial(self._conclude, task)

    @property
    def _b2_start(self) -> int:
        return self.claim.task.pm1.b2_start if self.claim.task.pm1 else 0

    @property
    def _ends_at_factor(self) -> bool:
        """A line's own B2 is reached, unless all that matters is whether its test is needed."""
        task = self.claim.task
        return bool(task.before) or not (task.pm1 and task.pm1.b2)

    def is_answered_by(self, done: search.Pm1Task, result: search.Pm1Result) -> bool:
        """Whether a search that was begun without the line has found a factor, or gone as far as the line asks."""
        bounds = self.bounds()
        is_covered = (
            result.b1 >= bounds.b1 and result.b2 >= bounds.b2 and result.b2_start <= max(result.b1, self._b2_start)
        )
        is_alike = sorted(done.known_factors) == list(self.claim.task.factors)
        return is_alike and (is_covered or (bool(result.factors) and self._ends_at_factor))

    def _conclude(self, done: search.Pm1Task) -> TaskOutcome:
        return self.outcome(search.conclude(done, self.folder))

    def outcome(self, result: search.Pm1Result) -> TaskOutcome:
        task = self.claim.task
        fields = self._signed(result_lines.of_pm1(task, result))
        return TaskOutcome([fields], ends_line=bool(result.factors or not task.before))

    def bounds(self) -> Bounds:
        """The bounds, which depend on the line alone, so every run finds the same checkpoints."""
        exponent, asked = self.claim.task.exponent, self.claim.task.pm1
        assert asked
        bits = None if asked.bits is None else min(max(asked.bits, 0), _MOST_BITS)
        best = partial(best_bounds, exponent, bits, min(asked.saved, _MOST_TESTS_SAVED), asked.b1)
        bounds = best(asked.b2)
        return bounds if asked.b2 or bounds.b2 >= 2 * asked.b2_start else best(2 * asked.b2_start)


class GivenUp:
    """Tasks that were left in the queue, and why. With `retries` they are tried again, and soon if that `may_pass`."""

    def __init__(self, retries: bool) -> None:
        self._retries = retries
        self._reasons: dict[Task, tuple[str, float]] = {}  # and until when each holds

    def add(self, task: Task, reason: str, may_pass: bool) -> None:
        seconds = _RETRY_SECONDS if may_pass else _LATE_RETRY_SECONDS
        self._reasons[task] = reason, time.monotonic() + seconds if self._retries else math.inf

    @property
    def reasons(self) -> dict[Task, str]:
        return {task: reason for task in self._reasons if (reason := self.reason(task))}

    def reason(self, task: Task) -> str | None:
        reason, until = self._reasons.get(task, (None, math.inf))
        return reason if time.monotonic() < until else None
