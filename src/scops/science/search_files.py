"""The checkpoint and the result file of a search. Each search supplies its formats, and base/job.py does the rest."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from scops.base.errors import DamagedFile
from scops.base.job import CheckpointDir
from scops.base.progress import Reporter
from scops.base.store import Format, Record, write_atomically

T = TypeVar("T")


class SearchFiles(CheckpointDir):
    def __init__(self, folder: Path, stem: str, reporter: Reporter) -> None:
        super().__init__(folder, stem, "running this search", reporter)
        self.checkpoint = self.path(".ckpt")

    def saved_state(self, kind: Format, decode: Callable[[Record], T | None]) -> T | None:
        """The saved state, if any. A file is set aside if it lacks a field, or if `decode` gives None for it."""

        def checked(record: Record) -> T:
            with contextlib.suppress(KeyError, TypeError, ValueError):
                if (state := decode(record)) is not None:
                    return state
            raise DamagedFile(f"{self.checkpoint} holds another search than its name says, or a part of it is missing")

        return self.load(self.checkpoint, kind, checked, ", and the search starts again")


def stem_for(command: str, *identity: bytes | memoryview) -> str:
    """Only the same search of the same data has the same stem, and so replaces the files."""
    digest = hashlib.sha256()
    for part in identity:
        digest.update(part)
    return f"{command}-{digest.hexdigest()[:16]}"


def write_result(path: Path, result: Mapping[str, object], inputs: Mapping[str, object]) -> None:
    """Keeps what --json prints and what was searched, whatever becomes of standard output. Raises StorageError."""
    write_atomically(path, [json.dumps({**result, "inputs": inputs}, indent=1).encode(), b"\n"])
