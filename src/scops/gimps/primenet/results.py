"""Sending results, so that each is credited once whatever becomes of a reply or of this process.

A result's digest is stored before it is sent. Its final reply is stored together with its credit, and only then is it
marked as sent. So a result that the server takes for a duplicate, and whose digest was there already, has arrived.
"""

import contextlib
import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from scops.base.errors import InputError
from scops.gimps import text_files
from scops.gimps.files import result_index, result_lines, submission, tasks
from scops.gimps.files.submission import LARGE_EXPONENT, ResultEntry
from scops.gimps.primenet import protocol, standing
from scops.gimps.primenet.account import FinalReply, RefusedResult
from scops.gimps.primenet.addresses import PRIMENET
from scops.gimps.primenet.client import Client
from scops.gimps.primenet.failures import Declined, Halted, NoReply, quoted
from scops.gimps.primenet.folder_view import FolderView
from scops.gimps.primenet.pacing import Duty

REPLIES_NAME = "primenet-replies.txt"
_MOST_REFUSED = 1000  # that the ledger keeps. All are in the file of replies


def duties(client: Client, view: FolderView) -> Iterator[Duty]:
    """The results of one exponent go in their order, and none before the task's line has been brought up to date."""
    of_exponent: dict[int, list[ResultEntry]] = defaultdict(list)
    for entry in view.unsent:
        if isinstance(entry.exponent, int) and entry.exponent < LARGE_EXPONENT and entry.exponent not in view.finishing:
            of_exponent[entry.exponent].append(entry)
    for exponent, entries in of_exponent.items():
        name = f"result {hash_of(entries[0])}"
        yield Duty(name, PRIMENET, f"send the result of M{exponent}", partial(_send, client, view, entries))


def hash_of(entry: ResultEntry) -> str:
    return hashlib.sha256(entry.line.encode(errors="replace")).hexdigest()[:16]


@contextlib.contextmanager
def sending(client: Client, entries: Sequence[ResultEntry]) -> Iterator[set[str]]:
    """Stores that the results are on their way. Yields the digests of those that may have arrived before."""
    ledger, digests = client.ledger, {hash_of(entry) for entry in entries}
    before = ledger.sending
    ledger.sending = sorted({*before, *digests})
    client.save()
    try:
        yield digests.intersection(before)
    except (NoReply, Declined, Halted) as error:
        if not (isinstance(error, NoReply) and error.may_have_acted):
            ledger.sending = before
        raise


def conclude(
    client: Client, entries: Sequence[ResultEntry], code: int | None, text: str, keeps_proof: bool = False
) -> None:
    """Stores a final reply, with all that the caller has changed in the ledger for it, and marks its results."""
    ledger, digests = client.ledger, {hash_of(entry) for entry in entries}
    ledger.sending = [digest for digest in ledger.sending if digest not in digests]
    ledger.unfiled = FinalReply([(entry.number, entry.line) for entry in entries], code, text, time.time(), keeps_proof)
    client.save()
    client.memory.answered += len(entries)
    file_reply(client)


def file_reply(client: Client) -> None:
    """Takes the steps that follow the storing of a final reply. They can be repeated. Raises StorageError."""
    if not (reply := client.ledger.unfiled):
        return
    folder, index = client.folder, result_index.current(client.folder)
    # Marking the result as sent would release its proof for upload.
    if reply.keeps_proof and (proof := submission.keep_refused_proof(folder, reply.results[0][1])):
        client.ledger.refused[-1].proof = proof.relative_to(folder).as_posix()
        client.notice(f"its proof is kept as {proof}")
    if left := [(number, line) for number, line in reply.results if not index.is_sent(line)]:
        at = datetime.fromtimestamp(reply.time, UTC).strftime(result_lines.TIME_FORMAT)
        record = {"version": 1, "time": at, "code": reply.code, "reply": reply.text}
        text_files.append(folder / REPLIES_NAME, json.dumps(record | {"results": [line for _, line in reply.results]}))
    for number in {number for number, _ in left}:
        text_files.append(result_index.sent_path(folder, number), *(line for own, line in left if own == number))
    client.ledger.unfiled = None
    client.save()


def note_refusal(client: Client, refused: RefusedResult) -> None:
    client.ledger.refused = [*client.ledger.refused, replace(refused, time=time.time())][-_MOST_REFUSED:]
    client.notice(f"warning: {standing.describe(client.folder, refused)}")


def _send(client: Client, view: FolderView, entries: Sequence[ResultEntry]) -> None:
    entry, ledger = entries[0], client.ledger
    result = result_lines.decode(entry.line) or {}
    try:
        holding = ledger.held.get(aid := str(result.get("aid")))
        is_last = _ends_assignment(client, view, entries)
        fields = protocol.result_fields(entry.line, result, is_last) | ({"k": holding.key} if holding else {})
    except (KeyError, TypeError) as error:
        raise Declined(f"its line has been altered: {quoted(repr(error))}", is_lasting=True) from error
    with sending(client, [entry]) as is_repeated:
        reply = client.call("ar", fields, [*protocol.FINAL_FOR_RESULTS])
    is_accepted = not reply.code or (bool(is_repeated) and reply.code == protocol.NO_ASSIGNMENT)
    # The key also ends with an earlier try that did arrive. Then the proof is wanted, so its server decides.
    may_have_arrived = bool(is_repeated) and reply.code in (protocol.UNKNOWN_KEY, protocol.NOT_NEEDED)
    if is_accepted:
        ledger.accepted, ledger.credit = ledger.accepted + 1, ledger.credit + reply.credit
        ledger.has_accepted_test |= result["worktype"] in ("LL", "PRP-3")
        said = "an earlier try had arrived" if reply.code else quoted(reply.detail)
        client.notice(f"{PRIMENET} accepted the {result['worktype']} result of M{entry.exponent}: {said}")
    else:
        doubt = ", though an earlier try may have arrived" if may_have_arrived else ""
        note_refusal(client, RefusedResult(entry.line, f"{reply}{doubt}"))
        ledger.refused_assignments += bool(holding and is_last and not may_have_arrived)
    if holding and is_last:
        holding.is_unwanted = True
        if is_accepted or reply.code == protocol.UNKNOWN_KEY:
            del ledger.held[aid]
    # Error 40 also answers a result that was pasted by hand, or sent by AutoPrimeNet.
    may_want_proof = is_accepted or may_have_arrived or reply.code == protocol.NO_ASSIGNMENT
    conclude(client, [entry], reply.code, reply.detail, keeps_proof=not may_want_proof)


def _ends_assignment(client: Client, view: FolderView, entries: Sequence[ResultEntry]) -> bool:
    """Whether the first result is its assignment's last. That must not depend on how long it has waited."""
    result, *later = (result_lines.decode(entry.line) or {} for entry in entries)
    aid, is_tf = result.get("aid"), result["worktype"] == "TF"
    if not is_tf and not (result["worktype"] == "P-1" and result["status"] == "NF"):
        return True
    if any(each.get("aid") == aid for each in later):
        return False
    if any((line.task.exponent, line.task.aid) == (result["exponent"], aid) for line in view.lines):
        return False
    # The line may only be missing for a moment, or have been moved to another computer.
    with contextlib.suppress(InputError):
        if (holding := client.ledger.held.get(str(aid))) and (task := tasks.parse(holding.line)):
            return result["status"] == "F" or (result["bithi"] >= task.high if is_tf else task.test == "pm1")
    return True
