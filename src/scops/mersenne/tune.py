"""`scops tune`: a longer search than the automatic choice makes."""

from dataclasses import dataclass

from scops.base.errors import CheckFailed, InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.mersenne.engine.select import SMALLEST_ON_DEVICE, no_plans
from scops.mersenne.engine.tuning import Lineup
from scops.mersenne.primality.run import check_request
from scops.runtime.discovery import Which, devices_of_card
from scops.runtime.tuning.autotune import Rules

_PLANS = 12  # for each API
_RULES = Rules(budget_seconds=180, turn_seconds=0.2)


@dataclass(frozen=True)
class Timing:
    plan: str
    api: str
    us_per_iteration: float | None
    error: str | None


@dataclass(frozen=True)
class Tuning:
    """The attributes are the keys of the command's JSON: docs/reference/mersenne.md describes them."""

    exponent: int
    device: str
    plans: list[Timing]
    stored: bool


def tune(exponent: int, which: Which, api: str | None, reporter: Reporter, stop: Stop) -> Tuning:
    check_request(exponent, iters=1)  # an odd composite is a size like any other
    if exponent < SMALLEST_ON_DEVICE:
        raise no_plans(exponent)
    devices = devices_of_card(which, api, reporter.notice)
    lineup, name = Lineup(exponent, devices, _PLANS), devices[0].name
    if not lineup.ways:
        raise InputError("; ".join(lineup.refusals))
    minutes = _RULES.budget_seconds / 60
    reporter.notice(f"M{exponent}: timing up to {len(lineup.ways)} plans on {name}, for up to about {minutes:g} min")
    outcome = lineup.race(_RULES, stop)
    failed = [Timing(entry.plan, entry.api, None, error) for entry, error in outcome.failures.items()]
    if not outcome.seconds:
        raise CheckFailed(f"no plan works on {name}: {failed[0].plan} through {failed[0].api}: {failed[0].error}")
    stored = Lineup(exponent, devices).remember(outcome, reporter)
    if stored and len(devices) > 1:
        for device in devices:  # for runs that name an API
            Lineup(exponent, [device]).remember(outcome, reporter)
    timed = [Timing(entry.plan, entry.api, 1e6 * seconds, None) for entry, seconds in outcome.seconds.items()]
    return Tuning(exponent, name, timed + failed, stored)
