"""`prp`, `ll`, `tf` and `pm1`, as commands and as Python functions.

Their folder may hold a queue. They then share its checkpoints, so they report the work that a line asks for, and leave
the checkpoints that a line still needs. They do not hold the folder meanwhile, so `scops work` can run beside them.
"""

import contextlib
import operator
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import gmpy2
from gmpy2 import mpz

from scops.base import store
from scops.base.errors import InputError, StorageError
from scops.base.job import JobContext
from scops.base.locks import Taken
from scops.gimps.compat import config, mfaktc
from scops.gimps.compat.takeover import Takeover
from scops.gimps.files import journal, submission, tf_bans
from scops.gimps.files.journal import Claim
from scops.gimps.files.tasks import Pm1, Task
from scops.gimps.scheduler import session, single
from scops.gimps.scheduler.jobs import Pm1Job, PrimalityJob, TfJob
from scops.gimps.scheduler.queue import claims_for
from scops.gimps.settings import Settings
from scops.mersenne.pm1 import search as pm1_search
from scops.mersenne.pm1.bounds import best_bounds
from scops.mersenne.primality import new_primes
from scops.mersenne.primality import run as primality
from scops.mersenne.primality.checkpoints import Checkpoints
from scops.mersenne.primality.ll import LucasLehmer
from scops.mersenne.primality.prp import Prp
from scops.mersenne.proof import points
from scops.mersenne.tf import search as tf_search
from scops.mersenne.tf.audit import Unreliable
from scops.mersenne.tf.classes import Level
from scops.mersenne.tf.request import TfRequest
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest, Which

Folder = str | os.PathLike[str] | None

# Work of this size ends in a result line even if no work file asks for it: a test's exponent, P-1's exponent times B1,
# and the GHz-days of trial factoring.
_LEAST_REPORTED, _LEAST_REPORTED_PM1, _LEAST_REPORTED_TF = 100_000, 10**10, 1.0
_LEAST_SAVED = 10_000_000  # from this exponent on, a test in Python keeps its files even if the call names no folder


def prp(
    exponent: int, device: Device | Which = None, *, iters: int | None = None, dir: Folder = None
) -> primality.PrimalityResult:
    """Tests whether 2^exponent - 1 is a probable prime, or stops after `iters` squarings.

    `dir` keeps the checkpoints, the proof and the result line. For a whole test of an exponent over ten million, it is
    the current folder by default.
    """
    return run_test("prp", exponent, DeviceRequest(device), iters, _test_folder(exponent, iters, dir), JobContext())


def ll(
    exponent: int, device: Device | Which = None, *, iters: int | None = None, dir: Folder = None
) -> primality.PrimalityResult:
    """Tests whether 2^exponent - 1 is prime, or stops after `iters` steps. `dir` is as for `prp`."""
    return run_test("ll", exponent, DeviceRequest(device), iters, _test_folder(exponent, iters, dir), JobContext())


def trial_factor(
    exponent: int,
    low: int,
    high: int,
    device: Device | Which = None,
    *,
    only_class: int | None = None,
    stop_after_factor: str = "never",
    dir: Folder = None,
) -> tf_search.TfResult:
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
    task = pm1_search.Pm1Task(int(exponent), bounds.b1, bounds.b2, known_factors=known, ends_at_factor=b2 is None)
    folder = None if dir is None else Path(dir)
    return run_pm1(task, DeviceRequest(device), folder, JobContext(), pm1_search.memory_bytes(memory))


def run_test(
    test: str,
    exponent: int,
    device_request: DeviceRequest,
    iters: int | None,
    folder: Path | None,
    context: JobContext,
    proof_power: int | None = None,
    user: str | None = None,
) -> primality.PrimalityResult:
    primality.check_request(exponent, iters)
    task, method = Task(test, int(exponent)), Prp() if test == "prp" else LucasLehmer()
    run = partial(
        primality.run_test,
        method,
        exponent,
        device_request.device,
        device_request.api,
        iters,
        folder,
        context,
        device_request.plan,
    )
    if folder is None:
        return run()
    for line in new_primes.notices(folder):
        context.reporter.notice(line)
    queued = _queued(folder, task, context)
    is_asked = any(claim.task.is_same_work(task) for claim in queued)
    is_testable = bool(gmpy2.is_prime(task.exponent))
    is_reported = is_asked or (is_testable and not queued and task.exponent >= _LEAST_REPORTED)
    if is_reported:
        job = PrimalityJob(folder, single.claim_for(folder, task, queued), _settings(folder, user), None)
        extras = replace(job.extras(context), patience=0, deliver=partial(_deliver_test, job, context))
        proof_power = job.settings.proof if proof_power is None and test == "prp" else proof_power
    else:  # a line for the cofactor has the same squarings
        extras = primality.PrimalityExtras(
            peer=Takeover(folder, test, task.exponent, context, False), keeps_files=bool(queued)
        )
    usual = points.chosen_power(None, task.exponent) if test == "prp" and is_testable else 0
    result = run(replace(extras, proof_power=proof_power, usual_power=usual))
    if result.is_prime is not None and is_reported:
        _write_results(folder, context)
    elif result.is_prime is not None and queued:
        context.reporter.notice(
            "the checkpoints are kept, and `scops work` ends the queued test of the cofactor at once"
        )
    return result


