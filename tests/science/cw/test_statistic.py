"""2F against figures from LAL (lalsuite 8.0.2, with the ephemeris DE421), its definition in NumPy, and chi-squared."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from scops.base.errors import CheckFailed, InputError
from scops.base.progress import Reporter
from scops.bench.suite.science.cw import reference
from scops.science.cw import demodulation, observation, resampling
from scops.science.cw.grid import CELL, GridAxis, TemplateGrid
from scops.science.cw.injection import Injection
from scops.science.cw.scan import CwStage, Scan
from scops.science.cw.setting import CwQuery, Setting
from scops.science.cw.sft import Sfts, Times
from scops.science.cw.top import Leaders

START, NOISE, METHODS = 1238166018, 1e-23, ("demodulation", "resampling")
AT_THE_WAVE = CwQuery(math.degrees(1.2), math.degrees(-0.4), (100.1, 100.1), (-1e-10, -1e-10), noise=NOISE)
WAVE = Injection(100.1, -1e-10, 1e-24, 0.3, math.degrees(0.7), math.degrees(1.1), noise=0)
# lalpulsar_Makefakedata_v5's bins from 180161, in units of 1e-24, for WAVE ten times as strong in NOISE.
BY_LAL = """
H1 0 -495 -91 -19 -224 209 359 -45 32 -221 179 -3 -98 -156 -57 -347 327 209 107 2649 -839
     17 313 -333 333 45 -214 83 -285 163 -1 408 -170 -399 -137 -128 108 46 -51
V1 0 99 146 181 94 -45 -226 76 -101 389 -171 -38 -193 -378 -18 -226 -26 462 48 -1536 541
     -241 284 -186 164 -105 248 -565 -242 -152 -50 346 56 -296 228 431 0 -398 23
L1 14000 -249 304 120 -50 146 -25 98 -95 -465 -283 -377 -453 -210 72 109 41 91 8 1055 -1036
     -129 106 63 108 -39 229 -65 -68 -73 225 126 98 -23 343 -305 262 136 -266
H1 33982 -20 413 364 41 262 -278 70 -340 -186 25 -192 -246 -163 -107 -127 183 -28 -78 1370 622
     -186 334 195 312 -107 119 9 76 -127 14 209 37 141 -126 282 -266 -171 141
L1 83989 -79 233 -15 464 120 227 2 292 230 318 -63 -127 -149 -122 -520 209 -159 286 -1619 1500
     466 -378 13 -199 109 -82 -256 44 70 77 -8 56 78 -176 104 -119 -56 56
V1 134482 221 43 77 -203 -37 284 2 -103 219 -47 -205 53 299 423 34 290 -291 315 -1233 2009
     69 -329 -95 -48 -266 -416 117 136 115 5 28 3 -99 -35 218 135 71 -231
H1 171000 -138 61 -178 47 -28 -251 112 438 426 261 -54 116 -93 -51 168 223 505 425 1758 2172
     -171 -1401 -238 -702 131 -317 -173 -307 -180 -53 189 -423 -367 66 -105 -428 -143 -136
"""


def set_up(request, times, wave):
    """In noise, unless the wave's says otherwise."""
    setting = Setting.of(request, times, Reporter())
    bins = setting.bins_among(range(1 << 31))
    parts = np.random.default_rng(1).normal(0, wave.noise * math.sqrt(times.duration / 4), (len(times), 2 * len(bins)))
    return setting, wave.added_to(Sfts(times, bins.start, parts.astype("f4").view("c8")), setting.geometry)


def scan_of(setting, sfts, request, device):
    return Scan(device, CwStage.of(setting, observation.whiten(sfts, request.noise, device), request.method, device))


def best(setting, sfts, request, device):
    return scan_of(setting, sfts, request, device).leaders().two_f.max()


def ranked(leaders):
    return list(leaders.distinct(3, leaders.grid.place_in_data))


