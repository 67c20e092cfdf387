"""One task outside the queue: `prp`, `ll`, `tf` and `pm1` as functions, as commands, and as other clients' flags.

The task's folder may hold a queue. It then shares the queue's checkpoints, so it reports the work that a line asks for
and keeps the checkpoints that a line still needs. The folder is not held meanwhile, so `scops work` can run beside it.
"""

import contextlib
import itertools
import operator
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import gmpy2
from gmpy2 import mpz

from scops.base import store
from scops.base.errors import InputError, StorageError
from scops.base.job import JobContext
from scops.base.locks import Taken
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.gimps.compat import config, mfaktc, takeover
from scops.gimps.compat.takeover import Takeover
from scops.gimps.files import journal, submission, tasks, tf_bans, worktodo
from scops.gimps.files.drop_boxes import DropBoxes
from scops.gimps.files.journal import Claim
from scops.gimps.files.task_files import PATIENCE_SECONDS
from scops.gimps.files.tasks import Pm1, Task
from scops.gimps.files.worktodo import WorkFile
from scops.gimps.lck import Locked
from scops.gimps.scheduler import session
from scops.gimps.scheduler.jobs import Pm1Job, PrimalityJob, TfJob, method_for
from scops.gimps.scheduler.queue import WorkQueue
from scops.gimps.settings import Settings
from scops.mersenne.pm1 import search as pm1_search
from scops.mersenne.pm1.bounds import best_bounds
from scops.mersenne.primality import new_primes
from scops.mersenne.primality import run as primality
from scops.mersenne.primality.checkpoints import Checkpoints
from scops.mersenne.primality.run import PrimalityResult
from scops.mersenne.proof import points
from scops.mersenne.tf import search as tf_search
from scops.mersenne.tf.audit import Unreliable
from scops.mersenne.tf.classes import Level
from scops.mersenne.tf.request import TfRequest
from scops.mersenne.tf.search import TfResult
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest, Which

Folder = str | os.PathLike[str] | None

# Work of this size ends in a result line even if no work file asks for it: a test's exponent, P-1's exponent times B1,
# and the GHz-days of trial factoring.
_LEAST_REPORTED, _LEAST_REPORTED_PM1, _LEAST_REPORTED_TF = 100_000, 10**10, 1.0
_LEAST_SAVED = 10_000_000  # from this exponent on, a test in Python keeps its files even if the call names no folder
_JOURNAL_SECONDS, _POLL_SECONDS = 5.0, 0.05  # a scops that holds the folder reads the journal every second


@dataclass(frozen=True)
class Reporting:
    """When and how a run writes a result line. By default it does for long work, and for work that a line asks for."""

    given: Mapping[str, object] = field(default_factory=dict)  # the settings on the command line
    always: bool = False  # as PRPLL and mfaktc do, however short the work

    @property
    def patience(self) -> float:
        """The seconds to wait for the task's files. Other clients' flags wait as the queue does."""
        return PATIENCE_SECONDS if self.always else 0

    def settings(self, folder: Path) -> Settings:
        """The folder's settings. A `config.txt` may be any program's, unless there is a work file beside it."""
        with_prpll = self.always or bool(worktodo.numbers(folder))
        return config.load_settings(folder, self.given, lambda remark: None, with_prpll)


_USUAL_REPORTING = Reporting()


def prp(
    exponent: int, device: Device | Which = None, *, iters: int | None = None, dir: Folder = None
) -> PrimalityResult:
    """Tests whether 2^exponent - 1 is a probable prime, or stops after `iters` squarings.

    `dir` keeps the checkpoints, the proof and the result line. For a whole test of an exponent over ten million, it is
    the current folder by default.
    """
    return _test("prp", exponent, device, iters, dir)


def ll(
    exponent: int, device: Device | Which = None, *, iters: int | None = None, dir: Folder = None
) -> PrimalityResult:
    """Tests whether 2^exponent - 1 is prime, or stops after `iters` steps. `dir` is as for `prp`."""
    return _test("ll", exponent, device, iters, dir)


def trial_factor(
    exponent: int,
    low: int,
    high: int,
    device: Device | Which = None,
    *,
    only_class: int | None = None,
    stop_after_factor: str = "never",
    dir: Folder = None,
) -> TfResult:
    """Finds the prime factors of 2^exponent - 1 between 2^low and 2^high. `dir` keeps checkpoints.

    `only_class` narrows the search to the factors 2kp + 1 with that k mod 4620. `stop_after_factor` may be "level" or
    "class", to end with the bit level or the class that has the first.
    """
    request = TfRequest(exponent, low, high, only_class, stop_after_factor)
    return run_tf(request, DeviceRequest(device), None if dir is None else Path(dir), JobContext())


