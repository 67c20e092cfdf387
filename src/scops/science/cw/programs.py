"""The kernels' sources, and the fixed-point numbers that they take in the place of doubles."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scops.compiler.source import Source
from scops.fft.code import kernel_files

GROUP = 128  # work-items
FRACTION_BITS = 40  # of a place among an SFT's bins
MOST_ROW = 1 << 63 - FRACTION_BITS  # bins of an SFT


def text(name: str) -> str:
    return kernel_files(__package__)[name]


def source(name: str, **defines: int) -> Source:
    headers = {header: text(header) for header in ("phase.cl", "barycentre.cl")}
    return Source(text(name), name, {"GROUP": GROUP, **defines}, headers=headers)


def padded(count: int, unit: int = GROUP) -> int:
    return -(-count // unit) * unit


def fixed_phase(cycles: ArrayLike) -> NDArray[np.uint64]:
    """Phases in units of 2^-64 cycles, so that sums and multiples wrap as phases do."""
    cycles = np.asarray(cycles, float)
    return np.asarray(np.ldexp(cycles - np.rint(cycles), 63).astype(np.int64) << 1).view(np.uint64)
