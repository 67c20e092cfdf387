"""Finds the process that feeds a card, and how busy its threads are. It reads Linux's /proc, and else finds nothing."""

import contextlib
import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from scops.base.text import decode, printable

PROCESSES = Path("/proc")
_CARD_FILE = re.compile(r"/dev/(nvidia\d+|nvidia-uvm|kfd|dxg|dri/renderD\d+)")
_COMPUTE_FILE = re.compile(r"/dev/(nvidia-uvm|kfd|dxg)")  # which a desktop's programs do not open
_TICK_SECONDS = 0.01  # Linux shows programs this unit, whatever its own timer does


@dataclass(frozen=True)
class Feeder:
    pid: int
    name: str
    busiest_thread: float  # in cores
    all_threads: float
    is_guess: bool  # it has some card open, but the driver did not name it


class ThreadMeter:
    """The CPU time of one process's threads from now on. It keeps what it saw of a thread that ends."""

    def __init__(self, pid: int, is_guess: bool = False) -> None:
        self._pid, self._is_guess, self._name = pid, is_guess, _name(pid)
        self._first = _thread_seconds(pid)
        self._last = dict(self._first)
        self._start = self._end = time.monotonic()

    def read(self) -> None:
        if seconds := _thread_seconds(self._pid):
            self._last |= seconds
            self._end = time.monotonic()

    def result(self) -> Feeder | None:
        if self._end == self._start:
            return None
        used = [(last - self._first.get(thread, 0)) / (self._end - self._start) for thread, last in self._last.items()]
        return Feeder(self._pid, self._name, min(max(used), 1.0), sum(used), self._is_guess)


def can_see_processes() -> bool:
    return (PROCESSES / "self").exists()


def exists(pid: int) -> bool:
    return bool(_thread_seconds(pid))


def suspects(named: Iterable[int]) -> list[ThreadMeter]:
    """`named` are the driver's numbers, which in a container may be those of other processes, or of none."""
    confirmed = [pid for pid in named if pid != os.getpid() and exists(pid) and _holds(pid, _CARD_FILE) is not False]
    if confirmed:
        return [ThreadMeter(pid) for pid in confirmed]
    everyone = (int(folder.name) for folder in PROCESSES.glob("[0-9]*"))
    return [ThreadMeter(pid, is_guess=True) for pid in everyone if pid != os.getpid() and _holds(pid, _COMPUTE_FILE)]


def _holds(pid: int, device_file: re.Pattern[str]) -> bool | None:
    """Whether the process has such a file open, or None for another user's process, as BOINC's often are."""
    try:
        links = list((PROCESSES / str(pid) / "fd").iterdir())
    except OSError:
        return None
    for link in links:
        with contextlib.suppress(OSError):
            if device_file.fullmatch(link.readlink().as_posix()):
                return True
    return False


def _name(pid: int) -> str:
    with contextlib.suppress(OSError):
        return printable(decode((PROCESSES / str(pid) / "comm").read_bytes()).strip()).replace("\n", " ")
    return "?"


def _thread_seconds(pid: int) -> dict[str, float]:
    seconds = {}
    with contextlib.suppress(OSError):
        for thread in (PROCESSES / str(pid) / "task").iterdir():
            with contextlib.suppress(OSError, ValueError, IndexError):
                fields = (thread / "stat").read_bytes().rpartition(b")")[2].split()  # a name may hold anything
                seconds[thread.name] = (int(fields[11]) + int(fields[12])) * _TICK_SECONDS  # user's and system's
    return seconds
