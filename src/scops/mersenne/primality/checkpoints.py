"""A test's state, and the files that keep it. A state is plain numbers, so it resumes on any device and transform."""

import contextlib
import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from gmpy2 import mpz

from scops.base.errors import DamagedFile, StorageError
from scops.base.job import CheckpointDir, JobContext
from scops.base.store import Format, Record, names, remove
from scops.mersenne.engine.gerbicz import BLOCK
from scops.mersenne.numbers import residues
from scops.mersenne.numbers.exponents import file_stem
from scops.mersenne.proof.stored_residues import ProofResidues

CHECKPOINT = Format("checkpoint", 1)
RESULT = Format("result", 1)
LONGEST_BLOCK = 10_000
_KEPT = 2  # of the checked checkpoints, and of the unchecked ones after them
_WITH_PRODUCT = ("prp", "cert")


@dataclass(frozen=True)
class PrimalityState:
    iteration: int
    residue: mpz  # without any shift
    checked: bool  # whether the residue has passed the test's check
    product: mpz | None = None  # PRP: of the residues at all multiples of `block` below `iteration`
    shift: int = 0  # the device holds the residue times 2^shift
    errors: Mapping[str, int] = field(default_factory=dict)  # found and undone so far, by the check that found them
    block: int = BLOCK


def random_shift(exponent: int) -> int:
    """With a shift, two runs see different data, and so cannot repeat an error that depends on it."""
    return 1 + secrets.randbelow(exponent - 1)


@dataclass(frozen=True, order=True)
class Saved:
    iteration: int
    checked: bool
    path: Path


