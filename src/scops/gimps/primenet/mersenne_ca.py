"""Exponents from 10^9 up, whose trial factoring mersenne.ca hands out and credits. Its assignments have no keys."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from scops.gimps.files import result_lines, tasks
from scops.gimps.files.submission import LARGE_EXPONENT, ResultEntry
from scops.gimps.primenet import folder_view, results, stock
from scops.gimps.primenet.account import RefusedResult
from scops.gimps.primenet.addresses import MERSENNE_CA
from scops.gimps.primenet.client import Client
from scops.gimps.primenet.failures import Declined, NoReply, NoWork, quoted
from scops.gimps.primenet.folder_view import FolderView
from scops.gimps.primenet.pacing import Duty, Pause

_LARGEST_EXPONENT = 2**32 - 1
_LARGEST_REPLY = 4 << 20
_BATCH_SECONDS, _LARGEST_BATCH = 300.0, 1000
_FIRST_LINES = 10  # for a card whose speed is not known
_DUPLICATE_WORDS = ("duplicate", "already")


def duties(client: Client, view: FolderView, now: float, workers: Sequence[int]) -> Iterator[Duty]:
    """Results go in batches: every five minutes, or sooner if a worker runs dry or the run ends."""
    waiting = [entry for entry in view.unsent if isinstance(entry.exponent, int) and entry.exponent >= LARGE_EXPONENT]
    is_pressing = not view.lines or not client.situation.takes_work or len(waiting) >= _LARGEST_BATCH
    if waiting and (is_pressing or client.memory.pacing.of("batch").until <= now):
        yield Duty("submit", MERSENNE_CA, "send results", partial(_submit, client, waiting[:_LARGEST_BATCH], now))
    for worker in client.ledger.asking_large:
        yield Duty(
            f"recover large {worker}", MERSENNE_CA, "list the assignments", partial(_fetch, client, view, worker)
        )
    for worker in (worker for worker in workers if stock.is_for_mersenne_ca(client, worker)):
        if worker not in client.ledger.asking_large and (count := _lines_wanted(client, view, now, worker)):
            name = f"fetch {stock.occasion(client, view, worker)}"
            yield Duty(name, MERSENNE_CA, "get work", partial(_fetch, client, view, worker, count))


def give_back(client: Client, worker: int) -> None:
    """Gives back all of a worker's assignments."""
    form = {**_identity(client, worker), "unreserve-all": client.account.user}
    answer = (reply := client.request(MERSENNE_CA, "tf1G.php", form=form)).json()
    if "error" in answer:
        raise Declined(f"{MERSENNE_CA} gave the error: {quoted(answer['error'])}")
    if "unreserved_count" not in answer:
        raise reply.failure()
    client.has_heard_from(MERSENNE_CA)


def _lines_wanted(client: Client, view: FolderView, now: float, worker: int) -> int:
    """The stock is filled only once half of it is gone, since one request can fetch many lines."""
    if not (held := view.stock(worker)):
        return _FIRST_LINES if client.ledger.accepted else 1
    each = max(held[-1].ends_in / len(held), 1e-3)
    full = min(stock.MOST_LARGE_LINES, max(1, int(stock.seconds_wanted(client, now) / each)))
    return full - len(held) if len(held) <= full // 2 else 0


def _identity(client: Client, worker: int) -> dict[str, object]:
    return {"gimps_login": client.account.user, "cpu": client.account.computer_id, "worker": worker}


