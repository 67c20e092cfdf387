"""Draws a pulse profile."""

from pathlib import Path

import numpy as np

from scops.science import plots
from scops.science.pulsar.h_test import FoldedPulse
from scops.science.pulsar.photons import Photons

_BINS, _MOST_DOTS = 50, 20_000


def draw(path: Path, photons: Photons, fold: FoldedPulse, name: str) -> None:
    """Two turns of the weighted profile, above the phase of each photon through time. A wrong spin bends that trace."""
    phases, weights = photons.phases(fold.spin), photons.weights
    counts, variances = (np.tile(np.histogram(phases, _BINS, (0, 1), weights=w)[0], 2) for w in (weights, weights**2))
    edges, shown = np.linspace(0, 2, 2 * _BINS + 1), np.argsort(weights)[-_MOST_DOTS:]
    with plots.figure(path, (7, 7)) as figure:
        above, below = figure.subplots(2, sharex=True, height_ratios=(2, 3))
        above.stairs(counts, edges, baseline=None)
        above.errorbar((edges[1:] + edges[:-1]) / 2, counts, np.sqrt(variances), fmt="none", color="C0", linewidth=0.6)
        spin = f"{fold.spin.f0:.10f} Hz, {fold.spin.f1:.4g} Hz/s at MJD {photons.epoch_mjd:.10g}"
        prefix = f"{name}: " if name else ""
        above.set(title=f"{prefix}H = {fold.h:.1f}\n{spin}", ylabel="Weighted photons", ylim=(0, None))
        days, shades = photons.epoch_mjd + photons.times[shown] / 86400, weights[shown] / weights.max()
        for turn in (0, 1):
            below.scatter(phases[shown] + turn, days, 3, shades, cmap="Greys", vmin=0, vmax=1, lw=0, rasterized=True)
        below.set(xlabel="Phase (turns)", ylabel="MJD", xlim=(0, 2))
