"""How much of a task's time follows a clock, from its times at two settings of that clock."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

from scops.base.errors import InputError
from scops.base.quantities import parse_frequency, parse_list

SMALLEST_CHANGE = 0.01  # of a clock: below this, the noise of two timings decides the result
_LOW, _HIGH = 0.3, 0.7
_LEAST_PLAUSIBLE, _MOST_PLAUSIBLE = -0.3, 1.5

Dependence = Literal["follows", "partly", "independent", "other_cause", "undecided"]


@dataclass(frozen=True)
class Sensitivity:
    """The changes are fractions, from the first run to the second."""

    clock_change: float
    time_change: float
    value: float  # the share of the first run's time that goes as 1 / clock
    ci95: tuple[float, float] | None  # of that, if the scatter of the times is known
    dependence: Dependence  # what holds for the whole interval

    def describe(self, clock: str) -> str:
        """`clock` is "core" or "memory"."""
        changes = f"{clock} clock {self.clock_change:+.1%}, time {self.time_change:+.1%}"
        if not self.ci95:
            return f"{changes}: no sensitivity, as the scatter of the times is not known"
        low, high = self.ci95
        meaning = {
            "follows": f"the task follows the {clock} clock",
            "partly": f"{low:.0%} to {high:.0%} of the task's time follows the {clock} clock",
            "independent": f"the task hardly depends on the {clock} clock",
            "other_cause": f"the {clock} clock alone cannot do that, so something else differed between the runs",
            "undecided": "the times scatter too much to tell",
        }[self.dependence]
        return f"{changes}: sensitivity {self.value:z.2f} (95%: {low:z.2f} to {high:z.2f}); {meaning}"


def sensitivity(clocks: tuple[float, float], times: tuple[float, float], noise: float | None) -> Sensitivity:
    """Solves time = fixed + work / clock. Raises InputError, also for clocks that are too close to tell anything.

    The 95% interval of the times' ratio reaches a factor of 1 + `noise` either way.
    """
    for name, pair in (("clocks", clocks), ("times", times)):
        if not all(math.isfinite(number) and 1e-30 < number < 1e30 for number in pair):
            raise InputError(f"the {name} must be positive numbers, not {pair[0]:g} and {pair[1]:g}")
    if not can_tell(clocks):
        raise InputError(
            f"clocks of {clocks[0]:g} and {clocks[1]:g} are within {SMALLEST_CHANGE:.0%} of each other, "
            "which tells nothing: change the clock by 5% or more"
        )
    ratio, full_change = times[1] / times[0], clocks[0] / clocks[1] - 1
    figures = clocks[1] / clocks[0] - 1, ratio - 1, (ratio - 1) / full_change + 0.0  # never -0.0
    if noise is None:
        return Sensitivity(*figures, None, "undecided")
    low, high = sorted((end - 1) / full_change for end in (ratio / (1 + noise), ratio * (1 + noise)))
    return Sensitivity(*figures, (low, high), _dependence(low, high))


def can_tell(clocks: tuple[float, float]) -> bool:
    return abs(clocks[1] / clocks[0] - 1) >= SMALLEST_CHANGE


def parse_clocks(text: str, option: str) -> tuple[float, float]:
    """Reads two clocks, and returns them in MHz. Raises InputError."""
    wanted = "two clocks in MHz, such as 1303,1266"
    try:
        clocks = parse_list(text, option, partial(parse_frequency, unit="MHz"))
    except InputError as error:
        raise InputError(f"{error}. Give {wanted}") from None
    if len(clocks) != 2:
        raise InputError(f"{option} takes {wanted}, not {text.strip()[:80]!r}")
    return clocks[0] / 1e6, clocks[1] / 1e6


def _dependence(low: float, high: float) -> Dependence:
    if high < _LEAST_PLAUSIBLE or low > _MOST_PLAUSIBLE:
        return "other_cause"
    if low >= _HIGH:
        return "follows"
    if high < _LOW:
        return "independent"
    return "partly" if low > 0 and high < 1 else "undecided"
