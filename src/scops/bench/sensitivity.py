"""How much of a task's time follows a clock, from its times at two settings of that clock."""

import math
from dataclasses import dataclass
from typing import Literal

from scops.base.errors import InputError

SMALLEST_CHANGE = 0.01  # of a clock: below this, the noise of two timings decides the result
_LOW, _HIGH = 0.3, 0.7
_LEAST_PLAUSIBLE, _MOST_PLAUSIBLE = -0.3, 1.5

Dependence = Literal["follows", "partly", "independent", "other_cause"]


@dataclass(frozen=True)
class Sensitivity:
    """The changes are fractions, from the first run to the second."""

    clock_change: float
    time_change: float
    value: float  # the share of the first run's time that goes as 1 / clock
    dependence: Dependence

    def describe(self, clock: str) -> str:
        """`clock` is "core" or "memory"."""
        meaning = {
            "follows": f"the task follows the {clock} clock",
            "partly": f"about {self.value:.0%} of the task's time follows the {clock} clock",
            "independent": f"the task hardly depends on the {clock} clock",
            "other_cause": f"the {clock} clock alone cannot do that, so something else differed between the runs",
        }[self.dependence]
        return (
            f"{clock} clock {self.clock_change:+.1%}, time {self.time_change:+.1%}: "
            f"sensitivity {self.value:z.2f}; {meaning}"
        )


def sensitivity(clocks: tuple[float, float], times: tuple[float, float]) -> Sensitivity:
    """Solves time = fixed + work / clock. Raises InputError, also for clocks that are too close to tell anything."""
    for name, pair in (("clocks", clocks), ("times", times)):
        if not all(math.isfinite(number) and 1e-30 < number < 1e30 for number in pair):
            raise InputError(f"the {name} must be positive numbers, not {pair[0]:g} and {pair[1]:g}")
    clock_change, time_change = clocks[1] / clocks[0] - 1, times[1] / times[0] - 1
    if not can_tell(clocks):
        raise InputError(
            f"clocks of {clocks[0]:g} and {clocks[1]:g} are within {SMALLEST_CHANGE:.0%} of each other, "
            "which tells nothing: change the clock by 5% or more"
        )
    value = time_change / (clocks[0] / clocks[1] - 1) + 0.0  # never -0.0
    dependence: Dependence = "independent" if value < _LOW else "partly" if value < _HIGH else "follows"
    if not _LEAST_PLAUSIBLE <= value <= _MOST_PLAUSIBLE:
        dependence = "other_cause"
    return Sensitivity(clock_change, time_change, value, dependence)


def can_tell(clocks: tuple[float, float]) -> bool:
    return abs(clocks[1] / clocks[0] - 1) >= SMALLEST_CHANGE
