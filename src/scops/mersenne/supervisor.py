"""What goes on beside the arithmetic of a test: pacing, progress, round-off, checkpoints and requests to stop."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from scops.base.errors import StorageError
from scops.base.progress import Progress, Reporter
from scops.base.stop import SAVE_SECONDS, Stop, Stopped
from scops.mersenne.checkpoints import Checkpoints, State
from scops.mersenne.engine import Engine

ROUND_OFF = "round_off"
ROUND_OFF_LIMIT = 0.4
_ROUND_OFF_SECONDS = 5.0  # asking drains the device's queue
_PIECE_SECONDS = 0.25  # bounds the wait for Ctrl-C


class Fault(Exception):
    """A check failed, and the work since the last checked state must be done again."""

    def __init__(self, check: str, description: str) -> None:
        super().__init__(description)
        self.check = check


@dataclass(frozen=True)
class Surroundings:
    """The defaults suit a library call: silent, and never stopped."""

    reporter: Reporter = field(default_factory=Reporter)
    stop: Stop = field(default_factory=Stop)
    save_seconds: float = SAVE_SECONDS


class Supervisor:
    """Lasts for a whole run, through every rollback and change of engine."""

    engine: Engine

    def __init__(self, start: State, goal: int, checkpoints: Checkpoints | None, surroundings: Surroundings) -> None:
        self.goal = goal
        self.base = start  # where a fault rolls back to
        self.errors = Counter(start.errors)
        self.faults_in_a_row = 0
        self.has_confirmed = False
        self.iteration = self.first_iteration = start.iteration
        self.worst_round_off = 0.0
        self._checkpoints, self._surroundings = checkpoints, surroundings
        self._base_is_saved = True
        self._began = self._saved_at = self._round_off_at = time.perf_counter()
        self._ended: float | None = None
        self._squarings = 0
        self._first_guess = 0.0

    def begin(self, engine: Engine, seconds_per_squaring: float) -> None:
        """Starts the clock, which leaves out compiling and counts everything else."""
        self.engine, self._first_guess = engine, seconds_per_squaring
        self._began, self._ended, self._squarings = time.perf_counter(), None, 0
        self.iteration = self.first_iteration = self.base.iteration

    def stop_clock(self) -> None:
        """For a last wait that, in the steady state, would run beside the squarings."""
        self._ended = time.perf_counter()

    @property
    def seconds_per_iteration(self) -> float:
        done = self.iteration - self.first_iteration
        return ((self._ended or time.perf_counter()) - self._began) / done if done > 0 else self._first_guess

    @property
    def careful(self) -> bool:
        """After a fault every round-off is measured, to learn whether that is the cause."""
        return self.faults_in_a_row > 0

    def pieces(self, squarings: int) -> Iterator[int]:
        """Splits work so that each piece is brief. Call `reached` after each."""
        while squarings:
            measured = (time.perf_counter() - self._began) / max(1, self._squarings)
            each = self._first_guess if self._squarings < 10 else measured
            count = min(squarings, next((n for n in (1000, 100, 10) if n * each <= _PIECE_SECONDS), 1))
            yield count
            self._squarings += count
            squarings -= count

    def reached(self, iteration: int, snapshot: Callable[[], State]) -> None:
        """`snapshot` gives the latest state that could be resumed. Raises Fault, or Stopped."""
        self.iteration = iteration
        surroundings, now = self._surroundings, time.perf_counter()
        surroundings.reporter.progress(Progress(iteration, self.goal, self.seconds_per_iteration, self.errors.total()))
        if now - self._round_off_at >= _ROUND_OFF_SECONDS:
            self.check_round_off()
        if surroundings.stop.status:
            raise Stopped(self._save_before_stopping(snapshot), surroundings.stop.status)
        if self._checkpoints and now - self._saved_at >= surroundings.save_seconds:
            state = snapshot()
            self.check_round_off()
            self.save_if_possible(state)

    def check_round_off(self) -> None:
        distance, self._round_off_at = self.engine.round_off(), time.perf_counter()
        if not distance <= ROUND_OFF_LIMIT:
            raise Fault(ROUND_OFF, f"round-off reached {distance:.2f}")
        self.worst_round_off = max(self.worst_round_off, distance)

    def confirm(self, state: State) -> None:
        """`state` has passed its check."""
        self.base, self._base_is_saved = replace(state, checked=True), False
        self.faults_in_a_row, self.has_confirmed = 0, True

    def roll_back_to(self, state: State) -> None:
        self.base, self._base_is_saved = state, True

    def save_if_possible(self, state: State) -> None:
        """A full disk is no reason to throw away work that only memory holds."""
        try:
            self._save(state)
        except StorageError as error:
            self._surroundings.reporter.notice(f"warning: {error}. The earlier checkpoints are intact")
        self._saved_at = time.perf_counter()

    def _save(self, state: State) -> None:
        if self._checkpoints is None:
            return
        if not self._base_is_saved:
            self._checkpoints.save(replace(self.base, errors=self.errors))
            self._base_is_saved = True
        if state.iteration > self.base.iteration:
            self._checkpoints.save(replace(state, errors=self.errors))

    def _save_before_stopping(self, snapshot: Callable[[], State]) -> str:
        if self._checkpoints is None:
            return f"stopped at iteration {self.iteration:,}"
        state = snapshot()
        try:
            self.check_round_off()
        except Fault:
            state = self.base
        self._save(state)
        where = self._checkpoints.folder
        return f"stopped, and saved at iteration {state.iteration:,} in {where}: the same command resumes"
