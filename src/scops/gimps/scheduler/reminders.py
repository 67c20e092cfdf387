"""What `scops work` tells its user of the folder: once, or else once an hour."""

import platform
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from scops.base import store
from scops.base.errors import StorageError
from scops.base.version import VERSION
from scops.gimps import text_files
from scops.gimps.files import result_index, submission
from scops.gimps.files.result_lines import PROGRAM
from scops.gimps.scheduler.queue import Skipped, TransientError

_REPEAT_SECONDS = 3600.0  # between reminders of a lock, and of unsent results


class Reminders:
    def __init__(self, folder: Path, notice: Callable[[str], None]) -> None:
        self._folder, self._notice = folder, notice
        self._told: set[Skipped] = set()
        self._errors_told: dict[str, float] = {}  # when, for those that the last look met
        self._remind_at = time.monotonic()
        self._sent_proofs = -1  # how many there were when proofs were last released
        self._last_failure = ""

    def of_errors(self, errors: Sequence[TransientError]) -> None:
        now = time.monotonic()
        recent = {line: at for line, at in self._errors_told.items() if now - at < _REPEAT_SECONDS}
        self._errors_told = {str(error): recent.get(str(error), now) for error in errors}
        for line in self._errors_told.keys() - recent.keys():
            self._notice(line)

    def of_skipped_lines(self, lines: Iterable[Skipped]) -> None:
        for skipped in lines:
            if skipped not in self._told:
                self._told.add(skipped)
                self._notice(f"{skipped.file}: skipping {skipped.line[:200]!a}: {skipped.reason}")

    def of_submission(self, has_news: bool) -> None:
        """Reminds of unsent results, and releases the proofs of sent ones. No error here stops the work."""
        if is_due := time.monotonic() >= self._remind_at:
            self._remind_at = time.monotonic() + _REPEAT_SECONDS
        try:
            sent_proofs = result_index.current(self._folder).sent_proof_count
            if is_due or sent_proofs != self._sent_proofs:
                self._sent_proofs = sent_proofs
                for path in submission.release_proofs(self._folder):
                    self._notice(f"{path} is released for upload")
            lines = []
            if is_due or has_news:
                lines += [submission.reminder(self._folder), _registration_warning(self._folder)]
            if is_due:
                lines += submission.stray_proof_warnings(self._folder)
            for line in filter(None, lines):
                self._notice(line)
        except (StorageError, OSError) as error:
            if is_due or str(error) != self._last_failure:
                self._notice(f"warning: {error}")
            self._last_failure = str(error)


def _registration_warning(folder: Path) -> str | None:
    """Unless `sw_version` says otherwise, AutoPrimeNet tells the server that the program of its mode is at work."""
    path, section, registered = folder / "prime.ini", "", ""
    if not store.status(path):
        return None
    for line in text_files.read_lines(path):
        if line.startswith("["):
            section = line
        elif section == "[PrimeNet]" and (match := re.fullmatch(r"sw_version\s*[=:]\s*(.*)", line)):
            registered = match[1]
    if [part.strip() for part in registered.split(",")[1:2]] == [PROGRAM]:
        return None
    return (
        f"warning: {path} registers this computer with PrimeNet as {registered or 'another program'}. "
        f"Under [PrimeNet] there, put the line  sw_version = {platform.system()}64,{PROGRAM},v{VERSION}"
    )
