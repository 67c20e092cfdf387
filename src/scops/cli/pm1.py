"""`scops pm1`"""

import re
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.errors import InputError
from scops.base.stop import SAVE_SECONDS, stop_on_signals
from scops.cli.common import (
    ApiOption,
    DeviceOption,
    JsonOption,
    PlanOption,
    SaveOption,
    parse_exponent,
    show,
    show_json,
    tell,
)

if TYPE_CHECKING:
    from scops.mersenne.pm1.search import Result


def pm1(
    exponent: Annotated[str, typer.Argument(metavar="P", help="The exponent, a prime.")],
    b1: Annotated[str | None, typer.Option(metavar="N", help="Stage 1's bound. By default the most useful.")] = None,
    b2: Annotated[
        str | None, typer.Option(metavar="N", help="Stage 2's bound, or B1 for no stage 2. By default the most useful.")
    ] = None,
    factored_to: Annotated[
        float | None, typer.Option(metavar="BITS", help="How far P is trial factored. By default the usual depth.")
    ] = None,
    tests_saved: Annotated[float, typer.Option(metavar="N", help="The primality tests that a factor saves.")] = 1,
    known: Annotated[str, typer.Option(metavar="F,F", help="Factors to leave out.", show_default=False)] = "",
    memory: Annotated[
        float | None,
        typer.Option(metavar="GB", help="The most to take on the device. By default most of what is free."),
    ] = None,
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where checkpoints live.")] = Path(),
    keep: Annotated[bool, typer.Option("--keep", help="Keep the last checkpoint, to raise B2 later.")] = False,
    save_every: SaveOption = None,
    device: DeviceOption = None,
    api: ApiOption = None,
    plan: PlanOption = None,
    json: JsonOption = False,
) -> None:
    """Look for factors of 2^P - 1 by the P-1 method."""
    from scops.base.job import JobContext
    from scops.cli.progress import reporter
    from scops.gimps.settings import convert
    from scops.gimps.work_files import holding_test
    from scops.mersenne.choice import Wishes
    from scops.mersenne.pm1.bounds import best_bounds
    from scops.mersenne.pm1.search import Task, describe, memory_bytes, search

    p, most_bytes = parse_exponent(exponent), memory_bytes(memory)
    seconds = SAVE_SECONDS if save_every is None else convert("save_every", save_every, "--save-every")
    bounds = best_bounds(p, factored_to, tests_saved, _bound("--b1", b1), _bound("--b2", b2))
    task = Task(p, bounds.b1, bounds.b2, known_factors=_factors(known), ends_at_factor=b2 is None)
    if queue := holding_test(folder, "pm1", p):
        tell(
            f"warning: {queue} has P-1 for this exponent too. `scops pm1` writes no result line, and uses up the "
            "checkpoints for its B1 when it finishes: for GIMPS, stop it and run `scops work`"
        )
    with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
        with reporter() as shown:
            context = JobContext(shown, stop, seconds)
            result = search(task, folder, Wishes(device, api, plan), context, most_bytes, keep, describe(p, bounds))
        if json:
            show_json(result.as_json())
        else:
            show(_describe(result))


def _bound(option: str, text: str | None) -> int | None:
    """Also takes 15,000,000 and 1.5e7."""
    if text is None:
        return None
    plain = re.sub(r"(?<=[0-9])[,_](?=[0-9]{3})", "", text.strip())
    if not re.fullmatch(r"-?[0-9]{1,30}(\.[0-9]{1,30})?([eE]\+?[0-9]{1,2})?", plain) or (
        (number := Decimal(plain)) != int(number)
    ):
        raise InputError(f"{option} takes a whole number such as 500000 or 5e5, not {text[:80]!r}")
    return int(number)


def _factors(text: str) -> tuple[int, ...]:
    words = text.replace(",", " ").split()
    if not all(re.fullmatch("[0-9]{1,1000}", word) for word in words):
        raise InputError(f"--known takes factors with commas between them, such as 23,89, not {text[:80]!r}")
    return tuple(map(int, words))


def _describe(result: "Result") -> str:
    plural = "s" * (len(result.factors) > 1)
    verdict = f"has the factor{plural} {', '.join(map(str, result.factors))}" if result.factors else "gave no factor"
    errors = sum(result.errors.values())
    details = f"B1 = {result.b1:,}, B2 = {result.b2:,}, {errors} error{'' if errors == 1 else 's'}"
    return f"M{result.exponent} {verdict} (P-1 with {details})"
