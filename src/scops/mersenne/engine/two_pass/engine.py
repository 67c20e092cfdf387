"""Runs a plan on a device."""

import struct
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from gmpy2 import mpz
from numpy.typing import DTypeLike

from scops.mersenne.engine.protocol import REGISTERS
from scops.mersenne.engine.two_pass.plan import SquaringPass, TwoPassPlan
from scops.mersenne.numbers import residues
from scops.runtime.device import Device
from scops.runtime.launch.arguments import LocalMemory
from scops.runtime.launch.batch import Batch
from scops.runtime.limits import Limits
from scops.runtime.marker import Marker
from scops.runtime.memory.array import Array
from scops.runtime.program import Program
from scops.runtime.tracing.kernel_usage import spilled_bytes

_BATCH_SIZES = (100, 10, 1)  # squarings
_BATCHES_AHEAD = 2  # enough to keep the device busy; with many more queued, drivers spin while they wait for room
_LEAST_SECONDS_PER_WORD = 5e-12  # a third of what an H100 takes
_SHORTEST_NAP_SECONDS = 3e-4
_PACK_GROUP = 64


def passes_of(plan: TwoPassPlan, exponent: int, limits: Limits, factoring: bool = False) -> list[SquaringPass]:
    """The row pass and the column pass."""
    builders = plan.arithmetic.row_pass, plan.arithmetic.column_pass
    passes = [build(plan, exponent, limits, factoring) for build in builders]
    return [_with_declared_group(one) for one in passes] if limits.declared_group_size else passes


def _with_declared_group(one: SquaringPass) -> SquaringPass:
    size = {"SCOPS_GROUP": one.team_size * one.teams}
    return replace(one, sources=tuple(replace(source, defines={**source.defines, **size}) for source in one.sources))


def device_bytes(plan: TwoPassPlan, exponent: int) -> int:
    """What the engine allocates, leaving out its small tables."""
    sizes = array_sizes(plan, exponent)
    return REGISTERS * sizes.register + sizes.spectrum + sizes.digits + sizes.carries + sizes.limbs * 5 // 4


def largest_array(plan: TwoPassPlan, exponent: int) -> int:
    return max(array_sizes(plan, exponent))


class ArraySizes(NamedTuple):
    """The bytes of each of an engine's arrays."""

    register: int
    spectrum: int
    digits: int
    carries: int
    limbs: int