def every_two_f(scan):
    """[spin-down][frequency], and the leaders."""
    (batch, _, width), grid = scan.method.terms.shape, scan.grid
    found = np.zeros((grid.f1.count, grid.f0.count))
    parts = ((i, j) for i in grid.f0.parts(width) for j in grid.f1.parts(batch))
    for _, (i, j) in zip(scan.queue(), parts, strict=True):
        found[j.start : j.stop, i.start : i.stop] = scan.method.terms.get()[: len(j), :, : len(i)].sum(axis=1)
    return found, scan.top.take()


def gappy_times(hours):
    """Three detectors, which share no starts."""
    random, count = np.random.default_rng(2), 2 * hours
    steps = 1800 + (random.random((3, count)) < 0.3) * random.integers(1, 4000, (3, count))
    starts = START + np.cumsum(steps, axis=1).ravel()
    order = [n for n in np.argsort(starts) if starts[n] < START + 3600 * hours]
    return Times(np.repeat(["H1", "L1", "V1"], count)[order], starts[order].astype(float), 1800.0)


def test_the_antenna_patterns_and_the_wave_have_lals_sums():
    setting, sfts = set_up(AT_THE_WAVE, WAVE.times(), WAVE)
    a, b = setting.geometry.patterns.T
    assert [a @ a, b @ b, a @ b] == pytest.approx([34.1326, 40.2035, -0.0799], abs=0.002)
    power = (np.abs(sfts.values.astype(complex)) ** 2).sum()
    assert 4 + 4 * power / (1800 * NOISE**2) == pytest.approx(273.5, rel=1e-3)  # lalpulsar_PredictFstat


@pytest.mark.parametrize(("f0", "lals"), [(100.1, 808.415), (100.10001, 242.888), (100.0999, 176.242)])
@pytest.mark.parametrize(("method", "tolerance"), [("demodulation", 1e-3), ("resampling", 1e-2)])
def test_lals_data_with_gaps_give_lals_2f(device, f0, lals, method, tolerance):
    words = np.array(BY_LAL.split()).reshape(7, -1)
    times = Times(words[:, 0], START + words[:, 1].astype(float), 1800.0)
    sfts = Sfts(times, 180161, (words[:, 2:].astype("f4") * np.float32(1e-24)).view("c8"))
    request = replace(AT_THE_WAVE, f0=(f0, f0), method=method)
    found = best(Setting.of(request, times, Reporter()), sfts, request, device)
    assert found == pytest.approx(lals, rel=tolerance, abs=808 * tolerance * (method == "resampling"))


@pytest.mark.parametrize(("detectors", "lals"), [(["H1", "L1"], 234.931), (["H1"], 120.464), (["L1"], 114.675)])
@pytest.mark.parametrize(("method", "tolerance"), [("demodulation", 1e-3), ("resampling", 1e-2)])
def test_the_documented_injection_has_lals_2f(device, detectors, lals, method, tolerance):
    """The file has the bins from 180161 that docs/internals/searches.md makes, in units of 1e-24."""
    parts, every = np.load(Path(__file__).parents[2] / "vectors" / "cw-injection.npy"), WAVE.times()
    own = np.isin(every.detectors, detectors)
    times = Times(every.detectors[own], every.starts[own], every.duration)
    sfts = Sfts(times, 180161, (parts[own] * np.float32(1e-24)).view("c8"))
    request = replace(AT_THE_WAVE, method=method)
    assert best(Setting.of(request, times, Reporter()), sfts, request, device) == pytest.approx(lals, tolerance)


