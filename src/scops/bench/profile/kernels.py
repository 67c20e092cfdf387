"""Examines the heaviest kernels: from their sources and sizes, and with --replay by running them through every API."""

import contextlib
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scops.base.errors import CompileError, Error, InputError
from scops.base.stop import Stop, Stopped
from scops.base.worker import Deadline, Worker
from scops.bench.explain.findings import ContentionTrial, KernelFindings
from scops.bench.explain.mix import operation_mix
from scops.bench.profile import stages
from scops.bench.profile.agreement import tolerance_of
from scops.bench.profile.records import CaptureState, CommandSeries, SeenDevice
from scops.bench.profile.result import ApiReplay
from scops.bench.profile.sources import source_of
from scops.bench.results.statistics import FEWEST_SAMPLES, estimate
from scops.compiler.source import Source
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest, cards

_LONGEST_SECONDS = 300  # for one kernel through one API, with its build
_MOST_UNLIKE, _LAUNCH_SECONDS = 8, 1e-5  # a replay is timed without the launch itself
_SHORTEST_SECONDS = 5e-7
_LONGEST_PROBLEM = 300  # characters
_LEFT_OUT = {
    CaptureState.NOT_TRIED: "none of its launches was captured",
    CaptureState.TOO_LARGE: "its memory, before and after, exceeds --capture-limit or half the free disk space",
    CaptureState.NO_ROOM: "other kernels filled --capture-limit or half the free disk space",
    CaptureState.UNREADABLE: "it has an argument that cannot be read, such as shared virtual memory",
    CaptureState.MIGHT_BLOCK: "waiting for it in a callback or with a user event open could have hung the program",
    CaptureState.NOT_WRITTEN: "its capture could not be written, as on a full disk, or the program ended meanwhile",
}


