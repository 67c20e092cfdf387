"""A blind search from start to finish, and the test of a known pulsar."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import InputError
from scops.base.job import JobContext, SavePolicy
from scops.base.progress import Progress
from scops.base.stop import Stop, Stopped
from scops.runtime.device import Device
from scops.science import search_files
from scops.science.pulsar import choice
from scops.science.pulsar.candidates import NoiseLevels, PulsarCandidate, merged, repeats, solved
from scops.science.pulsar.checkpoint import PulsarCheckpoint, SearchState
from scops.science.pulsar.follow_up import FollowUp
from scops.science.pulsar.grid import WINDOW, Ranges, SpinGrid, widening
from scops.science.pulsar.h_test import HTest
from scops.science.pulsar.inputs.events import Selection, read_photons
from scops.science.pulsar.inputs.par import Position, TimingModel
from scops.science.pulsar.pairs import Pairs, usual_window
from scops.science.pulsar.photons import Photons
from scops.science.pulsar.result import PulsarResult, Searched
from scops.science.pulsar.trials import KEPT, Trials, distinct, highest

TOP, LARGEST_TOP = 10, 1000
_MOST_TURNS = 2.0**44  # FP64 then keeps 1/256 of a turn. Phases that lose their fraction give a huge H.
_VISIT_SECONDS = 0.3  # between looks at the device's peaks, and at a request to stop
_CHECKING_SHARE = 0.02  # of the time, for summing peaks again on the host


@dataclass(frozen=True)
class PulsarQuery:
    """What to search for. The spin-downs and the window are chosen to suit the photons unless they are given."""

    position: Position
    f0: tuple[float, float]
    f1: tuple[float, float] | None = None
    window: float | None = None
    top: int = TOP

    def __post_init__(self) -> None:
        if not 1 <= self.top <= LARGEST_TOP:
            raise InputError(f"--top must be 1 to {LARGEST_TOP}, not {self.top}")
        Ranges(self.f0, self.f1 or (0.0, 0.0), WINDOW if self.window is None else self.window)  # checks them


def fold_known(selection: Selection, pulsar: TimingModel, device: Device, context: JobContext) -> PulsarResult:
    """The H-test of a known pulsar. Raises InputError."""
    photons = read_photons(selection, pulsar.position, pulsar.epoch_mjd, context.reporter, context.stop)
    spin, far = pulsar.spin, float(abs(photons.times).max())
    if not far * (spin.f0 + far * (abs(spin.f1) / 2 + far * abs(spin.f2) / 6)) < _MOST_TURNS:
        raise InputError(
            f"F0 {spin.f0:g}, F1 {spin.f1:g} and F2 {spin.f2:g} make too many turns between PEPOCH and the photons "
            "to tell a phase: look for a slip in the .par file, such as a space before an exponent"
        )
    return PulsarResult(
        photons, [PulsarCandidate(HTest(device, photons).at(pulsar.spin), pulsar.position)], device, name=pulsar.name
    )


def search(
    selection: Selection, query: PulsarQuery, devices: list[Device], folder: Path, context: JobContext
) -> PulsarResult:
    """`devices` are one card's APIs. Whatever ends it early, the trials done are saved.

    Without spin-downs in the query, it widens them until a pulsar keeps its phase through the whole span.
    """
    photons = read_photons(selection, query.position, None, context.reporter, context.stop)
    reporter, span, window = context.reporter, photons.span, query.window or usual_window(photons)
    boxes = widening(query.f0, window, span) if query.f1 is None else [Ranges(query.f0, query.f1, window)]
    pairs = Pairs.of(photons, window, reporter)
    grids = [SpinGrid.covering(ranges, span, pairs.lags.size) for ranges in boxes]
    result_path = folder / (search_files.stem_for("pulsar", f"{photons.origin} {boxes} {query.top}".encode()) + ".json")
    reporter.notice(f"the result will be kept in {result_path}")
    found: list[PulsarCandidate] = []
    checkpoints: list[Path] = []
    for count, (ranges, grid) in enumerate(zip(boxes, grids, strict=True), 1):
        if checkpoints:
            best = f" (the best has H = {found[0].fold.h:.1f} at {found[0].fold.spin.f0:.6f} Hz)" if found else ""
            reporter.notice(f"no pulsar keeps its phase yet{best}: going on with --f1 {ranges.f1[0]:.2g}:0")
        checkpoint = PulsarCheckpoint(folder, photons.origin, ranges, grid, reporter)
        checkpoints.append(checkpoint.path)
        searched = Searched(boxes[:count], NoiseLevels.of(boxes[:count], span), result_path, checkpoints)
        with checkpoint.files.reserved():
            state = checkpoint.load()
            trials = choice.ready(devices, pairs, grid, ranges, reporter, context.stop)
            device, run = trials.sweep.device, _BoxSearch(trials, state, checkpoint, context)
            work = f"{grid.trials:,} {'FFT' if grid.trials == 1 else 'FFTs'} of {grid.length:,} points on {device}"
            resumed = f", resuming after {state.done:,}" if state.done else ""
            reporter.notice(f"{photons.times.size:,} photons, {pairs.lags.size:,} pairs, {work}{resumed}")
            with run.saving():
                run.first_stage()
                found = merged(found + run.second_stage(photons, query, searched.noise.h), span, searched.noise.h)
                result = _result(photons, found[: query.top], device, searched, context.stop)
        if result.candidates and result.candidates[0].is_coherent:
            break
    return result


def _result(
    photons: Photons, found: list[PulsarCandidate], device: Device, searched: Searched, stop: Stop
) -> PulsarResult:
    if not found:
        return PulsarResult(photons, [], device, searched)
    best, photons = solved(found[0], photons, searched.noise, device, stop)
    return PulsarResult(photons, merged([best, *found[1:]], photons.span, searched.noise.h), device, searched)


class _BoxSearch:
    """The two stages of the search of one box of spins."""

    def __init__(self, trials: Trials, state: SearchState, checkpoint: PulsarCheckpoint, context: JobContext) -> None:
        self.state, self._saved = state, state.done
        self._trials, self._checkpoint, self._context = trials, checkpoint, context
        self._saves = SavePolicy(context, checkpoint.files.folder)

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Saves if the block ends early, and says in a stop's message how to go on."""
        try:
            yield
        except Stopped:
            place = f"after {self.state.done:,} of {self._trials.grid.trials:,} FFTs"
            try:
                self._saves.stop(self._save, place)
            except Stopped as stopped:  # a folder can hold the checkpoints of many searches
                raise Stopped(f"{stopped} from {self._checkpoint.path.name}", stopped.status) from None
        except BaseException:
            self._saves.save_if_possible(self._save)
            raise

    def _save(self) -> None:
        if self.state.done > self._saved:
            self._checkpoint.save(self.state)
            self._saved = self.state.done

    def first_stage(self) -> None:
        grid, sweep, context = self._trials.grid, self._trials.sweep, self._context
        began = check_at = time.perf_counter()
        first, count = self.state.done, sweep.batch
        while (done := self.state.done) < grid.trials:
            context.stop.check()
            kept, count, started = self.state.peaks, min(count, grid.trials - done), time.perf_counter()
            found = self._trials.run(done, count, kept["s"][-1] if kept.size == KEPT else 0)
            now = time.perf_counter()
            # A wrong value must not enter the head of the list, nor the checkpoint. Others are sampled.
            if now >= check_at or kept.size < TOP or found["s"][0] > kept["s"][TOP - 1]:
                self._trials.verify(found[:1])
                check_at = now + (time.perf_counter() - now) / _CHECKING_SHARE
            self.state = SearchState(done + count, highest(kept, found[found["s"] > 0]))
            each = (now - began) / (done + count - first)
            context.reporter.progress(Progress(done + count, grid.trials, each, 0, "searching", unit="FFTs"))
            batches = math.ceil(count / sweep.batch * min(4, _VISIT_SECONDS / (now - started)))
            count = min(sweep.capacity, batches * sweep.batch)
            if self._saves.is_due():
                self._saves.save_if_possible(self._save)
        self._saves.secure(self._save, "the first stage is complete")

    def second_stage(self, photons: Photons, query: PulsarQuery, noise_h: float) -> list[PulsarCandidate]:
        """Follows up the highest peaks, and then one more for each that turns out to repeat a better one."""
        grid, context, span, top = self._trials.grid, self._context, photons.span, query.top
        follow_up, began, done = FollowUp(self._trials.sweep.device, photons, grid), time.perf_counter(), 0
        found: list[PulsarCandidate] = []

        def report(shown: int, total: int) -> None:
            each = (time.perf_counter() - began) / done
            context.reporter.progress(Progress(shown, total, each, 0, "following up", unit="peaks"))

        for s, step, frequency_bin in distinct(self.state.peaks):
            context.stop.check()
            spin = grid.spin(frequency_bin, step)
            if done >= top and repeats(spin, found, span, noise_h):
                continue
            fold, harmonic = follow_up.fundamental(follow_up.around(spin))
            found.append(PulsarCandidate(fold, query.position, s, harmonic))
            if (done := done + 1) < top:
                report(done, top)
            elif len(found := merged(found, span, noise_h)) == top:
                break
        if done:
            report(min(done, top), min(done, top))
        return found