def test_resampling_a_wide_band_keeps_all_of_the_power_that_lal_predicts(device):
    request = replace(AT_THE_WAVE, f0=(100.0, 100.2), method="resampling")
    assert best(*set_up(request, WAVE.times(), WAVE), request, device) == pytest.approx(273.5 - 4, rel=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_the_wave_without_noise_has_lals_2f_on_a_device_without_fp64(device, set_limits, method):
    """LAL's own wave also changes its amplitude within an SFT, which costs it 0.3%."""
    set_limits(fp64_rate=0)
    request = replace(AT_THE_WAVE, method=method)
    assert best(*set_up(request, WAVE.times(), WAVE), request, device) == pytest.approx(266.045, rel=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_slices_batches_and_segments_give_the_definitions_2f_and_the_top_list_keeps_the_best(
    device, monkeypatch, method
):
    """At 1.5 kHz and three years from the epoch, where a phase has 1e11 cycles."""
    monkeypatch.setattr(resampling, "_LONGEST", 1 << 13)
    monkeypatch.setattr(resampling, "transforms_at_once", lambda *_: 4)
    for name in ("_WORK_FOR_A_UNIT", "_WORK_FOR_A_CORE"):
        monkeypatch.setattr(demodulation, name, 300_000 // device.limits.compute_units)
    request = CwQuery(300, 40, (1500, 1500.16), (-3.02e-8, -2.93e-8), START - 1e8, 3, NOISE, method)
    times = gappy_times(21)
    request = request if method == "resampling" else replace(request, f0=(1500, 1500.07))
    grid = Setting.of(request, times, Reporter()).grid
    setting, sfts = set_up(request, times, replace(WAVE, f0=grid.f0[3000], f1=grid.f1[2], h0=3e-24, noise=NOISE))
    scan = scan_of(setting, sfts, request, device)
    assert scan.method.terms.shape[0] < grid.f1.count
    assert scan.method.terms.shape[2] < grid.f0.count
    found, leaders = every_two_f(scan)

    width, side = scan.method.terms.shape[2], 8 if method == "demodulation" else None
    templates = [(i, j) for i in (0, width - 1, width, 3000, grid.f0.count - 1) for j in (0, 2, grid.f1.count - 1)]
    expected = [reference(setting, sfts, NOISE, grid.f0[i], grid.f1[j], side) for i, j in templates]
    assert np.sqrt([found[j, i] for i, j in templates]) == pytest.approx(np.sqrt(expected), abs=0.005 if side else 0.2)

    assert leaders.two_f == pytest.approx(np.maximum.reduceat(found.max(axis=0), range(0, grid.f0.count, CELL)), 1e-5)
    assert leaders.two_f == pytest.approx([found[leaders.template(n)[::-1]] for n in range(len(leaders.two_f))], 1e-5)
    assert ranked(leaders)[0][:2] == (3000, 2)


@pytest.mark.parametrize("method", METHODS)
def test_noise_alone_follows_chi_squared_with_four_degrees_of_freedom(device, method):
    request = replace(AT_THE_WAVE, f0=(100, 100.15), method=method)
    setting, sfts = set_up(request, WAVE.times(), replace(WAVE, h0=0, noise=NOISE))
    found = np.sort(every_two_f(scan_of(setting, sfts, request, device))[0][0, ::2])  # neighbours are not independent
    found /= 0.987 if method == "demodulation" else 1  # the share of the noise that is in its 16 bins
    below = 1 - np.exp(-found / 2) * (1 + found / 2)
    assert (found.mean(), found.var()) == pytest.approx((4, 8), rel=0.04)
    assert np.abs(below - np.linspace(0, 1, len(found))).max() < 0.015


def test_whitening_divides_by_the_running_median_and_weighs_by_its_mean(device, monkeypatch):
    monkeypatch.setattr(observation, "_BINS_FOR_A_UNIT", 1)
    sfts = replace(WAVE, noise=NOISE, hours=1).background(range(300))
    sfts.values[...] *= np.outer([1, 2, 3, 4], np.linspace(1, 5, 300))
    medians = np.median(sliding_window_view(np.abs(sfts.values.astype(complex)) ** 2, 101, axis=1), axis=2)
    floor = np.pad(medians, ((0, 0), (50, 50)), "edge") / 0.698073
    found = observation.whiten(sfts, None, device)
    assert found.values == pytest.approx(sfts.values / np.sqrt(floor), rel=1e-5)
    assert found.weights == pytest.approx(1 / floor.mean(axis=1), rel=1e-5)
    with pytest.raises(InputError, match="takes 101 bins, and the SFTs share 100: give --noise"):
        observation.whiten(replace(sfts, values=sfts.values[:, :100]), None, device)
    sfts.values[3] = 0
    with pytest.raises(InputError, match="L1's SFT from GPS 1238167818 has no noise"):
        observation.whiten(sfts, None, device)


def test_a_noisy_detector_hardly_spoils_a_quiet_one(device):
    request, wave = replace(AT_THE_WAVE, noise=None), replace(WAVE, h0=3e-24)
    setting, sfts = set_up(request, wave.times(), replace(wave, h0=0, noise=NOISE))
    quiet = sfts.times.detectors == "H1"
    sfts.values[~quiet] *= 30
    sfts = wave.added_to(sfts, setting.geometry)
    alone = Sfts(
        Times(sfts.times.detectors[quiet], sfts.times.starts[quiet], 1800.0), sfts.first_bin, sfts.values[quiet]
    )
    expected = reference(Setting.of(request, alone.times, Reporter()), alone, NOISE, wave.f0, wave.f1, 8)
    assert best(setting, sfts, request, device) == pytest.approx(expected, rel=0.05)


def test_an_overflow_is_a_failure_and_not_a_candidate(device):
    with pytest.raises(CheckFailed, match="not finite"):
        best(*set_up(AT_THE_WAVE, WAVE.times(), replace(WAVE, h0=1)), AT_THE_WAVE, device)


def test_a_candidate_hides_those_within_16_steps_of_it():
    two_f, places = np.float32([7, 9, 8, 1, 6, 5]), np.uint32([15, 0, 1, 0, 3 * CELL + 15, 15])
    leaders = Leaders(TemplateGrid(GridAxis(0, 1, 96), GridAxis(0, -1, 4)), two_f, places)
    assert ranked(leaders) == [(16, 0, 9), (33, 0, 8), (79, 3, 6)]


def test_one_wave_is_one_candidate_although_each_spin_down_has_it_at_another_frequency_of_a_far_epoch():
    two_f, labels = np.float32([9, 1, 8, 2, 7, 3, 2.5]), np.uint32([0, 0, CELL, 0, 2 * CELL, 0, 0])
    leaders = Leaders(TemplateGrid(GridAxis(0, 1, 112), GridAxis(0, -1, 3), lead=32), two_f, labels)
    assert [each[:2] for each in ranked(leaders)[:2]] == [(0, 0), (80, 0)]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(-3e8, 3e8), st.floats(0, 1e-4), st.floats(0, 3e-10), st.floats(0, 1), st.floats(0, 1))
def test_some_template_is_near_every_wave_in_the_box_whatever_the_epoch(lead, width, steepest, x, y):
    span, times = 172800, WAVE.times()
    grid = TemplateGrid.over((100, 100 + width), (-steepest, 0), START + span / 2 - lead, times, [range(len(times))])
    f0, f1 = 100 + x * width, -y * steepest
    spindowns = grid.f1.first + grid.f1.step * np.arange(grid.f1.count)
    near = spindowns[np.abs(spindowns - f1) < 1.01 / span**2]
    misses = grid.f0.first - f0 + grid.f0.step * np.arange(grid.f0.count) + (near[:, None] - f1) * lead
    assert np.abs(misses).min() < 1.01 / (4 * span)


def test_segments_in_gaps_or_of_one_sft_are_left_out():
    times = Times(np.array(["H1"] * 5), START + 1800.0 * np.array([0, 1, 12, 38, 39]), 1800.0)
    setting = Setting.of(replace(AT_THE_WAVE, segments=4), times, Reporter())
    assert (setting.segments, setting.grid.f0.step) == ([range(2), range(3, 5)], 1 / 7200)
    with pytest.raises(InputError, match="needs two SFTs"):
        Setting.of(replace(AT_THE_WAVE, segments=40), times, Reporter())
