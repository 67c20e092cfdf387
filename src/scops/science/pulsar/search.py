"""A blind search from start to finish, and the test of a known pulsar."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scops.base.errors import InputError
from scops.base.job import JobContext
from scops.base.progress import Progress
from scops.runtime.device import Device
from scops.science import search_files, sky
from scops.science.pieces import PieceRun
from scops.science.pulsar.candidates import NoiseLevels, PulsarCandidate, merged, repeats, solved
from scops.science.pulsar.first_stage import FirstStage
from scops.science.pulsar.follow_up import FollowUp, fundamental
from scops.science.pulsar.grid import WINDOW, Ranges, SpinGrid, widening
from scops.science.pulsar.h_test import HTest
from scops.science.pulsar.inputs import pint_model
from scops.science.pulsar.inputs.events import Selection, read_photons
from scops.science.pulsar.inputs.par import Position, UnmodelledTerms, read_par
from scops.science.pulsar.pairs import Pairs, usual_window
from scops.science.pulsar.patch import LARGEST_RADIUS, SkyPatch
from scops.science.pulsar.photons import Photons
from scops.science.pulsar.result import PulsarResult, Searched
from scops.science.pulsar.sweep import SkyPoints
from scops.science.pulsar.trials import Peaks, distinct
from scops.science.significance import TrialAxis
from scops.science.workers import SearchWorkers

TOP, LARGEST_TOP = 10, 1000
_MOST_TURNS = 2.0**44  # FP64 then keeps 1/256 of a turn. Phases that lose their fraction give a huge H.
_BINNING_LOSS = 0.035  # of S, from rounding the lags: the mean over a band


@dataclass(frozen=True)
class PulsarQuery:
    """What to search for. The spin-downs and the window are chosen to suit the photons unless they are given."""

    position: Position
    f0: tuple[float, float]
    f1: tuple[float, float] | None = None
    window: float | None = None
    top: int = TOP
    radius: float = 0.0  # arcseconds
    mismatch: float = sky.MISMATCH

    def __post_init__(self) -> None:
        if not 1 <= self.top <= LARGEST_TOP:
            raise InputError(f"--top must be 1 to {LARGEST_TOP}, not {self.top}")
        if not (self.radius == 0 or 0.01 <= self.radius <= LARGEST_RADIUS):
            raise InputError(f"--radius must be 0.01 to {LARGEST_RADIUS:,g} arcseconds, not {self.radius:g}")
        sky.check_mismatch(self.mismatch)
        Ranges(self.f0, self.f1 or (0.0, 0.0), WINDOW if self.window is None else self.window)  # checks them


def fold_known(selection: Selection, par: Path, device: Device, context: JobContext) -> PulsarResult:
    """The H-test of a known pulsar. PINT gives the phases if its file has more than a spin. Raises InputError."""
    try:
        pulsar = read_par(par)
    except UnmodelledTerms as refusal:
        pulsar, photons = pint_model.read_with_pint(par, refusal, selection, context)
    else:
        photons = read_photons(selection, pulsar.position, pulsar.epoch_mjd, context.reporter, context.stop)
    spin, far = pulsar.spin, float(abs(photons.times).max())
    if not far * (spin.f0 + far * (abs(spin.f1) / 2 + far * abs(spin.f2) / 6)) < _MOST_TURNS:
        raise InputError(
            f"F0 {spin.f0:g}, F1 {spin.f1:g} and F2 {spin.f2:g} make too many turns between PEPOCH and the photons "
            "to tell a phase: look for a slip in the .par file, such as a space before an exponent"
        )
    folded = PulsarCandidate(HTest(device, photons).at(pulsar.spin), pulsar.position)
    return PulsarResult(selection, photons, [folded], device, name=pulsar.name)


def search(
    selection: Selection, query: PulsarQuery, workers: SearchWorkers, folder: Path, context: JobContext
) -> PulsarResult:
    """Whatever ends it early, the finished pieces are saved."""
    photons = read_photons(selection, query.position, None, context.reporter, context.stop)
    return search_photons(selection, photons, query, workers, folder, context)


def search_photons(
    selection: Selection,
    photons: Photons,
    query: PulsarQuery,
    workers: SearchWorkers,
    folder: Path,
    context: JobContext,
) -> PulsarResult:
    """Without spin-downs in the query, it widens them until a pulsar keeps its phase through the whole span."""
    reporter, span, window = context.reporter, photons.span, query.window or usual_window(photons)
    boxes = widening(query.f0, window, span) if query.f1 is None else [Ranges(query.f0, query.f1, window)]
    pairs = Pairs.of(photons, window, reporter, with_levers=query.radius > 0)
    planned = [BoxSearch.of(query, ranges, pairs, span) for ranges in boxes]
    origin = photons.origin + (f" {query.radius + 0.0} {query.mismatch}" if query.radius else "")
    result_path = folder / (search_files.stem_for("pulsar", f"{origin} {boxes} {query.top}".encode()) + ".json")
    reporter.notice(f"the result will be kept in {result_path}")
    found: list[PulsarCandidate] = []
    checkpoints: list[Path] = []
    seconds, model = 0.0, pairs.noise_model(span)
    for count, box in enumerate(planned, 1):
        stage, so_far = box.stage, planned[:count]
        if checkpoints:
            best = f" (the best has H = {found[0].fold.h:.1f} at {found[0].fold.spin.f0:.6f} Hz)" if found else ""
            reporter.notice(f"no pulsar keeps its phase yet{best}: going on with --f1 {stage.ranges.f1[0]:.2g}:0")
        checkpoint = stage.checkpoint(folder, origin, reporter)
        checkpoints.append(checkpoint.files.checkpoint)
        positions = planned[0].patch.positions(photons) if planned[0].patch else 1
        noise = NoiseLevels.of(boxes[:count], span, positions, model, [each.axes for each in so_far])
        work = f"{stage.size:,} {'FFT' if stage.size == 1 else 'FFTs'} of {stage.grid.length:,} points"
        points = f" at {stage.points:,} points of the sky" if box.patch else ""
        reporter.notice(
            f"{photons.times.size:,} photons, {pairs.lags.size:,} pairs, {box.trials:,} trials{points}: {work}"
        )
        run = PieceRun(stage, checkpoint, context)
        with run.finished(workers) as peaks:
            found = merged(found + box.followed_up(peaks, photons, noise.h, workers.device, context), span, noise.h)
            listed, seen = found[: query.top], photons
            if listed:
                seen = box.patch.photons_from(photons, listed[0].position) if box.patch else photons
                listed[0], seen = solved(listed[0], seen, noise, box.patch, workers.device, context.stop)
        seconds += run.seconds
        if listed and listed[0].is_coherent:
            break
    candidates = [replace(one, false_alarm=noise.false_alarm(one)) for one in merged(listed, span, noise.h)]
    trials, radius = sum(each.trials for each in so_far), query.radius
    grid = {"radius": radius, "mismatch": query.mismatch if radius else None, "sky_points": planned[0].stage.points}
    searched = Searched(
        query.position, boxes[:count], grid | {"trials": trials}, noise, seconds, result_path, checkpoints
    )
    return PulsarResult(selection, seen, candidates, workers.device, searched)


@dataclass(frozen=True)
class BoxSearch:
    """The two stages of the search of one box of spins."""

    query: PulsarQuery
    stage: FirstStage
    patch: SkyPatch | None
    axes: list[TrialAxis]  # frequency, spin-down and sky
    trials: int  # the values of S

    @classmethod
    def of(cls, query: PulsarQuery, ranges: Ranges, pairs: Pairs, span: float) -> "BoxSearch":
        grid = SpinGrid.covering(ranges, span, pairs.lags.size)
        (below, above), (f0_step, f1_step) = grid.overhang(ranges), pairs.step_mismatches(grid)
        bins = grid.bands * grid.width - below - above
        axes = [TrialAxis(bins, f0_step), TrialAxis(grid.steps, f1_step)]
        if not query.radius:
            return cls(query, FirstStage(pairs, grid, ranges), None, axes, bins * grid.steps)
        spin_loss = _BINNING_LOSS + (f0_step + f1_step) / 12
        patch = SkyPatch.covering(query.position, query.radius, ranges.f0[1], pairs, query.mismatch, spin_loss)
        skipped = grid.bands_below(patch.lowest_frequencies())
        tried = int((bins - np.maximum(skipped * grid.width - below, 0)).sum())
        axes.append(TrialAxis(max(1, round(tried / bins)), patch.grid.spacing))
        stage = FirstStage(pairs, grid, ranges, SkyPoints(patch.shifts, skipped * grid.steps))
        return cls(query, stage, patch, axes, tried * grid.steps)

    def followed_up(
        self, peaks: Peaks, photons: Photons, noise_h: float, device: Device, context: JobContext
    ) -> list[PulsarCandidate]:
        """Follows up the highest peaks, and then one more for each that turns out to repeat a better one."""
        grid, patch, span, top = self.stage.grid, self.patch, photons.span, self.query.top
        follow_up, began, done = None if patch else FollowUp(device, photons, grid), time.perf_counter(), 0
        h_test, found = follow_up.h_test if follow_up else HTest(device, photons), list[PulsarCandidate]()

        def report(shown: int, total: int) -> None:
            each = (time.perf_counter() - began) / done
            context.reporter.progress(Progress(shown, total, each, 0, "following up", unit="peaks"))

        for s, step, frequency_bin, point in distinct(peaks, grid, patch.doppler if patch else 0):
            context.stop.check()
            position, spin, seen = self.query.position, grid.spin(frequency_bin, step), photons
            if done >= top and repeats(spin, found, span, noise_h):
                continue
            if patch:
                position, spin = patch.refined(photons, point, spin, grid.window)
                seen = patch.photons_from(photons, position)
                h_test = HTest(device, seen, h_test)
            fold, harmonic = fundamental(h_test, seen, follow_up.around(spin) if follow_up else h_test.refined(spin))
            found.append(PulsarCandidate(fold, position, s, harmonic))
            if (done := done + 1) < top:
                report(done, top)
            elif len(found := merged(found, span, noise_h)) == top:
                break
        if done:
            report(min(done, top), min(done, top))
        return found
