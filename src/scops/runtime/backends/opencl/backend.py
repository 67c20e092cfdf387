"""Runs work on one OpenCL device."""

import copy
import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyopencl as cl

from scops.compiler.source import Source
from scops.runtime.backends.host_clock import HostEvent
from scops.runtime.backends.opencl.build import Builder
from scops.runtime.backends.opencl.calls import attempt, failure
from scops.runtime.backends.opencl.clock import ClockQueue
from scops.runtime.backends.opencl.description import limits_of, ptx_capability
from scops.runtime.backends.opencl.images import OpenCLImages
from scops.runtime.backends.opencl.launch import KernelCall
from scops.runtime.backends.protocol import Bytes, Launch, Module, Resource

_LONGEST_FILL = 1 << 30  # NVIDIA's driver has mishandled fills of 2 GiB and more
_UNBOUND = None, ()


@dataclass(frozen=True)
class OpenCLEvent:
    event: cl.Event
    tick_seconds: float | None = None  # of the device's clock, in a timed event

    def done(self) -> bool:
        with attempt("finish earlier work"):
            status = self.event.command_execution_status
        if status < 0:
            raise failure("finish earlier work", status)
        return status == cl.command_execution_status.COMPLETE

    def seconds_since(self, earlier: Self) -> float:
        assert self.tick_seconds
        with attempt("read the device's clock"):
            return (self.event.profile.end - earlier.event.profile.end) * self.tick_seconds


