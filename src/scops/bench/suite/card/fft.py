"""A batch of single-precision FFTs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scops.bench.suite.builtin import Builtin
from scops.bench.suite.card.patterns import PRIME, Patterns, noise, source
from scops.bench.suite.card.sizes import Sizes
from scops.compiler.source import Source
from scops.fft.digits import bits, log2
from scops.fft.fields import FP32
from scops.fft.generator import generate
from scops.fft.local_layout import LocalLayout, Staging
from scops.fft.transform import Transform, split_into_stages, stage_of
from scops.runtime.device import Device


class Fft(Builtin):
    """Batched 512-point FFTs of complex floats, counted as 5 N log2 N operations each. Memory bounds them."""

    name, group, unit = "fft", "card", "GFLOP/s"
    length, radix = 512, 8  # the first is a power of the second

    def generated(self, subgroup_width: int) -> tuple[Source, NDArray[Any]]:
        """The generated source, and its twiddles."""
        digits = split_into_stages(bits("n", self.length), self.radix, self.radix)
        last, low_frequency = len(digits) - 1, tuple(digit for stage in digits[:-1] for digit in stage)
        stages = (*(stage_of(digits, number, ()) for number in range(last)), stage_of(digits, last, low_frequency))
        local = LocalLayout(FP32, Transform(stages, tuple(range(self.radix))), Staging(), digits[0][0], last)
        code = generate(local, self.length, subgroup_width)
        return source("fft.cl", code.headers), code.twiddles

    def setup(self, device: Device) -> None:
        sizes = Sizes.of(device, self.quick)
        nbytes = sizes.array // (4 if sizes.limits.is_cpu else 1)  # there, arithmetic bounds it
        if sizes.limits.is_cpu:
            self.tests = "Batched 512-point FFTs of complex floats, counted as 5 N log2 N operations each."
        code, twiddles = self.generated(device.limits.subgroup_width)
        self._patterns, self._kernel = Patterns(device), device.build(code)["transform"]
        parts = noise((PRIME, 2 * self.length), np.float32)
        self._expected = np.fft.fft(parts.astype(float).view(complex)).view(float)
        self._in, self._twiddles = self._patterns.repeat(parts, nbytes), device.array(twiddles)
        self._out = device.zeros(self._in.shape, np.float32)
        points = nbytes // FP32.point_bytes
        self._items, self._group = points // self.radix, self.length // self.radix
        self.flops, self.nbytes = 5 * points * log2(self.length), 2 * nbytes
        self.work, self.most_plausible = self.flops / 1e9, sizes.most_gflops
        self.arguments = f"{points // self.length} transforms of {self.length} points"

    def step(self) -> None:
        self._kernel(self._in, self._out, self._twiddles, global_size=self._items, local_size=self._group)

    def check(self) -> bool:
        tolerance = 2 * log2(self.length) * math.sqrt(self.length) * float(np.finfo(np.float32).eps)
        return self._patterns.repeats(self._out, self._expected, tolerance)
