"""How fast a test goes on one engine, and how much work to give that engine at a time."""

import contextlib
import time
from collections.abc import Iterator

_PIECE_SECONDS = 0.25  # bounds the wait for Ctrl-C
_PIECES_BEFORE_MEASURING = 6  # the first few only fill the device's queue, and seem to take no time


class IterationPace:
    """The clock starts at once. Checks and saves count towards it, and an iteration that is done again counts again."""

    def __init__(self, first_guess: float) -> None:
        self.iterations = 0
        self._first_guess = first_guess
        self._began = time.perf_counter()
        self._paused_at: float | None = None
        self._pieces, self._piece_squarings, self._piece_seconds = 0, 0, 0.0

    @property
    def seconds_per_iteration(self) -> float:
        seconds = (self._paused_at or time.perf_counter()) - self._began
        return seconds / self.iterations if self.iterations else self._first_guess

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For work that is done once in a run, and so is no part of the steady state. The device must be idle."""
        self._paused_at = paused_at = time.perf_counter()
        try:
            yield
        finally:
            self._began += time.perf_counter() - paused_at
            self._paused_at = None

    def pieces(self, squarings: int) -> Iterator[int]:
        """Splits work so that each piece is brief."""
        while squarings > 0:
            measured = self._pieces >= _PIECES_BEFORE_MEASURING
            each = self._piece_seconds / self._piece_squarings if measured else self._first_guess
            count = min(squarings, next((n for n in (1000, 100, 10) if n * each <= _PIECE_SECONDS), 1))
            began = time.perf_counter()
            yield count
            self._piece_seconds += time.perf_counter() - began
            self._piece_squarings += count
            self._pieces += 1
            squarings -= count