def pm1(
    exponent: int,
    b1: int | None = None,
    b2: int | None = None,
    device: Device | Which = None,
    *,
    dir: Folder = None,
    memory: float | None = None,
    known_factors: Iterable[int] = (),
) -> pm1_search.Pm1Result:
    """Looks for factors of 2^exponent - 1 by the P-1 method. A bound that is left out is chosen.

    A given `b2` is always reached; a chosen one only if stage 1 finds nothing.
    `dir` keeps checkpoints, and `memory` is the most to take on the device, in GB.
    """
    bounds, known = best_bounds(exponent, None, 1, b1, b2), _integers(known_factors)
    task = pm1_search.Pm1Task(int(exponent), bounds.b1, bounds.b2, 0, known, b2 is None, bounds.stakes)
    folder = None if dir is None else Path(dir)
    return run_pm1(task, DeviceRequest(device), folder, JobContext(), pm1_search.memory_bytes(memory))


def run_flags(
    folder: Path, task: Task | None, more: int | None, given: Mapping[str, object], reporter: Reporter, stop: Stop
) -> PrimalityResult | TfResult:
    """Runs PRPLL's -prp, -ll and -iters, or mfaktc's -tf, under the folder's settings and the `given` ones.

    Without a task, it takes the queue's first test. `more` is a number of iterations beyond the newest checkpoint.
    """
    settings = config.load_settings(folder, given, reporter.notice)
    if more is not None and more < 1:
        raise InputError(f"the number of iterations must be 1 or more, not {more}")
    if len(settings.device) > 1:
        raise InputError(f"one test runs on one device, not on {len(settings.device)}")
    worktodo.require_folder(folder)
    with session.holding(folder):
        queue = _settled_queue(folder, reporter)
        task = task or _first_test(folder, queue)
    tasks.check(task)
    context, reporting = JobContext(reporter, stop, settings.save_every, settings.polite), Reporting(given, always=True)
    device_request = DeviceRequest(next(iter(settings.device), None), settings.api)
    if task.test == "tf":
        request = TfRequest(task.exponent, task.low, task.high, stop_after_factor=settings.stop_after_factor)
        return run_tf(request, device_request, folder, context, reporting)
    takeover.require_room(folder, task.exponent, "keeping checkpoints")
    iters = None if more is None else more + takeover.newest_iteration(folder, task.checkpoint_name, task.exponent)
    power = points.chosen_power(settings.proof, task.exponent) if task.test == "prp" else 0
    return run_test(task, device_request, iters, folder, context, power, reporting)


def run_test(
    task: Task,
    device_request: DeviceRequest,
    iters: int | None,
    folder: Path | None,
    context: JobContext,
    proof_power: int | None = None,
    reporting: Reporting = _USUAL_REPORTING,
) -> PrimalityResult:
    """Runs a PRP or a Lucas-Lehmer test to its end, or to iteration `iters`."""
    primality.check_request(task.exponent, iters, odd_composite=bool(task.factors))
    queued = [] if folder is None else _queued(folder, task, context)
    if any(claim.task.work == task.work and claim.task.is_double_check for claim in queued):
        task = replace(task, is_double_check=True)
    method = method_for(task, folder or Path())
    device, api, plan = device_request.device, device_request.api, device_request.plan
    run = partial(primality.run_test, method, task.exponent, device, api, iters, folder, context, plan)
    if folder is None:
        return run()
    is_asked = reporting.always or any(claim.task.work == task.work for claim in queued)
    is_testable = bool(gmpy2.is_prime(task.exponent))
    is_reported = is_asked or (is_testable and not queued and task.exponent >= _LEAST_REPORTED)
    if is_reported:
        job = PrimalityJob(folder, _claim(folder, task, queued), reporting.settings(folder), None)
        deliver = partial(_deliver_test, job, context)
        extras = replace(job.extras(context), patience=reporting.patience, deliver=deliver)
        if proof_power is None and task.test == "prp":
            proof_power = job.settings.proof
    else:  # a line for the cofactor, or for another residue type, has the same squarings
        other_files = Takeover(folder, task.test, task.exponent, context, mirrored=False)
        extras = primality.PrimalityExtras(peer=other_files, keeps_files=bool(queued))
    usual = points.chosen_power(None, task.exponent) if task.test == "prp" and is_testable else 0
    result = run(replace(extras, proof_power=proof_power, usual_power=usual))
    if result.is_prime is not None and is_reported:
        _write_results(folder, context.reporter)
    elif result.is_prime is not None and queued:
        context.reporter.notice("the checkpoints are kept for the queued test of the cofactor or another residue type")
    return result


