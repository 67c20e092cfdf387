"""Takes every measurement that the rules need."""

import collections
import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scops.base.errors import CompileError, Error, InputError, OutOfMemory
from scops.bench.explain import rules
from scops.bench.explain.contention import LONGEST_KERNEL_SECONDS, ContentionLoad
from scops.bench.explain.findings import KernelFindings, StepFindings
from scops.bench.explain.mix import operation_mix
from scops.bench.workload import Workload
from scops.runtime.device import Device
from scops.runtime.marker import LONGEST_SLEEP_SECONDS
from scops.runtime.memory.array import Array
from scops.runtime.memory.image import Image
from scops.runtime.program import Kernel
from scops.runtime.tracing.checked_call import CheckedCall
from scops.runtime.tracing.timer import timer_of
from scops.runtime.tracing.trace import Trace, split_of
from scops.runtime.tracing.tracer import Tracer, step_seconds, trace_runs

_WARM_SECONDS, _TIMING_SECONDS, _CONTENTION_SECONDS = 0.15, 0.1, 1.5
_LEAST_SHARE_OF_STEP = 0.3  # below which kernels cannot be the limit
_LEAST_SHARE_OF_KERNELS, _MOST_KERNELS = 0.1, 4
_SAMPLE, _ROUNDS = 16, 3  # launches of a kernel that are timed alone, and how often
_SLOW_CALL, _CALL_SECONDS, _WAIT_SECONDS = 8, 5e-6, 3e-4
_READ_WORDS, _READ_GROUP = {False: 8, True: 128}, 128  # on a card, and on a CPU


class _Timed(NamedTuple):
    """One kernel in a run of steps."""

    sample: list[CheckedCall]
    launches: int
    seconds: float
    longest: float


def measure(workload: Workload, device: Device) -> StepFindings:
    """Runs the experiments on a workload that is set up. Raises Error if its answer is wrong before or after."""
    workload.step()
    _check(workload, device, "so its speed means nothing")
    deadline = time.perf_counter() + _WARM_SECONDS
    while time.perf_counter() < deadline:
        workload.step()
        device.wait()
    seconds = step_seconds(device, workload.step, _TIMING_SECONDS)
    tracer = Tracer(device)
    traces = trace_runs(tracer, workload.step, seconds, _TIMING_SECONDS)
    last, steps, measured = traces[-1], traces[-1].steps, seconds
    if any(each.has_work for each in traces) and not any(each.submissions or each.copies for each in traces):
        raise Error("its step launches from another thread, where scops cannot follow it")
    seconds = min(seconds, statistics.median(_most_seconds(each, timer_of(device).call_seconds) for each in traces))
    split = split_of(traces, seconds)
    findings = StepFindings(
        seconds=seconds,
        disturbed_seconds=measured - seconds,
        split=split,
        own_seconds=statistics.median(each.own for each in traces) / steps,
        launches=len(last.launches) / steps,
        submissions=last.submissions / steps,
        waits=last.waits / steps,
        copies=last.copies / steps,
        transferred_bytes=last.transferred_bytes / steps,
        moving_seconds=0.0,
        compute_units=device.limits.compute_units,
        cache_bytes=device.limits.cache,
        is_cpu=device.limits.is_cpu,
    )
    if split.kernels >= _LEAST_SHARE_OF_STEP * seconds:
        timed = _time_kernels(workload, device, tracer.calls, steps)
        total = sum(each.seconds for each in timed) / steps
        moving = max(0.0, split.kernels - total) if last.moved_bytes else 0.0
        scale = (split.kernels - moving) / total if total else 0.0  # a launch that is timed alone finds colder caches
        timed = [each._replace(seconds=each.seconds * scale) for each in timed[:_MOST_KERNELS]]
        timed = [each for each in timed if each.seconds / steps >= _LEAST_SHARE_OF_KERNELS * split.kernels]
        kernels = [_examine(workload, device, each, steps, _CONTENTION_SECONDS / len(timed)) for each in timed]
        findings = replace(findings, moving_seconds=moving, kernels=kernels)
    _check(workload, device, "though it was right at first: does its check hold after any number of steps?")
    return findings


def _most_seconds(run: Trace, call_seconds: float) -> float:
    """What a step could take if nothing in it overlapped, and each call were slow. More is another program's doing."""
    calls = max(len(run.launches), run.submissions) * _SLOW_CALL * max(call_seconds, _CALL_SECONDS)
    waits = run.waits * _WAIT_SECONDS + min(run.kernels / 3, run.waits * LONGEST_SLEEP_SECONDS)
    return (run.kernels + run.transfers + run.own + calls + waits) / run.steps


