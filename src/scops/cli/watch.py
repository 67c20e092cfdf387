"""`scops watch`"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import InputError
from scops.base.quantities import parse_duration, parse_integer
from scops.base.stop import stop_on_signals
from scops.bench.wording import counted
from scops.cli import options
from scops.cli.output import show_result, tell


def watch(
    seconds: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Watch for this long. The default is 10 seconds, or with --log until Ctrl-C."
        ),
    ] = None,
    log: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Add the card's power and clocks to this CSV file, for `scops tasks --power`."
        ),
    ] = None,
    pid: Annotated[
        str | None,
        typer.Option(metavar="N", help="Name the process that feeds the card. Otherwise scops looks for it."),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="INDEX|ID", help="Watch this card of `scops devices`. The default is the busiest."),
    ] = None,
    core_clock: options.CoreClock = None,
    memory_clock: options.MemoryClock = None,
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
    is_experiment = core_clock is not None or memory_clock is not None or bool(times)
    if log:
        if is_experiment or pid is not None:
            raise InputError("--log takes only --seconds and --device")
        _log(device, log, math.inf if seconds is None else parse_duration(seconds, "--seconds"), json)
        return
    if not is_experiment:
        process = None if pid is None else parse_integer(pid, "--pid")
        _observe(device, 10 if seconds is None else parse_duration(seconds, "--seconds"), process, json)
        return
    from scops.bench.watch.experiment import decide

    if not times or (core_clock is None) == (memory_clock is None):
        raise InputError("give --times with either --core-clock or --memory-clock: change one clock at a time")
    outcome = decide("memory" if core_clock is None else "core", core_clock or memory_clock or "", times)
    show_result(json, asdict(outcome), *outcome.evidence)


def _log(device: str | None, path: Path, seconds: float, json: bool) -> None:
    from scops.bench.watch import observation, power_log

    name, sensors = observation.busiest(device)
    with stop_on_signals() as stop:
        rows = power_log.record(path, name, sensors, seconds, stop, tell)
    show_result(json, {"device": name, "log": str(path), "rows": rows}, f"{path} has {counted(rows, 'new row')}.")
    if stop.status:
        raise typer.Exit(stop.status)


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
