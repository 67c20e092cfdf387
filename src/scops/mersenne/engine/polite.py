"""An engine that leaves the device to other programs many times a second."""

import math
import time
from collections.abc import Iterator
from typing import cast

from scops.mersenne.engine.protocol import Engine, PoweringEngine

BURST_SECONDS = 0.008  # half a frame of a desktop
REST = 0.25  # of each burst's length


def burst_squarings(seconds_each: float) -> int:
    return max(1, int(BURST_SECONDS / max(seconds_each, 1e-6)))


class PoliteEngine:
    """Runs another engine's squarings in bursts, with a rest after each."""

    def __init__(self, engine: Engine, seconds_per_squaring: float) -> None:
        self.exponent, self.plan = engine.exponent, engine.plan
        self.api, self.device_name = engine.api, engine.device_name
        self.load, self.read, self.fetch = engine.load, engine.read, engine.fetch
        self.copy, self.multiply = engine.copy, engine.multiply
        self._engine, self._seconds_each, self._round_off = engine, seconds_per_squaring, 0.0

    def square(self, register: int, times: int, careful: bool = False) -> None:
        for count in self._bursts(times):
            self._engine.square(register, count, careful=True)  # a burst may be too short to hold a sample

    def lucas_steps(self, register: int, times: int, shift: int) -> None:
        for count in self._bursts(times):
            self._engine.lucas_steps(register, count, shift)
            shift = (shift << count) % self.exponent

    def power(self, register: int, bits: int, count: int, careful: bool = False) -> None:
        """Only for an engine that has this itself."""
        for length in self._bursts(count):
            count -= length
            cast(PoweringEngine, self._engine).power(register, (bits >> count) % (1 << length), length, careful=True)

    def round_off(self) -> float:
        self._drain()
        distance, self._round_off = self._round_off, 0.0
        return distance

    def _bursts(self, times: int) -> Iterator[int]:
        while times > 0:
            count = min(times, burst_squarings(self._seconds_each))
            began = time.perf_counter()
            yield count
            self._drain()
            seconds = time.perf_counter() - began
            time.sleep(REST * seconds)
            self._seconds_each, times = seconds / count, times - count

    def _drain(self) -> None:
        """Asking for the round-off waits for the device. A NaN on either side must survive."""
        distance = self._engine.round_off()
        if math.isnan(distance) or distance > self._round_off:
            self._round_off = distance
