"""The CSV in which `scops watch --log` keeps a card's readings for days. See docs/reference/formats.md."""

import csv
import io
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scops.base import text
from scops.base.errors import InputError
from scops.base.stop import Stop
from scops.bench.watch.observation import summarise
from scops.runtime.sensors import Reading, Sensors

VERSION = 1
_READINGS = ["watts", "load", "memory_load", "core_mhz", "memory_mhz", "celsius"]
COLUMNS = ["time", "seconds", "device", *_READINGS, "throttling", "version"]
_ROW_SECONDS, _PAUSE_SECONDS = 10.0, 0.5
_ASLEEP_SECONDS = 30.0  # between two readings
_MOST_BYTES = 1 << 30


@dataclass(frozen=True)
class PowerLog:
    """The rows that have a power, in order, and without overlap. Times are Unix times, and a missing clock is NaN."""

    device: str
    start: NDArray[np.float64]
    end: NDArray[np.float64]
    watts: NDArray[np.float64]
    core_mhz: NDArray[np.float64]
    memory_mhz: NDArray[np.float64]


def record(path: Path, name: str, sensors: Sensors, seconds: float, stop: Stop, tell: Callable[[str], None]) -> int:
    """Appends rows until the time is up or a stop is requested, and returns their number. Raises InputError."""
    if not seconds > 0:
        raise InputError(f"--seconds must be above 0, not {seconds:g}")
    if sensors.read().watts is None:
        raise InputError(f"{name} has no power sensor that scops can read, so there is nothing to log")
    file, count, end = _Appender(path, _as_text(name), tell), 0, time.monotonic() + seconds
    tell(f"Logging {name} to {path}. Ctrl-C ends it")
    while stop.status is None and (left := end - time.monotonic()) > 0:
        if row := _measure(name, sensors, min(left, _ROW_SECONDS), stop):
            file.append(row)
            count += 1
    return count - file.finish()


def _measure(name: str, sensors: Sensors, seconds: float, stop: Stop) -> list[object] | None:
    """None if the computer slept or its clock was set meanwhile, since nobody knows what the card drew then."""
    readings: list[Reading] = []
    start = last = time.time()
    end = time.monotonic() + seconds
    while not readings or (stop.status is None and time.monotonic() < end):
        time.sleep(max(0, min(_PAUSE_SECONDS, end - time.monotonic())))
        readings.append(sensors.read())
        if not 0 <= (now := time.time()) - last < _ASLEEP_SECONDS:
            return None
        last = now
    seen = summarise(name, last - start, readings, [])
    values = ["" if (value := getattr(seen, key)) is None else f"{value:.6g}" for key in _READINGS]
    stamp = datetime.fromtimestamp(last, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return [stamp, f"{seen.seconds:.3f}", _as_text(name), *values, " + ".join(seen.throttling or ()), VERSION]


def _as_text(name: str) -> str:
    """A spreadsheet would take some names for formulas."""
    name = " ".join(text.printable(name).split())
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name


class _Appender:
    """Opens the file for each row, and keeps the rows while it cannot. On Windows, a spreadsheet locks its file."""

    def __init__(self, path: Path, device: str, tell: Callable[[str], None]) -> None:
        self._path, self._tell = path, tell
        self._waiting: list[list[object]] = []
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a+b") as file:
                file.seek(0)
                head = file.read(4096).decode("utf-8-sig", "replace").splitlines()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        if head and head[0] != ",".join(COLUMNS):
            raise InputError(f"{path} is not a log as this release writes it, and was left alone: give another name")
        if (first := next(csv.reader(head[1:2]), []))[len(COLUMNS) - 1 :] not in ([], [""], [str(VERSION)]):
            raise InputError(f"{path} is from a newer release of scops, and was left alone: give another name")
        if len(first) == len(COLUMNS) and first[2] != device:
            raise InputError(f"{path} is the log of {first[2]}, not of {device}: give --device, or another name")

    def append(self, row: list[object]) -> None:
        self._waiting.append(row)
        if (error := self._write()) and len(self._waiting) == 1:
            self._tell(f"Cannot write {self._path} ({error.strerror}), so its rows wait until that passes")

    def finish(self) -> int:
        """Returns the number of rows that could not be written."""
        if self._waiting and self._write():
            self._tell(f"The last {len(self._waiting):,} rows could not be written to {self._path}")
        return len(self._waiting)

    def _write(self) -> OSError | None:
        try:
            with self._path.open("a+b") as file:
                lines = io.StringIO()
                if size := file.seek(0, io.SEEK_END):
                    file.seek(size - 1)
                    lines.write("" if file.read(1) == b"\n" else "\r\n")  # a crash may have cut the last row off
                csv.writer(lines).writerows(self._waiting if size else [COLUMNS, *self._waiting])
                file.write(lines.getvalue().encode())
        except OSError as error:
            return error
        self._waiting.clear()
        return None


def read(path: Path) -> PowerLog:
    """Takes the file also as a spreadsheet saves it, and passes over damaged rows. Raises InputError."""
    rows, devices = [], set()
    with text.reading(path):
        lines = (line for block in text.blocks_of_lines(path, _MOST_BYTES) for line in block.splitlines())
        header = next(lines, "")
        mark = max(",;\t", key=header.count)
        names = [name.strip('" ').lower() for name in header.split(mark)]
        if not set(COLUMNS) <= set(names):
            raise InputError(f"{path} is not a log of `scops watch --log`")
        for line in lines:
            try:
                row = dict(zip(names, next(csv.reader([line], delimiter=mark), []), strict=True))
                version = int(row["version"])  # the last column, which a row that is cut off lacks
                if version <= VERSION:
                    rows.append(_numbers(row))
                    devices.add(text.cleaned(row["device"]))
            except (ValueError, OverflowError, OSError, csv.Error):
                continue
            if version > VERSION:
                raise InputError(f"{path} is from a newer release of scops: upgrade to read it")
    if not rows:
        raise InputError(f"{path} has no row with a time and a power as `scops watch --log` writes them")
    if len(devices) > 1:
        raise InputError(f"{path} has the rows of {len(devices)} cards: keep a log for each")
    end, seconds, watts, core, memory = np.array(sorted(rows)).T
    start = np.maximum(end - seconds, np.append(-np.inf, end[:-1]))  # two programs may have logged at once
    return PowerLog(devices.pop(), start, end, watts, core, memory)


def _numbers(row: dict[str, str]) -> tuple[float, ...]:
    keys = "seconds", "watts", "core_mhz", "memory_mhz"
    seconds, watts, core, memory = (float(row[key].replace(",", ".") or math.nan) for key in keys)
    if not (0 < seconds < 86400 and 0 < watts < 1e5):
        raise ValueError
    moment = datetime.fromisoformat(row["time"].strip())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), seconds, watts, core, memory
