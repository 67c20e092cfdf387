"""PRPLL's -prp, -ll and -iters: one test that is named on the command line, and reported like any other."""

from pathlib import Path

from scops.base.errors import InputError
from scops.gimps import finishing, session, submission, tasks, work_files
from scops.gimps.finishing import Claim
from scops.gimps.job import Job
from scops.gimps.lck import Locked
from scops.gimps.peers import Peers
from scops.gimps.queue import Queue
from scops.gimps.settings import Settings
from scops.gimps.tasks import Task
from scops.mersenne.checkpoints import Checkpoints
from scops.mersenne.primality import Result
from scops.mersenne.supervisor import Surroundings


def run(folder: Path, task: Task | None, more: int | None, settings: Settings, surroundings: Surroundings) -> Result:
    """Runs the task, or else the queue's first test, to its end or for `more` iterations."""
    reporter = surroundings.reporter
    if len(settings.device) > 1:
        raise InputError(f"one test runs on one device, not on {len(settings.device)}")
    if more is not None and more < 1:
        raise InputError(f"the number of iterations must be 1 or more, not {more}")
    session.require_folder(folder)
    with session.holding(folder):
        _finish_tasks(folder, surroundings)
        queue = Queue(folder, reporter.notice)
        queue.refresh(lambda hitch: reporter.notice(str(hitch)))
        queued = [each.claim for each in queue.runnable]
        claim = _first_test(folder, queued) if task is None else _claim(folder, task, queued)
        task = claim.task
        if finishing.path_for(folder, task).exists():
            raise InputError(f"M{task.exponent} is done, and its result waits for that lock")
        if more is not None:
            own = [saved.iteration for saved in Checkpoints(folder, task.test, task.exponent, reporter).listing()]
            more += max([*own, Peers(folder, task.test, task.exponent, surroundings, False).newest_iteration()])
        result = Job(folder, claim, settings, next(iter(settings.device), None)).run(surroundings, more)
        _finish_tasks(folder, surroundings)
    if reminder := submission.reminder(folder):
        reporter.notice(reminder)
    return result


def _claim(folder: Path, task: Task, queued: list[Claim]) -> Claim:
    """If the task is queued too, this run finishes that line, so that it is not done twice."""
    tasks.check(task)
    number = next(filter(None, work_files.numbers(folder)), "")
    return next((claim for claim in queued if claim.task.is_same_work(task)), Claim(task, number, is_queued=False))


def _first_test(folder: Path, queued: list[Claim]) -> Claim:
    for claim in queued:
        if claim.task.test != "cert":
            return claim
    raise InputError(f"-iters needs -prp P, -ll P, or a test in a work file of {folder.absolute()}")


def _finish_tasks(folder: Path, surroundings: Surroundings) -> None:
    for path in finishing.pending(folder):
        try:
            finishing.complete(path, surroundings.reporter)
        except Locked as locked:
            surroundings.reporter.notice(f"the result in {path} is {locked}. `scops work` then writes it")
