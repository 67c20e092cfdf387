"""The lock by which GIMPS programs share a file F: whoever makes `F.lck` holds it, until it is deleted.

Such a lock outlives a program that is killed. So scops's own have a mark in them, and the next start clears those.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from scops.base.errors import StorageError
from scops.base.store import remove

_MARK = b"scops\n"
_MARK_NAME = ".scops-lck"


class Locked(Exception):
    """Another program holds the lock. Try again later."""

    def __init__(self, lock: Path) -> None:
        super().__init__(
            f"waiting for {lock} to go. Another program, such as AutoPrimeNet, made it to lock {lock.stem}: "
            "if none is running, delete it"
        )


@contextlib.contextmanager
def held(path: Path) -> Iterator[None]:
    """Raises Locked at once. Only the scops that holds the folder may call this."""
    lock = path.with_name(f"{path.name}.lck")
    try:
        _create(lock)
    except FileExistsError:
        if not _is_ours(lock):  # one of ours is left over, from a kill or a deletion that failed
            raise Locked(lock) from None
    except OSError as error:
        raise StorageError(f"cannot write {lock}: {error.strerror}") from error
    try:
        yield
    finally:
        remove(lock)


def clear_ours(folder: Path) -> None:
    for lock in folder.glob("*.lck"):
        if _is_ours(lock):
            remove(lock)
    remove(folder / _MARK_NAME)


def _create(lock: Path) -> None:
    """A hard link makes the lock and its mark in one step. Without links, a kill between the two leaves it unmarked."""
    mark = lock.with_name(_MARK_NAME)
    try:
        if not _is_ours(mark):
            mark.write_bytes(_MARK)
        os.link(mark, lock)
    except FileExistsError:
        raise
    except OSError:
        with lock.open("xb", buffering=0) as file, contextlib.suppress(OSError):
            file.write(_MARK)


def _is_ours(lock: Path) -> bool:
    """The size comes first: on Windows, opening another program's lock would keep it from deleting that."""
    try:
        return lock.stat().st_size == len(_MARK) and lock.read_bytes() == _MARK
    except OSError:
        return False
