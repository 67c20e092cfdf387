"""The Lucas-Lehmer test of N = 2^p - 1: s_0 = 4, s_(k+1) = s_k^2 - 2, and N is prime exactly if s_(p-2) = 0.

The device holds s_k 2^t with a random t, so that two runs see different data and can confirm each other. The Jacobi
symbol (s_k^2 - 4 / N) is -1, and the same for all terms that follow any value. An error turns it to +1 for good in half
of all cases, and the check misses the rest. Measuring every squaring's round-off catches more.
"""

import contextlib
import time
from collections.abc import Callable
from functools import partial

from gmpy2 import mpz

from scops.base.stop import Stop
from scops.mersenne.engine.monitor import ArithmeticFault
from scops.mersenne.engine.protocol import Engine
from scops.mersenne.numbers import residues
from scops.mersenne.numbers.background import BackgroundCall
from scops.mersenne.primality import jacobi
from scops.mersenne.primality.checkpoints import PrimalityState, random_shift
from scops.mersenne.primality.monitor import BadStart, PrimalityMonitor

CHECK_SECONDS = 60.0
_IDLE_FACTOR = 20  # the pause between checks, over the length of one: they take a twentieth of a core
_POLL_SECONDS = 0.05
RESIDUE = 0


class LucasLehmer:
    name = "ll"
    factors: tuple[int, ...] = ()

    def length(self, exponent: int) -> int:
        return exponent - 2

    def start(self, exponent: int) -> PrimalityState:
        return PrimalityState(0, mpz(4), checked=True, shift=random_shift(exponent))

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        return residue

    def is_prime(self, residue: mpz, exponent: int, check_stop: Callable[[], None]) -> bool:
        return bool(residue == 0)

    def run(self, monitor: PrimalityMonitor) -> None:
        engine, base = monitor.engine, monitor.base
        exponent, iteration, shift = engine.exponent, base.iteration, base.shift
        # The host takes a complete test's last step: a device that lost its data would answer 0, which means prime.
        end = min(monitor.goal, self.length(exponent) - 1)
        with contextlib.closing(_Checker(monitor)) as checker:
            if not monitor.base_is_proven:
                checker.begin(base)
            engine.load(RESIDUE, residues.rotate(base.residue, shift, exponent))
            for count in monitor.pace.pieces(end - iteration):
                engine.lucas_steps(RESIDUE, count, shift)
                iteration, shift = iteration + count, (shift << count) % exponent
                snapshot = partial(_snapshot, engine, iteration, shift)
                monitor.reached(iteration, snapshot)
                if checker.is_due() and iteration < end:
                    checker.begin(snapshot())
            last = _snapshot(engine, iteration, shift) if iteration > base.iteration else base
            monitor.check_round_off()
            with monitor.pace.paused():
                checker.wait(last)
                if last.iteration < monitor.goal:
                    last = _step(last, exponent)
                checker.begin(last)
                checker.wait(last)


def is_zeroed(residue: mpz, iteration: int, exponent: int) -> bool:
    """Zeroed data goes to -2 and then stays at 2. Only the last residue may be zero."""
    return bool(residue == 0 and iteration < exponent - 2) or residue in (2, residues.modulus(exponent) - 2)


def _snapshot(engine: Engine, iteration: int, shift: int) -> PrimalityState:
    return PrimalityState(iteration, residues.rotate(engine.read(RESIDUE), -shift, engine.exponent), False, shift=shift)


def _step(state: PrimalityState, exponent: int) -> PrimalityState:
    residue = residues.reduce(state.residue**2 + residues.modulus(exponent) - 2, exponent)
    return PrimalityState(state.iteration + 1, residue, False, shift=2 * state.shift % exponent)


class _Checker:
    """Runs one Jacobi check at a time, while the squarings go on."""

    def __init__(self, monitor: PrimalityMonitor) -> None:
        self._supervisor = monitor
        self._running: tuple[PrimalityState, BackgroundCall[int]] | None = None
        self._due = time.perf_counter() + CHECK_SECONDS

    def is_due(self) -> bool:
        return self._collect() and time.perf_counter() >= self._due

    def begin(self, state: PrimalityState) -> None:
        self._supervisor.check_round_off()
        exponent = self._supervisor.engine.exponent
        if is_zeroed(state.residue, state.iteration, exponent):
            raise self._fault("the check for zeroed data failed")
        self._running = state, jacobi.start(state.residue, exponent)

    def wait(self, latest: PrimalityState) -> None:
        while True:
            self._supervisor.reached(latest.iteration, lambda: latest)  # first, as a stop may have ended the process
            if self._collect():
                return
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        if self._running:
            self._running[1].close()

    def _collect(self) -> bool:
        """Takes in a check that has ended. Returns whether none is running."""
        if self._running and self._running[1].done():
            (state, check), self._running = self._running, None
            if check.result(Stop()) == 1:  # 0 is no fault: the sequence can meet a small factor of N
                raise self._fault("the Jacobi check failed")
            self._supervisor.confirm(state)
            self._due = time.perf_counter() + max(CHECK_SECONDS, _IDLE_FACTOR * check.seconds)
        return self._running is None

    def _fault(self, description: str) -> ArithmeticFault:
        """The first check after a resume is of the checkpoint itself."""
        return (ArithmeticFault if self._supervisor.base_is_proven else BadStart)("jacobi", description)
