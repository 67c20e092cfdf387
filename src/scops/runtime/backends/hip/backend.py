"""Runs work on one AMD card."""

import contextlib
import copy
import functools
import weakref
from collections.abc import Callable, Sequence
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from dataclasses import replace
from typing import Any, Self

from scops.base.errors import DeviceError, OutOfMemory
from scops.compiler.cache import forget
from scops.compiler.cuda import CudaBinary
from scops.compiler.hip import REGISTERS, compile_for_hip
from scops.compiler.hiprtc import Hiprtc
from scops.compiler.passing import kernel_symbol
from scops.compiler.source import Source
from scops.runtime import chips
from scops.runtime.backends.hip.calls import NOT_READY, HipContext, ask, attribute, check, target
from scops.runtime.backends.protocol import Bytes, KernelEntry, Launch, Module, Resource
from scops.runtime.backends.translated import Addressed, Arguments
from scops.runtime.limits import Limits

_MOST_WORK_ITEMS = 2**32 - 1  # along each axis
_MOST_GROUPS = 2**32 - 1, 65535, 65535
_NON_BLOCKING, _DISABLE_TIMING, _CAPTURE_RELAXED, _PORTABLE = 1, 2, 2, 1
_FUNCTION_GROUP_SIZE, _FUNCTION_LOCAL_MEMORY, _POINTER_ORDINAL = 0, 1, 9
_DLPACK_ROCM = 10


class HipEvent:
    def __init__(self, context: HipContext, stream: int, timed: bool) -> None:
        self._context = context
        self.handle = context.ask(c_void_p, "hipEventCreateWithFlags", 0 if timed else _DISABLE_TIMING)
        weakref.finalize(self, _destroy_event, context, self.handle).atexit = False
        context("hipEventRecord", self.handle, stream)

    def done(self) -> bool:
        if (status := self._context.unchecked("hipEventQuery", self.handle)) == NOT_READY:
            return False
        check("earlier work", status)
        return True

    def seconds_since(self, earlier: Self) -> float:
        return float(self._context.ask(c_float, "hipEventElapsedTime", earlier.handle, self.handle)) / 1000


def _destroy_event(context: HipContext, handle: int) -> None:
    with contextlib.suppress(DeviceError):  # after a kernel has faulted, every call fails
        context("hipEventDestroy", handle)


class HipSharing:
    def __init__(self, context: HipContext, stream: int) -> None:
        self.dlpack_device, self.stream = (_DLPACK_ROCM, context.card), stream
        self._call = context

    def order(self, first: int, then: int) -> None:
        first, then = (0 if stream == 1 else stream for stream in (first, then))  # 1 is CUDA's name for the default
        event = HipEvent(self._call, first, timed=False)
        self._call("hipStreamWaitEvent", then, event.handle, 0)

    def holds(self, address: int) -> bool:
        with contextlib.suppress(DeviceError):
            return bool(self._call.ask(c_int, "hipPointerGetAttribute", _POINTER_ORDINAL, address) == self._call.card)
        return False

    def finish_all(self) -> None:
        self._call("hipDeviceSynchronize")


