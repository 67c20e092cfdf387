"""Which SFTs a search uses, and the segments in which it adds them coherently."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.base.quantities import parse_real
from scops.base.text import read_text, reading
from scops.science.cw.sft import Times

Interval = tuple[float, float]  # GPS seconds
MOST_SEGMENTS = 10_000
_LARGEST_FILE = 1 << 22


def read_segment_list(path: Path) -> tuple[Interval, ...]:
    """Each line is START END as LAL has it, with any further columns, or segwizard's NUMBER START END DURATION."""
    with reading(path):
        lines = read_text(path, _LARGEST_FILE).splitlines()
    found: list[Interval] = []
    for number, line in enumerate(lines, 1):
        words = re.findall(r"[^\s,;]+", re.split("[#%]", line)[0])[:4]
        if words and (found or re.search(r"\d", "".join(words))):  # a heading has no number
            values = [parse_real(word, f"line {number} of {path}") for word in words]
            if len(values) == 4 and values[2] > values[1] > values[3] and abs(values[2] - values[1] - values[3]) < 1e-3:
                del values[0]
            if len(values) < 2 or not values[0] < values[1]:
                raise InputError(f"line {number} of {path} needs a start and a later end, in GPS seconds")
            found.append((values[0], values[1]))
    if not 1 <= len(found) <= MOST_SEGMENTS:
        raise InputError(f"{path} lists {len(found):,} segments, and scops takes 1 to {MOST_SEGMENTS:,}")
    for (_, end), (start, _) in itertools.pairwise(ordered := sorted(found)):
        if start < end:
            raise InputError(f"the segments of {path} overlap from GPS {start:.15g}, which would count noise twice")
    return tuple(ordered)


def within(times: Times, intervals: Sequence[Interval]) -> NDArray[np.int64]:
    """For each SFT, the number of the interval that holds all of it, or -1. The intervals rise, and do not overlap."""
    starts, ends = np.transpose(intervals)
    numbers = np.searchsorted(starts, times.starts, "right") - 1
    return np.where((numbers >= 0) & (times.starts + times.duration <= ends[numbers]), numbers, -1)


def listed(times: Times, intervals: Sequence[Interval]) -> list[range]:
    """The SFTs of each interval that has any. Every SFT lies in one."""
    ends = np.flatnonzero(np.diff(within(times, intervals), prepend=-1, append=-1)).tolist()
    return list(map(range, ends[:-1], ends[1:]))


def split(times: Times, count: int) -> list[range]:
    """The SFTs whose middles lie in each of so many equal parts of the span. Parts that fall in gaps are left out."""
    edges = times.starts[0] + span(times, range(len(times))) * np.arange(count + 1) / count
    ends = np.unique(np.searchsorted(times.middles, edges)).tolist()
    return list(map(range, ends[:-1], ends[1:]))


def span(times: Times, sfts: range) -> float:
    return float(times.starts[sfts[-1]] - times.starts[sfts[0]] + times.duration)