class _Binding:
    """Direct launches of a kernel share one object, which holds the arguments. So all streams share this."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.latest: tuple[object, Sequence[object]] = _UNBOUND  # a launch, and its arguments


class OpenCL:
    sharing = null = None
    exact_buffers = False

    def __init__(self, device: cl.Device) -> None:
        with attempt(f"open {device.name.strip()}"):
            self.capability = ptx_capability(device)
            self.limits = limits_of(device)
            self.alignment = device.mem_base_addr_align // 8
            self._is_simulated = "Oclgrind" in device.platform.name  # it tracks each buffer's bounds and history
            self._context = cl.Context([device])
            self._queue = cl.CommandQueue(self._context)
            self._allocation_queue = cl.CommandQueue(self._context)
            self._tick_seconds = None if self._is_simulated else ClockQueue(self._context).tick_seconds()
        self.images = OpenCLImages(self._queue)
        self._builder = Builder(self._context, device)
        self._binding = _Binding()

    def build(self, source: Source, registers: int | None) -> Module:
        with attempt(f"build {source.name}"):
            return self._builder.build(source, registers)

    def allocate(self, nbytes: int) -> tuple[Resource, OpenCLEvent]:
        with attempt(f"allocate {nbytes:,} bytes"):
            buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, nbytes)
            # A card's driver finds the memory at the first write. A CPU's pages come one at a time.
            touched = nbytes if self.limits.is_cpu and not self._is_simulated else 4
            first_use = cl.enqueue_fill_buffer(self._allocation_queue, buffer, np.zeros(1, np.uint32), 0, touched)
            self._allocation_queue.flush()
        return Resource(buffer, self._forget_arguments, reusable=not self._is_simulated), OpenCLEvent(first_use)

    def allocate_pinned(self, nbytes: int) -> Resource:
        with attempt(f"allocate {nbytes:,} bytes of pinned memory"):
            buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, nbytes)
            map_buffer: Any = cl.enqueue_map_buffer  # its annotations disagree with it
            access = cl.map_flags.READ | cl.map_flags.WRITE
            mapped, _ = map_buffer(self._allocation_queue, buffer, access, 0, (nbytes,), np.uint8)

        def unmap() -> None:
            with attempt("free pinned memory"):
                mapped.base.release(self._allocation_queue).wait()

        return Resource(mapped.ctypes.data, unmap)

    def slice(self, buffer: cl.Buffer, offset: int, nbytes: int) -> cl.Buffer:
        with attempt("take a slice of an array"):
            return buffer.get_sub_region(offset, nbytes)

    def upload(self, target: cl.Buffer, data: Bytes, offset: int = 0, wait: bool = True) -> cl.Event:
        with attempt("copy to the device"):
            return cl.enqueue_copy(self._queue, target, data, dst_offset=offset, is_blocking=wait)

    def download(self, source: cl.Buffer, out: Bytes, offset: int = 0, wait: bool = True) -> cl.Event:
        with attempt("copy from the device"):
            return cl.enqueue_copy(self._queue, out, source, src_offset=offset, is_blocking=wait)

    def fill(self, target: cl.Buffer, offset: int, nbytes: int, word: int) -> None:
        with attempt("fill an array"):
            pattern, end = np.array([word], np.uint32), offset + nbytes
            for start in range(offset, end, _LONGEST_FILL):
                cl.enqueue_fill_buffer(self._queue, target, pattern, start, min(_LONGEST_FILL, end - start))

    def copy(self, target: cl.Buffer, offset: int, source: cl.Buffer, nbytes: int, start: int = 0) -> None:
        with attempt("copy an array"):
            cl.enqueue_copy(self._queue, target, source, byte_count=nbytes, src_offset=start, dst_offset=offset)

    def prepare(self, launch: Launch) -> Callable[..., None]:
        call, binding = KernelCall(self._queue, launch.entry.handle, launch, self.images), self._binding
        bind, submit, lock = call.bind, call.enqueue, binding.lock

        def enqueue(*values: object) -> None:
            with lock:
                (latest, bound), binding.latest = binding.latest, _UNBOUND
                bind(values, bound if latest is call else ())
                binding.latest = call, values
                if status := submit():
                    raise failure(f"launch {call.name}", status)

        return enqueue

    def record(self, launches: Sequence[Launch]) -> Resource:
        with attempt("record a batch"):
            calls = [
                KernelCall(self._queue, _duplicate(launch.entry.handle), launch, self.images) for launch in launches
            ]
        for call, launch in zip(calls, launches, strict=True):
            call.bind(launch.values)
        return Resource(calls)

    def replay(self, recording: Sequence[KernelCall], times: int) -> None:
        with attempt("run a batch"):
            for _ in range(times):
                for call in recording:
                    if status := call.enqueue():
                        raise failure(f"launch {call.name}", status)
            self._queue.flush()

    def mark(self, timed: bool) -> OpenCLEvent | HostEvent:
        if timed and not self._tick_seconds:
            self.finish()
            return HostEvent()
        with attempt("finish earlier work"):
            event = cl.enqueue_marker(self._queue)
            self._queue.flush()
            if timed:
                event = self._clock.read(after=[event])
                cl.enqueue_barrier(self._queue, wait_for=[event])
        return OpenCLEvent(event, self._tick_seconds)

    def new_stream(self) -> Resource:
        other = copy.copy(self)
        with attempt("make a stream"):
            other._queue = cl.CommandQueue(self._context)
        other.images = OpenCLImages(other._queue)
        vars(other).pop("_clock", None)  # its queue would order the streams' timed markers
        return Resource(other)

    def wait_for(self, event: OpenCLEvent | HostEvent) -> None:
        if isinstance(event, OpenCLEvent):
            with attempt("order two streams"):
                cl.enqueue_barrier(self._queue, wait_for=[event.event])

    def finish(self) -> None:
        with attempt("finish earlier work"):
            self._queue.finish()

    def _forget_arguments(self) -> None:
        """Drops the arguments that kernels remember, which would keep a buffer alive."""
        self._binding.latest = _UNBOUND

    @functools.cached_property
    def _clock(self) -> ClockQueue:
        return ClockQueue(self._context)


def _duplicate(kernel: Any) -> cl.Kernel:
    return cl.Kernel(kernel.get_info(cl.kernel_info.PROGRAM), kernel.function_name)