def run_tf(
    request: TfRequest,
    device_request: DeviceRequest,
    folder: Path | None,
    context: JobContext,
    reporting: Reporting = _USUAL_REPORTING,
) -> TfResult:
    """All levels are reported at the end, as there may be no line to tell a second run which have been."""
    if folder is None or request.only_class is not None:
        return tf_search.run_search(request, device_request, None, context)
    task = Task("tf", request.exponent, low=request.low, high=request.high)
    queued = _queued(folder, task, context)
    claims = [_claim(folder, task, queued)] if reporting.always else _tf_claims(folder, request, queued)
    settings = reporting.settings(folder) if claims else Settings()
    is_mirrored = reporting.always and mfaktc.is_its_folder(folder)
    extras = tf_search.TfExtras(
        patience=reporting.patience,
        peer=mfaktc.MfaktcFiles(folder, task.exponent, task.low, task.high, context.reporter, is_mirrored),
        kept_levels=_levels([*queued, *claims]),
        banned=tf_bans.banned(folder),
        ban=partial(tf_bans.ban, folder),
    )
    try:
        result = tf_search.run_search(request, device_request, folder, context, extras)
    except Unreliable:
        _write_results(folder, context.reporter)  # which holds back the card's results
        raise
    for claim in (claim for claim in claims if claim.task.low < result.high):
        if not _journal_clears(folder, task):
            context.reporter.notice(
                f"warning: the levels from 2^{claim.task.low} have no result lines yet. They are kept: "
                "once `scops work` has written the earlier ones, run the command again from there"
            )
            break
        follows_settings = claim.is_queued and result.complete
        chosen = settings if follows_settings else replace(settings, stop_after_factor=request.stop_after_factor)
        # The job finds its levels finished in the checkpoint, and only reports them.
        TfJob(folder, claim, chosen, None).run(JobContext(stop=context.stop), up_to=result.high)
        _write_results(folder, context.reporter)
    return result


def run_pm1(
    task: pm1_search.Pm1Task,
    device_request: DeviceRequest,
    folder: Path | None,
    context: JobContext,
    memory: int | None,
    keep: bool = False,
    preface: str = "",
    reporting: Reporting = _USUAL_REPORTING,
) -> pm1_search.Pm1Result:
    """With `keep`, the last checkpoint stays, and the result line is left to the run that goes on from it."""
    if folder is None:
        return pm1_search.search(task, None, device_request, context, memory, keep, preface)
    asked = Task("pm1", task.exponent, tuple(sorted(task.known_factors)), pm1=Pm1(task.b1, task.b2))
    jobs = [Pm1Job(folder, claim, reporting.settings(folder), None) for claim in _queued(folder, asked, context)]
    # A line with the same B1 goes on from these checkpoints, and then reports all that they hold.
    is_needed = any(job.bounds().b1 == task.b1 for job in jobs)
    if not is_needed and task.exponent * task.b1 >= _LEAST_REPORTED_PM1:
        jobs.append(Pm1Job(folder, _claim(folder, asked, []), reporting.settings(folder), None))
        is_needed = True  # until the result is in the journal
    result = pm1_search.search(task, folder, device_request, context, memory, keep or is_needed, preface)
    answered = (job for job in jobs if not job.claim.is_queued or job.is_answered_by(task, result))
    if not keep and (job := next(answered, None)):
        context.wait_for_disk(partial(journal.begin, folder, job.claim, job.outcome(result)))
        _write_results(folder, context.reporter)
    return result


def _test(test: str, exponent: int, device: Device | Which, iters: int | None, given: Folder) -> PrimalityResult:
    primality.check_request(exponent, iters)
    default = Path() if iters is None and exponent >= _LEAST_SAVED else None
    folder = default if given is None else Path(given)
    return run_test(Task(test, int(exponent)), DeviceRequest(device), iters, folder, JobContext())


def _first_test(folder: Path, queue: WorkQueue) -> Task:
    for queued in queue.runnable:
        task = queued.claim.task.test_after or queued.claim.task  # a line's P-1 is left out
        if task.test in ("prp", "ll"):
            return task
    raise InputError(f"-iters needs -prp P, -ll P, or a test in a work file of {folder.absolute()}")


