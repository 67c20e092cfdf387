"""One run through the levels of a request: its progress, its checkpoints, and when it stops."""

import math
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
from scops.mersenne.tf.classes import DAY_SECONDS, Level, TfMeter
from scops.mersenne.tf.finder import Finder
from scops.mersenne.tf.request import TfRequest

_BRIEF_SECONDS = 1.0  # the end of a level that took less is not worth a line


class TfPeer(Protocol):
    """Another program's files for the same exponent."""

    def join(self, standings: LevelStates) -> bool:
        """Adds the classes that it has searched. Returns whether there were any."""

    def follow(self, level: Level, standing: LevelState, seconds_each: float) -> None:
        """Called after each save, with the level in hand and the time for one of its classes."""

    def leave(self) -> None:
        """Removes what scops wrote for that program."""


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
        self._standings = checkpoint.load() if checkpoint else {}
        if self._forget(finder.banned) and peer:
            peer.leave()
        if checkpoint and self._standings.keys() & set(request.levels):
            self._reporter.notice(f"resuming from {checkpoint.path}")
        if checkpoint and peer and peer.join(self._standings):
            checkpoint.save(self._standings)
        self._level, self._seconds_each = Level(request.exponent, request.low + 1), 0.0
        self._saves = SavePolicy(context, checkpoint.path.parent if checkpoint else None, limits_cost=True)
        self.meter = TfMeter(finder)

    def run(self, enough_seconds: float = math.inf) -> None:
        """It ends early with the level that takes it past `enough_seconds`. Raises Stopped, or CheckFailed."""
        try:
            for bits in self._request.levels:
                self._search(Level(self._request.exponent, bits))
                self.has_stopped_at_factor = self._ends_search(bits)
                if self.has_stopped_at_factor or self.meter.seconds >= enough_seconds:
                    return
        except Stopped:
            self._saves.stop(self.save, self._place() if self._standings else None)
        except Unreliable:
            self._retract()
            raise
        except BaseException:  # such as a lost device, or Ctrl-C in a library call
            self.save_if_possible()
            raise

    def save_if_possible(self) -> None:
        self._saves.save_if_possible(self.save)

    def secure(self) -> None:
        """Before steps that need the disk: if much work is unsaved, it waits until that can be saved."""
        if self._saves.is_much_unsaved():
            self._saves.secure(self.save, "the search is done")

    def _search(self, level: Level) -> None:
        classes = self._request.classes(level)
        standing = self.searched[level.bits] = self._standings.get(level.bits) or LevelState(set(classes))
        self._level, self._seconds_each = level, 0.0
        if not standing.left or self._ends_level(level.bits):
            return
        each, count = level.ghz_days / len(level.classes), len(standing.left)
        before, began = self.meter.ghz_days, self.meter.seconds

        def measure(share: float) -> None:
            self.meter.mark(before + (count - len(standing.left) + share) * each)
            if (speed := self.meter.ghz_days_per_day) > 0:
                self._seconds_each = DAY_SECONDS * each / speed

        def advance(share: float) -> None:
            """Not after each class: many end at once, and the first of them would seem to have taken all the time."""
            measure(share)
            done, stage = len(classes) - len(standing.left), f"2^{level.bits - 1} to 2^{level.bits}"
            errors, speed = self._finder.errors, self.meter.ghz_days_per_day
            self._reporter.progress(Progress(done, len(classes), self._seconds_each, errors, stage, share, speed))

        self._stop.check()
        for number, primes in self._finder.search(level, sorted(standing.left), advance):
            self._note(standing, number, primes)
            measure(0.0)
            if self._ends_level(level.bits):
                return
            if standing.left:  # else the level's result is at hand
                self._stop.check()
                if self._saves.is_due():
                    self.save_if_possible()
        if self.meter.seconds - began >= _BRIEF_SECONDS:
            advance(0.0)

    def _note(self, standing: LevelState, number: int, primes: list[int]) -> None:
        for prime in primes:
            if not any(prime in other.factors for other in self.searched.values()):
                self._reporter.notice(f"M{self._request.exponent} has the factor {prime}")
        standing.factors.update(primes)
        standing.left.remove(number)
        standing.searched_by.setdefault(self._finder.device_id, set()).add(number)
        standing.kernel, standing.api = self._finder.kernel, self._finder.api
        self._standings[self._level.bits] = standing

    def _ends_level(self, bits: int) -> bool:
        return self._request.stop_after_factor == "class" and self._ends_search(bits)

    def _ends_search(self, bits: int) -> bool:
        """Not while a higher level holds a factor that an earlier run found, which would go unreported."""
        if self._request.stop_after_factor == "never" or not self._has_factor(bits):
            return False
        return not any(other.factors for level, other in self._standings.items() if bits < level <= self._request.high)

    def _has_factor(self, bits: int) -> bool:
        return bits in self._standings and any(prime.bit_length() == bits for prime in self._standings[bits].factors)

    def save(self) -> None:
        if self._checkpoint:
            self._checkpoint.save(self._standings)
            if self._peer and self._seconds_each:
                self._peer.follow(self._level, self.searched[self._level.bits], self._seconds_each)

    def _place(self) -> str:
        bits = self._level.bits
        return f"with {len(self.searched[bits].left):,} classes of 2^{bits - 1} to 2^{bits} left"

    def _forget(self, devices: Iterable[str]) -> bool:
        """Returns whether they had searched any class."""
        had_any = False
        for standing in self._standings.values():
            for device in standing.searched_by.keys() & devices:
                standing.left |= standing.searched_by.pop(device)
                had_any = True
        return had_any

    def _retract(self) -> None:
        """A lack of near misses shows only after many classes, so an earlier run may have ended too soon to tell."""
        self._forget((self._finder.device_id, self._finder.device_name))  # earlier checkpoints have the name
        if self._peer:
            self._peer.leave()
        if self._checkpoint:
            try:
                self._context.wait_for_disk(partial(self._checkpoint.save, self._standings))
            except StorageError as error:
                remove(self._checkpoint.path)
                self._reporter.notice(f"warning: {error}. The checkpoint is removed, as it holds classes in doubt")
