"""An FFT that one work-group does on chip, as stages of butterflies in registers with exchanges between them.

Stage s transforms one mixed-radix digit of the index in place. The first stage takes the most significant digit of the
position and yields the least significant digit of the frequency, and the inverse mirrors that, so nothing is reordered.
Twiddles come before the butterflies in both directions, as "twists": see field.cl.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scops.fft.digits import Digits, Layout, evaluate, log2, place_values, size, without


@dataclass(frozen=True)
class Stage:
    digits: Digits  # what its butterflies transform; the layout's registers begin with these
    layout: Layout

    @property
    def batch_digits(self) -> Digits:
        """The register digits of the batch index, which tells one of a work-item's butterflies from another."""
        return self.layout.registers[len(self.digits) :]


@dataclass(frozen=True)
class Twist:
    """A work-item whose `digits` spell k has the twist exp(-2 pi i exponents[k] / order) in this stage."""

    stage: int
    digits: Digits
    exponents: NDArray[np.int64]
    order: int
    radix: int  # of the butterflies that take it


@dataclass(frozen=True)
class Transform:
    """`first_frequencies` gives, for each register of the first stage, the low digit of the frequency that it holds.

    The first stage's size may have an odd factor. That factor is split off by the prime-factor method, so it needs no
    twiddles and plays no part in the frequencies.
    """

    stages: tuple[Stage, ...]
    first_frequencies: tuple[int, ...]

    @property
    def radices(self) -> tuple[int, ...]:
        return (len(self.first_frequencies), *(size(stage.digits) for stage in self.stages[1:]))

    @property
    def team_size(self) -> int:
        return max(size(stage.layout.threads) for stage in self.stages)

    @property
    def points(self) -> tuple[int, ...]:
        """How many points a work-item holds in each stage."""
        return tuple(radix * size(stage.batch_digits) for radix, stage in zip(self.radices, self.stages, strict=True))

    def frequencies(self, digits: Digits, stages: int) -> NDArray[np.int64]:
        """The low part of the frequency that the first `stages` stages have produced, for each value of `digits`."""
        if not stages:
            return np.zeros(size(digits), np.int64)
        first = np.resize(self.first_frequencies, size(self.stages[0].digits))
        later = [digit for stage in self.stages[1:stages] for digit in stage.digits]
        low: NDArray[np.int64] = first[evaluate(digits, place_values(self.stages[0].digits))]
        return low + evaluate(digits, place_values(later, self.even_radices[0]))

    @cached_property
    def forward_twists(self) -> list[Twist]:
        twists, radices = [], self.even_radices
        for number, stage in enumerate(self.stages):
            threads, order = stage.layout.threads, math.prod(radices[: number + 1])
            # The last stage's twist is also the root of unity of its lowest frequency, which even a radix of 1 needs.
            twists.append(Twist(number, threads, self.frequencies(threads, number), order, max(2, radices[number])))
        return list(map(_compact, twists))

    @cached_property
    def inverse_twists(self) -> list[Twist]:
        twists, radices = [], self.even_radices
        for number, stage in enumerate(self.stages):
            threads, order = stage.layout.threads, math.prod(radices[number:])
            position = place_values(digit for later in self.stages[:number:-1] for digit in later.digits)
            twists.append(Twist(number, threads, evaluate(threads, position), order, radices[number]))
        return list(map(_compact, twists))

    @cached_property
    def last_twist_factors(self) -> tuple[Twist, Twist]:
        """The last forward twist as the first stage's share times the other stages'."""
        whole = self.forward_twists[-1]
        first = self.frequencies(whole.digits, 1)
        return _compact(replace(whole, exponents=first)), _compact(replace(whole, exponents=whole.exponents - first))

    @property
    def even_radices(self) -> tuple[int, ...]:
        return tuple(radix & -radix for radix in self.radices)


def split_into_stages(position: Digits, points: int, last_points: int) -> list[Digits]:
    """Cuts binary digits into stages of radix `points` from the top, until at most `last_points` remain."""
    stages = []
    while size(position) > last_points:
        stages.append(position[-log2(points) :])
        position = position[: -log2(points)]
    return [*stages, position]


def stage_of(stages: Sequence[Digits], number: int, lanes: Digits, batch_digits: Digits = ()) -> Stage:
    """Lays a stage out with `lanes` as the fastest digits of the work-item, and the first stage's as the slowest.

    Later exchanges then stay among neighbouring work-items.
    """
    registers = stages[number] + batch_digits
    others = [digit for digits in reversed(stages) for digit in digits]
    return Stage(stages[number], Layout(registers, without(lanes + without(others, lanes), registers)))


def _compact(twist: Twist) -> Twist:
    """Drops the digits that the exponents do not depend on."""
    table = twist.exponents.reshape([digit.size for digit in reversed(twist.digits)])
    needed = []
    for axis, digit in enumerate(reversed(twist.digits)):
        first = table.take([0], axis)
        if (table == first).all():
            table = first
        else:
            needed.append(digit)
    return replace(twist, digits=tuple(reversed(needed)), exponents=table.ravel())
