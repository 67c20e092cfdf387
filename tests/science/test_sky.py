"""The sky grid, and what both searches state of it. benchmarks/search_statistics.py has the same checks at length."""

import math
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scops
from fermi_files import write_two_peaks
from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.science.pulsar.grid import Ranges
from scops.science.pulsar.harmonics import powers
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.photons import Photons, Spin
from scops.science.pulsar.search import BoxSearch
from scops.science.significance import NoiseModel, TrialAxis
from scops.science.sky import SkyGrid, unit_vector

checks = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "search_statistics.py")))


@settings(max_examples=25)
@given(
    st.floats(0, 360),
    st.sampled_from([-90, -30, -0.01, 0, 1.4, 60, 90]),
    st.sampled_from([1e-3, 0.1, 3, 40, 120, 180]),
    st.sampled_from([(1, 1, 1e-9), (1, 0.01, 1e-4), (0.5, 1, 0.3), (1e-4, 1e-4, 1)]),
    st.floats(0.3, 10),
)
def test_a_grid_keeps_its_mean_mismatch_on_any_patch_also_across_the_ecliptic(ra, dec, radius, shape, cells):
    random, metric = np.random.default_rng(0), np.diag(shape) * (cells / math.radians(min(radius, 60))) ** 2
    points = SkyGrid.covering(unit_vector(ra, dec), math.radians(radius), metric, 0.3, 0.1).directions
    sources = np.array([checks.somewhere(random, ra, dec, radius) for _ in range(200)])
    losses = (np.square(sources[:, None] - points) @ np.diag(metric)).min(axis=1)
    assert np.linalg.norm(points, axis=1) == pytest.approx(1)
    assert losses.mean() < 0.24
    assert losses.max() < 2.5


def test_a_flat_patch_takes_about_its_area_over_that_of_a_cell_and_a_huge_one_is_refused():
    arguments = unit_vector(10, 80), 1e-3
    assert 1 < len(SkyGrid.covering(*arguments, 1e9 * np.eye(3), 0.3, 0.1)) / (math.pi * 1e3 / 1.2) < 1.1
    for scale in (1e13, 1e24):
        with pytest.raises(InputError, match="smaller --radius"):
            SkyGrid.covering(*arguments, scale * np.eye(3), 0.3, 0.1)


def test_injected_pulsars_lose_less_than_the_stated_mismatch_and_not_much_less(device):
    assert 0.15 < np.mean(list(checks.pulsar_losses(device, 6))) < 0.3


@pytest.mark.parametrize(("method", "segments"), [("demodulation", 1), ("resampling", 2)])
def test_injected_waves_lose_less_than_the_stated_mismatch_and_not_much_less(device, method, segments):
    query = replace(checks.CW, f0=(100, 100.0005), f2=(0, 1e-13), radius=25, method=method, segments=segments)
    assert 0.1 < np.mean(list(checks.cw_losses(device, 6, query, 16))) < 0.3


def test_the_follow_up_takes_a_faint_pulsar_from_the_grid_to_its_position_also_far_below_the_highest_frequency():
    query, random = replace(checks.PULSAR, f0=(100, 200)), np.random.default_rng(5)
    maker = checks.PhotonMaker(query.position)
    for f0 in (110.0, 199.0):
        source = checks.somewhere(random, 250, 15, 50 / 3600)
        photons, _ = maker.pulsar(random, source, Spin(f0, -1e-13), pulsed=0.6)
        pairs = Pairs.of(photons, query.window, Reporter(), True)
        patch = BoxSearch.of(query, Ranges(query.f0, query.f1, query.window), pairs, photons.span).patch
        directions = np.array([*checks.east_and_north(250, 15), unit_vector(250, 15)]) @ source - [0, 0, 1]
        misses = patch.shifts - f0 * directions
        point = np.einsum("ij,jk,ik->i", misses, patch.metric, misses).argmin()
        position, spin = patch.refined(photons, point, Spin(f0 + 1.5e-6, -1.1e-13), query.window)
        assert math.degrees(np.linalg.norm(unit_vector(position.ra, position.dec) - source)) * 3600 < 0.3
        assert spin.f0 == pytest.approx(f0, abs=1e-9)


