"""Text from the files that people save, and text that is safe to print."""

import contextlib
import io
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from scops.base.errors import InputError

# In order of preference. The library's own ranking can take valid UTF-8 for Windows-1252. It tries the first two
# only after a byte order mark, and any bytes at all are Latin-1.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252", "latin_1", "utf_16_le"]
# What pasting and joining leave in a text. The zeros are from Windows PowerShell's >>, which appends UTF-16.
_INVISIBLE = str.maketrans("\u00a0", " ", "\0\ufeff\u200b\x1a")
_HEAD_BYTES, _BLOCK_CHARACTERS = 1 << 14, 1 << 20
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def encoding_of(data: bytes) -> str:
    """The name of a codec. For UTF-8 it does not tell whether there is a byte order mark."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # Only UTF-16 without a mark reads as a letter and then a zero.
    ranks = (
        (str(match)[1:2] == "\0", _ENCODINGS.index(name)) for match in matches for name in match.could_be_from_charset
    )
    return _ENCODINGS[min(ranks)[1]]


def decode(data: bytes) -> str:
    """The text, without a byte order mark. Line ends stay as they are."""
    return data.decode(encoding_of(data), "replace").removeprefix("\ufeff").removeprefix("\xef\xbb\xbf")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns an OSError into an InputError, for a file that the user has named."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: Path, limit: int) -> str:
    """Raises OSError, or InputError for a file of over `limit` bytes. Every line end becomes a line feed."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        data = b"" if size > limit else file.read(size + 1)
        if len(data) > size:  # a pipe or a device has no size
            data += file.read(limit - size)
    if max(size, len(data)) > limit:
        raise InputError(f"{path} is too large: scops reads up to {limit:,} bytes of such a file")
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def blocks_of_lines(path: Path, limit: int) -> Iterator[str]:
    """A long file's text in blocks of whole lines, of which only the last may be cut off. Raises as `read_text` does.

    The file may grow meanwhile. What is too long to be a line is passed over.
    """
    if path.stat().st_size > limit:
        raise InputError(f"{path} is too large: scops reads up to {limit:,} bytes of such a file")
    if not path.is_file():
        raise InputError(f"{path} is not a plain file")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if len(head) == _HEAD_BYTES and b"\0" not in head:
            head = head.rpartition(b"\n")[0]  # which ends within no character
        file.seek(0)
        with io.TextIOWrapper(file, encoding_of(head), "replace") as stream:
            rest = ""
            while more := stream.read(_BLOCK_CHARACTERS):
                whole, end, rest = (rest + more.replace("\0", "").replace("\ufeff", "")).rpartition("\n")
                rest = rest[:_BLOCK_CHARACTERS]
                yield whole + end
            yield rest


def cleaned(line: str) -> str:
    """The line without invisible characters, or space at its ends."""
    is_plain = line.isascii() and line.isprintable()  # far quicker than translating
    return (line if is_plain else line.translate(_INVISIBLE)).strip()


def printable(text: str) -> str:
    """The text with escapes such as \\x1b for the characters that a terminal would obey. Tabs and line ends stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
