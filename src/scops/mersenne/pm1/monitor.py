"""P-1's part of the run monitor: when a stretch of work is checked, polite rests, and stage 1's GCD."""

import contextlib
import time
from dataclasses import replace

from gmpy2 import mpz

from scops.base.errors import Error
from scops.base.job import JobContext
from scops.base.stop import Stop
from scops.mersenne.engine import polite
from scops.mersenne.engine.monitor import ArithmeticFault, RunMonitor
from scops.mersenne.numbers.background import BackgroundCall
from scops.mersenne.pm1 import gcd
from scops.mersenne.pm1.checkpoints import Pm1Checkpoints
from scops.mersenne.pm1.engine import FactoringEngine
from scops.mersenne.pm1.state import EngineInfo, Pm1State, Pm1Task

_CHECK_SECONDS = 60.0  # and half as long after each error
_LEAST_CHECK_SECONDS = 5.0


class Pm1Monitor(RunMonitor[Pm1State]):
    """Work goes in stretches, each of which ends with a check. Only checked states are saved."""

    engine: FactoringEngine

    def __init__(self, task: Pm1Task, start: Pm1State, checkpoints: Pm1Checkpoints | None, context: JobContext) -> None:
        super().__init__(start, start.errors, checkpoints.folder if checkpoints else None, context)
        self.task, self.worst_round_off = task, start.round_off
        self.is_resumed = self._place(start) is not None
        self._checkpoints, self._saved = checkpoints, start
        self._gcd: BackgroundCall[list[int]] | None = None
        self._rested_at = time.perf_counter()

    def begin(self, stage: str, iteration: int, goal: int) -> None:
        super().begin(stage, iteration, goal)
        self._checked_at = time.perf_counter()

    @property
    def stage_2_range(self) -> tuple[int, int]:
        """Stage 2 has yet to cover the primes above the first of these, and up to the second."""
        return self.base.stage_2_from(self.task), self.base.stage_2_to(self.task)

    def aim_at(self, b2: int) -> None:
        """Takes the B2 that is chosen for this device. With 0, the task's own holds."""
        if b2 != self.base.goal:
            self.base = replace(self.base, goal=b2)

    def poll(self) -> None:
        """Call it after each product or burst of squarings. Raises ArithmeticFault."""
        if not self.is_polite:
            self.check_round_off_if_due()
            return
        self.check_round_off()  # which waits for the device
        if (seconds := time.perf_counter() - self._rested_at) >= polite.BURST_SECONDS / 2:
            time.sleep(polite.REST * min(seconds, 1))
            self._rested_at = time.perf_counter()

    def is_zeroed(self, value: mpz) -> bool:
        """A true zero takes every factor at once, and only numbers small enough for GMP's engine allow that."""
        return bool(value == 0 and self.words)

    def is_check_due(self) -> bool:
        seconds = max(_LEAST_CHECK_SECONDS, _CHECK_SECONDS / 2 ** min(self.errors.total(), 10))
        return time.perf_counter() - self._checked_at >= seconds or self._saves.is_due() or self.is_asked_to_stop

    def confirm(self, state: Pm1State) -> None:
        """Raises Stopped."""
        engine = EngineInfo(self.engine.device_name, self.engine.api, self.engine.plan, self.words)
        super().confirm(replace(state, errors=dict(self.errors), round_off=self.worst_round_off, engine=engine))
        self.stop_if_asked()
        if self._saves.is_due():
            self.save_if_possible()
        self._checked_at = time.perf_counter()

    def roll_back(self, fault: ArithmeticFault) -> None:
        """Raises Stopped, as a card that fails every check would never come to `confirm`."""
        super().roll_back(fault)
        self.base = replace(self.base, errors=dict(self.errors))
        self.stop_if_asked()

    def start_gcd(self) -> None:
        """Starts stage 1's GCD, unless it is known or under way."""
        if self.base.factors is None and self._gcd is None:
            self._gcd = gcd.start(self.base.residue - 1, self.task.exponent, self.task.b1, self.task.b1)

    def is_cut_short(self) -> bool:
        """Whether stage 1's GCD has come back with a factor that ends the search."""
        if self._gcd and self.base.factors is None and self._gcd.done():
            done, self._gcd = self._gcd, None
            with contextlib.suppress(Error):  # the last GCD covers stage 1 too
                self.base = replace(self.base, factors=tuple(done.result(Stop())))
                for factor in self.task.new(self.base.factors or ()):
                    self.notice(f"stage 1 has found the factor {factor}")
        return self.base.is_cut_short(self.task)

    def close(self) -> None:
        """Abandons stage 1's GCD, and frees the device."""
        if self._gcd:
            self._gcd.close()
        self.release_engine()

    def save(self) -> None:
        if self._checkpoints and self.base is not self._saved:
            self._checkpoints.save(self.base)
            self._saved = self.base

    def describe(self, fault: ArithmeticFault) -> tuple[str, str]:
        return str(fault), f"the last check, {self.base.place(self.task)}"

    def _place(self, state: Pm1State) -> str | None:
        return None if state.engine == EngineInfo() else state.place(self.task)
