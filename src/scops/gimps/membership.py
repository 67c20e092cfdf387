"""`scops join` and `scops leave`. Each step can be repeated, so Ctrl-C simply interrupts them."""

import contextlib
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from scops.base import store
from scops.base.errors import CheckFailed, DamagedFile, Error, InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.base.worker import Deadline, Worker
from scops.gimps import work_kinds
from scops.gimps.compat import config
from scops.gimps.files import journal, set_aside, submission, task_files, tasks, tf_bans, worktodo
from scops.gimps.files.submission import LARGE_EXPONENT
from scops.gimps.files.worktodo import Line
from scops.gimps.lck import Locked
from scops.gimps.primenet import account, addresses, autoprimenet, exchange, folder_view, mersenne_ca, suitability
from scops.gimps.primenet.account import Account, CardProfile, Holding
from scops.gimps.primenet.autoprimenet import Registration
from scops.gimps.primenet.client import LONGEST_NAME, Client, Recollection, Situation, hardware_id, new_computer_id
from scops.gimps.primenet.failures import Halted
from scops.gimps.primenet.pacing import Duty
from scops.gimps.primenet.protocol import TRIAL_FACTORING, preference
from scops.gimps.scheduler import chosen_devices, connector, session
from scops.gimps.scheduler.chosen_devices import ChosenDevice
from scops.gimps.scheduler.queue import WorkQueue
from scops.gimps.settings import Settings
from scops.mersenne.selftest import selftest
from scops.runtime import discovery
from scops.runtime.limits import Limits

_LISTING_SECONDS = 600.0
_NOT_LEFT = "so the folder has not left. Nothing is lost: run `scops leave` again later"


@dataclass(frozen=True)
class JoinRequest:
    """What the command line gives. What it leaves open stays as it was."""

    settings: Mapping[str, object]  # `user`, `computer`, `device`, `api` and `work`, or None for each
    options: Mapping[str, object] = field(default_factory=dict)  # attributes of the account
    server: str | None = None
    takes_over: bool = False


@dataclass(frozen=True)
class Joined:
    """The attributes are the keys of the command's JSON."""

    user: str
    computer: str
    cards: list[dict[str, str]]  # each with its `id`, `name`, `kind` and `suggested`


