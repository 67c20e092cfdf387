"""Takes a test from its newest checkpoint to its goal, and recovers from faults on the way."""

from collections.abc import Callable, Iterator
from typing import Protocol

from gmpy2 import mpz

from scops.base.errors import CheckFailed, InputError
from scops.base.stop import Stopped
from scops.mersenne.checkpoints import Checkpoints, Saved, State
from scops.mersenne.polite import PoliteEngine
from scops.mersenne.supervisor import ROUND_OFF, BadStart, Fault, Supervisor, Surroundings
from scops.mersenne.trial import Chosen

_FAULTS_BEFORE_LONGER = 4  # in a row; then the plan is more likely to blame than chance
_MOST_FAULTS = 6  # in a row


class Method(Protocol):
    """A primality test, or a Cert."""

    name: str

    def length(self, exponent: int) -> int:
        """Iterations in a complete test."""

    def start(self, exponent: int) -> State: ...

    def run(self, supervisor: Supervisor) -> None:
        """Proves `supervisor.base` if need be, and goes on until it has confirmed the state at the goal.

        Raises Fault, or Stopped.
        """

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        """What a complete test reports."""

    def is_prime(self, residue: mpz, exponent: int, pulse: Callable[[], None]) -> bool | None:
        """From the final residue. If that takes long, it calls `pulse` now and then, which may raise."""


class Engines(Protocol):
    """Where a run gets its engine, and one with a longer transform."""

    def choose(self, longer_than: int = 0) -> Chosen: ...

    def has_longer(self, words: int) -> bool: ...


class Runner:
    """One run of one test. After `run`, `supervisor.base` is the checked state at the goal."""

    def __init__(
        self,
        method: Method,
        exponent: int,
        goal: int,
        chooser: Engines,
        checkpoints: Checkpoints | None,
        surroundings: Surroundings,
        title: str = "",
    ) -> None:
        self._method, self._exponent, self._goal = method, exponent, goal
        self._chooser, self._checkpoints, self._notice = chooser, checkpoints, surroundings.reporter.notice
        self._polite, self._title = surroundings.polite, title or method.name.upper()
        self.words = 0  # in the transform; 0 while there is none
        self._starts = self._starting_points()
        self._origin, start = next(self._starts)
        self.supervisor = Supervisor(start, goal, checkpoints, surroundings)

    def run(self) -> None:
        try:
            self._choose_engine()
            if self._origin:
                self._notice(f"resuming from iteration {self._origin.iteration:,} in {self._origin.path}")
            while fault := self._attempt():
                self._recover(fault)
        except Stopped:
            raise
        except BaseException:  # such as a lost device, or Ctrl-C in a library call
            self.supervisor.save_if_possible(self.supervisor.base)
            raise

    def _starting_points(self) -> Iterator[tuple[Saved | None, State]]:
        """The newest first. Where an `--iters` run ended is none for the same run, so a benchmark can be repeated."""
        if self._checkpoints:
            is_interim = self._goal < self._method.length(self._exponent)
            for saved in self._checkpoints.listing():
                repeats = is_interim and saved.checked and saved.iteration == self._goal
                if saved.iteration <= self._goal and not repeats and (state := self._checkpoints.load(saved)):
                    yield saved, state
        yield None, self._method.start(self._exponent)

    def _choose_engine(self) -> None:
        try:
            chosen = self._chooser.choose(longer_than=self.words)
        finally:
            self.supervisor.stop_if_asked()  # Ctrl-C also ends a driver's helper processes, which looks like a failure
        self.words, engine = chosen.words, chosen.engine
        where = f"on {engine.device_name} ({engine.api})," if chosen.words else "by"
        self._notice(f"M{self._exponent}: {self._title} {where} {engine.plan}")
        seconds = chosen.seconds_per_squaring
        self.supervisor.use(PoliteEngine(engine, seconds) if self._polite else engine, seconds)

    def _attempt(self) -> Fault | None:
        try:
            self._method.run(self.supervisor)
        except Fault as fault:
            return fault.with_traceback(None)  # the frames would keep an engine's memory allocated
        return None

    def _recover(self, fault: Fault) -> None:
        supervisor = self.supervisor
        what = f"{fault} by iteration {supervisor.iteration:,}"
        round_off_repeats = fault.check == ROUND_OFF and supervisor.careful
        supervisor.roll_back(fault)
        back, in_a_row = f"Going back to iteration {supervisor.base.iteration:,}", supervisor.faults_in_a_row
        if isinstance(fault, BadStart):
            self._fall_back(fault)
        elif in_a_row >= _MOST_FAULTS:
            raise CheckFailed(
                f"{what}, the last of {in_a_row} errors in a row on {supervisor.engine.device_name}. Check its cooling "
                f"and overclock, or try another --api{'. The checkpoints are intact' if self._checkpoints else ''}"
            )
        elif (round_off_repeats or in_a_row >= _FAULTS_BEFORE_LONGER) and self._chooser.has_longer(self.words):
            self._notice(f"{what}. {back}, with a longer transform")
            supervisor.save_if_possible(supervisor.base)
            del supervisor.engine  # frees its memory first
            self._lengthen()
        else:
            self._notice(f"{what}. {back}")

    def _lengthen(self) -> None:
        try:
            self._choose_engine()
        except (InputError, CheckFailed) as error:  # such as too little free memory
            self._notice(f"no longer transform can be used: {error}")
            self.words -= 1
            self._choose_engine()

    def _fall_back(self, fault: Fault) -> None:
        assert self._checkpoints
        assert self._origin
        doubted = self._origin
        self._checkpoints.doubt(doubted)
        self._origin, state = next(self._starts)
        self.supervisor.start_from(state)
        self._notice(f"{fault} on the state in {doubted.path}. Going back to iteration {state.iteration:,}")
