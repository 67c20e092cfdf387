"""One run through the levels of a request: its progress, its checkpoints, and when it stops."""

import math
import time
from collections.abc import Iterable
from functools import partial
from typing import Protocol

from scops.base.errors import StorageError
from scops.base.job import JobContext, SavePolicy
from scops.base.progress import Progress
from scops.base.stop import Stopped
from scops.base.store import remove
from scops.mersenne.tf.audit import Unreliable
from scops.mersenne.tf.checkpoints import LevelState, LevelStates, TfCheckpoint
from scops.mersenne.tf.classes import DAY_SECONDS, Level
from scops.mersenne.tf.finder import Finder
from scops.mersenne.tf.request import TfRequest

_BRIEF_SECONDS = 1.0  # the end of a level that took less is not worth a line


class TfPeer(Protocol):
    """Another program's files for the same exponent."""

    def join(self, states: LevelStates) -> bool:
        """Adds the classes that it has searched. Returns whether there were any."""

    def follow(self, level: Level, state: LevelState, seconds_each: float) -> None:
        """Follows each save. It gets the level in hand and the time for one of its classes."""

    def leave(self) -> None:
        """Removes what scops wrote for that program."""


class TfMeter:
    """The speed in GHz-days a day. The clock starts at once, and leaves out compiling, tuning and self-tests."""

    def __init__(self, finder: Finder) -> None:
        self.ghz_days = self.seconds = 0.0
        self._finder = finder
        self._began = self._clock()

    @property
    def ghz_days_per_day(self) -> float:
        return DAY_SECONDS * self.ghz_days / self.seconds if self.seconds > 0 else 0.0

    def mark(self, ghz_days: float) -> None:
        """Records the credit for all the work so far."""
        self.ghz_days, self.seconds = ghz_days, self._clock() - self._began

    def _clock(self) -> float:
        return time.perf_counter() - self._finder.ready_seconds


class TfRunner:
    def __init__(
        self,
        request: TfRequest,
        finder: Finder,
        checkpoint: TfCheckpoint | None,
        peer: TfPeer | None,
        context: JobContext,
    ) -> None:
        self._request, self._finder, self._checkpoint, self._peer = request, finder, checkpoint, peer
        self._context, self._reporter, self._stop = context, context.reporter, context.stop
        self.searched: LevelStates = {}  # the levels of the request, as far as it got
        self.has_stopped_at_factor = False
        self._states = checkpoint.load() if checkpoint else {}
        if self._forget(finder.banned) and peer:
            peer.leave()
        if checkpoint and self._states.keys() & set(request.levels):
            self._reporter.notice(f"resuming from {checkpoint.path}")
        if checkpoint and peer and peer.join(self._states):
            checkpoint.save(self._states)
        self._level, self._seconds_each = Level(request.exponent, request.low + 1), 0.0
        self._saves = SavePolicy(context, checkpoint.path.parent if checkpoint else None, limits_cost=True)
        self.meter = TfMeter(finder)

    def run(self, enough_seconds: float = math.inf) -> None:
        """Searches level by level, and starts none after `enough_seconds`. Raises Stopped, or CheckFailed."""
        try:
            for bits in self._request.levels:
                self._search(Level(self._request.exponent, bits))
                self.has_stopped_at_factor = self._ends_search(bits)
                if self.has_stopped_at_factor or self.meter.seconds >= enough_seconds:
                    return
        except Stopped:
            self._saves.stop(self.save, self._place() if self._states else None)
        except Unreliable:
            self._retract()
            raise
        except BaseException:  # such as a lost device, or Ctrl-C in a library call
            self.save_if_possible()
            raise

    def save_if_possible(self) -> None:
        self._saves.save_if_possible(self.save)

    def secure(self) -> None:
        """Saves before steps that need the disk, if much work is unsaved, and waits until it can."""
        if self._saves.is_much_unsaved():
            self._saves.secure(self.save, "the search is done")

    def _search(self, level: Level) -> None:
        classes = self._request.classes(level)
        state = self.searched[level.bits] = self._states.get(level.bits) or LevelState(set(classes))
        self._level, self._seconds_each = level, 0.0
        if not state.left or self._ends_level(level.bits):
            return
        each, count = level.ghz_days / len(level.classes), len(state.left)
        before, began = self.meter.ghz_days, self.meter.seconds

        def measure(share: float) -> None:
            self.meter.mark(before + (count - len(state.left) + share) * each)
            if (speed := self.meter.ghz_days_per_day) > 0:
                self._seconds_each = DAY_SECONDS * each / speed

        def advance(share: float) -> None:
            """Reports progress once a round: many classes end at once, and the first would seem to take it all."""
            measure(share)
            done, stage = len(classes) - len(state.left), f"2^{level.bits - 1} to 2^{level.bits}"
            errors, speed = self._finder.errors, self.meter.ghz_days_per_day
            self._reporter.progress(Progress(done, len(classes), self._seconds_each, errors, stage, share, speed))

        self._stop.check()
        for number, primes in self._finder.search(level, sorted(state.left), advance):
            self._note(state, number, primes)
            measure(0.0)
            if self._ends_level(level.bits):
                return
            if state.left:  # else the level's result is at hand
                self._stop.check()
                if self._saves.is_due():
                    self.save_if_possible()
        if self.meter.seconds - began >= _BRIEF_SECONDS:
            advance(0.0)

    def _note(self, state: LevelState, number: int, primes: list[int]) -> None:
        for prime in primes:
            if not any(prime in other.factors for other in self.searched.values()):
                self._reporter.notice(f"M{self._request.exponent} has the factor {prime}")
        state.factors.update(primes)
        state.left.remove(number)
        state.searched_by.setdefault(self._finder.device_id, set()).add(number)
        state.kernel, state.api = self._finder.kernel, self._finder.api
        self._states[self._level.bits] = state

    def _ends_level(self, bits: int) -> bool:
        return self._request.stop_after_factor == "class" and self._ends_search(bits)

    def _ends_search(self, bits: int) -> bool:
        """Whether a factor ends the search. It does not if an earlier run's higher factor would go unreported."""
        if self._request.stop_after_factor == "never" or not self._has_factor(bits):
            return False
        return not any(other.factors for level, other in self._states.items() if bits < level <= self._request.high)

    def _has_factor(self, bits: int) -> bool:
        return bits in self._states and any(prime.bit_length() == bits for prime in self._states[bits].factors)

    def save(self) -> None:
        if self._checkpoint:
            self._checkpoint.save(self._states)
            if self._peer and self._seconds_each:
                self._peer.follow(self._level, self.searched[self._level.bits], self._seconds_each)

    def _place(self) -> str:
        bits = self._level.bits
        return f"with {len(self.searched[bits].left):,} classes of 2^{bits - 1} to 2^{bits} left"

    def _forget(self, devices: Iterable[str]) -> bool:
        """Marks the classes that these devices searched as still to do. Returns whether there were any."""
        had_any = False
        for state in self._states.values():
            for device in state.searched_by.keys() & devices:
                state.left |= state.searched_by.pop(device)
                had_any = True
        return had_any

    def _retract(self) -> None:
        """Gives up all the device's classes. An earlier run may have ended before a lack of near misses showed."""
        self._forget((self._finder.device_id, self._finder.device_name))  # the last release saved the name
        if self._peer:
            self._peer.leave()
        if self._checkpoint:
            try:
                self._context.wait_for_disk(partial(self._checkpoint.save, self._states))
            except StorageError as error:
                remove(self._checkpoint.path)
                self._reporter.notice(f"warning: {error}. The checkpoint is removed, as it holds classes in doubt")
