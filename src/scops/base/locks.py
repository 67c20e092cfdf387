"""Locks between processes. The operating system holds them, so a killed process leaves none behind.

On a file system that has no such locks, a file with the holder's process ID stands in. It is taken over once that
process has gone.
"""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import filelock

from scops.base import store
from scops.base.errors import InputError

SUFFIX = ".lock"
_MARKER_SUFFIX = ".pid"
_POLL_SECONDS = 0.05
_MARKER_SECONDS = 3.0  # the library takes over a marker that a kill left empty only once that is two seconds old


class Taken(InputError):
    """Another process holds the lock."""


@contextlib.contextmanager
def exclusive(path: Path, when_taken: str, patience: float = 0) -> Iterator[None]:
    """Holds a lock on `path`, or after `patience` seconds raises Taken with the message `when_taken`."""
    marker = path.with_name(path.name + _MARKER_SUFFIX)
    with contextlib.ExitStack() as held:
        try:
            file, is_locked = store.retrying(lambda: _acquire(path, when_taken, patience))
            held.callback(_release, file, path)
            if not is_locked or store.status(marker):  # another computer may reach the same folder without locks
                lock = filelock.SoftFileLock(marker, timeout=max(patience, _MARKER_SECONDS), thread_local=False)
                held.enter_context(store.retrying(lock.acquire))
        except filelock.Timeout:
            hint = f"This disk has no locks: if no other scops is running, delete {marker}"
            raise Taken(f"{when_taken}. {hint}") from None
        except OSError as error:
            if store.is_passing(error):
                raise store.failure(f"lock {path}", error) from error
            raise InputError(f"cannot write in the folder {path.parent}: {error.strerror}") from error
        yield


def remove_abandoned(folder: Path, prefix: str) -> None:
    """Removes the lock files with that prefix that killed processes left."""
    for name in store.names(folder):
        if name.startswith(prefix) and name.endswith(SUFFIX):
            with contextlib.suppress(InputError), exclusive(folder / name, ""):
                pass


def _acquire(path: Path, when_taken: str, patience: float) -> tuple[BinaryIO, bool]:
    """Returns the open file, and False with it if its file system has no locks."""
    deadline = time.monotonic() + patience
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with contextlib.ExitStack() as unless_returned:
            file = unless_returned.enter_context(path.open("ab"))
            try:
                is_locked = filelock.lock_descriptor(file.fileno(), blocking=False)
            except OSError as error:
                if store.is_passing(error):
                    raise
                unless_returned.pop_all()
                return file, False
            if is_locked and _is_named(file, path):
                unless_returned.pop_all()
                return file, True
        if not is_locked:
            if time.monotonic() >= deadline:
                raise Taken(when_taken)
            time.sleep(_POLL_SECONDS)


def _is_named(file: BinaryIO, path: Path) -> bool:
    """Whether `path` still names the open file, which the last holder may just have removed."""
    named = store.status(path)
    return named is not None and os.path.samestat(os.fstat(file.fileno()), named)


def _release(file: BinaryIO, path: Path) -> None:
    with file:
        if sys.platform == "win32":
            file.close()  # Windows removes no open file, which also keeps it from removing the next holder's
        with contextlib.suppress(OSError):
            store.retrying(path.unlink, lambda error: store.is_passing(error) and not file.closed)
