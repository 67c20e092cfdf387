"""`scops tune`: a longer search than the automatic choice makes."""

from dataclasses import dataclass, replace

from scops.base.errors import CheckFailed, InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.mersenne.engine.select import SMALLEST_ON_DEVICE, SquaringTunable, no_plans
from scops.mersenne.primality.run import check_request
from scops.runtime.discovery import Which, devices_of_card
from scops.runtime.sensors import Sensors
from scops.runtime.tuning.autotune import Shortlist
from scops.runtime.tuning.ranking import TimingBudget

_PLANS = 12  # for each API
_BUDGET = TimingBudget(total_seconds=180, sample_seconds=0.2)
_METERED_SECONDS = 1.5


@dataclass(frozen=True)
class PlanTiming:
    plan: str
    api: str
    us_per_iteration: float | None
    joules_per_iteration: float | None
    error: str | None


@dataclass(frozen=True)
class TuneResult:
    """The attributes are the keys of the command's JSON: docs/reference/mersenne.md describes them."""

    exponent: int
    device: str
    plans: list[PlanTiming]
    stored: bool


def tune(exponent: int, which: Which, api: str | None, for_energy: bool, reporter: Reporter, stop: Stop) -> TuneResult:
    check_request(exponent, iters=1)  # an odd composite is a size like any other
    if exponent < SMALLEST_ON_DEVICE:
        raise no_plans(exponent)
    devices = devices_of_card(which, api, reporter.notice)
    shortlist, name = Shortlist(SquaringTunable(exponent, plan_count=_PLANS), devices), devices[0].name
    if not shortlist.candidates:
        raise InputError("; ".join(shortlist.refusals))
    if for_energy and not Sensors.of(devices[0]).watts():
        raise InputError(f"{name} does not report its power, so plans cannot be compared by energy")
    count, minutes = len(shortlist.candidates), _BUDGET.total_seconds / 60
    reporter.notice(f"M{exponent}: timing up to {count} plans on {name}, for up to about {minutes:g} min")
    ranking = shortlist.rank(replace(_BUDGET, metered_seconds=_METERED_SECONDS) if for_energy else _BUDGET, stop)
    timed = [
        PlanTiming(str(each.plan), each.device.api, 1e6 * seconds, ranking.joules.get(each), None)
        for each, seconds in ranking.seconds.items()
    ]
    failed = [PlanTiming(str(c.plan), c.device.api, None, None, error) for c, error in ranking.failures.items()]
    if not timed:
        raise CheckFailed(f"no plan works on {name}: {failed[0].plan} through {failed[0].api}: {failed[0].error}")
    automatic = SquaringTunable(exponent)  # a run looks for the choice under its own, shorter list
    stored = Shortlist(automatic, devices).remember(ranking, reporter)
    if stored and len(devices) > 1:
        for device in devices:  # for runs that name an API
            Shortlist(automatic, [device]).remember(ranking, reporter)
    return TuneResult(exponent, name, timed + failed, stored)
