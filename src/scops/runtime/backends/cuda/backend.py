"""Runs work on one CUDA card."""

import contextlib
import copy
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

from cuda.bindings import driver

from scops.base.errors import DeviceError
from scops.compiler.cache import forget
from scops.compiler.cuda import CudaBinary, compile_for_cuda
from scops.compiler.nvrtc import Nvrtc
from scops.compiler.passing import kernel_symbol
from scops.compiler.source import Source
from scops.runtime import chips
from scops.runtime.backends import nvidia
from scops.runtime.backends.cuda.calls import CudaContext, attribute, call, capability, card_name, check
from scops.runtime.backends.cuda.launcher import Launcher
from scops.runtime.backends.cuda.sharing import CudaSharing
from scops.runtime.backends.cuda.textures import linear_texture
from scops.runtime.backends.cuda.tiled_images import TiledImages, suits
from scops.runtime.backends.protocol import Bytes, ImageLayout, Images, KernelEntry, Launch, Module, Resource
from scops.runtime.backends.translated import Addressed, Arguments
from scops.runtime.limits import Limits

_MOST_GROUPS = (2**31 - 1, 65535, 65535)
_SHARED_WITHOUT_OPT_IN = 48 * 1024
_FUNCTION = driver.CUfunction_attribute


class CudaEvent:
    def __init__(self, context: CudaContext, stream: Any, timed: bool) -> None:
        flags = driver.CUevent_flags.CU_EVENT_DEFAULT if timed else driver.CUevent_flags.CU_EVENT_DISABLE_TIMING
        self._context = context
        self._handle = context("cuEventCreate", int(flags))
        weakref.finalize(self, _destroy_event, context, self._handle).atexit = False
        context("cuEventRecord", self._handle, stream)

    def done(self) -> bool:
        (status,) = self._context.unchecked("cuEventQuery", self._handle)
        if status == driver.CUresult.CUDA_ERROR_NOT_READY:
            return False
        check("earlier work", status)
        return True

    def seconds_since(self, earlier: Self) -> float:
        return float(self._context("cuEventElapsedTime", earlier._handle, self._handle)) / 1000


def _destroy_event(context: CudaContext, handle: Any) -> None:
    with contextlib.suppress(DeviceError):  # after a kernel has faulted, every call fails
        context("cuEventDestroy", handle)


