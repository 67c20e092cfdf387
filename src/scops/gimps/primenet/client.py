"""A folder's side of the talk with PrimeNet: its stored state, its requests, and its registration."""

import hashlib
import math
import platform
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from scops.base.errors import InputError
from scops.base.version import VERSION
from scops.base.worker import usable_cores
from scops.gimps import work_kinds
from scops.gimps.files.result_lines import PROGRAM
from scops.gimps.files.submission import UnsentReader
from scops.gimps.primenet import account, addresses, protocol, transport
from scops.gimps.primenet.account import DAY_SECONDS, MOST_DAYS, Account, CardProfile, Ledger
from scops.gimps.primenet.addresses import PRIMENET
from scops.gimps.primenet.failures import Declined, Halted, NoReply, quoted
from scops.gimps.primenet.pacing import Duty, Pacing
from scops.gimps.primenet.protocol import FIRST_TESTS, Reply
from scops.gimps.primenet.transport import HttpReply

LONGEST_NAME = 20
_PLATFORMS = {"Linux": "Linux64", "Windows": "Windows64", "Darwin": "Mac OS X 64-bit"}
_LEAST_CACHE_KIB = 512  # the server gives no Lucas-Lehmer test to a computer with less


@dataclass(frozen=True)
class Situation:
    """What the scheduler tells the connector."""

    cards: Sequence[CardProfile]  # one for each worker. An empty kind means the one that `join` chose
    takes_work: bool = True
    ends_at: float = math.inf  # the run's end, in Unix time
    is_impatient: bool = False  # it is about to end, so a request that has failed a few times is left
    is_leaving: bool = False  # so the assignments need no reports, nor a place in the queue
    failed_lines: frozenset[str] = frozenset()  # in the queue, which no card takes any more


@dataclass
class Recollection:
    """What the connector knows only for the length of a run."""

    pacing: Pacing = field(default_factory=Pacing)
    unsent: UnsentReader = field(default_factory=UnsentReader)
    uploads: dict[str, tuple[str, str, list[tuple[int, int]]]] = field(default_factory=dict)  # MD5, URL and needs
    listing: dict[int, tuple[int, int]] = field(default_factory=dict)  # by worker: the next position, and the lost
    answered: int = 0  # results
    returned: list[str] = field(default_factory=list)  # lines
    told: set[str] = field(default_factory=set)


