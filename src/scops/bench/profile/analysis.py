"""From a run, or from the records in a folder, to a profile."""

import contextlib
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from scops.base.errors import Error, InputError, StorageError
from scops.base.stop import Stopped, stop_on_signals
from scops.base.version import VERSION
from scops.bench.explain import rules
from scops.bench.explain.findings import StepFindings
from scops.bench.profile import launch, library, verdicts
from scops.bench.profile.kernels import HeavyKernel, KernelExaminer, apis_of
from scops.bench.profile.records import (
    MOST_PROCESSES,
    NANOSECOND,
    CaptureState,
    CommandKind,
    CommandSeries,
    ProcessRecord,
    SeenDevice,
    process_folders,
    read_records,
)
from scops.bench.profile.result import CallTotals, Profile, ProfiledKernel
from scops.bench.profile.sources import remember_sources
from scops.bench.profile.timeline import DeviceTimeline, write_trace
from scops.bench.wording import counted, listed
from scops.runtime.discovery import DeviceRequest
from scops.runtime.tracing.trace import Split
from scops.runtime.tuning.timing import time_text

_MOST_HEAVY, _LEAST_SHARE_OF_KERNELS = 5, 0.03
_LEAST_SHARE_OF_TIME = 0.3  # below which kernels cannot be the limit
_PREFERENCE_FOR_CAPTURED = 4  # since the first of many like processes may have taken all the room
_BINS = 240
_NVIDIA_STAMP_SECONDS, _NOTABLE_SHARE = 7e-6, 0.05  # the first is what its driver adds to queueing a timed command
_TRANSFERS = (CommandKind.UPLOAD, CommandKind.DOWNLOAD)
Tell = Callable[[str], None]
_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class ProfileRequest:
    capture_bytes: int = 0  # for all processes. Without any, nothing is replayed
    sleeps: bool = False
    trace: Path | None = None
    device: DeviceRequest = field(default_factory=DeviceRequest)
    frees_stdout: bool = False


def profile_program(command: Sequence[str], asked: ProfileRequest, tell: Tell) -> Profile:
    """Runs the program. Raises InputError if it cannot start, but nothing for what becomes of it."""
    environment = launch.inherited_environment()  # before scops changes any of it
    launch.check_command(command)
    if asked.device != DeviceRequest():
        next(asked.device.cards())  # a wrong choice must not show only after a long run
    layer = library.built(tell)
    with tempfile.TemporaryDirectory(prefix="scops-profile-", ignore_cleanup_errors=True) as name:
        folder = Path(name).absolute()
        layer = launch.listable(layer, folder)
        environment |= library.variables(layer, folder, asked.sleeps, asked.capture_bytes, environment)
        # AddressSanitizer would end a program in which another library is loaded first.
        environment["ASAN_OPTIONS"] = f"verify_asan_link_order=0:{environment.get('ASAN_OPTIONS', '')}"
        ending = launch.run_program(command, environment, asked.frees_stdout)
        notes = [f"The program was ended by a signal: {ending.signal}."] if ending.signal else []
        records = read_records(folder)
        notes += _unrecorded(len(process_folders(folder)), len(records))
        return _analyse(_new_profile(Path(command[0]).name, notes, ending), records, asked, tell)


def _unrecorded(begun: int, recorded: int) -> Iterator[str]:
    """Notes on what is missing, given the numbers of processes that have a folder and a record."""
    if begun > recorded:
        yield f"The records of {begun - recorded:,} of its processes could not be written to {tempfile.gettempdir()}."
    if begun >= MOST_PROCESSES:
        yield f"Only its first {MOST_PROCESSES:,} processes were recorded."
    if not begun:
        yield "It made no OpenCL queue or program that the layer could see, so there is nothing to profile."
        if sys.platform == "win32":
            yield "Windows' loader ignores the layer in an administrator's terminal."


def profile_folder(folder: Path, asked: ProfileRequest, tell: Tell) -> Profile:
    """The profile of the busiest program that has left records there. Raises Error."""
    if not (records := read_records(folder)):
        raise InputError(f"{folder} has no record: let a task start under the lines of `scops profile --boinc`")
    by_program = _grouped(records, lambda record: record.program)
    name, *others = sorted(by_program, key=lambda name: -sum(record.device_seconds for record in by_program[name]))
    notes = [f"{other} is left out. For its profile, read {by_program[other][-1].folder}." for other in others]
    return _analyse(_new_profile(name, notes), by_program[name], asked, tell)


