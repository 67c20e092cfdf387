"""`scops tf`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.errors import InputError
from scops.base.quantities import parse_bits, parse_exponent, parse_integer
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import show_result

if TYPE_CHECKING:
    from scops.mersenne.tf.search import TfResult


def tf(
    exponent: Annotated[str, typer.Argument(metavar="P", help="Factor 2^P - 1, where P is a prime below 2^32.")],
    levels: Annotated[
        list[str] | None,
        typer.Argument(metavar="LO HI", help="These two numbers stand for --bits LO:HI.", show_default=False),
    ] = None,
    bits: Annotated[
        str | None, typer.Option(metavar="LO:HI", help="Search from 2^LO to 2^HI, which may be up to 2^95.")
    ] = None,
    only_class: Annotated[
        str | None, typer.Option("--class", metavar="N", help="Search only where k mod 4620 is N, and keep no files.")
    ] = None,
    stop_after_factor: options.StopAfterFactor = "never",
    folder: options.JobFolder = Path(),
    save_every: options.SaveEvery = None,
    user: options.User = None,
    device: options.Device = None,
    api: options.Api = None,
    plan: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this kernel. The default is the fastest.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Find the factors 2kP + 1 of 2^P - 1 in a range, by trial factoring."""
    from scops.base.job import JobContext
    from scops.cli.progress import reporter
    from scops.gimps.scheduler.direct import Reporting, run_tf
    from scops.gimps.settings import convert
    from scops.mersenne.tf.request import TfRequest
    from scops.runtime.discovery import DeviceRequest

    if bool(levels) == (bits is not None):
        raise InputError("give the bit range once, either as --bits 76:77 or after the exponent, as 76 77")
    p = parse_exponent(exponent)
    low, high = parse_bits(" ".join(levels or ()) if bits is None else bits, "the bit range")
    number = None if only_class is None else parse_integer(only_class, "--class")
    request = TfRequest(p, low, high, number, convert("stop_after_factor", stop_after_factor, "--stop-after-factor"))
    seconds = options.save_seconds(save_every)
    device_request, reporting = DeviceRequest(device, api, plan), Reporting({"user": user})
    with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
        with reporter() as shown:
            result = run_tf(request, device_request, folder, JobContext(shown, stop, seconds), reporting)
        show_search(result, json)


def show_search(result: "TfResult", json: bool) -> None:
    from scops.gimps.files.result_lines import name_factors

    found = name_factors(result.factors) if result.factors else "no factor"
    narrowed = "" if result.only_class is None else f"class {result.only_class} of "
    details = f"{result.ghz_days_per_day:,.1f} GHz-days a day{'' if result.complete else ', stopped at a factor'}"
    line = f"M{result.exponent} has {found} in {narrowed}2^{result.low} to 2^{result.high} ({details})"
    show_result(json, result.as_json(), line)
