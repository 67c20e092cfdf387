"""A copy of a test's state in PRPLL's format. AutoPrimeNet reads the progress from it, and PRPLL can resume it.

It lies among PRPLL's own files, which are never changed. So each file is listed in a `.mirror` file before it is made.
"""

import contextlib
from functools import partial
from pathlib import Path

from scops.base.errors import DamagedFile, StorageError
from scops.base.progress import Reporter
from scops.base.store import Format, Record, link, remove, remove_partial_files, status, write_atomically
from scops.gimps.compat import prpll
from scops.mersenne.numbers.exponents import file_stem
from scops.mersenne.primality.checkpoints import Checkpoints, PrimalityState

MIRROR = Format("mirror", 1)


class Mirror:
    def __init__(self, folder: Path, test: str, exponent: int, reporter: Reporter) -> None:
        self._folder, self._test, self._exponent, self._reporter = folder, test, exponent, reporter
        self._home, self._proof_folder = prpll.home(folder, test, exponent), prpll.proof_folder(folder, exponent)
        self._list_path = folder / f"{file_stem(test, exponent)}.mirror"
        self._checkpoints: set[int] = set()  # the iterations of the files that scops made
        self._residues: set[int] = set()
        if status(self._list_path):
            with contextlib.suppress(DamagedFile):  # those files then stay, as PRPLL's own do
                fields = MIRROR.read(self._list_path).fields
                self._checkpoints, self._residues = set(fields["checkpoints"]), set(fields["residues"])

    def attach(self, own: Checkpoints) -> None:
        """Makes the copy follow what `own` saves and gives up from now on."""
        own.on_save, own.proof.on_drop = partial(self._follow, own), self._drop_residue
        own.on_distrust = partial(self._prune, own)

    def has_made(self, path: Path) -> bool:
        return any(path == self._path(iteration) for iteration in self._checkpoints)

    def remove(self) -> None:
        if status(self._list_path):
            for iteration in self._checkpoints:
                remove(self._path(iteration))
            for iteration in self._residues:
                remove(self._proof_folder / str(iteration))
            for folder in (self._home / self._proof_folder.name, self._home):
                remove_partial_files(folder)
                with contextlib.suppress(OSError):
                    folder.rmdir()
            remove(self._list_path)
        if theirs := prpll.paths(self._folder, self._test, self._exponent):
            self._reporter.notice(f"another program's files for this test, in {theirs[0].parent}, can now be deleted")

    def _follow(self, own: Checkpoints, state: PrimalityState, seconds_each: float) -> None:
        try:
            if prpll.can_hold(self._test, self._exponent, state):
                self._write(own, state, seconds_each)
        except (StorageError, OSError) as error:
            self._reporter.notice(f"warning: the copy for PRPLL and AutoPrimeNet is not up to date: {error}")

    def _drop_residue(self, iteration: int) -> None:
        """Removes the link, as the disk gets its space back only when the last name has gone."""
        if iteration in self._residues:
            remove(self._proof_folder / str(iteration))

    def _write(self, own: Checkpoints, state: PrimalityState, seconds_each: float) -> None:
        iteration, path = state.iteration, self._path(state.iteration)
        if status(path) and iteration not in self._checkpoints:
            return
        residues = [point for point in own.proof.stored() if point <= iteration and self._lacks(own, point)]
        self._checkpoints.add(iteration)
        self._residues.update(residues)
        lists = {"checkpoints": sorted(self._checkpoints), "residues": sorted(self._residues)}
        MIRROR.write(self._list_path, Record(lists))
        for point in residues:  # never copied, which would double the disk that a proof takes
            link(own.proof.path(point), self._proof_folder / str(point))
        # AutoPrimeNet divides the time by the iteration to get the speed, so the present speed stands for all of it.
        write_atomically(path, prpll.encode(self._test, self._exponent, state, iteration * seconds_each))
        self._prune(own)

    def _prune(self, own: Checkpoints) -> None:
        """Removes untrusted copies, as PRPLL resumes the highest file and would not notice a wrong LL state."""
        for obsolete in self._checkpoints - {saved.iteration for saved in own.trusted()}:
            remove(self._path(obsolete))
            self._checkpoints.remove(obsolete)

    def _lacks(self, own: Checkpoints, point: int) -> bool:
        """Whether PRPLL's folder lacks the residue. One that scops linked is stale once its work has been redone."""
        target = self._proof_folder / str(point)
        return not status(target) or (point in self._residues and not target.samefile(own.proof.path(point)))

    def _path(self, iteration: int) -> Path:
        return prpll.checkpoint_path(self._folder, self._test, self._exponent, iteration)
