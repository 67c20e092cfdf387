"""A whole search: from files or made-up data to the best candidates."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from scops.base.errors import InputError
from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.base.store import remove
from scops.runtime.device import Device
from scops.science import search_files
from scops.science.barycentre import DAY
from scops.science.cw import sft
from scops.science.cw.geometry import TT_AHEAD, Geometry, longest_sft
from scops.science.cw.grid import TemplateGrid, split
from scops.science.cw.injection import Injection
from scops.science.cw.observation import WINDOW, CwObservation, sees_both_polarisations, typical_noise, whiten
from scops.science.cw.programs import MOST_ROW
from scops.science.cw.scan import METHODS, Scan, choose_method, run_resumably
from scops.science.cw.sft_files import SftFiles
from scops.science.cw.top import CwCandidate, Leaders

FORMAT, VERSION = "scops cw", 1
MOST_BINS = 1 << 28  # of all SFTs together
_MOST_NOISE_EXCESS = 1.2  # of the data's noise over --noise
# Numbers that are dates in another scale, and the days from the zero of GPS time to that scale's.
_OTHER_DATES = {"an MJD": (40_000, 90_000, -44_244), "a Julian date": (2_440_000, 2_490_000, -2_444_244.5)}
_BOUNDS = {
    "ra": (0, 360),
    "dec": (-90, 90),
    "f0": (1e-3, 1e5),
    "f1": (-1, 1),
    "epoch": (0, 2**31),
    "segments": (1, 10_000),
    "noise": (1e-35, 1e10),
    "top": (1, 100_000),
}


@dataclass(frozen=True)
class CwQuery:
    """What to search for. Each field is the option of its name. Raises InputError."""

    ra: float  # degrees
    dec: float
    f0: tuple[float, float]  # the lower end first
    f1: tuple[float, float] = (0.0, 0.0)
    epoch: float | None = None  # GPS seconds; by default the start of the data
    segments: int = 1
    noise: float | None = None
    method: str | None = None
    top: int = 10

    def __post_init__(self) -> None:
        for name, (low, high) in _BOUNDS.items():
            given = getattr(self, name)
            for value in given if isinstance(given, tuple) else [given]:
                if value is not None and not low <= value <= high:
                    raise InputError(f"--{name} must be from {low:.10g} to {high:.10g}, not {value}")
        for scale, (low, high, zero) in _OTHER_DATES.items():
            if self.epoch is not None and low <= self.epoch <= high:
                raise InputError(
                    f"--epoch {self.epoch:.15g} looks like {scale}, but it takes GPS seconds: "
                    f"that date in TT is {(self.epoch + zero) * DAY - TT_AHEAD:.3f}"
                )
        if self.method not in (None, *METHODS):
            raise InputError(f"--method must be {' or '.join(METHODS)}, not {self.method!r}")


@dataclass(frozen=True)
class Setting:
    """A request and the times of its data: all that is known before a bin is read."""

    times: sft.Times
    epoch: float
    geometry: Geometry
    segments: list[range]
    grid: TemplateGrid

    @classmethod
    def of(cls, request: CwQuery, times: sft.Times, reporter: Reporter) -> "Setting":
        epoch = float(times.starts[0]) if request.epoch is None else request.epoch
        place = math.radians(request.ra), math.radians(request.dec)
        geometry = Geometry.of(times.detectors, times.middles, *place, epoch)
        segments = [each for each in split(times, request.segments) if sees_both_polarisations(geometry, each)]
        if not segments:
            raise InputError("a segment needs two SFTs to tell the polarisations apart: give more, or fewer --segments")
        if lost := request.segments - len(segments):
            reporter.notice(f"Leaving out {lost:,} of {request.segments:,} segments, for want of two SFTs")
        return cls(times, epoch, geometry, segments, TemplateGrid.over(request.f0, request.f1, epoch, times, segments))

    def sfts_used(self) -> dict[str, int]:
        """The number of SFTs used from each detector."""
        names = Counter(str(name) for segment in self.segments for name in self.times.detectors[segment])
        return dict(sorted(names.items()))

    def check_duration(self) -> None:
        """Raises InputError if the SFTs are so long that a wave would smear over their bins."""
        f0 = self.grid.reach(self.geometry, self.times.duration).stop / self.times.duration
        f1 = max(self.grid.f1.first, self.grid.f1.last, key=abs)
        if self.times.duration > (most := longest_sft(f0, f1)):
            raise InputError(
                f"SFTs of {self.times.duration:g} s are too long for {f0:.6g} Hz and {f1:.3g} Hz/s: a wave would drift "
                f"within each, and lose over 5% of its power. Use SFTs of at most {math.floor(most):,} s"
            )

    def bins_among(self, *bands: range) -> range:
        """The bins that the templates need, and as many around them as there are for the running median."""
        needed, duration = self.grid.reach(self.geometry, self.times.duration), self.times.duration
        held = min(bands, key=lambda band: max(band.start - needed.start, needed.stop - band.stop), default=range(0))
        if needed.start < held.start or needed.stop > held.stop:
            has, needs = (
                f"{each.start / duration:.4f} to {(each.stop - 1) / duration:.4f} Hz" for each in (held, needed)
            )
            others = ", and bands that do not join it" if len(bands) > 1 else ""
            raise InputError(
                f"the band is outside the data: with the Doppler shift and the spin-down it needs {needs}, "
                f"and the SFTs share {has if held else 'no frequency'}{others}"
            )
        bins = range(max(held.start, needed.start - WINDOW), min(held.stop, needed.stop + WINDOW))
        if len(bins) > (most := min(MOST_BINS // len(self.times), MOST_ROW)):
            raise InputError(
                f"the band takes {len(bins) / duration:.4g} Hz of each SFT, and {len(self.times):,} SFTs allow "
                f"{most / duration:.4g} Hz: search it in parts"
            )
        return bins

    def scan(self, sfts: sft.Sfts, request: CwQuery, device: Device) -> Scan:
        observation = CwObservation(
            self.times.duration, self.segments, self.geometry, whiten(sfts, request.noise, device)
        )
        return Scan(device, self.grid, choose_method(device, observation, self.grid, request.method))


@dataclass(frozen=True)
class CwResult:
    candidates: list[CwCandidate]
    leaders: Leaders
    setting: Setting
    method: str
    api: str
    seconds: float  # of the scan alone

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
            "segments": len(setting.segments),
            "templates": grid.templates,
            "f0_step": grid.f0.step,
            "f1_step": grid.f1.step,
            "seconds": self.seconds,
        }


def gather(
    request: CwQuery, paths: Sequence[Path], injection: Injection | None, reporter: Reporter
) -> tuple[Setting, sft.Sfts]:
    """The files' data with the injection added, or without files, the injection in noise of its own."""
    if not paths:
        if not injection:
            raise InputError("give SFT files, or --inject for made-up data")
        if not injection.noise and not request.noise:  # the running median would take the wave's far bins for noise
            raise InputError("with noise=0 there is no noise to estimate: give --noise, such as 1e-23")
        setting = Setting.of(request, injection.times(), reporter)
        _check_noise(injection.noise, request.noise, reporter)
        return setting, injection.added_to(injection.background(setting.bins_among(range(1 << 31))), setting.geometry)
    files = SftFiles(paths)
    if files.repeats:
        reporter.notice(f"Leaving out {files.repeats:,} repeated SFTs")
    if files.overlapping:
        reporter.notice(f"Leaving out {files.overlapping:,} SFTs that overlap an earlier one of their detector")
    if files.has_hann_windows:
        reporter.notice("Some SFTs have Hann windows, in which a wave has 2/3 of its usual 2F. Noise has its usual 2F")
    setting = Setting.of(request, files.times, reporter)
    bins = setting.bins_among(*files.bands)
    setting.check_duration()
    sfts = files.read(bins, reporter)
    if request.noise:
        _check_noise(typical_noise(sfts), request.noise, reporter)
    return setting, injection.added_to(sfts, setting.geometry) if injection else sfts


