"""`scops fold`"""

from dataclasses import asdict
from json import dumps
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.quantities import parse_duration
from scops.base.stop import stop_on_signals
from scops.cli.common import DeviceOption, JsonOption, show, show_json, show_table, tell

if TYPE_CHECKING:
    from scops.bench.fold.result import FoldResult

WorkUnitArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[WORKUNIT]",
        help="Name small, medium, large or membrane, or the folder or archive of a FAHBench or Folding@home work unit. "
        "The default is large, or small on a CPU.",
    ),
]
PrecisionOption = Annotated[
    str | None,
    typer.Option(
        metavar="single|mixed|double",
        help="Compute in this precision. The default is core.xml's, else mixed, or single on a card without FP64.",
    ),
]
PlatformOption = Annotated[
    str | None, typer.Option("--api", metavar="NAME", help="Use only this API: cuda, hip, opencl, or OpenMM's own cpu.")
]


def fold(
    work_unit: WorkUnitArgument = None,
    seconds: Annotated[str, typer.Option(metavar="TIME", help="Time each API for this long.")] = "60",
    precision: PrecisionOption = None,
    device: DeviceOption = None,
    api: PlatformOption = None,
    json: JsonOption = False,
) -> None:
    """Benchmark molecular dynamics through every API. It runs OpenMM as a stand-in for Folding@home's core."""
    from scops.bench.fold import benchmark
    from scops.bench.fold.device import choose

    asked = benchmark.request(work_unit, parse_duration(seconds, "--seconds"))
    with stop_on_signals() as stop:
        run = benchmark.run_benchmark(asked, choose(device, api, precision, tell, asked.precision), stop, tell)
    content = asdict(run) | ({} if run.passed else {"error": run.failure()})
    if not (show_json(content) if json else show_run(run)):
        tell(f"Standard output is closed, so here is the result: {dumps(content)}")
    if not run.passed:
        tell(f"scops: {run.failure()}")
        raise typer.Exit(1)


def show_run(run: "FoldResult") -> bool:
    """Returns False if standard output is closed."""
    from scops.bench.fold import text

    is_open = show(text.headline(run))
    if any(score.valid for score in run.results):
        show_table(text.table(run))
    return show("\n".join(text.remarks(run))) and is_open
