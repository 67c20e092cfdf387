"""Runs one workload through one API, inside a worker's process."""

import gc
import math
import numbers
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np

from scops.base.errors import CheckFailed, DeviceError, Error, OutOfMemory
from scops.bench import png
from scops.bench.loading import Handle, describe
from scops.bench.results.model import BenchResult
from scops.bench.suite.builtin import Builtin, Unavailable
from scops.runtime.discovery import exact_device
from scops.runtime.tracing import timer
from scops.runtime.tracing.kernel_usage import usage_of
from scops.runtime.tracing.trace import KernelUsage, Split, split_of
from scops.runtime.tracing.tracer import Tracer, first_calls, trace_runs

_LEAD_IN_SHARE = 4  # a turn's steps over the untimed ones before them
_MOST_GROWTH = 10  # of a run of steps, while their time is unknown
_CHUNK_SECONDS = 0.01  # of the work that is queued ahead, so that a late waking never leaves the device idle
_SHORTEST_TURN_SECONDS = 1e-9
_SMALLEST, _LARGEST = 1e-20, 1e20
_MOST_KERNELS = 32


class ProcessFault(Error):
    """A failure after which the process cannot be trusted."""


@dataclass(frozen=True)
class WorkloadInfo:
    """What a workload says of itself once it is set up."""

    row: BenchResult  # without what is measured
    work: float
    times_itself: bool
    most_plausible: float | None


class Turn(NamedTuple):
    """The times of one API's steps in one round."""

    seconds: float  # of the timed steps, and of one marker
    marker_seconds: float
    steps: int
    host_seconds: float  # of CPU time
    passed: float  # on the host's clock

    def step_seconds(self, marker_seconds: float) -> float:
        marker_seconds = min(max(marker_seconds, 0.0), self.seconds / 2)
        return max(self.seconds - marker_seconds, _SHORTEST_TURN_SECONDS) / self.steps


class SteadyRun(NamedTuple):
    """A long run of steps for the sensors. Its times are on `time.perf_counter`, which all processes share."""

    start: float
    busy_until: float
    step_seconds: float


_runners: dict[tuple[Handle, str], "CaseRunner"] = {}


def perform(handle: Handle, api: str, method: Callable[..., object], *arguments: object) -> object:
    """Calls a method of the runner. Whatever the workload raises comes back as one line."""
    try:
        return method(_runners.setdefault((handle, api), CaseRunner(handle, api)), *arguments)
    except BaseException as error:  # even sys.exit()
        other = ProcessFault if isinstance(error, DeviceError) else Error
        kind = next((kind for kind in (Unavailable, OutOfMemory) if isinstance(error, kind)), other)
        raise kind(describe(error, handle.file)) from None


def release(handle: Handle, api: str, device_id: str) -> None:
    _runners.pop((handle, api), None)
    gc.collect()
    try:
        exact_device(device_id, api).trim()
    except Error as error:
        raise ProcessFault(str(error)) from None


