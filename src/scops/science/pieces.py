"""Cuts a search into pieces, merges their top lists, and keeps what is finished in a checkpoint."""

import contextlib
import queue
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from scops.base.job import JobContext, SavePolicy
from scops.base.progress import Progress, duration
from scops.base.stop import Stopped
from scops.base.store import Format, Record
from scops.science.search_files import SearchFiles
from scops.science.workers import FinishedPiece, PieceExecutor, PiecewiseSearch, SearchWorkers, TopRecords

_PIECE_SECONDS = 2.0
_SECONDS_A_SLOT = 0.1  # a piece takes at least this for each card, so that one process can merge a large cluster's
_TIMED_SECONDS = 0.2  # a shorter piece does not tell a card's speed
_POLL_SECONDS = 0.1
_SAME_GRID = 1e-8


@dataclass(frozen=True)
class PieceCheckpoint:
    files: SearchFiles
    kind: Format
    search: str  # a digest of the data and the options
    grid: Mapping[str, float]

    def load(self, search: PiecewiseSearch) -> tuple[list[range], TopRecords]:
        """The finished trials and their top list."""
        empty = search.empty()

        def decode(record: Record) -> tuple[list[range], TopRecords] | None:
            fields: Mapping[str, Any] = record.fields
            ends = [[0, fields["done"]]] if isinstance(fields["done"], int) else fields["done"]  # as in version 1
            done = _joined([range(start, stop) for start, stop in ends])
            # The span, and so the grid's last digits, may change with the ephemeris library.
            stored = [fields["grid"][name] for name in self.grid]
            is_same = fields["search"] == self.search and np.allclose(stored, [*self.grid.values()], _SAME_GRID, 1e-22)
            if not is_same or not all(0 <= piece.start < piece.stop <= search.size for piece in done):
                return None
            return done, search.merged(empty, np.frombuffer(record.blobs["peaks"], empty.dtype))

        return self.files.saved_state(self.kind, decode) or ([], empty)

    def save(self, done: Sequence[range], top: TopRecords) -> None:
        """Raises StorageError."""
        fields = {"search": self.search, "grid": self.grid, "done": [[piece.start, piece.stop] for piece in done]}
        self.kind.write(self.files.checkpoint, Record(fields, {"peaks": top.tobytes()}))


class PieceRun:
    """One run of a search, from its checkpoint on. The caller removes that once the result is safe."""

    def __init__(self, search: PiecewiseSearch, checkpoint: PieceCheckpoint, context: JobContext) -> None:
        self._search, self._checkpoint, self._context = search, checkpoint, context
        self._saves = SavePolicy(context, checkpoint.files.folder, limits_cost=True)
        self._done: list[range] = []
        self._top, self._saved = search.empty(), 0
        self._latest: dict[str, tuple[float, int]] = {}  # each card's trials a second, and its next piece's size
        self._is_timed = False
        self.seconds = 0.0  # that the cards have spent on this run's pieces

    @contextlib.contextmanager
    def finished(self, workers: SearchWorkers) -> Iterator[TopRecords]:
        """Runs every piece, and gives the merged list. Whatever ends that or the block early, the pieces are saved."""
        with self._checkpoint.files.reserved():
            self._done, self._top = self._checkpoint.load(self._search)
            self._saved = self._count
            if self._saved:
                self._context.reporter.notice(f"resuming {self._place}")
            with self._saving():
                if self._count < self._search.size:
                    with workers.running(self._search, self._context.reporter) as executor:
                        self._run(executor)
                self._saves.secure(self._save, "the first stage is complete")
                yield self._top

    @property
    def _count(self) -> int:
        return sum(piece.stop - piece.start for piece in self._done)

    @property
    def _place(self) -> str:
        return f"after {self._count:,} of {self._search.size:,} {self._search.unit}"

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except Stopped:
            try:
                self._saves.stop(self._save, self._place)
            except Stopped as stopped:  # a folder can hold the checkpoints of many searches
                raise Stopped(f"{stopped} from {self._checkpoint.files.checkpoint.name}", stopped.status) from None
        except BaseException:
            self._saves.save_if_possible(self._save)
            raise

    def _save(self) -> None:
        if self._count > self._saved:
            self._checkpoint.save(self._done, self._top)
            self._saved = self._count

    def _run(self, executor: PieceExecutor) -> None:
        """Until a piece has been timed, one runs at a time. Then each card has a second one waiting."""
        ended: queue.SimpleQueue[tuple[Future[FinishedPiece], FinishedPiece | BaseException]] = queue.SimpleQueue()
        running: set[Future[FinishedPiece]] = set()

        def collect(future: Future[FinishedPiece]) -> None:
            """In another thread, as a result that is lost with its worker blocks until it has been computed again."""
            try:
                ended.put((future, future.result()))
            except BaseException as error:
                ended.put((future, error))

        missing, slots = _gaps(self._done, self._search.size), 1
        wanted = self._search.grain
        while missing or running:
            if ended.empty():
                self._context.stop.check()
            while missing and len(running) < (2 * slots if self._is_timed else 1):
                share = sum(gap.stop - gap.start for gap in missing) // slots  # so that the cards end together
                size, gap = min(wanted, max(share, self._search.grain)), missing.pop(0)
                missing[:0] = filter(None, [gap[size:]])
                seconds = max(_PIECE_SECONDS, _SECONDS_A_SLOT * slots)
                running.add(future := executor.submit(gap[:size], self._search.floors(self._top), seconds))
                future.add_done_callback(collect)
            try:
                future, finished = ended.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            running.remove(future)
            if isinstance(finished, BaseException):
                raise finished
            self._top, self._done = self._search.merged(self._top, finished.top), _joined([*self._done, finished.piece])
            missing, slots = _joined([*missing, finished.rest]), max(1, executor.slots())
            wanted = self._note_time(finished, slots)
            if self._saves.is_due():
                self._saves.save_if_possible(self._save)

    def _note_time(self, finished: FinishedPiece, slots: int) -> int:
        """Reports the progress, and gives the size of piece that the fastest card would take."""
        search, reporter = self._search, self._context.reporter
        self.seconds += finished.seconds
        self._latest.pop(finished.card, None)
        self._latest[finished.card] = len(finished.piece) / finished.seconds, finished.next_size
        rates, sizes = zip(*list(self._latest.values())[-slots:], strict=True)  # a lost worker's drop out
        each = len(rates) / slots / sum(rates)
        left = search.size - self._count
        if not self._is_timed and (finished.seconds >= _TIMED_SECONDS or not left):
            self._is_timed = True
            reporter.notice(f"the trials take about {duration(self.seconds + left * each)}")
        if self._is_timed:
            reporter.progress(Progress(self._count, search.size, each, 0, "searching", unit=search.unit))
        return int(max(sizes))


def _joined(pieces: Sequence[range]) -> list[range]:
    joined: list[range] = []
    for piece in sorted(filter(None, pieces), key=lambda piece: piece.start):
        if joined and piece.start <= joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, piece.stop))
        else:
            joined.append(piece)
    return joined


def _gaps(done: Sequence[range], size: int) -> list[range]:
    starts, stops = [0, *(piece.stop for piece in done)], [*(piece.start for piece in done), size]
    return list(filter(None, map(range, starts, stops)))
