"""Where Fermi was, from an FT2 file."""

from pathlib import Path

import numpy as np

from scops.base.errors import InputError
from scops.science.pulsar.fits_tables import read_table
from scops.science.pulsar.photons import Floats

_LONGEST_STEP = 60.0  # seconds between rows that are not on either side of a gap
_LOW_ORBIT = 6.4e6, 9e6  # metres from the Earth's centre


def positions(path: Path, times: Floats) -> Floats:
    """In metres along J2000 axes. Raises InputError."""
    table = read_table(path, "FT2", "SC_DATA", ("START", "STOP", "SC_POSITION"))
    order, zero = np.argsort(table.columns["START"]), table.number("TIMEZERO", 0.0)
    starts, stops, places = (column[order] for column in table.columns.values())
    if starts.ndim != 1 or stops.ndim != 1 or places.shape[1:] != (3,) or not starts.size:
        raise InputError(f"{path} has no rows with a START, a STOP and three numbers as SC_POSITION")
    starts, unique = np.unique(starts + zero, return_index=True)  # merged weekly files can repeat a row
    stops, places = stops[unique] + zero, places[unique]
    row = np.searchsorted(starts, times, "right") - 1
    joined = np.concatenate([[False], np.diff(starts) <= _LONGEST_STEP, [False]])  # each row to the one before
    covered = (row >= 0) & (times <= stops[row]) & (joined[row + 1] | joined[row])
    if not covered.all():
        raise InputError(
            f"{path} does not tell where the spacecraft was for {np.count_nonzero(~covered):,} of the photons, the "
            f"first at TIME {times[~covered][0]:.0f}: its rows run from {starts[0]:.0f} to {stops[-1]:.0f}"
        )
    other = np.where(joined[row + 1], row + 1, row - 1)
    heights = np.linalg.norm(places[np.concatenate([row, other])], axis=1)
    if (wrong := heights[~((_LOW_ORBIT[0] < heights) & (heights < _LOW_ORBIT[1]))]).size:
        raise InputError(f"{path} puts the spacecraft {wrong[0]:g} m from the Earth's centre, which is not its orbit")
    share = (times - starts[row]) / (starts[other] - starts[row])
    return np.asarray(places[row] + share[:, None] * (places[other] - places[row]))
