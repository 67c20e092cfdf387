"""The deciding experiment: the user has changed one clock, and timed tasks before and after."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from scops.base.errors import InputError
from scops.base.quantities import parse_duration, parse_list
from scops.bench.sensitivity import parse_clocks, sensitivity

Clock = Literal["core", "memory"]

_WIDEST_RANGE = 100
_LISTS = "--times 810,822,805/861,850,866"
_MOST_SPREAD = 5  # of the times at one clock
LEAST_SCATTER = 0.002  # times that were rounded may agree by chance
_MOST_DEGREES = 200


@dataclass(frozen=True)
class ClockExperiment:
    """These fields are the keys of the JSON. The changes are fractions."""

    clock: Clock
    clock_change: float
    time_change: float
    sensitivity: float
    ci95: tuple[float, float] | None  # of that
    limit: Literal["core", "memory", "mixed"] | None
    evidence: list[str]


def decide(clock: Clock, clocks: str, times: Sequence[str]) -> ClockExperiment:
    """`clocks` is BEFORE,AFTER, and `times` has the text of each --times. Raises InputError."""
    mhz, (before, after) = parse_clocks(clocks, f"--{clock}-clock"), _parse_times(times)
    means = statistics.geometric_mean(before), statistics.geometric_mean(after)
    return conclude(clock, mhz, means, ratio_noise(before, after))


def conclude(
    clock: Clock, mhz: tuple[float, float], times: tuple[float, float], noise: float | None
) -> ClockExperiment:
    """`noise` is that of the times' ratio, as `ratio_noise` gives it. Raises InputError."""
    found = sensitivity(mhz, times, noise)
    if not 1 / _WIDEST_RANGE < 1 + found.clock_change < _WIDEST_RANGE:
        raise InputError(f"no clock changes as much as from {mhz[0]:g} to {mhz[1]:g}: give both in MHz")
    other = "memory" if clock == "core" else "core"
    advice = {
        "follows": f"A faster {clock} clock shortens tasks nearly in proportion.",
        "partly": f"Try the {other} clock too: what follows neither clock is spent on the host or the bus.",
        "independent": f"A lower {clock} clock may save power at little cost. Try the {other} clock next.",
        "other_cause": "Compare like tasks with nothing else running, and watch that the clock really held.",
        "undecided": "Time more tasks at each clock, or change the clock by more.",
    }[found.dependence]
    if not found.ci95:
        advice = f"Like tasks differ by some percent at one clock. Time several at each, and give them as {_LISTS}"
    limit: Literal["core", "memory", "mixed"] | None = None
    if found.dependence in ("follows", "partly"):
        limit = clock if found.dependence == "follows" else "mixed"
    evidence = [f"{found.describe(clock).capitalize()}.", advice]
    return ClockExperiment(clock, found.clock_change, found.time_change, found.value, found.ci95, limit, evidence)


def _parse_times(texts: Sequence[str]) -> tuple[list[float], list[float]]:
    """The times before the change, and those after it."""
    parts = [part for text in texts for part in text.split("/")]
    if len(parts) == 1:
        parts = parts[0].split(";" if ";" in parts[0] else ",")
    if len(parts) == 2 and all(map(str.strip, parts)):
        return _times_at_one_clock(parts[0]), _times_at_one_clock(parts[1])
    shown = " ".join(text.strip() for text in texts)[:80]
    raise InputError(f"give the times before the change, a slash, and those after it, as in {_LISTS}; not {shown!r}")


def _times_at_one_clock(text: str) -> list[float]:
    times = parse_list(text, "--times", partial(parse_duration, takes_m_ss=True))
    if not min(times, default=0) > 0:
        raise InputError(f"the times must be positive, unlike {text.strip()[:80]!r}")
    if max(times) > _MOST_SPREAD * min(times):
        raise InputError(
            f"{min(times):g} s and {max(times):g} s are not times of like tasks. A comma separates two times, so write "
            "decimals with a point, and thousands with no mark"
        )
    return times


def ratio_noise(before: Sequence[float], after: Sequence[float], chance: float = 0.95) -> float | None:
    """The interval that has this chance to hold the ratio of geometric means reaches a factor of 1 + this either way.

    Tasks are few, so this is Welch's interval, on logarithms.
    A lone time is taken to scatter as the other set does. Two lone times give None.
    """
    several = [times for times in (before, after) if len(times) > 1]
    if not several:
        return None
    variances = [max(statistics.variance(map(math.log, times)), LEAST_SCATTER**2) for times in several]
    parts = [variances[0] / len(before), variances[-1] / len(after)]
    if len(several) == 1:
        degrees: float = len(several[0]) - 1
    else:
        degrees = sum(parts) ** 2 / sum(part**2 / (len(times) - 1) for part, times in zip(parts, several, strict=True))
    return math.expm1(min(student_t(math.floor(degrees + 1e-9), chance) * math.sqrt(sum(parts)), 100))


@cache
def student_t(degrees: int, chance: float = 0.95) -> float:
    """The bound within which Student's t lies with this chance."""
    degrees, low, high = min(degrees, _MOST_DEGREES), 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _chance_within(middle, degrees) < chance else (low, middle)
    return math.sqrt(degrees) * math.tan(high)


def _chance_within(angle: float, degrees: int) -> float:
    """For t = sqrt(degrees) tan(angle), the angle's density goes as cos^(degrees - 1), which integrates by parts."""
    sine, cosine = math.sin(angle), math.cos(angle)
    part, whole = (angle, math.pi / 2) if degrees % 2 else (sine, 1.0)
    for power in range(3 - degrees % 2, degrees, 2):
        part, whole = (cosine ** (power - 1) * sine + (power - 1) * part) / power, whole * (power - 1) / power
    return part / whole
