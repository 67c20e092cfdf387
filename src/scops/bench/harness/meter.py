"""Turns a card's slow sensors into the watts of one API's run, or into nothing where they cannot tell.

A power reading is an average over up to a second, and the energy counter moves only every 100 ms. So the counter is
read from one of its moves to a later one, both well inside a steady run. Without a counter the run is made longer.
"""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from scops.bench.results.model import PowerSample
from scops.runtime.sensors import Reading, Sensors

_SAMPLE_SECONDS, _BUSY_SAMPLE_SECONDS = 0.25, 0.08
_SHORTEST_SPAN_SECONDS = 0.15  # two moves of the counter
_MOST_DOUBT = 0.08  # of a span's length, at the very worst
_FEWEST_READINGS = 2
_MOST_OVER_LIMIT = 1.5
_LEAST_COUNTED_SHARE = 0.9  # of the lowest instant reading


class _Tick(NamedTuple):
    time: float
    doubt: float  # how far off that may be
    joules: float


class PowerMeter:
    """Reads the sensors when it is called. It has no thread, so that it never runs during a timed turn."""

    def __init__(self, sensors: Sensors, clock: Callable[[], float] = time.perf_counter) -> None:
        self._sensors, self._clock = sensors, clock
        self.idle = sensors.read()
        self.has_counter = bool(sensors.joules())
        self.has_power = self.has_counter or bool(self.idle.watts)
        self.power: list[PowerSample] = []
        self._began = self._due = clock()
        self._readings: list[tuple[float, Reading]] = []
        self._ticks: list[_Tick] = []
        self._counted: tuple[float, float] | None = None  # when the counter was last read, and its value

    def sample(self, workload: str | None = None, api: str | None = None, pause: float = _SAMPLE_SECONDS) -> None:
        """Takes a reading, if one is due."""
        if (now := self._clock()) >= self._due:
            reading, self._due = self._sensors.read(), now + pause
            self._readings.append((now, reading))
            if reading.watts:
                self.power.append(PowerSample(now - self._began, reading.watts, workload, api))

    def sample_now(self, workload: str) -> None:
        self._due = 0
        self.sample(workload)

    def follow(self, workload: str, api: str) -> None:
        """Watches the energy counter. Call it every few milliseconds during a steady run."""
        if not self.has_counter or self._has_ticked():  # a slow reading then cannot hide the next move
            self.sample(workload, api, _BUSY_SAMPLE_SECONDS)

    def readings(self, start: float, end: float) -> list[Reading]:
        return [reading for when, reading in self._readings if start <= when <= end]

    def watts(self, start: float, end: float) -> float | None:
        """The mean power, given that the load was steady from well before `start` until `end`."""
        readings = self.readings(start, end)
        if self.has_counter:
            # Some drivers answer too slowly for its moves to be placed, and on some it loses energy when read often.
            watts, instants = self._counted_watts(start, end), [r.instant_watts for r in readings if r.instant_watts]
            if not watts or watts < _LEAST_COUNTED_SHARE * min(instants, default=0):
                watts = _mean(instants)
        else:
            watts = _mean(reading.watts for reading in readings)
        limit = self.idle.limit_watts
        return watts if watts and watts > 0 and (not limit or watts <= _MOST_OVER_LIMIT * limit) else None

    def _has_ticked(self) -> bool:
        asked, joules = self._clock(), self._sensors.joules()
        now, earlier = (asked + self._clock()) / 2, self._counted
        self._counted = None if joules is None else (now, joules)
        if joules is None or earlier is None or joules == earlier[1]:
            return False
        self._ticks.append(_Tick((now + earlier[0]) / 2, (now - earlier[0]) / 2, joules))
        return True

    def _counted_watts(self, start: float, end: float) -> float | None:
        ticks = [tick for tick in self._ticks if start <= tick.time - tick.doubt and tick.time <= end]
        if not ticks:
            return None
        first, last = ticks[0], ticks[-1]
        span = last.time - first.time
        if span < _SHORTEST_SPAN_SECONDS or first.doubt + last.doubt > _MOST_DOUBT * span:
            return None
        return (last.joules - first.joules) / span


def _mean(watts: Iterable[float | None]) -> float | None:
    known = [each for each in watts if each]
    return statistics.fmean(known) if len(known) >= _FEWEST_READINGS else None
