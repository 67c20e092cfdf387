"""The files of a work unit, in a folder or an archive, and each perhaps compressed. Nothing is unpacked to disk."""

import bz2
import contextlib
import functools
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

from scops.base.errors import InputError
from scops.base.text import decode

MOST_BYTES = 1 << 30  # of one file
_MOST_ARCHIVE_BYTES, _MOST_MEMBERS = 2 << 30, 10_000
_ANY_RATIO_BYTES, _MOST_RATIO = 64 << 20, 200  # OpenMM's XML shrinks to about a tenth
_BYTES_AT_ONCE = 1 << 20
_OPENERS: dict[str, Callable[..., Any]] = {".bz2": bz2.open, ".gz": gzip.open, ".xz": lzma.open}
_TARS = {".tar": "", ".tbz2": ".bz2", ".tbz": ".bz2", ".tgz": ".gz", ".txz": ".xz"} | {f".tar{s}": s for s in _OPENERS}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, UnicodeError)


@dataclass(frozen=True)
class UnitFile:
    path: Path  # that of a member begins with its archive's
    content: bytes | None = field(default=None, repr=False)  # of a member

    def __str__(self) -> str:
        return str(self.path)

    def text(self, most: int) -> str:
        """Raises InputError, also if it has over `most` bytes."""
        with _reading(self.path), self.path.open("rb") if self.content is None else io.BytesIO(self.content) as file:
            return decode(_Unpacking(file, self.path.suffix.lower(), self.path, most).read()).strip()


def plain_name(path: Path | PurePosixPath) -> str:
    """system.xml for SYSTEM.XML.bz2."""
    return (path.stem if path.suffix.lower() in _OPENERS else path.name).lower()


def archive_suffix(path: Path) -> str | None:
    return next((suffix for suffix in (".zip", *_TARS) if path.name.lower().endswith(suffix)), None)


def members(archive: Path, wanted: set[str]) -> list[UnitFile]:
    """The archive's files whose plain names are wanted. Raises InputError."""
    suffix, found = archive_suffix(archive) or "", []
    with _reading(archive), archive.open("rb") as file:
        listed = _zip_members(file, archive) if suffix == ".zip" else _tar_members(file, _TARS[suffix], archive)
        for count, (name, size, read) in enumerate(listed, 1):
            if count > _MOST_MEMBERS:
                raise InputError(f"{archive} has over {_MOST_MEMBERS:,} files, which no work unit has")
            if read and plain_name(inner := PurePosixPath(name.replace("\\", "/").lstrip("/"))) in wanted:
                _check_size(archive / inner, size, MOST_BYTES)
                found.append(UnitFile(archive / inner, read()))
    return found


_Member = tuple[str, int, Callable[[], bytes] | None]  # its name and size, and if it is a plain file, what reads it


def _tar_members(file: IO[bytes], packing: str, archive: Path) -> Iterator[_Member]:
    stream: Any = _Unpacking(file, packing, archive, _MOST_ARCHIVE_BYTES)
    with tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            content = tar.extractfile(member) if member.isreg() and not member.issparse() else None
            yield member.name, member.size, content.read if content else None
    while stream.read(_BYTES_AT_ONCE):  # the checksum comes last
        pass


def _zip_members(file: IO[bytes], archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as opened:
        size = sum(member.file_size for member in opened.infolist())
        _check_size(archive, size, _MOST_ARCHIVE_BYTES)
        _check_ratio(archive, size, archive.stat().st_size)
        for member in opened.infolist():
            # Python unpacks the other methods without a bound.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
                raise InputError(f"{archive} is encrypted, or packed by an unusual method: unpack it first")
            with opened.open(member) as content:
                yield member.filename, member.file_size, functools.partial(content.read, member.file_size)


class _Unpacking:
    """What a file holds, as a stream that raises InputError as soon as it has expanded too far."""

    def __init__(self, packed: IO[bytes], suffix: str, path: Path, most: int) -> None:
        _check_size(path, packed.seek(0, io.SEEK_END), most)
        packed.seek(0)
        self._packed, self._path, self._most, self._given = packed, path, most, 0
        self._stream = _OPENERS[suffix](packed) if suffix in _OPENERS else packed

    def read(self, count: int = -1) -> bytes:
        if count < 0:
            return b"".join(iter(lambda: self.read(_BYTES_AT_ONCE), b""))
        data: bytes = self._stream.read(count)
        self._given += len(data)
        _check_size(self._path, self._given, self._most)
        _check_ratio(self._path, self._given, self._packed.tell())
        return data


def _check_size(path: Path, size: int, most: int) -> None:
    if size > most:
        raise InputError(f"{path} holds more than the {most >> 20:,} MiB that such a file may")


def _check_ratio(path: Path, size: int, packed: int) -> None:
    if size > max(_ANY_RATIO_BYTES, _MOST_RATIO * packed):
        raise InputError(
            f"{path} expands over {_MOST_RATIO} times, unlike any work unit. If it is one, unpack it first"
        )


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
