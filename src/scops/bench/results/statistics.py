"""Medians with 95% intervals that assume no distribution, and the rule that names a winner."""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scops.bench.results.model import VerdictKind

MARGIN = 1.01  # the ratio that a winner's interval must clear
FEWEST_SAMPLES = 6  # below which not even the extremes hold the median 95 times in 100
_MOST_EXACT = 500


class Estimate(NamedTuple):
    median: float
    low: float
    high: float


def estimate(samples: Sequence[float], starts: Sequence[int] = ()) -> Estimate:
    """The median, with the sign test's interval. Its ends are samples, so the size of an outlier does not matter.

    A further process took the samples from each of `starts` on. The interval also holds each process's own median.
    """
    ordered, spared = sorted(samples), _spared(len(samples))
    medians = [statistics.median(samples[a:b]) for a, b in itertools.pairwise([0, *starts, len(samples)])]
    return Estimate(statistics.median(ordered), min(ordered[spared], *medians), max(ordered[-1 - spared], *medians))


def ratio(over: Sequence[float], under: Sequence[float], starts: Sequence[int] = ()) -> Estimate:
    """The ratio of two series, taken round by round so that a drift which reaches both cancels."""
    logs = [math.log(above / below) for above, below in zip(over, under, strict=True)]
    return Estimate(*map(math.exp, estimate(logs, starts)))


def outcome(slower_over_faster: Estimate) -> VerdictKind:
    _, low, high = slower_over_faster
    if low > MARGIN:
        return "winner"
    return "tie" if low >= 1 / MARGIN and high <= MARGIN else "undecided"


@functools.cache
def _spared(count: int) -> int:
    """How many samples may lie beyond each end."""
    if count < FEWEST_SAMPLES:
        raise ValueError(f"an interval needs {FEWEST_SAMPLES} samples, not {count}")
    if count > _MOST_EXACT:  # the exact sum would take minutes, and the normal curve is as good
        return math.floor((count - 1 - 1.959964 * math.sqrt(count)) / 2)
    tails = itertools.accumulate(math.comb(count, below) for below in range(count))
    return sum(40 * tail <= 2**count for tail in tails) - 1
