"""`scops selftest`"""

from dataclasses import asdict
from typing import Annotated

import typer

from scops.base.quantities import parse_duration
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import show, show_json, show_table


def selftest(
    minutes: Annotated[
        str,
        typer.Option(metavar="N", help="Then run at full load for this many minutes, checking all the time."),
    ] = "0",
    device: options.Device = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Test a device on known residues and factors. Every engine and API is checked."""
    from scops.cli.progress import reporter
    from scops.mersenne.selftest import selftest as run

    seconds = parse_duration(minutes, "--minutes", unit="min")
    with stop_on_signals() as stop, reporter() as shown:
        result = run(device, api, seconds / 60, shown, stop)
    if json:
        show_json(asdict(result))
    else:
        rows = [(str(c.exponent), c.plan, c.api, f"{c.iterations:,}", _verdict(c.error)) for c in result.checks]
        show_table([("exponent", "plan", "api", "iterations", "result"), *rows])
        show_table([("factoring", "api", "result"), *((c.method, c.api, _verdict(c.error)) for c in result.factoring)])
        show(f"{result.device} {'passed' if result.passed else 'FAILED'} the self-test.")
    if not result.passed:
        raise typer.Exit(1)


def _verdict(error: str | None) -> str:
    return f"FAILED: {error}" if error else "right"
