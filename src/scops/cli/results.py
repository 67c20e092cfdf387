"""`scops results`"""

import os
import select
import stat
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import InputError, StorageError
from scops.base.quantities import parse_exponent, parse_integer, parse_list
from scops.cli import options
from scops.cli.output import show, show_json, tell

_READER_MILLISECONDS = 200


def results(
    folder: options.WorkFolder = Path(),
    mark_sent: Annotated[
        bool,
        typer.Option(
            "--mark-sent", help="Record that you submitted the results last shown to you, and release their proofs."
        ),
    ] = False,
    only: Annotated[
        str | None, typer.Option(metavar="P,Q", help="Show, or mark, only the results for these exponents.")
    ] = None,
    first: Annotated[str | None, typer.Option(metavar="N", help="Show, or mark, only the first N results.")] = None,
    json: options.Json = False,
) -> None:
    """Show the results that await manual submission to PrimeNet."""
    from scops.gimps.files import submission
    from scops.gimps.files.shown import Viewer
    from scops.gimps.primenet import standing

    count = None if first is None else parse_integer(first, "--first")
    if count is not None and count < 1:
        raise InputError(f"--first must be 1 or more, not {count}")
    selection = submission.BatchPart(None if only is None else parse_list(only, "--only", parse_exponent), count)
    viewers = [Viewer.current(), Viewer.current(of_json=True)] if json else [Viewer.current()]
    review = submission.review(folder, selection, viewers if mark_sent else [], tell)
    listed, is_shown = review.listed, False
    for each in (refused := standing.refusals(folder)):
        tell(f"warning: {standing.describe(folder, each)}.")
    if json:
        is_shown = show_json(review.as_json(folder) | {"refused": [*map(asdict, refused)]})
    elif listed:
        is_shown = show("\n".join(entry.line for entry in listed))
    if not review.waiting:
        tell("No result awaits submission.")
        return
    described = submission.describe(len(review.waiting), review.oldest_seconds)
    if mark_sent:
        tell(f"{described}. Run `scops results` without --mark-sent to begin on them.")
        return
    if not listed:
        tell(f"{described}, but none has such an exponent.")
        is_shown = True
    elif submission.has_joined(folder):
        tell("`scops work` sends the lines above to PrimeNet. If you submit them yourself, then use --mark-sent.")
    else:
        tell(f"{described}. {submission.instructions(listed)}.")
        tell("Once the page has accepted them, run this command again with --mark-sent.")
    try:
        if is_shown and _is_output_read():
            submission.note_shown(folder, Viewer.current(of_json=json), listed)
    except (StorageError, InputError) as error:
        tell(f"warning: they cannot be marked as sent from here: {error}")


def _is_output_read() -> bool:
    """Whether standard output has a reader. The null device is none, nor is a program that leaves early, as `head`."""
    try:
        status = os.fstat(descriptor := sys.stdout.fileno())
    except OSError:  # a stream of Python's own
        return True
    if sys.platform != "win32" and stat.S_ISFIFO(status.st_mode):
        (pipe := select.poll()).register(descriptor, select.POLLERR)
        return not pipe.poll(_READER_MILLISECONDS)
    if sys.platform == "win32" and stat.S_ISCHR(status.st_mode):  # NUL passes for a terminal there, but has no size
        try:
            os.get_terminal_size(descriptor)
        except OSError:
            return False
    return not (status.st_ino and os.path.samestat(status, Path(os.devnull).stat()))
