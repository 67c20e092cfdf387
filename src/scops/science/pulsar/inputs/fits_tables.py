"""Reads columns of numbers from a table in a FITS file, which may be compressed.

The rows come some megabytes at a time, so a caller holds only those that it keeps.
"""

import bz2
import contextlib
import gzip
import io
import lzma
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from scops.base.errors import InputError, missing_extra
from scops.base.quantities import parse_real
from scops.base.text import reading
from scops.science.pulsar.photons import Floats

MOST_ROWS = 50_000_000  # an FT2 file gains a million a year
_BLOCK, _LONGEST_HEADER = 2880, 1 << 20
_AT_ONCE = 1 << 23  # bytes
_MOST_SKIPPED = 1 << 30  # bytes before the table
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_DAMAGE = OSError, EOFError, TypeError, ValueError, KeyError, zlib.error, lzma.LZMAError


class Table:
    """A FITS table. Its header is read at once, and its rows on request. Every method raises InputError."""

    def __init__(self, path: Path, kind: str, name: str) -> None:
        """`kind` is what the file should be, for messages."""
        try:
            from astropy.io import fits
        except ImportError:
            raise InputError(missing_extra("science", "Reading a FITS file")) from None
        self.path, self._fits = path, fits
        with self._reading() as file:
            while True:
                if not (start := file.read(_LONGEST_HEADER)) or file.tell() > _MOST_SKIPPED:
                    raise InputError(f"{path} is not a whole {kind} file: it has no table {name}")
                self.header = fits.Header.fromfile(text := io.BytesIO(start))
                self._start = file.tell() - len(start) + text.tell()
                if self.word("EXTNAME", "") == name and self.word("XTENSION", "") in ("BINTABLE", "TABLE"):
                    break
                if not 0 <= self.header.data_size_padded <= _MOST_SKIPPED:
                    raise InputError(f"{path} is not an {kind} file: it does not begin with a table {name}")
                file.seek(self._start + self.header.data_size_padded)
            self.rows, self._width = int(self.header["NAXIS2"]), int(self.header["NAXIS1"])
            if not (0 <= self.rows <= MOST_ROWS and 0 < self._width <= _AT_ONCE):
                raise InputError(
                    f"{path} has {self.rows:,} rows of {self._width:,} bytes, and scops reads up to {MOST_ROWS:,} rows "
                    f"of up to {_AT_ONCE:,} bytes"
                )
            self._names = {column.upper(): column for column in self._parsed(b"").columns.names}

    @property
    def columns(self) -> list[str]:
        return list(self._names.values())

    def has(self, *columns: str) -> bool:
        return all(column.strip().upper() in self._names for column in columns)

    def word(self, key: str, default: str) -> str:
        with self._damage_named():
            return str(self.header.get(key, default)).strip().upper()

    def number(self, key: str, default: float | None = None) -> float:
        """Some of Fermi's tools write numbers as strings."""
        if key not in self.header and default is None:
            raise InputError(f"{self.path} has no {key} in its header, so its times mean nothing")
        return parse_real(self.word(key, str(default)), f"{key} in the header of {self.path}")

    def chunks(self, columns: Sequence[str]) -> Iterator[tuple[int, list[Floats]]]:
        """For each run of rows, the number of the first, counted from 0, and those columns."""
        for column in columns:
            if not self.has(column):
                raise InputError(f"{self.path} has no column {column!r}, only {', '.join(self.columns)}")
        names, step = [self._names[column.strip().upper()] for column in columns], _AT_ONCE // self._width
        with self._reading() as file:
            file.seek(self._start)
            for first in range(0, self.rows, step):
                size = min(step, self.rows - first) * self._width
                if len(content := file.read(size)) < size:
                    raise EOFError(f"it ends before row {first + len(content) // self._width + 1}")
                rows = self._parsed(content).data
                for name in names:
                    if rows[name].dtype.kind not in "fiu":
                        raise InputError(f"the column {name} of {self.path} does not hold numbers")
                yield first, [np.array(rows[name], float) for name in names]
            file.read(_LONGEST_HEADER)  # a compressed file's checksum is tested at its end

    def _parsed(self, content: bytes) -> Any:
        """A table of only these rows."""
        header = self.header.copy()
        header.update(NAXIS2=len(content) // self._width, PCOUNT=0)
        unit = self._fits.BinTableHDU if self.word("XTENSION", "") == "BINTABLE" else self._fits.TableHDU
        return unit.fromstring(header.tostring().encode() + content + bytes(-len(content) % _BLOCK))

    @contextlib.contextmanager
    def _reading(self) -> Iterator[IO[bytes]]:
        with reading(self.path):
            file = self.path.open("rb")
        with file, self._damage_named(), _OPENERS.get(file.peek(2)[:2], contextlib.nullcontext)(file) as plain:
            yield plain

    @contextlib.contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except InputError:
            raise
        except (*_DAMAGE, self._fits.VerifyError) as error:
            reason = str(error).partition(". ")[0].partition(",")[0]
            raise InputError(f"{self.path} is cut off, damaged or not a FITS file ({reason})") from None
