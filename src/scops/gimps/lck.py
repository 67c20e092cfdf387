"""The lock by which GIMPS programs share a file F: whoever makes `F.lck` holds it, until it is deleted.

Such a lock outlives a program that is killed. So scops's own have a mark in them, and the next start clears those.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from scops.base import store
from scops.base.errors import StorageError
from scops.base.store import remove

_MARK = b"scops\n"
_MARK_NAME = ".scops-lck"
_INTENT_SUFFIX = ".scops"
_INTENT_SECONDS = 4.0  # FAT keeps times to two seconds


class Locked(Exception):
    """Another program holds the lock. Try again later."""

    def __init__(self, lock: Path) -> None:
        super().__init__(
            f"waiting for {lock} to go. Another program, such as AutoPrimeNet, made it to lock {lock.stem}: "
            "if none is running, delete it"
        )


@contextlib.contextmanager
def held(path: Path) -> Iterator[None]:
    """Holds the file's lock, or raises Locked at once. Only the scops that holds the folder may call this."""
    lock = path.with_name(f"{path.name}.lck")
    try:
        store.retrying(lambda: _create(lock))
    except FileExistsError:
        if not _is_ours(lock):  # one of ours is left over, from a kill or a deletion that failed
            raise Locked(lock) from None
    except OSError as error:
        raise store.failure(f"write {lock}", error) from error
    try:
        yield
    finally:
        _release(lock)


def clear_ours(folder: Path) -> None:
    """Deletes the locks that a killed scops left in the folder."""
    with contextlib.suppress(StorageError):
        names = store.names(folder)
        for lock in (folder / name for name in names if name.endswith(".lck")):
            if _is_ours(lock):
                _release(lock)
        for name in names:
            if name.endswith(f".lck{_INTENT_SUFFIX}") and name[1:].removesuffix(_INTENT_SUFFIX) not in names:
                remove(folder / name)
    remove(folder / _MARK_NAME)


def _create(lock: Path) -> None:
    """A hard link makes the lock and its mark in one step. Without links, a file beside it covers the gap."""
    mark = lock.with_name(_MARK_NAME)
    try:
        if not _is_marked(mark):
            mark.write_bytes(_MARK)
        os.link(mark, lock)
    except FileExistsError:
        raise
    except OSError:
        if store.status(lock):
            raise FileExistsError from None
        remove(_intent(lock))
        _intent(lock).touch()
        try:
            with lock.open("xb", buffering=0) as file, contextlib.suppress(OSError):
                file.write(_MARK)
                remove(_intent(lock))
        except FileExistsError:
            remove(_intent(lock))
            raise


def _release(lock: Path) -> None:
    with contextlib.suppress(OSError):  # else the next `held` takes it over
        store.retrying(lambda: lock.unlink(missing_ok=True))
        remove(_intent(lock))


def _is_ours(lock: Path) -> bool:
    """Whether scops made the lock. An empty one counts if it appeared just as scops was about to make it."""
    status, intent = store.status(lock), store.status(_intent(lock))
    if status and intent and not status.st_size:
        return 0 <= status.st_mtime - intent.st_mtime <= _INTENT_SECONDS
    return _is_marked(lock)


def _is_marked(path: Path) -> bool:
    """The size comes first: on Windows, opening another program's lock would keep it from deleting that."""
    status = store.status(path)
    return bool(status and status.st_size == len(_MARK) and store.read_bytes(path) == _MARK)


def _intent(lock: Path) -> Path:
    return lock.with_name(f".{lock.name}{_INTENT_SUFFIX}")
