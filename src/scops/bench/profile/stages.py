"""The work on a device, which runs in a worker: another program's kernel may crash a driver or never end."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from scops.bench.explain import experiments
from scops.bench.explain.findings import KernelFindings
from scops.bench.profile.agreement import count_wrong
from scops.bench.profile.captures import PlacedMemory, arguments_on, read_capture
from scops.bench.results.statistics import FEWEST_SAMPLES
from scops.bench.workload import Workload
from scops.compiler.source import Source
from scops.runtime.device import Device
from scops.runtime.discovery import exact_device
from scops.runtime.memory.array import Array
from scops.runtime.tracing.tracer import Tracer, first_calls

_WARM_SECONDS, _TIMING_SECONDS, _LONGEST_TIMING_SECONDS = 0.1, 0.2, 3.0
_FEWEST_SLOW_SAMPLES, _MOST_SAMPLES = 3, 31
_MOST_READ_BYTES = 256 << 20


@dataclass(frozen=True)
class ReplayJob:
    name: str
    source: Source
    capture: Path
    tolerance: float


@dataclass(frozen=True)
class ReplayOutcome:
    difference: str | None  # how the answer differs from the program's
    samples: list[float] = field(default_factory=list)


class _Replayed(Workload):
    """A step restores what the kernel overwrites, and launches it."""

    def __init__(self, job: ReplayJob) -> None:
        self._job = job

    def setup(self, device: Device) -> None:
        # An OpenCL driver gets the source as the program gave it, without the costly workarounds for users' kernels.
        source = replace(self._job.source, from_user=not device.api.startswith("opencl"))
        self._kernel, self._launch = device.build(source)[self._job.name], read_capture(self._job.capture)
        self._arguments, self._memory = arguments_on(device, self._kernel.parameters, self._launch)
        self._originals: list[tuple[PlacedMemory, Array]] = [
            (each, device.array(each.before.reshape(each.place.shape)))
            for each in self._memory
            if not np.array_equal(each.before.view(np.uint8), each.after.view(np.uint8))
        ]

    def step(self) -> None:
        for memory, original in self._originals:
            memory.place.copy_from(original)
        self._kernel(*self._arguments, **self._launch.sizes)

    def check(self) -> bool:
        return self.difference() is None

    def difference(self) -> str | None:
        for each in self._memory:
            if wrong := count_wrong(each.before, each.after, each.now(), self._job.tolerance, each.is_struct):
                return f"{wrong:,} of the {each.after.size // (4 if each.is_struct else 1):,} numbers in '{each.name}'"
        return None


def replay(job: ReplayJob, identifier: str, api: str) -> ReplayOutcome:
    """Checks the kernel, times it, and checks it again."""
    device, workload = exact_device(identifier, api), _Replayed(job)
    workload.setup(device)
    start = time.perf_counter()
    workload.step()
    if difference := workload.difference():
        return ReplayOutcome(difference)
    while time.perf_counter() < start + _WARM_SECONDS:
        workload.step()
        device.wait()
    tracer = Tracer(device, single_out=lambda call: True)
    samples: list[float] = []
    start = time.perf_counter()
    while len(samples) < _MOST_SAMPLES and not _is_enough(len(samples), time.perf_counter() - start):
        (launch,) = tracer.follow(workload.step).launches
        samples.append(max(launch.seconds or 0.0, 0.0))
    return ReplayOutcome(workload.difference(), samples)


def examine(job: ReplayJob, identifier: str, api: str, seconds: float) -> KernelFindings:
    """Runs the experiments of `explain` on a launch that takes `seconds`."""
    device, workload = exact_device(identifier, api), _Replayed(job)
    workload.setup(device)
    (call,) = first_calls(device, workload.step)
    return experiments.examine_launch(workload, device, call, seconds)


def _is_enough(samples: int, seconds: float) -> bool:
    if samples >= FEWEST_SAMPLES:
        return seconds > _TIMING_SECONDS
    return samples >= _FEWEST_SLOW_SAMPLES and seconds > _LONGEST_TIMING_SECONDS


def reading_seconds(sizes: list[int], identifier: str, api: str) -> list[float]:
    """The time of reading so many bytes once, for each size."""
    device = exact_device(identifier, api)
    most = min(_MOST_READ_BYTES, device.limits.memory // 8)
    times = {
        nbytes: experiments.reading_seconds(device, {device.zeros(nbytes, np.uint8)})
        for nbytes in {min(size, most) for size in sizes}
    }
    return [times[min(size, most)] * max(size / most, 1) for size in sizes]
