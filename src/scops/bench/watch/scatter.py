"""How far the ratio of two sets of task times may be off. Tasks are few, so this is Welch's interval, on logarithms."""

import math
import statistics
from collections.abc import Sequence

_LEAST_SCATTER = 0.002  # times that were rounded may agree by chance
_MOST_DEGREES = 200


def ratio_noise(before: Sequence[float], after: Sequence[float]) -> float | None:
    """The 95% interval of the ratio of geometric means reaches a factor of 1 + this either way.

    A lone time is taken to scatter as the other set does. Two lone times give None.
    """
    several = [times for times in (before, after) if len(times) > 1]
    if not several:
        return None
    variances = [max(statistics.variance(map(math.log, times)), _LEAST_SCATTER**2) for times in several]
    parts = [variances[0] / len(before), variances[-1] / len(after)]
    if len(several) == 1:
        degrees: float = len(several[0]) - 1
    else:
        degrees = sum(parts) ** 2 / sum(part**2 / (len(times) - 1) for part, times in zip(parts, several, strict=True))
    return math.expm1(min(student_t(math.floor(degrees + 1e-9)) * math.sqrt(sum(parts)), 100))


def student_t(degrees: int) -> float:
    """The bound within which Student's t lies 95 times in 100."""
    degrees, low, high = min(degrees, _MOST_DEGREES), 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _chance_within(middle, degrees) < 0.95 else (low, middle)
    return math.sqrt(degrees) * math.tan(high)


def _chance_within(angle: float, degrees: int) -> float:
    """For t = sqrt(degrees) tan(angle), the angle's density goes as cos^(degrees - 1), which integrates by parts."""
    sine, cosine = math.sin(angle), math.cos(angle)
    part, whole = (angle, math.pi / 2) if degrees % 2 else (sine, 1.0)
    for power in range(3 - degrees % 2, degrees, 2):
        part, whole = (cosine ** (power - 1) * sine + (power - 1) * part) / power, whole * (power - 1) / power
    return part / whole
