"""A whole run: workloads are prepared in waves, side by side, and then timed one at a time.

The host can favour one process for as long as it lives. So a win that the host may decide is timed again in new ones.
"""

import base64
import contextlib
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from scops.base.errors import InputError, OutOfMemory, StorageError
from scops.base.stop import Stop, Stopped
from scops.base.store import write_atomically
from scops.base.version import VERSION
from scops.bench.harness import pace, setting
from scops.bench.harness.measurer import Measurer, WorkloadCases
from scops.bench.harness.meter import PowerMeter
from scops.bench.harness.pool import RunnerCall, WorkerPool, slots_and_wave
from scops.bench.harness.samples import Samples
from scops.bench.loading import Handle
from scops.bench.results.model import ApiVerdict, BenchResult, Run
from scops.bench.results.verdicts import judge
from scops.bench.suite.builtin import Unavailable
from scops.bench.wording import counted
from scops.runtime.device import Device
from scops.runtime.sensors import Sensors

_LONGEST_TIMEOUT, _LONGEST_LABEL = 86400, 200
_KERNELS_DECIDE = 0.9  # the share of a step on a card beyond which the host has no say


@dataclass(frozen=True)
class BenchOptions:
    quick: bool = False
    label: str = ""  # by default the device's name
    timeout: float = pace.STEP_SECONDS
    pictures: Path | None = None  # the folder for them

    def __post_init__(self) -> None:
        if not 1 <= self.timeout <= _LONGEST_TIMEOUT:
            raise InputError(f"--timeout must be from 1 to {_LONGEST_TIMEOUT} seconds")
        if len(self.label) > _LONGEST_LABEL:
            raise InputError(f"--label may have up to {_LONGEST_LABEL} characters, not {len(self.label)}")


