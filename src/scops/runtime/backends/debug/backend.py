"""Runs work under Oclgrind. A call returns when its work is done, so a fault is raised by the launch that made it."""

import functools
import re
from collections.abc import Callable, Sequence
from ctypes import c_size_t, c_void_p
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from scops.base.errors import CompileError
from scops.compiler.source import Source, original_place
from scops.runtime.backends.debug import findings, simulator, workarounds
from scops.runtime.backends.host_clock import HostEvent
from scops.runtime.backends.opencl.backend import OpenCL
from scops.runtime.backends.opencl.calls import attempt, native
from scops.runtime.backends.opencl.description import limits_of
from scops.runtime.backends.protocol import Bytes, Hardware, ImageLayout, Launch, Module, Offer, Resource, Survey
from scops.runtime.limits import Limits


def survey() -> Survey:
    if (device := simulator.find()) is None:
        return Survey(obstacle=simulator.why_absent())
    hardware = Hardware("Oclgrind", "cpu")
    offer = Offer(
        hardware, "opencl", "oclgrind", lambda: Debug(device), lambda: _limits(device), lambda: device.version
    )
    return Survey([offer])


def _limits(device: cl.Device) -> Limits:
    return replace(limits_of(device), is_cpu=False)  # they are those of a small card


class _Slice(NamedTuple):
    buffer: cl.Buffer
    offset: int
    nbytes: int


class DebugImages:
    def __init__(self, buffers: "Debug", host: simulator.Host, opencl: OpenCL) -> None:
        self._buffers, self._host, self._images = buffers, host, opencl.images

    def allocate(self, layout: ImageLayout) -> Resource:
        return _hosted(self._host, self._host(self._images.allocate, layout).handle)

    def upload(self, target: Any, data: Bytes) -> None:
        self._host(self._images.upload, target, data)

    def download(self, source: Any, out: Bytes) -> None:
        self._host(self._images.download, source, out)

    def copy(self, target: Any, source: Any, offset: int) -> None:
        pixels = np.empty((source if isinstance(source, cl.Image) else target).size, np.uint8)
        if isinstance(source, cl.Image):
            self.download(source, pixels)
        else:
            self._buffers.download(source, pixels, offset)
        if isinstance(target, cl.Image):
            self.upload(target, pixels)
        else:
            self._buffers.upload(target, pixels, offset)