@dataclass
class HeavyKernel:
    """What is known so far of one kernel, whose `findings` cover all its launches."""

    series: CommandSeries
    findings: KernelFindings
    source: Source | None
    left_out: str | None  # why it cannot be replayed
    apis: list[ApiReplay] = field(default_factory=list)

    @property
    def is_typical(self) -> bool:
        """Whether the launch that was replayed can stand for the others."""
        replayed = self.apis[0].seconds if self.apis else None
        usual = self.findings.seconds / max(self.findings.launches, 1)
        return not replayed or usual <= _MOST_UNLIKE * replayed + _LAUNCH_SECONDS

    @classmethod
    def of(cls, series: CommandSeries, seconds: float, launches: int) -> "HeavyKernel":
        """`series` stands for all launches of its name."""
        source, mix, left_out = None, {}, _LEFT_OUT.get(series.capture)
        try:
            if "..." in series.name:
                raise InputError("its name is too long for the layer")
            source = source_of(series.folder, series.program)
            mix = operation_mix(source.text, series.name, "-cl-single-precision-constant" in source.flags)
        except Error as error:
            left_out = _brief(error)
        items, groups, nbytes = (
            max(total // max(series.calls, 1), 1) for total in (series.work_items, series.groups, series.nbytes)
        )
        findings = KernelFindings(series.name, seconds, launches, items, groups, nbytes, 0.0, mix)
        return cls(series, replace(findings, obstacle="that needs --replay"), source, left_out)


def apis_of(seen: SeenDevice, asked: DeviceRequest) -> list[Device]:
    """The card that the program used, or the one asked for, through each API. The program's own comes first."""
    import pyopencl as cl

    from scops.runtime.backends.opencl.drivers import offer_of, platforms

    used = []
    for platform in platforms():
        with contextlib.suppress(cl.Error):
            if platform.name.strip() == seen.platform:
                used += [offer_of(each) for each in platform.get_devices() if each.name.strip() == seen.name]
    for card in cards(None if asked.device is None else str(asked.device)):
        opencl = [each for each in card if each.offer.api == "opencl"]
        own = [d for d in opencl for o in used if (d.offer.driver, d.offer.hardware) == (o.driver, o.hardware)]
        if first := next(iter(own if asked.device is None else own + opencl), None):
            others = card if asked.api is None else next(cards(first.id, asked.api))[:1]
            return [first, *(each for each in others if each is not first)]
    raise InputError(f"scops cannot reach {seen.name} through {seen.platform}, as `scops devices` shows")


class KernelExaminer:
    """Has a worker for each API. Close it."""

    def __init__(self, devices: Sequence[Device], stop: Stop, tell: Callable[[str], None]) -> None:
        self._devices, self._stop, self._tell = devices, stop, tell
        self._workers: dict[str, Worker] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def time_reading(self, kernels: Sequence[HeavyKernel]) -> None:
        """Finds how long the card takes merely to read as many bytes as each kernel's arrays have. Raises Error."""
        sizes = [each.findings.array_bytes for each in kernels]
        for kernel, seconds in zip(kernels, self._call(self._devices[0], stages.reading_seconds, sizes), strict=True):
            kernel.findings = replace(kernel.findings, reading_seconds=seconds * kernel.findings.launches)

    def replay(self, kernel: HeavyKernel) -> None:
        """Raises Stopped."""
        kernel.findings = replace(kernel.findings, obstacle="that needs a typical launch that can be replayed")
        if kernel.left_out or kernel.source is None:
            return
        series = kernel.series
        self._tell(f"Replaying {series.name} through {', '.join(device.api for device in self._devices)}")
        capture = series.folder / f"capture-{series.number}"
        job = stages.ReplayJob(series.name, kernel.source, capture, tolerance_of(kernel.findings.mix))
        for device in self._devices:
            try:
                kernel.apis.append(_row(device.api, self._call(device, stages.replay, job)))
            except Stopped:
                raise
            except Error as error:
                kernel.apis.append(ApiReplay(device.api, None, problem=_brief(error)))
        if kernel.is_typical and (seconds := kernel.apis[0].seconds):
            try:
                kernel.findings = _scaled(self._call(self._devices[0], stages.examine, job, seconds), kernel.findings)
            except Stopped:
                raise
            except Error as error:
                kernel.findings = replace(kernel.findings, obstacle=_brief(error))

    def _call(self, device: Device, function: Callable[..., object], first: object, *rest: object) -> Any:
        worker = self._workers.setdefault(device.api, Worker())
        worker.submit(function, first, device.id, device.api, *rest)
        try:
            return worker.wait(self._stop, Deadline(_LONGEST_SECONDS))
        except (CompileError, InputError):
            raise
        except Error:  # a fault spoils the context
            self._workers.pop(device.api).close()
            raise


def _row(api: str, outcome: stages.ReplayOutcome) -> ApiReplay:
    if outcome.difference:
        return ApiReplay(api, False, problem=f"{outcome.difference} differ from the program's")
    if statistics.median(samples := outcome.samples) < _SHORTEST_SECONDS:
        return ApiReplay(api, True, problem="it agrees, but its time is lost in that of launching it")
    ends = estimate(samples)[1:] if len(samples) >= FEWEST_SAMPLES else (min(samples), max(samples))
    return ApiReplay(api, True, statistics.median(samples), ends)


def _scaled(one: KernelFindings, whole: KernelFindings) -> KernelFindings:
    """The findings for one launch, as if for all."""
    factor = whole.seconds / one.seconds
    return replace(
        one,
        seconds=whole.seconds,
        launches=whole.launches,
        reading_seconds=one.reading_seconds * factor,
        grafted_seconds=one.grafted_seconds * factor,
        trials={unit: ContentionTrial(t.alone * factor, t.added * factor) for unit, t in one.trials.items()},
    )


def _brief(error: Error) -> str:
    """A compiler's first complaint stands for its log."""
    lines = str(error).splitlines() or [""]
    return next((line for line in lines if "error" in line), lines[0]).strip()[:_LONGEST_PROBLEM].rstrip(".")
