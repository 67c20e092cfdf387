"""One device through one API."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from scops.compiler.source import Source
from scops.runtime import fork, fp64_rate
from scops.runtime.backends.protocol import Offer
from scops.runtime.cards import Card, Route
from scops.runtime.expressions.expression import Expression
from scops.runtime.launch.batch import Batch
from scops.runtime.limits import Limits
from scops.runtime.marker import Marker
from scops.runtime.memory.allocator import empty_pools
from scops.runtime.memory.array import Array, borrow
from scops.runtime.memory.image import Image
from scops.runtime.memory.layout import ShapeLike, as_host_array
from scops.runtime.memory.pinned import pinned_array
from scops.runtime.program import Program
from scops.runtime.queue import Queue
from scops.runtime.sources import Folder, as_cap, read_source
from scops.runtime.stream import Stream


class Device:
    """Work runs in the order it was submitted. The driver's context is made at first use, and kept."""

    def __init__(self, card: Card, route: Route) -> None:
        self.index, self.id, self.name, self.kind = card.index, card.id, card.name, card.kind
        self.api, self.pci = route.api, card.pci
        self._card, self._route = card, route
        self._queue: Queue | None = None
        self._opening = threading.Lock()

    def __str__(self) -> str:
        return f"{self.name} ({self.api})"

    def __repr__(self) -> str:
        return f"<device {self.index}: {self}>"

    @property
    def apis(self) -> tuple[str, ...]:
        """The usable APIs of this device, best first."""
        return tuple(route.api for route in self._card.routes if route.obstacle() is None)

    @property
    def obstacles(self) -> dict[str, str]:
        """Why each of this card's other APIs cannot be used."""
        return {route.api: reason for route in self._card.routes if (reason := route.obstacle())}

    @property
    def offer(self) -> Offer:
        """The device as its driver describes it, for libraries that must find it again."""
        return self._route.usable_offer()

    @property
    def limits(self) -> Limits:
        limits = (offer := self.offer).limits()
        if self.kind == "gpu" and limits.fp64_rate and not offer.hardware.chip.rate_is_known:
            limits = replace(limits, fp64_rate=fp64_rate.of_card(self._card) or limits.fp64_rate)
        return replace(limits, cache=self._card.cache or limits.cache)  # NVIDIA's OpenCL reports the first level

    @property
    def software(self) -> str:
        """The versions of the driver and the compiler."""
        return self.offer.software()

    def open(self) -> None:
        """Starts a job: makes the context now, and frees what earlier jobs left in pools. Raises DeviceError."""
        self._open()
        empty_pools()

    def compile(
        self,
        source: str | os.PathLike[str],
        defines: Mapping[str, int | float | str] | None = None,
        *,
        include: Folder | Sequence[Folder] = (),
        options: str | Sequence[str] = (),
        registers: int | None = None,
    ) -> Program:
        """Builds OpenCL C, given its text or its Path. Raises CompileError, with line numbers that refer to it."""
        return self.build(replace(read_source(source, defines, include, options), from_user=True), as_cap(registers))

    def build(self, source: Source, registers: int | None = None, overlapping: bool = False) -> Program:
        """`registers` caps those of a work-item, where `limits.registers` is not 0. Threads may build at once.

        `overlapping` promises that every kernel calls await_previous_kernel() of scops.h.
        """
        queue = self._open()
        source = replace(source, defines={"SCOPS_PTX": queue.backend.capability, **source.defines})
        if source.include or source.options:  # a second build, for global offsets, must not see later edits
            source = Source(source.flattened(), source.name, options=source.flags, from_user=source.from_user)
        return Program(queue, source, registers, overlapping)

    def empty(self, shape: ShapeLike, dtype: DTypeLike = np.float64) -> Array:
        return Array(self._open(), shape, dtype)

    def zeros(self, shape: ShapeLike, dtype: DTypeLike = np.float64) -> Array:
        array = self.empty(shape, dtype)
        array._repeat(b"\0")
        return array

    def array(self, data: ArrayLike) -> Array:
        """A copy of `data` on the device."""
        host = as_host_array(data)
        array = self.empty(host.shape, host.dtype)
        array._upload(host)
        return array

    def expression(self, formula: str) -> Expression:
        """A formula over arrays with NumPy's meaning, such as "a * sin(x) + b", which runs as one kernel."""
        return Expression(self, formula)

    def borrow(self, array: object) -> Array:
        """An array in the very memory of CuPy's, PyTorch's or another library's. It never copies."""
        return borrow(self._open(), array)

    def pinned(self, shape: ShapeLike, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """An empty NumPy array in page-locked memory, for `set()` and `get(out=)` at the full speed of the bus."""
        return pinned_array(self._open(), shape, dtype)

    def image(self, data: ArrayLike | Array, *, normalized: bool = False, kind: str = "2d") -> Image:
        """A copy of `data` as an image. A kernel sees `normalized` integers as floats of magnitude up to 1."""
        return Image(self._open(), data if isinstance(data, Array) else as_host_array(data), normalized, kind)

    def trim(self) -> None:
        """Waits for earlier work, and gives the driver all memory that no array is using."""
        queue = self._open()
        queue.refuse_while_recording("trim()")
        queue.memory.trim()

    def record(self) -> Batch:
        return Batch(self._open())

    def stream(self) -> Stream:
        """A line of work that may run beside other streams, so that copies overlap kernels."""
        return Stream(self._open())

    def mark(self, timed: bool = True) -> Marker:
        """Queues a marker. One that only paces the host need not be timed, and then never holds the device up."""
        queue = self._open()
        queue.refuse_while_recording("mark()")
        return queue.mark(timed)

    def wait(self) -> None:
        """Sleeps until all queued work has ended."""
        queue = self._open()
        queue.refuse_while_recording("wait()")
        queue.wait()

    def _open(self) -> Queue:
        fork.claim_drivers()
        with self._opening:
            if self._queue is None:
                self._queue = Queue(self.offer.open(), str(self))
                fork.close_in_children(self._queue)
            return self._queue
