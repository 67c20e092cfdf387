"""Runs a workload's kernel with a contention load on one unit at a time, in its true place in the step."""

import statistics
import struct
import time
from collections.abc import Callable, Sequence

import numpy as np

from scops.base.errors import InputError
from scops.bench.explain.findings import UNITS, ContentionTrial
from scops.bench.explain.instrument import INSTRUMENTED, instrument
from scops.runtime.device import Device
from scops.runtime.program import Kernel
from scops.runtime.tracing.checked_call import CheckedCall
from scops.runtime.tracing.kernel_usage import usage_of
from scops.runtime.tracing.timer import timer_of
from scops.runtime.tracing.tracer import Tracer

LONGEST_KERNEL_SECONDS = 0.035  # beyond which enough load would take a launch past the watchdog's limit
_LONGEST_LAUNCH_SECONDS = 0.08
_LOAD_FACTOR = 3  # the load's time over the kernel's: enough to fill its unit all the while
_FIRST_TURNS, _MOST_TURNS, _MOST_GROWTH, _MOST_TRIES = 1 / 256, 1 << 30, 8, 16
_NEAR_ENOUGH = 1.25
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 3
_FREE_REGISTERS, _REGISTER_STEP, _MOST_REGISTERS = 32, 8, 255
_CACHES_IN_BUFFER, _SMALLEST_BUFFER, _LARGEST_BUFFER = 16, 64 << 20, 512 << 20


def rebuild(device: Device, call: CheckedCall) -> Kernel:
    """The instrumented kernel, with no more registers than before, so that as many groups run at once."""
    source, cap, overlapping = call.recipe
    if device.limits.registers and (used := usage_of(call).registers):
        cap = min(max(_FREE_REGISTERS, used + -used % _REGISTER_STEP), _MOST_REGISTERS)
    return device.build(instrument(source, call.kernel.name), cap, overlapping)[INSTRUMENTED]


class ContentionLoad:
    """The contention experiment on one kernel. `sample` stands for its `launches` launches in a run of steps."""

    def __init__(self, device: Device, sample: Sequence[CheckedCall], launches: int) -> None:
        self._device, self._sample, self._scale = device, sample, launches / len(sample)
        self._original, self._instrumented = sample[0].kernel, rebuild(device, sample[0])
        limits = device.limits
        wanted = min(max(_CACHES_IN_BUFFER * limits.cache, _SMALLEST_BUFFER), _LARGEST_BUFFER, limits.memory // 16)
        length = 1 << (wanted // 16).bit_length() - 1
        self._buffer = device.zeros((length, 4), np.uint32)
        self._shape = struct.pack("<4I", length - 1, -(-(1 << 31) // limits.compute_units), 0, 0)
        self.units = [unit for unit in UNITS if unit != "fp64" or limits.fp64_rate]
        for call in sample:
            entry = self.loaded(call, UNITS[0], 0).launch.entry
            if np.prod(call.launch.local_size) > entry.group_size:
                raise InputError("with extra work it needs more registers than its groups can have")

    def loaded(self, call: CheckedCall, unit: str, turns: float, alone: bool = False) -> CheckedCall:
        """The call with `turns` of load in the average group, if it is one of this kernel."""
        if call.kernel is not self._original:
            return call
        plan = struct.pack("<4I", UNITS.index(unit), int(turns), int(turns % 1 * 2**32), alone)
        return call.redirected(self._instrumented, self._buffer, plan, self._shape)

    def alone(self, unit: str, turns: float) -> float:
        """The seconds of the load in a run of steps, in the same groups and registers but without the kernel."""
        timer = timer_of(self._device)
        work = [timer.direct(self.loaded(call, unit, turns, alone=True)) for call in self._sample]
        return timer.time(work) * self._scale

    def turns_for(self, unit: str, seconds: float) -> float:
        """The turns that take `seconds`. The search starts low, since devices differ a thousandfold."""
        turns = _FIRST_TURNS
        for _ in range(_MOST_TRIES):
            if (taken := self.alone(unit, turns)) > seconds / 2:  # perhaps only because another program cut in
                taken = min(taken, self.alone(unit, turns))
            growth = seconds / max(taken, seconds / _MOST_GROWTH)
            turns = min(turns * growth, _MOST_TURNS)
            if growth < _NEAR_ENOUGH:
                break
        return turns

    def measure(
        self, step: Callable[[], object], steps: int, seconds: float, longest: float, budget: float
    ) -> tuple[dict[str, ContentionTrial], float]:
        """The trials, and what instrumenting alone adds, for a run in which the kernel takes `seconds`.

        `longest` is the time of its longest launch. The units take turns, so that a drift reaches all alike.
        """
        deadline = time.perf_counter() + budget
        factor = min(_LOAD_FACTOR, _LONGEST_LAUNCH_SECONDS / longest - 1)
        turns = {unit: self.turns_for(unit, factor * seconds) for unit in self.units}
        plain, unloaded = Tracer(self._device), self._tracer(UNITS[0], 0)
        tracers = {unit: self._tracer(unit, turns[unit]) for unit in self.units}
        unloaded.follow(step, steps)  # a driver may put off work until a kernel's first launch
        overheads: list[float] = []
        alone: dict[str, list[float]] = {unit: [] for unit in self.units}
        added: dict[str, list[float]] = {unit: [] for unit in self.units}
        while len(overheads) < _FEWEST_ROUNDS or (len(overheads) < _MOST_ROUNDS and time.perf_counter() < deadline):
            base = unloaded.follow(step, steps).kernels
            overheads.append(base - plain.follow(step, steps).kernels)
            for unit, tracer in tracers.items():
                alone[unit].append(self.alone(unit, turns[unit]))
                added[unit].append(tracer.follow(step, steps).kernels - base)
        middle = statistics.median
        trials = {
            unit: ContentionTrial(middle(alone[unit]) / steps, middle(added[unit]) / steps) for unit in self.units
        }
        return trials, middle(overheads) / steps

    def _tracer(self, unit: str, turns: float) -> Tracer:
        return Tracer(self._device, lambda call: self.loaded(call, unit, turns))
