"""Where Fermi was, from FT2 files."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scops.base.errors import InputError
from scops.base.stop import Stop
from scops.science.pulsar.inputs.fits_tables import Table
from scops.science.pulsar.photons import Floats

_LONGEST_STEP = 60.0  # seconds between rows that are not on either side of a gap
_LOW_ORBIT = 6.4e6, 9e6  # metres from the Earth's centre


def positions(paths: Sequence[Path], times: Floats, stop: Stop) -> Floats:
    """The spacecraft's positions in metres along J2000 axes, at rising times. Raises InputError and Stopped."""
    rows, first, last = _rows_near(paths, times, stop)
    starts, stops, places, named = rows[:, 0], rows[:, 1], rows[:, 2:], " with ".join(map(str, paths))
    row = np.searchsorted(starts, times, "right") - 1
    joined = np.concatenate([[False], np.diff(starts) <= _LONGEST_STEP, [False]])  # each row to the one before
    covered = (row >= 0) & (times <= np.append(stops, -math.inf)[row]) & (joined[row + 1] | joined[row])
    if not covered.all():
        raise InputError(
            f"{named} does not tell where the spacecraft was for {np.count_nonzero(~covered):,} of the photons, the "
            f"first at TIME {times[~covered][0]:.0f}: its rows run from {first:.0f} to {last:.0f}"
        )
    other = np.where(joined[row + 1], row + 1, row - 1)
    heights = np.linalg.norm(places[np.concatenate([row, other])], axis=1)
    if (wrong := heights[~((_LOW_ORBIT[0] < heights) & (heights < _LOW_ORBIT[1]))]).size:
        raise InputError(f"{named} puts the spacecraft {wrong[0]:g} m from the Earth's centre, which is not its orbit")
    share = (times - starts[row]) / (starts[other] - starts[row])
    return np.asarray(places[row] + share[:, None] * (places[other] - places[row]))


def _rows_near(paths: Sequence[Path], times: Floats, stop: Stop) -> tuple[Floats, float, float]:
    """START, STOP and the position of the rows around the photons, in order; and when all rows begin and end."""
    kept, first, last = [], math.inf, -math.inf
    for path in paths:
        table = Table(path, "FT2", "SC_DATA")
        zero, is_empty = table.number("TIMEZERO", 0.0), True
        for _, (starts, stops, places) in table.chunks(("START", "STOP", "SC_POSITION")):
            stop.check()
            if starts.ndim != 1 or stops.ndim != 1 or places.shape[1:] != (3,):
                break
            rows, is_empty = np.column_stack([starts + zero, stops + zero, places]), False
            first, last = min(first, rows[:, 0].min()), max(last, rows[:, 1].max())
            reach = rows[:, 0] - 2 * _LONGEST_STEP, rows[:, 1] + 2 * _LONGEST_STEP
            kept.append(_distinct(rows[np.searchsorted(times, reach[0]) < np.searchsorted(times, reach[1])]))
        if is_empty:
            raise InputError(f"{path} has no rows with a START, a STOP and three numbers as SC_POSITION")
    return _distinct(np.concatenate(kept)), first, last


def _distinct(rows: Floats) -> Floats:
    """Merged weekly files can repeat a row."""
    return rows[np.unique(rows[:, 0], return_index=True)[1]]
