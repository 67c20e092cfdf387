"""The device's barycentring, in fixed point and floats, against the host's formulas in FP64."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.bench.suite.science.cw import reference
from scops.science.cw.barycentring import factor
from scops.science.cw.demodulation import two_f
from scops.science.cw.grid import GridAxis
from scops.science.cw.injection import Injection
from scops.science.cw.observation import whiten
from scops.science.cw.scan import CwStage, Scan
from scops.science.cw.setting import CwQuery, Setting
from scops.science.cw.sft import Times
from scops.science.sky import unit_vector

START, NOISE = 1238166018, 1e-23


def whole_sky(request, times, f2):
    """The poles, a point behind the Sun, and both ends of the Earth's motion, each with several f2."""
    setting = Setting.of(request, times, Reporter())
    special = np.array([-setting.motion.earth.from_sun[0], *np.outer([1, -1], setting.motion.velocities[0])])
    directions = np.vstack(
        [unit_vector([70, 0, 200], [-23, 90, -90]), special / np.linalg.norm(special, axis=1)[:, None]]
    )
    return replace(setting, sky=replace(setting.sky, directions=directions, spacing=1.0), f2=f2)


def in_step(count, duration):
    """Three detectors with the same starts, whose order at the barycentre changes with the direction."""
    return Times(np.tile(["H1", "L1", "V1"], count), START + duration * np.arange(count).repeat(3), duration)


def test_a_factor_has_the_number_mod_2_to_the_64():
    values = [0, 0.5, -0.5, 1.5, -0.75, 3e11 + 0.25, -(2.0**63), 2.0**63 + 2048, -(2.0**70) - 2.0**20]
    for value, (whole, fraction) in zip(values, factor(values).view(np.int64).tolist(), strict=True):
        assert (whole + Fraction(fraction, 2**64) - Fraction(value)) % 2**64 == 0


@pytest.mark.parametrize("epoch", [START, START - 1e8])
def test_phases_and_places_are_the_hosts_all_over_the_sky(device, epoch):
    """At 5 kHz, where a bin's number alone would overflow a place."""
    request = CwQuery(70, -23, (5000, 5000), (-3e-8, -3e-8), epoch, 2, NOISE)
    setting = whole_sky(request, in_step(100, 1800.0), GridAxis(-1e-19, 3e-19, 2))
    data = whiten(Injection(0, 0).background(setting.reach(), setting.times), NOISE, device)
    method = Scan(device, CwStage(setting, data, "demodulation")).method
    for view in range(setting.rows):
        method.aim(view)
        seen, tracks = setting.observation(data, view), method._aiming[1].get()
        misses = tracks[:, 0] / 2.0**64 - seen.geometry.phases(5000, -3e-8, seen.f2) % 1
        assert np.abs(misses - np.rint(misses)).max() < (1e-6 if epoch == START else 2e-4)  # FP64's own rounding
        places = seen.geometry.frequencies(5000, -3e-8, seen.f2) * 1800 - data.first_bin
        assert tracks[:, 3] / 2.0**40 == pytest.approx(places, abs=1e-7)


@pytest.mark.parametrize(("duration", "epoch", "f2"), [(1800.0, START - 1e7, 1e-16), (2.0, START, 1e-7)])
@pytest.mark.parametrize(("method", "side", "tolerance"), [("demodulation", 8, 1e-3), ("resampling", None, 1e-2)])
def test_a_wave_has_the_definitions_2f_in_every_view(device, duration, epoch, f2, method, side, tolerance):
    """The short SFTs have many samples in the light's time from one detector to another."""
    request = CwQuery(70, -23, (900, 900 + 40 / duration), (-1e-9, -1e-9), epoch, 2, NOISE)
    setting = whole_sky(request, in_step(8, duration), GridAxis(-f2, 2 * f2, 2))
    f0, bins = setting.grid.f0[setting.grid.f0.count // 2], setting.reach()
    wave = Injection(f0, -1e-9, noise=0)
    for view in (1, 2, 5, 6, 9, 10):
        geometry, f2 = setting.motion.towards(*setting.position(view)), setting.f2[view % 2]
        sfts = replace(wave, f2=f2).added_to(wave.background(bins, setting.times), geometry)
        scan = Scan(device, CwStage(setting, whiten(sfts, NOISE, device), method))
        found = scan.run(range(view, view + 1), (), Stop())["two_f"][setting.grid.f0.count // 2 // 16]
        expected = reference(replace(setting, geometry=geometry), sfts, NOISE, f0, -1e-9, side, f2)
        assert found == pytest.approx(expected, rel=tolerance)


def test_a_segment_that_is_left_with_one_sft_or_none_adds_one_polarisation_or_nothing(device):
    times = Times(np.array(["H1", "L1", "H1", "H1", "H1", "L1", "L1"]), START + 1800.0 * np.arange(7), 1800.0)
    ends = (START, START + 3600), (START + 3600, START + 7200), (START + 7200, START + 12600)
    setting = Setting.of(CwQuery(70, -23, (100, 100), segment_list=ends), times, Reporter())
    data = whiten(Injection(0, 0).background(setting.reach(), times), NOISE, device)
    stage = CwStage(setting, data, "demodulation").without("H1")
    scan = Scan(device, stage)
    scan.leaders()
    expected = two_f(setting.observation(stage.data, 0), 100, 0, setting.segment_numbers)
    assert scan.method.terms.get()[0, :, 0] == pytest.approx(expected, rel=1e-3)
    assert (expected > 0).tolist() == [True, False, True]
