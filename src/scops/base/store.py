"""Files that are versioned, checksummed and replaced atomically.

A file is a line `scops <kind> <version>`, a line of JSON `{"fields": {...}, "sizes": {name: bytes}}`, the blobs in
the order of `sizes`, and the SHA-256 of everything before it.

A failure is one of four kinds. `DamagedFile` means that the content is wrong, `NewerFormat` that a later release wrote
it, and `DiskFull` that there is no room. `Inaccessible` is any other refusal by the operating system: it says nothing
of the content, so it is never a reason to delete anything. Errors that usually pass are retried for some seconds.
"""

import contextlib
import errno
import fnmatch
import hashlib
import itertools
import json
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from scops.base.errors import DamagedFile, StorageError

PARTIAL_SUFFIX = ".partial"
_DIGEST_BYTES = 32
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)
_PASSING_NAMES = (
    "EIO EAGAIN EBUSY EINTR ESTALE ETIMEDOUT ENOMEM ENOBUFS EMFILE ENFILE ENODEV EREMOTEIO ENOTCONN ECONNABORTED "
    "ECONNRESET EHOSTDOWN EHOSTUNREACH ENETDOWN ENETRESET ENETUNREACH"
)
_PASSING = {getattr(errno, name) for name in _PASSING_NAMES.split() if hasattr(errno, name)}
# Windows: not ready, sharing and lock violations, a network path that is lost, a timeout, and a device's I/O error.
_PASSING_ON_WINDOWS = {21, 32, 33, 53, 59, 64, 121, 1117}
_INVALID_NAME = 123  # on Windows, of a path that no file can have

T = TypeVar("T")


class Inaccessible(StorageError):
    """The operating system refused a read or a write. The file may be intact, and a later try may succeed."""


class PassingError(Inaccessible):
    """An error of a kind that usually passes has outlasted the retries."""


class DiskFull(Inaccessible):
    """The disk, or the user's quota on it, has no room."""


class NewerFormat(StorageError):
    """A later release wrote the file."""


def is_passing(error: OSError) -> bool:
    """Whether it is of a kind that a network share, a USB disk or a busy system gives for a moment."""
    return error.errno in _PASSING or getattr(error, "winerror", None) in _PASSING_ON_WINDOWS


def retrying(action: Callable[[], T], is_worth_retrying: Callable[[OSError], bool] = is_passing) -> T:
    """Repeats the action for up to four seconds while it meets passing errors. Raises the last OSError."""
    for pause in _RETRY_SECONDS:
        try:
            return action()
        except OSError as error:
            if not is_worth_retrying(error):
                raise
        time.sleep(pause)
    return action()


def failure(doing: str, error: OSError) -> Inaccessible:
    """The error to raise for an OSError. `doing` follows "cannot" in the message."""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    kind = DiskFull if is_full else PassingError if is_passing(error) else Inaccessible
    return kind(f"cannot {doing}: {error.strerror or error}")


@contextlib.contextmanager
def trying_to(doing: str) -> Iterator[None]:
    """Turns an OSError into its `failure`."""
    try:
        yield
    except OSError as error:
        raise failure(doing, error) from error


def read_bytes(path: Path) -> bytes | None:
    """The content, or None only if there is no such file. Raises Inaccessible."""
    return unless_missing(path.read_bytes, path)


def status(path: Path) -> os.stat_result | None:
    """The file's status, or None only if it is missing: `Path.exists` may hide an error. Raises Inaccessible."""
    return unless_missing(path.stat, path)


def names(folder: Path) -> list[str]:
    """The names in a folder, or none if it is missing. Raises Inaccessible where `Path.glob` may hide an error."""
    return unless_missing(lambda: os.listdir(folder), folder) or []  # noqa: PTH208


def unless_missing(action: Callable[[], T], path: Path) -> T | None:
    """The result of an action that reads `path`, or None only if that is missing. Raises Inaccessible."""
    try:
        return retrying(action, _is_passing_or_in_use if sys.platform == "win32" else is_passing)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if getattr(error, "winerror", None) == _INVALID_NAME:
            return None
        raise failure(f"read {path}", error) from error


def _is_passing_or_in_use(error: OSError) -> bool:
    """Windows denies access while a virus scanner or another reader has a file open."""
    return isinstance(error, PermissionError) or is_passing(error)


