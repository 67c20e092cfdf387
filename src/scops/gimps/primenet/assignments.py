"""The assignments that a folder holds: putting them in its queue, reporting on them, and giving them back."""

import hashlib
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scops.base import store
from scops.base.errors import InputError
from scops.base.progress import duration
from scops.gimps.files import set_aside, task_files, tasks
from scops.gimps.files.forecast import Expected
from scops.gimps.files.submission import LARGE_EXPONENT
from scops.gimps.files.tasks import Task
from scops.gimps.primenet import folder_view, protocol
from scops.gimps.primenet.account import DAY_SECONDS, Holding
from scops.gimps.primenet.addresses import PRIMENET, PROOFS
from scops.gimps.primenet.client import Client
from scops.gimps.primenet.failures import NoReply
from scops.gimps.primenet.folder_view import FolderView
from scops.gimps.primenet.pacing import Duty
from scops.mersenne.numbers import word_files

NEXT_LINES = 15  # of a worker's stock. These are reported daily, and the others weekly
_WEEK_SECONDS = 7 * DAY_SECONDS
_FAILING_SECONDS, _MISSING_SECONDS = DAY_SECONDS, _WEEK_SECONDS  # before an assignment is given back
_SAVING_SECONDS = 60.0  # a line that is missing for less may be in an editor's hands
_MOST_DOWNLOADS = 8
_MD5_DIGITS = 32
_LONGEST_WAIT_SECONDS = 2**31 - 1
_FINAL_FOR_REPORTS = (protocol.NO_ASSIGNMENT, protocol.BAD_ASSIGNMENT_TYPE)  # neither says that the work is unwanted


def reconcile(client: Client, view: FolderView, now: float) -> None:
    """Brings the ledger in line with the work files, in which the user may have put other keys."""
    held = client.ledger.held
    for aid, line in view.keyed.items():
        if line.task.exponent < LARGE_EXPONENT:
            holding = held.setdefault(aid, Holding(aid, line.text, line.task.exponent))
            is_startable = line.task.test != "cert" or _start_value(client, holding).name in view.names
            holding.line, holding.is_queued = line.text, is_startable
            if line.text in view.failed_lines:
                holding.failed_at = holding.failed_at or now
    for aid, holding in held.items():
        # After a kill between queueing a line and storing that, the line may have run and gone.
        holding.is_queued = holding.is_queued or view.has_unsent(aid)
    for entry in view.aside:
        if entry.aid and entry.aid not in view.keyed and not entry.is_withdrawn:
            holding = held.setdefault(entry.aid, Holding(entry.aid, entry.line, 0, is_queued=True))
            # A line that could run until it was mistyped only counts as missing, so that there is time to correct it.
            if not holding.is_unwanted and (not tasks.why_not(entry.line) or tasks.why_not(holding.line)):
                holding.is_unwanted = True
    _abandon_missing(client, view, now)


def _abandon_missing(client: Client, view: FolderView, now: float) -> None:
    """A line may have been moved to another computer, so only what the server still lists for this one goes back."""
    ledger = client.ledger
    if not ledger.asking:
        ledger.abandoned = []
    for aid, holding in [*ledger.held.items()]:
        is_missing = not (holding.is_unwanted or _is_under_way(aid, holding, view))
        holding.missing_since = (holding.missing_since or now) if is_missing else 0.0
        if is_missing and now - holding.missing_since >= _MISSING_SECONDS:
            del ledger.held[aid]
            ledger.abandoned.append(aid)
            ledger.asking = sorted({*ledger.asking, holding.worker % len(client.situation.cards)})
            client.memory.listing.clear()


def missing_problems(client: Client, now: float) -> Iterator[str]:
    for holding in client.ledger.held.values():
        if holding.missing_since and now - holding.missing_since >= _SAVING_SECONDS:
            yield (
                f"M{holding.exponent} is reserved, but its line has left the queue. Unless it comes back or another "
                f"computer reports it, scops gives it back after {duration(_MISSING_SECONDS)}"
            )


