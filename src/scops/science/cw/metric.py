"""The share of 2F that a template loses when it misses a wave: the phase metric (Brady et al. 1998)."""

import math
from dataclasses import dataclass

import numpy as np

from scops.science.barycentre import Floats
from scops.science.cw.geometry import DetectorMotion

F0_F1, F2, SKY = slice(0, 2), slice(2, 3), slice(3, 6)


@dataclass(frozen=True)
class CwMetric:
    """For f0, f1 and f2 in the middle of the data, and the three components of the direction."""

    matrix: Floats
    lead: float  # the seconds from the epoch to the middle of the data

    @classmethod
    def of(
        cls, motion: DetectorMotion, duration: float, segments: list[range], frequency: float, lead: float
    ) -> "CwMetric":
        """The covariance of the phase's slopes within a segment, which includes that within each SFT."""
        t = motion.since_epoch - lead
        phases = np.column_stack([t, t**2 / 2, t**3 / 6, frequency * motion.positions])
        zero, one = np.zeros_like(t), np.ones_like(t)
        # The Legendre terms of degrees 1 to 3 within an SFT. The last two matter only if all SFTs are of one time.
        within = [
            np.column_stack([one, t, t**2 / 2, frequency * motion.velocities]) * duration / math.sqrt(12),
            np.column_stack([zero, one, t, zero, zero, zero]) * duration**2 / math.sqrt(720),
            np.column_stack([zero, zero, one, zero, zero, zero]) * duration**3 / math.sqrt(100_800),
        ]
        used = np.concatenate([np.arange(each.start, each.stop) for each in segments])
        between = [phases[each] - phases[each].mean(axis=0) for each in segments]
        rows = np.vstack([*between, *(terms[used] for terms in within)])
        return cls((2 * np.pi) ** 2 * np.einsum("ki,kj", rows, rows) / used.size, lead)

    def reduced(self, kept: slice, absorbing: slice = F0_F1) -> tuple[Floats, Floats]:
        """The metric of the `kept` parameters, when the first ones take up all that they can of a change.

        The second matrix turns such a change into the changes of f0, f1 and f2 at the epoch that go with it.
        """
        scales = 1 / np.sqrt(np.diag(self.matrix))
        scaled, changes = self.matrix * np.outer(scales, scales), np.zeros((6, kept.stop - kept.start))
        changes[absorbing] = -np.linalg.lstsq(scaled[absorbing, absorbing], scaled[absorbing, kept], 1e-12)[0]
        changes[kept] = np.eye(changes.shape[1])
        changes *= scales[:, None] / scales[kept]
        metric = changes.T @ self.matrix @ changes
        if kept == SKY:  # the antenna patterns change over a radian or so
            metric += np.eye(3)
        return metric, self.at_epoch(changes[:3])

    def at_epoch(self, spins: Floats) -> Floats:
        """Changes of f0, f1 and f2, along the first axis."""
        lead = self.lead
        return np.asarray(np.array([[1, -lead, lead**2 / 2], [0, 1, -lead], [0, 0, 1]]) @ spins)

    def step_mismatches(self, f0_step: float, f1_step: float) -> tuple[float, float]:
        """The loss for one step of the frequency, and for one of the spin-down with the frequency that suits it."""
        (g00, g01), (_, g11) = self.matrix[F0_F1, F0_F1]
        return float(g00 * f0_step**2), float((g11 - g01**2 / g00) * f1_step**2)