def _fetch(client: Client, view: FolderView, worker: int, count: int = 0) -> None:
    """Without a `count`, it fetches the lines that the worker holds already."""
    joined, ledger, form = client.account, client.ledger, _identity(client, worker)
    if count:
        assert joined.exponents
        form |= {"min_exponent": joined.exponents[0], "max_exponent": min(joined.exponents[1], _LARGEST_EXPONENT)}
        form |= dict(zip(("tf_min", "tf_limit"), joined.bits or (), strict=False))
        form |= {"max_assignments": count, "download_worktodo": 1, "stages": 1}
        ledger.asking_large.append(worker)
        joined.has_used_mersenne_ca = True
        client.save()
    reply = client.request(
        MERSENNE_CA, "tf1G.php", form=form if count else form | {"myassignments": 1}, largest=_LARGEST_REPLY
    )
    found = {line: tasks.parse(line) for line in map(str.strip, reply.text.splitlines()) if _is_work(line)}
    if not found and reply.text.lstrip().startswith("<"):
        raise reply.failure()
    client.has_heard_from(MERSENNE_CA)
    known = view.unreported | {line.task.exponent for line in view.lines}
    if lines := [line for line, task in found.items() if task and task.exponent not in known]:
        folder_view.add_lines(client.folder, lines, client.notice)
        client.notice(f"{MERSENNE_CA} assigned {lines[0] if len(lines) == 1 else f'{len(lines):,} lines'}")
    ledger.asking_large.remove(worker)
    if count and not lines:
        raise NoWork(f"{MERSENNE_CA} has no work in that range. {'' if found else quoted(reply.text)}".rstrip(". "))


def _is_work(line: str) -> bool:
    return line.isascii() and line.isprintable() and line.startswith("Factor=") and not tasks.why_not(line)


def _submit(client: Client, entries: Sequence[ResultEntry], now: float) -> None:
    ledger = client.ledger
    files = {"results_file": ("results.json.txt", "\n".join(entry.line for entry in entries).encode())}
    details = {"query": {"json": 1}, "form": {"gimps_login": client.account.user}, "files": files}
    with results.sending(client, entries) as repeated:
        answer = (reply := client.request(MERSENNE_CA, "submit-results.php", **details, largest=_LARGEST_REPLY)).json()
        if reply.status != 200:
            raise reply.failure()
        if not isinstance(counts := answer.get("results"), dict):
            raise NoReply(f"{MERSENNE_CA} gave no verdict: {quoted(answer.get('error', answer.get('user_message')))}")
    client.has_heard_from(MERSENNE_CA)
    reasons = _reasons(answer)
    unnamed = _total(counts.get("rejected")) + _total(counts.get("unknown")) > len(reasons)
    for entry in entries:
        reason = reasons.get(_level(entry.line))
        if unnamed and not reason:  # it does not say which of them it has refused
            reason = quoted(answer.get("user_message", counts))
            reason = reason if not _total(counts.get("accepted")) else f"this reply to its whole batch: {reason}"
        is_duplicate = results.hash_of(entry) in repeated and any(word in (reason or "") for word in _DUPLICATE_WORDS)
        if reason is None or is_duplicate:
            ledger.accepted += 1
        else:
            ledger.refused_assignments += 1
            results.note_refusal(client, RefusedResult(entry.line, reason))
    ledger.credit += _total(counts.get("ghd"))
    results.conclude(client, entries, None, reply.text)
    client.memory.pacing.pauses["batch"] = Pause(now + _BATCH_SECONDS)
    client.notice(f"{MERSENNE_CA} has answered {len(entries):,} of the results: {quoted(answer.get('user_message'))}")


def _reasons(answer: Mapping[str, Any]) -> dict[object, str]:
    """Why each line was not accepted, by its `_level`. PHP writes an empty object as a list."""
    lines = listed if isinstance(listed := answer.get("lines"), dict) else {}
    groups = rejected if isinstance(rejected := lines.get("rejected"), dict) else {"rejected": rejected}
    groups = {"unknown": lines.get("unknown"), **groups}
    named = ((line, reason) for reason, group in groups.items() if isinstance(group, list) for line in group)
    return {_level(line): f"the reason: {quoted(reason).lower()}" for line, reason in named}


def _level(line: object) -> object:
    """What tells a result from the others, even if the server has written its line in another way."""
    fields = result_lines.decode(line if isinstance(line, str) else json.dumps(line))
    return repr([fields.get(name) for name in ("exponent", "worktype", "bithi")]) if fields else str(line)


def _total(value: object) -> float:
    """A count or an amount, which may be given for each kind of result."""
    parts = value.values() if isinstance(value, dict) else [value]
    return sum(part for part in parts if isinstance(part, int | float) and 0 <= part < 1e12)
