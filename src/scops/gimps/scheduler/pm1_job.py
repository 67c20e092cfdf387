"""P-1, for a line of its own or before a test."""

from functools import partial

from scops.base.job import JobContext
from scops.gimps.compat import takeover
from scops.gimps.files import result_lines
from scops.gimps.files.journal import TaskOutcome
from scops.gimps.files.leftovers import PATIENCE_SECONDS
from scops.gimps.scheduler.job import Job, Sequel
from scops.mersenne.pm1 import search
from scops.mersenne.pm1.bounds import Bounds, best_bounds
from scops.runtime.discovery import DeviceRequest

_MOST_BITS, _MOST_TESTS_SAVED = 128, 100  # that the choice of bounds takes. A line may say anything


class Pm1Job(Job):
    def _work(self, context: JobContext) -> Sequel:
        exponent, bounds = self.claim.task.exponent, self.bounds()
        takeover.require_room(self.folder, exponent, "keeping checkpoints")
        context.reporter.notice(search.describe(exponent, bounds))
        device_request, memory = (
            DeviceRequest(self.device, self.settings.api),
            search.memory_bytes(self.settings.pm1_memory),
        )
        task = search.Pm1Task(
            exponent, bounds.b1, bounds.b2, known_factors=self.claim.task.factors, ends_at_factor=self._ends_at_factor
        )
        search.run_stages(task, self.folder, device_request, context, memory, PATIENCE_SECONDS)
        context.reporter.notice("the device is free, and the host takes the GCD")
        return partial(self._conclude, task)

    @property
    def _ends_at_factor(self) -> bool:
        """A line's own B2 is reached, unless all that matters is whether its test is needed."""
        task = self.claim.task
        return bool(task.before) or not (task.pm1 and task.pm1.b2)

    def is_answered_by(self, done: search.Pm1Task, result: search.Pm1Result) -> bool:
        """Whether a search that was begun without the line has found a factor, or gone as far as the line asks."""
        bounds = self.bounds()
        is_covered = result.b1 >= bounds.b1 and result.b2 >= bounds.b2 and result.b2_start == result.b1
        is_alike = sorted(done.known_factors) == list(self.claim.task.factors)
        return is_alike and (is_covered or (bool(result.factors) and self._ends_at_factor))

    def _conclude(self, done: search.Pm1Task) -> TaskOutcome:
        return self.outcome(search.conclude(done, self.folder))

    def outcome(self, result: search.Pm1Result) -> TaskOutcome:
        task = self.claim.task
        fields = self._signed(result_lines.of_pm1(task, result))
        return TaskOutcome([fields], ends_line=bool(result.factors or not task.before))

    def bounds(self) -> Bounds:
        """They depend on the line alone, so every run finds the same checkpoints."""
        exponent, asked = self.claim.task.exponent, self.claim.task.pm1
        assert asked
        bits = None if asked.bits is None else min(max(asked.bits, 0), _MOST_BITS)
        return best_bounds(exponent, bits, min(asked.saved, _MOST_TESTS_SAVED), asked.b1, asked.b2)