def _tf_claims(folder: Path, request: TfRequest, queued: list[Claim]) -> list[Claim]:
    """What a search reports: the first line that begins within it, and if it is long, the levels that no line has."""
    claims = [claim for claim in queued if request.low <= claim.task.low < request.high][:1]
    if sum(Level(request.exponent, bits).ghz_days for bits in request.levels) >= _LEAST_REPORTED_TF:
        asked = _levels(queued)
        for is_asked, run in itertools.groupby(request.levels, lambda bits: bits in asked):
            if not is_asked:
                levels = list(run)
                claims.append(_claim(folder, Task("tf", request.exponent, low=levels[0] - 1, high=levels[-1]), []))
    return sorted(claims, key=lambda claim: claim.task.low)


def _levels(claims: Iterable[Claim]) -> set[int]:
    return {bits for claim in claims for bits in range(claim.task.low + 1, claim.task.high + 1)}


def _claim(folder: Path, task: Task, queued: list[Claim]) -> Claim:
    """The claim under which the task is reported. If a line asks for it, the run finishes that line."""
    tasks.check(task)
    for claim in queued:
        if claim.task.work == task.work:
            return replace(claim, task=replace(task, aid=claim.task.aid))
    return Claim(task, next(filter(None, worktodo.numbers(folder)), ""), is_queued=False)


def _queued(folder: Path, task: Task, context: JobContext) -> list[Claim]:
    """The queued work that uses the same files as the task, once what earlier runs left is announced and written."""
    for line in new_primes.notices(folder):
        context.reporter.notice(line)
    if store.status(waiting := journal.path_for(folder, task)):
        _write_results(folder, context.reporter)
        if not _journal_clears(folder, task):
            raise InputError(f"an earlier result for M{task.exponent} waits in {waiting}: `scops work` writes it")
    claims = _claims_for(folder, task.exponent, context.reporter)
    claims += [replace(claim, task=first) for claim in claims if (first := claim.task.pm1_first)]
    return [claim for claim in claims if claim.task.stem == task.stem]


def _claims_for(folder: Path, exponent: int, reporter: Reporter) -> list[Claim]:
    """A claim for each line with the exponent, once the drop boxes are taken in. Another scops may be doing that."""
    if any(DropBoxes(WorkFile(folder, number)).exist() for number in worktodo.numbers(folder)):
        with contextlib.suppress(InputError), session.holding(folder):
            _settled_queue(folder, reporter)
    claims = []
    for number in worktodo.numbers(folder):
        lines = worktodo.with_exponent(folder, number, exponent)
        for line, task in lines.items():
            claims.append(Claim.of(task, number, line, (other for other in lines if lines[other].work == task.work)))
    return claims


def _settled_queue(folder: Path, reporter: Reporter) -> WorkQueue:
    """The queue with its drop boxes taken in, and without the tasks that are done. Hold the folder."""
    _finish_tasks(folder, reporter)
    queue = WorkQueue(folder, reporter.notice)
    queue.settle()
    return queue


def _journal_clears(folder: Path, task: Task) -> bool:
    """Whether the task's earlier result leaves the journal soon. Until then, the next one would overwrite it."""
    deadline = time.monotonic() + _JOURNAL_SECONDS
    while store.status(journal.path_for(folder, task)):
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _deliver_test(job: PrimalityJob, context: JobContext, result: PrimalityResult, residue: mpz, words: int) -> None:
    """The test's line may have been added while it ran."""
    folder, task = job.folder, job.claim.task
    if not job.claim.is_queued:
        with contextlib.suppress(StorageError):
            job = replace(job, claim=_claim(folder, task, _claims_for(folder, task.exponent, context.reporter)))
    job.deliver(result, residue, words)
    with contextlib.suppress(StorageError):
        Checkpoints(folder, task.test, task.exponent, context).write_result(asdict(result))


def _write_results(folder: Path, reporter: Reporter) -> None:
    """The results are safe in the journal, so a failure here only puts them off."""
    try:
        with session.holding(folder):
            _finish_tasks(folder, reporter)
            if reminder := submission.reminder(folder):
                reporter.notice(reminder)
    except Taken:
        reporter.notice(f"the scops that is working in {folder.absolute()} updates its results file")
    except (StorageError, InputError) as error:
        reporter.notice(f"warning: {error}. `scops work` then writes the result line")


def _finish_tasks(folder: Path, reporter: Reporter) -> None:
    for path in journal.pending(folder):
        try:
            journal.complete(path, reporter)
        except Locked as locked:
            reporter.notice(f"the result in {path} is {locked}. `scops work` then writes it")
    try:
        tf_bans.hold_back(folder, reporter.notice)
    except Locked as locked:
        reporter.notice(f"warning: submit no result of trial factoring until `scops work` has run: {locked}")


def _integers(known_factors: Iterable[int]) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, known_factors))
    except TypeError:
        raise InputError(f"the known factors must be a list of whole numbers, not {known_factors!r}") from None
