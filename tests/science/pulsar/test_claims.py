"""What is said of a candidate, against made-up pulsars whose truth is known. No device is needed."""

import numpy as np
import pytest

from scops.base.stop import Stop
from scops.science.barycentre import direction
from scops.science.pulsar import astrometry, harmonics
from scops.science.pulsar.candidates import is_coherent
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.photons import Photons, Spin
from scops.science.sky import east_and_north

YEAR, SPIN, SOURCE = 365.25 * 86400, Spin(10.0, -1e-13), Position(40.0, 50.0)


def pulsar(seed, peaks=(0,), pulsed=0.3, width=0.03, wander=lambda years: 0, offset=(0, 0)):
    """Four years on a circular orbit in the equator, referred to a position `offset` degrees from the source."""
    random = np.random.default_rng(seed)
    times, weights = np.sort(random.uniform(-2, 2, 1500)) * YEAR, random.uniform(0.2, 1, 1500)
    wanted = random.choice(peaks, times.size) + random.normal(0, width, times.size) + wander(times / YEAR)
    early = (wanted - Photons(times, weights, 0).phases(SPIN)) / (SPIN.f0 + SPIN.f1 * times)
    times = times + np.where(random.random(times.size) < pulsed * weights, early, 0)
    earth, ra, dec = 499 * direction(2 * np.pi * times / YEAR, 0), SOURCE.ra + offset[0], SOURCE.dec + offset[1]
    assumed = Position(ra, dec).at(0)
    levers = earth @ np.vstack([east_and_north(ra, dec), assumed]).T
    return Photons(times + earth @ (assumed - SOURCE.at(0)), weights, 56000, levers=levers)


@pytest.mark.parametrize("width", [0.02, 0.1])
def test_the_errors_of_a_fit_are_the_scatter_of_its_results_also_from_arcminutes_off(width):
    pulls, start, free = [], Position(40.05, 50.04), {"with_position": True, "with_f2": False}
    for seed in range(100, 112):
        fit = astrometry.fit(pulsar(seed, pulsed=0.7, width=width, offset=(0.05, 0.04)), start, SPIN, 1, Stop(), **free)
        at, errors = fit.position, astrometry.uncertainties(fit, Stop())
        misses = fit.spin.f0 - SPIN.f0, fit.spin.f1 - SPIN.f1, at.ra - 40, at.dec - 50, at.ra_motion, at.dec_motion
        pulls.append(np.divide(misses, (errors.f0, errors.f1, errors.ra, errors.dec, errors.pmra, errors.pmdec)))
    assert 0.7 < np.sqrt(np.square(pulls).mean()) < 1.25
    assert np.abs(np.mean(pulls, axis=0)).max() < 0.9


@pytest.mark.parametrize("pulsed", [0, 0.15, 1])
def test_the_right_fold_is_coherent_however_faint_or_bright(pulsed):
    assert all(is_coherent(pulsar(seed, (0, 0.4), pulsed), SPIN) for seed in range(30))


@pytest.mark.parametrize(
    "wander",
    [
        lambda years: 0.3 * np.sin(2 * np.pi * years) + years,  # the strongest sideband of any wrong position
        lambda years: 3 * np.sin(2 * np.pi * years) + 17 * years,
        lambda years: 3 * years**2,  # a wrong spin-down
        lambda years: 100 * np.maximum(years - 0.8, 0),  # a glitch
    ],
)
def test_a_fold_that_holds_for_only_a_part_of_the_time_is_not(wander):
    assert not any(is_coherent(pulsar(seed, pulsed=0.6, wander=wander), SPIN) for seed in range(10))


@pytest.mark.parametrize(
    ("peaks", "seen"), [((0,), 1), ((0, 0.4), 2), ((0, 0.4), 5), ((0, 0.27, 0.65), 3), ((0, 0.27), 4)]
)
def test_a_harmonic_is_told_from_the_spin(peaks, seen):
    multiple = Spin(seen * SPIN.f0, seen * SPIN.f1)
    assert {harmonics.harmonic_number(pulsar(seed, peaks, 0.5), multiple) for seed in range(10)} == {seen}


def test_a_narrow_and_bright_pulse_is_not_taken_for_a_harmonic():
    assert {harmonics.harmonic_number(pulsar(seed, pulsed=1, width=0.005), SPIN) for seed in range(100)} == {1}
