"""`scops results`"""

import os
import select
import stat
import sys
from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import InputError, StorageError
from scops.base.quantities import parse_exponent, parse_integer, parse_list
from scops.cli.common import FolderArgument, JsonOption, show, show_json, tell

_READER_MILLISECONDS = 200


def results(
    folder: FolderArgument = Path(),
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
    json: JsonOption = False,
) -> None:
    """Show the results that await manual submission to PrimeNet."""
    from scops.gimps.files import journal, submission, worktodo
    from scops.gimps.files.shown import Viewer
    from scops.mersenne.primality import new_primes

    worktodo.require_folder(folder)
    for line in new_primes.notices(folder):
        tell(line)
    count = None if first is None else parse_integer(first, "--first")
    if count is not None and count < 1:
        raise InputError(f"--first must be 1 or more, not {count}")
    selection = submission.BatchPart(None if only is None else parse_list(only, "--only", parse_exponent), count)
    marked, released = [], []
    if mark_sent:
        viewers = [Viewer.current(), *([Viewer.current(of_json=True)] if json else [])]
        marked = submission.mark_shown_as_sent(folder, viewers, selection)
        tell(f"{len(marked)} marked as sent{'' if marked else ': only what `scops results` has shown to you can be'}.")
    try:
        released = submission.release_proofs(folder)
    except (StorageError, InputError) as error:
        if mark_sent:
            raise
        tell(f"warning: {error}")
    for path in released:
        tell(f"{path} is released for upload.")
    for warning in submission.stray_proof_warnings(folder):
        tell(warning)
    for path in journal.pending(folder):
        tell(f"The result in {path} is not in a results file yet: `scops work` writes it, or says what it waits for.")
    waiting = submission.unsent(folder)
    listed = waiting if mark_sent else selection.among(waiting)
    age, is_shown = submission.oldest_age(entry.timestamp for entry in waiting), False
    if json:
        outcome = {"unsent": [entry.line for entry in listed], "oldest_seconds": age}
        outcome |= {"marked": [entry.line for entry in marked], "released_proofs": [*map(str, released)]}
        is_shown = show_json({**outcome, "held_proofs": [*map(str, submission.held_proofs(folder))]})
    elif listed:
        is_shown = show("\n".join(entry.line for entry in listed))
    if not waiting:
        tell("No result awaits submission.")
        return
    described = submission.describe(len(waiting), age)
    if mark_sent:
        tell(f"{described}. Run `scops results` without --mark-sent to begin on them.")
        return
    if not listed:
        tell(f"{described}, but none has such an exponent.")
        is_shown = True
    else:
        tell(f"{described}. {submission.instructions(listed)}.")
        tell("Once the page has accepted them, run this command again with --mark-sent.")
    try:
        if is_shown and _is_output_read():
            submission.note_shown(folder, Viewer.current(of_json=json), listed)
    except (StorageError, InputError) as error:
        tell(f"warning: they cannot be marked as sent from here: {error}")


def _is_output_read() -> bool:
    """Not if it goes to the null device, or to a program such as `head`, which leaves before the output has ended."""
    try:
        status = os.fstat(descriptor := sys.stdout.fileno())
    except OSError:  # a stream of Python's own
        return True
    if sys.platform != "win32" and stat.S_ISFIFO(status.st_mode):
        (pipe := select.poll()).register(descriptor, select.POLLERR)
        return not pipe.poll(_READER_MILLISECONDS)
    return not (status.st_ino and os.path.samestat(status, Path(os.devnull).stat()))
