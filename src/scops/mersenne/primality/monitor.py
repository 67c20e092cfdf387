"""A primality test's part of the run monitor: checkpoints between checks, and the residues for a proof."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scops.base.job import JobContext
from scops.mersenne.engine.monitor import ArithmeticFault, RunMonitor
from scops.mersenne.engine.polite import PoliteEngine
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.numbers import residues
from scops.mersenne.primality.checkpoints import Checkpoints, PrimalityState

# How long a stop and a periodic save may wait for the end of a block, where other programs can take a state up.
_STOP_DELAY_SECONDS, _SAVE_DELAY_SECONDS = 1.5, 60.0

Snapshot = Callable[[], PrimalityState]


class BadStart(ArithmeticFault):
    """The state that was read from a checkpoint fails its check."""


class PrimalityMonitor(RunMonitor[PrimalityState]):
    def __init__(self, start: PrimalityState, goal: int, checkpoints: Checkpoints | None, context: JobContext) -> None:
        super().__init__(start, start.errors, checkpoints.folder if checkpoints else None, context)
        self.goal, self._checkpoints = goal, checkpoints
        self.start_from(start)

    def start_from(self, state: PrimalityState) -> None:
        """A file is not taken on trust: its checksum says nothing of a state that was wrong when it was written."""
        self.base, self.iteration, self.faults_in_a_row = state, state.iteration, 0
        self.base_is_proven = state.iteration == 0
        self._base_is_saved = True
        self._show(state)
        self._last_fault = -1  # the furthest iteration at which one was found

    def use(self, chosen: Chosen) -> None:
        super().use(chosen)
        if self.is_polite:
            self.engine = PoliteEngine(chosen.engine, chosen.seconds_per_squaring)

    @property
    def careful(self) -> bool:
        """A test stays careful until the place of a fault is safely passed."""
        return super().careful or self.base.iteration < self._last_fault

    def proof_points(self, up_to: int) -> list[int]:
        """The iterations ahead at which `keep_for_proof` is due."""
        return self._checkpoints.proof.due(self.iteration, up_to) if self._checkpoints else []

    def keep_for_proof(self, iteration: int, register: int) -> None:
        assert self._checkpoints
        fetched, shift, exponent = self.engine.fetch(register), self.shift_at(iteration), self.engine.exponent
        self._checkpoints.proof.keep(iteration, lambda: residues.rotate(fetched(), -shift, exponent))

    def shift_at(self, iteration: int) -> int:
        """The shift of the residue at an iteration from the base on. Each squaring doubles it."""
        exponent = self.engine.exponent
        return self.base.shift * pow(2, iteration - self.base.iteration, exponent) % exponent

    @property
    def wants_to_save(self) -> bool:
        return self._saves.is_due() or self.is_asked_to_stop

    def reached(self, iteration: int, snapshot: Snapshot, left_in_block: int = 0) -> None:
        """Call it after each piece of work. `snapshot` gives the latest state that could be resumed.

        Raises ArithmeticFault, or Stopped.
        """
        self.report(iteration)
        delay = left_in_block * self.pace.seconds_per_iteration
        if self.is_asked_to_stop and not 0 < delay < _STOP_DELAY_SECONDS:
            state = self.base
            if self._checkpoints:
                with contextlib.suppress(ArithmeticFault):
                    state = self._take(snapshot)
            self._saves.stop(partial(self.save, state), self._place(state))
        if self._saves.is_due() and not 0 < delay < _SAVE_DELAY_SECONDS:
            self._saves.save_if_possible(partial(self.save, self._take(snapshot)))
        else:
            self.check_round_off_if_due()

    def confirm(self, state: PrimalityState) -> None:
        self._base_is_saved &= state is self.base and state.checked
        self.base_is_proven = True
        self._show(state)
        super().confirm(replace(state, checked=True))

    def roll_back(self, fault: ArithmeticFault) -> None:
        self._last_fault = max(self._last_fault, self.iteration)
        self.iteration = self.base.iteration
        self._show(self.base)
        if self._checkpoints:
            self._checkpoints.retract(after=self.base.iteration)
        super().roll_back(fault)

    def save(self, unchecked: PrimalityState | None = None) -> None:
        """Writes the base, and then a later state if one is given."""
        if self._checkpoints is None:
            return
        if not self._base_is_saved:
            self._checkpoints.save(replace(self.base, errors=self.errors), self.pace.seconds_per_iteration)
            self._base_is_saved = True
        if unchecked and unchecked.iteration > self.base.iteration:
            self._checkpoints.save(replace(unchecked, errors=self.errors), self.pace.seconds_per_iteration)

    def describe(self, fault: ArithmeticFault) -> tuple[str, str]:
        return f"{fault} by iteration {self.iteration:,}", f"iteration {self.base.iteration:,}"

    def _place(self, state: PrimalityState) -> str | None:
        return f"at iteration {state.iteration:,}" if state.iteration else None

    def _take(self, snapshot: Snapshot) -> PrimalityState:
        """Raises ArithmeticFault if the round-off has spoiled the state."""
        state = snapshot()
        self.check_round_off()
        self._show(state)
        return state

    def _show(self, state: PrimalityState) -> None:
        self._interim = state.iteration, residues.res64(state.residue) if state.iteration else ""
