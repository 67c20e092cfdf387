"""The top list of the first stage."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

PEAK = np.dtype([("s", "<f4"), ("step", "<u4"), ("bin", "<u8")])
Peaks = NDArray[np.void]

KEPT = 1 << 13  # before neighbours are merged, so that the list does not depend on where a search was interrupted
_LEAST_REACH = 4


def highest(*lists: Peaks) -> Peaks:
    """The best first."""
    peaks = np.concatenate([np.empty(0, PEAK), *lists])
    return np.asarray(peaks[np.lexsort((peaks["step"], peaks["bin"], -peaks["s"]))[:KEPT]])


def distinct(peaks: Peaks) -> Iterator[tuple[float, int, int]]:
    """Those that are no flank of a better one. Flanks fall as 1 / distance, so they reach S bins or steps."""
    while peaks.size:
        best = peaks[0]
        yield best.item()
        bins, steps = (np.abs(peaks[axis].astype(np.int64) - int(best[axis])) for axis in ("bin", "step"))
        peaks = peaks[np.maximum(bins, steps) > max(_LEAST_REACH, best["s"])]
