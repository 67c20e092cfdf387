"""`scops tasks`"""

import math
from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import InputError
from scops.base.quantities import parse_moment, parse_real
from scops.cli import options
from scops.cli.output import show, show_json, show_table, tell


def tasks(
    path: Annotated[
        Path | None,
        typer.Argument(
            metavar="[PATH]", help="Read this client's data folder, or this log. The default is the usual places."
        ),
    ] = None,
    changed_at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help='Compare the tasks before and after this time, as in "2026-03-01 14:30".'),
    ] = None,
    core_clock: options.CoreClock = None,
    memory_clock: options.MemoryClock = None,
    power: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the card's power from this file of `scops watch --log`.")
    ] = None,
    app: Annotated[str, typer.Option(metavar="TEXT", help="Show only the applications with this in their names.")] = "",
    points: Annotated[
        str | None, typer.Option(metavar="N", help="Give the points that a task earns, which BOINC does not log.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Leave out the tasks before this time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Leave out the tasks after this time.")] = None,
    json: options.Json = False,
) -> None:
    """Say how your BOINC and Folding@home tasks went. It reads the clients' logs, and changes nothing."""
    from scops.bench.clients import text
    from scops.bench.clients.analysis import TasksRequest, analyse
    from scops.bench.clients.history import Period
    from scops.bench.sensitivity import parse_clocks
    from scops.bench.watch.experiment import Clock

    if core_clock is not None and memory_clock is not None:
        raise InputError("give either --core-clock or --memory-clock: change one clock at a time")
    clock: Clock = "memory" if core_clock is None else "core"
    pair = memory_clock if core_clock is None else core_clock
    asked = TasksRequest(
        path,
        Period(
            -math.inf if since is None else parse_moment(since, "--since"),
            math.inf if until is None else parse_moment(until, "--until"),
        ),
        app,
        None if changed_at is None else parse_moment(changed_at, "--changed-at"),
        None if pair is None else (clock, parse_clocks(pair, f"--{clock}-clock")),
        power,
        None if points is None else parse_real(points, "--points"),
    )
    result = analyse(asked, tell)
    if json:
        show_json(result.as_json())
        return
    show_table(text.table(result))
    if lines := list(text.remarks(result)):
        show("\n".join(lines))
