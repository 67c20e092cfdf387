"""The connector's loop: look at the folder, list what is due, do the first of it, and look again."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scops.base import store
from scops.base.errors import InputError, StorageError
from scops.base.progress import duration
from scops.base.version import VERSION
from scops.base.worker import CALLER
from scops.gimps.files import submission
from scops.gimps.lck import Locked
from scops.gimps.primenet import account, assignments, autoprimenet, mersenne_ca, proof_upload, results, stock
from scops.gimps.primenet.addresses import PRIMENET
from scops.gimps.primenet.client import Client, Recollection, Situation
from scops.gimps.primenet.failures import Declined, Halted, NoReply, NoWork
from scops.gimps.primenet.folder_view import FolderView
from scops.gimps.primenet.pacing import Duty

FEW_TRIES = 4  # before a command that is about to end leaves a request
_MOST_PROBLEMS = 10
_STEP_SECONDS = 10.0  # after so long, the scheduler says again what the situation is


@dataclass(frozen=True)
class StepReport:
    memory: Recollection
    is_settled: bool  # nothing was done, and nothing is worth waiting for
    due_at: float  # when to look again, if the folder stays as it is
    halt: str = ""  # why no more requests are made


def step_in_worker(folder: Path, situation: Situation, memory: Recollection) -> StepReport:
    return step(folder, situation, memory, CALLER.send)


def step(folder: Path, situation: Situation, memory: Recollection, notice: Callable[[str], None]) -> StepReport:
    """Does what is due now. Only one process may, on behalf of the folder's holder. Raises StorageError."""
    if not (joined := account.read(folder)):
        return StepReport(memory, True, math.inf, f"{folder / submission.ACCOUNT_NAME} has gone")
    store.remove_partial_files(folder, "primenet.*")
    ledger = account.read_or_rebuild_ledger(folder, len(situation.cards), notice)
    client = Client(folder, joined, ledger, situation, memory, notice)
    ends_at, has_acted, halt = time.monotonic() + _STEP_SECONDS, False, ""
    duties: Sequence[Duty] = []
    try:
        while (duty := _first_due(client, duties := _duties(client))) and time.monotonic() < ends_at:
            has_acted = True
            attempt(client, duty)
    except Halted as error:
        halt = str(error)
    pauses = (memory.pacing.of(name) for duty in duties for name in (duty.service, duty.name))
    warnings = [*filter(None, [_safe_start_problem(client)]), *assignments.missing_problems(client, time.time())]
    for warning in warnings[:_MOST_PROBLEMS]:
        client.tell_once(f"warning: {warning}")
    problems = [halt, *(each.problem for each in pauses if each.is_lasting or each.count > 2), *warnings]
    ledger.problems = [*dict.fromkeys(filter(None, problems))][:_MOST_PROBLEMS]
    client.save()
    due_at = min(map(memory.pacing.due_at, duties), default=math.inf)
    is_settled = not has_acted and all(_can_be_left(client, duty) for duty in duties)
    return StepReport(memory, is_settled, min(due_at, time.time()) if has_acted else due_at, halt)


def settle(folder: Path, situation: Situation, memory: Recollection, notice: Callable[[str], None]) -> None:
    """Takes steps in this process until nothing is worth waiting for. Raises Halted, or StorageError."""
    while not (report := step(folder, situation, memory, notice)).is_settled and not report.halt:
        _wait_until(report.due_at)
    if report.halt:
        raise Halted(report.halt)


def insist(client: Client, next_duty: Callable[[], Duty | None]) -> None:
    """Does each duty in turn, with a few tries. Raises Declined for one that fails, or Halted."""
    while duty := next_duty():
        if _can_be_left(client, duty):
            raise Declined(client.memory.pacing.of(duty.name).problem or client.memory.pacing.of(duty.service).problem)
        _wait_until(client.memory.pacing.due_at(duty))
        attempt(client, duty)


def attempt(client: Client, duty: Duty) -> None:
    """Does a duty, and sets the pause before its next try if it fails. Raises Halted, or StorageError."""
    pacing, problem = client.memory.pacing, ""
    try:
        duty.run()
        pacing.succeeded(duty)
    except NoWork as error:
        pacing.found_no_work(duty, time.time())
        if str(error):
            client.tell_once(str(error))
    except NoReply as error:
        pacing.got_no_reply(duty, time.time(), problem := f"cannot {duty.doing}: {error}", error.retry_after)
    except Declined as error:
        pacing.was_declined(duty, time.time(), problem := f"cannot {duty.doing}: {error}", error.is_lasting)
    except StorageError as error:
        pacing.was_declined(duty, time.time(), problem := f"cannot {duty.doing}: {error}", is_lasting=False)
    except (Locked, InputError) as error:  # a file is in use, which mostly lasts for a moment
        pacing.was_hindered(duty, time.time(), hindrance := f"cannot {duty.doing}: {error}")
        if pacing.of(duty.name).count >= FEW_TRIES:
            client.tell_once(hindrance)
    if problem and client.situation.is_impatient and _can_be_left(client, duty):
        client.tell_once(problem)
    elif problem:
        client.notice(f"{problem}. The next try is in {duration(max(1, pacing.due_at(duty) - time.time()))}")
    client.save()


def _duties(client: Client) -> list[Duty]:
    """All that is to be done, in order of urgency."""
    if autoprimenet.serves(client.folder):
        raise Halted(autoprimenet.conflict(client.folder))
    if client.account.obsolete_version == VERSION:
        raise Halted(f"{PRIMENET} has turned this version of scops away as obsolete. Upgrade scops")
    results.file_reply(client)
    with contextlib.suppress(InputError, StorageError):  # the scheduler tries that too, and warns
        submission.release_proofs(client.folder)
    try:
        view, now = FolderView(client.folder, client.memory.unsent, client.situation.failed_lines), time.time()
    except InputError as error:
        raise StorageError(str(error)) from error
    client.memory.pacing.tidy(now)
    assignments.reconcile(client, view, now)
    workers = stock.wanting(client, view, now)
    duties = [*results.duties(client, view), *assignments.queueing(client, view), *stock.recoveries(client, view)]
    duties += [*stock.claims(client, view), *assignments.reports(client, view, now)]
    duties += [*mersenne_ca.duties(client, view, now, workers), *stock.fetches(client, view, now, workers)]
    duties += [*assignments.returns(client, view, now), *proof_upload.duties(client, view)]
    if prerequisite := client.prerequisite():
        return [prerequisite, *(duty for duty in duties if duty.service != PRIMENET)]
    return [*duties, *client.upkeep(now)] if client.situation.takes_work else duties


def _first_due(client: Client, duties: Iterable[Duty]) -> Duty | None:
    """One that keeps failing goes after the others, so that it holds none of them up."""
    pacing, now = client.memory.pacing, time.time()
    due = (duty for duty in duties if pacing.due_at(duty) <= now)
    return min(due, key=lambda duty: pacing.of(duty.name).count, default=None)


def _can_be_left(client: Client, duty: Duty) -> bool:
    own, service = client.memory.pacing.of(duty.name), client.memory.pacing.of(duty.service)
    is_hopeless = max(own.count, service.count) >= FEW_TRIES or service.until > time.time() + 60
    return (own.is_lasting and own.until > time.time()) or (client.situation.is_impatient and is_hopeless)


def _safe_start_problem(client: Client) -> str:
    if client.ledger.accepted or client.ledger.refused_assignments < stock.MOST_REFUSED:
        return ""
    return "the server has refused every result, so scops fetches no more work until you run `scops join` again"


def _wait_until(moment: float) -> None:
    time.sleep(max(0.0, moment - time.time()))
