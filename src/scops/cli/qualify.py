"""`scops qualify`"""

from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import StorageError
from scops.base.quantities import parse_duration, parse_real
from scops.base.stop import stop_on_signals
from scops.cli.common import DeviceOption, JsonOption, check_places, show, show_json, show_table, tell
from scops.cli.fold import PlatformOption, PrecisionOption, WorkUnitArgument, show_run

_WORDS = {True: "passed", False: "FAILED", None: "-"}


def qualify(
    work_unit: WorkUnitArgument = None,
    seconds: Annotated[str, typer.Option(metavar="TIME", help="The length of the sustained run.")] = "600",
    min_score: Annotated[str, typer.Option(metavar="SCORE", help="The lowest scaled score that passes.")] = "0",
    out: Annotated[Path, typer.Option(metavar="FILE", help="Write the result to this file.")] = Path(
        "scops-qualify.json"
    ),
    precision: PrecisionOption = None,
    device: DeviceOption = None,
    api: PlatformOption = None,
    json: JsonOption = False,
) -> None:
    """Pass or fail a card on a long run, its speed and the self-test. The run is molecular dynamics."""
    from scops.bench.fold import benchmark, qualify
    from scops.bench.fold.device import choose
    from scops.cli.progress import reporter

    asked = benchmark.request(work_unit, parse_duration(seconds, "--seconds"), is_qualifying=True)
    least = parse_real(min_score, "--min-score")
    qualify.check_request(asked, least, out)
    chosen = choose(device, api, precision, tell, asked.precision)
    check_places(out)
    with stop_on_signals() as stop, reporter() as shown:
        found = qualify.qualify(asked, chosen, least, shown, stop)
    is_saved = True
    try:
        found.save(out)
    except StorageError as error:  # which must not keep the verdict from being shown
        is_saved = False
        tell(f"scops: {error}")
    if json:
        show_json(found.as_json())
    else:
        show_run(found.run)
        show_table([(check.name, _WORDS[check.passed], check.detail) for check in found.checks])
        verdict = f"{found.run.device} {_WORDS[found.passed]}."
        show(f"{verdict} The result is in {out}." if is_saved else verdict)
    if not (found.passed and is_saved):
        raise typer.Exit(1)