def _check(workload: Workload, device: Device, consequence: str) -> None:
    device.wait()
    if not workload.check():
        raise Error(f"its answer on {device} is wrong, {consequence}")


def _time_kernels(workload: Workload, device: Device, calls: Sequence[CheckedCall], steps: int) -> list[_Timed]:
    """The kernels' times, the longest first. A step that builds its kernels anew has none that can be followed."""
    counts = collections.Counter(call.kernel for call in calls)
    seen: collections.Counter[Kernel] = collections.Counter()

    def is_sampled(call: CheckedCall) -> bool:
        seen[call.kernel] += 1
        count = counts[call.kernel]
        return count > 0 and (seen[call.kernel] - 1) * _SAMPLE % count < _SAMPLE  # evenly through the run

    tracer, samples = Tracer(device, single_out=is_sampled), {}
    rounds: dict[Kernel, list[list[float]]] = collections.defaultdict(list)
    for _ in range(_ROUNDS):
        seen.clear()
        launches = tracer.follow(workload.step, steps).launches
        pairs = zip(tracer.calls, launches, strict=True)
        alone = [(call, launch.seconds) for call, launch in pairs if launch.seconds is not None]
        for kernel in {call.kernel for call, _ in alone}:
            samples[kernel] = [call for call, _ in alone if call.kernel is kernel]
            rounds[kernel].append([max(seconds, 1e-7) for call, seconds in alone if call.kernel is kernel])
    timed = [
        _Timed(samples[k], counts[k], counts[k] * min(map(statistics.fmean, times)), min(map(max, times)))
        for k, times in rounds.items()
    ]
    return sorted(timed, key=lambda each: -each.seconds)


def examine_launch(workload: Workload, device: Device, call: CheckedCall, seconds: float) -> KernelFindings:
    """The experiments on a workload whose step makes this one launch, which takes `seconds`."""
    return _examine(workload, device, _Timed([call], 1, seconds, seconds), 1, _CONTENTION_SECONDS)


def _examine(workload: Workload, device: Device, timed: _Timed, steps: int, budget: float) -> KernelFindings:
    call = max(timed.sample, key=lambda call: math.prod(call.launch.global_size))
    source, items = call.recipe.source, math.prod(call.launch.global_size)
    data = {argument for argument in call.arguments if isinstance(argument, Array | Image)}
    findings = KernelFindings(
        name=call.kernel.name,
        seconds=timed.seconds / steps,
        launches=timed.launches / steps,
        work_items=items,
        groups=items // math.prod(call.launch.local_size),
        array_bytes=sum(math.prod(each.shape) * each.dtype.itemsize for each in data),
        reading_seconds=reading_seconds(device, call.own_arrays) * timed.launches / steps,
        mix=operation_mix(source.flattened(), call.kernel.name, "-cl-single-precision-constant" in source.flags),
    )
    if device.limits.is_cpu:
        return replace(findings, obstacle="a CPU's core runs one work-item at a time, so little would overlap")
    if rules.is_brief(findings) or rules.is_sparse(findings, device.limits.compute_units):
        return replace(findings, obstacle="its launches are too small")
    if timed.longest > LONGEST_KERNEL_SECONDS:
        return replace(findings, obstacle=f"it would make a launch of {timed.longest * 1e3:.0f} ms too long")
    try:
        load = ContentionLoad(device, timed.sample, timed.launches)
    except (CompileError, InputError, OutOfMemory) as error:
        reason = "the kernel does not compile with it" if isinstance(error, CompileError) else str(error)
        return replace(findings, obstacle=reason)
    trials, overhead = load.measure(workload.step, steps, timed.seconds, timed.longest, budget)
    return replace(findings, trials=trials, grafted_seconds=max(findings.seconds + overhead, findings.seconds / 2))


def reader(device: Device) -> Kernel:
    is_cpu = device.limits.is_cpu
    defines = {"WORDS": _READ_WORDS[is_cpu], "GROUP": _READ_GROUP, "IS_CPU": int(is_cpu)}
    return device.compile(Path(__file__).with_name("read.cl"), defines)["read_once"]


def reading_seconds(device: Device, arrays: set[Array]) -> float:
    """The time of reading the arrays once. None may be borrowed, since that need not start at a whole word."""
    timer, read, out, work = timer_of(device), reader(device), device.empty(1, np.uint32), []
    group_bytes = 4 * _READ_WORDS[device.limits.is_cpu] * _READ_GROUP
    for array in arrays:
        if groups := array.nbytes // group_bytes:
            call = CheckedCall.from_arguments(
                read, array, out, 0, global_size=groups * _READ_GROUP, local_size=_READ_GROUP
            )
            work.append(timer.direct(call))
    return max(0.0, min(timer.time(work) for _ in range(2 * _ROUNDS))) if work else 0.0
