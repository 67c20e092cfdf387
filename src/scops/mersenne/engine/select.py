"""Finds the engine for a run: the fastest known that the device can run and that proves to square correctly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scops.base.errors import InputError, OutOfMemory
from scops.base.job import JobContext
from scops.base.progress import duration
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.engine.gerbicz import RESIDUE
from scops.mersenne.engine.gmp import GmpEngine
from scops.mersenne.engine.two_pass.engine import device_bytes
from scops.mersenne.engine.two_pass.plan import TwoPassPlan
from scops.mersenne.engine.validate import Chosen
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest
from scops.runtime.limits import Limits
from scops.runtime.tuning import ranking
from scops.runtime.tuning.autotune import Autotuner
from scops.runtime.tuning.cache import package_digest
from scops.runtime.tuning.ranking import StepTimer, TimingBudget

SMALLEST_ON_DEVICE = 5000
# Timing pays once a complete test takes minutes on most cards. A partial test is timed too, as it may be a benchmark,
# unless it is over in a moment. The bits are the exponent times the iterations.
_LEAST_TIMED_EXPONENT, _LEAST_TIMED_BITS = 4_000_000, 5 * 10**11
_LONG_TEST_SECONDS = 600
HEAVY_SPILL_BYTES = 256


@dataclass(frozen=True)
class SquaringTunable:
    """The squarings modulo one Mersenne number, as the autotuner sees them."""

    exponent: int
    iterations: int = 0
    plan_count: int = 3  # for each API
    longer_than: int = 0  # in words

    abort_if_wrong = False
    budget = TimingBudget(total_seconds=17, sample_seconds=0.1)

    @property
    def source_digest(self) -> str:
        return package_digest("scops.fft", "scops.mersenne.engine.two_pass")

    def key(self, plans: Sequence[TwoPassPlan]) -> str:
        """Exponents share a choice if the same lengths compete for them."""
        lengths = sorted({plan.words for plan in plans})
        return f"mersenne {' '.join(map(str, lengths))}"

    def plans(self, limits: Limits) -> list[TwoPassPlan]:
        return catalogue.shortlist(self.exponent, limits, self.plan_count, self.longer_than)

    def named(self, name: str, limits: Limits) -> TwoPassPlan:
        return catalogue.named(name, self.exponent, limits)

    def device_bytes(self, plan: TwoPassPlan) -> int:
        return device_bytes(plan, self.exponent)

    def worth_timing(self, device: Device) -> bool:
        is_long = self.exponent >= _LEAST_TIMED_EXPONENT and self.exponent * self.iterations >= _LEAST_TIMED_BITS
        return is_long and device.kind == "gpu"

    def timer(self, device: Device, plan: TwoPassPlan) -> StepTimer:
        chosen = validate.checked(self.exponent, plan, device)
        if chosen.spilled_bytes >= HEAVY_SPILL_BYTES and (lighter := catalogue.lighter_shape(plan, device.limits)):
            ranking.suggest(lighter)
        each = chosen.seconds_per_squaring

        def seconds_per_squaring(seconds: float) -> float:
            nonlocal each
            batch = validate.squarings_within(max(seconds, self.budget.sample_seconds), each, most=100)
            count = batch * max(1, round(seconds / each / batch))
            began = device.mark()
            chosen.engine.square(RESIDUE, count)
            each = device.mark().seconds_since(began) / count
            validate.require_round_off(chosen.engine)
            return each

        return seconds_per_squaring


class Chooser:
    """Supplies a run with its first engine, and with any replacement on the same device."""

    def __init__(self, exponent: int, iterations: int, device_request: DeviceRequest, context: JobContext) -> None:
        self._exponent, self._tunable = exponent, SquaringTunable(exponent, iterations)
        self._request = device_request
        self._reporter, self._stop = context.reporter, context.stop
        self._device: Device | None = None  # on which the run began

    def has_longer(self, words: int) -> bool:
        """Whether the run's device has a plan of more than `words` words."""
        try:
            return bool(self._device and catalogue.shortlist(self._exponent, self._device.limits, 1, words))
        except InputError:
            return False

    def choose(self, longer_than: int = 0) -> Chosen:
        """The first engine that works. Raises CheckFailed or InputError."""
        if self._exponent < SMALLEST_ON_DEVICE:
            return self._on_the_host()
        # A new autotuner gives a plan that failed earlier in the run another chance.
        autotuner: Autotuner[TwoPassPlan] = Autotuner(self._reporter, self._stop)
        if self._device:
            longer = replace(self._tunable, longer_than=longer_than)
            return autotuner.choose_untimed(longer, self._device, self._build)[1]
        candidate, chosen = autotuner.choose(self._tunable, self._request, self._build)
        self._device = candidate.device
        if self._device.kind == "cpu" and self._request.device is None:
            self._warn_if_slow(chosen)
        return chosen

    def _on_the_host(self) -> Chosen:
        if self._request.plan is not None:
            raise no_plans(self._exponent)
        if self._request != DeviceRequest():
            next(self._request.cards())  # a mistyped name is refused all the same
        return Chosen(GmpEngine(self._exponent), 0, 0.0)

    def _build(self, device: Device, plan: TwoPassPlan) -> Chosen:
        try:
            return self._checked(device, plan)
        except OutOfMemory:
            needs = f"M{self._exponent} needs {device_bytes(plan, self._exponent) >> 20:,} MB of memory"
            raise OutOfMemory(f"{needs}, and {device} has less than that free") from None

    def _checked(self, device: Device, plan: TwoPassPlan) -> Chosen:
        return validate.checked(self._exponent, plan, device)

    def _warn_if_slow(self, chosen: Chosen) -> None:
        whole_test = chosen.seconds_per_squaring * self._exponent
        if whole_test > _LONG_TEST_SECONDS:
            self._reporter.notice(
                f"warning: no GPU can be used, so M{self._exponent} runs on the CPU, where a complete test takes about "
                f"{duration(whole_test)}. `scops devices` says why"
            )


def no_plans(exponent: int) -> InputError:
    return InputError(f"M{exponent} has no plans: below P = {SMALLEST_ON_DEVICE:,} GMP does the work on the host")
