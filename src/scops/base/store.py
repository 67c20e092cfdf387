"""Files that are versioned, checksummed and replaced atomically.

A file is a line `scops <kind> <version>`, a line of JSON `{"fields": {...}, "sizes": {name: bytes}}`, the blobs in
the order of `sizes`, and the SHA-256 of everything before it.
"""

import contextlib
import hashlib
import itertools
import json
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scops.base.errors import DamagedFile, StorageError

PARTIAL_SUFFIX = ".partial"
_DIGEST_BYTES = 32
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0)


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
        """Raises DamagedFile for altered content, and StorageError for a file that is unreadable or too new."""
        try:
            content = path.read_bytes()
        except OSError as error:
            raise StorageError(f"cannot read {path}: {error.strerror}") from error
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
            raise StorageError(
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
    """Afterwards, and after a crash at any moment, `path` holds either its old content or all of `parts`."""
    partial = _partial_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        replace(partial, path)
        sync_folder(path.parent)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
    finally:
        remove(partial)


def link(source: Path, target: Path) -> bool:
    """Gives a file a second name, atomically. False where the file system cannot."""
    partial = _partial_path(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        os.link(source, partial)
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
    names = (path.with_name(f"{path.name}{suffix}{number or ''}") for number in itertools.count())
    return next(name for name in names if not name.exists())


def set_aside(path: Path, damage: DamagedFile) -> Path:
    """Renames a damaged file, so that it is neither read again nor lost. Raises StorageError."""
    aside = unused_name(path, ".bad")
    try:
        replace(path, aside)
    except OSError as failure:
        raise StorageError(f"{damage}, and it cannot be renamed: {failure.strerror}") from failure
    return aside


def remove(path: Path) -> None:
    """For a file that does no harm if it stays."""
    with contextlib.suppress(OSError):
        path.unlink()


def remove_partial_files(folder: Path, name: str = "*") -> None:
    """What killed writes left of the files that match `name`. Nobody may be writing those."""
    for leftover in folder.glob(f".{name}{PARTIAL_SUFFIX}"):
        remove(leftover)


def free_bytes(folder: Path) -> int:
    """On the disk where the folder is, or would be made."""
    folder = folder.absolute()
    return shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free


def replace(source: Path, target: Path) -> None:
    """Renames over `target`. Windows refuses while a virus scanner or another reader has either open, so retry."""
    for pause in _RETRY_SECONDS:
        with contextlib.suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def sync_folder(folder: Path) -> None:
    """Makes a rename outlast a power cut, where the file system can."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
