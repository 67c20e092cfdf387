"""The files that a task keeps in the work folder: its checkpoints, and a Cert's start value."""

import contextlib
import re
import stat
from collections import Counter
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from gmpy2 import mpz

from scops.base import locks, store
from scops.base.errors import InputError
from scops.base.job import JobContext
from scops.base.progress import Reporter, amount
from scops.gimps.compat import cudalucas, mfaktc, prpll, takeover
from scops.gimps.compat.mirror import Mirror
from scops.gimps.files.tasks import Task
from scops.mersenne.numbers import residues, word_files
from scops.mersenne.pm1.checkpoints import Pm1Checkpoints
from scops.mersenne.pm1.state import Pm1Task
from scops.mersenne.primality.checkpoints import Checkpoints
from scops.mersenne.proof import storage, stored_residues
from scops.mersenne.tf.checkpoints import TfCheckpoint

PATIENCE_SECONDS = 10  # the worker of a scops that was killed takes a moment to let go of its test
_HEAD_START_SHARE = 0.05
_OF_AN_EXPONENT = re.compile(r"(?:M|ll-|[ct])?([0-9]{1,10})(?![0-9])")
_KEPT = re.compile(r"(M[0-9]+-(?:prp|ll|cert|tf|pm1))(?:.*\.ckpt|-proof)")


def head_start(test: Task) -> int:
    """The iterations of a test that it is no great loss to give up, if its P-1 finds a factor."""
    return int(_HEAD_START_SHARE * test.exponent)


def is_past_head_start(folder: Path, test: Task) -> bool:
    return takeover.newest_iteration(folder, test.checkpoint_name, test.exponent) > head_start(test)


def begun_exponents(folder: Path) -> set[int]:
    """The exponents for which the folder may hold checkpoints, of scops or of another program."""
    return {int(match[1]) for match in map(_OF_AN_EXPONENT.match, store.names(folder)) if match}


def is_begun(folder: Path, task: Task) -> bool:
    """Whether the task has a checkpoint, of scops or of another program."""
    names = store.names(folder)
    if any(name.startswith(task.stem) and name.endswith(".ckpt") for name in names):
        return True
    if task.test == "tf":
        return bool(mfaktc.checkpoints_among(names, task.exponent))
    return any(other.paths(folder, task.checkpoint_name, task.exponent) for other in (prpll, cudalucas))


def sizes(folder: Path) -> Counter[str]:
    """The bytes of checkpoints and proof residues, by the stem of their task. Raises StorageError."""
    found: Counter[str] = Counter()
    for match in filter(None, map(_KEPT.fullmatch, store.names(folder))):
        if match[0].endswith(storage.ENDING):
            found[match[1]] += stored_residues.bytes_kept(folder / match[0])
        elif status := store.status(folder / match[0]):
            found[match[1]] += status.st_size
    return found


def left_over(folder: Path, queued: Container[str]) -> dict[str, str]:
    """A sentence on the files of each stem that is not queued, running or finishing. Raises StorageError."""
    sentences, in_use = (
        {},
        {Path(name).stem for name in store.names(folder) if name.endswith((locks.SUFFIX, ".finishing"))},
    )
    for stem, size in sorted(sizes(folder).items()):
        if stem not in queued and stem not in in_use:
            home = folder / f"{stem}-proof"
            elsewhere = "" if (place := storage.place_of(home)) == home else f" and {place}"
            files = f"{folder.absolute() / stem}*{elsewhere} ({amount(size)})"
            sentences[stem] = f"no line in the queue needs the files {files}: queue that work again, or delete them"
    return sentences


def cert_path(folder: Path, exponent: int) -> Path:
    """The file with the value that a Cert starts from, which AutoPrimeNet downloads."""
    return folder / f"M{exponent}.cert"


def check_cert(folder: Path, exponent: int) -> None:
    """Raises InputError or StorageError if the start value is missing or has the wrong size. It reads nothing."""
    file, needed = cert_path(folder, exponent), residues.byte_count(exponent)
    remedy = "AutoPrimeNet downloads it when the line is in its certwork file"
    if not ((status := store.status(file)) and stat.S_ISREG(status.st_mode)):
        raise InputError(f"its start value {file} is missing: {remedy}")
    if not needed <= (size := status.st_size) <= word_files.word_bytes(exponent):
        raise InputError(f"its start value {file} has {size:,} bytes instead of {needed:,}: delete it; {remedy}")


def read_cert(folder: Path, exponent: int) -> mpz:
    check_cert(folder, exponent)
    file = cert_path(folder, exponent)
    value = residues.from_bytes(store.read_bytes(file) or b"")
    if not 0 < value < residues.modulus(exponent):
        raise InputError(f"its start value {file} is zero or out of range, so it was not downloaded in full")
    return value


def remove(folder: Path, task: Task, last_result: Mapping[str, Any], ends_line: bool, reporter: Reporter) -> None:
    """Removes the files of a task whose results are safe."""
    with contextlib.suppress(InputError):  # they are another run's now
        if task.test == "tf":
            _remove_of_trial_factoring(folder, task, task.high if ends_line else last_result["bithi"], reporter)
        elif task.test == "pm1":
            _remove_of_pm1(folder, task, last_result["b1"], reporter)
        else:
            _remove_of_test(folder, task, reporter)
    if task.test == "cert":
        store.remove(cert_path(folder, task.exponent))
    if ends_line and (cancelled := task.test_after):
        if is_past_head_start(folder, cancelled):  # the test of the cofactor has the same squarings
            reporter.notice(f"the checkpoints of the cancelled test of M{task.exponent} are kept in {folder}")
        else:
            remove(folder, cancelled, last_result, ends_line, reporter)


def _remove_of_test(folder: Path, task: Task, reporter: Reporter) -> None:
    checkpoints = Checkpoints(folder, task.checkpoint_name, task.exponent, JobContext(reporter))
    with checkpoints.reserved(PATIENCE_SECONDS):
        checkpoints.discard()
        Mirror(folder, task.checkpoint_name, task.exponent, reporter).remove()


def _remove_of_trial_factoring(folder: Path, task: Task, bits: int, reporter: Reporter) -> None:
    checkpoint = TfCheckpoint(folder, task.exponent, reporter)
    theirs = mfaktc.MfaktcFiles(folder, task.exponent, task.low, task.high, reporter, mfaktc.is_its_folder(folder))
    with checkpoint.reserved(PATIENCE_SECONDS):
        theirs.leave()
        checkpoint.discard(range(task.low + 1, bits + 1))


def _remove_of_pm1(folder: Path, task: Task, b1: int, reporter: Reporter) -> None:
    files = Pm1Checkpoints(folder, Pm1Task(task.exponent, b1, b1), reporter)
    with files.reserved(PATIENCE_SECONDS):
        files.discard()
