"""What the follow-up makes of the first stage's peaks: one candidate for each source, and a fit of the best."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from scops.base.stop import Stop
from scops.runtime.device import Device
from scops.science.pulsar import astrometry, harmonics
from scops.science.pulsar.astrometry import Uncertainties
from scops.science.pulsar.coherence import is_coherent
from scops.science.pulsar.h_test import Fold, HTest
from scops.science.pulsar.noise import NoiseLevels
from scops.science.pulsar.par import Position
from scops.science.pulsar.photons import Photons, Spin

_WORTH_A_FIT, _LEAST_GAIN = 60.0, 30.0  # of H. The second is more than noise gains from a fit of the position or F2.
_SAME_SPIN = 2.0  # turns over the span


@dataclass(frozen=True)
class Candidate:
    fold: Fold
    position: Position
    s: float | None = None  # in the first stage
    found_at: int | None = None  # the harmonic that the first stage saw
    is_coherent: bool | None = None  # None unless it is the best, and above the noise
    uncertainties: Uncertainties | None = None  # only if it is coherent


def merged(candidates: Iterable[Candidate], span: float, noise_h: float) -> list[Candidate]:
    """The highest H first, without those that repeat a better one."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda one: -one.fold.h):
        if not repeats(candidate.fold.spin, kept, span, noise_h):
            kept.append(candidate)
    return kept


def repeats(spin: Spin, others: Iterable[Candidate], span: float, noise_h: float) -> bool:
    """Whether it is the spin of one of the others, or an alias of one that stands above the noise."""
    return any(
        abs(spin.f0 - other.fold.spin.f0) * span < _SAME_SPIN
        or (other.fold.h > noise_h and harmonics.is_alias(spin, other.fold.spin, span))
        for other in others
    )


def solved(
    found: Candidate, photons: Photons, noise: NoiseLevels, device: Device, stop: Stop
) -> tuple[Candidate, Photons]:
    """With the fit that serves it best if that keeps the pulse's phase, and with the photons as it then has them."""
    best, seen, free = found, photons, (False, False)
    # An error of the position harms S far less than H.
    is_promising = found.fold.h >= min(_WORTH_A_FIT, noise.h) or (found.s or 0) > noise.s
    if is_promising and astrometry.can_fit(photons):
        best, seen, free = _best_fit(found, photons, noise.h, device, stop)
    if best.fold.h <= noise.h:
        return found, photons
    if not is_coherent(seen, best.fold.spin):
        return replace(found, is_coherent=False) if found.fold.h > noise.h else found, photons
    errors = astrometry.uncertainties(seen, best.position, best.fold.spin, stop, with_position=free[0], with_f2=free[1])
    return replace(best, is_coherent=True, uncertainties=errors), seen


def _best_fit(
    found: Candidate, photons: Photons, noise_h: float, device: Device, stop: Stop
) -> tuple[Candidate, Photons, tuple[bool, bool]]:
    """Fits the position, F2, and both. Each must earn its place. The last value says which of the two was fitted."""
    scored, start = [(max(found.fold.h, noise_h), found, photons, (False, False))], found.fold.spin
    harmonic = found.found_at or 1
    for free in ((True, False), (False, True), (True, True)):
        options = {"with_position": free[0], "with_f2": free[1]}
        fit = astrometry.fit(photons, found.position, start, harmonic, stop, **options)
        # A blurred pulse can hide that its frequency is a harmonic.
        if (number := harmonics.harmonic_number(fit.photons, fit.spin)) > 1:
            start, harmonic = start.divided(number), harmonic * number
            fit = astrometry.fit(photons, found.position, start, harmonic, stop, **options)
        fold = HTest(device, fit.photons).refined(fit.spin)
        fitted = Candidate(fold, fit.position, found.s, harmonic)
        scored.append((fold.h - _LEAST_GAIN * sum(free), fitted, fit.photons, free))
        if free[1] and fold.h > found.fold.h:
            start = fit.spin
    return max(scored, key=lambda entry: entry[0])[1:]
