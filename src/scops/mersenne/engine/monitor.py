"""What goes on beside the arithmetic of a test or a P-1 search: progress, round-off, rollbacks, saves and stops."""

import contextlib
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Generic, TypeVar

from scops.base.job import JobContext, SavePolicy
from scops.base.progress import Progress
from scops.mersenne.engine.protocol import ROUND_OFF_LIMIT, Engine
from scops.mersenne.engine.validate import Chosen

ROUND_OFF = "round_off"
_ROUND_OFF_SECONDS = 5.0  # between readings, each of which drains the device's queue
_PIECE_SECONDS = 0.25  # bounds the wait for Ctrl-C
_PIECES_BEFORE_MEASURING = 6  # the first few only fill the device's queue, and seem to take no time

_State = TypeVar("_State")


class ArithmeticFault(Exception):
    """A check failed, and the work since the last checked state must be done again."""

    def __init__(self, check: str, description: str) -> None:
        super().__init__(description)
        self.check = check


class IterationPace:
    """How fast a run goes on one engine, and how much work to give that engine at a time.

    The clock starts at once. Checks and saves count towards it, and an iteration that is done again counts again.
    """

    def __init__(self, first_guess: float) -> None:
        self.iterations = 0
        self.first_guess = first_guess  # of the seconds that a squaring takes
        self._began = time.perf_counter()
        self._paused_at: float | None = None
        self._pieces, self._piece_squarings, self._piece_seconds = 0, 0, 0.0

    @property
    def seconds_per_iteration(self) -> float:
        seconds = (self._paused_at or time.perf_counter()) - self._began
        return seconds / self.iterations if self.iterations else self.first_guess

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the clock for work that is done once in a run. The device must be idle."""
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
            each = self._piece_seconds / self._piece_squarings if measured else self.first_guess
            count = min(squarings, next((n for n in (1000, 100, 10) if n * each <= _PIECE_SECONDS), 1))
            began = time.perf_counter()
            yield count
            self._piece_seconds += time.perf_counter() - began
            self._piece_squarings += count
            self._pieces += 1
            squarings -= count


class RunMonitor(ABC, Generic[_State]):
    """Lasts for a whole run, through every rollback and change of engine.

    A workload's subclass says how its state is saved and described, and when it is checked.
    """

    engine: Engine

    def __init__(self, start: _State, errors: Mapping[str, int], folder: Path | None, context: JobContext) -> None:
        self.base = start  # the last checked state, to which a fault rolls back
        self.errors, self.faults_in_a_row = Counter(errors), 0
        self.worst_round_off = 0.0
        self.words = 0  # in the engine's transform; 0 for GMP
        self.folder, self.notice, self.is_polite = folder, context.reporter.notice, context.polite
        self.pace = IterationPace(0.0)
        self._context, self._saves = context, SavePolicy(context, folder)
        self._round_off_at = time.perf_counter()
        self._interim = 0, ""  # an iteration, and its res64
        self.begin("", 0, 0)

    @abstractmethod
    def save(self) -> None:
        """Writes `base`, unless it is saved already. Raises StorageError."""

    @abstractmethod
    def describe(self, fault: ArithmeticFault) -> tuple[str, str]:
        """The words for what failed, and for the place that the run goes back to."""

    @abstractmethod
    def _place(self, state: _State) -> str | None:
        """The words that follow "stopped", or None if the state holds no work."""

    def use(self, chosen: Chosen) -> None:
        self.engine, self.words, self.pace = chosen.engine, chosen.words, IterationPace(chosen.seconds_per_squaring)

    def release_engine(self) -> None:
        """Frees the device's memory."""
        with contextlib.suppress(AttributeError):
            del self.engine

    def begin(self, stage: str, iteration: int, goal: int) -> None:
        """Starts the count of a stage's iterations, and the measuring of their pace."""
        self._stage, self.iteration, self.goal = stage, iteration, goal
        self.pace = IterationPace(self.pace.first_guess)

    def report(self, iteration: int) -> None:
        self.pace.iterations += iteration - self.iteration
        self.iteration = iteration
        counts = iteration, self.goal, self.pace.seconds_per_iteration, self.errors.total(), self._stage
        at, res64 = self._interim
        self._context.reporter.progress(Progress(*counts, res64=res64, res64_iteration=at, words=self.words))

    @property
    def careful(self) -> bool:
        """Whether to measure every round-off, as is done after a fault to learn if that was the cause."""
        return self.faults_in_a_row > 0

    def check_round_off(self) -> None:
        """Waits for the device. Raises ArithmeticFault, also for NaN."""
        distance, self._round_off_at = self.engine.round_off(), time.perf_counter()
        if not distance <= ROUND_OFF_LIMIT:
            raise ArithmeticFault(ROUND_OFF, f"round-off reached {distance:.2f}")
        self.worst_round_off = max(self.worst_round_off, distance)

    def check_round_off_if_due(self) -> None:
        if time.perf_counter() - self._round_off_at >= _ROUND_OFF_SECONDS:
            self.check_round_off()

    def require(self, holds: bool, check: str, otherwise: str, fault: type[ArithmeticFault] = ArithmeticFault) -> None:
        """Raises `fault` unless the check holds. Too much round-off is raised first, as it would be the cause."""
        self.check_round_off()
        if not holds:
            raise fault(check, otherwise)

    def confirm(self, state: _State) -> None:
        """Takes a state that has passed its check as the new base."""
        self.base, self.faults_in_a_row = state, 0

    def roll_back(self, fault: ArithmeticFault) -> None:
        self.errors[fault.check] += 1
        self.faults_in_a_row += 1
        self.engine.round_off()  # forgets what the faulty stretch left

    def save_if_possible(self) -> None:
        self._saves.save_if_possible(self.save)

    def secure(self, done: str) -> None:
        """Saves the final state before steps that need the disk. `done` says what is achieved, in case it must wait."""
        self._saves.secure(self.save, done)

    @property
    def is_asked_to_stop(self) -> bool:
        return self._context.stop.status is not None

    def stop_if_asked(self) -> None:
        """Saves `base`, and raises Stopped. It needs no engine."""
        if self.is_asked_to_stop:
            self._saves.stop(self.save, self._place(self.base))
