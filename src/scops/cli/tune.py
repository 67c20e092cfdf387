"""`scops tune`"""

from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.quantities import parse_exponent
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import show, show_json, show_table

if TYPE_CHECKING:
    from scops.mersenne.tune import PlanTiming


class TuningGoal(StrEnum):
    speed = "speed"
    energy = "energy"


def tune(
    exponent: Annotated[
        str, typer.Argument(metavar="P", help="Plans are timed for this exponent, and serve all of its size.")
    ],
    goal: Annotated[
        TuningGoal, typer.Option("--for", help="The plan with the least time wins, or that with the fewest joules.")
    ] = TuningGoal.speed,
    device: options.Device = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Find and remember the best plan for an exponent. It times more plans than a run does."""
    from scops.cli.progress import reporter
    from scops.mersenne.tune import tune as search

    with stop_on_signals() as stop, reporter() as shown:
        result = search(parse_exponent(exponent), device, api, goal is TuningGoal.energy, shown, stop)
    if json:
        show_json(asdict(result))
        return
    rows = [("plan", "api", "µs/squaring", "mJ/squaring")]
    rows += [(each.plan, each.api, _speed(each), _energy(each)) for each in result.plans]
    show_table(rows if goal is TuningGoal.energy else [row[:-1] for row in rows])
    if result.stored:
        show(f"Tests of this size on {result.device} will use the first.")


def _speed(timing: "PlanTiming") -> str:
    return f"failed: {timing.error}" if timing.us_per_iteration is None else f"{timing.us_per_iteration:11,.1f}"


def _energy(timing: "PlanTiming") -> str:
    return "" if timing.joules_per_iteration is None else f"{1e3 * timing.joules_per_iteration:11,.2f}"
