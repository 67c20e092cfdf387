"""`scops fold`"""

from dataclasses import asdict
from json import dumps
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.quantities import parse_duration
from scops.base.stop import stop_on_signals
from scops.cli.common import DeviceOption, JsonOption, show, show_json, show_table, tell

if TYPE_CHECKING:
    from scops.bench.fold.outcome import Outcome

WorkUnitArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[WORKUNIT]",
        help="small, medium, large, membrane, or the folder or archive of a FAHBench or Folding@home work unit. "
        "By default large, and small on a CPU.",
    ),
]
PrecisionOption = Annotated[
    str | None,
    typer.Option(metavar="single|mixed|double", help="By default core.xml's, or mixed, or single without FP64."),
]
PlatformOption = Annotated[
    str | None, typer.Option("--api", metavar="NAME", help="Only cuda, hip, opencl, or OpenMM's own cpu.")
]


def fold(
    work_unit: WorkUnitArgument = None,
    seconds: Annotated[str, typer.Option(metavar="TIME", help="Of timed steps, for each API.")] = "60",
    precision: PrecisionOption = None,
    device: DeviceOption = None,
    api: PlatformOption = None,
    json: JsonOption = False,
) -> None:
    """Benchmark molecular dynamics through every API, on OpenMM: a stand-in for Folding@home's core."""
    from scops.bench.fold import race, venue

    asked = race.request(work_unit, parse_duration(seconds, "--seconds"))
    with stop_on_signals() as stop:
        run = race.race(asked, venue.choose(device, api, precision, tell, asked.precision), stop, tell)
    content = asdict(run) | ({} if run.passed else {"error": run.failure()})
    if not (show_json(content) if json else show_run(run)):
        tell(f"Standard output is closed, so here is the result: {dumps(content)}")
    if not run.passed:
        tell(f"scops: {run.failure()}")
        raise typer.Exit(1)


def show_run(run: "Outcome") -> bool:
    """Returns False if standard output is closed."""
    from scops.bench.fold import text

    is_open = show(text.headline(run))
    if any(score.valid for score in run.results):
        show_table(text.table(run))
    return show("\n".join(text.remarks(run))) and is_open
