"""Reads the logs of Folding@home's v7 and v8 clients. Their lines give the time of day in UTC, and seldom the date.

v7 writes `14:02:11:WU01:FS00:0x22:Completed 50000 out of 5000000 steps (1%)`, where FS00 is the slot.
v8 writes `14:02:11:I1:WU37:Completed …`, and has no slots. It may name a part of itself before the unit.
"""

import contextlib
import json
import math
import re
import statistics
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scops.base import text
from scops.base.errors import InputError
from scops.bench.clients.history import DAY, MOST_LOG_BYTES, TASK, History, Incident

LINE = re.compile(
    r"^[ \t]*(?:(?:\x1b|\\x1b|ESC)\[[0-9]+m)?(?:\*{3,40} (?P<bar>(?:Log Started|Date:) [^\n]*)"
    r"|(?:(?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2}):)?(?P<hours>[0-9]{2}):(?P<minutes>[0-9]{2}):(?P<seconds>[0-9]{2}):"
    r"(?:WARNING:|ERROR:|[IWED][0-9 ]?:(?:[A-Za-z]{0,40}:(?=WU)|:)?)?"
    r"(?:(?:WU|Unit )(?P<unit>[0-9]+):(?:FS(?P<slot>[0-9]+):)?(?:0x\w\w:)?)?"
    r"(?:Completed {1,20}(?P<done>[0-9]{1,15})(?: out of (?P<steps>[1-9][0-9]{0,14}) steps|%))?(?P<words>[^\n]*))",
    re.MULTILINE,
)
_DATE = re.compile(
    r"(?:Log Started|Date:) "
    r"(?:(?P<iso>[0-9]{4}-[0-9]{2}-[0-9]{2})|(?P<day>[0-9]{2})/(?P<month>\w{2,3})/(?P<year>[0-9]{2,4}))"
    r"(?:[T-](?P<time>[0-9]{2}:[0-9]{2}:[0-9]{2}))?"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_EVENT = re.compile(
    r"\s*+(?:(?P<start>Starting\s*$|Started FahCore|\*+ Log Started)|Starting Unit (?P<old_start>[0-9]+)"
    r"|Project: (?P<project>[0-9]+) \((?P<place>Run [0-9]+, Clone [0-9]+, Gen [0-9]+)\)"
    r"|Received (?:Unit: .*?project:|WU P)(?P<received>[0-9]+) "
    r"|(?:FahCore|Core|FahCore, running Unit (?P<old_end>[0-9]+),) returned:? (?P<returned>[A-Z_0-9]+) \("
    r"|Final credit estimate, (?P<points>[0-9]{1,15}(?:[.,][0-9]+)?) points|(?P<credited>Credited)"
    r"|Server responded (?P<refused>WORK_QUIT)"
    r"|(?P<bad>Bad State detected)|(?P<no_cuda>Failed to create CUDA context)"
    r"|Using (?P<api>CUDA|OpenCL|HIP).{0,40}?gpu (?P<gpu>[0-9]+)|(?P<on_card>Folding@[hH]ome GPU)"
    r"|Enabled folding slot (?P<slot>[0-9]+): \w+ (?P<resource>\w+)|(?P<wants_cuda>.{0,999}?-cuda-device))"
)
_FINISHED, _KILLED = "FINISHED_UNIT", "FAILED_1"
_NO_FAILURES = {_FINISHED, "INTERRUPTED", "CORE_RESTART", "CORE_OUTDATED"}
_CLOCK_SET_SECONDS = 600  # by which the time may step back within a day
_ASLEEP_SECONDS, _ASLEEP_FRAMES = 1800, 10  # a frame that is longer than both had the computer asleep
_BONUS = 0.75  # in the v8 client's estimate of a unit's points
_MOST_CREDIT_BYTES = 1 << 20
_POINTS = 5  # in a task's row


@dataclass
class _Run:
    """One run of a core, from its start until it returns."""

    start: float
    last: float  # when it last wrote a line
    slot: str
    project: str = ""
    place: str = ""  # of the unit in its project
    is_on_card: bool = False
    is_from_start: bool | None = None  # of the unit. None until it shows its progress.
    frame: tuple[float, float] | None = None  # the time and percentage of its latest progress
    frames: list[float] = field(default_factory=list)  # the end of each, and its seconds
    incidents: list[Incident] = field(default_factory=list)
    cuda_error: str | None = None  # why CUDA is not used, if it was wanted. Empty until the line that says so.


@dataclass
class _Project:
    """A project's units on one slot."""

    rows: list[list[float]] = field(default_factory=list)
    frames: "array[float]" = field(default_factory=lambda: array("d"))
    incidents: list[Incident] = field(default_factory=list)
    is_on_card: bool = False


class _FinishedUnit(NamedTuple):
    key: tuple[str, str]  # its project's number, and its place there
    project: _Project
    row: list[float]


def read(logs: Iterable[Path], credits: Path, note: Callable[[str], None]) -> list[History]:
    """`logs` are those of one client, the oldest first, and `credits` is v8's folder of that name.

    Raises InputError.
    """
    reader = _LogReader()
    for path in logs:
        with text.reading(path):
            reader.read(text.blocks_of_lines(path, MOST_LOG_BYTES))
    reader.finish(credits)
    if reader.is_undated:
        note("The log gives no date, so its days count from 1 January 2000.")
    histories = []
    for (project, slot), found in reader.projects.items():
        tasks = np.array(list(map(tuple, found.rows)), TASK)
        tasks = tasks[np.unique(tasks["end"], return_index=True)[1]]  # a folder may hold a copy of a log
        incidents = list(dict.fromkeys(found.incidents))
        name, frames = f"Folding@home project {project} {slot}".strip(), np.array(found.frames).reshape(-1, 2)
        is_on_card = found.is_on_card or slot in reader.card_slots
        histories.append(History(name, "folding", project, tasks, is_on_card, slot, None, frames, incidents))
    return [each for each in histories if each.last]


def slots(histories: Iterable[History]) -> list[History]:
    """All the units of each slot that ran several projects."""
    by_slot = defaultdict[str, list[History]](list)
    for each in histories:
        if each.client == "folding" and each.slot:
            by_slot[each.slot].append(each)
    return [
        History(
            f"Folding@home {slot}, {len(parts)} projects",
            "folding",
            "",
            np.sort(np.concatenate([each.tasks for each in parts]), order="end"),
            any(each.is_on_card for each in parts),
            slot,
            incidents=sorted((one for each in parts for one in each.incidents), key=lambda one: one.time),
            parts=parts,
        )
        for slot, parts in sorted(by_slot.items())
        if len(parts) > 1
    ]


def _asleep(frames: list[float]) -> float:
    usual = statistics.median(frames or [0])
    return sum(frame - usual for frame in frames if frame > max(_ASLEEP_SECONDS, _ASLEEP_FRAMES * usual))


class _LogReader:
    def __init__(self) -> None:
        self.projects: dict[tuple[str, str], _Project] = {}
        self.card_slots: set[str] = set()
        self.is_undated = False
        self._midnight, self._time_of_day = math.nan, 0
        self._runs: dict[str, _Run] = {}  # these four by the client's number for the unit, which v7 reuses
        self._received: dict[str, str] = {}  # the project
        self._finished: dict[str, _FinishedUnit] = {}
        self._killed: dict[str, tuple[_Project, Incident]] = {}  # v8's units that ended in FAILED_1
        self._paused: dict[tuple[str, str], tuple[float, float]] = {}  # by unit, its start and its seconds so far
        self._credited: dict[tuple[str, str], tuple[float, list[float]]] = {}  # by unit, the time and its row

    def read(self, blocks: Iterable[str]) -> None:
        for block in blocks:
            lines = LINE.findall(block)
            if lines and math.isnan(self._midnight):
                self._find_first_day(lines)
            for bar, date, hours, minutes, seconds, unit, slot, done, steps, words in lines:
                if bar:
                    self._set_date(bar)
                    continue
                now = self._advance(date, hours, minutes, seconds, words)
                if done and unit:
                    run = self._runs.get(unit) or self._begin(unit, slot, now)
                    self._progress(run, now, int(done) * 100 / int(steps) if steps else int(done), bool(steps))
                elif event := _EVENT.match(words):
                    self._handle(event, unit or event["old_start"] or event["old_end"], slot, now)
                elif (waiting := self._runs.get(unit)) and waiting.cuda_error == "":
                    waiting.cuda_error = words.strip()[:200]

    def finish(self, credits: Path) -> None:
        for unit in list(self._runs):
            self._close(unit)
        for path in credits.rglob("*.json") if self._credited else ():
            with contextlib.suppress(OSError, InputError, ValueError, TypeError, LookupError, ArithmeticError):
                self._add_points(json.loads(text.read_text(path, _MOST_CREDIT_BYTES)))

    def _find_first_day(self, lines: list[tuple[str, ...]]) -> None:
        """A piece of a log may name its first date only after some days."""
        trial = _LogReader()
        trial._midnight = 0
        for bar, date, hours, minutes, seconds, *_, words in lines:
            days, time_of_day = trial._midnight, trial._time_of_day
            if bar:
                trial._set_date(bar)
            else:
                trial._advance(date, hours, minutes, seconds, words)
            if trial._midnight > days + DAY:
                has_wrapped = not bar and trial._time_of_day < time_of_day - _CLOCK_SET_SECONDS
                self._midnight = trial._midnight - days - DAY * has_wrapped
                return
        self._midnight, self.is_undated = datetime(2000, 1, 1, tzinfo=UTC).timestamp(), True

    def _advance(self, date: str, hours: str, minutes: str, seconds: str, words: str) -> float:
        time_of_day = int(hours) * 3600 + int(minutes) * 60 + int(seconds)
        if date or (words.startswith("***") and "Log Started" in words):
            self._set_date(f"Date: {date}" if date else words)
        if time_of_day < self._time_of_day - _CLOCK_SET_SECONDS:
            self._midnight += DAY
        self._time_of_day = time_of_day
        return self._midnight + time_of_day

    def _set_date(self, words: str) -> None:
        if match := _DATE.search(words):
            with contextlib.suppress(ValueError):
                if not (day := match["iso"]):
                    month = match["month"] if match["month"].isdigit() else _MONTHS.index(match["month"].lower()) + 1
                    day = f"20{match['year'][-2:]}-{month:0>2}-{match['day']}"
                moment = datetime.fromisoformat(f"{day}T{match['time'] or '00:00'}Z").timestamp()
                self._midnight, self._time_of_day = moment - moment % DAY, int(moment % DAY)

    def _begin(self, unit: str, slot: str, now: float) -> _Run:
        if killed := self._killed.pop(unit, None):  # v8 runs it again only if it killed the core to shut down
            killed[0].incidents.remove(killed[1])
        self._runs[unit] = _Run(now, now, f"slot {slot}" if slot else "", self._received.get(unit, ""))
        return self._runs[unit]

    def _progress(self, run: _Run, now: float, percent: float, shows_zero: bool) -> None:
        """A core that resumes first repeats where it stands. The oldest cores begin with the end of a frame."""
        if run.frame is None:
            run.is_from_start = bool(run.place) and percent <= (0.5 if shows_zero else 1)
        elif abs(percent - run.frame[1] - 1) < 0.01 and now > run.frame[0]:
            run.frames += now, now - run.frame[0]
        run.frame, run.last = (now, percent), now

    def _handle(self, event: re.Match[str], unit: str | None, slot: str, now: float) -> None:
        if event["resource"] == "gpu":
            self.card_slots.add(f"slot {event['slot']}")
        elif event["points"] and (finished := self._finished.pop(unit or next(reversed(self._finished), ""), None)):
            finished.row[_POINTS] = float(event["points"].replace(",", "."))
        elif not unit or event["points"]:
            return
        elif event["credited"]:
            if finished := self._finished.pop(unit, None):
                self._credited[finished.key] = now, finished.row
        elif event["refused"]:
            if finished := self._finished.pop(unit, None):
                finished.row[_POINTS] = 0
                finished.project.incidents.append(Incident(now, "failure", event["refused"]))
        elif event["received"]:
            self._close(unit)
            self._received[unit] = event["received"]
            self._finished.pop(unit, None)
        else:
            if (event["start"] or event["old_start"]) and unit in self._runs and self._runs[unit].place:
                self._close(unit)  # the client or the computer was stopped, so the core never returned
            run = self._runs.get(unit) or self._begin(unit, slot, now)
            if (returned := event["returned"]) and returned not in _NO_FAILURES:
                run.incidents.append(Incident(now, "failure", returned))  # it may have hung since its last line
            else:
                run.last = now
            self._note(run, event)
            if returned:
                self._close(unit, is_finished=returned == _FINISHED)
            if returned == _KILLED and event.string.startswith("Core") and run.place:
                self._killed[unit] = self.projects[run.project, run.slot], run.incidents[-1]

    def _note(self, run: _Run, event: re.Match[str]) -> None:
        if event["project"]:
            run.project, run.place = event["project"], event["place"]
        elif event["bad"]:
            run.incidents.append(Incident(run.last, "bad state"))
            run.frame = run.frame and (run.last, math.nan)  # the next frame begins at an earlier checkpoint
        elif event["wants_cuda"]:
            run.cuda_error = "the client offered a CUDA device, but the core did not try it"
        elif event["no_cuda"]:
            run.cuda_error = event.string[event.end() :].strip(": ")[:200]
        elif event["api"]:
            run.slot, run.is_on_card = run.slot or f"gpu {event['gpu']}", True
            if event["api"] == "OpenCL" and run.cuda_error is not None:
                run.incidents.append(Incident(run.last, "fallback", run.cuda_error or "no reason was given"))
            run.cuda_error = None
        elif event["on_card"]:
            run.is_on_card = True

    def _close(self, unit: str, is_finished: bool = False) -> None:
        if not (run := self._runs.pop(unit, None)):
            return
        project = self.projects.setdefault((run.project or "unknown", run.slot), _Project())
        project.frames.extend(run.frames)
        project.incidents += run.incidents
        project.is_on_card |= run.is_on_card
        key = run.project, run.place
        start, seconds = self._paused.pop(key, (run.start, math.nan))
        if run.is_from_start:
            start, seconds = run.start, 0
        seconds += run.last - run.start - _asleep(run.frames[1::2])
        if is_finished:
            project.rows.append([start, run.last, seconds, math.nan, math.nan, math.nan])
            self._finished[unit] = _FinishedUnit(key, project, project.rows[-1])
        elif run.place:
            self._paused[key] = start, seconds

    def _add_points(self, receipt: dict[str, dict[str, dict[str, str]]]) -> None:
        """v8 logs no points. This is its own estimate, with the bonus for the time from the request to the upload."""
        request, terms, unit = (receipt[key]["data"] for key in ("request", "assignment", "wu"))
        key = str(terms["project"]), f"Run {unit['run']}, Clone {unit['clone']}, Gen {unit['gen']}"
        uploaded, row = self._credited[key]
        taken = uploaded - datetime.fromisoformat(request["time"]).timestamp()
        bonus = math.sqrt(_BONUS * float(terms["deadline"]) / taken) if 0 < taken < float(terms["timeout"]) else 1
        row[_POINTS] = math.floor(float(terms["credit"]) * max(1, bonus))