@dataclass(frozen=True)
class Record:
    """The content of one file: JSON values and named runs of bytes."""

    fields: Mapping[str, Any]
    blobs: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Format:
    """One kind of stored file, and the version of it that this release writes."""

    kind: str
    version: int

    def write(self, path: Path, record: Record) -> None:
        header = {"fields": record.fields, "sizes": {name: len(blob) for name, blob in record.blobs.items()}}
        parts = [f"scops {self.kind} {self.version}\n{json.dumps(header)}\n".encode(), *record.blobs.values()]
        digest = hashlib.sha256()
        for part in parts:
            digest.update(part)
        write_atomically(path, [*parts, digest.digest()])

    def read(self, path: Path) -> Record:
        """Raises DamagedFile, NewerFormat, Inaccessible, or StorageError for a file that is missing."""
        if (content := read_bytes(path)) is None:
            raise StorageError(f"cannot read {path}: {os.strerror(errno.ENOENT)}")
        if hashlib.sha256(memoryview(content)[:-_DIGEST_BYTES]).digest() != content[-_DIGEST_BYTES:]:
            raise DamagedFile(f"{path} is damaged: its checksum does not match")
        try:
            return self._parse(path, content)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedFile(f"{path} is not a scops {self.kind} file") from error

    def _parse(self, path: Path, content: bytes) -> Record:
        title_end = content.index(b"\n")
        version = int(content[:title_end].decode().removeprefix(f"scops {self.kind} "))
        if version > self.version:
            raise NewerFormat(
                f"{path} has {self.kind} format {version} and this scops reads up to {self.version}: upgrade scops"
            )
        start = content.index(b"\n", title_end + 1) + 1
        header = json.loads(content[title_end:start])
        blobs = {}
        for name, size in header["sizes"].items():
            blobs[name] = content[start : start + size]
            start += size
        if start != len(content) - _DIGEST_BYTES:
            raise ValueError("the sizes do not add up")
        return Record(dict(header["fields"]), blobs)


def write_atomically(path: Path, parts: Iterable[bytes]) -> None:
    """Afterwards, and after a crash at any moment, `path` holds either its old content or all of `parts`.

    Raises Inaccessible. A passing error in writing is retried if `parts` is a sequence, which can be read again.
    """
    partial = _partial_path(path)

    def write() -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())

    try:
        retrying(write, lambda error: isinstance(parts, Sequence) and is_passing(error))
        replace(partial, path)
        sync_folder(path.parent)
    except OSError as error:
        raise failure(f"write {path}", error) from error
    finally:
        remove(partial)


def link(source: Path, target: Path) -> bool:
    """Gives a file a second name, atomically. False where the file system cannot."""
    partial = _partial_path(target)
    try:
        retrying(lambda: target.parent.mkdir(parents=True, exist_ok=True))
        retrying(lambda: os.link(source, partial))
        replace(partial, target)
    except OSError:
        return False
    finally:
        remove(partial)
    return True


def _partial_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")


def unused_name(path: Path, suffix: str) -> Path:
    """The path with that suffix added, and with a number too if need be."""
    candidates = (path.with_name(f"{path.name}{suffix}{number or ''}") for number in itertools.count())
    return next(candidate for candidate in candidates if not status(candidate))


def set_aside(path: Path, damage: DamagedFile) -> Path:
    """Renames a damaged file, so that it is neither read again nor lost. Raises StorageError."""
    aside = unused_name(path, ".bad")
    try:
        replace(path, aside)
    except OSError as error:
        raise Inaccessible(f"{damage}, and it cannot be renamed: {error.strerror}") from error
    return aside


def remove(path: Path) -> None:
    """Removes a file that does no harm if it stays, and ignores a failure."""
    with contextlib.suppress(OSError):
        retrying(path.unlink)


def remove_partial_files(folder: Path, name: str = "*") -> None:
    """Removes what killed writes left of the files that match `name`. Nobody may be writing those."""
    with contextlib.suppress(Inaccessible):
        for leftover in fnmatch.filter(names(folder), f".{name}{PARTIAL_SUFFIX}"):
            remove(folder / leftover)


def free_bytes(folder: Path) -> int:
    """The free space on the disk where the folder is, or would be made. Raises Inaccessible."""
    folder = folder.absolute()
    place = next(filter(status, (folder, *folder.parents)), folder)
    with trying_to(f"measure the free space in {place}"):
        return retrying(lambda: shutil.disk_usage(place).free)


def replace(source: Path, target: Path) -> None:
    """Renames over `target`. Raises OSError."""
    retrying(lambda: source.replace(target), _is_passing_or_in_use)


def sync_folder(folder: Path) -> None:
    """Makes a rename outlast a power cut, where the file system can."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
