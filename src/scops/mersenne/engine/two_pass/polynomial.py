"""The FP64 engine with the sums of products that P-1's polynomial stage 2 needs."""

import contextlib
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from scops.base.errors import OutOfMemory
from scops.compiler.source import Source
from scops.fft.code import kernel_files
from scops.mersenne.engine.two_pass.engine import array_sizes, passes_of
from scops.mersenne.engine.two_pass.factoring import TwoPassFactoringEngine, factoring_bytes
from scops.mersenne.engine.two_pass.fp64 import FP64
from scops.mersenne.engine.two_pass.plan import TwoPassPlan
from scops.runtime.device import Device
from scops.runtime.launch.arguments import LocalMemory
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array

OUTPUTS = 7  # sums of a work-item. An odd number spreads a group's reads over the banks of local memory
MOST_SUMS = 16 * OUTPUTS  # of one correlation
_BANKS = 4
_GROUP, _REGISTERS = 256, 128
_ALIGNED_POINTS = 256  # OpenCL lets a kernel take a part of an array only at such an offset
_POINT_BYTES = FP64.point_bytes
_DRIVER_LOCAL_BYTES = 1024  # that each group takes beside its own
# The error of a sum of radius h has at most h (a + b h) times the variance of a square's: b is for its own additions.
_VARIANCE_A, _VARIANCE_B = 1.3, 0.0065
# For each word of a sum on an H200: a tap, were FP64 as fast as FP32, and the transfer of an operand.
_TAP_PICOSECONDS, _TRANSFER_PICOSECONDS = 0.08, 3.3


def polynomial_bytes(plan: TwoPassPlan, exponent: int) -> int:
    """What the engine allocates with its first slot, leaving out its small tables."""
    return factoring_bytes(plan, exponent) + array_sizes(plan, exponent).register


def most_radius(exponent: int, words: int, limits: Limits) -> int:
    """The largest radius of a correlation that a length carries safely, and that fits local memory."""
    variance = 16 ** (FP64.bits_per_word(words) - exponent / words)  # half a bit in each word doubles the error
    safe = (math.sqrt(_VARIANCE_A**2 + 4 * _VARIANCE_B * variance) - _VARIANCE_A) / (2 * _VARIANCE_B)
    return int(min(safe, (limits.local_memory / _POINT_BYTES / 2 - _staged_rows(0, MOST_SUMS)) / 3))


def correlation_cost(words: int, radius: int, count: int, limits: Limits) -> float:
    """For each of `count` sums, in the unit of `Arithmetic.cost`."""
    transfers = (3 * radius + 2 * count) / count
    return words * (_TAP_PICOSECONDS * radius / limits.fp64_rate + _TRANSFER_PICOSECONDS * transfers)


def polynomial_sources(plan: TwoPassPlan, exponent: int, limits: Limits) -> list[tuple[Source, int | None]]:
    """The programs that this engine adds, each with its cap on registers."""
    rows, files = passes_of(plan, exponent, limits)[0], kernel_files("scops.mersenne.engine.two_pass")
    registers = _REGISTERS if limits.registers else None
    return [
        (replace(rows.sources[0], text=files["polynomial_rows.cl"], name="polynomial_rows.cl"), rows.registers),
        (Source(files["correlation.cl"], "correlation.cl", defines={"OUTPUTS": OUTPUTS}), registers),
    ]


def _staged_rows(radius: int, count: int) -> int:
    return 3 * radius + 1 + count + OUTPUTS


class TwoPassPolynomialEngine(TwoPassFactoringEngine):
    """All slots but the first lie in a few large arrays, so that one kernel can reach them all."""

    def __init__(self, exponent: int, plan: TwoPassPlan, device: Device, limits: Limits) -> None:
        (rows, row_registers), correlation = polynomial_sources(plan, exponent, limits)
        with ThreadPoolExecutor() as pool:
            builds = pool.submit(device.build, rows, row_registers, True), pool.submit(device.build, *correlation)
            super().__init__(exponent, plan, device, limits)
        row_program, self._correlate = builds[0].result(), builds[1].result()["correlate"]
        self._rows.kernels |= {name: row_program[name] for name in row_program}
        self._limits = limits
        self._registers.append(device.zeros(self._registers[0].size, np.uint64))
        self._no_bits = device.zeros(1, np.uint64)
        self._banks: list[Array] = []
        self._places: list[int] = []  # of the slots from 1 on, as correlation.cl spells them

    def reserve(self, slots: int) -> int:
        super().reserve(1)
        self._banks, self._places, points = [], [], self._spectrum.size
        stride = points + -points % _ALIGNED_POINTS
        each = min(-(-(slots - 1) // _BANKS), self._limits.largest_array // (_POINT_BYTES * stride))
        with contextlib.suppress(OutOfMemory):
            while len(self._banks) < _BANKS and (count := min(each, slots - len(self._slots))):
                bank = self._device.empty(count * stride, self._plan.arithmetic.spectrum_point)
                starts = range(0, bank.size, stride)
                self._slots += [bank[start : start + points] for start in starts]
                self._places += [_BANKS * start + len(self._banks) for start in starts]
                self._banks.append(bank)
        return len(self._slots)

    def store_term_and_multiply(self, slot: int, register: int, factor_slot: int) -> None:
        self._product("store_term_and_multiply_rows", register, factor_slot, slot)

    def store_and_load_sum(self, slot: int, register: int, sum_slot: int) -> None:
        self._product("store_and_load_sum_rows", register, sum_slot, slot)

    def correlate(self, sums: Sequence[int], taps: Sequence[int], terms: Sequence[int]) -> None:
        radius, count = len(taps) - 1, len(sums)
        places = self._device.array(np.array([self._places[slot - 1] for slot in (*taps, *terms, *sums)], np.uint64))
        blocks, rows = -(-count // OUTPUTS), _staged_rows(radius, count)
        # Two groups share a compute unit, so that one can load while the other adds up.
        room = min(self._limits.local_memory, self._limits.unit_local_memory // 2 - _DRIVER_LOCAL_BYTES)
        group = min(_GROUP, self._limits.group_size)
        most_lanes = max(1, min(group // blocks, room // (_POINT_BYTES * rows)))
        lanes = math.gcd(1 << most_lanes.bit_length() - 1, self._spectrum.size)
        parts = blocks * max(1, min(group // (lanes * blocks), rows // (OUTPUTS * blocks)))
        banks = (self._banks * _BANKS)[:_BANKS]
        arguments = places, radius, count, lanes, LocalMemory(lanes * rows * _POINT_BYTES)
        self._correlate(*banks, *arguments, global_size=self._spectrum.size * parts, local_size=lanes * parts)

    def _carry_product(self, kernel: str, data: Array) -> None:
        if kernel == "store_and_load_sum_rows":  # whose carries may not fit 32 bits
            self._scaling_column_pass(data, True, self._no_bits, 0)
        else:
            super()._carry_product(kernel, data)
