"""Judges the followed-up peaks: one candidate for each source, the level of the noise, and a fit of the best."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scops.base.stop import Stop
from scops.runtime.device import Device
from scops.science.pulsar import astrometry, harmonics
from scops.science.pulsar.astrometry import Fit, Uncertainties
from scops.science.pulsar.grid import FOLLOW_UP_REACH, Ranges
from scops.science.pulsar.h_test import FoldedPulse, HTest
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.patch import SkyPatch
from scops.science.pulsar.photons import Photons, Spin
from scops.science.pulsar.programs import HARMONICS
from scops.science.significance import DETECTION, NoiseModel, TrialAxis

_WORTH_A_FIT, _LEAST_GAIN = 60.0, 30.0  # of H. The second is more than noise gains from a fit of the position or F2.
_SAME_SPIN = 2.0  # turns over the span

H_TAIL = 0.4  # on noise, one spin exceeds H with a chance of exp(-0.4 H)
_LEAST_H = 52.0  # the follow-up of even a single frequency tries many spins
_REFINEMENT = HARMONICS**2  # the highest harmonic tells so many more spins apart than the first

_STRETCHES = 16, 64, 256, 1024
_HARMONICS = {1, 2, 3}  # beside the strongest
_LEAST_KEPT = 0.85  # of the power in the stretches
_CLEAR_LOSS = 4.5  # standard deviations of the noise


@dataclass(frozen=True)
class NoiseLevels:
    """What noise gives in a search. It passes the H of `h` in fewer than one search in a hundred."""

    h: float
    model: NoiseModel  # of S
    grids: Sequence[Sequence[TrialAxis]]

    @classmethod
    def of(
        cls,
        boxes: Sequence[Ranges],
        span: float,
        positions: float,
        model: NoiseModel,
        grids: Sequence[Sequence[TrialAxis]],
    ) -> "NoiseLevels":
        """Counts every spin in the boxes as if it had been folded at each position, which errs on the high side."""
        spins, windows = 0.0, span / min(boxes[0].window, span)
        for box in boxes:
            frequencies, spin_downs = (box.f0[1] - box.f0[0]) * span, (box.f1[1] - box.f1[0]) * span**2
            spins += (frequencies + 2 * windows + 1) * (spin_downs + FOLLOW_UP_REACH * windows + 1)
        return cls(max(_LEAST_H, math.log(_REFINEMENT * spins * positions / DETECTION) / H_TAIL), model, grids)

    def false_alarm(self, candidate: "PulsarCandidate") -> float:
        """The chance of so high an S anywhere in the search, or the bound for so high an H if that is lower."""
        by_s = float(self.model.false_alarm([candidate.s or 0], *self.grids)[0])
        return min(by_s, DETECTION * math.exp(H_TAIL * min(self.h - candidate.fold.h, 100)))


@dataclass(frozen=True)
class PulsarCandidate:
    fold: FoldedPulse
    position: Position
    s: float | None = None  # in the first stage
    found_at: int | None = None  # the harmonic that the first stage saw
    is_coherent: bool | None = None  # None unless it is the best, and above the noise
    uncertainties: Uncertainties | None = None  # only if it is coherent
    false_alarm: float | None = None  # of a search's candidate


def merged(candidates: Iterable[PulsarCandidate], span: float, noise_h: float) -> list[PulsarCandidate]:
    """The candidates by falling H, without those that repeat a better one."""
    kept: list[PulsarCandidate] = []
    for candidate in sorted(candidates, key=lambda one: -one.fold.h):
        if not repeats(candidate.fold.spin, kept, span, noise_h):
            kept.append(candidate)
    return kept


def repeats(spin: Spin, others: Iterable[PulsarCandidate], span: float, noise_h: float) -> bool:
    """Whether it is the spin of one of the others, or an alias of one that stands above the noise."""
    return any(
        abs(spin.f0 - other.fold.spin.f0) * span < _SAME_SPIN
        or (other.fold.h > noise_h and harmonics.is_alias(spin, other.fold.spin, span))
        for other in others
    )


def solved(
    found: PulsarCandidate, photons: Photons, noise: NoiseLevels, patch: SkyPatch | None, device: Device, stop: Stop
) -> tuple[PulsarCandidate, Photons]:
    """The candidate with its best fit, if that keeps the pulse's phase, and the photons' times under that fit.

    With a `patch`, its position has been fitted already.
    """
    best, fit = found, Fit(photons, found.position, found.fold.spin)
    # An error of the position harms S far less than H.
    is_promising = found.fold.h >= min(_WORTH_A_FIT, noise.h) or noise.false_alarm(found) < DETECTION
    if is_promising and astrometry.can_fit(photons):
        best, fit = _best_fit(found, fit, noise.h, device, stop)
    if best.fold.h <= noise.h:
        return found, photons
    if not is_coherent(fit.photons, fit.spin):
        return replace(found, is_coherent=False) if found.fold.h > noise.h else found, photons
    errors = astrometry.uncertainties(fit, stop, is_moved=bool(patch))
    errors = patch.with_mirror_image(best.position, errors) if patch else errors
    return replace(best, is_coherent=True, uncertainties=errors), fit.photons


def _best_fit(
    found: PulsarCandidate, given: Fit, noise_h: float, device: Device, stop: Stop
) -> tuple[PulsarCandidate, Fit]:
    """Fits the position, F2, and both. Each must raise H by more than noise would, or `given` stands."""
    scored, start = [(max(found.fold.h, noise_h), found, given)], given.spin
    harmonic = found.found_at or 1
    for with_position, with_f2 in ((True, False), (False, True), (True, True)):
        free = {"with_position": with_position, "with_f2": with_f2}
        fit = astrometry.fit(given.photons, given.position, start, harmonic, stop, **free)
        # A blurred pulse can hide that its frequency is a harmonic.
        if (number := harmonics.harmonic_number(fit.photons, fit.spin)) > 1:
            start, harmonic = start.divided(number), harmonic * number
            fit = astrometry.fit(given.photons, given.position, start, harmonic, stop, **free)
        fold = HTest(device, fit.photons).refined(fit.spin)
        fitted = PulsarCandidate(fold, fit.position, found.s, harmonic)
        scored.append((fold.h - _LEAST_GAIN * sum(free.values()), fitted, replace(fit, spin=fold.spin)))
        if with_f2 and fold.h > found.fold.h:
            start = fit.spin
    return max(scored, key=lambda entry: entry[0])[1:]


def is_coherent(photons: Photons, spin: Spin) -> bool:
    """Whether a fold keeps the pulse's phase through the whole span.

    A wrong position or spin-down still folds short stretches of time well, but their pulses then add up out of step. So
    the pulsed amplitude is measured twice: from the pairs of photons within each stretch, and from all pairs. For the
    right timing model the two agree. A sideband, where a wrong position leads a fit, keeps at most 1/3 of the power.
    """
    phases, variances = photons.phases(spin), (photons.weights / photons.weights.max()) ** 2
    for harmonic in _HARMONICS | {int(harmonics.powers(photons, spin).argmax()) + 1}:
        terms = np.sqrt(variances) * np.exp(2j * np.pi * harmonic * phases)
        whole, _ = _squared_amplitude(terms, photons.stretches(1))
        for count in _STRETCHES:
            within, error = _squared_amplitude(terms, photons.stretches(count))
            if whole < _LEAST_KEPT * within and within - whole > _CLEAR_LOSS * error:
                return False
    return True


def _squared_amplitude(terms: NDArray[np.complex128], stretches: NDArray[np.int64]) -> tuple[float, float]:
    """The estimate from the pairs within each stretch, and its error. A photon counts as its weight squared."""
    variances = np.abs(terms) ** 2
    power = sum(np.square(np.bincount(stretches, part)).sum() for part in (terms.real, terms.imag)) - variances.sum()
    pairs = float(np.square(np.bincount(stretches, variances)).sum() - np.square(variances).sum())
    # Among a few pairs, noise is far from normal.
    return (float(power) / pairs, 1 / math.sqrt(pairs)) if pairs > 1 else (0.0, math.inf)
