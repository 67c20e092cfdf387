"""`scops work`"""

from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import InputError
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import show, show_json, tell


def _command(event: str) -> object:
    return typer.Option(metavar="COMMAND", help=f"Run this for {event}, with JSON on its standard input.")


def work(
    folder: options.WorkFolder = Path(),
    wait: Annotated[
        bool | None, typer.Option(help="Wait for more work when the queue is empty.", show_default=False)
    ] = None,
    until_empty: Annotated[
        bool, typer.Option("--until-empty", help="End once there is no more work to be had, and all is sent.")
    ] = False,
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
    kinds: Annotated[
        str | None,
        typer.Option("--work", metavar="0=tf,1=pm1", help="Give each of these devices only that kind of work."),
    ] = None,
    workers: Annotated[str | None, typer.Option(metavar="N", help="Run so many tasks at once on each device.")] = None,
    finish: Annotated[
        bool | None,
        typer.Option(help="Finish the tasks that have been begun, and take no new one.", show_default=False),
    ] = None,
    run_for: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Save and end after this time, such as 8h.")
    ] = None,
    residue_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the residues for proofs in this folder.")
    ] = None,
    residue_limit: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Keep at most this much of them, by lowering proofs' powers.")
    ] = None,
    on_result: Annotated[str | None, _command("each result")] = None,
    on_prime: Annotated[str | None, _command("a prime")] = None,
    on_failure: Annotated[str | None, _command("a failure")] = None,
    device: options.Devices = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Run the GIMPS tasks in worktodo.txt. Their results are appended to results.txt.

    After `scops join`, it also fetches tasks from PrimeNet, and sends their results and proofs.
    """
    from scops.cli.progress import LogLines, timestamped
    from scops.gimps.scheduler import session
    from scops.gimps.settings import convert

    if until_empty and wait:
        raise InputError("--until-empty and --wait contradict each other")
    wait = False if until_empty else wait
    given: dict[str, object] = {"wait": wait, "user": user, "computer": computer, "proof": proof, "polite": polite}
    given |= {"save_every": save_every, "stop_after_factor": stop_after_factor, "pm1_memory": pm1_memory}
    given |= {"device": device, "api": api, "work": kinds, "workers": workers, "finish": finish}
    given |= {"run_for": None if run_for is None else convert("run_for", run_for, "--for")}
    given |= {"residue_dir": residue_dir and str(residue_dir.absolute()), "residue_limit": residue_limit}
    given |= {"on_result": on_result, "on_prime": on_prime, "on_failure": on_failure}
    with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the results
        summary = session.work(folder, given, stop, tell, timestamped, lambda write: LogLines(write, write))
        if json:
            show_json(summary.as_json(folder))
        elif summary.lines:
            show("\n".join(summary.lines))
    if summary.failure:
        tell(f"scops: {summary.failure}")
        raise typer.Exit(1)
