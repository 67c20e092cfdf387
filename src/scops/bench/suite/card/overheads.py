"""What a launch and an allocation cost, beside the work itself."""

import time

import numpy as np

from scops.bench.suite.builtin import Builtin
from scops.bench.suite.card.patterns import PRIME, Patterns, noise, source
from scops.bench.suite.card.sizes import MIB, in_mib
from scops.runtime.device import Device
from scops.runtime.memory.allocator import empty_pools
from scops.runtime.memory.array import Array

SOURCE = source("count.cl")
_MICROSECOND = 1e-6
_REPEATS = 100  # in a step, so that the cost of calling it is lost
_ARRAY_BYTES = 16 * MIB


class _Overhead(Builtin):
    group, unit, work = "overheads", "µs", _MICROSECOND
    is_time = is_host_bound = True


class _Counted(_Overhead):
    def setup(self, device: Device) -> None:
        self._device, self._kernel = device, device.build(SOURCE)["count"]
        self._counter, self._launches = device.zeros(1, np.uint32), 0

    def check(self) -> bool:
        return int(self._counter.get()[0]) == self._launches % 2**32


class DirectLaunch(_Counted):
    """One of many launches of a tiny kernel from Python, with no wait between them."""

    name, work = "launch", _REPEATS * _MICROSECOND

    def step(self) -> None:
        self._launch_all()
        self._launches += _REPEATS

    def _launch_all(self) -> None:
        kernel, counter = self._kernel, self._counter
        for _ in range(_REPEATS):
            kernel(counter, global_size=1)


class BatchedLaunch(DirectLaunch):
    """One launch of a tiny kernel in a recorded batch: a graph on CUDA and HIP, bound arguments on OpenCL."""

    name = "launch-batched"

    def setup(self, device: Device) -> None:
        super().setup(device)
        with device.record() as self._batch:
            self._launch_all()

    def step(self) -> None:
        self._batch.run()
        self._launches += _REPEATS


class FirstLaunch(_Counted):
    """From the first call of a newly loaded kernel until its end is seen. Compiling and loading are left out."""

    name, times_itself = "first-launch", True

    def step(self) -> float:
        timing = self._device.build(SOURCE)["count"].time(self._counter, global_size=1, seconds=0)
        self._launches += timing.launches
        return timing.first


class _Allocation(_Overhead):
    """A new array must hold its data, and so must one that has lived through all the steps."""

    times_itself, arguments = True, in_mib(_ARRAY_BYTES)

    def setup(self, device: Device) -> None:
        self._device, self._patterns = device, Patterns(device)
        self._old, self._new = noise((2, PRIME * 1024), np.uint32)
        self._bystander = self._patterns.repeat(self._old, _ARRAY_BYTES)
        device.wait()

    def check(self) -> bool:
        newcomer = self._patterns.repeat(self._new, _ARRAY_BYTES)
        return self._patterns.repeats(newcomer, self._new) and self._patterns.repeats(self._bystander, self._old)

    def _allocate(self) -> Array:
        return self._device.empty(_ARRAY_BYTES, np.uint8)


class Allocate(_Allocation):
    """Getting an array from the driver, until its memory is there. scops's pool is emptied first, and serves none."""

    name = "allocate"

    def step(self) -> float:
        self._device.trim()
        start = time.perf_counter()
        _array = self._allocate()  # released once the clock has been read
        return time.perf_counter() - start


class Release(_Allocation):
    """Giving an array back to the driver, on an idle device. scops's pool does not keep it."""

    name = "release"

    def step(self) -> float:
        self._device.trim()
        array = self._allocate()
        start = time.perf_counter()
        del array
        empty_pools()
        return time.perf_counter() - start


class PooledAllocate(_Allocation):
    """Getting an array and dropping it again, both served by scops's pool. The driver is never called."""

    name, work = "allocate-pooled", _REPEATS * _MICROSECOND

    def step(self) -> float:
        self._allocate()  # the pool may have expired since the last step
        start = time.perf_counter()
        for _ in range(_REPEATS):
            self._allocate()
        return time.perf_counter() - start
