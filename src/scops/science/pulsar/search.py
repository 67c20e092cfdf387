"""A blind search from start to finish, and the test of a known pulsar."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from scops.base.errors import InputError, StorageError
from scops.base.progress import Progress, Reporter
from scops.base.stop import SAVE_SECONDS, Stop, Stopped
from scops.runtime.device import Device
from scops.science.pulsar import astrometry, choice
from scops.science.pulsar.checkpoint import Checkpoint, Standing
from scops.science.pulsar.follow_up import FollowUp
from scops.science.pulsar.grid import Grid, Ranges
from scops.science.pulsar.h_test import Fold, HTest
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.par import Position, Pulsar
from scops.science.pulsar.peaks import KEPT, distinct, highest
from scops.science.pulsar.photons import Photons
from scops.science.pulsar.trials import Trials

TOP, LARGEST_TOP = 10, 1000
_SURE, _LEAST_GAIN = 60.0, 30.0  # of H: worth a fit of the position or F2, and more than one gains from noise
_MOST_TURNS = 2.0**44  # FP64 then keeps 1/256 of a turn. Phases that lose their fraction give a huge H.
_VISIT_SECONDS = 0.3  # between looks at the device's peaks, and at a request to stop
_CHECKING_SHARE = 0.02  # of the time, for summing peaks again on the host


@dataclass(frozen=True)
class Surroundings:
    folder: Path = Path()  # of the checkpoint
    reporter: Reporter = field(default_factory=Reporter)
    stop: Stop = field(default_factory=Stop)
    save_seconds: float = SAVE_SECONDS


@dataclass(frozen=True)
class Candidate:
    fold: Fold
    position: Position
    s: float | None = None  # in the first stage


@dataclass(frozen=True)
class Result:
    photons: Photons  # as the best candidate has them
    candidates: list[Candidate]  # the highest H first
    device: Device
    checkpoint: Path | None = None  # to remove once the result is safe

    def as_json(self) -> Mapping[str, object]:
        candidates = [
            {"f0": one.fold.spin.f0, "f1": one.fold.spin.f1, "f2": one.fold.spin.f2}
            | {"epoch_mjd": self.photons.epoch_mjd, "h": one.fold.h, "harmonics": one.fold.harmonics, "s": one.s}
            | {"ra": one.position.ra, "dec": one.position.dec}
            | {"pmra": one.position.ra_motion, "pmdec": one.position.dec_motion}
            for one in self.candidates
        ]
        return {"candidates": candidates, "photons": self.photons.times.size, "api": self.device.api}


def fold_known(photons: Photons, pulsar: Pulsar, device: Device) -> Result:
    """Raises InputError."""
    spin, far = pulsar.spin, float(abs(photons.times).max())
    if not far * (spin.f0 + far * (abs(spin.f1) / 2 + far * abs(spin.f2) / 6)) < _MOST_TURNS:
        raise InputError(
            f"F0 {spin.f0:g}, F1 {spin.f1:g} and F2 {spin.f2:g} make too many turns between PEPOCH and the photons "
            "to tell a phase: look for a slip in the .par file, such as a space before an exponent"
        )
    return Result(photons, [Candidate(HTest(device, photons).at(pulsar.spin), pulsar.position)], device)


def require_top(top: int) -> None:
    if not 1 <= top <= LARGEST_TOP:
        raise InputError(f"--top must be 1 to {LARGEST_TOP}, not {top}")


def search(
    photons: Photons, position: Position, ranges: Ranges, top: int, devices: list[Device], surroundings: Surroundings
) -> Result:
    """`devices` are one card's APIs. Whatever ends it early, the trials done are saved."""
    require_top(top)
    reporter = surroundings.reporter
    pairs = Pairs.of(photons, ranges.window, reporter)
    grid = Grid.covering(ranges, photons.span, pairs.lags.size)
    checkpoint = Checkpoint(surroundings.folder, photons.origin, ranges, reporter)
    with checkpoint.reserved():
        standing = checkpoint.load(grid)
        trials = choice.ready(devices, pairs, grid := standing.grid, ranges, reporter, surroundings.stop)
        device, resumed = trials.sweep.device, f", resuming after {standing.done:,}" * (standing.done > 0)
        work = f"{grid.trials:,} FFT{'s' * (grid.trials > 1)} of {grid.length:,} points"
        reporter.notice(f"{photons.times.size:,} photons, {pairs.lags.size:,} pairs, {work} on {device}{resumed}")
        run = _Run(trials, standing, checkpoint, surroundings)
        try:
            run.first_stage()
            found = Result(photons, run.second_stage(photons, position, top), device, checkpoint.path)
            return _with_best_fit(found, surroundings.stop)
        except Stopped as stopped:
            place = f"stopped after {run.standing.done:,} of {grid.trials:,} FFTs"
            if not run.save():
                raise StorageError(f"{place}, which could not be saved") from None
            raise Stopped(f"{place}: the same command resumes from {checkpoint.path}", stopped.status) from None
        finally:
            run.save()


