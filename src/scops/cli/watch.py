"""`scops watch`"""

from dataclasses import asdict
from typing import Annotated

import typer

from scops.base.errors import InputError
from scops.base.quantities import parse_duration, parse_integer
from scops.cli import options
from scops.cli.output import show_result, tell

_PAIR = "BEFORE,AFTER"


def watch(
    seconds: Annotated[str, typer.Option(metavar="TIME", help="Watch for this long, up to an hour.")] = "10",
    pid: Annotated[
        str | None,
        typer.Option(metavar="N", help="Name the process that feeds the card. Otherwise scops looks for it."),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="INDEX|ID", help="Watch this card of `scops devices`. The default is the busiest."),
    ] = None,
    core_clock: Annotated[
        str | None, typer.Option(metavar=_PAIR, help="Give the core clock in MHz before and after you changed it.")
    ] = None,
    memory_clock: Annotated[
        str | None, typer.Option(metavar=_PAIR, help="Give the memory clock in MHz before and after you changed it.")
    ] = None,
    times: Annotated[
        list[str] | None,
        typer.Option(
            metavar="BEFORE,.../AFTER,...",
            help="Give the times of several tasks at each clock, as seconds, 8m30s or H:MM:SS.",
        ),
    ] = None,
    json: options.Json = False,
) -> None:
    """Diagnose a card while another program uses it. Given clocks and times, it says how a task follows a clock."""
    if core_clock is None and memory_clock is None and not times:
        process = None if pid is None else parse_integer(pid, "--pid")
        _observe(device, parse_duration(seconds, "--seconds"), process, json)
        return
    from scops.bench.watch.experiment import decide

    if not times or (core_clock is None) == (memory_clock is None):
        raise InputError("give --times with either --core-clock or --memory-clock: change one clock at a time")
    outcome = decide("memory" if core_clock is None else "core", core_clock or memory_clock or "", times)
    show_result(json, asdict(outcome), *outcome.evidence)


def _observe(device: str | None, seconds: float, pid: int | None, json: bool) -> None:
    from scops.bench.watch.diagnosis import diagnose
    from scops.bench.watch.observation import observe

    seen = observe(device, seconds, pid, lambda name: tell(f"Watching {name} for {seconds:g} s"))
    found = diagnose(seen)
    verdict = f"Limit: {found.limit}" if found.limit else f"Suspect: {found.suspect}" if found.suspect else ""
    lines = [f"{seen.device}: {found.state}. {verdict}".rstrip(), *(f"  {line}" for line in found.evidence)]
    for heading, part in ("Warnings", found.warnings), ("Cannot tell", found.cannot_tell), ("Next", [found.next_step]):
        lines += [f"{heading}:", *(f"  {line}" for line in part)] if part else []
    show_result(json, asdict(found) | asdict(seen), *lines)