def under_way(client: Client, view: FolderView) -> list[Holding]:
    """Those whose work is still to be done or reported. A line that the user has removed is not among them."""
    return [each for aid, each in client.ledger.held.items() if not each.is_unwanted and _is_under_way(aid, each, view)]


def _is_under_way(aid: str, holding: Holding, view: FolderView) -> bool:
    return aid in view.keyed or not holding.is_queued or holding.exponent in view.unreported


def queueing(client: Client, view: FolderView) -> Iterator[Duty]:
    for aid, holding in client.ledger.held.items():
        if not (holding.is_queued or holding.is_unwanted or client.situation.is_leaving):
            service = PROOFS if holding.is_cert else "the folder"
            yield Duty(f"queue {aid}", service, f"queue M{holding.exponent}", partial(_queue, client, view, holding))


def reports(client: Client, view: FolderView, now: float) -> Iterator[Duty]:
    """Each assignment is reported when it comes, again if its date was only a guess, and then daily or weekly."""
    upcoming = {each.task.aid for n in range(len(view.forecast.devices)) for each in view.stock(n)[:NEXT_LINES]}
    for aid, holding in () if client.situation.is_leaving else client.ledger.held.items():
        if aid in view.keyed and holding.exponent not in view.unreported and not holding.is_unwanted:
            seconds = DAY_SECONDS if aid in upcoming else _WEEK_SECONDS
            is_due = abs(now - holding.reported_at) >= seconds
            if is_due or (holding.is_date_guessed and view.forecast.is_measured(view.keyed[aid].task)):
                doing = f"report the progress of M{holding.exponent}"
                yield Duty(f"report {aid}", PRIMENET, doing, partial(_report, client, view, aid, seconds))


def returns(client: Client, view: FolderView, now: float) -> Iterator[Duty]:
    for aid, holding in client.ledger.held.items():
        is_due = holding.is_unwanted or _keeps_failing(client, view, holding, now)
        if is_due and holding.exponent not in view.finishing and not view.has_unsent(aid):
            doing = f"give back {tasks.without_keys(holding.line)[:200]}"
            yield Duty(f"return {aid}", PRIMENET, doing, partial(_give_back, client, view, aid))


def _keeps_failing(client: Client, view: FolderView, holding: Holding, now: float) -> bool:
    """Work with checkpoints stays, as its failure may be cured."""
    if holding.line not in view.failed_lines or now - (holding.failed_at or now) < _FAILING_SECONDS:
        return False
    task = tasks.parse(holding.line)
    return not any(task_files.is_begun(client.folder, step) for step in (task, task and task.pm1_first) if step)


def _queue(client: Client, view: FolderView, holding: Holding) -> None:
    task = tasks.parse(holding.line)
    assert task
    if task.test == "cert" and not _has_start_value(client, holding):
        return
    twin = next((line for line in view.lines if not line.task.aid and _is_same_work(line.task, task)), None)
    is_there = task.aid in view.keyed or (twin and folder_view.set_key(client.folder, twin, holding.key, client.notice))
    if not is_there:
        folder_view.add_lines(client.folder, [holding.line], client.notice)
    holding.is_queued = True
    client.notice(f"{PRIMENET} assigned {tasks.without_keys(holding.line)}")


def _is_same_work(own: Task, assigned: Task) -> bool:
    """Whether the assignment is the server's answer to `ra` for that line, which does not tell of known factors."""
    is_like = (own.test, own.exponent, own.low) == (assigned.test, assigned.exponent, assigned.low)
    return is_like and assigned.factors in ((), own.factors)


def _start_value(client: Client, holding: Holding) -> Path:
    return task_files.cert_path(client.folder, holding.exponent)


