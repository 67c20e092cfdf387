"""The result of a search or of the test of a known pulsar, as JSON, as a table and as a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scops.base.errors import StorageError
from scops.base.store import remove
from scops.runtime.device import Device
from scops.science import plots, search_files, tables
from scops.science.pulsar import pint_files
from scops.science.pulsar.astrometry import Uncertainties
from scops.science.pulsar.candidates import NoiseLevels, PulsarCandidate
from scops.science.pulsar.grid import Ranges
from scops.science.pulsar.h_test import FoldedPulse
from scops.science.pulsar.inputs.events import Selection
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.photons import Photons

if TYPE_CHECKING:
    from astropy.table import Table

FORMAT, VERSION = "scops pulsar", 1
_BINS, _MOST_DOTS = 50, 20_000  # of the plot


@dataclass(frozen=True)
class Searched:
    """What a search has covered, and its files."""

    position: Position
    ranges: Sequence[Ranges]
    grid: Mapping[str, float | None]  # the JSON's keys for the sky and the trials
    noise: NoiseLevels
    seconds: float  # that the cards took for the first stage in this run
    result_file: Path
    checkpoints: Sequence[Path]  # to remove once the result is safe


@dataclass(frozen=True)
class PulsarOutputs:
    """The files that a user has asked for."""

    plot: Path | None = None
    table: Path | None = None
    par: Path | None = None
    phases: Path | None = None


@dataclass(frozen=True)
class PulsarResult:
    selection: Selection
    photons: Photons  # as the best candidate has them
    candidates: list[PulsarCandidate]  # the highest H first
    device: Device
    searched: Searched | None = None  # None for a known pulsar
    name: str = ""  # of a known pulsar

    def keep(self, outputs: PulsarOutputs) -> None:
        """Writes the result file and the outputs, and only then removes the checkpoints. Raises StorageError."""
        searched, best = self.searched, next(iter(self.candidates), None)
        try:
            if searched:
                search_files.write_result(searched.result_file, self.as_json(), self._inputs())
            if outputs.table:
                tables.write(self.as_table(), outputs.table)
            if outputs.par and best:
                pint_files.write_par(outputs.par, best, self.photons.epoch_mjd)
            if outputs.phases and best:
                pint_files.write_phases(outputs.phases, self.photons, best.fold.spin)
            if outputs.plot and best:
                _draw_profile(outputs.plot, self.photons, best.fold, self.name)
        except StorageError as error:
            if searched and all(map(Path.exists, searched.checkpoints)):
                raise StorageError(f"{error}. The checkpoint is kept") from None
            raise
        for checkpoint in searched.checkpoints if searched else ():
            remove(checkpoint)

    def as_json(self) -> Mapping[str, object]:
        content: dict[str, object] = {"format": FORMAT, "version": VERSION}
        content["candidates"] = [self._described(candidate) for candidate in self.candidates]
        content |= {"photons": self.photons.times.size, "api": self.device.api}
        if searched := self.searched:
            content["searched"] = [asdict(ranges) for ranges in searched.ranges]
            content |= {**searched.grid, "noise_h": searched.noise.h, "result_file": str(searched.result_file)}
        return content

    def as_table(self) -> "Table":
        return tables.of_result(self.as_json(), self._inputs())

    def _inputs(self) -> dict[str, object]:
        centre = {"ra": self.searched.position.ra, "dec": self.searched.position.dec} if self.searched else {}
        return self.selection.as_json() | centre

    def _described(self, one: PulsarCandidate) -> Mapping[str, object]:
        spin, position = one.fold.spin, one.position
        return (
            {"f0": spin.f0, "f1": spin.f1, "f2": spin.f2, "epoch_mjd": self.photons.epoch_mjd}
            | {"h": one.fold.h, "harmonics": one.fold.harmonics, "s": one.s, "found_at_harmonic": one.found_at}
            | {"ra": position.ra, "dec": position.dec, "pmra": position.ra_motion, "pmdec": position.dec_motion}
            | {"coherent": one.is_coherent, "false_alarm": one.false_alarm}
            | {f"{key.name}_error": getattr(one.uncertainties, key.name, None) for key in fields(Uncertainties)}
        )


def _draw_profile(path: Path, photons: Photons, fold: FoldedPulse, name: str) -> None:
    """Two turns of the weighted profile, above the phase of each photon through time. A wrong spin bends that trace."""
    phases, weights = photons.phases(fold.spin), photons.weights
    counts, variances = (np.tile(np.histogram(phases, _BINS, (0, 1), weights=w)[0], 2) for w in (weights, weights**2))
    edges, shown = np.linspace(0, 2, 2 * _BINS + 1), np.argsort(weights)[-_MOST_DOTS:]
    with plots.figure(path, (7, 7)) as figure:
        above, below = figure.subplots(2, sharex=True, height_ratios=(2, 3))
        above.stairs(counts, edges, baseline=None)
        above.errorbar((edges[1:] + edges[:-1]) / 2, counts, np.sqrt(variances), fmt="none", color="C0", linewidth=0.6)
        spin = f"{fold.spin.f0:.10f} Hz, {fold.spin.f1:.4g} Hz/s at MJD {photons.epoch_mjd:.10g}"
        prefix = f"{name}: " if name else ""
        above.set(title=f"{prefix}H = {fold.h:.1f}\n{spin}", ylabel="Weighted photons", ylim=(0, None))
        days, shades = photons.epoch_mjd + photons.times[shown] / 86400, weights[shown] / weights.max()
        for turn in (0, 1):
            below.scatter(phases[shown] + turn, days, 3, shades, cmap="Greys", vmin=0, vmax=1, lw=0, rasterized=True)
        below.set(xlabel="Phase (turns)", ylabel="MJD", xlim=(0, 2))
