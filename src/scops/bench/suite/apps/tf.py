"""Trial factoring, by the sieve and the kernel that `scops tf` runs."""

import time
from collections.abc import Callable

from scops.base.errors import CheckFailed
from scops.bench.suite.builtin import Builtin, unavailable_if_refused
from scops.mersenne.tf import choice, plan
from scops.mersenne.tf.audit import Audit
from scops.mersenne.tf.classes import CLASSES, DAY_SECONDS, Level
from scops.mersenne.tf.sweeper import CandidateSpan, Sweeper, SweepResult
from scops.runtime.device import Device
from scops.runtime.tuning.autotune import remembered_plan

LEVEL, FACTOR = Level(86_445_517, 77), 102806603179319725483337  # a row of known_factors.csv
_FOR_A_UNIT, _FOR_A_CPU, _FOR_A_QUICK_CPU = 1 << 25, 1 << 23, 1 << 21  # candidates in a step
_PROBES, _PROBE_SHARE, _LAUNCH_SECONDS = 5, 64, 0.03


class TrialFactoring(Builtin):
    """FP64 or integer multiplication as the plan has it, and a sieve in local memory: GIMPS's trial factoring."""

    name, unit, group = "tf", "GHz-days/day", "applications"
    arguments = f"M{LEVEL.exponent}, 2^{LEVEL.bits - 1} to 2^{LEVEL.bits}"

    def setup(self, device: Device) -> None:
        limits = device.limits
        on_a_cpu = _FOR_A_QUICK_CPU if self.quick else _FOR_A_CPU
        self._span = _around_the_factor(on_a_cpu if limits.is_cpu else _FOR_A_UNIT * limits.compute_units)
        self.work = DAY_SECONDS * LEVEL.ghz_days * self._span.length / LEVEL.candidates
        self.sweeper = Sweeper(device, _plan(device))
        choice.configure(self.sweeper, LEVEL)
        self._audit = Audit(self.sweeper.arithmetic, self.sweeper.depth)
        self._longest = self._longest_launch()
        self._collect: Callable[[], SweepResult] = lambda: SweepResult(0, [])

    def step(self) -> None:
        self._collect = self.sweeper.start([self._span], self._audit.bits, self._longest)

    def check(self) -> bool:
        """The factor is found, every near miss is genuine, and as many candidates came through the sieve as are due."""
        try:
            swept = self._collect()
            return FACTOR in swept.reported and self._audit.examine([self._span], swept).is_plausible
        except CheckFailed:
            return False

    def _longest_launch(self) -> int:
        """The most candidates for one launch. It takes the fastest of some growing probes, as noise only slows one."""
        length, longest = self._span.length // _PROBE_SHARE, 1
        for _ in range(_PROBES):
            began = time.perf_counter()
            self.sweeper.sweep([CandidateSpan(self._span.k, length)], self._audit.bits, length)
            longest = max(longest, int(length * _LAUNCH_SECONDS / (time.perf_counter() - began)))
            length = min(longest, self._span.length)
        return longest


def _around_the_factor(length: int) -> CandidateSpan:
    """Up to `length` candidates of the factor's class. It lies near the end, so a search that stops short misses it."""
    k = FACTOR // (2 * LEVEL.exponent)
    first, whole = LEVEL.span(k % CLASSES)
    start = max(first, k - CLASSES * (length * 15 // 16))
    return CandidateSpan(start, min(length, whole - (start - first) // CLASSES))


def _plan(device: Device) -> plan.TfPlan:
    with unavailable_if_refused():
        return remembered_plan(choice.TfTunable(LEVEL), device)
