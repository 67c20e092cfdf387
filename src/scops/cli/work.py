"""`scops work`"""

import contextlib
import json as jsonlib
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import Error
from scops.base.progress import Reporter
from scops.base.stop import stop_on_signals
from scops.cli.common import (
    ApiOption,
    FolderArgument,
    JsonOption,
    PoliteOption,
    ProofOption,
    SaveOption,
    StopOption,
    UserOption,
    show,
    show_json,
    tell,
)


def work(
    folder: FolderArgument = Path(),
    wait: Annotated[
        bool | None, typer.Option(help="Wait for more work when the queue is empty.", show_default=False)
    ] = None,
    user: UserOption = None,
    computer: Annotated[str | None, typer.Option(metavar="NAME", help="This computer's name in results.")] = None,
    proof: ProofOption = None,
    polite: PoliteOption = None,
    save_every: SaveOption = None,
    stop_after_factor: StopOption = None,
    pm1_memory: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="The most for P-1 to take on a device. By default most of what is free."),
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="0,2", help="As listed by `scops devices`. By default every card.")
    ] = None,
    api: ApiOption = None,
    json: JsonOption = False,
) -> None:
    """Run the GIMPS tasks in worktodo.txt, and append their results to results.txt."""
    from scops.cli.progress import LogLines, timestamped
    from scops.gimps.compat import config
    from scops.gimps.files import result_index, worktodo
    from scops.gimps.scheduler import session

    given: dict[str, object] = {"wait": wait, "user": user, "computer": computer, "proof": proof, "polite": polite}
    given |= {"save_every": save_every, "stop_after_factor": stop_after_factor, "pm1_memory": pm1_memory}
    given |= {"device": device, "api": api}
    worktodo.require_folder(folder)
    with stop_on_signals() as stop, session.holding(folder), contextlib.closing(session.WorkLog(folder)) as log:

        def say(line: str) -> None:
            tell(timestamped(line))
            log.write(timestamped(line))

        def reporter_for(label: str) -> Reporter:
            def labelled(line: str) -> None:
                say(f"{label}: {line.removeprefix(label.split()[-1] + ':').strip()}")

            return LogLines(labelled, labelled)

        try:
            chosen = config.load_settings(folder, given, say)
            summary = session.Session(folder, chosen, LogLines(say, say), reporter_for, stop).run()
        except Error as error:
            log.write(timestamped(str(error)))
            raise
        failure = summary.failed and f"{len(summary.failed)} of the queued tasks failed: {summary.failed[0].reason}"
        if json:
            outcome = {"results": [jsonlib.loads(line) for line in summary.lines]}
            outcome |= {"skipped": [*map(asdict, summary.skipped)], "failed": [*map(asdict, summary.failed)]}
            unsent = result_index.current(folder).unsent_count
            show_json({**outcome, "unsent": unsent, **({"error": failure} if failure else {})})
        elif summary.lines:
            show("\n".join(summary.lines))
    if failure:
        tell(f"scops: {failure}")
        raise typer.Exit(1)