class Checkpoints:
    """The files of one test in one folder. Use it inside `reserved()`."""

    def __init__(self, folder: Path, test: str, exponent: int, context: JobContext) -> None:
        self.folder = folder
        self._test, self._exponent, self._reporter = test, exponent, context.reporter
        self._dir = CheckpointDir(folder, file_stem(test, exponent), "running this test", context.reporter)
        self.proof = ProofResidues(self._dir.path("-proof"), exponent, context)
        self.on_save: Callable[[PrimalityState, float], None] = lambda state, seconds_each: None
        self.on_distrust: Callable[[], None] = lambda: None  # `trusted` may have lost some
        self._result_path = self._dir.path(".result")
        self._written: set[Saved] = set()  # by this run
        self._doubted: set[Saved] = set()

    @contextlib.contextmanager
    def reserved(self, patience: float = 0) -> Iterator[None]:
        with self._dir.reserved(patience):
            try:
                yield
            finally:
                self.proof.abandon()

    def listing(self) -> list[Saved]:
        """The checkpoints in the folder, the newest first."""
        pattern = re.compile(rf"{self._dir.stem}-(\d+)(-unchecked)?\.ckpt")
        matches = filter(None, map(pattern.fullmatch, names(self.folder)))
        return sorted((Saved(int(match[1]), not match[2], self.folder / match[0]) for match in matches), reverse=True)

    def trusted(self) -> list[Saved]:
        """The checkpoints that have failed no check in this run."""
        return [saved for saved in self.listing() if saved not in self._doubted]

    def load(self, saved: Saved) -> PrimalityState | None:
        """Returns None if the file is gone, or damaged: it is then named and kept aside."""
        return self._dir.load(saved.path, CHECKPOINT, partial(self._decode, saved))

    def doubt(self, saved: Saved) -> None:
        """Marks one that failed its check. The card may be at fault, so it stays until checked work has passed it."""
        self._doubted.add(saved)
        self.on_distrust()

    def save(self, state: PrimalityState, seconds_each: float = 0.0) -> None:
        """Writes the state, and then removes what it makes obsolete. Later checkpoints are never touched."""
        ending = f"-{state.iteration:010d}{'' if state.checked else '-unchecked'}.ckpt"
        saved = Saved(state.iteration, state.checked, self._dir.path(ending))
        self.proof.flush(up_to=state.iteration)  # a checkpoint must not get ahead of the residues before it
        if state.checked:
            self._set_aside_doubted(up_to=state.iteration)
        if saved not in self._doubted:
            CHECKPOINT.write(saved.path, self._encode(state))
            self._written = {saved, *(self._written & set(self.listing()))}
            self._prune(up_to=state.iteration)
            self.on_save(state, seconds_each)

    def retract(self, after: int) -> None:
        """Removes what this run wrote in a stretch that then failed its check."""
        for saved in self._written:
            if saved.iteration > after:
                remove(saved.path)
        self.on_distrust()

    def finish(self, result: Mapping[str, Any]) -> None:
        """Replaces the checkpoints, if any, with the result, so that a long test is not lost with its terminal."""
        with self._dir.finishing():
            if self.listing():
                self.write_result(result)
                self._set_aside_doubted(up_to=self._exponent)
            self.discard()

    def write_result(self, result: Mapping[str, Any]) -> None:
        RESULT.write(self._result_path, Record(result))

    def discard(self) -> None:
        """Removes the files of a test whose result is safe elsewhere."""
        for saved in reversed(self.listing()):
            remove(saved.path)
        self.proof.discard()

    def mention_result(self) -> None:
        """Someone who missed the end of a test should not repeat it unawares."""
        with contextlib.suppress(StorageError, KeyError):
            res64 = RESULT.read(self._result_path).fields["res64"]
            self._reporter.notice(f"an earlier run completed this test with res64 {res64}: see {self._result_path}")

    def _prune(self, up_to: int) -> None:
        earlier = [saved for saved in self.trusted() if saved.iteration <= up_to]
        checked = [saved for saved in earlier if saved.checked][:_KEPT]
        since = checked[0].iteration if checked else -1
        unchecked = [saved for saved in earlier if not saved.checked and saved.iteration > since][:_KEPT]
        for saved in set(earlier) - {*checked, *unchecked}:
            remove(saved.path)

    def _set_aside_doubted(self, up_to: int) -> None:
        for saved in self.listing():
            if saved in self._doubted and saved.iteration <= up_to:
                reason = f"{saved.path} failed its check, and its work has been redone"
                self._dir.set_aside(saved.path, DamagedFile(reason))
                self._doubted.remove(saved)

    def _encode(self, state: PrimalityState) -> Record:
        fields = {"test": self._test, "exponent": self._exponent, "iteration": state.iteration}
        fields |= {"checked": state.checked, "shift": state.shift, "errors": dict(state.errors)}
        if state.block != BLOCK:
            fields["block"] = state.block
        numbers = {"residue": state.residue, "product": state.product}
        blobs = {name: residues.packed(n, self._exponent) for name, n in numbers.items() if n is not None}
        return Record(fields, blobs)

    def _decode(self, saved: Saved, record: Record) -> PrimalityState:
        fields, blobs = record.fields, record.blobs
        claimed = tuple(fields.get(name) for name in ("test", "exponent", "iteration", "checked"))
        if claimed != (self._test, self._exponent, saved.iteration, saved.checked):
            raise DamagedFile(f"{saved.path} holds another test or iteration than its name says")
        shift, errors, block = fields.get("shift"), fields.get("errors"), fields.get("block", BLOCK)
        needed = ("residue", "product") if self._test in _WITH_PRODUCT else ("residue",)
        whole = all(len(blobs.get(name, b"")) == residues.byte_count(self._exponent) for name in needed)
        whole &= isinstance(block, int) and 0 < block <= LONGEST_BLOCK
        if not (whole and isinstance(shift, int) and 0 <= shift < self._exponent and isinstance(errors, dict)):
            raise DamagedFile(f"{saved.path} is damaged: a part of it is missing or out of range")
        numbers = {name: residues.reduce(residues.from_bytes(blob), self._exponent) for name, blob in blobs.items()}
        return PrimalityState(
            saved.iteration, numbers["residue"], saved.checked, numbers.get("product"), shift, errors, block
        )
