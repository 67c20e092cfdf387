"""Takes a test from its newest sound checkpoint to its goal."""

from collections.abc import Callable, Iterator
from typing import Protocol

from gmpy2 import mpz

from scops.base.job import JobContext
from scops.mersenne.engine.recovery import EngineSource, run_with_recovery
from scops.mersenne.primality.checkpoints import Checkpoints, PrimalityState, Saved
from scops.mersenne.primality.monitor import BadStart, PrimalityMonitor


class PrimalityMethod(Protocol):
    """A primality test, or a Cert."""

    name: str
    factors: tuple[int, ...]  # known ones, which leave the cofactor that is tested

    def length(self, exponent: int) -> int:
        """The iterations in a complete test."""

    def start(self, exponent: int) -> PrimalityState: ...

    def run(self, monitor: PrimalityMonitor) -> None:
        """Proves `monitor.base` if need be, and goes on until it has confirmed the state at the goal.

        Raises ArithmeticFault, or Stopped.
        """

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        """What a complete test reports."""

    def is_prime(self, residue: mpz, exponent: int, check_stop: Callable[[], None]) -> bool | None:
        """The verdict on the final residue. If that takes long, it calls `check_stop` now and then."""


class PrimalityRunner:
    """One run of one test. After `run`, `monitor.base` is the checked state at the goal."""

    def __init__(
        self,
        method: PrimalityMethod,
        exponent: int,
        goal: int,
        engines: EngineSource,
        checkpoints: Checkpoints | None,
        context: JobContext,
        title: str = "",
    ) -> None:
        self._method, self._exponent, self._goal = method, exponent, goal
        self._engines, self._checkpoints, self._title = engines, checkpoints, title or method.name.upper()
        self._starts = self._starting_points()
        self._origin, start = next(self._starts)
        self.monitor = PrimalityMonitor(start, goal, checkpoints, context)

    def run(self) -> None:
        origin = self._origin
        preface = f"resuming from iteration {origin.iteration:,} in {origin.path}" if origin else ""
        run_with_recovery(self._attempt, self.monitor, self._engines, self._title, preface)

    def _starting_points(self) -> Iterator[tuple[Saved | None, PrimalityState]]:
        """The checkpoints, newest first, and then the start. An `--iters` run skips its own end, to be repeatable."""
        if self._checkpoints:
            is_interim = self._goal < self._method.length(self._exponent)
            for saved in self._checkpoints.listing():
                repeats = is_interim and saved.checked and saved.iteration == self._goal
                if saved.iteration <= self._goal and not repeats and (state := self._checkpoints.load(saved)):
                    yield saved, state
        yield None, self._method.start(self._exponent)

    def _attempt(self) -> None:
        while True:
            try:
                return self._method.run(self.monitor)
            except BadStart as fault:
                self._fall_back(fault)

    def _fall_back(self, fault: BadStart) -> None:
        """Gives up the checkpoint that the run began from, for the one before it."""
        assert self._checkpoints
        assert self._origin
        doubted = self._origin
        self.monitor.roll_back(fault)
        self._checkpoints.doubt(doubted)
        self._origin, state = next(self._starts)
        self.monitor.start_from(state)
        self.monitor.notice(f"{fault} on the state in {doubted.path}. Going back to iteration {state.iteration:,}")
