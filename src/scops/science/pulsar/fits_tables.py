"""Reads columns of numbers from a table in a FITS file, which may be gzipped."""

import warnings
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scops.base.errors import InputError, missing_extra
from scops.science.pulsar.par import fortran_number
from scops.science.pulsar.photons import Floats


@dataclass(frozen=True)
class Table:
    path: Path
    header: Mapping[str, Any]
    columns: Mapping[str, Floats]

    def word(self, key: str, default: str) -> str:
        return str(self.header.get(key, default)).strip().upper()

    def number(self, key: str, default: float | None = None) -> float:
        """Some of Fermi's tools write numbers as strings."""
        if (value := self.header.get(key, default)) is None:
            raise InputError(f"{self.path} has no {key} in its header, so its times mean nothing")
        if (number := fortran_number(str(value))) is None:
            raise InputError(f"{self.path} has {key} = {value!r} in its header, which is not a number")
        return number


def read_table(path: Path, kind: str, name: str, columns: Sequence[str]) -> Table:
    """`kind` is what the file should be, for messages. Raises InputError."""
    try:
        from astropy.io import fits
    except ImportError:
        raise InputError(missing_extra("science", "Reading a FITS file")) from None
    try:
        file = path.open("rb")  # given a name that looks like an address, astropy would download it
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        with file, warnings.catch_warnings(action="ignore"), fits.open(file, memmap=False) as units:
            if name not in units or not isinstance(table := units[name], fits.BinTableHDU | fits.TableHDU):
                raise InputError(f"{path} is not a whole {kind} file: it has no table {name}")
            header = {key: table.header[key] for key in table.header if key.startswith(("TIME", "MJDREF"))}
            return Table(path, header, {column: _column(path, table, column) for column in columns})
    except InputError:
        raise
    except (OSError, EOFError, TypeError, ValueError, KeyError, zlib.error, fits.VerifyError) as error:
        reason = str(error).partition(". ")[0].partition(",")[0]
        raise InputError(f"{path} is cut off, damaged or not a FITS file ({reason})") from None


def _column(path: Path, table: Any, column: str) -> Floats:
    names = {name.upper(): name for name in table.columns.names}
    if (name := names.get(column.strip().upper())) is None:
        raise InputError(f"{path} has no column {column!r}, only {', '.join(names.values())}")
    if (values := table.data[name]).dtype.kind not in "fiu":
        raise InputError(f"the column {name} of {path} does not hold numbers")
    return np.array(values, float)
