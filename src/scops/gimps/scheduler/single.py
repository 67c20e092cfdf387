"""PRPLL's -prp, -ll and -iters, and mfaktc's -tf: a task from the command line, which is reported like any other."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from scops.base.errors import InputError
from scops.base.job import JobContext
from scops.gimps.compat import takeover
from scops.gimps.files import journal, submission, tasks, tf_bans, worktodo
from scops.gimps.files.journal import Claim
from scops.gimps.files.tasks import Task
from scops.gimps.lck import Locked
from scops.gimps.scheduler import session
from scops.gimps.scheduler.jobs import PrimalityJob, TfJob
from scops.gimps.scheduler.queue import WorkQueue
from scops.gimps.settings import Settings
from scops.mersenne.primality import new_primes
from scops.mersenne.primality.run import PrimalityResult
from scops.mersenne.tf import search
from scops.mersenne.tf.audit import Unreliable


def run_test(
    folder: Path, task: Task | None, more: int | None, settings: Settings, context: JobContext
) -> PrimalityResult:
    """Runs the task, or else the queue's first test, to its end or for `more` iterations."""
    if more is not None and more < 1:
        raise InputError(f"the number of iterations must be 1 or more, not {more}")
    with _claimed(folder, task, settings, context) as claim:
        if more is not None:
            more += takeover.newest_iteration(folder, claim.task.test, claim.task.exponent)
        return PrimalityJob(folder, claim, settings, next(iter(settings.device), None), iters=more).run(context)


def run_search(folder: Path, task: Task, settings: Settings, context: JobContext) -> search.TfResult:
    """All its levels are reported at the end, as no line would tell a second run which have been."""
    with _claimed(folder, task, settings, context) as claim:
        return TfJob(folder, claim, settings, next(iter(settings.device), None)).run(context)


@contextlib.contextmanager
def _claimed(folder: Path, task: Task | None, settings: Settings, context: JobContext) -> Iterator[Claim]:
    reporter = context.reporter
    if len(settings.device) > 1:
        raise InputError(f"one test runs on one device, not on {len(settings.device)}")
    session.require_folder(folder)
    with session.holding(folder):
        for line in new_primes.notices(folder):
            reporter.notice(line)
        finish_tasks(folder, context)
        queue = WorkQueue(folder, reporter.notice, with_pm1=False)
        queue.settle(lambda error: reporter.notice(str(error)))
        queued = [each.claim for each in queue.runnable]
        claim = _first_test(folder, queued) if task is None else claim_for(folder, task, queued)
        if journal.path_for(folder, claim.task).exists():
            raise InputError(f"M{claim.task.exponent} is done, and its result waits for that lock")
        try:
            yield claim
        except Unreliable:
            finish_tasks(folder, context)  # which holds back the card's results
            raise
        finish_tasks(folder, context)
    if reminder := submission.reminder(folder):
        reporter.notice(reminder)


def claim_for(folder: Path, task: Task, queued: list[Claim]) -> Claim:
    """If the task is queued too, this run finishes that line, so that it is not done twice."""
    tasks.check(task)
    number = next(filter(None, worktodo.numbers(folder)), "")
    alike = (
        replace(claim, task=replace(task, aid=claim.task.aid)) for claim in queued if claim.task.is_same_work(task)
    )
    return next(alike, Claim(task, number, is_queued=False))


def _first_test(folder: Path, queued: list[Claim]) -> Claim:
    for claim in queued:
        if claim.task.test in ("prp", "ll"):
            return claim
    raise InputError(f"-iters needs -prp P, -ll P, or a test in a work file of {folder.absolute()}")


def finish_tasks(folder: Path, context: JobContext) -> None:
    for path in journal.pending(folder):
        try:
            journal.complete(path, context.reporter)
        except Locked as locked:
            context.reporter.notice(f"the result in {path} is {locked}. `scops work` then writes it")
    try:
        tf_bans.hold_back(folder, context.reporter.notice)
    except Locked as locked:
        context.reporter.notice(f"warning: submit no result of trial factoring until `scops work` has run: {locked}")
