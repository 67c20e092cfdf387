"""When a device ran kernels, copied or idled, and the timeline as a file that Perfetto opens."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scops.base.store import write_atomically
from scops.bench.profile.records import ESTIMATED, CommandKind, ProcessRecord, SeenDevice
from scops.runtime.tracing.trace import Split

Times = NDArray[np.int64]
_ON_DEVICE, _TRANSFERS = (CommandKind.KERNEL, CommandKind.MOVE), (CommandKind.UPLOAD, CommandKind.DOWNLOAD)
_SLOWEST_COPY_NANOSECONDS = 1  # for a byte
_EVENTS_IN_A_PART = 10_000


class DeviceTimeline:
    """The commands of one process on one device. Where a kernel and a transfer overlap, the kernel counts."""

    def __init__(self, record: ProcessRecord, device: SeenDevice) -> None:
        self._record, self._device = record, device
        commands = record.commands()
        commands = commands[np.array([each.device == device for each in record.series], bool)[commands["series"]]]
        is_kernel = np.array([each.kind in _ON_DEVICE for each in record.series], bool)[commands["series"]]
        first = commands["start"].min() if len(commands) else 0
        start, end = commands["start"] - first, commands["end"] - first
        # A driver may copy through a buffer of its own before the command starts. That shows only in a longer call.
        call = np.minimum(commands["returned"] - commands["called"], commands["bytes"] * _SLOWEST_COPY_NANOSECONDS)
        earliest = np.where(is_kernel, start, np.minimum(start, end - call).clip(0))
        self._kernels, self._busy = _merged(start[is_kernel], end[is_kernel]), _merged(earliest, end)
        self._sums = int((end - start)[is_kernel].sum()), int((end - start)[~is_kernel].sum())

    def split(self) -> Split:
        """Of the device's whole span. Commands beyond the timeline are taken to overlap as those in it do."""
        span = self._record.spans[self._device]
        kernels, busy = (int((ends - starts).sum()) for starts, ends in (self._kernels, self._busy))
        parts: list[float] = []
        for kinds, covered, seen in zip((_ON_DEVICE, _TRANSFERS), (kernels, busy - kernels), self._sums, strict=True):
            total = sum(s.seconds for s in self._record.series if s.device == self._device and s.kind in kinds)
            parts.append(min(total * covered / seen if seen else total, span - sum(parts)))
        return Split(parts[0], max(span - sum(parts), 0.0), parts[1])

    def shares(self, bins: int) -> list[tuple[float, float]]:
        """The shares of kernels and of transfers in each of so many equal parts of the timeline."""
        if not (length := self.nanoseconds):
            return []
        edges = np.linspace(0, length, bins + 1)
        kernels, busy = (np.diff(_covered(each, edges)) / (length / bins) for each in (self._kernels, self._busy))
        return [(round(float(k), 3), round(max(float(b - k), 0.0), 3)) for k, b in zip(kernels, busy, strict=True)]

    @property
    def nanoseconds(self) -> int:
        return int(self._busy[1].max(initial=0))


def _merged(starts: Times, ends: Times) -> tuple[Times, Times]:
    """The union of intervals, in order."""
    order = np.argsort(starts, kind="stable")
    starts, reached = starts[order], np.maximum.accumulate(ends[order])
    is_first = np.ones(len(starts), bool)
    is_first[1:] = starts[1:] > reached[:-1]
    return starts[is_first], reached[np.roll(is_first, -1)]


def _covered(intervals: tuple[Times, Times], moments: NDArray[Any]) -> NDArray[Any]:
    """How much of the intervals lies before each moment."""
    starts, ends = intervals
    if not len(starts):
        return np.zeros(len(moments))
    totals = np.cumsum(ends - starts)
    corners, heights = np.column_stack([starts, ends]), np.column_stack([totals - (ends - starts), totals])
    return np.asarray(np.interp(moments, corners.ravel(), heights.ravel()))


def write_trace(records: Sequence[ProcessRecord], path: Path) -> None:
    """Writes Chrome's trace event format, with a track for each queue and one for the host."""
    origin = min((int(c["called"].min()) for record in records if len(c := record.commands())), default=0)

    def parts() -> Iterator[bytes]:
        lines = ['{"displayTimeUnit": "ns", "traceEvents": [']
        events = (event for number, record in enumerate(records, 1) for event in _events(record, number, origin))
        for index, event in enumerate(events):
            lines.append(f"{',' if index else ''}\n{json.dumps(event)}")
            if len(lines) == _EVENTS_IN_A_PART:
                yield "".join(lines).encode()
                lines = []
        yield "".join([*lines, "\n]}\n"]).encode()

    write_atomically(path, parts())


def _events(record: ProcessRecord, process: int, origin: int) -> Iterator[dict[str, Any]]:
    yield {"ph": "M", "pid": process, "name": "process_name", "args": {"name": record.program}}
    commands = record.commands().copy()
    for device in record.spans:
        mine = np.array([each.device == device for each in record.series], bool)[commands["series"]]
        if mine.any():  # no command starts before it is queued, and some start at once
            offset = (commands["start"] - commands["called"])[mine].min()
            commands["start"][mine] -= offset
            commands["end"][mine] -= offset
    tracks: dict[tuple[int, int], int] = {}
    lane_ends: dict[int, list[int]] = {}  # commands of one queue may overlap, and those of a track may not
    for number, queue, nbytes, _, returned, start, end in commands[
        np.argsort(commands["start"], kind="stable")
    ].tolist():
        series, ends = record.series[number], lane_ends.setdefault(queue, [])
        lane = next((lane for lane, last in enumerate(ends) if last <= start), len(ends))
        ends[lane : lane + 1] = [end]
        if (queue, lane) not in tracks:
            tracks[queue, lane] = len(tracks) + 1
            name = f"{series.device.name}, queue {queue}" if series.device else "Host"
            yield {"ph": "M", "pid": process, "tid": len(tracks), "name": "thread_name", "args": {"name": name}}
        place = {"ph": "X", "pid": process, "tid": tracks[queue, lane]}
        times = {"ts": (start - origin) / 1000, "dur": (end - start) / 1000}
        facts = {"bytes": nbytes} | ({"estimated": True} if returned == ESTIMATED else {})
        yield {**place, **times, "name": series.name, "cat": series.kind.name.lower(), "args": facts}
