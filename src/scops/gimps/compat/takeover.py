"""Takes a test over from PRPLL, gpuOwl or CUDALucas, and leaves their files as they are."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from gmpy2 import mpz

from scops.base.errors import DamagedFile, StorageError
from scops.base.job import JobContext
from scops.base.progress import amount
from scops.base.store import failure, free_bytes, link, retrying, write_atomically
from scops.gimps.compat import cudalucas, prpll
from scops.gimps.compat.foreign import ForeignCheckpoint
from scops.gimps.compat.mirror import Mirror
from scops.mersenne.engine.gerbicz import PRODUCT, RESIDUE
from scops.mersenne.engine.protocol import Engine
from scops.mersenne.engine.select import Chooser
from scops.mersenne.numbers import residues
from scops.mersenne.primality import jacobi
from scops.mersenne.primality.checkpoints import Checkpoints, PrimalityState
from scops.mersenne.primality.ll import is_zeroed
from scops.mersenne.proof import points
from scops.mersenne.proof.stored_residues import ProofResidues, whole_files

_ROOM_RESIDUES = 6  # for the imported checkpoint, the next one, and their copies


def require_room(folder: Path, exponent: int, purpose: str) -> None:
    needed, free = _ROOM_RESIDUES * residues.byte_count(exponent), free_bytes(folder)
    if needed > free:
        raise StorageError(
            f"{purpose} needs {amount(needed)} in {folder.absolute()}, and its disk has {amount(free)} free"
        )


def newest_iteration(folder: Path, test: str, exponent: int) -> int:
    """The highest iteration that any checkpoint of the test claims, of scops or of another program."""
    iterations = [saved.iteration for saved in Checkpoints(folder, test, exponent, JobContext()).listing()]
    for program in (prpll, cudalucas):
        for path in program.paths(folder, test, exponent):
            with contextlib.suppress(StorageError, OSError):
                iterations.append(retrying(functools.partial(program.read, path, test, exponent)).iteration)
    return max(iterations, default=0)


class Takeover:
    """The files of other programs for one test. A copy for PRPLL is kept if it has any, or if `mirrored`."""

    def __init__(self, folder: Path, test: str, exponent: int, context: JobContext, mirrored: bool) -> None:
        self._folder, self._test, self._exponent, self._mirrored = folder, test, exponent, mirrored
        self._reporter, self._stop = context.reporter, context.stop

    def join(self, checkpoints: Checkpoints, goal: int, proof_power: int, new_chooser: Callable[[], Chooser]) -> None:
        mirror, found = self._mirror(), [foreign for foreign in self._listing() if foreign.iteration <= goal]
        if found:
            usable = (saved for saved in checkpoints.listing() if saved.iteration <= goal and checkpoints.load(saved))
            reached = next((saved.iteration for saved in usable), 0)
            ahead = [foreign for foreign in found if foreign.iteration > reached]
            if reached and self._test == "ll":  # scops's own copies lack the shift and the count of errors
                ahead = [foreign for foreign in ahead if not mirror.has_made(foreign.path)]
            reached = self._import_newest(ahead, checkpoints, new_chooser) or reached
            self._import_residues(checkpoints.proof, proof_power, reached)
        if self._mirrored or prpll.paths(self._folder, self._test, self._exponent):
            mirror.attach(checkpoints)

    def leave(self) -> None:
        self._mirror().remove()

    def _mirror(self) -> Mirror:
        return Mirror(self._folder, self._test, self._exponent, self._reporter)

    def _listing(self) -> list[ForeignCheckpoint]:
        """The other programs' checkpoints, the newest first."""
        found = []
        for program in (prpll, cudalucas):
            for path in program.paths(self._folder, self._test, self._exponent):
                with self._reading(path):
                    found.append(retrying(functools.partial(program.read, path, self._test, self._exponent)))
        return sorted(found, key=lambda foreign: -foreign.iteration)

    @contextlib.contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        """A file that is only out of reach may hold months of work, so the test does not go on without it."""
        try:
            yield
        except DamagedFile as error:
            self._reporter.notice(f"warning: {path} {error}. It is not imported")
        except OSError as error:
            raise failure(f"read {path}", error) from error

    def _import_newest(
        self, ahead: list[ForeignCheckpoint], checkpoints: Checkpoints, new_chooser: Callable[[], Chooser]
    ) -> int:
        """Imports the first checkpoint that passes its checks. Returns its iteration, or 0."""
        engine = functools.cache(lambda: new_chooser().choose().engine)
        for foreign in ahead:
            require_room(self._folder, self._exponent, f"importing {foreign.path}")
            self._reporter.notice(f"importing iteration {foreign.iteration:,} from {foreign.path}")
            with self._reading(foreign.path):
                if self._test == "ll":
                    checkpoints.save(self._ll_state(foreign, retrying(foreign.value)))
                else:
                    checkpoints.save(self._prp_state(foreign, retrying(foreign.value), engine()))
                return foreign.iteration
        return 0

    def _prp_state(self, foreign: ForeignCheckpoint, product: mpz, engine: Engine) -> PrimalityState:
        """By Gerbicz's identity x = 3 D^(2^L - 1), which agrees with the header only if all the work was right."""
        for _ in range(2):  # once may be the card's doing
            engine.load(PRODUCT, product)
            engine.copy(RESIDUE, PRODUCT)
            for _ in range(foreign.block - 1):
                self._stop.check()
                engine.square(RESIDUE, 1)
                engine.multiply(RESIDUE, PRODUCT)
            residue = residues.reduce(3 * engine.read(RESIDUE), self._exponent)
            if residue != 0 and residues.res64(residue) == foreign.res64:
                errors = {"gerbicz": foreign.errors} if foreign.errors else {}
                return PrimalityState(foreign.iteration, residue, False, product, errors=errors, block=foreign.block)
        raise DamagedFile("holds a state that fails the Gerbicz check")

    def _ll_state(self, foreign: ForeignCheckpoint, residue: mpz) -> PrimalityState:
        """The shift stays as it was, so that the result does not pass for one that had a shift all along."""
        if residue == 0:  # at the last iteration it would pass every check, and be reported as a prime
            raise DamagedFile("holds nothing but zeros")
        with contextlib.closing(jacobi.start(residue, self._exponent)) as check:
            if is_zeroed(residue, foreign.iteration, self._exponent) or check.result(self._stop) == 1:
                raise DamagedFile("holds a state that fails the Jacobi check")
        return PrimalityState(foreign.iteration, residue, False, shift=foreign.shift)

    def _import_residues(self, own: ProofResidues, power: int, reached: int) -> None:
        """Imports PRPLL's proof residues as hard links, or else as copies, a power at a time while there is room."""
        source = prpll.proof_folder(self._folder, self._exponent)
        new = {point for point in whole_files(source, own.file_bytes) - own.stored() if point <= reached}
        for level in points.levels(self._exponent, power):
            unlinked = [point for point in new.intersection(level) if not link(source / str(point), own.path(point))]
            if unlinked and (needed := (len(unlinked) + _ROOM_RESIDUES) * own.file_bytes) > free_bytes(own.folder):
                self._reporter.notice(
                    f"warning: there is no room for {amount(needed)} more of the residues in {source}"
                )
                return
            for point in unlinked:
                self._stop.check()
                with self._reading(source / str(point)):
                    write_atomically(own.path(point), [retrying((source / str(point)).read_bytes)])
