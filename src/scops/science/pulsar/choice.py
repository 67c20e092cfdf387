"""Finds the API and the plan for the first stage: the fastest known that passes its check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.fft.large.plan import FftPlan
from scops.fft.large.transforms import work_bytes
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.runtime.tuning.autotune import Autotuner
from scops.runtime.tuning.cache import package_digest
from scops.runtime.tuning.ranking import StepTimer, TimingBudget
from scops.science.pulsar.grid import Ranges, SpinGrid
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.photons import SEVEN_YEARS, Spin, simulated
from scops.science.pulsar.sweep import SkyPoints, TrialNumbers
from scops.science.pulsar.trials import Trials, plans

_TIMING_PAYS = 10**11  # points of FFTs for each compute unit: a minute or more on any card
_WINDOW, _POINTS_A_PAIR, _MOST_TIMED = 2.0**21, 32, 4096  # of the simulated search that is timed


@dataclass(frozen=True)
class PulsarTunable:
    """The first stage's FFTs, as the autotuner sees them."""

    length: int
    trials: int = 0

    abort_if_wrong = True
    budget = TimingBudget(total_seconds=12, sample_seconds=0.05)

    @property
    def source_digest(self) -> str:
        return package_digest("scops.fft", "scops.science.pulsar")

    def key(self, plans: Sequence[FftPlan]) -> str:
        return f"pulsar {self.length}"

    def plans(self, limits: Limits) -> list[FftPlan]:
        try:
            return plans(self.length, limits)
        except InputError as error:
            raise InputError(f"has no plan: {error}") from None

    def named(self, name: str, limits: Limits) -> FftPlan:
        for plan in self.plans(limits):
            if str(plan) == name:
                return plan
        raise InputError(f"has no plan {name!r}")

    def device_bytes(self, plan: FftPlan) -> int:
        return 2 * work_bytes(plan, 1)

    def worth_timing(self, device: Device) -> bool:
        return device.kind == "gpu" and self.trials * self.length >= _TIMING_PAYS * device.limits.compute_units

    def timer(self, device: Device, plan: FftPlan) -> StepTimer:
        photons = simulated(math.isqrt(int(self.length / _POINTS_A_PAIR * SEVEN_YEARS / _WINDOW)), Spin(10.0))
        grid = SpinGrid(_WINDOW, self.length, 20.0, self.length // 2, 1, 0.0, 1e-15, _MOST_TIMED)
        trials = Trials(device, plan, Pairs.of(photons, _WINDOW, Reporter()), grid)
        trials.self_test()
        each = math.inf

        def seconds_per_trial(seconds: float) -> float:
            nonlocal each
            sweep = trials.sweep
            count = min(sweep.capacity, sweep.batch * (1 + int(seconds / each / sweep.batch)))
            began = device.mark()
            sweep.start(0, count)
            each = device.mark().seconds_since(began) / count
            return each

        return seconds_per_trial


def ready(
    devices: Sequence[Device],
    pairs: Pairs,
    grid: SpinGrid,
    ranges: Ranges,
    sky: SkyPoints | None,
    reporter: Reporter,
    stop: Stop,
) -> Trials:
    """The first stage, checked, through one of a card's APIs. Raises CheckFailed or InputError."""

    def build(device: Device, plan: FftPlan) -> Trials:
        trials = Trials(device, plan, pairs, grid, ranges, sky)
        trials.self_test()
        return trials

    autotuner: Autotuner[FftPlan] = Autotuner(reporter, stop)
    count = TrialNumbers(grid.trials, sky).count
    return autotuner.choose_on_card(PulsarTunable(grid.length, count), devices, build)[1]
