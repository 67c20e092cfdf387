"""A PRP test, a Lucas-Lehmer test or a Cert."""

from dataclasses import dataclass
from pathlib import Path

from gmpy2 import mpz

from scops.base.job import JobContext
from scops.gimps.compat import takeover
from scops.gimps.files import cert_files, journal, result_lines, submission
from scops.gimps.files.journal import TaskOutcome
from scops.gimps.files.leftovers import PATIENCE_SECONDS
from scops.gimps.files.tasks import Task
from scops.gimps.scheduler.job import Job
from scops.mersenne.primality.cert import Cert
from scops.mersenne.primality.ll import LucasLehmer
from scops.mersenne.primality.prp import Prp
from scops.mersenne.primality.run import PrimalityExtras, PrimalityResult, run_test
from scops.mersenne.primality.runner import PrimalityMethod
from scops.mersenne.proof import points


@dataclass(frozen=True)
class PrimalityJob(Job):
    sharers: int = 1  # jobs that fill the disk at once
    iters: int | None = None  # where to stop short of the result

    def run(self, context: JobContext) -> PrimalityResult:
        folder, task = self.folder, self.claim.task
        takeover.require_room(folder, task.exponent, "keeping checkpoints")
        method, api, extras = _method(folder, task), self.settings.api, self.extras(context)
        return run_test(method, task.exponent, self.device, api, self.iters, folder, context, extras=extras)

    def extras(self, context: JobContext) -> PrimalityExtras:
        folder, task, settings = self.folder, self.claim.task, self.settings
        is_mirrored = bool(self.claim.number)
        return PrimalityExtras(
            proof_power=points.chosen_power(settings.proof, task.exponent) if task.test == "prp" else 0,
            proof_folder=folder / (submission.HELD_PROOFS if settings.hold_proofs else submission.RELEASED_PROOFS),
            sharers=self.sharers,
            patience=PATIENCE_SECONDS,
            peer=None
            if task.test == "cert"
            else takeover.Peers(folder, task.test, task.exponent, context, is_mirrored),
            deliver=self.deliver,
        )

    def _work(self, context: JobContext) -> None:
        if self.claim.task.pm1_first and self.iters is None:
            context.reporter.notice("the test is well under way, so the P-1 that its line asks for is left out")
        self.run(context)

    def deliver(self, result: PrimalityResult, residue: mpz, words: int) -> None:
        fields = result_lines.of_test(self.claim.task, result, residue, words)
        journal.begin(self.folder, self.claim, TaskOutcome([self._signed(fields)]))


def _method(folder: Path, task: Task) -> PrimalityMethod:
    if task.test == "cert":
        return Cert(cert_files.read(folder, task.exponent), task.squarings)
    return Prp(task.factors) if task.test == "prp" else LucasLehmer()
