"""Takes a test from its newest checkpoint to its goal, and recovers from faults on the way."""

from collections.abc import Callable, Iterator
from typing import Protocol

from gmpy2 import mpz

from scops.base.job import JobContext
from scops.base.stop import Stopped
from scops.mersenne.engine.monitor import ROUND_OFF, ArithmeticFault, BadStart, Supervisor
from scops.mersenne.engine.polite import PoliteEngine
from scops.mersenne.engine.recovery import Engines, EngineSupply, give_up_if_hopeless
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.primality.checkpoints import Checkpoints, PrimalityState, Saved


class PrimalityMethod(Protocol):
    """A primality test, or a Cert."""

    name: str

    def length(self, exponent: int) -> int:
        """Iterations in a complete test."""

    def start(self, exponent: int) -> PrimalityState: ...

    def run(self, supervisor: Supervisor) -> None:
        """Proves `supervisor.base` if need be, and goes on until it has confirmed the state at the goal.

        Raises ArithmeticFault, or Stopped.
        """

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        """What a complete test reports."""

    def is_prime(self, residue: mpz, exponent: int, pulse: Callable[[], None]) -> bool | None:
        """From the final residue. If that takes long, it calls `pulse` now and then, which may raise."""


class PrimalityRunner:
    """One run of one test. After `run`, `supervisor.base` is the checked state at the goal."""

    def __init__(
        self,
        method: PrimalityMethod,
        exponent: int,
        goal: int,
        chooser: Engines,
        checkpoints: Checkpoints | None,
        context: JobContext,
        title: str = "",
    ) -> None:
        self._method, self._exponent, self._goal = method, exponent, goal
        self._checkpoints, self._notice = checkpoints, context.reporter.notice
        self._starts = self._starting_points()
        self._origin, start = next(self._starts)
        self.supervisor = supervisor = Supervisor(start, goal, checkpoints, context)

        def use(chosen: Chosen) -> None:  # as a method it would close a cycle, which keeps an engine's memory allocated
            engine, seconds = chosen.engine, chosen.seconds_per_squaring
            supervisor.use(PoliteEngine(engine, seconds) if context.polite else engine, seconds)

        self.supply = EngineSupply(chooser, title or method.name.upper(), use, self._notice, supervisor.stop_if_asked)

    def run(self) -> None:
        try:
            self.supply.choose()
            if self._origin:
                self._notice(f"resuming from iteration {self._origin.iteration:,} in {self._origin.path}")
            while fault := self._attempt():
                self._recover(fault)
        except Stopped:
            raise
        except BaseException:  # such as a lost device, or Ctrl-C in a library call
            self.supervisor.save_if_possible(self.supervisor.base)
            raise

    def _starting_points(self) -> Iterator[tuple[Saved | None, PrimalityState]]:
        """The newest first. Where an `--iters` run ended is none for the same run, so a benchmark can be repeated."""
        if self._checkpoints:
            is_interim = self._goal < self._method.length(self._exponent)
            for saved in self._checkpoints.listing():
                repeats = is_interim and saved.checked and saved.iteration == self._goal
                if saved.iteration <= self._goal and not repeats and (state := self._checkpoints.load(saved)):
                    yield saved, state
        yield None, self._method.start(self._exponent)

    def _attempt(self) -> ArithmeticFault | None:
        try:
            self._method.run(self.supervisor)
        except ArithmeticFault as fault:
            return fault.with_traceback(None)  # the frames would keep an engine's memory allocated
        return None

    def _recover(self, fault: ArithmeticFault) -> None:
        supervisor = self.supervisor
        what = f"{fault} by iteration {supervisor.iteration:,}"
        round_off_repeats = fault.check == ROUND_OFF and supervisor.careful
        supervisor.roll_back(fault)
        back, in_a_row = f"Going back to iteration {supervisor.base.iteration:,}", supervisor.faults_in_a_row
        if isinstance(fault, BadStart):
            self._fall_back(fault)
            return
        comfort = ". The checkpoints are intact" if self._checkpoints else ""
        give_up_if_hopeless(what, in_a_row, supervisor.engine.device_name, comfort)
        if self.supply.should_lengthen(round_off_repeats, in_a_row):
            self._notice(f"{what}. {back}, with a longer transform")
            supervisor.save_if_possible(supervisor.base)
            del supervisor.engine
            self.supply.lengthen()
        else:
            self._notice(f"{what}. {back}")

    def _fall_back(self, fault: ArithmeticFault) -> None:
        assert self._checkpoints
        assert self._origin
        doubted = self._origin
        self._checkpoints.doubt(doubted)
        self._origin, state = next(self._starts)
        self.supervisor.start_from(state)
        self._notice(f"{fault} on the state in {doubted.path}. Going back to iteration {state.iteration:,}")
