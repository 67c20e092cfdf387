"""The files of a task whose results are safe."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scops.base import store
from scops.base.errors import InputError
from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.gimps.compat import mfaktc
from scops.gimps.compat.mirror import Mirror
from scops.gimps.files import cert_files, head_start
from scops.gimps.files.tasks import Task
from scops.mersenne.pm1.files import Pm1Checkpoints
from scops.mersenne.pm1.state import Pm1Task
from scops.mersenne.primality.checkpoints import Checkpoints
from scops.mersenne.tf.checkpoints import TfCheckpoint

PATIENCE_SECONDS = 10  # the worker of a scops that was killed takes a moment to let go of its test


def remove(folder: Path, task: Task, last_result: Mapping[str, Any], ends_line: bool, reporter: Reporter) -> None:
    with contextlib.suppress(InputError):  # they are another run's now
        if task.test == "tf":
            _of_trial_factoring(folder, task, task.high if ends_line else last_result["bithi"], reporter)
        elif task.test == "pm1":
            _of_pm1(folder, task, last_result["b1"], reporter)
        else:
            _of_test(folder, task, reporter)
    if task.test == "cert":
        store.remove(cert_files.path(folder, task.exponent))
    if ends_line and (cancelled := task.test_after):
        if head_start.is_past(folder, cancelled):  # the test of the cofactor has the same squarings
            reporter.notice(f"the checkpoints of the cancelled test of M{task.exponent} are kept in {folder}")
        else:
            remove(folder, cancelled, last_result, ends_line, reporter)


def _of_test(folder: Path, task: Task, reporter: Reporter) -> None:
    checkpoints = Checkpoints(folder, task.test, task.exponent, JobContext(reporter))
    with checkpoints.reserved(PATIENCE_SECONDS):
        checkpoints.discard()
        Mirror(folder, task.test, task.exponent, reporter).remove()


def _of_trial_factoring(folder: Path, task: Task, bits: int, reporter: Reporter) -> None:
    checkpoint = TfCheckpoint(folder, task.exponent, reporter)
    theirs = mfaktc.Files(folder, task.exponent, task.low, task.high, reporter, mfaktc.is_its_folder(folder))
    with checkpoint.reserved(PATIENCE_SECONDS):
        theirs.leave()
        checkpoint.discard(range(task.low + 1, bits + 1))


def _of_pm1(folder: Path, task: Task, b1: int, reporter: Reporter) -> None:
    files = Pm1Checkpoints(folder, Pm1Task(task.exponent, b1, b1), reporter)
    with files.reserved(PATIENCE_SECONDS):
        files.discard()
