"""FAHBench's scores, and what a speed is worth in Folding@home's points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

DAY = 86400.0  # seconds
FRAMES = 100  # in a work unit
_STANDARD_ATOMS = 23558  # of DHFR in water


class Lap(NamedTuple):
    """Times are on `time.perf_counter`, which all processes share."""

    start: float
    seconds: float
    steps: int
    nanoseconds: float  # of simulated time
    host_seconds: float = 0.0  # of CPU time


def ns_per_day(laps: Sequence[Lap]) -> float:
    return DAY * sum(lap.nanoseconds for lap in laps) / sum(lap.seconds for lap in laps)


def scaled_score(speed: float, atoms: int) -> float:
    """What the speed would be for DHFR, if a step's cost went as n log n."""
    return speed * atoms * math.log(atoms) / (_STANDARD_ATOMS * math.log(_STANDARD_ATOMS))


def ppd_ratio(speed_ratio: float) -> float:
    """The ratio of points per day, where the quick-return bonus makes a unit's credit go as the root of the speed."""
    return math.pow(speed_ratio, 1.5)
