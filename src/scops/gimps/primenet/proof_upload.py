"""Uploading proofs, one part for each request. The server says which parts it lacks, so an upload resumes."""

import hashlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from scops.base import store
from scops.gimps import text_files
from scops.gimps.files import submission
from scops.gimps.primenet import addresses, results, transport
from scops.gimps.primenet.account import RefusedResult
from scops.gimps.primenet.addresses import PROOFS
from scops.gimps.primenet.client import Client
from scops.gimps.primenet.failures import Declined, NoReply, quoted
from scops.gimps.primenet.folder_view import FolderView
from scops.gimps.primenet.pacing import Duty
from scops.gimps.primenet.transport import HttpReply
from scops.mersenne.proof import file as proof_file

SMALLEST_PART, LARGEST_PART = 1 << 20, 7 << 20  # the server takes 8 MB
MBIT_FOR_EACH_CARD = 1.0  # Prime95's limit
_PART_SECONDS = 60  # for so long, other requests may wait
_MOST_REFUSALS = 5  # which take most of a day
_UPLOADED, _REFUSALS = "409", ("400", "401")

_Needs = list[tuple[int, int]]  # the first and the last offset of each range


def duties(client: Client, view: FolderView) -> Iterator[Duty]:
    """Without `hold_proofs`, a proof lies here before its result has been sent, or even written."""
    waiting = view.unreported | {line.task.exponent for line in view.lines if line.task.test == "prp"}
    for path in submission.proofs_in(client.folder / submission.RELEASED_PROOFS):
        if (exponent := path.stem.partition("-")[0]).isdecimal() and int(exponent) not in waiting:
            yield Duty(f"proof {path.name}", PROOFS, f"upload {path}", partial(_upload, client, path, int(exponent)))


def _upload(client: Client, path: Path, exponent: int) -> None:
    """A refusal may only mean that the result has yet to be entered, so a proof is put aside only after several."""
    counts = client.ledger.refused_uploads
    try:
        _go_on(client, path, exponent)
    except Declined as error:
        counts[path.name] = counts.get(path.name, 0) + error.is_lasting
        if counts[path.name] < _MOST_REFUSALS:
            raise
        kept = submission.keep_as_refused(path).relative_to(client.folder)
        results.note_refusal(client, RefusedResult("", str(error), kept.as_posix()))
    counts.pop(path.name, None)


def _go_on(client: Client, path: Path, exponent: int) -> None:
    with store.trying_to(f"read {path}"):
        size = path.stat().st_size
        md5, url, needs = client.memory.uploads.pop(path.name, ("", "", []))
        md5 = md5 or proof_file.md5(path) or ""
    if not url:
        query = {"UserID": client.account.user, "Exponent": exponent, "FileSize": size, "FileMD5": md5}
        if not (answer := _answer(client, client.request(PROOFS, "proof_upload/", query=query), is_first=True)):
            return _finish(client, path, exponent)
        if not isinstance(named := answer.get("URLToUse"), str):
            raise Declined(f"{PROOFS} did not say where to send it")
        url, needs = addresses.for_upload(named, client.account.server), _needs(answer, size)
    if not (answer := _answer(client, _send_part(client, path, md5, url, needs[0]), is_first=False)):
        return _finish(client, path, exponent)
    if _bytes_in(rest := _needs(answer, size)) >= _bytes_in(needs):
        raise Declined(f"{PROOFS} asks again for what it has been sent")
    client.memory.uploads[path.name] = md5, url, rest
    return None


def _send_part(client: Client, path: Path, md5: str, url: str, need: tuple[int, int]) -> HttpReply:
    mbit = client.account.upload_mbit
    rate = 125_000 * (MBIT_FOR_EACH_CARD * len({card.id for card in client.situation.cards}) if mbit is None else mbit)
    most = min(max(int(rate * _PART_SECONDS), SMALLEST_PART), LARGEST_PART) if rate else LARGEST_PART
    first, last = need
    data = text_files.read_with(path, lambda file, _: text_files.read_at(file, first, min(last + 1 - first, most)))
    if not data:
        raise Declined("the file has changed")
    digest = hashlib.md5(data, usedforsecurity=False).hexdigest()
    query = {"FileMD5": md5, "DataOffset": first, "DataSize": len(data), "DataMD5": digest}
    return transport.request(PROOFS, url, query, files={"Data": (None, data)}, bytes_per_second=rate)


def _answer(client: Client, reply: HttpReply, is_first: bool) -> Mapping[str, Any] | None:
    """The reply's JSON, or None once the server has the whole proof."""
    answer = reply.json()
    status = str(answer.get("error_status", ""))
    message = f"{PROOFS} gave error {quoted(status)}: {quoted(answer.get('error_description', answer))}"
    if status not in ("", _UPLOADED, *_REFUSALS):
        raise NoReply(message, retry_after=reply.retry_after)
    if not status and (reply.status != 200 or not answer):
        raise reply.failure()
    client.has_heard_from(PROOFS)
    if status in _REFUSALS:  # of a part, it may only mean that the part was damaged on its way
        raise Declined(message, is_lasting=is_first)
    return None if status or "FileUploaded" in answer else answer


def _needs(answer: Mapping[str, Any], size: int) -> _Needs:
    try:
        needs = sorted((int(first), int(last)) for first, last in answer["need"].items())
    except (KeyError, AttributeError, TypeError, ValueError, OverflowError):
        needs = []
    if not needs or not all(0 <= first <= last < size for first, last in needs):
        raise Declined(f"{PROOFS} asks for no part of the file")
    return needs


def _bytes_in(needs: _Needs) -> int:
    return sum(last + 1 - first for first, last in needs)


def _finish(client: Client, path: Path, exponent: int) -> None:
    text_files.delete(path)
    client.notice(f"the proof of M{exponent} is uploaded")
