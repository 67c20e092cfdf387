"""Runs the pieces of a search on this computer's cards, or on those of a Dask cluster's workers."""

import contextlib
import os
import queue
import socket
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import Error, InputError, missing_extra
from scops.base.progress import Reporter
from scops.base.stop import Stop, Stopped
from scops.runtime import discovery
from scops.runtime.device import Device
from scops.runtime.tuning.autotune import WrongAnswer

TopRecords = NDArray[np.void]  # a top list, in records of the search's own kind
_CONNECT_SECONDS = 30
_GROWTH, _LARGEST_PIECE = 4, 1 << 24


class PieceRunner(Protocol):
    """A search that is ready on one card."""

    device: Device

    def run(self, piece: range, floors: Sequence[float], stop: Stop) -> TopRecords:
        """The top list of these trials. Raises Stopped."""


class PiecewiseSearch(Protocol):
    """Numbered trials, any range of which can run by itself. It is pickled, with its data, for a cluster."""

    @property
    def size(self) -> int:
        """The number of trials."""

    unit: str  # what the trials are called
    grain: int  # the fewest trials that are worth a piece

    def open(self, devices: Sequence[Device], reporter: Reporter, stop: Stop) -> PieceRunner:
        """Prepares one card, through one of its APIs."""

    def empty(self) -> TopRecords: ...

    def merged(self, first: TopRecords, second: TopRecords) -> TopRecords:
        """The top list of two pieces together, whatever their order."""

    def floors(self, top: TopRecords) -> Sequence[float]:
        """The levels of the list so far that save a later piece work."""


@dataclass(frozen=True)
class FinishedPiece:
    piece: range
    rest: range  # of the trials that were offered, which this card has left for others
    next_size: int  # that it would take
    top: TopRecords
    seconds: float  # without preparing the card
    card: str  # a name that no other card of the cluster has


def local_cards(
    which: Device | discovery.Which, api: str | None, passed_over: discovery.Listener
) -> list[list[Device]]:
    """The APIs of each card that `which` lists with commas. The default is every GPU, or else the CPU."""
    if isinstance(which, Device):
        return [[which]]
    if which is not None:
        named = [discovery.devices_of_card(one, api, passed_over) for one in str(which).split(",")]
        return list({card[0].id: card for card in named}.values())
    every = [card[: 1 if api else None] for card in discovery.cards(None, api, passed_over)]
    return [card for card in every if card[0].kind != "cpu"] or every[:1]


class CardPool:
    """Gives each piece to an idle card. A card is prepared for its first piece, so a short search uses only the best.

    Each card's pieces begin small, and grow until they take the given time. A slow card so never holds up the end.
    A pickled copy takes the cards of the process that it arrives in.
    """

    def __init__(
        self, search: PiecewiseSearch, cards: Sequence[Sequence[Device]] = (), reporter: Reporter | None = None
    ):
        self._search, self._cards, self._reporter = search, list(cards), reporter or Reporter()
        self._idle: queue.LifoQueue[PieceRunner | Sequence[Device]] = queue.LifoQueue()
        self._lock, self.stop = threading.Lock(), Stop()
        self._usable: int | None = None
        self._sizes: dict[PieceRunner, int] = {}
        self.first_device: Device | None = None

    def __reduce__(self) -> tuple[type["CardPool"], tuple[PiecewiseSearch]]:
        return CardPool, (self._search,)

    def run(self, offered: range, floors: Sequence[float], seconds: float) -> FinishedPiece:
        runner, grain = self._take(), self._search.grain
        try:
            self.stop.check()
            size, began = self._sizes.get(runner, grain), time.perf_counter()
            top = runner.run(piece := offered[:size], floors, self.stop)
            taken = max(time.perf_counter() - began, 1e-6)
            fitting = min(int(len(piece) * seconds / taken), max(size, _GROWTH * len(piece)), _LARGEST_PIECE)
            self._sizes[runner] = max(grain, fitting)
            card = f"{socket.gethostname()} {os.getpid()} {id(runner)}"
            return FinishedPiece(piece, offered[size:], self._sizes[runner], top, taken, card)
        finally:
            self._idle.put(runner)

    def _take(self) -> PieceRunner:
        with self._lock:
            if self._usable is None:
                cards = self._cards or local_cards(None, None, self._reporter.notice)
                self._usable = len(cards)
                for card in reversed(cards):
                    self._idle.put(card)
        while isinstance(taken := self._idle.get(), Sequence):
            try:
                self.stop.check()
                runner = self._search.open(taken, self._reporter, self.stop)
            except BaseException as error:
                with self._lock:
                    if self._usable == 1 or not isinstance(error, Error) or isinstance(error, Stopped | WrongAnswer):
                        self._idle.put(taken)
                        raise
                    self._usable -= 1
                self._reporter.notice(f"{taken[0].name} takes no part in the search: {error}")
            else:
                self.first_device = self.first_device or runner.device
                self._reporter.notice(f"running on {runner.device}")
                return runner
        return taken


@dataclass(frozen=True)
class PieceExecutor:
    """Dask's futures have the methods of the standard library's that are used here."""

    submit: Callable[[range, Sequence[float], float], "Future[FinishedPiece]"]  # the arguments of CardPool.run
    slots: Callable[[], int]  # how many pieces can run at once


@dataclass
class SearchWorkers:
    """Where pieces run: on `cards`, or on the cluster of a `scheduler`. The first card does all other work."""

    cards: Sequence[Sequence[Device]]
    scheduler: str | None = None
    device: Device = field(init=False)  # the first card, through the API that its pieces have used

    def __post_init__(self) -> None:
        self.device = self.cards[0][0]
        if self.scheduler is not None:
            _distributed()

    def running(self, search: PiecewiseSearch, reporter: Reporter) -> contextlib.AbstractContextManager[PieceExecutor]:
        """The pieces that are unfinished at the end of the block are abandoned."""
        return self._threads(search, reporter) if self.scheduler is None else self._cluster(search, reporter)

    @contextlib.contextmanager
    def _threads(self, search: PiecewiseSearch, reporter: Reporter) -> Iterator[PieceExecutor]:
        pool, count = CardPool(search, self.cards, reporter), len(self.cards)
        with ThreadPoolExecutor(count) as threads:
            try:
                yield PieceExecutor(lambda *offer: threads.submit(pool.run, *offer), lambda: count)
            finally:
                pool.stop.request()
        self.device = pool.first_device or self.device

    @contextlib.contextmanager
    def _cluster(self, search: PiecewiseSearch, reporter: Reporter) -> Iterator[PieceExecutor]:
        try:
            client = _distributed().Client(self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {self.scheduler!r}: {error}") from None
        name = f"scops-{uuid.uuid4().hex}"

        def slots() -> int:
            return sum(client.nthreads().values())

        def submit(offered: range, floors: Sequence[float], seconds: float) -> Any:
            return client.submit(CardPool.run, pool, offered, floors, seconds, key=(name, offered.start))

        with client:
            # As the result of a task, the data can be sent again even if every worker that had them is lost.
            with warnings.catch_warnings(action="ignore"):  # of a large task
                pool = client.submit(CardPool, search, key=f"{name}-data")
            workers = len(client.nthreads())
            reporter.notice(
                f"running on {self.scheduler}, " + (f"workers: {workers}" if workers else "once it has workers")
            )
            try:
                yield PieceExecutor(submit, slots)
            except (_distributed().KilledWorker, CancelledError, OSError) as error:
                raise Error(f"the cluster at {self.scheduler} failed, and the same command resumes: {error}") from None


def _distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError(missing_extra("dask", "--scheduler")) from None
    return distributed
