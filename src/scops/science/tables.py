"""A search's candidates and settings as an astropy table, and tables as ECSV or FITS files."""

import io
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from scops.base.errors import InputError, missing_extra
from scops.base.store import write_atomically

if TYPE_CHECKING:
    from astropy.table import Table

_UNITS = {"f0": "Hz", "f1": "Hz / s", "f2": "Hz / s2", "epoch_mjd": "d", "epoch_gps": "s"}
_UNITS |= {"ra": "deg", "dec": "deg", "pmra": "mas / yr", "pmdec": "mas / yr"}
_TYPES = {"coherent": bool, "is_line": bool, "harmonics": int, "found_at_harmonic": int}  # the others are floats


def require(path: Path | None = None, option: str = "--out", suffixes: Sequence[str] = (".ecsv", ".fits")) -> None:
    """Raises InputError for a table that cannot be made. Call it before the long work."""
    if path and (path.suffix.lower() not in suffixes or path.is_dir()):
        raise InputError(f"{option} takes a file whose name ends in {' or '.join(suffixes)}, unlike {path}")
    try:
        import astropy  # noqa: F401
    except ImportError:
        raise InputError(missing_extra("science", "A table")) from None


def of_result(result: Mapping[str, Any], inputs: Mapping[str, object]) -> "Table":
    """The columns are the keys of the JSON's candidates, with null masked. Its other keys and `inputs` are `meta`."""
    from astropy.table import Column, MaskedColumn, Table

    rows = [dict(candidate) for candidate in result["candidates"]]
    for row in rows:
        row |= {f"two_f_{name}": value for name, value in row.pop("two_f_by_detector", {}).items()}
    meta = {key: value for key, value in result.items() if key not in ("candidates", "result_file")}
    table = Table(meta=json.loads(json.dumps(meta | {"inputs": inputs})))
    for name in rows[0] if rows else ("f0", "f1"):
        values: Any = np.array([row[name] or 0 for row in rows], _TYPES.get(name, float))
        column = Column(values, unit=_UNITS.get(name.removesuffix("_error")))
        is_null = [row[name] is None for row in rows]
        table[name] = MaskedColumn(column, mask=is_null) if any(is_null) else column
    return table


def write(table: "Table", path: Path) -> None:
    """A FITS header holds only numbers and ASCII text, so other settings go there as JSON. Raises StorageError."""
    if path.suffix.lower() == ".ecsv":
        table.write(text := io.StringIO(), format="ascii.ecsv")
        write_atomically(path, [text.getvalue().encode()])
        return
    table = table.copy(copy_data=False)
    table.meta = {
        key: value
        if isinstance(value, int | float) or (isinstance(value, str) and value.isascii())
        else json.dumps(value)
        for key, value in table.meta.items()
    }
    with warnings.catch_warnings(action="ignore"):  # of keys over eight letters, and of units that FITS has no word for
        table.write(content := io.BytesIO(), format="fits")
    write_atomically(path, [content.getvalue()])
