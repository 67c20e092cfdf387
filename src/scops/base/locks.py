"""Locks between processes. The operating system holds them, so a killed process leaves none behind."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from scops.base.errors import InputError


@contextlib.contextmanager
def exclusive(path: Path, when_taken: str) -> Iterator[None]:
    """Holds a lock on `path`, or raises InputError at once with the message `when_taken`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise InputError(f"cannot write in the folder {path.parent}: {error.strerror}") from error
    with file:
        if not _lock(file, path):
            raise InputError(when_taken)
        try:
            yield
        finally:
            if sys.platform == "win32":
                file.close()  # Windows removes no open file, which also keeps it from removing the next holder's
            with contextlib.suppress(OSError):
                path.unlink()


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
