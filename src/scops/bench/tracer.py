"""Stands in for a back end while a step runs: it sees every launch and copy, and times them.

Work is put off until the step waits for it, and then runs once and in order under the stopwatch. Nothing is replayed,
so the workload's state stays right, and kernels whose time depends on their data see the true data.
"""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scops.bench.stopwatch import Job, stopwatch
from scops.runtime.backends.protocol import Bytes, Launch
from scops.runtime.device import Device
from scops.runtime.launch.batch import Batch
from scops.runtime.marker import sleep_until
from scops.runtime.memory.interop import in_step
from scops.runtime.program import Kernel

_MOST_PUT_OFF = 256  # launches: drivers' queues hold more than this without blocking


class Call(NamedTuple):
    """One launch. `launch.entry` is the built kernel, and `launch.local_size` the group that it really gets."""

    kernel: Kernel
    launch: Launch
    arguments: tuple[object, ...]


@dataclass
class Trace:
    """Totals over the steps that were followed."""

    steps: int
    kernels: float = 0.0  # seconds in launches, fills and copies on the device
    transfers: float = 0.0  # seconds in copies to and from the host
    own: float = 0.0  # seconds that the host spent in the workload's own code
    calls: list[Call] = field(default_factory=list)
    submissions: int = 0  # of single launches, batches, fills and copies on the device
    waits: int = 0
    copies: int = 0  # to and from the host
    transferred_bytes: int = 0
    moved_bytes: int = 0  # by fills and copies on the device
    alone: list[tuple[Call, float]] = field(default_factory=list)  # the seconds of each call that was singled out


class Tracer:
    """`swap` gives the call to make in the place of each. Those that `single_out` picks are also timed alone."""

    def __init__(
        self,
        device: Device,
        swap: Callable[[Call], Call] | None = None,
        single_out: Callable[[Call], bool] | None = None,
    ) -> None:
        self._queue, self._watch = device._open(), stopwatch(device)
        self._backend: Any = self._queue.backend
        self._swap, self._single_out = swap or (lambda call: call), single_out
        self._is_plain = swap is None
        self._lock = threading.RLock()  # the pool's thread makes markers too
        self._jobs: list[Job] = []
        self._launches = 0  # in those jobs
        self._batches: dict[Batch, tuple[list[Call], Job]] = {}
        self._trace, self._inside = Trace(0), 0.0

    def follow(self, step: Callable[[], object], steps: int = 1) -> Trace:
        """Sees the launches of this thread alone."""
        queue, thread = self._queue, self._queue.thread
        queue.wait()
        self._trace, self._inside, token = Trace(steps), 0.0, thread.token
        stand_in: Any = self
        queue.backend, thread.witness, thread.token = stand_in, self, self  # no shortcut is known by this token
        try:
            start = time.perf_counter()
            for _ in range(steps):
                step()
            self._trace.own = time.perf_counter() - start - self._inside
        finally:
            queue.backend, thread.witness, thread.token = self._backend, None, token
            with self._lock:
                self._flush()
        queue.wait()
        self._trace.kernels = max(0.0, self._trace.kernels)
        return self._trace

    def launch(self, kernel: Kernel, arguments: tuple[object, ...], *sizes: Any) -> None:
        start = time.perf_counter()  # not `_busy`, whose own cost would be most of a launch's
        with self._lock:
            inside, call = self._inside, Call(kernel, *kernel._check(arguments, *sizes))
            self._trace.submissions += 1
            with in_step(self._queue, call.arguments):
                self._launch(call)
        self._inside = inside + time.perf_counter() - start

    def run(self, batch: Batch, times: int) -> None:
        with self._busy(), in_step(self._queue, batch._arrays):
            if batch not in self._batches:
                self._batches[batch] = self._read(batch)
            calls, job = self._batches[batch]
            self._trace.submissions += times
            for _ in range(times):
                if self._single_out:
                    for call in calls:
                        self._launch(call)
                else:
                    self._trace.calls += calls
                    self._put_off(job)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    @property
    def images(self) -> Any:
        return self._backend.images and _Images(self, self._backend.images)

    @property
    def sharing(self) -> Any:
        return self._backend.sharing and _Sharing(self, self._backend.sharing)

    def order(self, first: int, then: int) -> None:
        """Another library's stream can be ordered only against work that has been submitted."""
        with self._busy():
            self._flush()
            self._backend.sharing.order(first, then)

    def upload(self, target: Any, data: Bytes) -> None:
        self.transfer(self._backend.upload, target, data)

    def download(self, source: Any, out: Bytes) -> None:
        self.transfer(self._backend.download, source, out)

    def transfer(self, copy: Callable[[Any, Bytes], None], buffer: Any, host: Bytes) -> None:
        with self._busy():
            self._flush()
            start = time.perf_counter()
            copy(buffer, host)
            self._trace.transfers += time.perf_counter() - start
            self._trace.copies += 1
            self._trace.transferred_bytes += host.nbytes

    def fill(self, target: Any, offset: int, nbytes: int, word: int) -> None:
        self._move(functools.partial(self._backend.fill, target, offset, nbytes, word), nbytes)

    def copy(self, target: Any, offset: int, source: Any, nbytes: int) -> None:
        self._move(functools.partial(self._backend.copy, target, offset, source, nbytes), 2 * nbytes)

    def mark(self, timed: bool) -> Any:
        with self._busy():
            self._trace.waits += bool(self._jobs)
            self._flush()
            event = self._backend.mark(timed)
            sleep_until(event.done)  # here, so that it is not taken for the workload's own time
            return event

    def _move(self, submit: Callable[[], None], nbytes: int) -> None:
        with self._busy():
            self._trace.submissions += 1
            self._trace.moved_bytes += nbytes
            self._put_off(Job(submit))

    def _read(self, batch: Batch) -> tuple[list[Call], Job]:
        recorded: list[tuple[Launch, Any]] = batch._launches
        calls = [Call(owners[0], launch, owners[1:]) for launch, owners in recorded]
        if self._is_plain:
            return calls, Job(functools.partial(self._backend.replay, batch._recording, 1), len(calls), batch)
        swapped = [self._swap(call) for call in calls]
        return calls, self._watch.recorded([call.launch for call in swapped], swapped)

    def _launch(self, call: Call) -> None:
        self._trace.calls.append(call)
        swapped = self._swap(call)
        job = self._watch.direct(swapped.launch, swapped)
        if self._single_out and self._single_out(call):
            self._flush()
            self._jobs.append(job)
            self._trace.alone.append((call, self._flush()))
        else:
            self._put_off(job)

    def _put_off(self, job: Job) -> None:
        self._jobs.append(job)
        self._launches += job.recorded or 1
        if self._launches >= _MOST_PUT_OFF:
            self._flush()

    def _flush(self) -> float:
        jobs, self._jobs, self._launches = self._jobs, [], 0
        seconds = self._watch.time(jobs) if jobs else 0.0
        self._trace.kernels += seconds
        return seconds

    @contextlib.contextmanager
    def _busy(self) -> Iterator[None]:
        start = time.perf_counter()
        with self._lock:
            inside = self._inside
            yield
            self._inside = inside + time.perf_counter() - start


class _Images:
    def __init__(self, tracer: Tracer, images: Any) -> None:
        self.allocate = images.allocate
        self.upload = functools.partial(tracer.transfer, images.upload)
        self.download = functools.partial(tracer.transfer, images.download)


class _Sharing:
    def __init__(self, tracer: Tracer, sharing: Any) -> None:
        self.order, self._sharing = tracer.order, sharing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sharing, name)
