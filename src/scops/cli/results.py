"""`scops results`"""

from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import StorageError
from scops.cli.common import FolderArgument, JsonOption, show, show_json, tell


def results(
    folder: FolderArgument = Path(),
    mark_sent: Annotated[
        bool,
        typer.Option("--mark-sent", help="Record that you submitted the results last shown, and release their proofs."),
    ] = False,
    json: JsonOption = False,
) -> None:
    """Show the results that await manual submission to PrimeNet."""
    from scops.gimps import finishing, session, submission

    session.require_folder(folder)
    marked, released = [], []
    if mark_sent:
        marked, released = submission.mark_shown_as_sent(folder), submission.release_proofs(folder)
        tell(f"{len(marked)} marked as sent{'' if marked else ': only results that this command has shown can be'}.")
        for path in released:
            tell(f"{path} is released for upload.")
    for warning in submission.stray_proof_warnings(folder):
        tell(warning)
    for path in finishing.pending(folder):
        tell(f"The result in {path} is not in a results file yet: `scops work` writes it, or says what it waits for.")
    waiting = submission.unsent(folder)
    if json:
        outcome = {"unsent": [entry.line for entry in waiting], "oldest_seconds": submission.oldest_age(waiting)}
        outcome |= {"marked": [entry.line for entry in marked], "released_proofs": [*map(str, released)]}
        show_json({**outcome, "held_proofs": [*map(str, submission.held_proofs(folder))]})
    elif waiting:
        show("\n".join(entry.line for entry in waiting))
    if not waiting:
        tell("No result awaits submission.")
        return
    tell(f"{submission.describe(waiting)}. {submission.instructions(waiting)}.")
    tell("Once the page has accepted them, run this command again with --mark-sent.")
    try:
        submission.note_shown(folder, waiting)
    except StorageError as error:
        tell(f"warning: they cannot be marked as sent from here: {error}")
