"""The lines of files that people and other programs write too, and where each lies among the file's bytes."""

import codecs
import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from scops.base import store
from scops.base.errors import StorageError
from scops.base.text import cleaned, decode, encoding_of

LARGEST_BYTES = 32 * 2**20  # of a file that is read whole
_HEAD_BYTES, _SAMPLE_BYTES, _BLOCK_BYTES = 8, 4096, 2**20
_MARKS = {
    "utf_32": {codecs.BOM_UTF32_LE: "utf_32_le", codecs.BOM_UTF32_BE: "utf_32_be"},
    "utf_16": {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"},
    "utf_16_le": {b"": "utf_16_le"},
}

T = TypeVar("T")


class LineSpan(NamedTuple):
    """One line. Its line end lies from `end` to `after`, and only the last line of a file may have none."""

    start: int
    end: int
    after: int
    text: str  # without blanks around it, and without invisible characters


@dataclass(frozen=True)
class Encoding:
    """The encoding of a file's first bytes. A shell appends in its own, so each later line may have another."""

    mark: bytes = b""  # the byte order mark
    wide: str | None = None  # the codec, unless ASCII takes one byte in it

    @staticmethod
    def of(data: bytes | bytearray) -> "Encoding":
        head = bytes(data[:_HEAD_BYTES])
        for mark, codec in _MARKS.get(encoding_of(head) if any(head) else "", {}).items():
            if head.startswith(mark):
                return Encoding(mark, codec)
        return Encoding(codecs.BOM_UTF8 if head.startswith(codecs.BOM_UTF8) else b"")

    def encode(self, text: str, like: bytes | bytearray | None = None) -> bytes:
        """`like` is the line that the text replaces, or the file that it joins."""
        if self.wide and (like is None or b"\0" in like):
            return text.encode(self.wide)
        return text.encode("utf-8" if text.isascii() or not like else encoding_of(bytes(like)), "replace")

    def line_end(self, data: bytes | bytearray) -> str:
        """The line end of the file that begins with `data`."""
        return "\r\n" if self.encode("\r\n") in data[:_SAMPLE_BYTES] else "\n"

    def spans(self, data: bytes | bytearray, start: int) -> Iterator[LineSpan]:
        for match in _line_pattern(self.wide).finditer(data, start):
            if match.end() > match.start():
                part = match.lastindex or 0
                yield LineSpan(match.start(), match.end(part), match.end(), self._cleaned(match[part]))

    def _cleaned(self, line: bytes | bytearray) -> str:
        if self.wide and b"\0" in line:
            return cleaned(line.decode(self.wide, "replace"))
        line = line.replace(b"\0", b"")
        return cleaned(line.decode() if line.isascii() else decode(bytes(line)))


@functools.cache
def _line_pattern(wide: str | None) -> re.Pattern[bytes]:
    """Windows PowerShell's >> adds UTF-16 to a file of any encoding, and other shells add ASCII to one in UTF-16."""
    if not wide:
        return re.compile(rb"([^\r\n]*)(?:\r\0?\n\0?|[\r\n]\0?|\Z)")
    ends = b"|".join(re.escape(end.encode(wide)) for end in ("\r\n", "\n", "\r"))
    width = len("\n".encode(wide))
    return re.compile(rb"([\t -~]{5,})\r?\n|((?:.{%d})*?)(?:%s)|(.+)" % (width, ends), re.DOTALL)


def spans(data: bytes) -> Iterator[LineSpan]:
    """The lines of a whole file."""
    encoding = Encoding.of(data)
    return encoding.spans(data, len(encoding.mark))


def read(path: Path) -> bytes:
    """A whole file, which is empty if it is missing. Raises StorageError."""

    def content(file: BinaryIO, size: int) -> bytes:
        if size > LARGEST_BYTES:
            raise StorageError(f"{path} has {size:,} bytes, and scops reads up to {LARGEST_BYTES:,} of such a file")
        return file.read(size)  # a device has no end

    return read_with(path, content) or b""


def read_lines(path: Path) -> list[str]:
    return [span.text for span in spans(read(path))]


def read_with(path: Path, reader: Callable[[BinaryIO, int], T]) -> T | None:
    """Calls `reader` with the open file and its size. Returns None if there is no such file. Raises StorageError."""

    def attempt() -> T:
        with path.open("rb") as file:
            return reader(file, os.fstat(file.fileno()).st_size)

    return store.unless_missing(attempt, path)


def delete(path: Path) -> None:
    """Deletes a file so that not even a power cut brings it back. Raises StorageError."""
    with store.trying_to(f"delete {path}"):
        store.retrying(lambda: path.unlink(missing_ok=True))
    store.sync_folder(path.parent)


def stream(file: BinaryIO, start: int, size: int) -> Iterator[LineSpan]:
    """The lines from `start` to `size`, for a file of any length. Raises OSError."""
    encoding = Encoding.of(read_at(file, 0, min(size, _HEAD_BYTES)))
    start = max(start, len(encoding.mark))
    while block := read_at(file, start, min(size - start, _BLOCK_BYTES)):
        found = list(encoding.spans(block, 0))
        if len(found) > 1 and start + len(block) < size:
            found.pop()  # the block may end within it
        yield from (LineSpan(start + span.start, start + span.end, start + span.after, span.text) for span in found)
        start += found[-1].after


def read_at(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(start)
    data = b""
    while len(data) < count and (part := file.read(count - len(data))):
        data += part
    return data


def write_all(file: BinaryIO, data: bytes) -> None:
    """Writes to a file without a buffer, which may take only a part at a time."""
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]


def append(path: Path, *lines: str) -> None:
    """Appends the lines and flushes them to the disk, or raises StorageError and leaves no part of them in the file."""
    start, data = 0, b""

    def undo() -> None:
        if data:
            with path.open("a+b", buffering=0) as file:
                written = read_at(file, start, min(os.fstat(file.fileno()).st_size - start, len(data) + 1))
                if written and data.startswith(written):
                    file.truncate(start)

    def attempt() -> None:
        nonlocal start, data
        undo()
        data = b""
        with path.open("a+b", buffering=0) as file:
            start, data = _continuation(file, lines)
            write_all(file, data)
            os.fsync(file.fileno())
            _keep_output_behind(file)

    try:
        store.retrying(attempt)
    except OSError as error:
        with contextlib.suppress(OSError):
            undo()
        raise store.failure(f"write {path}", error) from error
    if not start:
        store.sync_folder(path.parent)


def _keep_output_behind(file: BinaryIO) -> None:
    """Keeps what scops prints from overwriting the new lines, in a command such as `scops prp P > results.txt`."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.sameopenfile(descriptor, file.fileno()):
                os.lseek(descriptor, 0, os.SEEK_END)


def _continuation(file: BinaryIO, lines: tuple[str, ...]) -> tuple[int, bytes]:
    """The file's size, and the bytes that add the lines. A power cut can leave the start of the first, or zeros."""
    size = os.fstat(file.fileno()).st_size
    head = read_at(file, 0, min(size, _SAMPLE_BYTES))
    encoding = Encoding.of(head)
    end = encoding.line_end(head)
    data = encoding.encode("".join(line + end for line in lines))
    first = max(len(encoding.mark), (size - len(data) - 4096) // 4 * 4)
    tail = read_at(file, first, size - first)
    last = [*encoding.spans(tail, 0)][-1:]
    if not last or last[0].end < last[0].after:
        return size, data
    unended = tail[last[0].start :]
    if not encoding.wide and data.startswith(torn := unended.rstrip(b"\0")) and torn != unended:
        file.truncate(size := size - len(unended) + len(torn))
        unended = torn
    return size, data[len(unended) :] if data.startswith(unended) else encoding.encode(end) + data
