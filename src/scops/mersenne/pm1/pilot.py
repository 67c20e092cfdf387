"""What goes on beside the arithmetic of a search: progress, checkpoints, stage 1's GCD and requests to stop."""

import contextlib
import time
from collections import Counter
from dataclasses import replace
from typing import cast

from gmpy2 import mpz

from scops.base.errors import Error
from scops.base.job import JobContext, SavePolicy
from scops.base.progress import Progress
from scops.base.stop import Stop
from scops.mersenne.engine import polite
from scops.mersenne.engine.monitor import ArithmeticFault, require_small_round_off
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.numbers.background import BackgroundCall
from scops.mersenne.pm1 import gcd
from scops.mersenne.pm1.engine import FactoringEngine
from scops.mersenne.pm1.files import Pm1Checkpoints
from scops.mersenne.pm1.state import Pm1State, Pm1Task, Work

_CHECK_SECONDS = 60.0  # and half as long after each error
_LEAST_CHECK_SECONDS = 5.0
_ROUND_OFF_SECONDS = 5.0  # asking drains the device's queue


class Pilot:
    """Lasts for a whole run, through every rollback and change of engine. Work goes in stretches, each with a check."""

    engine: FactoringEngine

    def __init__(self, task: Pm1Task, start: Pm1State, files: Pm1Checkpoints | None, context: JobContext) -> None:
        self.task, self.base = task, start  # a fault rolls back to `base`
        self.errors, self.faults_in_a_row = Counter(start.errors), 0
        self.notice = context.reporter.notice
        self.seconds_per_squaring = 0.0  # a first guess
        self._files, self._context = files, context
        self._work, self._round_off = start.work, start.round_off
        self._saved = start
        self._gcd: BackgroundCall[list[int]] | None = None
        self._saves = SavePolicy(context, files.folder if files else None)
        self._checked_at = self._round_off_at = self._rested_at = time.perf_counter()
        self.begin("", 0, 0)

    def use(self, chosen: Chosen) -> None:
        self.engine = engine = cast(FactoringEngine, chosen.engine)
        self.seconds_per_squaring = chosen.seconds_per_squaring
        self._work = Work(engine.device_name, engine.api, engine.plan, chosen.words)

    @property
    def careful(self) -> bool:
        """After a fault every round-off is measured, to learn if that is the cause. Short bursts hold no sample."""
        return self.faults_in_a_row > 0 or self._context.polite

    def burst(self, most: int) -> int:
        """How many squarings may be queued between two calls of `pulse`."""
        if not self._context.polite:
            return most
        return max(1, min(most, int(polite.BURST_SECONDS / max(self.seconds_per_squaring, 1e-6))))

    def begin(self, stage: str, done: int, total: int) -> None:
        self._stage, self._first, self._total = stage, done, total
        self._began = self._checked_at = time.perf_counter()

    def report(self, done: int) -> None:
        each = (time.perf_counter() - self._began) / max(1, done - self._first)
        self._context.reporter.progress(Progress(done, self._total, each, self.errors.total(), self._stage))

    def pulse(self) -> None:
        """Call it after each product or burst. Raises ArithmeticFault."""
        now = time.perf_counter()
        if self._context.polite:
            self._rest()
        elif now - self._round_off_at >= _ROUND_OFF_SECONDS:
            self.check_round_off()

    def check_round_off(self) -> None:
        distance, self._round_off_at = self.engine.round_off(), time.perf_counter()
        require_small_round_off(distance)
        self._round_off = max(self._round_off, distance)

    def is_zeroed(self, value: mpz) -> bool:
        """A true zero takes every factor at once, and only numbers small enough for GMP's engine allow that."""
        return bool(value == 0 and self._work.words)

    def is_check_due(self) -> bool:
        seconds = max(_LEAST_CHECK_SECONDS, _CHECK_SECONDS / 2 ** min(self.errors.total(), 10))
        now = time.perf_counter()
        return now - self._checked_at >= seconds or self._saves.is_due() or self._context.stop.status is not None

    def confirm(self, state: Pm1State) -> None:
        """`state` has passed its check. Raises Stopped."""
        self.base = replace(state, errors=dict(self.errors), round_off=self._round_off, work=self._work)
        self.faults_in_a_row = 0
        self.stop_if_asked()
        if self._saves.is_due():
            self.save_if_possible()
        self._checked_at = time.perf_counter()

    def roll_back(self, fault: ArithmeticFault) -> None:
        self.errors[fault.check] += 1
        self.base = replace(self.base, errors=dict(self.errors))
        self.faults_in_a_row += 1
        self.engine.round_off()  # forgets what the faulty stretch left

    def start_gcd(self) -> None:
        """That of stage 1, unless it is known or under way."""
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
        if self._gcd:
            self._gcd.close()

    def save(self) -> None:
        if self._files and self.base is not self._saved:
            self._files.save(self.base)
            self._saved = self.base

    def save_if_possible(self) -> None:
        self._saves.save_if_possible(self.save)

    def secure(self) -> None:
        """Saves the end of the stages, before steps that need the disk."""
        self._saves.secure(self.save, "P-1 is done but for its GCD")

    def stop_if_asked(self) -> None:
        """Saves the last checked state, and raises Stopped."""
        if self._context.stop.status is not None:
            self._saves.stop(self.save, None if self.base.work == Work() else self.base.place(self.task))

    def _rest(self) -> None:
        self.check_round_off()  # which waits for the device
        if (seconds := time.perf_counter() - self._rested_at) >= polite.BURST_SECONDS / 2:
            time.sleep(polite.REST * min(seconds, 1))
            self._rested_at = time.perf_counter()
