"""The F-statistic as it is defined, in double precision: no interpolation, no FFT and no fixed point."""

import numpy as np

from scops.science.cw.search import Setting
from scops.science.cw.sft import Sfts


def two_f(setting: Setting, sfts: Sfts, noise: float, f0: float, f1: float, side: int | None = None) -> float:
    """2F, summed over the segments, from `side` bins on either side of the template, or else from all."""
    duration, u = sfts.times.duration, setting.geometry.since_epoch
    places = ((f0 + f1 * u) * setting.geometry.doppler * duration)[:, None]
    bins = sfts.first_bin + np.arange(sfts.values.shape[1])[None, :]
    if side:
        bins = np.floor(places).astype(int) + np.arange(1 - side, side + 1)
    whitened = np.take_along_axis(sfts.values, bins - sfts.first_bin, axis=1) / np.float64(
        noise * np.sqrt(duration / 2)
    )
    sums = (whitened * ((1 - 2 * (bins % 2)) * np.sinc(places - bins))).sum(axis=1)
    q, total = sums * np.exp(-2j * np.pi * ((f0 * u + f1 * u * u / 2) % 1)), 0.0
    for segment in setting.segments:
        a, b = setting.geometry.patterns[segment].T
        fa, fb, aa, bb, ab = a @ q[segment], b @ q[segment], a @ a, b @ b, a @ b
        total += 2 * (bb * abs(fa) ** 2 + aa * abs(fb) ** 2 - 2 * ab * (fa * fb.conjugate()).real) / (aa * bb - ab**2)
    return total
