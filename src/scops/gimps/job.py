"""One task on one device, as far as storing its result."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gmpy2 import mpz

from scops.base.progress import Progress, Reporter
from scops.base.worker import CALLER
from scops.gimps import cert_files, finishing, peers, result_lines, submission
from scops.gimps.finishing import Claim
from scops.gimps.settings import Settings
from scops.gimps.tasks import Task
from scops.mersenne import proof_points
from scops.mersenne.cert import Cert
from scops.mersenne.ll import LucasLehmer
from scops.mersenne.primality import Extras, Result, run_test
from scops.mersenne.prp import Prp
from scops.mersenne.runner import Method
from scops.mersenne.supervisor import Surroundings

_PROGRESS_SECONDS = 0.5


@dataclass(frozen=True)
class Job:
    folder: Path
    claim: Claim
    settings: Settings
    device: str | None
    sharers: int = 1  # jobs that fill the disk at once

    def run_in_worker(self) -> None:
        """The caller gets each notice, as text, and some of the progress."""
        self.run(Surroundings(_Relay(CALLER.send), CALLER.stop, self.settings.save_every, self.settings.polite))

    def run(self, surroundings: Surroundings, iters: int | None = None) -> Result:
        folder, task, settings = self.folder, self.claim.task, self.settings
        peers.require_room(folder, task.exponent, "keeping checkpoints")
        is_mirrored = bool(self.claim.number)
        extras = Extras(
            proof_power=proof_points.chosen_power(settings.proof, task.exponent) if task.test == "prp" else 0,
            proof_folder=folder / (submission.HELD_PROOFS if settings.hold_proofs else submission.RELEASED_PROOFS),
            sharers=self.sharers,
            patience=finishing.PATIENCE_SECONDS,
            peer=None
            if task.test == "cert"
            else peers.Peers(folder, task.test, task.exponent, surroundings, is_mirrored),
            deliver=self._deliver,
        )
        method = _method(folder, task)
        return run_test(method, task.exponent, self.device, settings.api, iters, folder, surroundings, extras=extras)

    def _deliver(self, result: Result, residue: mpz, words: int) -> None:
        fields = result_lines.compose(self.claim.task, result, residue, words)
        finishing.begin(
            self.folder, self.claim, fields | {"user": self.settings.user, "computer": self.settings.computer}
        )


def _method(folder: Path, task: Task) -> Method:
    if task.test == "cert":
        return Cert(cert_files.read(folder, task.exponent), task.squarings)
    return Prp(task.factors) if task.test == "prp" else LucasLehmer()


class _Relay(Reporter):
    def __init__(self, send: Callable[[object], None]) -> None:
        self._send, self._due, self._was_at_end = send, 0.0, False

    def notice(self, line: str) -> None:
        self._due = 0.0
        self._send(line)

    def progress(self, progress: Progress) -> None:
        """The end is always sent, as silence before it is taken for a hang."""
        is_at_end = progress.done == progress.total
        if (now := time.monotonic()) >= self._due or is_at_end != self._was_at_end:
            self._due, self._was_at_end = now + _PROGRESS_SECONDS, is_at_end
            self._send(progress)
