"""One device through one API."""

import threading
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from scops.base.errors import InputError
from scops.compiler.source import Source
from scops.runtime.array import Array, ShapeLike, as_host_array
from scops.runtime.batch import Batch
from scops.runtime.cards import Card, Route
from scops.runtime.expressions.expression import Expression
from scops.runtime.limits import Limits
from scops.runtime.marker import Marker
from scops.runtime.program import Program
from scops.runtime.queue import Queue


class Device:
    """Work runs in the order it was submitted. The driver's context is made at first use, and kept."""

    def __init__(self, card: Card, route: Route) -> None:
        self.index, self.id, self.name, self.kind = card.index, card.id, card.name, card.kind
        self.api = route.api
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
    def limits(self) -> Limits:
        limits = self._route.usable_offer().limits()
        return replace(limits, cache=self._card.cache or limits.cache)  # NVIDIA's OpenCL reports the first level

    @property
    def software(self) -> str:
        """The versions of the driver and the compiler."""
        return self._route.usable_offer().software()

    def open(self) -> None:
        """Makes the context now. Raises DeviceError."""
        self._open()

    def compile(self, source: str, defines: Mapping[str, int | float | str] | None = None) -> Program:
        """Builds OpenCL C 1.2. Raises CompileError, with line numbers that refer to `source`."""
        if not isinstance(source, str):
            raise InputError(f"compile() takes the text of an OpenCL C source, not {type(source).__name__}")
        return self.build(Source(source, defines=dict(defines or {})))

    def build(self, source: Source, registers: int | None = None, overlapping: bool = False) -> Program:
        """`registers` caps those of a work-item, where `limits.registers` is not 0. Threads may build at once.

        `overlapping` promises that every kernel calls await_previous_kernel() of scops.h.
        """
        queue = self._open()
        source = replace(source, defines={"SCOPS_PTX": queue.backend.capability, **source.defines})
        module = queue.backend.build(source, registers)
        entries = {name: replace(entry, overlaps=overlapping) for name, entry in module.entries.items()}
        return Program(queue, replace(module, entries=entries))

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

    def record(self) -> Batch:
        return Batch(self._open())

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
        with self._opening:
            if self._queue is None:
                self._queue = Queue(self._route.usable_offer().open(), str(self))
            return self._queue
