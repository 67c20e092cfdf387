"""Indices written as mixed-radix digits.

Every address in an FFT, whether in local memory, in the twiddles or in the array, is a weighted sum of digits. The
same weights give the kernel its index expression and the host its tables, so the two cannot disagree.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Digit:
    name: str
    size: int = 2


Digits = tuple[Digit, ...]  # least significant first
Weights = Mapping[Digit, int]  # an absent digit weighs nothing


def log2(power_of_two: int) -> int:
    return power_of_two.bit_length() - 1


def odd_part(number: int) -> int:
    """What is left of `number` without its factors of two."""
    return number // (number & -number)


def bits(name: str, count: int) -> Digits:
    """The binary digits of an index below `count`, a power of two."""
    return tuple(Digit(f"{name}{place}") for place in range(log2(count)))


def size(digits: Iterable[Digit]) -> int:
    return math.prod(digit.size for digit in digits)


def without(digits: Iterable[Digit], unwanted: Sequence[Digit]) -> Digits:
    return tuple(digit for digit in digits if digit not in unwanted)


def place_values(digits: Iterable[Digit], unit: int = 1) -> dict[Digit, int]:
    """The weights that make `digits` count 0, unit, 2 unit, ..."""
    weights = {}
    for digit in digits:
        weights[digit] = unit
        unit *= digit.size
    return weights


def evaluate(digits: Iterable[Digit], weights: Weights) -> NDArray[np.int64]:
    """The weighted sum, for every value of the index that `digits` spell."""
    sums = np.zeros(1, np.int64)
    for digit in digits:
        sums = (np.arange(digit.size)[:, None] * weights.get(digit, 0) + sums).ravel()
    return sums


def expression(index: str, digits: Digits, weights: Weights) -> str:
    """The same sum in C, for an unsigned variable named `index`."""
    fields: list[tuple[int, int, int]] = []  # place, size and weight; neighbours that count on are one field
    for digit, place in place_values(digits).items():
        weight = weights.get(digit, 0)
        if not weight or digit.size == 1:
            continue
        if fields:
            last_place, last_size, last_weight = fields[-1]
            if (last_place * last_size, last_weight * last_size) == (place, weight):
                fields[-1] = (last_place, last_size * digit.size, last_weight)
                continue
        fields.append((place, digit.size, weight))
    terms = (
        index + (f" / {place}" if place > 1 else "") + f" % {count}" + (f" * {weight}" if weight > 1 else "")
        for place, count, weight in fields
    )
    return " + ".join(terms) or "0"


@dataclass(frozen=True)
class Layout:
    """Who holds each point: some digits of its index number the register, and the others the work-item."""

    registers: Digits
    threads: Digits
