"""The assignments that a folder holds: putting them in its queue, reporting on them, and giving them back."""

import hashlib
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scops.base import store
from scops.base.errors import InputError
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

_MOST_DOWNLOADS = 8
_MD5_DIGITS = 32
_LONGEST_WAIT_SECONDS = 2**31 - 1
_FINAL_FOR_REPORTS = (protocol.NO_ASSIGNMENT, protocol.BAD_ASSIGNMENT_TYPE)  # neither says that the work is unwanted


def reconcile(client: Client, view: FolderView) -> None:
    """Brings the ledger in line with the work files, in which the user may have put other keys."""
    held = client.ledger.held
    for aid, line in view.keyed.items():
        if line.task.exponent < LARGE_EXPONENT:
            holding = held.setdefault(aid, Holding(aid, line.text, line.task.exponent))
            is_startable = line.task.test != "cert" or _start_value(client, holding).name in view.names
            holding.line, holding.is_queued = line.text, is_startable
    for entry in view.aside:
        if entry.aid and entry.aid not in view.keyed and not entry.is_withdrawn:
            held.setdefault(entry.aid, Holding(entry.aid, entry.line, 0, is_queued=True)).is_unwanted = True


def under_way(client: Client, view: FolderView) -> list[Holding]:
    """Those whose work is still to be done or reported. A line that the user has removed is not among them."""
    wanted = ((aid, holding) for aid, holding in client.ledger.held.items() if not holding.is_unwanted)
    return [each for aid, each in wanted if aid in view.keyed or not each.is_queued or each.exponent in view.unreported]


def queueing(client: Client, view: FolderView) -> Iterator[Duty]:
    for aid, holding in client.ledger.held.items():
        if not (holding.is_queued or holding.is_unwanted or client.situation.is_leaving):
            service = PROOFS if holding.is_cert else "the folder"
            yield Duty(f"queue {aid}", service, f"queue M{holding.exponent}", partial(_queue, client, view, holding))


def reports(client: Client, view: FolderView, now: float) -> Iterator[Duty]:
    """Each assignment is reported when it comes, again if its date was only a guess, and then once a day."""
    for aid, holding in () if client.situation.is_leaving else client.ledger.held.items():
        if aid in view.keyed and holding.exponent not in view.unreported and not holding.is_unwanted:
            is_due = abs(now - holding.reported_at) >= DAY_SECONDS
            if is_due or (holding.is_date_guessed and view.forecast.is_measured(view.keyed[aid].task)):
                doing = f"report the progress of M{holding.exponent}"
                yield Duty(f"report {aid}", PRIMENET, doing, partial(_report, client, view, aid))


def returns(client: Client, view: FolderView) -> Iterator[Duty]:
    for aid, holding in client.ledger.held.items():
        if holding.is_unwanted and holding.exponent not in view.finishing and not view.has_unsent(aid):
            doing = f"give back {tasks.without_keys(holding.line)[:200]}"
            yield Duty(f"return {aid}", PRIMENET, doing, partial(_give_back, client, view, aid))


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


def _report(client: Client, view: FolderView, aid: str) -> None:
    holding = client.ledger.held[aid]
    if not (expected := next((each for each in view.expected if each.task.aid == aid), None)):
        holding.reported_at, holding.is_date_guessed = time.time(), False  # it has ended just now
        return
    device = view.forecast.devices[expected.device]
    progress, percent = device.progress if expected.is_running else None, max(0.0, 100 * expected.share_done)
    # Any card may run the line, but it stays with its worker, under which the server lists it.
    fields = {"k": holding.key, "c": holding.worker % len(client.situation.cards), "p": f"{min(percent, 99.9999):.4f}"}
    fields |= {"d": DAY_SECONDS, "e": min(max(1, round(expected.ends_in)), _LONGEST_WAIT_SECONDS)}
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