@pytest.mark.parametrize(("ra", "dec", "radius"), [(250, 15, 200), (270, 66.5, 100), (90, 23.4, 1800), (0, 3, 300)])
def test_a_low_frequency_leaves_out_many_points_but_none_that_is_nearest_to_a_pulsar(ra, dec, radius):
    query, random = replace(checks.PULSAR, position=Position(ra, dec), radius=radius), np.random.default_rng(0)
    photons = checks.PhotonMaker(query.position, 300).noise(random)
    pairs = Pairs.of(photons, 2.0**19, Reporter(), True)
    box = BoxSearch.of(query, Ranges((1, 500)), pairs, photons.span)
    grid, axes = box.stage.grid, np.array([*checks.east_and_north(ra, dec), unit_vector(ra, dec)])
    for f0 in random.uniform(1, 500, 300):
        misses = box.patch.shifts - f0 * (axes @ checks.somewhere(random, ra, dec, radius / 3600) - [0, 0, 1])
        point = ((misses @ box.patch.metric) * misses).sum(axis=1).argmin()
        assert grid.spin(box.stage.sky.skipped[point] * grid.width, 0).f0 <= f0
    assert box.stage.size < 0.65 * box.stage.points * grid.trials


def test_on_the_ecliptic_the_follow_up_keeps_hold_of_faint_pulsars():
    query, random = replace(checks.PULSAR, position=Position(0, 0), radius=90), np.random.default_rng(1)
    maker, spin = checks.PhotonMaker(query.position, 1500), Spin(200.005, -1e-13)
    for _ in range(4):
        photons, true = maker.pulsar(random, checks.somewhere(random, 0, 0, 2 / 3600), spin, pulsed=0.4)
        patch = BoxSearch.of(query, Ranges(query.f0), Pairs.of(photons, 2.0**19, Reporter(), True), photons.span).patch
        position, found = patch.refined(photons, np.square(patch.shifts).sum(axis=1).argmin(), spin, 2.0**19)
        assert powers(patch.photons_from(photons, position), found, 1) > 0.9 * powers(true, spin, 1)


def test_a_pulsar_in_a_low_band_is_found_by_the_ecliptic_with_errors_that_reach_both_its_sides(cpu, tmp_path):
    events = write_two_peaks(tmp_path / "a.fits", 20.9461, 0, 0, 400, (90.02, 23.64))
    found = scops.pulsar_search(events, ra=90, dec=23.44, radius=900, f0=(1, 90), f1=0, window=3e4, top=1, device=cpu)
    assert (found["f0"][0], found["ra"][0]) == (pytest.approx(20.9461, abs=1e-8), pytest.approx(90.02, abs=1e-3))
    assert (abs(found["dec"][0] - 23.44), found["dec_error"][0]) == pytest.approx((0.2, 0.4), rel=0.1)
    assert found.meta["trials"] < 0.95 * found.meta["sky_points"] * 89 * 6e4


def test_one_trials_chance_is_that_of_chi_squared_and_independent_trials_multiply_it():
    model, values = NoiseModel(np.array([2.0]), 2), np.array([10, 40, 300])
    exact = np.exp(-values / 2) * (1 + values / 2)
    assert model.false_alarm(values - 4, [TrialAxis(1, 0)]) == pytest.approx(exact, rel=0.04, abs=0)
    many = model.false_alarm(values - 4, [TrialAxis(1000, 100), TrialAxis(50, 0)], [TrialAxis(1000, 100)])
    assert many == pytest.approx(-np.expm1(-2000 * exact), rel=0.04, abs=0)


@pytest.mark.parametrize("windows", [0.5, 4, 40])
def test_the_tail_of_s_is_that_of_photons_with_random_phases(windows):
    random = np.random.default_rng(0)
    photons = Photons(np.sort(random.uniform(0, windows * 1e4, 300)), random.uniform(0.3, 1, 300), 0)
    close = np.abs(np.subtract.outer(photons.times, photons.times)) < 1e4
    form = (np.triu(close, 1) * np.outer(photons.weights, photons.weights)).astype(np.float32)
    angles = 2 * np.pi * random.random((20_000, 300), np.float32)
    s = sum(((part @ form) * part).sum(axis=1) for part in (np.cos(angles), np.sin(angles))) / np.sqrt(
        (form**2).sum() / 2
    )
    model = Pairs.of(photons, 1e4, Reporter()).noise_model(photons.span)
    assert model.false_alarm([np.quantile(s, 0.998)], [TrialAxis(1, 0)]) == pytest.approx([0.002], rel=0.4)


@pytest.mark.parametrize("chances", [checks.pulsar_chances, checks.cw_chances])
def test_in_noise_the_stated_chances_are_spread_evenly(cpu, tmp_path, chances):
    """For even ones, this mean of 12 is 1 +/- 0.3. A factor of three in the number of trials moves it outside."""
    assert 0.5 < -np.log1p(-np.array(list(chances(cpu, 12, tmp_path)))).mean() < 1.8