class Debug:
    """Oclgrind forgets which bytes of a buffer are initialised at each write by the host, so all writes are whole."""

    capability = 0
    sharing = null = None
    exact_buffers = True
    alignment = 1

    def __init__(self, device: cl.Device) -> None:
        self.limits = _limits(device)
        self._host, self._log = simulator.Host(), simulator.SimulatorLog()
        with self._log.attached():
            self._opencl = self._host(OpenCL, device)
        self.images = DebugImages(self, self._host, self._opencl)

    def build(self, source: Source, registers: int | None) -> Module:
        text = source.flattened()
        is_single = "-cl-single-precision-constant" in source.flags
        corrected = workarounds.prelude(text) + (
            workarounds.with_single_precision_constants(text) if is_single else text
        )
        # The optimiser would remove an uninitialised read.
        plain = Source(corrected, source.name, options=[*source.flags, "-cl-opt-disable"], from_user=source.from_user)
        module = self._host(self._build, plain)
        entries = {name: replace(entry, handle=(entry, text)) for name, entry in module.entries.items()}
        return replace(module, entries=entries)

    def allocate(self, nbytes: int) -> tuple[Resource, None]:
        return _hosted(self._host, self._host(self._uninitialised_buffer, nbytes)), None

    def allocate_pinned(self, nbytes: int) -> Resource:
        memory = [np.empty(nbytes, np.uint8)]
        return Resource(memory[0].ctypes.data, memory.clear)

    def slice(self, buffer: cl.Buffer, offset: int, nbytes: int) -> "_Slice":
        return _Slice(buffer, offset, nbytes)

    def upload(self, target: cl.Buffer, data: Bytes, offset: int = 0, wait: bool = True) -> None:
        if data.size < target.size:
            self._patch(target, offset, data)
        else:
            self._host(self._opencl.upload, target, data)

    def download(self, source: cl.Buffer, out: Bytes, offset: int = 0, wait: bool = True) -> None:
        self._host(self._opencl.download, source, out, offset)

    def fill(self, target: cl.Buffer, offset: int, nbytes: int, word: int) -> None:
        self._patch(target, offset, np.full(-(-nbytes // 4), word, np.uint32).view(np.uint8))

    def copy(self, target: cl.Buffer, offset: int, source: cl.Buffer, nbytes: int, start: int = 0) -> None:
        self._patch(target, offset, self._content(source)[start : start + nbytes])

    def prepare(self, launch: Launch) -> Callable[..., None]:
        entry, text = launch.entry.handle
        enqueue = self._host(self._opencl.prepare, launch._replace(entry=entry))

        def run(*values: Any) -> None:
            enqueue(*values)
            self._opencl.finish()
            if fault := findings.fault(self._log.news(), entry.name, text):
                raise fault

        def run_on_slices(*values: Any) -> None:
            """Each slice gets a buffer of its own, so that its bounds are checked. Only its changes are copied back."""
            copies = {value: self.allocate(value.nbytes)[0] for value in values if isinstance(value, _Slice)}
            before = {part: self._content(part.buffer)[part.offset :][: part.nbytes] for part in copies}
            for part, copy in copies.items():
                self.upload(copy.handle, before[part])
            try:
                self._host(run, *(copies[value].handle if isinstance(value, _Slice) else value for value in values))
            finally:
                for part, copy in copies.items():
                    after, present = (
                        self._content(copy.handle),
                        self._content(part.buffer)[part.offset :][: part.nbytes],
                    )
                    self._patch(part.buffer, part.offset, np.where(after != before[part], after, present))
                    copy.release()

        return run_on_slices

    def record(self, launches: Sequence[Launch]) -> Resource:
        return Resource([functools.partial(self.prepare(launch), *launch.values) for launch in launches])

    def replay(self, recording: Sequence[Callable[[], None]], times: int) -> None:
        for _ in range(times):
            for launch in recording:
                launch()

    def mark(self, timed: bool) -> HostEvent:
        return HostEvent()

    def new_stream(self) -> Resource:
        return Resource(self)

    def wait_for(self, event: HostEvent) -> None:
        pass

    def finish(self) -> None:
        pass

    def _build(self, source: Source) -> Module:
        def placed(log: str) -> str:  # its compiler ignores #line
            return re.sub(r"input\.cl:(\d+)", lambda at: original_place(source.flattened(), int(at[1])), log)

        try:
            quietly = simulator.settings({"OCLGRIND_BUILD_OPTIONS": "-fno-caret-diagnostics"})  # or it prints a count
            with quietly, simulator.fatal_errors() as failures:
                module = self._opencl.build(source, None)
        except CompileError as error:
            raise CompileError(placed(str(error))) from None
        if failures:  # it would run the kernels all the same, with null in the place of the table
            is_pointer = "constant pointer" in failures[0]
            what = "an array or struct whose initialiser has a constant address" if is_pointer else failures[0]
            raise CompileError(
                f"{source.name} cannot run in debug mode, through no fault of its own: Oclgrind cannot simulate {what}."
                " Assign the values in the kernel, or use another device"
            )
        return replace(module, log=placed(module.log))

    def _uninitialised_buffer(self, nbytes: int) -> cl.Buffer:
        queue = self._opencl._queue
        with attempt(f"allocate {nbytes:,} bytes"):
            buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, nbytes)
        # A write of no bytes drops the state of the last buffer that had this address.
        if write := native("clEnqueueWriteBuffer"):
            write(c_void_p(queue.int_ptr), c_void_p(buffer.int_ptr), 1, c_size_t(), c_size_t(), b"", 0, None, None)
        return buffer

    def _content(self, buffer: cl.Buffer) -> Bytes:
        content = np.empty(buffer.size, np.uint8)
        self.download(buffer, content)
        return content

    def _patch(self, target: cl.Buffer, offset: int, data: Bytes) -> None:
        content = self._content(target)
        content[offset : offset + data.size] = data[: max(0, content.size - offset)]  # a last word may be cut short
        self.upload(target, content)


def _hosted(host: simulator.Host, memory: Any) -> Resource:
    """The resource is never pooled, or a new array would seem initialised."""
    return Resource(memory, lambda: host.post(memory.release), reusable=False)