def _new_profile(program: str, notes: list[str], ending: launch.Ending | None = None) -> Profile:
    created = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    status, seconds = ending[:2] if ending else (None, None)
    return Profile(VERSION, created, program, status, seconds, notes=notes)


def _analyse(profile: Profile, records: Sequence[ProcessRecord], asked: ProfileRequest, tell: Tell) -> Profile:
    """A signal meanwhile skips what is left of the work on the device, and the profile is still made."""
    series = [each for record in records for each in record.series if each.calls]
    kernels = _grouped(_of_kinds(series, CommandKind.KERNEL), lambda each: each.name)
    rows = [ProfiledKernel(name, *astuple(_totals(named))[:2]) for name, named in kernels.items()]
    profile = replace(
        profile,
        kernels=sorted(rows, key=lambda row: -row.seconds),
        transfers=_totals(_of_kinds(series, *_TRANSFERS)),
        moves=_totals(_of_kinds(series, CommandKind.MOVE)),
        builds=_totals(_of_kinds(series, CommandKind.BUILD)),
    )
    with stop_on_signals() as stop:
        remember_sources([record.folder for record in records])
        if asked.trace:
            try:
                write_trace(records, asked.trace)
            except StorageError as error:
                profile.notes.append(f"There is no trace: {error}.")
        by_device = _grouped((each for each in series if each.timed), lambda each: each.device)
        by_device.pop(None, None)
        device = max(by_device, key=lambda device: _totals(by_device[device]).seconds, default=None)
        profile.notes.extend(_notes(records, series, device))
        if device is None:
            return profile
        profile, findings = _split_time(profile, records, device)
        if not findings.seconds:
            return profile
        profile.notes.extend(_notes_on_timing(records, device, findings))
        heavy = []
        if asked.capture_bytes or findings.split.kernels >= _LEAST_SHARE_OF_TIME * findings.seconds:
            heavy = _heaviest(_of_kinds(by_device[device], CommandKind.KERNEL))
        try:
            if heavy:
                devices = apis_of(device, asked.device)
                findings = replace(findings, cache_bytes=devices[0].limits.cache)
                with contextlib.closing(KernelExaminer(devices, stop, tell)) as examiner:
                    examiner.time_reading(heavy)
                    for kernel in heavy if asked.capture_bytes else []:
                        examiner.replay(kernel)
        except Stopped:
            profile.notes.append("scops was stopped while it examined the kernels.")
        except Error as error:
            profile.notes.append(f"The kernels' limits rest on their sources alone: {error}.")
    return _conclude(profile, findings, heavy, bool(asked.capture_bytes))


def _split_time(profile: Profile, records: Sequence[ProcessRecord], device: SeenDevice) -> tuple[Profile, StepFindings]:
    """The whole run counts as one step of a workload. Processes count as if one followed the other."""
    users = sorted((r for r in records if r.spans.get(device)), key=lambda record: record.spans[device])
    kernels = gaps = transfers = 0.0
    for record in users:
        split = (timeline := DeviceTimeline(record, device)).split()
        idle = max(split.gaps - record.building - record.capturing, 0.0)
        copying = min(record.copying, idle)
        kernels, gaps, transfers = kernels + split.kernels, gaps + idle - copying, transfers + split.transfers + copying
        if record is users[-1]:
            seconds = timeline.nanoseconds * NANOSECOND
            profile = replace(profile, timeline=timeline.shares(_BINS), timeline_seconds=seconds)
    series = [each for record in users for each in record.series if each.device in (device, None)]
    launches, moves = (_totals(_of_kinds(series, kind)) for kind in (CommandKind.KERNEL, CommandKind.MOVE))
    copies, split = _totals(_of_kinds(series, *_TRANSFERS)), Split(kernels, gaps, transfers)
    findings = StepFindings(
        seconds=kernels + gaps + transfers,
        split=split,
        own_seconds=sum(record.own for record in users),
        launches=launches.calls,
        submissions=launches.calls + moves.calls,
        waits=sum(record.waits for record in users),
        copies=copies.calls,
        transferred_bytes=copies.bytes,
        moving_seconds=min(moves.seconds, kernels),
        compute_units=device.compute_units,
        cache_bytes=0,
        is_cpu=device.is_cpu,
    )
    return replace(profile, device=device.name, platform=device.platform, split=split, idle_seconds=gaps), findings


