"""The disk cache of compiled programs.

Entries are replaced atomically and checksummed, so processes share the folder without locks: at worst two of them
build the same entry. The cache only saves time, so no trouble with it is ever an error.
"""

import contextlib
import functools
import hashlib
import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import platformdirs

from scops.base.errors import StorageError
from scops.base.store import PARTIAL_SUFFIX, Format, Record
from scops.base.version import VERSION

MAX_BYTES = 2**30

_FORMAT = Format("program", 1)
_SUFFIX = ".program"
_ABANDONED_SECONDS = 3600
_thread = threading.local()


def folder() -> Path:
    if root := os.environ.get("SCOPS_CACHE_DIR"):
        return Path(root) / "programs"
    provide_user_cache()
    return (_user_cache() or Path(os.devnull)) / "programs"  # nothing can be stored under the null device


@functools.cache
def provide_user_cache() -> None:
    """Points XDG_CACHE_HOME at a temporary folder if the user has no home to write in, as in many containers.

    Call it before loading the drivers: PoCL and PyOpenCL fail without a cache of their own.
    """
    if sys.platform == "win32" or ((usual := _user_cache()) and _is_writable(usual.parent)):
        return
    with contextlib.suppress(OSError):
        path = Path(tempfile.gettempdir(), f"scops-cache-{os.getuid()}")
        path.mkdir(0o700, exist_ok=True)
        status = path.lstat()
        is_private = status.st_uid == os.getuid() and not status.st_mode & 0o077  # its entries are code that will run
        os.environ["XDG_CACHE_HOME"] = str(path) if is_private else tempfile.mkdtemp(prefix="scops-cache-")


def cached(key: Sequence[str], build: Callable[[], Record]) -> Record:
    """The record stored under `key`; `build` makes it if it is absent or damaged."""
    if getattr(_thread, "is_bypassed", False):
        return build()
    path = _path(key)
    with contextlib.suppress(StorageError):
        record = _FORMAT.read(path)
        with contextlib.suppress(OSError):
            os.utime(path)  # the modification time says when an entry was last used
        return record
    record = build()
    _thread.builds = builds() + 1
    with contextlib.suppress(StorageError, OSError):
        _FORMAT.write(path, record)
        _trim(path.parent)
    return record


@contextlib.contextmanager
def bypassed() -> Iterator[None]:
    """Inside it, this thread builds everything afresh and stores nothing."""
    _thread.is_bypassed = True
    try:
        yield
    finally:
        _thread.is_bypassed = False


def builds() -> int:
    """How many entries this thread has had to build."""
    return getattr(_thread, "builds", 0)


def forget(key: Sequence[str]) -> None:
    """Drops an entry, such as one that a driver rejects."""
    with contextlib.suppress(OSError):
        _path(key).unlink()


def _user_cache() -> Path | None:
    with contextlib.suppress(RuntimeError):  # without a home, platformdirs raises this or leaves the ~
        if (path := platformdirs.user_cache_path("scops", appauthor=False)).is_absolute():
            return path
    return None


def _is_writable(path: Path) -> bool:
    with contextlib.suppress(OSError):
        path.mkdir(parents=True, exist_ok=True)
    return os.access(path, os.W_OK)


def _path(key: Sequence[str]) -> Path:
    return folder() / (hashlib.sha256(json.dumps([VERSION, *key]).encode()).hexdigest() + _SUFFIX)


def _trim(programs: Path) -> None:
    """Drops the least recently used entries beyond MAX_BYTES, and what killed writers left behind."""
    entries = []
    for path in programs.iterdir():
        with contextlib.suppress(OSError):  # another process may be trimming too
            status = path.stat()
            if path.suffix == _SUFFIX:
                entries.append((status.st_mtime, status.st_size, path))
            elif path.suffix == PARTIAL_SUFFIX and status.st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES:
            with contextlib.suppress(OSError):
                path.unlink()