def run_tf(
    request: TfRequest, device_request: DeviceRequest, folder: Path | None, context: JobContext, user: str | None = None
) -> tf_search.TfResult:
    if folder is None or request.only_class is not None:
        return tf_search.run_search(request, device_request, None, context)
    task = Task("tf", request.exponent, low=request.low, high=request.high)
    claims = _queued(folder, task, context)
    if not claims and sum(Level(task.exponent, bits).ghz_days for bits in request.levels) >= _LEAST_REPORTED_TF:
        claims = [single.claim_for(folder, task, [])]
    chosen = _settings(folder, user) if claims else Settings()
    extras = tf_search.TfExtras(
        peer=mfaktc.MfaktcFiles(folder, request.exponent, request.low, request.high, context.reporter, mirrored=False),
        kept_levels={bits for claim in claims for bits in range(claim.task.low + 1, claim.task.high + 1)},
        banned=tf_bans.banned(folder),
        ban=partial(tf_bans.ban, folder),
    )
    try:
        result = tf_search.run_search(request, device_request, folder, context, extras)
    except Unreliable:
        _write_results(folder, context)  # which holds back the card's results
        raise
    if claim := next((claim for claim in claims if request.low <= claim.task.low < result.high), None):
        if not (claim.is_queued and result.complete):
            chosen = replace(chosen, stop_after_factor=request.stop_after_factor)
        TfJob(folder, claim, chosen, None).run(JobContext(stop=context.stop), up_to=result.high)  # from the checkpoint
        _write_results(folder, context)
    return result


def run_pm1(
    task: pm1_search.Pm1Task,
    device_request: DeviceRequest,
    folder: Path | None,
    context: JobContext,
    memory: int | None,
    keep: bool = False,
    preface: str = "",
    user: str | None = None,
) -> pm1_search.Pm1Result:
    """With `keep`, the last checkpoint stays, and the result line is left to the run that goes on from it."""
    if folder is None:
        return pm1_search.search(task, None, device_request, context, memory, keep, preface)
    asked = Task("pm1", task.exponent, tuple(sorted(task.known_factors)), pm1=Pm1(task.b1, task.b2))
    claims = _queued(folder, asked, context)
    if not claims and task.exponent * task.b1 >= _LEAST_REPORTED_PM1:
        claims = [single.claim_for(folder, asked, [])]
    jobs = [Pm1Job(folder, claim, _settings(folder, user), None) for claim in claims]
    is_needed = any(job.bounds().b1 == task.b1 for job in jobs)
    result = pm1_search.search(task, folder, device_request, context, memory, keep or is_needed, preface)
    answered = (job for job in jobs if not job.claim.is_queued or job.is_answered_by(task, result))
    if not keep and (job := next(answered, None)):
        context.wait_for_disk(partial(journal.begin, folder, job.claim, job.outcome(result)))
        _write_results(folder, context)
    return result


def _test_folder(exponent: int, iters: int | None, given: Folder) -> Path | None:
    primality.check_request(exponent, iters)
    if given is not None:
        return Path(given)
    return Path() if iters is None and exponent >= _LEAST_SAVED else None


def _queued(folder: Path, task: Task, context: JobContext) -> list[Claim]:
    """The queued work that uses the same files as the task. The result of an earlier run on those is written first."""
    if store.status(waiting := journal.path_for(folder, task)):
        _write_results(folder, context)
        if store.status(waiting):
            raise InputError(f"an earlier result for M{task.exponent} waits in {waiting}: `scops work` writes it")
    claims = claims_for(folder, task.exponent)
    claims += [replace(claim, task=first) for claim in claims if (first := claim.task.pm1_first)]
    return [claim for claim in claims if claim.task.stem == task.stem]


def _settings(folder: Path, user: str | None) -> Settings:
    return config.load_settings(folder, {"user": user}, lambda remark: None)


def _deliver_test(
    job: PrimalityJob, context: JobContext, result: primality.PrimalityResult, residue: mpz, words: int
) -> None:
    """The test's line may have been added while it ran."""
    folder, task = job.folder, job.claim.task
    if not job.claim.is_queued:
        with contextlib.suppress(StorageError):
            job = replace(job, claim=single.claim_for(folder, task, claims_for(folder, task.exponent)))
    job.deliver(result, residue, words)
    with contextlib.suppress(StorageError):
        Checkpoints(folder, task.test, task.exponent, context).write_result(asdict(result))


def _write_results(folder: Path, context: JobContext) -> None:
    """They are safe in `.finishing` files, so a failure here only puts them off."""
    notice = context.reporter.notice
    try:
        with session.holding(folder):
            single.finish_tasks(folder, context)
            if reminder := submission.reminder(folder):
                notice(reminder)
    except Taken:
        notice(f"the scops that is working in {folder.absolute()} updates its results file")
    except StorageError as error:
        notice(f"warning: {error}. `scops work` then writes the result line")


def _integers(known_factors: Iterable[int]) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, known_factors))
    except TypeError:
        raise InputError(f"the known factors must be a list of whole numbers, not {known_factors!r}") from None
