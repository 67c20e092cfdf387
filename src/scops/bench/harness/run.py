"""A whole run: workloads are prepared in waves, side by side, and then timed one at a time."""

import base64
import contextlib
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from scops.base.errors import OutOfMemory, StorageError
from scops.base.stop import Stop, Stopped
from scops.base.store import write_atomically
from scops.base.version import VERSION
from scops.bench.harness import pace, room, setting
from scops.bench.harness.crew import Call, Crew
from scops.bench.harness.meter import Meter
from scops.bench.harness.referee import Match, Referee
from scops.bench.harness.tally import Tally
from scops.bench.loading import Handle
from scops.bench.results.model import Run
from scops.bench.results.verdicts import judge
from scops.bench.suite.builtin import Unavailable
from scops.runtime.device import Device
from scops.runtime.sensors import Sensors


@dataclass(frozen=True)
class Options:
    quick: bool = False
    label: str = ""  # by default the device's name
    timeout: float = pace.STEP_SECONDS
    pictures: Path | None = None  # the folder for them


def run(
    handles: Sequence[Handle],
    ways: Sequence[Device],
    options: Options,
    stop: Stop,
    tell: Callable[[str], None] = lambda line: None,
) -> Run:
    """`ways` are the APIs of one device. After a request to stop, the run has the workloads that were finished."""
    return _Run(handles, ways, options, stop, tell).run()


class _Run:
    def __init__(
        self,
        handles: Sequence[Handle],
        ways: Sequence[Device],
        options: Options,
        stop: Stop,
        tell: Callable[[str], None],
    ) -> None:
        self._began, self._handles, self._options, self._tell = time.perf_counter(), handles, options, tell
        first, sensors = ways[0], Sensors.of(ways[0])
        self._meter = Meter(sensors)
        lanes, self._wave = room.lanes_and_wave(ways, sensors, options.quick)
        self._crew, self._width = Crew(lanes, stop), max(1, len(lanes) // len(ways))
        chosen_pace = pace.choose(options.quick, len(handles), first.kind == "cpu")
        self._referee = Referee(self._crew, self._meter, chosen_pace, first.id, options.quick, options.timeout)
        self._pending = [Match(handle, [Tally(handle, way.api) for way in ways]) for handle in handles]
        self._finished = 0
        card, created = setting.card_facts(ways, self._meter.idle), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._absent = card.unusable | {api: "it was not asked for" for api in first.apis if api not in card.software}
        self._run = Run(VERSION, created, options.label or card.name, options.quick, 0, setting.host(), card, [], [])

    def run(self) -> Run:
        if setting.is_busy(self._meter.idle):
            self._note("Another program was using the card, so its figures are too low and its watts are shared.")
        if self._meter.has_power and not self._referee.pace.meters_all:
            self._note("To save time, --quick measures watts only for applications and your own workloads.")
        if len(self._pending) > self._width > 1:
            self._pending.reverse()  # the suite's last take the longest to prepare
        try:
            with contextlib.closing(self._crew):
                while self._pending:
                    self._run_wave(self._next_wave())
        except Stopped:
            self._note(f"The run was stopped after {self._finished} of {len(self._handles)} workloads.")
        places, found = {handle.name: place for place, handle in enumerate(self._handles)}, self._run
        found.results.sort(key=lambda result: places[result.workload])
        found.verdicts.sort(key=lambda verdict: places[verdict.workload])
        return replace(found, seconds=time.perf_counter() - self._began, power=self._meter.power)

    def _next_wave(self) -> list[Match]:
        """Users' workloads get a process each, since one that writes out of bounds would spoil its neighbours."""
        size = math.ceil(len(self._pending) / math.ceil(len(self._pending) / self._wave))
        if any(match.needs_room for match in self._pending[:size]):
            size = 1
        elif any(match.handle.file for match in self._pending[:size]):
            size = min(size, self._width)
        wave, self._pending = self._pending[:size], self._pending[size:]
        return wave

    def _run_wave(self, wave: list[Match]) -> None:
        referee = self._referee
        if len(wave) > 1:
            self._tell(f"Compiling and checking {len(wave)} workloads")
        referee.prepare(wave)
        for match in wave:
            match.needs_room = len(wave) > 1 and any(isinstance(t.failure, OutOfMemory) for t in match.tallies)
        wave.sort(key=lambda match: self._handles.index(match.handle))
        for start in range(0, len(wave), self._width):  # so that their last checks too can run side by side
            heat = wave[start : start + self._width]
            for match in heat:
                if not match.is_spoiled and not match.needs_room:
                    referee.time(match, after_idling=match is wave[0] and (len(wave) > 1 or not self._finished))
            referee.check([match for match in heat if not match.needs_room])
            done = [match for match in heat if not match.is_spoiled and not match.needs_room]
            self._keep_pictures(referee.pictures(done, in_full=self._options.pictures is not None))
            for match in done:
                for api, failure in referee.look_inside(match).items():
                    self._note(f"The time of {match.handle.name} through {api} could not be split: {failure}")
                self._record(match)
            referee.release(heat)
            self._pending += [_afresh(match) for match in heat if match not in done]

    def _record(self, match: Match) -> None:
        name, self._finished = match.handle.name, self._finished + 1
        lacking = {tally.api: str(tally.failure) for tally in match.tallies if isinstance(tally.failure, Unavailable)}
        if rows := [tally.row() for tally in match.tallies if tally.api not in lacking]:
            verdict = judge(rows, {tally.api: tally.costs() for tally in match.running}, self._absent | lacking)
            self._run.results.extend(rows)
            self._run.verdicts.append(verdict)
        else:
            self._run.skipped[name] = next(iter(lacking.values()))
        failed = "".join(f", invalid through {row.api}" for row in rows if not row.valid)
        self._tell(f"[{self._finished}/{len(self._handles)}] {name}{failed if rows else ', skipped'}")

    def _keep_pictures(self, calls: Sequence[Call]) -> None:
        for call in calls:
            name, api = call.entrant.handle.name, call.entrant.api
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


def _afresh(match: Match) -> Match:
    """An API that failed by its own fault stays failed."""
    tallies = [
        Tally(
            t.handle,
            t.api,
            None if match.needs_room and isinstance(t.failure, OutOfMemory) else t.failure,
            sheet=t.sheet,
        )
        for t in match.tallies
    ]
    return Match(match.handle, tallies, match.needs_room)