class Cuda(Addressed):
    tiles_images = True

    def __init__(self, card: Any, nvrtc: Nvrtc) -> None:
        self.capability = capability(card)
        self.limits = limits_of(card)
        self._card, self._nvrtc = card, nvrtc
        self._call = CudaContext(card)
        self._stream = self._new_stream()
        self.sharing = CudaSharing(self._call, int(card), self._stream)
        self._launcher = Launcher(self._call)
        self._recorder = Launcher(self._call, needs_context=True)  # a refused launch may spoil a capture
        self._opting_in = threading.Lock()
        self._graphs_can_overlap = self.capability >= 90 and call("cuDriverGetVersion") >= 12030

    def build(self, source: Source, registers: int | None) -> Module:
        binary = compile_for_cuda(source, self._nvrtc, self.capability, registers)
        try:
            module = self._call("cuModuleLoadData", binary.image)
        except DeviceError:
            forget(binary.key)
            raise
        entries = {name: self._entry(module, name, binary) for name in binary.kernels}
        return Module(self._resource(module, "cuModuleUnload"), entries, binary.log, binary.prints, binary.ptx)

    def allocate(self, nbytes: int) -> tuple[Resource, None]:
        return self._resource(int(self._call("cuMemAlloc", nbytes)), "cuMemFree"), None

    def allocate_pinned(self, nbytes: int) -> Resource:
        return self._resource(
            int(self._call("cuMemHostAlloc", nbytes, driver.CU_MEMHOSTALLOC_PORTABLE)), "cuMemFreeHost"
        )

    def texture(self, buffer: int, layout: ImageLayout) -> Resource | None:
        return linear_texture(self._call, self._card, buffer, layout)

    def tiled_images(self, layout: ImageLayout) -> Images | None:
        return TiledImages(self._call, self._stream) if suits(self._card, layout) else None

    def upload(self, target: int, data: Bytes, offset: int = 0, wait: bool = True) -> None:
        self._call("cuMemcpyHtoDAsync", target + offset, data.ctypes.data, data.nbytes, self._stream)
        if wait:
            self.finish()

    def download(self, source: int, out: Bytes, offset: int = 0, wait: bool = True) -> None:
        self._call("cuMemcpyDtoHAsync", out.ctypes.data, source + offset, out.nbytes, self._stream)
        if wait:
            self.finish()

    def fill(self, target: int, offset: int, nbytes: int, word: int) -> None:
        self._call("cuMemsetD32Async", target + offset, word, nbytes // 4, self._stream)

    def copy(self, target: int, offset: int, source: int, nbytes: int, start: int = 0) -> None:
        self._call("cuMemcpyDtoDAsync", target + offset, source + start, nbytes, self._stream)

    def prepare(self, launch: Launch) -> Callable[..., None]:
        config, arguments = self._configure(launch, self._stream)
        return self._launcher.prepare(launch.entry, config, arguments)

    def record(self, launches: Sequence[Launch]) -> Resource:
        """A graph, captured from a stream of its own so that other threads' work stays out of it."""
        with contextlib.ExitStack() as cleanup:
            stream = self._new_stream()
            cleanup.callback(self._call, "cuStreamDestroy", stream)
            # The stricter modes spoil a capture if the garbage collector frees memory during it.
            self._call("cuStreamBeginCapture", stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
            try:
                for launch in launches:
                    overlap = launch.entry.overlaps and self._graphs_can_overlap
                    self._recorder.prepare(launch.entry, *self._configure(launch, stream, overlap))(*launch.values)
            finally:
                status, graph = self._call.unchecked("cuStreamEndCapture", stream)
                if status == driver.CUresult.CUDA_SUCCESS:
                    cleanup.callback(self._call, "cuGraphDestroy", graph)
            check("cuStreamEndCapture", status)
            return self._resource(self._call("cuGraphInstantiate", graph, 0), "cuGraphExecDestroy")

    def replay(self, recording: Any, times: int) -> None:
        for _ in range(times):
            self._call("cuGraphLaunch", recording, self._stream)

    def mark(self, timed: bool) -> CudaEvent:
        return CudaEvent(self._call, self._stream, timed)

    def new_stream(self) -> Resource:
        other = copy.copy(self)
        other._stream = stream = self._new_stream()
        other.sharing = CudaSharing(self._call, self.sharing.dlpack_device[1], stream)
        return Resource(other, lambda: self._call("cuStreamDestroy", stream))

    def wait_for(self, event: CudaEvent) -> None:
        self._call("cuStreamWaitEvent", self._stream, event._handle, 0)

    def finish(self) -> None:
        self._call("cuStreamSynchronize", self._stream)

    def _new_stream(self) -> Any:
        return self._call("cuStreamCreate", int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))

    def _resource(self, handle: Any, destructor: str) -> Resource:
        return Resource(handle, lambda: self._call(destructor, handle))

    def _entry(self, module: Any, name: str, binary: CudaBinary) -> KernelEntry:
        function = self._call("cuModuleGetFunction", module, kernel_symbol(name).encode())
        group_size = self._call("cuFuncGetAttribute", _FUNCTION.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function)
        local_memory = self._call("cuFuncGetAttribute", _FUNCTION.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
        parameters, required = binary.kernels[name], binary.group_sizes.get(name)
        return KernelEntry(
            name, function, parameters, group_size, local_memory, required, takes_launch=binary.takes_launch
        )

    def _configure(self, launch: Launch, stream: Any, overlap: bool = False) -> tuple[Any, Arguments]:
        entry, arguments = launch.entry, Arguments(launch, "CUDA", _MOST_GROUPS)
        grid, group, shared = arguments.grid, arguments.group, arguments.shared
        if shared and entry.local_memory + shared > _SHARED_WITHOUT_OPT_IN:
            self._opt_in(entry, shared)
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = grid
        config.blockDimX, config.blockDimY, config.blockDimZ = group
        config.sharedMemBytes, config.hStream, config.numAttrs = shared, stream, int(overlap)
        if overlap:
            config.attrs = [_overlap_attribute()]
        return config, arguments

    def _opt_in(self, entry: KernelEntry, shared: int) -> None:
        """The allowance only ever grows, because a recorded launch may need more than this one."""
        allowance = _FUNCTION.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        with self._opting_in:
            if shared > self._call("cuFuncGetAttribute", allowance, entry.handle):
                self._call("cuFuncSetAttribute", entry.handle, allowance, shared)


def _overlap_attribute() -> Any:
    overlap = driver.CUlaunchAttribute()
    overlap.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    overlap.value.programmaticStreamSerializationAllowed = 1
    return overlap


def limits_of(card: Any) -> Limits:
    memory = int(call("cuDeviceTotalMem", card))
    reported = Limits(
        group_size=attribute(card, "MAX_THREADS_PER_BLOCK"),
        local_memory=max(attribute(card, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"), _SHARED_WITHOUT_OPT_IN),
        subgroup_width=nvidia.WARP,
        compute_units=attribute(card, "MULTIPROCESSOR_COUNT"),
        registers=attribute(card, "MAX_REGISTERS_PER_MULTIPROCESSOR"),
        fp64_rate=1,
        cache=attribute(card, "L2_CACHE_SIZE"),
        memory=memory,
        largest_array=memory,
        coherent_groups=capability(card) >= nvidia.COHERENT_GROUPS,
        async_copies=capability(card) >= nvidia.ASYNC_COPIES,
        carry_flag=True,
        group_shape=tuple(attribute(card, f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"),
        partial_barriers=capability(card) >= nvidia.PARTIAL_BARRIERS,
        shares_memory=bool(attribute(card, "INTEGRATED")),
    )
    return chips.nvidia(capability(card), card_name(card)).completed(reported)
