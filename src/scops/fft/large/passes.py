"""Which binary digits of the index each pass transforms, and who holds each point meanwhile.

A digit keeps its name when it is transformed. It has one weight in the input, one in the output, and one in the array
between the passes. There the lowest digits are the first pass's columns and then the last pass's, so that both move
runs as long as the product of their widths, and a middle pass works in place.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scops.fft.code import enum, function, kernel_files
from scops.fft.digits import (
    Digit,
    Digits,
    Layout,
    Weights,
    bits,
    evaluate,
    expression,
    log2,
    place_values,
    size,
    without,
)
from scops.fft.exchange_buffer import Packing
from scops.fft.fields import FP32
from scops.fft.generator import generate
from scops.fft.large.plan import FftPlan
from scops.fft.local_layout import LocalLayout, Staging
from scops.fft.transform import Stage, Transform

_NO_ROUNDS = Digit("none", 1)


@dataclass(frozen=True)
class FftPass:
    plan: FftPlan
    number: int

    @property
    def is_first(self) -> bool:
        return self.number == 0

    @property
    def is_last(self) -> bool:
        return self.number == len(self.plan.factors) - 1

    @property
    def kernel(self) -> str:
        """The kernel's name, by which `scops explain` tells the passes apart."""
        return f"fft_pass_{self.number + 1}"

    @property
    def local_bytes(self) -> int:
        return self._local.buffer * FP32.point_bytes

    def headers(self, subgroup_width: int) -> dict[str, str]:
        """All that `#include "pass.cl"` needs, but for the caller's load and store."""
        layouts = self._local.exchange_buffer.layouts
        lines = [
            # A transform's points and groups, whether this pass takes the tiles backwards, and whether it is pass 1.
            enum(LENGTH=self.plan.length, GROUPS=self.plan.groups, BACKWARDS=self.number % 2, IS_FIRST=self.is_first),
            # A point's index is a sum, for its work-item and group and for its register.
            *self._offsets("input", layouts[0], self._source),
            *self._offsets("output", layouts[-1], self._target),
            # The twist of work-item t of group g in stage s, in units of 2^-32 turns.
            function("uint twist_phase(int s, uint t, uint g)", self._twist_phases()),
        ]
        generated = generate(self._local, self.plan.length, subgroup_width)
        return generated.headers | kernel_files("scops.fft.large") | {"pass.h": "\n".join(lines)}

    def holders(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Who loads these points of the first pass: j + points * (work-item + group size * tile), as in pass.cl."""
        layout, half = self._local.exchange_buffer.layouts[0], len(self._position) // 2
        weights = place_values(layout.registers + layout.threads + self._groups)
        low, high = (evaluate(digits, weights) for digits in (self._position[:half], self._position[half:]))
        return np.asarray(low[indices % low.size] + high[indices >> half])

    @cached_property
    def _position(self) -> Digits:
        return bits("n", self.plan.length)

    @cached_property
    def _all_stages(self) -> list[list[Digits]]:
        """The stages of each pass, from the top digit down. A short one comes first, to share one twist."""
        left, passes, full = self._position, [], log2(self.plan.points)
        for factor in self.plan.factors:
            whole, rest = divmod(log2(factor) - 1, full)
            stages = []
            for width in (rest + 1, *[full] * whole):
                stages.append(left[-width:])
                left = left[:-width]
            passes.append(stages)
        return passes

    @cached_property
    def _frequency(self) -> Digits:
        return tuple(digit for stages in self._all_stages for stage in stages for digit in stage)

    @cached_property
    def _between(self) -> Digits:
        first, last = (log2(self.plan.tile // self.plan.factors[end]) for end in (0, -1))
        return tuple(dict.fromkeys(self._position[:first] + self._frequency[:last] + self._position))

    @property
    def _source(self) -> Weights:
        return place_values(self._position if self.is_first else self._between)

    @property
    def _target(self) -> Weights:
        return place_values(self._frequency if self.is_last else self._between)

    @cached_property
    def _others(self) -> Digits:
        """The digits that this pass leaves alone, in the order of the array whose runs are the shorter."""
        own = list(itertools.chain(*self._all_stages[self.number]))
        return without(self._target if self.is_last else self._source, own)

    @property
    def _columns(self) -> Digits:
        return self._others[: log2(self.plan.tile // self.plan.factors[self.number])]

    @property
    def _groups(self) -> Digits:
        return without(self._others, self._columns)

    @cached_property
    def _local(self) -> LocalLayout:
        """Neighbouring work-items hold neighbours in the source at first, and in the target at last."""
        digits = self._all_stages[self.number]
        own = tuple(digit for stage in reversed(digits) for digit in stage)
        stages = []
        for number, stage in enumerate(digits):
            registers = stage + (() if number else own[-log2(self.plan.points) : -len(stage)])
            weights = self._target if number == len(digits) - 1 else self._source
            threads = sorted(without(own + self._columns, registers), key=weights.__getitem__)
            stages.append(Stage(stage, Layout(registers, tuple(threads))))
        transform = Transform(tuple(stages), tuple(range(size(digits[0]))))
        staging = Staging(Packing.QUARTERED if self.plan.split else Packing.SPLIT)
        return LocalLayout(FP32, transform, staging, _NO_ROUNDS, len(stages) - 1)

    def _offsets(self, name: str, layout: Layout, weights: Weights) -> list[str]:
        return [
            function(f"uint {name}_of_item(uint t, uint g)", self._sum(layout, weights)),
            function(f"uint {name}_of_register(uint j)", expression("j", layout.registers, weights)),
        ]

    def _twist_phases(self) -> str:
        """A stage's twist is the root of unity of the frequency so far, among those there are after the stage."""
        choices = []
        for number, stage in enumerate(self._all_stages[self.number]):
            done = self._frequency[: self._frequency.index(stage[0])]
            frequency = self._sum(self._local.exchange_buffer.layouts[number], place_values(done))
            choices.append(f"s == {number} ? (uint)({frequency}) << {32 - len(done) - len(stage)} : ")
        return f"{''.join(choices)}0"

    def _sum(self, layout: Layout, weights: Weights) -> str:
        return f"{expression('t', layout.threads, weights)} + {expression('g', self._groups, weights)}"
