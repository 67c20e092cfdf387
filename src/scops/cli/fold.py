"""`scops fold` and `scops qualify`"""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.quantities import parse_duration, parse_real
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import check_places, show, show_json, show_table, tell, try_to_save

if TYPE_CHECKING:
    from scops.bench.fold.result import FoldResult

_WORDS = {True: "passed", False: "FAILED", None: "-"}

WorkUnitArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[WORKUNIT]",
        help="Name small, medium, large, membrane or realistic, or the folder or archive of a work unit. "
        "The word current takes the unit that Folding@home is running. The default is large, or small on a CPU.",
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
    device: options.Device = None,
    api: PlatformOption = None,
    json: options.Json = False,
) -> None:
    """Benchmark molecular dynamics through every API. It runs OpenMM as a stand-in for Folding@home's core."""
    from scops.bench.fold import benchmark
    from scops.bench.fold.device import choose

    asked = benchmark.request(work_unit, parse_duration(seconds, "--seconds"))
    with stop_on_signals() as stop:
        run = benchmark.run_benchmark(asked, choose(device, api, precision, tell, asked.precision), stop, tell)
    content = asdict(run) | ({} if run.passed else {"error": run.failure()})
    if not (show_json(content) if json else _show_run(run)):
        tell(f"Standard output is closed, so here is the result: {dumps(content)}")
    if not run.passed:
        tell(f"scops: {run.failure()}")
        raise typer.Exit(1)


def qualify(
    work_unit: WorkUnitArgument = None,
    seconds: Annotated[str, typer.Option(metavar="TIME", help="The length of the sustained run.")] = "600",
    min_score: Annotated[str, typer.Option(metavar="SCORE", help="The lowest scaled score that passes.")] = "0",
    out: Annotated[Path, typer.Option(metavar="FILE", help="Write the result to this file.")] = Path(
        "scops-qualify.json"
    ),
    precision: PrecisionOption = None,
    device: options.Device = None,
    api: PlatformOption = None,
    json: options.Json = False,
) -> None:
    """Pass or fail a card on a long run, its speed and the self-test. The run is molecular dynamics."""
    from scops.bench.fold import benchmark, qualify
    from scops.bench.fold.device import choose
    from scops.bench.results import file as result_files
    from scops.cli.progress import reporter

    asked = benchmark.request(work_unit, parse_duration(seconds, "--seconds"), is_qualifying=True)
    least = parse_real(min_score, "--min-score")
    qualify.check_request(asked, least, out)
    chosen = choose(device, api, precision, tell, asked.precision)
    check_places(out)
    with stop_on_signals() as stop, reporter() as shown:
        found = qualify.qualify(asked, chosen, least, shown, stop)
    is_saved = try_to_save(lambda: result_files.write(found.as_json(), out))
    if json:
        show_json(found.as_json())
    else:
        _show_run(found.run)
        show_table([(check.name, _WORDS[check.passed], check.detail) for check in found.checks])
        verdict = f"{found.run.device} {_WORDS[found.passed]}."
        show(f"{verdict} The result is in {out}." if is_saved else verdict)
    if not (found.passed and is_saved):
        raise typer.Exit(1)


def _show_run(run: "FoldResult") -> bool:
    """Returns False if standard output is closed."""
    from scops.bench.fold.result import headline, remarks, table

    is_open = show(headline(run))
    if any(score.valid for score in run.results):
        show_table(table(run))
    return show("\n".join(remarks(run))) and is_open
