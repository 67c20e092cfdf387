"""A whole search: from files or made-up data to the best candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scops.base.errors import InputError
from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.base.store import Format, remove
from scops.science import search_files, tables
from scops.science.cw import sft
from scops.science.cw.candidates.judge import CandidateJudge, CwCandidate
from scops.science.cw.injection import Injection
from scops.science.cw.observation import stated_noise, typical_noise, whiten
from scops.science.cw.scan import CwStage
from scops.science.cw.setting import CwQuery, Setting
from scops.science.cw.sft_files import SftFiles
from scops.science.cw.top import Leaders
from scops.science.pieces import PieceCheckpoint, PieceRun
from scops.science.workers import SearchWorkers

if TYPE_CHECKING:
    from astropy.table import Table

FORMAT, VERSION = "scops cw", 1
CHECKPOINT = Format("cw-checkpoint", 1)
_MOST_NOISE_EXCESS = 1.2  # of the data's noise over --noise


@dataclass(frozen=True)
class CwResult:
    candidates: list[CwCandidate]
    leaders: Leaders
    setting: Setting
    inputs: Mapping[str, object]
    noise: Mapping[str, float]  # of each detector's data
    method: str
    api: str
    seconds: float  # that the cards took for the templates in this run

    def as_json(self) -> dict[str, object]:
        setting, grid = self.setting, self.setting.grid
        return {
            "format": FORMAT,
            "version": VERSION,
            "candidates": [asdict(candidate) | {"epoch_gps": setting.epoch} for candidate in self.candidates],
            "method": self.method,
            "api": self.api,
            "sfts": sum(map(len, setting.segments)),
            "detectors": setting.sfts_used(),
            "noise": self.noise,
            "segments": len(setting.segments),
            "templates": setting.templates,
            "sky_points": len(setting.sky),
            "f0_step": grid.f0.step,
            "f1_step": grid.f1.step,
            "f2_step": setting.f2.step,
            "seconds": self.seconds,
        }

    def as_table(self) -> "Table":
        return tables.of_result(self.as_json(), self.inputs)


def gather(
    request: CwQuery, paths: Sequence[Path], injection: Injection | None, reporter: Reporter
) -> tuple[Setting, sft.Sfts]:
    """The files' data with the injection added, or without files, the injection in noise of its own."""
    if paths:
        files = SftFiles(paths, request.chosen)
        if files.repeats:
            reporter.notice(f"Leaving out {files.repeats:,} repeated SFTs")
        if files.overlapping:
            reporter.notice(f"Leaving out {files.overlapping:,} SFTs that overlap an earlier one of their detector")
        if files.has_hann_windows:
            reporter.notice(
                "Some SFTs have Hann windows, in which a wave has 2/3 of its usual 2F. Noise has its usual 2F"
            )
        setting = Setting.of(request, files.times, reporter)
        bins = setting.bins_among(*files.bands)
        setting.check_duration()
        sfts = files.read(bins, reporter)
    elif not injection:
        raise InputError("give SFT files, or --inject for made-up data")
    elif not injection.noise and not request.noise:  # the running median would take the wave's far bins for noise
        raise InputError("with noise=0 there is no noise to estimate: give --noise, such as 1e-23")
    else:
        every = injection.times()
        setting = Setting.of(request, every.among(request.chosen(every)), reporter)
        sfts = injection.background(setting.bins_among(range(1 << 31)), setting.times)
    if request.noise:
        _check_noise(sfts, request.noise, reporter)
    if injection:
        given = zip((injection.ra, injection.dec), setting.centre, strict=True)
        sfts = injection.added_to(
            sfts, setting.motion.towards(*(centre if own is None else own for own, centre in given))
        )
    return setting, sfts


def _check_noise(sfts: sft.Sfts, noise: float | Mapping[str, float], reporter: Reporter) -> None:
    """Warns if a detector's data are noisier than stated.

    That is no error, as a loud wave in data without noise looks the same.
    """
    stated, found = stated_noise(sfts.times, noise), typical_noise(sfts)
    name = max(found, key=lambda name: found[name] / stated[name])
    if (excess := found[name] / stated[name]) > _MOST_NOISE_EXCESS:
        reporter.notice(
            f"warning: the data's noise is about {found[name]:.2g} in {name}, so with --noise {stated[name]:g} "
            f"its 2F is {excess**2:,.1f} times too high. Leave --noise out to have it estimated"
        )


