"""What a joined folder stores: who it is for PrimeNet, and what has passed between them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec

from scops.base import store
from scops.base.errors import DamagedFile
from scops.base.store import Format, Record
from scops.gimps.files.submission import ACCOUNT_NAME, LARGE_EXPONENT

ACCOUNT, LEDGER = Format("primenet-account", 1), Format("primenet-ledger", 1)
FORMER_NAME, LEDGER_NAME = "primenet.left", "primenet.ledger"
DAY_SECONDS, MOST_DAYS = 86400, 90

T = TypeVar("T")


@dataclass
class CardProfile:
    id: str
    name: str
    kind: str  # of its work: a name of `work_kinds`, or PrimeNet's number


@dataclass
class Account:
    user: str
    computer: str
    computer_id: str
    hardware_id: str
    cards: list[CardProfile]  # all that have worked here
    memory_mib: int
    cache_kib: int
    server: str | None = None
    devices: list[str] = field(default_factory=list)  # this and the next are `join`'s options, as they were typed
    api: str | None = None
    days: int = 7  # of work in stock
    upload_mbit: float | None = None  # 0 for no limit, and None for the usual one
    takes_certs: bool = True
    exponents: tuple[int, int] | None = None
    bits: tuple[int, int] | None = None
    # What the server has been told.
    registered_as: str = ""  # the program and the cards. It is empty while the server must be told again
    registered_at: float = 0.0
    preferences: list[int] = field(default_factory=list)  # of each worker. Likewise
    options_count: int = 0  # the server's count of changes, as far as they are known here
    has_unread_options: bool = False
    has_used_mersenne_ca: bool = False
    obsolete_version: str = ""  # of scops, which the server has turned away

    @property
    def uses_mersenne_ca(self) -> bool:
        return bool(self.exponents and self.exponents[0] >= LARGE_EXPONENT)

    def kind_of(self, card_id: str) -> str:
        return next((card for card in self.cards if card.id == card_id), self.cards[0]).kind


@dataclass
class Holding:
    """An assignment that the server has reserved for this folder."""

    key: str  # in the server's own letter case
    line: str
    exponent: int
    worker: int = 0
    is_queued: bool = False  # its line has been put into a work file
    is_unwanted: bool = False  # it is to be given back
    reported_at: float = 0.0
    is_date_guessed: bool = False  # its last report came before the card's speed was known
    failed_downloads: int = 0
    failed_at: float = 0.0  # when it was first found that no card can run it
    missing_since: float = 0.0  # from the work files

    @property
    def is_cert(self) -> bool:
        return self.line.lower().startswith("cert")


@dataclass
class RefusedResult:
    """The attributes are keys of the commands' JSON."""

    line: str  # it is empty if only the proof was refused
    reason: str
    proof: str | None = None  # its path in the folder
    time: float = 0.0


@dataclass
class FinalReply:
    """A server's last word on some results."""

    results: list[tuple[str, str]]  # the number of each one's file, and its line
    code: int | None  # PrimeNet's
    text: str
    time: float
    keeps_proof: bool = False  # it refuses one result, the last of the ledger's `refused`


@dataclass
class Ledger:
    held: dict[str, Holding] = field(default_factory=dict)  # by the key in upper case
    abandoned: list[str] = field(default_factory=list)  # keys to give back, if the server's list still has them
    # These are stored before a request and cleared after its reply, so what is left here may have been acted on.
    asking: list[int] = field(default_factory=list)  # workers that have asked PrimeNet for an assignment
    asking_large: list[int] = field(default_factory=list)  # likewise for mersenne.ca
    sending: list[str] = field(default_factory=list)  # digests of result lines
    unfiled: FinalReply | None = None  # it is counted below, but its results may not be marked as sent yet
    accepted: int = 0
    credit: float = 0.0  # GHz-days
    has_accepted_test: bool = False
    refused: list[RefusedResult] = field(default_factory=list)
    refused_assignments: int = 0  # since `join`
    refused_uploads: dict[str, int] = field(default_factory=dict)  # how often, by the proof's name
    cert_asked_at: float = 0.0
    problems: list[str] = field(default_factory=list)


def read(folder: Path, name: str = ACCOUNT_NAME) -> Account | None:
    """None if there is no such file. Raises StorageError."""
    try:
        return _read(ACCOUNT, folder / name, Account)
    except DamagedFile as error:
        raise DamagedFile(f"{error}. Run `scops join` again") from error


def write(folder: Path, account: Account) -> None:
    ACCOUNT.write(folder / ACCOUNT_NAME, Record(msgspec.to_builtins(account)))


def read_ledger(folder: Path) -> Ledger:
    """Raises StorageError."""
    return _read(LEDGER, folder / LEDGER_NAME, Ledger) or Ledger()


def read_or_rebuild_ledger(folder: Path, workers: int, notice: Callable[[str], None]) -> Ledger:
    """A damaged ledger is set aside, and the new one asks the server which assignments the folder holds."""
    try:
        return read_ledger(folder)
    except DamagedFile as error:
        notice(f"warning: {error}. It is now {store.set_aside(folder / LEDGER_NAME, error)}, and is begun again")
        write_ledger(folder, ledger := Ledger(asking=[*range(workers)]))
        return ledger


def write_ledger(folder: Path, ledger: Ledger) -> None:
    LEDGER.write(folder / LEDGER_NAME, Record(msgspec.to_builtins(ledger)))


def _read(kind: Format, path: Path, content: type[T]) -> T | None:
    try:
        return msgspec.convert(kind.read(path).fields, content) if store.status(path) else None
    except msgspec.ValidationError as error:
        raise DamagedFile(f"{path} is damaged: {error}") from error
