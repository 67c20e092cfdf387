"""The Lucas-Lehmer test of N = 2^p - 1: s_0 = 4, s_(k+1) = s_k^2 - 2, and N is prime exactly if s_(p-2) = 0.

The device holds s_k 2^t with a random t, so that two runs see different data and can confirm each other. The Jacobi
symbol (s_k - 2 / N) is -1 for every k > 0. An error turns it to +1 for good half of the time, so the check misses the
other half. Measuring the round-off of every squaring catches more.
"""

import contextlib
import secrets
import time
from functools import partial

from gmpy2 import mpz

from scops.mersenne import residues
from scops.mersenne.checkpoints import Saved, State
from scops.mersenne.engine import Engine
from scops.mersenne.jacobi import Jacobi
from scops.mersenne.supervisor import Fault, Supervisor

CHECK_SECONDS = 60.0
_IDLE_FACTOR = 20  # the pause between checks, over the length of one: they take a twentieth of a core
_POLL_SECONDS = 0.05
RESIDUE = 0


class LucasLehmer:
    name = "ll"
    prime_residue = 0

    def length(self, exponent: int) -> int:
        return exponent - 2

    def start(self, exponent: int) -> State:
        return State(0, mpz(4), checked=True, shift=1 + secrets.randbelow(exponent - 1))

    def can_check(self, saved: Saved, goal: int) -> bool:
        return True

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        return residue

    def run(self, supervisor: Supervisor) -> None:
        engine, iteration, shift = supervisor.engine, supervisor.base.iteration, supervisor.base.shift
        engine.load(RESIDUE, residues.rotate(supervisor.base.residue, shift, engine.exponent))
        with contextlib.closing(_Checker(supervisor)) as checker:
            for count in supervisor.pieces(supervisor.goal - iteration):
                engine.lucas_steps(RESIDUE, count, shift)
                iteration, shift = iteration + count, (shift << count) % engine.exponent
                snapshot = partial(_snapshot, engine, iteration, shift)
                supervisor.reached(iteration, snapshot)
                if checker.is_due() and iteration < supervisor.goal:
                    checker.begin(snapshot())
            last = _snapshot(engine, iteration, shift)
            supervisor.stop_clock()
            checker.begin(last)  # it covers all that an unfinished one would
            while not checker.collect():
                supervisor.reached(iteration, lambda: last)
                time.sleep(_POLL_SECONDS)


def _snapshot(engine: Engine, iteration: int, shift: int) -> State:
    return State(iteration, residues.rotate(engine.read(RESIDUE), -shift, engine.exponent), False, shift=shift)


class _Checker:
    """Runs one Jacobi check at a time, while the squarings go on."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._running: tuple[State, Jacobi] | None = None
        self._due = time.perf_counter() + CHECK_SECONDS

    def is_due(self) -> bool:
        return self.collect() and time.perf_counter() >= self._due

    def begin(self, state: State) -> None:
        self.close()
        self._supervisor.check_round_off()
        exponent = self._supervisor.engine.exponent
        modulus = residues.modulus(exponent)
        # Zeroed data goes to -2 and then stays at 2. Only the last residue may be zero.
        if state.residue in (2, modulus - 2) or (state.residue == 0 and state.iteration < exponent - 2):
            raise Fault("jacobi", "the data was zeroed")
        self._running = state, Jacobi((state.residue - 2) % modulus, exponent)

    def collect(self) -> bool:
        """Takes in a check that has ended. Returns whether none is running."""
        if self._running and self._running[1].done():
            (state, jacobi), self._running = self._running, None
            if jacobi.symbol() == 1:  # 0 is no fault: the sequence can meet a small factor of N
                raise Fault("jacobi", "the Jacobi check failed")
            self._supervisor.confirm(state)
            self._due = time.perf_counter() + max(CHECK_SECONDS, _IDLE_FACTOR * jacobi.seconds)
        return self._running is None

    def close(self) -> None:
        if self._running:
            self._running[1].close()
