"""`scops work`"""

from pathlib import Path
from typing import Annotated

import typer

from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import show, show_json, tell


def work(
    folder: options.WorkFolder = Path(),
    wait: Annotated[
        bool | None, typer.Option(help="Wait for more work when the queue is empty.", show_default=False)
    ] = None,
    user: options.User = None,
    computer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Put this name for the computer in results.")
    ] = None,
    proof: options.Proof = None,
    polite: options.Polite = None,
    save_every: options.SaveEvery = None,
    stop_after_factor: options.StopAfterFactor = None,
    pm1_memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Let P-1 take at most this much of a device. The default is most of what is free."
        ),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            metavar="0,2", help="Use these devices, as `scops devices` lists them. The default is every card."
        ),
    ] = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Run the GIMPS tasks in worktodo.txt. Their results are appended to results.txt."""
    from scops.cli.progress import LogLines, timestamped
    from scops.gimps.scheduler import session

    given: dict[str, object] = {"wait": wait, "user": user, "computer": computer, "proof": proof, "polite": polite}
    given |= {"save_every": save_every, "stop_after_factor": stop_after_factor, "pm1_memory": pm1_memory}
    given |= {"device": device, "api": api}
    with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the results
        summary = session.work(folder, given, stop, tell, timestamped, lambda write: LogLines(write, write))
        if json:
            show_json(summary.as_json(folder))
        elif summary.lines:
            show("\n".join(summary.lines))
    if summary.failure:
        tell(f"scops: {summary.failure}")
        raise typer.Exit(1)
