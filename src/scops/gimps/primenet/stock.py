"""Getting assignments: enough for each worker's days of stock, and those whose replies were lost.

A worker is stored as asking before its request goes out. If no reply clears that, asking again could reserve a second
exponent, so the server's list of the worker's assignments is read instead.
"""

import time
from collections.abc import Iterator, Mapping
from functools import partial

from scops.gimps.files import tasks
from scops.gimps.files.submission import LARGE_EXPONENT
from scops.gimps.primenet import assignments, folder_view, protocol
from scops.gimps.primenet.account import DAY_SECONDS, Holding
from scops.gimps.primenet.addresses import PRIMENET
from scops.gimps.primenet.client import Client
from scops.gimps.primenet.failures import Declined, Halted, NoReply, NoWork
from scops.gimps.primenet.folder_view import FolderView, QueuedLine
from scops.gimps.primenet.pacing import Duty
from scops.gimps.primenet.protocol import FIRST_TESTS, TRIAL_FACTORING, Reply

# For a worker, in case a speed is measured wrongly. They last a week at 100 minutes, 10 minutes and 1 minute each.
_MOST_TESTS, _MOST_SHORT_LINES, MOST_LARGE_LINES = 100, 1000, 10_000
MOST_REFUSED = 3  # assignments, before one is accepted
_SHORTEST_FIRST = [*TRIAL_FACTORING, 4, 160, 161]
_MOST_UNUSABLE = 3  # in a row, and of a worker's lines that have failed
_CERT_SECONDS, _CERT_PERCENT = 8 * 3600, 10
_SHORT_LIST = 20  # a longer one is read only until its surplus over the ledger has been found


def seconds_wanted(client: Client, now: float) -> float:
    return min(client.account.days * DAY_SECONDS, client.situation.ends_at - now)


def wanting(client: Client, view: FolderView, now: float) -> list[int]:
    """The workers that should get another assignment."""
    ledger, preferences = client.ledger, client.preferences
    if not client.situation.takes_work or (not ledger.accepted and ledger.refused_assignments >= MOST_REFUSED):
        return []
    held, workers = assignments.under_way(client, view), range(len(preferences))
    if not ledger.accepted:
        if held or view.expected or view.unreported or ledger.asking or ledger.asking_large:
            return []
        return sorted(workers, key=lambda each: [*_SHORTEST_FIRST, preferences[each]].index(preferences[each]))
    # Those that want first tests share one double check.
    waiting = [each for each in workers if protocol.preference(client.kinds[each]) in FIRST_TESTS - {preferences[each]}]
    is_checking = any(holding.worker in waiting for holding in held) or {*ledger.asking} & {*waiting}

    def lacks_work(worker: int) -> bool:
        stock, own = view.stock(worker), [each for each in held if each.worker == worker]
        most = _MOST_SHORT_LINES if preferences[worker] in _SHORTEST_FIRST else _MOST_TESTS
        most = MOST_LARGE_LINES if is_for_mersenne_ca(client, worker) else most
        # The server may give a kind of work that goes to another card. Then that fills up, and this one does not.
        if len(stock) >= most or sum(each.exponent not in view.unreported for each in own) >= 2 * most:
            return False
        if worker in ledger.asking or any(not each.is_queued and not each.is_cert for each in own):
            return False
        if sum(each.line in view.failed_lines for each in own) >= _MOST_UNUSABLE:
            return False
        if worker in waiting:
            return not (is_checking or stock)
        return not stock or (view.is_measured(stock[-1]) and stock[-1].ends_in < seconds_wanted(client, now))

    return sorted(filter(lacks_work, workers), key=lambda worker: len(view.stock(worker)))


def is_for_mersenne_ca(client: Client, worker: int) -> bool:
    return client.account.uses_mersenne_ca and client.preferences[worker] in TRIAL_FACTORING


