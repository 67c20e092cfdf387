"""Finds the API and the plan for a bit level: the fastest known that passes the self-test."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from scops.base.errors import CheckFailed
from scops.base.job import JobContext
from scops.base.progress import duration
from scops.mersenne.tf import known
from scops.mersenne.tf.arithmetic import FAMILIES, TfArithmetic, of_family
from scops.mersenne.tf.audit import SHALLOW, Audit
from scops.mersenne.tf.classes import Level
from scops.mersenne.tf.plan import TfPlan, named, shortlist
from scops.mersenne.tf.sweeper import CandidateSpan, Sweeper
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest
from scops.runtime.limits import Limits
from scops.runtime.tuning.autotune import Autotuner, WrongAnswer, naming
from scops.runtime.tuning.cache import package_digest
from scops.runtime.tuning.ranking import StepTimer, TimingBudget

# A compute unit of the fastest cards takes 1.4e9 candidates a second. These many for each unit pay for a compile of the
# exponent's own kernel, and for timing the plans.
_UNROLLING_PAYS, _TIMING_PAYS = 2 * 10**10, 10**11
_CPU_RATE = 3e7  # candidates a second, for a core
_LONG_SECONDS = 600
_KNOWN_FACTORS = 3


@dataclass(frozen=True)
class TfTunable:
    """The trial factoring of one bit level, as the autotuner sees it."""

    level: Level

    abort_if_wrong = True  # no later check would reveal a missed factor
    budget = TimingBudget(total_seconds=12, sample_seconds=0.05)

    @property
    def source_digest(self) -> str:
        return package_digest("scops.mersenne.tf")

    def key(self, plans: Sequence[TfPlan]) -> str:
        """Levels share a choice if the same kernels compete for them."""
        return f"tf {' '.join(sorted({_arithmetic(plan, self.level).kernel for plan in plans}))}"

    def plans(self, limits: Limits) -> list[TfPlan]:
        return shortlist(self.level, limits)

    def named(self, name: str, limits: Limits) -> TfPlan:
        return named(name, self.level, limits)

    def device_bytes(self, plan: TfPlan) -> int:
        return plan.device_bytes

    def worth_timing(self, device: Device) -> bool:
        return _pays(self.level, device, _TIMING_PAYS)

    def timer(self, device: Device, plan: TfPlan) -> StepTimer:
        sweeper = Sweeper(device, plan)
        configure(sweeper, self.level)
        audit = Audit(sweeper.arithmetic, sweeper.depth)
        k, most = self.level.span(self.level.classes[0])
        each = 1e-6 / device.limits.compute_units

        def seconds_per_candidate(seconds: float) -> float:
            nonlocal each
            spans = [CandidateSpan(k, min(most, int(max(seconds, self.budget.sample_seconds) / each)))]
            began = time.perf_counter()
            swept = sweeper.sweep(spans, audit.bits)
            each = (time.perf_counter() - began) / spans[0].length
            audit.examine(spans, swept)
            return each

        return seconds_per_candidate


class TfChooser:
    """Supplies the kernels for the levels of one exponent, and keeps them for as long as the plan stays the same."""

    def __init__(self, device_request: DeviceRequest, context: JobContext) -> None:
        self._request = device_request
        self._autotuner: Autotuner[TfPlan] = Autotuner(context.reporter, context.stop)
        self._sweeper: Sweeper | None = None
        self._tested: set[str] = set()  # the kernels that have found their known factors in it

    def check_request(self, level: Level) -> None:
        """Refuses a mistyped device, API or plan for a level that needs no device."""
        if self._request != DeviceRequest():
            device = next(self._request.cards())[0]
            if (name := self._request.plan) is not None and name.strip().lower().partition(":")[0] not in FAMILIES:
                with naming(device):
                    named(name, level, device.limits)

    def ready(self, level: Level, share: float) -> Sweeper:
        """Kernels that have passed the self-test, for that share of a level. Raises CheckFailed or InputError."""
        try:
            _, sweeper = self._autotuner.choose(TfTunable(level), self._request, partial(self._build, level))
        except WrongAnswer as error:
            raise CheckFailed(f"{error}. Check its cooling and overclock, or try another --api") from None
        seconds = share * level.candidates / _CPU_RATE / sweeper.device.limits.compute_units
        if sweeper.device.kind == "cpu" and self._request.device is None and seconds > _LONG_SECONDS:
            self._autotuner.report_once(
                f"warning: no GPU can be used, so 2^{level.bits - 1} to 2^{level.bits} runs on the CPU, where it takes "
                f"about {duration(seconds)}. `scops devices` says why"
            )
        return sweeper

    def _build(self, level: Level, device: Device, plan: TfPlan) -> Sweeper:
        sweeper, self._sweeper = self._sweeper, None  # it is kept only if it passes
        if not sweeper or (sweeper.device, sweeper.plan) != (device, plan):
            del sweeper  # frees its memory first
            sweeper, self._tested = Sweeper(device, plan), set()
        kernel = _arithmetic(plan, level).kernel
        if kernel not in self._tested:
            known.find_some(sweeper, kernel, _KNOWN_FACTORS, _depth(level))
            self._tested.add(kernel)
        configure(sweeper, level)
        self._sweeper = sweeper
        return sweeper


def configure(sweeper: Sweeper, level: Level) -> None:
    """Sets the kernels up for a level, and checks them on a window of it. Raises CheckFailed."""
    sweeper.configure(_arithmetic(sweeper.plan, level), _depth(level), _pays(level, sweeper.device, _UNROLLING_PAYS))
    known.check_level(sweeper)


def _arithmetic(plan: TfPlan, level: Level) -> TfArithmetic:
    arithmetic = of_family(plan.family, level, plan.limits)
    assert arithmetic, "the planner offers no other plan"
    return arithmetic


def _depth(level: Level) -> int:
    """The sieve's depth. Each prime is set up anew for each class, which stops paying at an eighth of its length."""
    return min(level.span(0)[1].bit_length() - 3, int(SHALLOW * (level.bits - 1)))


def _pays(level: Level, device: Device, candidates: int) -> bool:
    return device.kind == "gpu" and level.candidates >= candidates * device.limits.compute_units