class Client:
    """Change `account` and `ledger`, and then `save`. A `join` that may yet fail `stores` nothing."""

    def __init__(
        self,
        folder: Path,
        joined: Account,
        ledger: Ledger,
        situation: Situation,
        memory: Recollection,
        notice: Callable[[str], None],
        stores: bool = True,
    ) -> None:
        self.folder, self.account, self.ledger, self.situation = folder, joined, ledger, situation
        self.memory, self.notice, self._stores = memory, notice, stores
        self._stored = [msgspec.json.encode(joined), msgspec.json.encode(ledger)]

    def save(self) -> None:
        """Stores what has changed. Raises StorageError."""
        current = [msgspec.json.encode(self.account), msgspec.json.encode(self.ledger)]
        if self._stores and current[0] != self._stored[0]:
            account.write(self.folder, self.account)
        if self._stores and current[1] != self._stored[1]:
            account.write_ledger(self.folder, self.ledger)
        self._stored = current

    def tell_once(self, line: str) -> None:
        if line not in self.memory.told:
            self.memory.told.add(line)
            self.notice(line)

    @property
    def kinds(self) -> list[str]:
        return [card.kind or self.account.kind_of(card.id) for card in self.situation.cards]

    @property
    def preferences(self) -> list[int]:
        """What each worker asks for now. First tests wait until the server has accepted a test from this folder."""
        wanted, check = map(protocol.preference, self.kinds), protocol.preference("double-check")
        return [check if each in FIRST_TESTS and not self.ledger.has_accepted_test else each for each in wanted]

    def request(self, service: str, path: str, **details: Any) -> HttpReply:
        return transport.request(service, addresses.of(service, path, self.account.server), **details)

    def has_heard_from(self, service: str) -> None:
        if (pause := self.memory.pacing.pauses.pop(service, None)) and pause.count > 2:
            self.notice(f"{service} answers again")

    def call(self, transaction: str, fields: Mapping[str, object], expected: Sequence[int] = ()) -> Reply:
        """Returns a success, or one of the `expected` errors. Raises NoReply, Declined or Halted for anything else."""
        query = {**protocol.HEAD, "t": transaction, "g": self.account.computer_id, **fields, **protocol.UNSIGNED}
        answer = self.request(PRIMENET, "v5server/", query=query)
        if not (reply := protocol.parse_reply(answer.text)):
            raise answer.failure()
        message = f"{PRIMENET} gave {reply}"
        if reply.code in (protocol.BUSY, *protocol.DATABASE_FAULTS):
            raise NoReply(message, may_have_acted=reply.code != protocol.BUSY)
        self.has_heard_from(PRIMENET)
        if not reply.code or reply.code in expected:
            return reply
        if reply.code == protocol.OBSOLETE:
            self.account.obsolete_version = VERSION
        if reply.code in protocol.HALTING:
            raise Halted(f"{message}. {_REMEDIES.get(reply.code, 'Upgrade scops, or ask at mersenneforum.org')}")
        if reply.code in protocol.NEEDS_NEW_ID:
            self.account.computer_id, self.account.options_count = new_computer_id(), 0
        if reply.code in (*protocol.NEEDS_NEW_ID, protocol.STALE_COMPUTER):
            self.account.registered_as = ""
        if reply.code in (*protocol.NEEDS_NEW_ID, protocol.STALE_OPTIONS):
            self.account.preferences = []
        raise Declined(message, is_lasting=reply.code == protocol.BAD_PARAMETER)

    def prerequisite(self) -> Duty | None:
        """What must be done before any other request to PrimeNet."""
        is_leaving = self.situation.is_leaving
        if not self.account.registered_as or (self.account.registered_as != self._identity and not is_leaving):
            return Duty("register", PRIMENET, "register this computer", self._register)
        if not self.account.preferences or (self.account.preferences != self.preferences and not is_leaving):
            return Duty("set options", PRIMENET, "set the kind of work", self._send_options)
        return None

    def upkeep(self, now: float) -> Iterator[Duty]:
        """The daily update, which shows whether the user has changed the options on the web."""
        if abs(now - self.account.registered_at) >= DAY_SECONDS:
            yield Duty("update", PRIMENET, "update this computer's data", self._register)
        if self.account.has_unread_options:
            yield Duty("read options", PRIMENET, "read the options", self._read_options)

    @property
    def _identity(self) -> str:
        return " ".join([VERSION, *sorted({card.id for card in self.situation.cards})])

    def _register(self) -> None:
        joined, cards = self.account, self.situation.cards
        if not {card.id for card in cards} & {card.id for card in joined.cards}:  # the folder is on another machine
            joined.hardware_id = hardware_id(cards)
        known = {card.id for card in joined.cards}
        joined.cards += [
            CardProfile(card.id, card.name, joined.cards[0].kind) for card in cards if card.id not in known
        ]
        application = f"{_PLATFORMS.get(platform.system(), platform.system())},{PROGRAM},v{VERSION}"
        fields: dict[str, object] = {"hg": joined.hardware_id, "wg": "", "a": application, "c": _model(cards), "f": ""}
        fields |= {"L1": 8, "L2": max(joined.cache_kib, _LEAST_CACHE_KIB), "np": max(usable_cores(), len(cards))}
        fields |= {"hp": 1, "m": joined.memory_mib, "s": 1000, "h": 24, "r": 1000}
        reply = self.call("uc", fields | {"u": joined.user, "cn": joined.computer})
        if protocol.KEY.fullmatch(given := reply.fields.get("g", "")):
            joined.computer_id = given
        user, computer = (quoted(reply.fields.get(key, ""))[: 2 * LONGEST_NAME] for key in ("u", "cn"))
        if user == "admin_user_anon" and joined.user.upper() != (user := "ANONYMOUS"):
            doubt = f"{PRIMENET} takes {joined.user!r} for an anonymous user. {_REMEDIES[protocol.UNKNOWN_USER]}"
            if not self._stores:
                raise Halted(doubt)
            self.notice(f"warning: {doubt}")
        joined.user, joined.computer = user or joined.user, computer or joined.computer
        joined.has_unread_options = bool(joined.preferences) and (reply.number("od") or 0) > joined.options_count
        joined.registered_as, joined.registered_at = self._identity, time.time()

    def _send_options(self) -> None:
        joined, preferences = self.account, self.preferences
        is_alike, memory = len(set(preferences)) == 1, joined.memory_mib * 9 // 10
        common = {"w": preferences[0] if is_alike else None, "nw": len(preferences), "DaysOfWork": joined.days}
        reply = self.call("po", {**common, "DayMemory": memory, "NightMemory": memory})
        for worker, preference in enumerate([] if is_alike else preferences):
            reply = self.call("po", {"c": worker, "w": preference})
        joined.preferences, joined.options_count = preferences, reply.number("od") or joined.options_count
        joined.has_unread_options = False

    def _read_options(self) -> None:
        joined = self.account
        for worker, card in enumerate(self.situation.cards):
            reply = self.call("po", {"c": worker})
            if 1 <= (days := reply.number("DaysOfWork") or 0) <= MOST_DAYS:
                joined.days = days
            if (preference := reply.number("w")) not in (None, joined.preferences[worker]):
                joined.preferences[worker] = preference or 0  # if it cannot stay so, it is set back
                self._adopt(card, str(preference))
            joined.options_count = reply.number("od") or joined.options_count
        joined.has_unread_options = False

    def _adopt(self, card: CardProfile, preference: str) -> None:
        try:
            kind = work_kinds.parse(preference, "the preference")
        except InputError:
            self.notice(f"warning: scops cannot do the kind of work {preference} that is set on PrimeNet's web site")
            return
        for stored in self.account.cards:
            if stored.id == card.id and not card.kind:
                stored.kind = kind
                self.notice(f"{card.name} now gets the kind of work {kind}, as is set on PrimeNet's web site")


_REMEDIES = {
    protocol.UNKNOWN_USER: "Give `scops join --user` the ID with which you log in at mersenne.org",
    protocol.OBSOLETE: "Upgrade scops",
    46: "Choose another kind with `scops join --work`",
}


def new_computer_id() -> str:
    return secrets.token_hex(16)


def hardware_id(cards: Sequence[CardProfile]) -> str:
    words = [platform.node(), *sorted({f"{card.id} {card.name}" for card in cards})]
    return hashlib.sha256("\n".join(words).encode(errors="replace")).hexdigest()[:32]


def _model(cards: Sequence[CardProfile]) -> str:
    """The cards' models, in the 8 to 64 characters that the server takes."""
    counts = Counter({card.id: card.name for card in cards}.values())
    model = ", ".join(name if count == 1 else f"{count} x {name}" for name, count in counts.items())
    return (model if len(model) >= 8 else f"Processor {model}")[:64].strip()
