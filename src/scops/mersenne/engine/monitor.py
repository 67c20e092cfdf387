"""What goes on beside the arithmetic of a test: progress, round-off, checkpoints and requests to stop."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scops.base.job import JobContext, SavePolicy
from scops.base.progress import Progress
from scops.mersenne.engine.pace import IterationPace
from scops.mersenne.engine.protocol import ROUND_OFF_LIMIT, Engine
from scops.mersenne.primality.checkpoints import Checkpoints, PrimalityState

ROUND_OFF = "round_off"
_ROUND_OFF_SECONDS = 5.0  # asking drains the device's queue
# How long a stop and a periodic save may wait for the end of a block, where other programs can take a state up.
_STOP_DELAY_SECONDS, _SAVE_DELAY_SECONDS = 1.5, 60.0

Snapshot = Callable[[], PrimalityState]


class ArithmeticFault(Exception):
    """A check failed, and the work since the last checked state must be done again."""

    def __init__(self, check: str, description: str) -> None:
        super().__init__(description)
        self.check = check


class BadStart(ArithmeticFault):
    """The state that was read from a checkpoint fails its check."""


def require_small_round_off(distance: float) -> None:
    """Raises ArithmeticFault, also for NaN."""
    if not distance <= ROUND_OFF_LIMIT:
        raise ArithmeticFault(ROUND_OFF, f"round-off reached {distance:.2f}")


class Supervisor:
    """Lasts for a whole run, through every rollback and change of engine."""

    engine: Engine
    pace: IterationPace

    def __init__(self, start: PrimalityState, goal: int, checkpoints: Checkpoints | None, context: JobContext) -> None:
        self.goal = goal
        self.errors = Counter(start.errors)
        self.worst_round_off = 0.0
        self._checkpoints, self._context = checkpoints, context
        self._saves = SavePolicy(context, checkpoints.folder if checkpoints else None)
        self._round_off_at = time.perf_counter()
        self.start_from(start)

    def start_from(self, state: PrimalityState) -> None:
        """A file is not taken on trust: its checksum says nothing of a state that was wrong when it was written."""
        self.base = state  # where a fault rolls back to
        self.base_is_proven = state.iteration == 0
        self.iteration = state.iteration
        self.faults_in_a_row = 0
        self._base_is_saved = True
        self._last_fault = -1  # the furthest iteration at which one was found

    def use(self, engine: Engine, seconds_per_squaring: float) -> None:
        self.engine, self.pace = engine, IterationPace(seconds_per_squaring)

    @property
    def careful(self) -> bool:
        """Until the place of a fault is safely passed, every round-off is measured, to learn if that is the cause."""
        return self.faults_in_a_row > 0 or self.base.iteration < self._last_fault

    def proof_points(self, up_to: int) -> list[int]:
        """Those ahead at which `keep_for_proof` is due."""
        return self._checkpoints.proof.due(self.iteration, up_to) if self._checkpoints else []

    def keep_for_proof(self, iteration: int, register: int) -> None:
        assert self._checkpoints
        self._checkpoints.proof.keep(iteration, self.engine.fetch(register))

    def reached(self, iteration: int, snapshot: Snapshot, left_in_block: int = 0) -> None:
        """Call it after each piece of work. `snapshot` gives the latest state that could be resumed.

        Raises ArithmeticFault, or Stopped.
        """
        self.pace.iterations += iteration - self.iteration
        self.iteration = iteration
        progress = Progress(iteration, self.goal, self.pace.seconds_per_iteration, self.errors.total())
        self._context.reporter.progress(progress)
        delay = left_in_block * progress.seconds_each
        if not 0 < delay < _STOP_DELAY_SECONDS:
            self.stop_if_asked(snapshot)
        if self._saves.is_due() and not 0 < delay < _SAVE_DELAY_SECONDS:
            self.save_if_possible(self._vetted(snapshot))
        elif time.perf_counter() - self._round_off_at >= _ROUND_OFF_SECONDS:
            self.check_round_off()

    def check_round_off(self) -> None:
        distance, self._round_off_at = self.engine.round_off(), time.perf_counter()
        require_small_round_off(distance)
        self.worst_round_off = max(self.worst_round_off, distance)

    def confirm(self, state: PrimalityState) -> None:
        """`state` has passed its check."""
        self._base_is_saved &= state is self.base and state.checked
        self.base, self.base_is_proven, self.faults_in_a_row = replace(state, checked=True), True, 0

    def roll_back(self, fault: ArithmeticFault) -> None:
        self.errors[fault.check] += 1
        self.faults_in_a_row += 1
        self._last_fault = max(self._last_fault, self.iteration)
        self.iteration = self.base.iteration
        if self._checkpoints:
            self._checkpoints.retract(after=self.base.iteration)
        self.engine.round_off()  # forgets what the faulty stretch left

    def save_if_possible(self, state: PrimalityState) -> None:
        self._saves.save_if_possible(partial(self._save, state))

    def save_base(self) -> None:
        """Raises StorageError."""
        self._save(self.base)

    def secure(self, outcome: str) -> None:
        """Saves the final state, before steps that need the disk."""
        self._saves.secure(self.save_base, f"the test is done ({outcome})")

    def stop_if_asked(self, snapshot: Snapshot | None = None) -> None:
        """Saves, and raises Stopped. Without `snapshot` it needs no engine."""
        if self._context.stop.status is None:
            return
        state = self.base
        if self._checkpoints and snapshot:
            with contextlib.suppress(ArithmeticFault):
                state = self._vetted(snapshot)
        self._saves.stop(partial(self._save, state), f"at iteration {state.iteration:,}" if state.iteration else None)

    def _vetted(self, snapshot: Snapshot) -> PrimalityState:
        state = snapshot()
        self.check_round_off()
        return state

    def _save(self, state: PrimalityState) -> None:
        if self._checkpoints is None:
            return
        if not self._base_is_saved:
            self._checkpoints.save(replace(self.base, errors=self.errors), self.pace.seconds_per_iteration)
            self._base_is_saved = True
        if state.iteration > self.base.iteration:
            self._checkpoints.save(replace(state, errors=self.errors), self.pace.seconds_per_iteration)
