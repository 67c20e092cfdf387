"""`scops status`"""

import contextlib
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.progress import amount, duration
from scops.base.text import printable
from scops.bench.wording import counted
from scops.cli import options
from scops.cli.output import show, show_json

if TYPE_CHECKING:
    from scops.gimps.files.device_status import DeviceStatus
    from scops.gimps.files.forecast import Expected
    from scops.gimps.files.tasks import Task
    from scops.gimps.scheduler.status import Overview

_REDRAW_SECONDS = 2.0
_MOST_LINES = 10  # of the queue
_WORK_NAMES = {"prp": "PRP", "ll": "LL", "cert": "Cert", "tf": "TF", "pm1": "P-1"}


def status(
    folder: options.WorkFolder = Path(),
    once: Annotated[bool, typer.Option("--once", help="Print it and end, even on a terminal.")] = False,
    json: options.Json = False,
) -> None:
    """Show what each card is doing, when the queued work will be done, and what needs attention."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from scops.gimps.scheduler.status import overview

    found, console = overview(folder), Console()
    is_terminal = console.file.isatty() and console.is_terminal and not console.is_dumb_terminal
    if json:
        show_json(found.as_json())
    elif once or not (is_terminal and found.is_running):
        show(describe(found))
    else:
        with Live(console=console, auto_refresh=False) as live, contextlib.suppress(KeyboardInterrupt):
            console.show_cursor()  # so that a kill cannot leave it hidden
            while True:
                live.update(Text(printable(f"{describe(found)}\nCtrl-C ends only this view.")), refresh=True)
                time.sleep(_REDRAW_SECONDS)
                found = overview(folder)


def describe(found: "Overview") -> str:
    lines = [line for device in found.devices for line in _of_device(device)] if found.is_running else []
    lines = lines or ["scops work is not running in this folder."]
    if found.queue:
        ending = "" if found.is_running else ", if it starts now"
        lines += ["", f"The queue has {counted(len(found.queue), 'line')}, for {_time_left(found)}{ending}:"]
        rows = [_of_line(line) for line in found.queue[:_MOST_LINES]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if more := found.queue[_MOST_LINES:]:
            lines.append(f"  and {len(more):,} more")
    else:
        lines += ["", "The queue is empty."]
    joined = found.primenet
    proofs = f" and {counted(joined.unsent_proofs, 'proof')}" if joined else ""
    lines += ["", f"Unsent: {counted(found.unsent, 'result')}{proofs}."]
    if joined:
        earned = f"{joined.credit:,.1f} GHz-days for {counted(joined.accepted, 'result')}"
        lines.append(f"Credit: {earned}, as {joined.user} on {joined.computer}.")
    if found.free_bytes is not None:
        kept = f"Checkpoints and proof residues take {amount(found.kept_bytes)}"
        lines.append(f"Disk: {amount(found.free_bytes)} free. {kept}.")
    return "\n".join(
        [*lines, *(["", "Problems:"] if found.problems else []), *(f"- {each}" for each in found.problems)]
    )


def _time_left(found: "Overview") -> str:
    time_left = duration(max(line.ends_in for line in found.queue))
    return time_left if all(line.is_measured for line in found.queue) else f"{time_left} at a guessed speed"


def _of_device(device: "DeviceStatus") -> list[str]:
    from scops.cli.progress import describe as describe_progress

    name, progress = f"[{device.index}] {device.name}", device.progress
    if not device.task:
        return [f"{name}: idle"]
    if not progress:
        return [f"{name}: starting {_work(device.task)}"]
    watts = "" if progress.watts is None else f", {progress.watts:,.0f} W"
    return [f"{name}: {_work(device.task)}{watts}", f"  {describe_progress(progress).strip()}"]


def _of_line(line: "Expected") -> tuple[str, ...]:
    from scops.gimps.scheduler.status import end_of

    date = f"ends {end.astimezone():%Y-%m-%d %H:%M}" if (end := end_of(line)) else ""
    state = f"{int(100 * line.share_done)}%" if line.share_done or line.is_running else ""
    return _work(line.task), state, f"{duration(line.seconds_left)} left", date


def _work(task: "Task") -> str:
    """Leaves out the assignment's ID, as people post this text."""
    number = f"{'a cofactor of ' if task.factors else ''}M{task.exponent}"
    detail = f" to 2^{task.high}" if task.test == "tf" else ""
    is_double_check = task.is_double_check and task.test != "pm1"
    return f"{_WORK_NAMES[task.test]}{' double check' if is_double_check else ''} of {number}{detail}"