def occasion(client: Client, view: FolderView, worker: int) -> str:
    """Ends a duty's name. A worker that has run dry asks at once, though the server had nothing a while ago."""
    return f"{worker} {client.preferences[worker]} {'' if view.stock(worker) else client.memory.answered}"


def fetches(client: Client, view: FolderView, now: float, workers: list[int]) -> Iterator[Duty]:
    for worker in workers:
        if not is_for_mersenne_ca(client, worker):
            yield Duty(f"fetch {occasion(client, view, worker)}", PRIMENET, "get work", partial(_fetch, client, worker))
    ledger = client.ledger
    takers = [worker for worker, each in enumerate(client.preferences) if each not in TRIAL_FACTORING]
    has_cert = any(each.is_cert for each in assignments.under_way(client, view))
    if not (client.account.takes_certs and client.situation.takes_work and takers) or has_cert or ledger.asking:
        return
    idle = [worker for worker in takers if worker in workers and not view.stock(worker)]
    pauses = [client.memory.pacing.of(f"fetch {occasion(client, view, worker)}") for worker in idle]
    name = f"cert {client.memory.answered}"
    if pauses and pauses[0].is_lasting and not client.memory.pacing.of(name).is_lasting:  # it has nothing else to do
        yield Duty(name, PRIMENET, "get a Cert", partial(_fetch, client, idle[0], is_cert=True))
    elif ledger.accepted and abs(now - ledger.cert_asked_at) >= _CERT_SECONDS:
        yield Duty("cert", PRIMENET, "get a Cert", partial(_fetch, client, takers[0], is_cert=True))


def recoveries(client: Client, view: FolderView) -> Iterator[Duty]:
    for worker in client.ledger.asking:
        yield Duty(f"recover {worker}", PRIMENET, "list the assignments", partial(_recover, client, view, worker))


def claims(client: Client, view: FolderView) -> Iterator[Duty]:
    """Reserves the first of the user's own lines. A long list would expire before its turn."""
    if client.ledger.asking or not client.situation.takes_work:
        return
    busy = view.finishing | {each.exponent for each in client.ledger.held.values() if not each.is_queued}
    room = {True: len(client.kinds) * _MOST_SHORT_LINES, False: len(client.kinds) * assignments.NEXT_LINES}
    for line in view.lines:
        if (task := line.task).exponent < LARGE_EXPONENT and task.test != "cert":
            room[task.test == "tf"] -= 1
            if room[task.test == "tf"] >= 0 and task.exponent not in busy and folder_view.wants_key(line):
                doing = f"reserve M{task.exponent}"
                yield Duty(f"claim {line.text}", PRIMENET, doing, partial(_claim, client, view, line))


def _ask(client: Client, transaction: str, worker: int, fields: Mapping[str, object], *expected: int) -> Reply:
    """The caller must put a reply's assignment into the ledger before it is next saved."""
    ledger = client.ledger
    ledger.asking.append(worker)
    client.memory.listing.pop(worker, None)
    client.save()
    try:
        reply = client.call(transaction, {"c": worker, **fields}, [protocol.NO_ASSIGNMENT, *expected])
        if not reply.code and not protocol.KEY.fullmatch(reply.fields.get("k", "")):
            raise NoReply(f"{PRIMENET} gave an assignment without a key")
    except (NoReply, Declined, Halted) as error:
        if not (isinstance(error, NoReply) and error.may_have_acted):
            ledger.asking.remove(worker)
        raise
    ledger.asking.remove(worker)
    return reply


