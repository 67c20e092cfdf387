"""Which residues a proof is built from. Those of a lower power are among those of a higher one."""

import math

LARGEST_POWER = 13


def spans(exponent: int, power: int) -> list[int]:
    """S_0 = p, and each of the next `power` is half the last, rounded up."""
    return [-(-exponent >> level) for level in range(power + 1)]


def levels(exponent: int, power: int) -> list[list[int]]:
    """The iterations whose residues make each middle, in the order in which they are used."""
    found, offsets = [], [0]
    for span in spans(exponent, power)[1:]:
        found.append([offset + span for offset in offsets])
        offsets = [start for offset in offsets for start in (offset, offset + span)]
    return found


def points(exponent: int, power: int) -> set[int]:
    return {point for level in levels(exponent, power) for point in level}


def chosen_power(requested: int | None, exponent: int) -> int:
    """The requested power, or else GIMPS's: 10 from 60 to 240 million, and one more for each factor of four."""
    usual = 10 + math.floor(math.log2(max(exponent, 1) / 60e6) / 2)
    return max(1, min(LARGEST_POWER, usual)) if requested is None else requested


def highest_power(exponent: int) -> int:
    """The highest usable power. Where spans are short, their rounding can carry a point past the test's end."""
    return max(power for power in range(LARGEST_POWER + 1) if sum(spans(exponent, power)[1:]) < exponent)
