"""The levels of a `Factor` line."""

import contextlib
import math
from functools import partial

from scops.base.errors import StorageError
from scops.base.job import JobContext
from scops.gimps.compat import mfaktc
from scops.gimps.files import journal, repeats, result_lines, tf_bans
from scops.gimps.files.journal import TaskOutcome
from scops.gimps.files.leftovers import PATIENCE_SECONDS
from scops.gimps.scheduler.job import Job
from scops.mersenne.tf.checkpoints import LevelStates
from scops.mersenne.tf.classes import LARGEST_BITS
from scops.mersenne.tf.request import TfRequest
from scops.mersenne.tf.search import TfExtras, TfResult, run_search
from scops.runtime.discovery import DeviceRequest

_ENOUGH_SECONDS = 0.5  # levels that take less are reported together, as that costs more than they do


class TfJob(Job):
    def run(self, context: JobContext, enough_seconds: float = math.inf, up_to: int = LARGEST_BITS) -> TfResult:
        folder, task = self.folder, self.claim.task
        high = min(task.high, up_to)
        request = TfRequest(task.exponent, task.low, high, stop_after_factor=self.settings.stop_after_factor)
        is_mirrored = mfaktc.is_its_folder(folder)
        peer = mfaktc.Files(folder, task.exponent, task.low, task.high, context.reporter, is_mirrored)
        banned, ban = tf_bans.banned(folder), partial(tf_bans.ban, folder)
        extras = TfExtras(PATIENCE_SECONDS, peer, enough_seconds, self._deliver, banned=banned, ban=ban)
        return run_search(request, DeviceRequest(self.device, self.settings.api), folder, context, extras)

    def _work(self, context: JobContext) -> None:
        self.run(context, _ENOUGH_SECONDS)

    def _deliver(self, searched: LevelStates, has_stopped_at_factor: bool) -> None:
        exponent, results, reported = self.claim.task.exponent, [], set[int]()
        if any(prime.bit_length() != bits for bits, standing in searched.items() for prime in standing.factors):
            with contextlib.suppress(StorageError):  # better twice than never
                reported = repeats.reported_factors(self.folder, exponent)
        for bits, standing in searched.items():
            results.append(self._signed(result_lines.of_level(exponent, bits, standing, reported)))
            reported |= standing.factors
        journal.begin(self.folder, self.claim, TaskOutcome(results, has_stopped_at_factor))
        for standing, result in zip(searched.values(), results, strict=True):
            tf_bans.note_result(self.folder, standing.searched_by, result)