def _check_noise(found: float, stated: float | None, reporter: Reporter) -> None:
    """Warns if the data are noisier than stated.

    That is no error, as a loud wave in data without noise looks the same.
    """
    if stated and found > _MOST_NOISE_EXCESS * stated:
        reporter.notice(
            f"warning: the data's noise is about {found:.2g}, so with --noise {stated:g} every 2F is "
            f"{(found / stated) ** 2:,.1f} times too high. Leave --noise out to have it estimated"
        )


class PreparedSearch:
    """A search whose data have been read and are on the device. Its files go to `folder`."""

    def __init__(
        self,
        request: CwQuery,
        paths: Sequence[Path],
        injection: Injection | None,
        save_sfts: Path | None,
        folder: Path,
        device: Device,
        reporter: Reporter,
    ) -> None:
        setting, sfts = gather(request, paths, injection, reporter)
        if save_sfts:
            place = f"--ra {request.ra} --dec {request.dec}"
            comment = f"Made up by scops cw {place} --epoch {setting.epoch} --inject {injection}"
            reporter.notice(f"Wrote {' and '.join(map(str, sft.write(sfts, save_sfts, comment)))}")
        times = sfts.times.detectors.tobytes(), sfts.times.starts.tobytes()
        stem = search_files.stem_for("cw", repr(astuple(request)).encode(), *times, sfts.values.data)
        self._files = search_files.SearchFiles(folder, stem, reporter)
        self._inputs = asdict(request) | {"files": list(map(str, paths)), "inject": injection and str(injection)}
        self._request, self._setting, self._scan = request, setting, setting.scan(sfts, request, device)

    def run(self, context: JobContext) -> CwResult:
        """Raises Stopped once it has saved."""
        request, scan, grid = self._request, self._scan, self._setting.grid
        context.reporter.notice(
            f"Trying {grid.f0.count:,} x {grid.f1.count:,} templates, for {_range_text(request.f0)} Hz and "
            f"{_range_text(request.f1)} Hz/s, by {scan.method.name} on {scan.device}"
        )
        began = time.perf_counter()
        leaders = run_resumably(scan, self._files, context)
        best = leaders.best(request.top)
        return CwResult(best, leaders, self._setting, scan.method.name, scan.device.api, time.perf_counter() - began)

    def keep(self, result: CwResult) -> str:
        """Writes the result file and gives its path. Only then is the checkpoint removed. Raises StorageError."""
        path = self._files.path(".json")
        search_files.write_result(path, result.as_json() | {"result_file": str(path)}, self._inputs)
        remove(self._files.checkpoint)
        return str(path)


def _range_text(ends: tuple[float, float]) -> str:
    return " to ".join(f"{end:.12g}" for end in dict.fromkeys(ends))