def _heaviest(kernels: Sequence[CommandSeries]) -> list[HeavyKernel]:
    """Where several programs or processes have a kernel of one name, a heavy one stands for all."""

    def weight(each: CommandSeries) -> float:
        return each.seconds * (_PREFERENCE_FOR_CAPTURED if each.capture == CaptureState.CAPTURED else 1)

    least = _LEAST_SHARE_OF_KERNELS * _totals(kernels).seconds
    named = sorted(_grouped(kernels, lambda each: each.name).values(), key=lambda group: -_totals(group).seconds)
    return [
        HeavyKernel.of(max(group, key=weight), seconds, sum(each.timed for each in group))
        for group in named[:_MOST_HEAVY]
        if (seconds := _totals(group).seconds) > least
    ]


def _conclude(profile: Profile, findings: StepFindings, heavy: Sequence[HeavyKernel], replays: bool) -> Profile:
    findings = replace(findings, kernels=[kernel.findings for kernel in heavy])
    limit, by_name = rules.judge(findings), {kernel.series.name: kernel for kernel in heavy}
    rows = []
    for row in profile.kernels:
        if kernel := by_name.get(row.name):
            own_limit = rules.judge_kernel(kernel.findings, findings).limit
            row = replace(row, limit=own_limit, apis=kernel.apis, verdict=verdicts.verdict(kernel) if replays else None)
        rows.append(row)
    lines = [
        *verdicts.evidence(findings, limit, profile.builds, profile.seconds),
        *verdicts.gains(heavy, findings.seconds),
    ]
    ratios = {api: max(1 - saved / findings.seconds, 0.0) for api, saved in verdicts.savings(heavy).items()}
    return replace(profile, limit=limit, evidence=lines, kernels=rows, time_ratios=ratios)


def _notes(records: Sequence[ProcessRecord], series: Sequence[CommandSeries], main: SeenDevice | None) -> Iterator[str]:
    if records and not any(each.device for each in series):
        yield "It queued no work on an OpenCL device."
    elif records and main is None:
        yield "The driver gave no time for any of its commands."
    if untimed := sum(each.calls - each.timed for each in _of_kinds(series, CommandKind.KERNEL)):
        yield f"The times lack {untimed:,} of the launches, which failed or were not timed."
    if others := sorted({each.device.name for each in series if each.device and each.timed and each.device != main}):
        yield f"The limit is that of the busiest device. The kernels' times include those on {listed(others)}."
    if (busy := sum(bool(record.device_seconds) for record in records)) > 1:
        yield f"The times are sums over {busy} processes. Where those overlap, one may fill another's idle time."
    if cut := [r for r in records if r.command_count < sum(each.timed for each in r.series) - 1]:
        yield f"The timeline has only the first {counted(cut[0].command_count, 'command')}. The totals cover all."


def _notes_on_timing(records: Sequence[ProcessRecord], device: SeenDevice, findings: StepFindings) -> Iterator[str]:
    estimated = sum((record.estimated_launches() for record in records), Counter[str]())
    if estimated:
        yield f"The time of {listed(sorted(estimated))} is from a sample, as timing each launch would slow the program."
    stamping = min((findings.submissions - estimated.total()) * _NVIDIA_STAMP_SECONDS, findings.split.gaps)
    if "NVIDIA" in device.platform and stamping >= _NOTABLE_SHARE * findings.seconds:
        yield f"Up to {time_text(stamping)} of the idle time may come from timing so many brief launches."


def _of_kinds(series: Iterable[CommandSeries], *kinds: CommandKind) -> list[CommandSeries]:
    return [each for each in series if each.kind in kinds]


def _totals(series: Sequence[CommandSeries]) -> CallTotals:
    return CallTotals(sum(s.calls for s in series), sum(s.seconds for s in series), sum(s.nbytes for s in series))


def _grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
