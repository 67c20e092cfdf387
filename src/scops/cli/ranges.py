"""The `LO:HI` of the searches' options."""

import contextlib
import math

from scops.base.errors import InputError


def parse_range(text: str, option: str) -> tuple[float, float]:
    """One number, or two in either order. As pasted from a paper or a .par file, with a true minus or a D exponent."""
    ends = text.lower().replace("\N{MINUS SIGN}", "-").replace("d", "e").split(":")
    with contextlib.suppress(ValueError):
        numbers = [float(end) for end in ends]
        if len(numbers) <= 2 and all(map(math.isfinite, numbers)):
            return min(numbers), max(numbers)
    raise InputError(f"{option} must be a number or LO:HI, not {text.strip()[:80]!r}")
