"""What a search is asked, and the segments and templates that follow from that and the times of its data."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.science import sky
from scops.science.barycentre import DAY
from scops.science.cw import segments as segmenting
from scops.science.cw.demodulation import Demodulation
from scops.science.cw.geometry import TT_AHEAD, DetectorMotion, Geometry, longest_sft
from scops.science.cw.grid import SIDE_BINS, GridAxis, TemplateGrid
from scops.science.cw.metric import F2, SKY, CwMetric
from scops.science.cw.observation import WINDOW, CwObservation, Whitened, sees_both_polarisations
from scops.science.cw.programs import MOST_ROW
from scops.science.cw.resampling import Resampling
from scops.science.cw.segments import MOST_SEGMENTS, Interval
from scops.science.cw.sft import Times
from scops.science.significance import TrialAxis
from scops.science.sky import SkyGrid

METHODS = Demodulation.name, Resampling.name
MOST_BINS = 1 << 28  # of all SFTs together
DEMODULATED_SHARE = 0.987  # of the power, in the bins that demodulation takes
_MOST_F2_STEPS = 1 << 16
_F2_MISMATCH = 0.12  # of one step, which loses a twelfth of that on average
_WIDER = 1.2  # than the largest shift of the spin among the sky grid's samples
_FASTEST_DETECTOR = 1.03e-4  # over the speed of light
# Numbers that are dates in another scale, and the days from the zero of GPS time to that scale's.
_OTHER_DATES = {"an MJD": (40_000, 90_000, -44_244), "a Julian date": (2_440_000, 2_490_000, -2_444_244.5)}
_BOUNDS = {
    "ra": (0, 360),
    "dec": (-90, 90),
    "f0": (1e-3, 1e5),
    "f1": (-1, 1),
    "f2": (-1e-6, 1e-6),
    "epoch": (0, 2**31),
    "gps": (0, 2**31),
    "segments": (1, MOST_SEGMENTS),
    "noise": (1e-35, 1e10),
    "top": (1, 100_000),
    "radius": (0, 180),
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
    noise: float | Mapping[str, float] | None = None  # for all detectors, or for each
    method: str | None = None
    top: int = 10
    f2: tuple[float, float] = (0.0, 0.0)
    radius: float = 0.0  # degrees
    mismatch: float = sky.MISMATCH
    gps: Interval | None = None
    segment_list: tuple[Interval, ...] | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _BOUNDS.items():
            given = getattr(self, name)
            for value in (
                given if isinstance(given, tuple) else given.values() if isinstance(given, Mapping) else [given]
            ):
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
        if self.segment_list and self.segments > 1:
            raise InputError("--segment-list gives the segments, so it goes without --segments")
        if 0 < self.radius < 1e-6:
            raise InputError(f"--radius must be 0, or 1e-6 degrees or more, not {self.radius:g}")
        sky.check_mismatch(self.mismatch)

    def chosen(self, times: Times) -> NDArray[np.bool_]:
        """The SFTs that lie wholly within `gps` and within a listed segment."""
        kept = np.ones(len(times), bool)
        for option, intervals in (("--gps", self.gps and [self.gps]), ("--segment-list", self.segment_list)):
            if intervals and not (kept := kept & (segmenting.within(times, intervals) >= 0)).any():
                ends = f"{times.starts[0]:.0f} to {times.starts[-1] + times.duration:.0f}"
                raise InputError(f"no SFT lies wholly within {option}: the data run from GPS {ends}")
        return kept


@dataclass(frozen=True)
class Setting:
    """A request and the times of its data: all that is known before a bin is read.

    A view is one f2 at one point of the sky, with every template of `grid`. Rows count through each view's f1.
    """

    times: Times
    epoch: float
    motion: DetectorMotion
    geometry: Geometry  # at the centre of the patch
    segments: list[range]
    metric: CwMetric
    grid: TemplateGrid
    f2: GridAxis
    sky: SkyGrid
    centre: tuple[float, float]  # degrees

    @classmethod
    def of(cls, request: CwQuery, times: Times, reporter: Reporter) -> "Setting":
        epoch = float(times.starts[0]) if request.epoch is None else request.epoch
        motion, centre = DetectorMotion.of(times.detectors, times.middles, epoch), (request.ra, request.dec)
        geometry, intervals = motion.towards(*centre), request.segment_list
        parts = segmenting.listed(times, intervals) if intervals else segmenting.split(times, request.segments)
        if not (segments := [each for each in parts if sees_both_polarisations(geometry, each)]):
            raise InputError("a segment needs two SFTs to tell the polarisations apart: give more, or fewer --segments")
        if lost := (asked := len(intervals) if intervals else request.segments) - len(segments):
            reporter.notice(f"Leaving out {lost:,} of {asked:,} segments, for want of two SFTs")
        grid = TemplateGrid.over(request.f0, request.f1, epoch, times, segments)
        highest = request.f0[1] + max(0, *(f1 * grid.lead for f1 in request.f1))
        metric = CwMetric.of(motion, times.duration, segments, highest, grid.lead)
        # A template makes up for a wrong f2 or position with its f0 and f1, so those must reach beyond their ranges.
        f2, margins = _second_spindowns(request.f2, metric)
        points = SkyGrid.point(sky.unit_vector(*centre))
        if request.radius:
            f1_step = 2 * grid.f0.step / segmenting.span(times, range(len(times)))  # the widest that a grid has
            steps = sum(metric.step_mismatches(grid.f0.step, f1_step)) + _F2_MISMATCH * (request.f2[0] < request.f2[1])
            (matrix, shifts), loss = metric.reduced(SKY), steps / 12 + 1 - DEMODULATED_SHARE
            radius = math.radians(request.radius)
            points = SkyGrid.covering(points.directions[0], radius, matrix, request.mismatch, loss)
            margins = margins + _WIDER * np.abs(points.misses @ shifts[:2].T).max(axis=0)
        if margins.any():
            f0, f1 = np.add([request.f0, request.f1], np.outer(margins, [-1, 1])).tolist()
            grid = TemplateGrid.over(tuple(f0), tuple(f1), epoch, times, segments)
        return cls(times, epoch, motion, geometry, segments, metric, grid, f2, points, centre)

    @cached_property
    def segment_numbers(self) -> NDArray[np.int64]:
        """That of each SFT, or -1."""
        numbers = np.full(len(self.times), -1, np.int64)
        for number, segment in enumerate(self.segments):
            numbers[segment] = number
        return numbers

    @property
    def rows(self) -> int:
        return len(self.sky) * self.f2.count * self.grid.f1.count

    @property
    def templates(self) -> int:
        return self.rows * self.grid.f0.count

    @property
    def axes(self) -> list[TrialAxis]:
        f0, f1 = self.metric.step_mismatches(self.grid.f0.step, self.grid.f1.step)
        f2 = float(self.metric.reduced(F2)[0][0, 0]) * self.f2.step**2
        counts = self.grid.f0.count, self.grid.f1.count, self.f2.count, len(self.sky)
        return list(map(TrialAxis, counts, (f0, f1, f2, self.sky.spacing)))

    def position(self, view: int) -> tuple[float, float]:
        """The right ascension and the declination, in degrees."""
        return sky.coordinates(self.sky.directions[view // self.f2.count]) if self.sky.spacing else self.centre

    def observation(self, data: Whitened, view: int) -> CwObservation:
        return self.observation_at(data, self.position(view), self.f2[view % self.f2.count])

    def observation_at(self, data: Whitened, position: tuple[float, float], f2: float) -> CwObservation:
        geometry = self.geometry if position == self.centre else self.motion.towards(*position)
        return CwObservation(self.times.duration, self.segments, geometry, data, f2)

    def sfts_used(self) -> dict[str, int]:
        """The number of SFTs used from each detector."""
        names = Counter(str(name) for segment in self.segments for name in self.times.detectors[segment])
        return dict(sorted(names.items()))

    def reach(self) -> range:
        """The bins that the SFTs must have, with a spare one on either side, as kernels round otherwise."""
        away = float(np.linalg.norm(self.sky.directions - sky.unit_vector(*self.centre), axis=1).max())
        times, shift = self.geometry.since_epoch, self.geometry.doppler - 1
        dopplers = 1 + np.clip(
            shift + np.outer([-away, away], _FASTEST_DETECTOR), -_FASTEST_DETECTOR, _FASTEST_DETECTOR
        )
        ends = [(axis.first, axis.last) for axis in (self.grid.f0, self.grid.f1, self.f2)]
        corners = [
            (f0 + times * (f1 + times * f2 / 2)) * dopplers for f0 in ends[0] for f1 in ends[1] for f2 in ends[2]
        ]
        low, high = (math.floor(end(corners) * self.times.duration) for end in (np.min, np.max))
        return range(low - SIDE_BINS, high + SIDE_BINS + 2)

    def check_duration(self) -> None:
        """Raises InputError if the SFTs are so long that a wave would smear over their bins."""
        f0, times = self.reach().stop / self.times.duration, self.geometry.since_epoch[[0, -1]].tolist()
        f1s, f2s = ((axis.first, axis.last) for axis in (self.grid.f1, self.f2))
        f1 = max((f1 + f2 * time for f1 in f1s for f2 in f2s for time in times), key=abs)
        if self.times.duration > (most := longest_sft(f0, f1)):
            raise InputError(
                f"SFTs of {self.times.duration:g} s are too long for {f0:.6g} Hz and {f1:.3g} Hz/s: a wave would drift "
                f"within each, and lose over 5% of its power. Use SFTs of at most {math.floor(most):,} s"
            )

    def bins_among(self, *bands: range) -> range:
        """The bins that the templates need, and as many around them as there are for the running median."""
        needed, duration = self.reach(), self.times.duration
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


def _second_spindowns(ends: tuple[float, float], metric: CwMetric) -> tuple[GridAxis, NDArray[np.float64]]:
    """The middles of equal parts of the range, and the margins of f0 and f1 that make up for half a part."""
    if ends[0] == ends[1]:
        return GridAxis(ends[0], 0.0, 1), np.zeros(2)
    matrix, shifts = metric.reduced(F2)
    count = max(1, math.ceil((ends[1] - ends[0]) * math.sqrt(max(matrix[0, 0], 0) / _F2_MISMATCH)))
    if count > _MOST_F2_STEPS:
        raise InputError(f"--f2 takes {count:,} steps, and the limit is {_MOST_F2_STEPS:,}: search it in parts")
    step = (ends[1] - ends[0]) / count
    return GridAxis(ends[0] + step / 2, step, count), np.abs(shifts[:2, 0]) * step / 2