class PreparedSearch:
    """A search whose data have been read and whitened. Its files go to `folder`."""

    def __init__(
        self,
        request: CwQuery,
        paths: Sequence[Path],
        injection: Injection | None,
        save_sfts: Path | None,
        folder: Path,
        workers: SearchWorkers,
        reporter: Reporter,
    ) -> None:
        setting, sfts = gather(request, paths, injection, reporter)
        if save_sfts:
            place = f"--ra {request.ra} --dec {request.dec}"
            comment = f"Made up by scops cw {place} --epoch {setting.epoch} --inject {injection}"
            reporter.notice(f"Wrote {' and '.join(map(str, sft.write(sfts, save_sfts, comment)))}")
        data = whiten(sfts, request.noise, workers.device)
        self._stage = CwStage.of(setting, data, request.method, workers.device)
        times = sfts.times.detectors.tobytes(), sfts.times.starts.tobytes()
        asked = repr((astuple(request), self._stage.method)).encode()
        stem = search_files.stem_for("cw", asked, *times, np.ascontiguousarray(sfts.values).data)
        self._files = search_files.SearchFiles(folder, stem, reporter)
        self._checkpoints: list[Path] = []
        self._inputs = asdict(request) | {"files": list(map(str, paths)), "inject": injection and str(injection)}
        self._request, self._workers, self._noise = request, workers, typical_noise(sfts)

    def run(self, context: JobContext) -> CwResult:
        """Raises Stopped once it has saved."""
        request, stage, setting = self._request, self._stage, self._stage.setting
        counts = [
            f"{count:,} {name}"
            for name, count in zip(("f0", "f1", "f2", "points of the sky"), _shape(setting).values(), strict=True)
            if count > 1
        ]
        product = f" ({' x '.join(counts)})" if counts else ""
        context.reporter.notice(
            f"Trying {setting.templates:,} templates{product}, for "
            f"{_range_text(request.f0)} Hz and {_range_text(request.f1)} Hz/s, by {stage.method}"
        )
        runs = [self._piece_run(stage, self._files, context)]

        def search_again(part: CwStage) -> Leaders:
            f0 = part.setting.grid.f0
            band = _range_text((round(f0.first, 4), round(f0.last, 4)))
            context.reporter.notice(f"Searching {band} Hz again without {part.left_out}, whose lines could hide a wave")
            stem = search_files.stem_for("cw", f"{self._files.stem} {part.left_out} {f0}".encode())
            files = search_files.SearchFiles(self._files.folder, stem, context.reporter)
            runs.append(self._piece_run(part, files, context))
            with runs[-1].finished(self._workers) as top:
                return Leaders.of(part.setting.grid, top)

        with runs[0].finished(self._workers) as top:
            leaders = Leaders.of(setting.grid, top)
            best = CandidateJudge(stage, request, search_again, context).best(leaders)
        api, seconds = self._workers.device.api, sum(run.seconds for run in runs)
        return CwResult(best, leaders, setting, self._inputs, self._noise, stage.method, api, seconds)

    def _piece_run(self, stage: CwStage, files: search_files.SearchFiles, context: JobContext) -> PieceRun:
        self._checkpoints.append(files.checkpoint)
        return PieceRun(stage, PieceCheckpoint(files, CHECKPOINT, files.stem, _shape(stage.setting)), context)

    def keep(self, result: CwResult, table: Path | None = None) -> str:
        """Writes the result file and the table, and gives the first's path. Only then are the checkpoints removed.

        Raises StorageError.
        """
        path = self._files.path(".json")
        search_files.write_result(path, result.as_json() | {"result_file": str(path)}, self._inputs)
        if table:
            tables.write(result.as_table(), table)
        for checkpoint in self._checkpoints:
            remove(checkpoint)
        return str(path)


def _shape(setting: Setting) -> dict[str, int]:
    return {
        "f0": setting.grid.f0.count,
        "f1": setting.grid.f1.count,
        "f2": setting.f2.count,
        "points": len(setting.sky),
    }


def _range_text(ends: tuple[float, float]) -> str:
    return " to ".join(f"{end:.12g}" for end in dict.fromkeys(ends))