class CaseRunner:
    def __init__(self, handle: Handle, api: str) -> None:
        self._handle, self._api = handle, api

    def set_up(self, device_id: str, quick: bool) -> None:
        self._device = exact_device(device_id, self._api)
        self._workload = self._handle.make(quick)
        self._workload.setup(self._device)
        self._times_itself = isinstance(self._workload, Builtin) and self._workload.times_itself
        self._device.compile(timer.SOURCE)  # into the cache, while cores are spare

    def step_once(self) -> None:
        self._workload.step()
        self._device.wait()

    def check(self, when: str) -> WorkloadInfo:
        answer: object = self._workload.check()
        if not isinstance(answer, bool | np.bool_):
            raise CheckFailed(f"check() must return True or False, not {type(answer).__name__}")
        if not answer:
            raise CheckFailed(f"it gave a wrong answer {when}")
        self._device.trim()  # or the reaper's thread would free memory during another's turn
        return self._info()

    def warm_up(self, seconds: float, turn_seconds: float) -> float:
        """Gives roughly the time of a step, on the host's clock: one late marker could make it far too short."""
        steps, least, deadline = 1, math.inf, time.perf_counter() + seconds
        while True:
            passed = self.turn(steps, lead_in=False).passed
            least = min(least, passed / steps)  # a hiccup, or the wait, can only add to it
            if passed > turn_seconds / 2 and time.perf_counter() > deadline and steps * least > turn_seconds / 2:
                return least
            steps = min(math.ceil(turn_seconds / least), steps * _MOST_GROWTH)

    def turn(self, steps: int, lead_in: bool) -> Turn:
        """Times the steps by markers, since a sleeping wait ends late. Two in a row tell what a marker itself costs."""
        device, step = self._device, self._workload.step
        device.mark().wait()  # the card may still be with another process
        began, host_began = time.perf_counter(), time.process_time()
        if lead_in:
            for _ in range(math.ceil(steps / _LEAD_IN_SHARE)):
                step()
        if self._times_itself:
            seconds, marker_seconds = sum(_number(step(), "the result of step()") for _ in range(steps)), 0.0
            device.wait()
        else:
            before, start = device.mark(), device.mark()
            start.done()  # Windows holds work back until it is asked about
            for _ in range(steps):
                step()
            seconds, marker_seconds = device.mark().seconds_since(start), start.seconds_since(before)
        return Turn(seconds, marker_seconds, steps, time.process_time() - host_began, time.perf_counter() - began)

    def keep_busy(self, seconds: float, step_seconds: float) -> SteadyRun:
        """Runs steps for about `seconds`. A longer step is queued only once, since two would pass for a hang."""
        chunk, steps = math.ceil(_CHUNK_SECONDS / step_seconds), 0
        start, earlier = time.perf_counter(), self._device.mark(timed=False)
        while not steps or (step_seconds < seconds and time.perf_counter() < start + seconds):
            for _ in range(chunk):
                self._workload.step()
            steps += chunk
            latest = self._device.mark(timed=False)
            earlier.wait()
            earlier = latest
        earlier.wait()
        end = time.perf_counter()
        return SteadyRun(start, end, (end - start) / steps)

    def trace(self, step_seconds: float, steps: int, lead_in: bool, budget: float) -> tuple[Split, list[KernelUsage]]:
        """The split of a step that takes `step_seconds`, and its kernels' usage.

        The shares are those of a step as it is now, or a change of speed since the rounds would pass for gaps.
        """
        device, step = self._device, self._workload.step
        kernels = list(dict.fromkeys(usage_of(call) for call in first_calls(device, step)))[:_MOST_KERNELS]
        before = self.turn(steps, lead_in)
        traces = trace_runs(Tracer(device), step, step_seconds, budget)
        after = self.turn(steps, lead_in)
        now = min(turn.step_seconds(min(before.marker_seconds, after.marker_seconds)) for turn in (before, after))
        return Split(*(part * step_seconds / now for part in astuple(split_of(traces, now)))), kernels

    def pictures(self, in_full: bool) -> tuple[bytes, bytes] | None:
        """A small PNG, and the whole one if it is wanted."""
        if (rgb := self._workload.picture()) is None:
            return None
        return png.encode(png.thumbnail(rgb)), png.encode(rgb) if in_full else b""

    def _info(self) -> WorkloadInfo:
        workload, handle = self._workload, self._handle
        own: Any = workload if isinstance(workload, Builtin) else Builtin  # a user's may use these names otherwise
        row = BenchResult(
            handle.name,
            self._api,
            str(workload.unit),
            valid=True,
            tests=own.tests or handle.tests,
            group=handle.group,
            revision=own.revision,
            arguments=own.arguments,
            host_bound=None if own is Builtin else own.is_host_bound,
            higher_is_better=not own.is_time,
            flops=_number(workload.flops, "flops") if workload.flops else None,
            nbytes=_number(workload.nbytes, "nbytes") if workload.nbytes else None,
        )
        return WorkloadInfo(row, _number(workload.work, "work"), own.times_itself, own.most_plausible)


def _number(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not _SMALLEST <= float(value) <= _LARGEST:
        shown = "one outside that range" if isinstance(value, numbers.Real) else type(value).__name__
        raise Error(f"{name} must be a number from {_SMALLEST} to {_LARGEST}, not {shown}")
    return float(value)
