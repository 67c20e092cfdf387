"""The most arithmetic that the card can do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scops.bench.suite.builtin import Builtin, Unavailable
from scops.bench.suite.card import chains
from scops.bench.suite.card.patterns import Patterns, noise, source
from scops.bench.suite.card.sizes import Sizes
from scops.compiler.source import Source
from scops.runtime.device import Device

_PERIOD = 251
_FLOPS_A_STEP = 4  # of one chain


class _Peak(Builtin):
    group = "card"
    unit = "GFLOP/s"
    dtype: type[Any]
    pairs, unroll = 8, 32  # 512 instructions in the loop
    items_a_unit = 12288  # whole waves, whether a unit holds 1,024 work-items, 1,536 or 2,048
    share = 1.0  # of an FP32 launch's operations, so that this launch takes no longer

    def source(self, has_fp64: bool) -> Source:
        return source("peaks.cl", CHAINS=self.pairs, UNROLL=self.unroll, PERIOD=_PERIOD, HAS_FP64=int(has_fp64))

    def setup(self, device: Device) -> None:
        sizes = Sizes.of(device, self.quick)
        self._items = sizes.limits.compute_units * self.items_a_unit // (8 if sizes.limits.is_cpu else 1)
        a_round = self._items * self.pairs * self.unroll * _FLOPS_A_STEP
        self._rounds = max(1, int(sizes.flops * self.share) // a_round)
        self._steps, self._group = self._rounds * self.unroll, sizes.group
        self.work, self.most_plausible = a_round * self._rounds / 1e9, sizes.most_gflops
        a_unit = self._items // sizes.limits.compute_units
        self.arguments = f"{a_unit} work-items a compute unit, {self.pairs} chains of {2 * self._steps} operations"
        self._patterns = Patterns(device)
        self._kernel = device.build(self.source(device.limits.fp64_rate > 0))[f"peak_{self.name}".replace("-", "_")]
        starts = self._starts(self.dtype)
        self._sums = device.zeros(self._items, self.dtype)
        self._arguments: list[object] = [device.array(starts), self._sums, self._rounds]
        self._prepare(device, starts)

    def step(self) -> None:
        self._kernel(*self._arguments, global_size=self._items, local_size=self._group)

    def check(self) -> bool:
        return self._patterns.repeats(self._sums, self._expected, self._tolerance)

    def _starts(self, dtype: type[Any]) -> NDArray[Any]:
        return noise((2, self.pairs, _PERIOD), dtype)

    def _prepare(self, device: Device, starts: NDArray[Any]) -> None:
        self._arguments.append(chains.SHEAR)
        self._expected: NDArray[Any] = chains.rotated(starts, self._steps).sum((0, 1))
        self._tolerance = chains.rotation_tolerance(self._steps, self.dtype)


class Fp32Peak(_Peak):
    """Single-precision multiply-adds in registers, counted as two operations each."""

    name, dtype = "fp32", np.float32

    def setup(self, device: Device) -> None:
        super().setup(device)
        self.flops, self.nbytes = self.work * 1e9, self._sums.nbytes


class Fp64Peak(_Peak):
    """Double-precision multiply-adds in registers, counted as two operations each."""

    name, dtype = "fp64", np.float64

    def setup(self, device: Device) -> None:
        if not device.limits.fp64_rate:
            raise Unavailable(f"{device} has no double precision")
        self.share = min(max(Sizes.of(device, self.quick).limits.fp64_rate, 1 / 64), 1 / 2)
        super().setup(device)


class Int32Peak(_Peak):
    """32-bit integer multiply-adds in registers, counted as two operations each."""

    name, dtype, unit = "int32", np.uint32, "GIOP/s"
    share = 1 / 2

    def _prepare(self, device: Device, starts: NDArray[Any]) -> None:
        self._expected, self._tolerance = chains.squared(starts, self._steps).sum((0, 1), np.uint32), 0


class Fp32AndInt32Peak(_Peak):
    """FP32 with an integer add or xor beside each multiply-add: as fp32 if they overlap, half if they take turns."""

    name, dtype = "fp32-int32", np.float32
    share = 1 / 2

    def check(self) -> bool:
        return super().check() and self._patterns.repeats(self._whole_sums, self._whole_expected)

    def _prepare(self, device: Device, starts: NDArray[Any]) -> None:
        super()._prepare(device, starts)
        whole_starts, self._whole_sums = self._starts(np.uint32), device.zeros(self._items, np.uint32)
        self._arguments += [device.array(whole_starts), self._whole_sums]
        self._whole_expected = chains.stirred(whole_starts, self._steps).sum((0, 1), np.uint32)