def _with_best_fit(found: Result, stop: Stop) -> Result:
    """Fits the first candidate's F2, its position, and both. Each of the two must earn its place."""
    if not (found.candidates and found.candidates[0].fold.h >= _SURE and astrometry.can_fit(found.photons)):
        return found
    best, *others = found.candidates
    scored, start = [(best.fold.h, found)], best.fold.spin
    for with_position, with_f2 in ((True, False), (False, True), (True, True)):
        fit = astrometry.fit(found.photons, best.position, start, stop, with_position=with_position, with_f2=with_f2)
        fold = HTest(found.device, fit.photons).refined(fit.spin)
        fitted = replace(found, photons=fit.photons, candidates=[Candidate(fold, fit.position, best.s), *others])
        scored.append((fold.h - _LEAST_GAIN * (with_position + with_f2), fitted))
        if with_f2 and fold.h > best.fold.h:
            start = fit.spin
    return max(scored, key=lambda pair: pair[0])[1]


class _Run:
    def __init__(self, trials: Trials, standing: Standing, checkpoint: Checkpoint, surroundings: Surroundings) -> None:
        self.standing, self._saved = standing, standing.done
        self._trials, self._checkpoint, self._surroundings = trials, checkpoint, surroundings

    def save(self) -> bool:
        """Whether all is saved. A full disk is no reason to give the search up."""
        if self.standing.done > self._saved:
            try:
                self._checkpoint.save(self.standing)
                self._saved = self.standing.done
            except StorageError as error:
                self._surroundings.reporter.notice(f"warning: {error}")
        return self._saved == self.standing.done

    def first_stage(self) -> None:
        grid, sweep, around = self.standing.grid, self._trials.sweep, self._surroundings
        began = saved_at = check_at = time.perf_counter()
        first, count = self.standing.done, sweep.batch
        while (done := self.standing.done) < grid.trials:
            around.stop.check()
            kept, count, started = self.standing.peaks, min(count, grid.trials - done), time.perf_counter()
            found = self._trials.run(done, count, kept["s"][-1] if kept.size == KEPT else 0)
            now = time.perf_counter()
            # A wrong value must not enter the head of the list, nor the checkpoint. Others are sampled.
            if now >= check_at or kept.size < TOP or found["s"][0] > kept["s"][TOP - 1]:
                self._trials.verify(found[:1])
                check_at = now + (time.perf_counter() - now) / _CHECKING_SHARE
            self.standing = Standing(grid, done + count, highest(kept, found[found["s"] > 0]))
            each = (now - began) / (done + count - first)
            around.reporter.progress(Progress(done + count, grid.trials, each, 0, "searching", unit="FFTs"))
            batches = math.ceil(count / sweep.batch * min(4, _VISIT_SECONDS / (now - started)))
            count = min(sweep.capacity, batches * sweep.batch)
            if now - saved_at >= around.save_seconds:
                self.save()
                saved_at = now

    def second_stage(self, photons: Photons, position: Position, top: int) -> list[Candidate]:
        grid, peaks, around = self.standing.grid, distinct(self.standing.peaks, top), self._surroundings
        follow_up, candidates = FollowUp(self._trials.sweep.device, photons, grid), []
        began = time.perf_counter()
        for done, (s, step, frequency_bin) in enumerate(peaks.tolist(), 1):
            around.stop.check()
            candidates.append(Candidate(follow_up.around(grid.spin(frequency_bin, step)), position, s))
            each = (time.perf_counter() - began) / done
            around.reporter.progress(Progress(done, peaks.size, each, 0, "following up", unit="peaks"))
        return sorted(candidates, key=lambda candidate: -candidate.fold.h)
