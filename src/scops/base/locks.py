"""Locks between processes. The operating system holds them, so a killed process leaves none behind."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from scops.base.errors import InputError

_POLL_SECONDS = 0.05


@contextlib.contextmanager
def exclusive(path: Path, when_taken: str, patience: float = 0) -> Iterator[None]:
    """Holds a lock on `path`, or after `patience` seconds raises InputError with the message `when_taken`."""
    deadline = time.monotonic() + patience
    while not _lock(file := _open(path), path):
        file.close()
        if time.monotonic() >= deadline:
            raise InputError(when_taken)
        time.sleep(_POLL_SECONDS)
    with file:
        try:
            yield
        finally:
            if sys.platform == "win32":
                file.close()  # Windows removes no open file, which also keeps it from removing the next holder's
            with contextlib.suppress(OSError):
                path.unlink()


def _open(path: Path) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("ab")
    except OSError as error:
        raise InputError(f"cannot write in the folder {path.parent}: {error.strerror}") from error


def _lock(file: BinaryIO, path: Path) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(file.fileno()), path.stat())  # the last holder may just have removed it
    except (BlockingIOError, PermissionError, FileNotFoundError):
        return False
    except OSError:  # a network file system without locks must not stop the work
        return True
