"""`scops tf`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.errors import InputError
from scops.base.stop import SAVE_SECONDS, stop_on_signals
from scops.cli.common import (
    ApiOption,
    DeviceOption,
    JsonOption,
    SaveOption,
    StopOption,
    parse_exponent,
    show,
    show_json,
    tell,
)

if TYPE_CHECKING:
    from scops.mersenne.tf.search import Result


def tf(
    exponent: Annotated[str, typer.Argument(metavar="P", help="The exponent, a prime below 2^32.")],
    bits: Annotated[str, typer.Option(metavar="LO:HI", help="Search from 2^LO to 2^HI, which may be up to 2^95.")],
    only_class: Annotated[
        int | None, typer.Option("--class", metavar="N", help="Search only where k mod 4620 is N, and keep no files.")
    ] = None,
    stop_after_factor: StopOption = "never",
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where checkpoints live.")] = Path(),
    save_every: SaveOption = None,
    device: DeviceOption = None,
    api: ApiOption = None,
    plan: Annotated[str | None, typer.Option(metavar="NAME", help="The kernel. By default the fastest.")] = None,
    json: JsonOption = False,
) -> None:
    """Find the factors 2kP + 1 of 2^P - 1 in a range, by trial factoring."""
    from scops.base.job import JobContext
    from scops.cli.progress import reporter
    from scops.gimps import mfaktc
    from scops.gimps.settings import convert
    from scops.gimps.work_files import holding_test
    from scops.mersenne.choice import Wishes
    from scops.mersenne.tf.request import Request
    from scops.mersenne.tf.search import Extras, run_search

    p, (low, high) = parse_exponent(exponent), parse_bits(bits)
    request = Request(p, low, high, only_class, convert("stop_after_factor", stop_after_factor, "--stop-after-factor"))
    seconds = SAVE_SECONDS if save_every is None else convert("save_every", save_every, "--save-every")
    if only_class is None and (queue := holding_test(folder, "tf", p)):
        tell(
            f"warning: {queue} has this exponent too. `scops tf` writes no result line, and uses up the checkpoint "
            "when it finishes: for GIMPS, stop it and run `scops work`"
        )
    with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
        with reporter() as shown:
            extras = Extras(peer=mfaktc.Files(folder, p, low, high, shown, mirrored=False))
            result = run_search(request, Wishes(device, api, plan), folder, JobContext(shown, stop, seconds), extras)
        show_search(result, json)


def parse_bits(bits: str) -> tuple[int, int]:
    """Also takes the forms 76-77, 76..77 and 76,77."""
    if not (match := re.fullmatch(r"(-?[0-9]{1,30})\s*(?:[-:, ]|\.\.)\s*(-?[0-9]{1,30})", bits.strip())):
        raise InputError(f"the bit range must be LO:HI, such as 76:77, not {bits.strip()[:80]!r}")
    return int(match[1]), int(match[2])


def show_search(result: "Result", json: bool) -> None:
    if json:
        show_json(result.as_json())
        return
    count = len(result.factors)
    found = f"the factor{'s' * (count > 1)} {', '.join(map(str, result.factors))}" if count else "no factor"
    narrowed = "" if result.only_class is None else f"class {result.only_class} of "
    details = f"{result.ghz_days_per_day:,.1f} GHz-days a day{'' if result.complete else ', stopped at a factor'}"
    show(f"M{result.exponent} has {found} in {narrowed}2^{result.low} to 2^{result.high} ({details})")