def _has_start_value(client: Client, holding: Holding) -> bool:
    try:
        _download_start_value(client, holding)
    except NoReply as error:
        holding.failed_downloads += 1
        if holding.failed_downloads < _MOST_DOWNLOADS:
            raise
        holding.is_unwanted = True
        client.notice(f"warning: the start value for the Cert of M{holding.exponent} does not arrive: {error}")
    return not holding.is_unwanted


def _download_start_value(client: Client, holding: Holding) -> None:
    largest = _MD5_DIGITS + word_files.word_bytes(holding.exponent) + 4096  # an error page may be longer than the value
    content = client.request(PROOFS, "proof_get_data/", query={"aid": holding.key}, largest=largest).content
    value, path = content[_MD5_DIGITS:], _start_value(client, holding)
    if hashlib.md5(value, usedforsecurity=False).hexdigest().encode() != content[:_MD5_DIGITS].lower():
        raise NoReply(f"{PROOFS} gave a start value that does not match its MD5")
    store.write_atomically(path, [value])
    try:
        task_files.read_cert(client.folder, holding.exponent)
    except InputError:
        store.remove(path)
        raise NoReply(f"{PROOFS} gave a start value of the wrong size or range") from None
    client.has_heard_from(PROOFS)


def _report(client: Client, view: FolderView, aid: str, next_in: int) -> None:
    holding = client.ledger.held[aid]
    if not (expected := next((each for each in view.expected if each.task.aid == aid), None)):
        holding.reported_at, holding.is_date_guessed = time.time(), False  # it has ended just now, or failed
        return
    device = view.forecast.devices[expected.device]
    progress, percent = device.progress if expected.is_running else None, max(0.0, 100 * expected.share_done)
    # Any card may run the line, but it stays with its worker, under which the server lists it.
    fields = {"k": holding.key, "c": holding.worker % len(client.situation.cards), "p": f"{min(percent, 99.9999):.4f}"}
    fields |= {"d": next_in, "e": min(max(1, round(expected.ends_in)), _LONGEST_WAIT_SECONDS)}
    if expected.share_done > 0:
        is_in_pm1 = expected.is_running and device.task and device.task.test == "pm1"
        stage = ("S2" if progress and progress.stage == "stage 2" else "S1") if is_in_pm1 else _stage(expected)
        fields |= {"stage": stage, "fftlen": (progress and progress.words) or None}
    reply = client.call("ap", fields, [protocol.UNKNOWN_KEY, protocol.NOT_NEEDED, *_FINAL_FOR_REPORTS])
    holding.reported_at, holding.is_date_guessed = time.time(), not view.forecast.is_measured(expected.task)
    if reply.code in (protocol.UNKNOWN_KEY, protocol.NOT_NEEDED):
        client.notice(f"warning: {PRIMENET} has withdrawn M{holding.exponent}, with {reply}")
        holding.is_unwanted = True
        if reply.code == protocol.UNKNOWN_KEY:
            del client.ledger.held[aid]
        client.save()  # first, or after a kill the line would pass for one that the user has removed
        set_aside.withdraw(client.folder, aid, f"{PRIMENET} gave {reply}")


def _stage(expected: Expected) -> str:
    task = expected.task
    if task.test == "tf":
        return f"TF{task.low}" if task.high == task.low + 1 else f"TF{task.low}-{task.high}"
    return "S1" if task.test == "pm1" else task.test.upper()


def _give_back(client: Client, view: FolderView, aid: str) -> None:
    holding = client.ledger.held[aid]
    client.call("au", {"k": holding.key}, [protocol.UNKNOWN_KEY, protocol.NO_ASSIGNMENT, protocol.NOT_NEEDED])
    for entry in view.aside:
        if entry.aid == aid and not entry.is_withdrawn:
            set_aside.forget(client.folder, entry)
    if aid in view.keyed:
        set_aside.withdraw(client.folder, aid, "scops has given it back")
    if holding.is_cert:
        store.remove(_start_value(client, holding))
    del client.ledger.held[aid]
    client.memory.returned.append(holding.line)
    client.notice(f"gave back {tasks.without_keys(holding.line)[:200]}")
