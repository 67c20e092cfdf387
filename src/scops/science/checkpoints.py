"""The checkpoint file of a search. Each search supplies its format, and base/job.py does the rest."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from scops.base.errors import DamagedFile
from scops.base.job import CheckpointDir
from scops.base.progress import Reporter
from scops.base.store import Format, Record

SUFFIX = ".ckpt"

T = TypeVar("T")


def files_named(stem: str, folder: Path, reporter: Reporter) -> CheckpointDir:
    return CheckpointDir(folder, stem, "running this search", reporter)


def load(files: CheckpointDir, kind: Format, decode: Callable[[Record], T | None]) -> T | None:
    """The saved state, if any. A file is set aside if it lacks a field, or if `decode` gives None for it."""
    path = files.path(SUFFIX)

    def checked(record: Record) -> T:
        with contextlib.suppress(KeyError, TypeError, ValueError):
            if (state := decode(record)) is not None:
                return state
        raise DamagedFile(f"{path} holds another search than its name says, or a part of it is missing")

    return files.load(path, kind, checked, ", and the search starts again")
