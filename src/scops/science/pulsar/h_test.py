"""The weighted H-test (Kerr 2011) on a device, for spins near a given one."""

from dataclasses import dataclass

import numpy as np

from scops.base.errors import CheckFailed
from scops.runtime.device import Device
from scops.runtime.program import Kernel
from scops.science.pulsar.harmonics import powers
from scops.science.pulsar.photons import Floats, Photons, Spin, fixed_point
from scops.science.pulsar.programs import HARMONIC_SUMS, HARMONICS

_SIDE, _ROUNDS, _ZOOM = 9, 4, 4
_GROUP, _MOST_GROUPS, _PHOTONS_A_LANE = 32, 32, 128
_TOLERANCE, _RELATIVE_TOLERANCE = 0.05, 1e-3


@dataclass(frozen=True)
class FoldedPulse:
    spin: Spin
    h: float
    harmonics: int  # that give it


class HTest:
    def __init__(self, device: Device, photons: Photons, like: "HTest | None" = None) -> None:
        """`like` lends its kernel, which saves a build."""
        self._device, self._photons, count = device, photons, photons.times.size
        weights = photons.weights / np.linalg.norm(photons.weights) * np.sqrt(2)
        self._kernel: Kernel = like._kernel if like else device.build(HARMONIC_SUMS)["sum_harmonics"]
        self._lanes = _GROUP * min(_MOST_GROUPS, -(-count // (_GROUP * _PHOTONS_A_LANE)))
        self._table = device.array(np.stack([photons.times / photons.span, weights], axis=1).astype(np.float32))

    def at(self, spin: Spin) -> FoldedPulse:
        """Raises CheckFailed."""
        return self._best(spin, np.zeros((1, 2)), 1)

    def refined(self, spin: Spin) -> FoldedPulse:
        """The best within half a turn over the span in frequency, on ever finer grids. Raises CheckFailed."""
        offsets = np.arange(_SIDE) - _SIDE // 2
        return self._best(spin, np.stack(np.meshgrid(offsets / 8, offsets / 2), axis=-1).reshape(-1, 2), _ROUNDS)

    def _best(self, spin: Spin, pattern: Floats, rounds: int) -> FoldedPulse:
        """Shifts of f0 and f1 are in units of 1 / span and 1 / span^2."""
        device, span, shift = self._device, self._photons.span, np.zeros(2)
        phases = device.array(fixed_point(self._photons.phases(spin)))
        sums = device.empty((len(pattern), HARMONICS, self._lanes), np.complex64)
        for number in range(rounds):
            shifts = shift + pattern / _ZOOM**number
            arguments = phases, self._table, phases.size, device.array(shifts.astype(np.float32)), sums
            self._kernel(*arguments, global_size=(self._lanes, len(shifts)), local_size=(_GROUP, 1))
            scores = np.cumsum(np.abs(sums.get().sum(axis=2, dtype=complex)) ** 2 - 4, axis=1) + 4
            trial, harmonic = np.unravel_index(scores.argmax(), scores.shape)
            shift = shifts[trial]
        best = Spin(spin.f0 + float(shift[0]) / span, spin.f1 + float(shift[1]) / span**2, spin.f2)
        return self._verified(FoldedPulse(best, float(scores[trial, harmonic]), int(harmonic) + 1))

    def _verified(self, fold: FoldedPulse) -> FoldedPulse:
        """Checks H against the host's FP64, because a fault in the phases makes H huge and not small."""
        expected = (powers(self._photons, fold.spin, fold.harmonics) - 4).sum() + 4
        if not abs(fold.h - expected) <= _TOLERANCE + _RELATIVE_TOLERANCE * expected:
            raise CheckFailed(
                f"{self._device} gave H = {fold.h:.1f} where it is {expected:.1f}. Check its cooling and overclock, "
                "or try another --api"
            )
        return fold
