"""`scops pm1`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.quantities import parse_bit_level, parse_exponent, parse_integer, parse_list, parse_real, parse_size
from scops.base.stop import stop_on_signals
from scops.bench.wording import counted
from scops.cli import options
from scops.cli.output import show_result

if TYPE_CHECKING:
    from scops.mersenne.pm1.search import Pm1Result


def pm1(
    exponent: Annotated[str, typer.Argument(metavar="P", help="Factor 2^P - 1, where P is a prime.")],
    b1: Annotated[
        str | None, typer.Option(metavar="N", help="Run stage 1 to this bound. The default is the most useful one.")
    ] = None,
    b2: Annotated[
        str | None,
        typer.Option(metavar="N", help="Run stage 2 to this bound; B1 leaves it out. The default is the most useful."),
    ] = None,
    factored_to: Annotated[
        str | None,
        typer.Option(metavar="BITS", help="Assume trial factoring to this depth. The default is the usual one."),
    ] = None,
    tests_saved: Annotated[
        str, typer.Option(metavar="N", help="Assume that a factor saves this many primality tests.")
    ] = "1",
    known: Annotated[str, typer.Option(metavar="F,F", help="Leave out these known factors.", show_default=False)] = "",
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="Take at most this much device memory, such as 8GB. The default is most of what is free.",
        ),
    ] = None,
    folder: options.JobFolder = Path(),
    keep: Annotated[bool, typer.Option("--keep", help="Keep the last checkpoint, to raise B2 later.")] = False,
    save_every: options.SaveEvery = None,
    user: options.User = None,
    device: options.Device = None,
    api: options.Api = None,
    plan: options.Plan = None,
    json: options.Json = False,
) -> None:
    """Look for factors of 2^P - 1 by the P-1 method."""
    from scops.base.job import JobContext
    from scops.cli.progress import reporter
    from scops.gimps.scheduler.direct import Reporting, run_pm1
    from scops.mersenne.pm1.bounds import best_bounds
    from scops.mersenne.pm1.search import Pm1Task, describe, memory_bytes
    from scops.runtime.discovery import DeviceRequest

    p = parse_exponent(exponent)
    most_bytes = None if memory is None else memory_bytes(parse_size(memory, "--memory") / 1e9)
    seconds = options.save_seconds(save_every)
    bits = None if factored_to is None else parse_bit_level(factored_to, "--factored-to")
    bounds = best_bounds(p, bits, parse_real(tests_saved, "--tests-saved"), _bound("--b1", b1), _bound("--b2", b2))
    factors = parse_list(known, "--known", parse_integer) if known.strip() else []
    task = Pm1Task(p, bounds.b1, bounds.b2, 0, tuple(factors), b2 is None, bounds.stakes)
    device_request, reporting = DeviceRequest(device, api, plan), Reporting({"user": user})
    with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
        with reporter() as shown:
            context = JobContext(shown, stop, seconds)
            result = run_pm1(task, device_request, folder, context, most_bytes, keep, describe(p, bounds), reporting)
        show_result(json, result.as_json(), _describe(result))


def _bound(option: str, text: str | None) -> int | None:
    return None if text is None else parse_integer(text, option)


def _describe(result: "Pm1Result") -> str:
    from scops.gimps.files.result_lines import name_factors

    verdict = f"has {name_factors(result.factors)}" if result.factors else "gave no factor"
    details = f"B1 = {result.b1:,}, B2 = {result.b2:,}, {counted(sum(result.errors.values()), 'error')}"
    return f"M{result.exponent} {verdict} (P-1 with {details})"
