"""Reads what the layer left of each process. layer/layer.h defines the layout."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scops.base import store
from scops.base.errors import DamagedFile

TITLE, VERSION = b"scops record", 1
NANOSECOND = 1e-9
MOST_PROCESSES = 1024
ESTIMATED = -1  # as `returned`, for a command that was not timed: see layer/sampling.c
_TEXT, _MOST_DEVICES = "S128", 16


def numbers(names: str) -> list[tuple[str, str]]:
    return [(name, "<i8") for name in names.split()]


_DEVICE = np.dtype([("name", _TEXT), ("platform", _TEXT), *numbers("is_cpu compute_units first_start last_end")])
_HEADER = np.dtype(
    [
        ("title", "S16"),
        ("program", _TEXT),
        *numbers("version device_count series_count command_count waits own building copying capturing"),
        ("devices", _DEVICE, _MOST_DEVICES),
    ]
)
_SERIES = np.dtype(
    [
        ("name", _TEXT),
        *numbers("kind device program calls timed time bytes work_items groups"),
        *numbers("capture_state captured_bytes tried_items"),
    ]
)
COMMAND = np.dtype(numbers("series queue bytes called returned start end"))


class CommandKind(IntEnum):
    KERNEL = 0
    UPLOAD = 1
    DOWNLOAD = 2
    MOVE = 3  # a fill or a copy within the device
    BUILD = 4


class CaptureState(IntEnum):
    NOT_TRIED = 0
    CAPTURED = 1
    TOO_LARGE = 2
    NO_ROOM = 3
    UNREADABLE = 4
    MIGHT_BLOCK = 5
    NOT_WRITTEN = 6


class SeenDevice(NamedTuple):
    number: int  # among the like cards that its process used
    name: str
    platform: str
    is_cpu: bool
    compute_units: int


@dataclass(frozen=True, eq=False)
class CommandSeries:
    """All commands of one name, program and device in one process. The numbers are sums over them."""

    folder: Path
    number: int
    name: str
    kind: CommandKind
    device: SeenDevice | None  # None for work on the host
    program: int
    calls: int
    timed: int
    seconds: float
    nbytes: int
    work_items: int
    groups: int
    capture: CaptureState


@dataclass(frozen=True, eq=False)
class ProcessRecord:
    folder: Path
    program: str
    waits: int
    # The host's seconds between the first command and the last:
    own: float  # outside OpenCL
    building: float
    copying: float  # into new buffers
    capturing: float
    spans: dict[SeenDevice, float]  # from the start of the first command to the end of the last
    series: list[CommandSeries]
    command_count: int

    def commands(self) -> NDArray[Any]:
        """The timeline. A long run has only its beginning."""
        content = store.read_bytes(self.folder / "timeline") or b""
        commands = np.frombuffer(content, COMMAND, min(self.command_count, len(content) // COMMAND.itemsize))
        return commands[(commands["series"] >= 0) & (commands["series"] < len(self.series))]

    def estimated_launches(self) -> Counter[str]:
        """Those in the timeline, by their kernels' names. Small reads may be estimated too, but take little time."""
        commands = self.commands()
        numbers = commands["series"][commands["returned"] == ESTIMATED]
        return Counter(each.name for n in numbers.tolist() if (each := self.series[n]).kind == CommandKind.KERNEL)

    @property
    def device_seconds(self) -> float:
        return sum(each.seconds for each in self.series if each.device)


def read_records(folder: Path) -> list[ProcessRecord]:
    """Those in the folder's numbered subfolders, or its own. They may still be growing. Raises StorageError."""
    return [record for each in [folder, *process_folders(folder)] if (record := _read(each))]


def process_folders(folder: Path) -> list[Path]:
    numbered = (name for name in store.names(folder) if name.isascii() and name.isdigit())
    return [folder / name for name in sorted(numbered, key=int)]


def _read(folder: Path) -> ProcessRecord | None:
    path = folder / "totals"
    content = store.read_bytes(path) or b""
    if not content[: len(TITLE)].strip(b"\0"):  # the process ended while it made the file
        return None
    try:
        (header,) = np.frombuffer(content, _HEADER, 1)
        if header["title"] == TITLE and header["version"] > VERSION:
            raise store.NewerFormat(
                f"{path} has record format {header['version']} and this scops reads up to {VERSION}: upgrade scops"
            )
        if header["title"] != TITLE or min(header[name] for name in ("series_count", "command_count", "waits")) < 0:
            raise ValueError
        return _parse(folder, header, np.frombuffer(content, _SERIES, header["series_count"], _HEADER.itemsize))
    except (ValueError, IndexError):
        raise DamagedFile(f"{path} is damaged, or is not a record of scops profile") from None


def _parse(folder: Path, header: Any, rows: NDArray[Any]) -> ProcessRecord:
    spans: dict[SeenDevice, float] = {}
    for name, platform, is_cpu, units, first_start, last_end in header["devices"][: header["device_count"]].tolist():
        facts = _text(name), _text(platform), bool(is_cpu), units
        device = SeenDevice(sum(other[1:] == facts for other in spans), *facts)
        spans[device] = max(last_end - first_start, 0) * NANOSECOND
    devices, series = list(spans), []
    for number, (name, kind, index, program, calls, timed, time, *sums, state, _, _) in enumerate(rows.tolist()):
        if min(calls, timed, time, *sums) < 0:
            raise ValueError
        where = folder, number, _text(name), CommandKind(kind), devices[index] if index >= 0 else None, program
        nbytes, items, groups = sums
        series.append(
            CommandSeries(*where, calls, timed, time * NANOSECOND, nbytes, items, groups, CaptureState(state))
        )
    own, building, copying, capturing = (
        max(int(header[use]), 0) * NANOSECOND for use in ("own", "building", "copying", "capturing")
    )
    program, waits, count = _text(header["program"]), int(header["waits"]), int(header["command_count"])
    return ProcessRecord(folder, program, waits, own, building, copying, capturing, spans, series, count)


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace").strip()