class BenchSession:
    """One run of the workloads. `devices` are one card through each of its APIs, and `tell` gets the progress."""

    def __init__(
        self,
        handles: Sequence[Handle],
        devices: Sequence[Device],
        options: BenchOptions,
        stop: Stop,
        tell: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._began, self._handles, self._options, self._tell = time.perf_counter(), handles, options, tell
        first, sensors = devices[0], Sensors.of(devices[0])
        self._meter = PowerMeter(sensors)
        slots, self._wave = slots_and_wave(devices, sensors, options.quick)
        self._pool, self._width = WorkerPool(slots, stop), max(1, len(slots) // len(devices))
        chosen_pace = pace.choose(options.quick, len(handles), first.kind == "cpu")
        self._measurer = Measurer(self._pool, self._meter, chosen_pace, first.id, options.quick, options.timeout)
        self._pending = [
            WorkloadCases(handle, [Samples(handle, device.api) for device in devices]) for handle in handles
        ]
        self._finished: list[WorkloadCases] = []
        self._has_idled = True
        card, created = setting.card_facts(devices, self._meter.idle), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._absent = card.unusable | {api: "it was not asked for" for api in first.apis if api not in card.software}
        self._run = Run(VERSION, created, options.label or card.name, options.quick, 0, setting.host(), card, [], [])

    def run(self) -> Run:
        """Measures every workload. After a request to stop, the result has those that were finished."""
        if setting.is_busy(self._meter.idle):
            self._note("Another program was using the card, so its figures are too low and its watts are shared.")
        if self._meter.has_power and not self._measurer.pace.meters_all:
            self._note("To save time, --quick measures watts only for applications and your own workloads.")
        if len(self._pending) > self._width > 1:
            self._pending.reverse()  # the suite's last take the longest to prepare
        try:
            with contextlib.closing(self._pool):
                self._run_pending()
                for _ in range(self._measurer.pace.processes - 1):
                    self._repeat([workload for workload in self._finished if self._is_in_doubt(workload)])
        except Stopped:
            self._note(f"The run was stopped after {len(self._finished)} of {len(self._handles)} workloads.")
        for workload in sorted(self._finished, key=lambda workload: self._handles.index(workload.handle)):
            self._record(workload)
        return replace(self._run, seconds=time.perf_counter() - self._began, power=self._meter.power)

    def _run_pending(self) -> None:
        self._has_idled = True
        while self._pending:
            self._run_wave(self._next_wave())
            self._has_idled = False

    def _is_in_doubt(self, workload: WorkloadCases) -> bool:
        """Whether it has a winner that the host may have decided."""
        rows = [case.row() for case in workload.running]
        if len(rows) < 2 or not (rows[0].processes > 1 or self._verdict(workload, rows).winner):
            return False
        is_in_kernels = all(row.split and row.split.kernels > _KERNELS_DECIDE * (row.seconds or 0) for row in rows)
        return bool(workload.handle.file) or self._run.device.kind == "cpu" or not is_in_kernels

    def _repeat(self, workloads: Sequence[WorkloadCases]) -> None:
        if workloads:
            self._tell(f"Timing {counted(len(workloads), 'workload')} again in new processes")
            self._pool.renew()
        for first in workloads:
            cases = [Samples(first.handle, case.api) for case in first.running]
            self._pending.append(WorkloadCases(first.handle, cases, first.must_run_alone, first))
        self._run_pending()

    def _next_wave(self) -> list[WorkloadCases]:
        """The next workloads to prepare. A user's get a process each: a write out of bounds would corrupt others."""
        size = math.ceil(len(self._pending) / math.ceil(len(self._pending) / self._wave))
        if any(workload.must_run_alone for workload in self._pending[:size]):
            size = 1
        elif any(workload.handle.file for workload in self._pending[:size]):
            size = min(size, self._width)
        wave, self._pending = self._pending[:size], self._pending[size:]
        return wave

    def _run_wave(self, wave: list[WorkloadCases]) -> None:
        measurer = self._measurer
        if len(wave) > 1:
            self._tell(f"Compiling and checking {len(wave)} workloads")
        measurer.prepare(wave)
        for workload in wave:
            workload.must_run_alone = len(wave) > 1 and any(isinstance(c.failure, OutOfMemory) for c in workload.cases)
        wave.sort(key=lambda workload: self._handles.index(workload.handle))
        for start in range(0, len(wave), self._width):  # so that their last checks too can run side by side
            group = wave[start : start + self._width]
            for workload in group:
                if not workload.must_restart and not workload.must_run_alone:
                    measurer.time(workload, after_idling=workload is wave[0] and (len(wave) > 1 or self._has_idled))
            measurer.check([workload for workload in group if not workload.must_run_alone])
            done = [workload for workload in group if not workload.must_restart and not workload.must_run_alone]
            new = [workload for workload in done if not workload.first]
            self._keep_pictures(measurer.pictures(new, in_full=self._options.pictures is not None))
            for workload in done:
                self._finish(workload)
            measurer.release(group)
            self._pending += [_restarted(workload) for workload in group if workload not in done]

    def _finish(self, workload: WorkloadCases) -> None:
        if workload.first:
            for first, repeat in zip(workload.first.running, workload.cases, strict=True):
                first.failure = repeat.failure
                first.repeats.append(repeat)
            return
        name = workload.handle.name
        for api, failure in self._measurer.trace(workload).items():
            self._note(f"The time of {name} through {api} could not be split: {failure}")
        self._finished.append(workload)
        able = [case for case in workload.cases if not isinstance(case.failure, Unavailable)]
        failed = "".join(f", invalid through {case.api}" for case in able if case.failure)
        self._tell(f"[{len(self._finished)}/{len(self._handles)}] {name}{failed if able else ', skipped'}")

    def _record(self, workload: WorkloadCases) -> None:
        if rows := [case.row() for case in workload.cases if not isinstance(case.failure, Unavailable)]:
            self._run.results.extend(rows)
            self._run.verdicts.append(self._verdict(workload, rows))
        else:
            self._run.skipped[workload.handle.name] = str(workload.cases[0].failure)

    def _verdict(self, workload: WorkloadCases, rows: Sequence[BenchResult]) -> ApiVerdict:
        lacking = {case.api: str(case.failure) for case in workload.cases if isinstance(case.failure, Unavailable)}
        starts = workload.running[0].starts if workload.running else ()
        return judge(rows, {case.api: case.costs() for case in workload.running}, self._absent | lacking, starts)

    def _keep_pictures(self, calls: Sequence[RunnerCall]) -> None:
        for call in calls:
            name, api = call.case.handle.name, call.case.api
            if call.failure:
                self._note(f"{name} has no picture through {api}: {call.failure}")
            elif call.result:
                small, whole = call.result
                self._run.pictures.setdefault(name, base64.b64encode(small).decode())
                if folder := self._options.pictures:
                    stem = re.sub(r"[^\w-]+", "-", f"{name[:100]}-{api}")
                    try:
                        write_atomically(folder / f"{stem}.png", [whole])
                    except StorageError as error:
                        self._note(f"The picture of {name} was not saved: {error}")

    def _note(self, line: str) -> None:
        self._run.notes.append(line)


def _restarted(workload: WorkloadCases) -> WorkloadCases:
    """The workload with no samples. An API that failed by its own fault stays failed."""
    cases = []
    for case in workload.cases:
        was_crowded_out = workload.must_run_alone and isinstance(case.failure, OutOfMemory)
        cases.append(Samples(case.handle, case.api, None if was_crowded_out else case.failure, info=case.info))
    return WorkloadCases(workload.handle, cases, workload.must_run_alone, workload.first)