class Hip(Addressed):
    capability = 0

    def __init__(self, card: int, hiprtc: Hiprtc, uses_graphs: bool) -> None:
        self.limits = limits_of(card)
        self._hiprtc, self._target, self._uses_graphs = hiprtc, target(card), uses_graphs
        self._call = HipContext(card)
        self._stream = self._new_stream()
        self.sharing = HipSharing(self._call, self._stream)

    def build(self, source: Source, registers: int | None) -> Module:
        binary = compile_for_hip(source, self._hiprtc, self._target, registers)
        if not binary.kernels:  # the runtime refuses an empty module
            return Module(Resource(None), {}, binary.log)
        try:
            module = self._call.ask(c_void_p, "hipModuleLoadData", binary.image)
        except DeviceError:
            forget(binary.key)
            raise
        entries = {name: self._entry(module, name, binary) for name in binary.kernels}
        # The runtime may read the image for as long as the module is loaded.
        resource = Resource((module, binary.image), lambda: self._call("hipModuleUnload", module))
        return Module(resource, entries, binary.log, binary.prints)

    def allocate(self, nbytes: int) -> tuple[Resource, None]:
        return self._resource(self._call.ask(c_void_p, "hipMalloc", nbytes), "hipFree"), None

    def allocate_pinned(self, nbytes: int) -> Resource:
        return self._resource(self._call.ask(c_void_p, "hipHostMalloc", nbytes, _PORTABLE), "hipHostFree")

    def upload(self, target: int, data: Bytes, offset: int = 0, wait: bool = True) -> None:
        self._call("hipMemcpyHtoDAsync", target + offset, data.ctypes.data, data.nbytes, self._stream)
        if wait:
            self.finish()

    def download(self, source: int, out: Bytes, offset: int = 0, wait: bool = True) -> None:
        self._call("hipMemcpyDtoHAsync", out.ctypes.data, source + offset, out.nbytes, self._stream)
        if wait:
            self.finish()

    def fill(self, target: int, offset: int, nbytes: int, word: int) -> None:
        self._call("hipMemsetD32Async", target + offset, c_int(word), nbytes // 4, self._stream)

    def copy(self, target: int, offset: int, source: int, nbytes: int, start: int = 0) -> None:
        self._call("hipMemcpyDtoDAsync", target + offset, source + start, nbytes, self._stream)

    def prepare(self, launch: Launch) -> Callable[..., None]:
        return self._prepare(launch, self._stream)

    def record(self, launches: Sequence[Launch]) -> Resource:
        """The handle is a list of calls: one that launches a graph, or one for each kernel where graphs fail."""
        if self._uses_graphs:
            try:
                return self._graph(launches)
            except OutOfMemory:
                raise
            except DeviceError:
                self._uses_graphs = False
        return Resource([functools.partial(self.prepare(launch), *launch.values) for launch in launches])

    def replay(self, recording: Sequence[Callable[[], None]], times: int) -> None:
        for _ in range(times):
            for enqueue in recording:
                enqueue()

    def mark(self, timed: bool) -> HipEvent:
        return HipEvent(self._call, self._stream, timed)

    def new_stream(self) -> Resource:
        other = copy.copy(self)
        other._stream = stream = self._new_stream()
        other.sharing = HipSharing(self._call, stream)
        return Resource(other, lambda: self._call("hipStreamDestroy", stream))

    def wait_for(self, event: HipEvent) -> None:
        self._call("hipStreamWaitEvent", self._stream, event.handle, 0)

    def finish(self) -> None:
        self._call("hipStreamSynchronize", self._stream)

    def _graph(self, launches: Sequence[Launch]) -> Resource:
        """A graph, captured from a stream of its own so that other threads' work stays out of it."""
        with contextlib.ExitStack() as cleanup:
            stream, graph = self._new_stream(), c_void_p()
            cleanup.callback(self._call, "hipStreamDestroy", stream)
            # The stricter modes spoil a capture if the garbage collector frees memory during it.
            self._call("hipStreamBeginCapture", stream, _CAPTURE_RELAXED)
            try:
                for launch in launches:
                    self._prepare(launch, stream)(*launch.values)
            finally:
                if not (status := self._call.unchecked("hipStreamEndCapture", stream, byref(graph))):
                    cleanup.callback(self._call, "hipGraphDestroy", graph)
            check("hipStreamEndCapture", status)
            executable = self._call.ask(c_void_p, "hipGraphInstantiate", graph, None, None, 0)
        enqueue = functools.partial(self._call, "hipGraphLaunch", executable, self._stream)
        return Resource([enqueue], lambda: self._call("hipGraphExecDestroy", executable))

    def _new_stream(self) -> int:
        return int(self._call.ask(c_void_p, "hipStreamCreateWithFlags", _NON_BLOCKING))

    def _resource(self, handle: int, destructor: str) -> Resource:
        return Resource(handle, lambda: self._call(destructor, handle))

    def _entry(self, module: int, name: str, binary: CudaBinary) -> KernelEntry:
        function = self._call.ask(c_void_p, "hipModuleGetFunction", module, kernel_symbol(name).encode())
        group_size = self._call.ask(c_int, "hipFuncGetAttribute", _FUNCTION_GROUP_SIZE, function)
        local_memory = self._call.ask(c_int, "hipFuncGetAttribute", _FUNCTION_LOCAL_MEMORY, function)
        parameters, required = binary.kernels[name], binary.group_sizes.get(name)
        entry = KernelEntry(
            name, function, parameters, group_size, local_memory, required, takes_launch=binary.takes_launch
        )
        return replace(entry, usage=binary.usage.get(name))

    def _prepare(self, launch: Launch, stream: int) -> Callable[..., None]:
        group = (*launch.local_size, 1, 1)[:3]
        most_groups = tuple(min(most, _MOST_WORK_ITEMS // size) for most, size in zip(_MOST_GROUPS, group, strict=True))
        arguments = Arguments(launch, "HIP", most_groups)
        geometry = launch.entry.handle, *arguments.grid, *arguments.group, arguments.shared, stream
        action = f"the launch of {launch.entry.name}"

        def enqueue(*values: Any) -> None:
            arguments.store(*values)
            check(action, self._call.unchecked("hipModuleLaunchKernel", *geometry, arguments.pointers, None))

        return enqueue


def limits_of(card: int) -> Limits:
    memory = int(ask(c_size_t, "hipDeviceTotalMem", card))
    reported = Limits(
        group_size=attribute(card, "MaxThreadsPerBlock"),
        local_memory=attribute(card, "MaxSharedMemoryPerBlock"),
        subgroup_width=attribute(card, "WarpSize"),
        compute_units=attribute(card, "MultiprocessorCount"),
        registers=REGISTERS,
        fp64_rate=1,
        cache=attribute(card, "L2CacheSize"),
        memory=memory,
        largest_array=memory,
        group_shape=tuple(attribute(card, f"MaxBlockDim{axis}") for axis in "XYZ"),
        shares_memory=bool(attribute(card, "Integrated")),
        declared_group_size=attribute(card, "MaxThreadsPerBlock"),
    )
    return chips.amd(target(card)).completed(reported)