def _fetch(client: Client, worker: int, is_cert: bool = False) -> None:
    """What cannot run is kept until the next has come, or the server would hand the same one out again."""
    joined = client.account
    fields: dict[str, object] = {"cert": _CERT_PERCENT} if is_cert else {}
    if joined.exponents and not is_cert and not joined.uses_mersenne_ca:
        fields |= {"min": joined.exponents[0], "max": joined.exponents[1]}
    if joined.bits and not is_cert and client.preferences[worker] in TRIAL_FACTORING:
        fields |= {"sf": joined.bits[0], "ef": joined.bits[1]}
    for _ in range(1 if is_cert else _MOST_UNUSABLE):
        reply = _ask(client, "ga", worker, fields, protocol.BAD_ASSIGNMENT_TYPE)
        if is_cert:
            client.ledger.cert_asked_at = time.time()
        if reply.code:
            raise NoWork(
                "" if is_cert else f"{PRIMENET} has no work for {_described(client, worker)}, and gave {reply}"
            )
        is_new = reply.fields["k"].upper() not in client.ledger.held
        if is_new and not _hold(client, worker, reply).is_unwanted:
            return
    raise Declined(f"{PRIMENET} gives work that scops cannot run, or has already")


def _described(client: Client, worker: int) -> str:
    kind = client.kinds[worker]
    is_waiting = protocol.preference(kind) != client.preferences[worker]
    return f"{client.situation.cards[worker].name} ({'a double check, which comes first' if is_waiting else kind})"


def _hold(client: Client, worker: int, reply: Reply) -> Holding:
    key, line = reply.fields["k"], protocol.work_line(reply)
    client.ledger.held[key.upper()] = holding = Holding(key, line, reply.number("n") or 0, worker)
    if key.upper() in client.ledger.abandoned:
        holding.is_unwanted = True
    elif reason := tasks.why_not(line):
        holding.is_unwanted = True
        client.notice(f"scops cannot run {tasks.without_keys(line)[:200]}: {reason}")
    elif reply.fields.keys() & {"pp", "ppm", "ph"}:
        client.tell_once(f"warning: {PRIMENET} suggests a form for proofs, but scops makes its usual ones")
    return holding


def _recover(client: Client, view: FolderView, worker: int) -> None:
    """Reads one entry, from the list's end down: an entry only ever moves down, so none is missed meanwhile."""
    ledger, listing = client.ledger, client.memory.listing
    position, lost = listing.get(worker, (0, 0))  # position 0 asks for the length. A negative `lost` is unknown
    reply = client.call("ga", {"c": worker, "a": position}, [protocol.NO_ASSIGNMENT, protocol.BAD_PARAMETER])
    key = "" if reply.code else reply.fields.get("k", "")
    if is_new := bool(protocol.KEY.fullmatch(key)) and key.upper() not in ledger.held:
        _hold(client, worker, reply)
    if position:
        position, lost = 0 if is_new and lost == 1 else position - 1, lost - is_new
    elif not reply.code:
        position = min(max(reply.number("a") or 0, 0), 2 * _MOST_SHORT_LINES)
        known = sum(each.worker == worker for each in assignments.under_way(client, view))
        # A result whose reply was lost may have ended an assignment, which would hide a new one from the count.
        lost = position - known if position > _SHORT_LIST and not ledger.sending else -1
        position = position if lost else 0
    listing[worker] = position, lost
    if not position:
        ledger.asking.remove(worker)


def _claim(client: Client, view: FolderView, line: QueuedLine) -> None:
    worker = next((each.device for each in view.expected if each.line == line.text), 0) % len(client.kinds)
    fields, final = protocol.claim_fields(line.text, line.task), (protocol.BAD_PARAMETER, protocol.BAD_ASSIGNMENT_TYPE)
    reply = _ask(client, "ra", worker, fields, *final, protocol.NOT_NEEDED)
    if reply.code:
        client.notice(f"warning: M{line.task.exponent} runs without an assignment, as {PRIMENET} gave {reply}")
        folder_view.set_key(client.folder, line, "N/A", client.notice)
        return
    key = reply.fields["k"]
    text = folder_view.with_key(line.text, key)
    client.ledger.held[key.upper()] = holding = Holding(key, text, line.task.exponent, worker)
    holding.is_unwanted = not folder_view.set_key(client.folder, line, key, client.notice)  # it has ended
    holding.is_queued = True
