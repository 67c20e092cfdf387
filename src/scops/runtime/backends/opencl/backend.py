"""Runs work on one OpenCL device."""

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyopencl as cl

from scops.compiler.source import Source
from scops.runtime.backends import nvidia
from scops.runtime.backends.host_clock import HostEvent
from scops.runtime.backends.opencl.build import Builder
from scops.runtime.backends.opencl.calls import attempt, extensions, failure, is_nvidia
from scops.runtime.backends.opencl.images import OpenCLImages
from scops.runtime.backends.opencl.launch import KernelCall
from scops.runtime.backends.protocol import Bytes, Launch, Module, Resource
from scops.runtime.limits import Limits

_GUESSED_FP64_RATE = {True: 1 / 2, False: 1 / 16}  # of a CPU, and of a card that does not say
_LONGEST_FILL = 1 << 30  # NVIDIA's driver has mishandled fills of 2 GiB and more
_UNBOUND = None, ()


@dataclass(frozen=True)
class OpenCLEvent:
    event: cl.Event

    def done(self) -> bool:
        with attempt("finish earlier work"):
            status = self.event.command_execution_status
        if status < 0:
            raise failure("finish earlier work", status)
        return status == cl.command_execution_status.COMPLETE

    def seconds_since(self, earlier: Self) -> float:
        with attempt("read the device's clock"):
            return (self.event.profile.end - earlier.event.profile.end) * 1e-9


class OpenCL:
    sharing = None
    exact_buffers = False

    def __init__(self, device: cl.Device) -> None:
        with attempt(f"open {device.name.strip()}"):
            self.capability = _capability(device)
            self.limits = limits_of(device)
            self._is_simulated = "Oclgrind" in device.platform.name  # it tracks each buffer's bounds and history
            self._has_clock = device.platform.name != "rusticl" or device.profiling_timer_resolution > 0  # Mesa 22
            self._context = cl.Context([device])
            self._queue = cl.CommandQueue(self._context)
            self._allocation_queue = cl.CommandQueue(self._context)
        self.images = OpenCLImages(self._queue)
        self._builder = Builder(self._context, device)
        self._binding = threading.Lock()  # direct launches of a kernel share one object, which holds the arguments
        self._bound: tuple[object, Sequence[object]] = _UNBOUND  # the latest of them, and its arguments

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

    def upload(self, target: cl.Buffer, data: Bytes) -> None:
        with attempt("copy to the device"):
            cl.enqueue_copy(self._queue, target, data)

    def download(self, source: cl.Buffer, out: Bytes) -> None:
        with attempt("copy from the device"):
            cl.enqueue_copy(self._queue, out, source)

    def fill(self, target: cl.Buffer, offset: int, nbytes: int, word: int) -> None:
        with attempt("fill an array"):
            pattern, end = np.array([word], np.uint32), offset + nbytes
            for start in range(offset, end, _LONGEST_FILL):
                cl.enqueue_fill_buffer(self._queue, target, pattern, start, min(_LONGEST_FILL, end - start))

    def copy(self, target: cl.Buffer, offset: int, source: cl.Buffer, nbytes: int) -> None:
        with attempt("copy an array"):
            cl.enqueue_copy(self._queue, target, source, byte_count=nbytes, src_offset=0, dst_offset=offset)

    def prepare(self, launch: Launch) -> Callable[..., None]:
        call, lock = KernelCall(self._queue, launch.entry.handle, launch, self.images), self._binding
        bind, submit = call.bind, call.enqueue

        def enqueue(*values: object) -> None:
            with lock:
                (latest, bound), self._bound = self._bound, _UNBOUND
                bind(values, bound if latest is call else ())
                self._bound = call, values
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
        if timed and not self._has_clock:
            self.finish()
            return HostEvent()
        with attempt("finish earlier work"):
            event = cl.enqueue_marker(self._queue)
            self._queue.flush()
            if timed:
                # Profiling slows every launch in its queue, so the clock is read by a tiny copy in another queue,
                # which the main one waits for. Not every driver stamps a marker or a fill.
                queue, source, target = self._clock
                event = cl.enqueue_copy(queue, target, source, byte_count=4, wait_for=[event])
                queue.flush()
                cl.enqueue_barrier(self._queue, wait_for=[event])
        return OpenCLEvent(event)

    def finish(self) -> None:
        with attempt("finish earlier work"):
            self._queue.finish()

    def _forget_arguments(self) -> None:
        """Drops the arguments that kernels remember, which would keep a buffer alive."""
        self._bound = _UNBOUND

    @functools.cached_property
    def _clock(self) -> tuple[cl.CommandQueue, cl.Buffer, cl.Buffer]:
        queue = cl.CommandQueue(self._context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        source, target = (cl.Buffer(self._context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(4)) for _ in range(2))
        return queue, source, target


def _duplicate(kernel: Any) -> cl.Kernel:
    return cl.Kernel(kernel.get_info(cl.kernel_info.PROGRAM), kernel.function_name)


def _capability(device: cl.Device) -> int:
    return 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv if is_nvidia(device) else 0


def limits_of(device: cl.Device) -> Limits:
    is_cpu, capability = bool(device.type & cl.device_type.CPU), _capability(device)
    fp64_rate = nvidia.fp64_rate(capability, device.name) if capability else _GUESSED_FP64_RATE[is_cpu]
    return Limits(
        group_size=device.max_work_group_size,
        local_memory=device.local_mem_size,
        subgroup_width=nvidia.WARP if capability else 1,
        compute_units=device.max_compute_units,
        registers=device.registers_per_block_nv if capability else 0,
        fp64_rate=fp64_rate if "cl_khr_fp64" in extensions(device) else 0,
        cache=device.global_mem_cache_size,
        memory=device.global_mem_size,
        largest_array=device.max_mem_alloc_size,
        is_cpu=is_cpu,
        coherent_groups=capability >= nvidia.COHERENT_GROUPS,
        async_copies=capability >= nvidia.ASYNC_COPIES,
        group_shape=tuple(device.max_work_item_sizes),
        shares_memory=is_cpu or bool(device.host_unified_memory),
    )