def array_sizes(plan: TwoPassPlan, exponent: int) -> ArraySizes:
    return ArraySizes(
        register=plan.arithmetic.point_bytes * plan.stored_points,
        spectrum=plan.arithmetic.spectrum_point.itemsize * 2 * plan.pairs * plan.columns,
        digits=plan.arithmetic.digit_bytes * plan.words,
        carries=plan.arithmetic.carry_bytes(plan.words, exponent) * plan.words // 2 // plan.run,
        limbs=4 * (exponent // 32 // _PACK_GROUP + 2) * _PACK_GROUP,
    )


class _Steps(NamedTuple):
    """A batch of squarings."""

    register: int
    length: int
    careful: bool
    subtracts: bool = False


class _BuiltPass:
    """Every kernel of a pass ends its parameters with the pass's tables and its local memory."""

    def __init__(self, description: SquaringPass, programs: Iterable[Program], device: Device) -> None:
        self.kernels = {name: program[name] for program in programs for name in program}
        self._team_size, self._group_size = description.team_size, description.team_size * description.teams
        self._last = (*map(device.array, description.tables), LocalMemory(description.local_memory))

    def launch(self, name: str, teams: int, *arguments: object) -> None:
        self.kernels[name](*arguments, *self._last, global_size=teams * self._team_size, local_size=self._group_size)


class TwoPassEngine:
    """A register holds its residue between the two passes: weighted, and with its columns transformed."""

    def __init__(
        self, exponent: int, plan: TwoPassPlan, device: Device, limits: Limits, factoring: bool = False
    ) -> None:
        self.exponent, self.plan, self.api, self.device_name = exponent, str(plan), device.api, device.name
        self._plan, self._device = plan, device
        sizes = array_sizes(plan, exponent)

        def allocate(nbytes: int, dtype: DTypeLike) -> Array:
            return device.zeros(nbytes // np.dtype(dtype).itemsize, dtype)

        self._registers = [allocate(sizes.register, np.uint64) for _ in range(REGISTERS)]
        self._spectrum = allocate(sizes.spectrum, plan.arithmetic.spectrum_point)
        self._digits = allocate(sizes.digits, f"i{plan.arithmetic.digit_bytes}")
        self._carries = allocate(sizes.carries, f"i{plan.arithmetic.carry_bytes(plan.words, exponent)}")
        self._arrivals = device.zeros(plan.columns // plan.run, np.uint32)
        self._limbs = allocate(sizes.limbs, np.uint32)
        self._limb_carries = device.zeros(self._limbs.size, np.uint8)
        self._round_off, self._shift = (device.zeros(1, np.uint32) for _ in range(2))
        passes = passes_of(plan, exponent, limits, factoring)
        with ThreadPoolExecutor() as pool:  # compilers release the GIL
            builds = [
                [pool.submit(device.build, source, one.registers, True) for source in one.sources] for one in passes
            ]
        self._rows, self._columns = (
            _BuiltPass(one, [build.result() for build in built], device)
            for one, built in zip(passes, builds, strict=True)
        )
        self._batches: dict[_Steps, Batch] = {}
        self._in_flight: deque[tuple[Marker, int]] = deque()

    def load(self, register: int, value: mpz) -> None:
        self._limbs.set(residues.to_bytes(value, self._limbs.nbytes).view(np.uint32))
        self._columns.launch("load_columns", self._plan.runs * self._plan.run, self._limbs, self._registers[register])

    def read(self, register: int) -> mpz:
        return self.fetch(register)()

    def fetch(self, register: int) -> Callable[[], mpz]:
        tiles = self._plan.runs * self._plan.run
        self._columns.launch("unload_columns", tiles, self._digits, self._round_off, self._registers[register])
        pack = self._columns.kernels["pack_digits"]
        pack(self._digits, self._limbs, self._limb_carries, global_size=self._limbs.size, local_size=_PACK_GROUP)
        return partial(residues.from_limbs, self._limbs.get(), self._limb_carries.get(), self.exponent)

    def copy(self, target: int, source: int) -> None:
        self._registers[target].copy_from(self._registers[source])

    def multiply(self, target: int, factor: int) -> None:
        self._row_pass("transform_rows", self._registers[factor])
        self._row_pass("multiply_rows", self._registers[target])
        self._column_pass(self._registers[target], careful=True)

    def square(self, register: int, times: int, careful: bool = False) -> None:
        for count in batch_sizes(times):
            self._replay(_Steps(register, count, careful))

    def lucas_steps(self, register: int, times: int, shift: int) -> None:
        for count in batch_sizes(times):
            self._shift.fill(shift)
            self._replay(_Steps(register, count, careful=True, subtracts=True))
            shift = (shift << count) % self.exponent

    def spilled_bytes(self) -> int:
        """The most that a work-item of a plain squaring spills."""
        return max(map(spilled_bytes, (self._rows.kernels["square_rows"], self._columns.kernels["carry_columns"])))

    def round_off(self) -> float:
        high_half = int(self._round_off.get()[0])
        self._round_off.fill(0)
        distance: float = struct.unpack("<d", struct.pack("<II", 0, high_half))[0]
        return distance

    def _record(self, steps: _Steps) -> Batch:
        """The last squaring of the longest batch is always careful."""
        data = self._registers[steps.register]
        with self._device.record() as batch:
            for number in range(1, steps.length + 1):
                self._row_pass("square_rows", data)
                shift_factor = pow(2, number, self.exponent) if steps.subtracts else 0
                self._column_pass(data, steps.careful or number == _BATCH_SIZES[0], shift_factor)
        return batch

    def _row_pass(self, kernel: str, data: Array) -> None:
        self._rows.launch(kernel, self._plan.row_teams, data, self._spectrum)

    def _column_pass(self, data: Array, careful: bool, shift_factor: int = 0) -> None:
        runs, common = self._plan.runs, (self._carries, self._arrivals, data)
        if careful:
            self._columns.launch("carry_columns_carefully", runs, self._round_off, self._shift, shift_factor, *common)
        else:
            self._columns.launch("carry_columns", runs, *common)
        if not self._plan.hand_over:
            self._columns.launch("fix_up_carries", runs, *common)

    def _replay(self, steps: _Steps) -> None:
        if steps not in self._batches:
            self._batches[steps] = self._record(steps)
        self._batches[steps].run()
        self._pace(steps.length)

    def _pace(self, squarings: int) -> None:
        """Call it after queueing so many. It keeps the host a little ahead of the device."""
        self._in_flight.append((self._device.mark(timed=False), squarings))
        if len(self._in_flight) > _BATCHES_AHEAD:
            oldest, _ = self._in_flight.popleft()
            # Each wake-up costs host time. The batches behind this one keep the device busy through a whole nap.
            nap = _LEAST_SECONDS_PER_WORD * self._plan.words * sum(queued for _, queued in self._in_flight)
            while nap > _SHORTEST_NAP_SECONDS and not oldest.done():
                time.sleep(nap)
            oldest.wait()


def batch_sizes(times: int, sizes: Iterable[int] = _BATCH_SIZES) -> Iterator[int]:
    for count in sizes:
        yield from [count] * (times // count)
        times %= count