def join(folder: Path, request: JoinRequest, reporter: Reporter) -> Joined:
    """Tests the cards, and registers the folder. Unless the server agrees, the folder stays as it was."""
    with store.trying_to(f"make the folder {folder}"):
        if not store.status(folder):
            folder.mkdir(parents=True)
    worktodo.require_folder(folder)
    with session.holding(folder):
        notice, theirs = reporter.notice, _registration_to_take_over(folder, request.takes_over)
        before = _earlier_account(folder, request.server, notice)
        settings = _settings(folder, request, theirs, before, notice)
        devices = chosen_devices.for_workers(settings, notice, Stop())
        limits = _limits(devices, settings.api)
        place = folder / (settings.residue_dir or "")
        suggestions = [suitability.suggest(each, store.free_bytes(place) // len(devices)) for each in limits]
        cards = []
        for device, suggestion in zip(devices, suggestions, strict=True):
            earlier = before.kind_of(device.id) if before else _kind_of_preference(theirs.preference)
            cards.append(CardProfile(device.id, device.name, device.kind or earlier or suggestion.kind))
            advice = "" if cards[-1].kind == suggestion.kind else f", though scops suggests {suggestion.kind}"
            notice(f"[{device.index}] {device.name} gets {cards[-1].kind} work{advice}, since {suggestion.reason}")
        suitability.check_disk(place, [card.kind for card in cards], notice)
        joined = _new_account(folder, request, settings, theirs, before, cards, limits)
        for device in {each.id: each for each in devices}.values():
            if not (before and any(card.id == device.id for card in before.cards)):
                _require_sound(device, settings.api, reporter)
        _register(folder, joined, cards, notice)
        if not account.read_ledger(folder).accepted:
            notice("until a result is accepted, scops takes one short assignment at a time, and no first test")
        autoprimenet.retire(folder, notice)
    listed = zip(cards, suggestions, strict=True)
    described = [{"id": card.id, "name": card.name, "kind": card.kind, "suggested": each.kind} for card, each in listed]
    return Joined(joined.user, joined.computer, described)


def _registration_to_take_over(folder: Path, takes_over: bool) -> Registration:
    if not autoprimenet.serves(folder):
        return Registration()
    if not (takes_over and autoprimenet.can_be_taken_over(folder)):
        raise InputError(autoprimenet.conflict(folder))
    autoprimenet.require_all_sent(folder)
    return autoprimenet.registration(folder)


def _earlier_account(folder: Path, server: str | None, notice: Callable[[str], None]) -> Account | None:
    try:
        before = account.read(folder)
    except DamagedFile as error:
        notice(
            f"warning: the account is damaged, and is now {store.set_aside(folder / submission.ACCOUNT_NAME, error)}"
        )
        return None
    if before and server and server != before.server:
        raise InputError(
            f"{folder} has joined {before.server or 'PrimeNet'}. Run `scops leave` before you join another"
        )
    return before


def _settings(
    folder: Path, request: JoinRequest, theirs: Registration, before: Account | None, notice: Callable[[str], None]
) -> Settings:
    # The names that the server knows outrank those in the folder's settings, which may be another client's.
    earlier = before if before and not theirs.user else theirs
    given = {name: value for name, value in request.settings.items() if value is not None}
    names = {"user": earlier.user or None, "computer": earlier.computer or None}
    settings = config.load_settings(folder, {**names, **given}, notice)
    if request.settings.get("work") and config.load_settings(folder, {}, lambda line: None).work:
        notice(f"warning: `work` in {folder / 'scops.toml'} outranks --work. Remove that line")
    if before:
        settings = connector.with_defaults(settings, before, waits=False)
    host = re.sub("[^A-Za-z0-9_-]", "_", platform.node().partition(".")[0])[:LONGEST_NAME] or "scops"
    user, computer = settings.user, settings.computer or host
    if not user:
        raise InputError("give --user, with the ID with which you log in at mersenne.org, or ANONYMOUS")
    for label, name in (("user ID", user), ("computer's name", computer)):
        if len(name) > LONGEST_NAME:
            raise InputError(f"PrimeNet takes up to {LONGEST_NAME} characters for the {label}, and {name!r} has more")
    return replace(settings, user=user, computer=computer)


def _kind_of_preference(text: str | None) -> str | None:
    with contextlib.suppress(InputError):
        return work_kinds.parse(text or "", "the preference")
    return None


def _limits(devices: Sequence[ChosenDevice], api: str | None) -> list[Limits]:
    with contextlib.closing(Worker()) as worker:
        worker.submit(partial(_listed_limits, [device.id for device in devices], api))
        limits: list[Limits] = worker.wait(Stop(), Deadline(_LISTING_SECONDS))
    return limits


def _listed_limits(ids: Sequence[str], api: str | None) -> list[Limits]:
    return [next(discovery.cards(each, api))[0].limits for each in ids]


def _new_account(
    folder: Path,
    request: JoinRequest,
    settings: Settings,
    theirs: Registration,
    before: Account | None,
    cards: list[CardProfile],
    limits: Sequence[Limits],
) -> Account:
    former = None
    with contextlib.suppress(DamagedFile):
        former = account.read(folder, account.FORMER_NAME)
    known = before or (former if former and former.server == request.server else None)
    by_id = {card.id: card for card in cards}
    is_same_machine = known and any(card.id in by_id for card in known.cards)
    memory, cache = min(each.memory for each in limits) >> 20, min(each.cache for each in limits) >> 10
    joined = replace(
        before or Account("", "", "", "", [], 0, 0, request.server),
        user=settings.user or "",
        computer=settings.computer or "",
        computer_id=theirs.computer_id or (known.computer_id if known else new_computer_id()),
        hardware_id=theirs.hardware_id or (known.hardware_id if known and is_same_machine else hardware_id(cards)),
        cards=[*by_id.values(), *(card for card in (before.cards if before else ()) if card.id not in by_id)],
        memory_mib=memory,
        cache_kib=cache,
        devices=[*settings.device] if request.settings.get("device") else before.devices if before else [],
        api=settings.api if request.settings.get("api") else before.api if before else None,
        registered_as="",
        preferences=[],
        obsolete_version="",
    )
    for name, value in request.options.items():
        setattr(joined, name, value)
    if joined.uses_mersenne_ca and not any(preference(card.kind) in TRIAL_FACTORING for card in cards):
        raise InputError(f"exponents from {LARGE_EXPONENT:,} up are only for trial factoring: add --work tf")
    return joined


def _require_sound(device: ChosenDevice, api: str | None, reporter: Reporter) -> None:
    result = selftest(device.id, api, 0, reporter, Stop())
    if not result.passed:
        errors = (*(check.error for check in result.checks), *(check.error for check in result.factoring))
        raise CheckFailed(
            f"{device.name} failed the self-test, so the folder has not joined: {next(filter(None, errors))}. "
            f"See `scops selftest --device {device.index}`, or name the other cards with --device"
        )
    reporter.notice(f"{device.name} passed the self-test")


def _register(folder: Path, joined: Account, cards: Sequence[CardProfile], notice: Callable[[str], None]) -> None:
    if joined.server and joined.server.startswith("http:") and not addresses.is_loopback(joined.server):
        notice(f"warning: {joined.server} has no TLS, so others on the network can read the assignments' keys")
    ledger = account.read_or_rebuild_ledger(folder, len(cards), notice)
    client = Client(folder, joined, ledger, Situation(cards, is_impatient=True), Recollection(), notice, stores=False)
    try:
        exchange.insist(client, client.prerequisite)
    except Halted as error:
        raise InputError(str(error)) from error
    for line in autoprimenet.waiting_certs(folder):
        if not tasks.why_not(line) and (task := tasks.parse(line)) and task.aid:
            ledger.held.setdefault(task.aid, Holding(task.aid, line, task.exponent))
    ledger.refused_assignments, ledger.problems = 0, []
    account.write_ledger(folder, ledger)
    account.write(folder, joined)
    store.remove(folder / account.FORMER_NAME)


def leave(folder: Path, reporter: Reporter) -> list[str]:
    """Sends what is finished, and gives back the rest, whose lines it returns. After a failure it can be repeated."""
    worktodo.require_folder(folder)
    with session.holding(folder):
        if not (joined := account.read(folder)):
            raise InputError(f"{folder} has not joined PrimeNet, so there is nothing to leave")
        if autoprimenet.serves(folder):
            raise InputError(autoprimenet.conflict(folder))
        try:
            return _leave(folder, joined, reporter)
        except Locked as error:
            raise Error(f"scops cannot change the queue, {_NOT_LEFT}. It was {error}") from error


def _leave(folder: Path, joined: Account, reporter: Reporter) -> list[str]:
    def notice(line: str) -> None:
        reporter.notice(tasks.without_keys(line))

    memory = Recollection()
    for path in journal.pending(folder):
        journal.complete(path, reporter)
    tf_bans.hold_back(folder, notice)
    (queue := WorkQueue(folder, notice)).settle()
    cards = [joined.cards[worker % len(joined.cards)] for worker in range(max(len(joined.preferences), 1))]
    situation = Situation(cards, takes_work=False, is_impatient=True, is_leaving=True)

    # The queue stays whole until the server has answered, and has listed what it holds for this computer.
    ledger = account.read_or_rebuild_ledger(folder, len(cards), notice)
    account.write_ledger(folder, replace(ledger, asking=sorted({*ledger.asking, *range(len(cards))})))
    exchange.settle(folder, situation, memory, notice)
    if (ledger := account.read_ledger(folder)).asking:
        raise Error(f"PrimeNet did not answer, {_NOT_LEFT}")

    _remove(folder, lambda line: bool(tasks.aid_of(line.text)) and not _is_large(line), notice, keeps=True)
    for holding in ledger.held.values():
        holding.is_unwanted = True
    account.write_ledger(folder, ledger)
    exchange.settle(folder, situation, memory, notice)
    kept = len(account.read_ledger(folder).held)
    if left := connector.left_unsent(folder) or (kept and f"{kept:,} of the assignments could not be given back"):
        raise Error(f"{left}, {_NOT_LEFT}")
    if joined.has_used_mersenne_ca:
        memory.returned += _leave_mersenne_ca(folder, situation, notice)

    with store.trying_to(f"rename {folder / submission.ACCOUNT_NAME}"):
        store.replace(folder / submission.ACCOUNT_NAME, folder / account.FORMER_NAME)
    queue.settle()
    if (queued := queue.stems()) is not None:
        for sentence in task_files.left_over(folder, queued).values():
            notice(sentence)
    return memory.returned


def _is_large(line: Line) -> bool:
    return bool(line.task and line.task.test == "tf" and line.task.exponent >= LARGE_EXPONENT)


def _remove(folder: Path, is_chosen: Callable[[Line], bool], notice: Callable[[str], None], keeps: bool) -> list[str]:
    """Takes lines out of the work files, and returns them. If it `keeps` them, they are set aside."""
    removed = []
    for number in worktodo.numbers(folder):
        with folder_view.editing(folder, number, notice) as file:
            lines = [*filter(is_chosen, (*file.lines, *file.unusable))]
            if lines and keeps:
                set_aside.move(file, dict.fromkeys(lines, "the folder is leaving PrimeNet"), lambda line: None)
            elif lines:
                file.edit(dict.fromkeys(lines))
            file.compact(at_once=True)
            removed += [line.text for line in lines]
    return removed


def _leave_mersenne_ca(folder: Path, situation: Situation, notice: Callable[[str], None]) -> list[str]:
    joined = account.read(folder)
    assert joined
    client = Client(folder, joined, account.read_ledger(folder), situation, Recollection(), notice)
    workers = [*range(len(situation.cards))]

    def give_back() -> None:
        mersenne_ca.give_back(client, workers[-1])
        workers.pop()

    duty = Duty("return", addresses.MERSENNE_CA, "give back the assignments", give_back)
    exchange.insist(client, lambda: duty if workers else None)
    return _remove(folder, _is_large, notice, keeps=False)
