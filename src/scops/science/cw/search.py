"""A whole search: from files or made-up data to the best candidates."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.runtime.device import Device
from scops.science.cw import sft
from scops.science.cw.geometry import Geometry
from scops.science.cw.grid import Grid, split
from scops.science.cw.injection import Injection
from scops.science.cw.observation import Observation, sees_both_polarisations
from scops.science.cw.programs import MOST_ROW
from scops.science.cw.scan import METHODS, Scan, choose_method
from scops.science.cw.top import Candidate, Leaders
from scops.science.cw.whitening import WINDOW, whiten

MOST_BINS = 1 << 28  # of all SFTs together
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
class Request:
    """Each field is the option of its name. Raises InputError."""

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
        if self.method not in (None, *METHODS):
            raise InputError(f"--method must be {' or '.join(METHODS)}, not {self.method!r}")


@dataclass(frozen=True)
class Setting:
    """A request and the times of its data: all that is known before a bin is read."""

    times: sft.Times
    epoch: float
    geometry: Geometry
    segments: list[range]
    grid: Grid

    @classmethod
    def of(cls, request: Request, times: sft.Times, reporter: Reporter) -> "Setting":
        epoch = float(times.starts[0]) if request.epoch is None else request.epoch
        place = math.radians(request.ra), math.radians(request.dec)
        geometry = Geometry.of(times.detectors, times.middles, *place, epoch)
        segments = [each for each in split(times, request.segments) if sees_both_polarisations(geometry, each)]
        if not segments:
            raise InputError("a segment needs two SFTs to tell the polarisations apart: give more, or fewer --segments")
        if lost := request.segments - len(segments):
            reporter.notice(f"Leaving out {lost:,} of {request.segments:,} segments, for want of two SFTs")
        return cls(times, epoch, geometry, segments, Grid.over(request.f0, request.f1, times, segments))

    def bins_among(self, held: range) -> range:
        """Those that the templates need, and around them what there is for the running median."""
        needed, duration = self.grid.reach(self.geometry, self.times.duration), self.times.duration
        if needed.start < held.start or needed.stop > held.stop:
            has, needs = (
                f"{each.start / duration:.4f} to {(each.stop - 1) / duration:.4f} Hz" for each in (held, needed)
            )
            raise InputError(
                f"the band is outside the data: with the Doppler shift and the spin-down it needs {needs}, "
                f"and the SFTs share {has if held else 'no frequency'}"
            )
        bins = range(max(held.start, needed.start - WINDOW), min(held.stop, needed.stop + WINDOW))
        if len(bins) > (most := min(MOST_BINS // len(self.times), MOST_ROW)):
            raise InputError(
                f"the band takes {len(bins) / duration:.4g} Hz of each SFT, and {len(self.times):,} SFTs allow "
                f"{most / duration:.4g} Hz: search it in parts"
            )
        return bins

    def made_up(self, injection: Injection) -> sft.Sfts:
        return injection.added_to(injection.background(self.bins_among(range(1 << 31))), self.geometry)

    def scan(self, sfts: sft.Sfts, request: Request, device: Device) -> Scan:
        observation = Observation(
            self.times.duration, self.segments, self.geometry, whiten(sfts, request.noise, device)
        )
        return Scan(device, self.grid, choose_method(device, observation, self.grid, request.method))


@dataclass(frozen=True)
class Result:
    candidates: list[Candidate]
    leaders: Leaders
    setting: Setting
    method: str
    api: str
    seconds: float  # of the scan alone

    def as_json(self) -> dict[str, object]:
        setting, grid = self.setting, self.setting.grid
        return {
            "candidates": [asdict(candidate) | {"epoch_gps": setting.epoch} for candidate in self.candidates],
            "method": self.method,
            "api": self.api,
            "sfts": sum(map(len, setting.segments)),
            "segments": len(setting.segments),
            "templates": grid.templates,
            "f0_step": grid.f0.step,
            "f1_step": grid.f1.step,
            "seconds": self.seconds,
        }


def gather(
    request: Request, paths: Sequence[Path], injection: Injection | None, reporter: Reporter
) -> tuple[Setting, sft.Sfts]:
    """The files' data with the injection added, or without files, the injection in noise of its own."""
    if not paths:
        if not injection:
            raise InputError("give SFT files, or --inject for made-up data")
        if not injection.noise and not request.noise:  # the running median would take the wave's far bins for noise
            raise InputError("with noise=0 there is no noise to estimate: give --noise, such as 1e-23")
        setting = Setting.of(request, injection.times(), reporter)
        return setting, setting.made_up(injection)
    files = sft.Files(paths)
    if files.has_hann_windows:
        reporter.notice("warning: some SFTs have Hann windows, and 2F assumes nearly rectangular ones")
    if files.times.overlap():
        reporter.notice("warning: some SFTs of one detector overlap, which makes 2F too high")
    setting = Setting.of(request, files.times, reporter)
    sfts = files.read(setting.bins_among(files.bins), reporter)
    return setting, injection.added_to(sfts, setting.geometry) if injection else sfts


def search(request: Request, setting: Setting, sfts: sft.Sfts, device: Device, reporter: Reporter) -> Result:
    scan = setting.scan(sfts, request, device)
    grid = setting.grid
    reporter.notice(f"Trying {grid.f0.count:,} x {grid.f1.count:,} templates by {scan.method.name} on {device}")
    began = time.perf_counter()
    leaders = scan.run(reporter)
    return Result(
        leaders.best(request.top), leaders, setting, scan.method.name, device.api, time.perf_counter() - began
    )
