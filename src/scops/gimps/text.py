"""Text files as people and other programs save them. One that is changed keeps its encoding and its line ends."""

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from scops.base.errors import StorageError
from scops.base.store import sync_folder, write_atomically

_ERRORS = "surrogateescape"  # a comment in some code page comes back byte for byte
_INVISIBLE = str.maketrans("\u00a0", " ", "\ufeff\u200b\x1a")  # as text that was pasted or joined may have


@dataclass(frozen=True)
class Text:
    lines: Sequence[str]  # each with its line end
    encoding: str

    def cleaned(self) -> list[str]:
        return [(line if _is_plain(line) else line.translate(_INVISIBLE)).strip() for line in self.lines]

    def edited(self, changes: Mapping[int, str | None]) -> "Text":
        """A line that is replaced keeps its end, and one that has None goes."""
        lines = list(self.lines)
        for index, new in changes.items():
            lines[index] = "" if new is None else new + lines[index][len(lines[index].splitlines()[0]) :]
        return replace(self, lines=[line for line in lines if line])

    def extended(self, lines: Sequence[str]) -> "Text":
        end = "\r\n" if self.lines and self.lines[0].endswith("\r\n") else "\n"
        ended = [line if line.endswith(("\n", "\r")) else line + end for line in self.lines]
        return replace(self, lines=[*ended, *(line + end for line in lines)])

    def encoded(self) -> bytes:
        return "".join(self.lines).encode(self.encoding, _ERRORS) if self.lines else b""


def read(path: Path) -> Text:
    """A missing file is an empty one. Raises StorageError."""
    try:
        with path.open("rb") as file:
            data = _content(file)
        encoding = json.detect_encoding(data) if any(data) else "utf-8"  # a power cut can leave only zeros
        # Windows PowerShell's >> adds UTF-16 to a file of any encoding.
        return Text(data.decode(encoding, _ERRORS).replace("\0", "").splitlines(keepends=True), encoding)
    except FileNotFoundError:
        return Text([], "utf-8")
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise StorageError(f"cannot read {path}: it mixes encodings, so save it again as UTF-8") from error


def write(path: Path, text: Text) -> None:
    write_atomically(path.resolve() if path.is_symlink() else path, [text.encoded()])


def append(path: Path, *lines: str) -> None:
    """Afterwards the lines are on the disk, or else StorageError is raised and the file is as it was."""
    old = read(path)
    if old.lines and lines[0].startswith(old.lines[-1]):  # the start of this very line, from before a power cut
        old = old.edited({len(old.lines) - 1: None})
    new = old.extended(lines)
    try:
        with path.open("a+b", buffering=0) as file:  # in place, as another program may be appending too
            before, wanted = _content(file), new.encoded()
            if only_grows := wanted.startswith(before):
                _extend(file, len(before), wanted[len(before) :])
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
    if only_grows:
        sync_folder(path.parent)
    else:
        write(path, read(path).extended(lines))


def _is_plain(line: str) -> bool:
    """Far quicker than translating, which tells in a file of many thousand results."""
    return line.isascii() and "\x1a" not in line


def _content(file: BinaryIO) -> bytes:
    """As much as its size says, because a device has no end."""
    file.seek(0)
    return file.read(os.fstat(file.fileno()).st_size)


def _extend(file: BinaryIO, size: int, data: bytes) -> None:
    try:
        while data:
            data = data[file.write(data) :]
        os.fsync(file.fileno())
    except OSError:
        with contextlib.suppress(OSError):
            file.truncate(size)
        raise
