"""Takes a test from its newest checkpoint to its goal, and recovers from faults on the way."""

from collections.abc import Iterator
from typing import Protocol

from gmpy2 import mpz

from scops.base.errors import CheckFailed
from scops.mersenne.checkpoints import Checkpoints, Saved, State
from scops.mersenne.choice import Chooser
from scops.mersenne.supervisor import ROUND_OFF, Fault, Supervisor, Surroundings

_FAULTS_BEFORE_DOUBT = 3  # in a row; then the starting point or the plan is to blame, not chance
_MOST_FAULTS = 6


class Method(Protocol):
    """A primality test."""

    name: str
    prime_residue: int

    def length(self, exponent: int) -> int:
        """Iterations in a complete test."""

    def start(self, exponent: int) -> State: ...

    def can_check(self, saved: Saved, goal: int) -> bool:
        """Whether a run from this unchecked state would check it before the goal."""

    def run(self, supervisor: Supervisor) -> None:
        """Goes on from `supervisor.base` until it has confirmed the state at the goal. Raises Fault, or Stopped."""

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        """What a complete test reports."""


class Runner:
    def __init__(
        self,
        method: Method,
        exponent: int,
        goal: int,
        chooser: Chooser,
        checkpoints: Checkpoints | None,
        surroundings: Surroundings,
    ) -> None:
        self._method, self._exponent, self._goal = method, exponent, goal
        self._chooser, self._checkpoints, self._notice = chooser, checkpoints, surroundings.reporter.notice
        self._words = 0
        chosen = chooser.choose()
        self._origins = self._starting_points()
        self._origin, start = next(self._origins)
        self.supervisor = Supervisor(start, goal, checkpoints, surroundings)
        self._words = chosen.words
        self.supervisor.begin(chosen.engine, chosen.seconds_per_squaring)

    def run(self) -> None:
        engine = self.supervisor.engine
        self._notice(
            f"M{self._exponent}: {self._method.name.upper()} on {engine.device_name} ({engine.api}), {engine.plan}"
        )
        del engine
        if self._origin:
            self._notice(f"resuming from iteration {self._origin.iteration:,} in {self._origin.path}")
        while True:
            try:
                return self._method.run(self.supervisor)
            except Fault as caught:
                fault = caught.with_traceback(None)  # the frames would keep an engine's memory allocated
            self._recover(fault)

    def _starting_points(self) -> Iterator[tuple[Saved | None, State]]:
        """The newest first. One at the goal itself is left alone, so that repeating a command repeats some work."""
        for saved in self._checkpoints.listing() if self._checkpoints else ():
            usable = saved.iteration < self._goal and (saved.checked or self._method.can_check(saved, self._goal))
            if self._checkpoints and usable and saved.path.exists() and (state := self._checkpoints.load(saved)):
                yield saved, state
        yield None, self._method.start(self._exponent)

    def _recover(self, fault: Fault) -> None:
        supervisor, reached = self.supervisor, self.supervisor.iteration
        supervisor.errors[fault.check] += 1
        supervisor.faults_in_a_row += 1
        supervisor.engine.round_off()  # forgets what the faulty stretch left
        in_a_row = supervisor.faults_in_a_row
        what = f"{fault} by iteration {reached:,}"
        if self._checkpoints:
            self._checkpoints.discard_unchecked(supervisor.base.iteration, reached)

        round_off_repeats = fault.check == ROUND_OFF and in_a_row >= 2
        origin = None if supervisor.has_confirmed else self._origin
        doubted = origin and (not origin.checked or (in_a_row >= _FAULTS_BEFORE_DOUBT and not round_off_repeats))
        if self._checkpoints and origin and doubted:
            self._checkpoints.set_aside(origin, f"{what}, and the error may lie in {origin.path}")
            self._origin, state = next(self._origins)
            supervisor.roll_back_to(state)
            supervisor.faults_in_a_row = 1
        elif in_a_row >= _MOST_FAULTS:
            supervisor.save_if_possible(supervisor.base)
            raise CheckFailed(
                f"{what}, {in_a_row} times in a row on {supervisor.engine.device_name}. Check the card's cooling and "
                f"overclock, or try another --api. The work up to iteration {supervisor.base.iteration:,} is sound"
            )
        elif (round_off_repeats or in_a_row > _FAULTS_BEFORE_DOUBT) and self._chooser.has_longer(self._words):
            supervisor.save_if_possible(supervisor.base)
            del supervisor.engine  # frees its memory first
            chosen = self._chooser.choose(longer_than=self._words)
            self._words = chosen.words
            supervisor.begin(chosen.engine, chosen.seconds_per_squaring)
            what += f", again: moving to the longer transform {chosen.engine.plan}"
        self._notice(f"{what}. Going back to iteration {supervisor.base.iteration:,}")
