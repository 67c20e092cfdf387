import sys

import numpy as np
import pytest

from scops.base.errors import InputError
from scops.science.barycentre import DAY, LIGHT_SPEED, Earth, direction

J0030 = direction(np.radians(15 * (30 / 60 + 27.4303 / 3600)), np.radians(4 + 51 / 60 + 39.74 / 3600))
FERMI_EPOCH = 2400000.5 + 51910


def test_the_delay_of_a_real_photon_is_that_of_pint():
    """PINT's value includes a proper motion, which moves it a little."""
    earth = Earth.at(FERMI_EPOCH, 7.428703703703703e-4 + 239573397.175847 / DAY)
    assert earth.clock == pytest.approx(-0.000847022, abs=1e-8)
    assert earth.delay(J0030) == pytest.approx(281.084749, abs=2e-4)


def test_the_approach_is_the_rate_of_the_delay_for_every_instant_and_source():
    days, sources = np.linspace(3000, 3365, 7), direction([[0.1], [4.0]], [[-1.0], [0.3]])
    before, now, after = (Earth.at(FERMI_EPOCH, days + seconds / DAY) for seconds in (-50, 0, 50))
    assert now.approach(sources).shape == (2, 7)
    assert now.approach(sources) == pytest.approx((after.delay(sources) - before.delay(sources)) / 100, abs=1e-9)


def test_an_observer_nearer_the_source_and_moving_towards_it_adds_to_both():
    earth = Earth.at(FERMI_EPOCH, 3000.0)
    assert earth.delay(J0030, 0.02 * LIGHT_SPEED * J0030) - earth.delay(J0030) == pytest.approx(0.02)
    assert earth.approach(J0030, 300 * J0030) - earth.approach(J0030) == pytest.approx(300 / LIGHT_SPEED)


def test_interpolating_between_days_keeps_the_delay_also_of_a_source_behind_the_sun():
    days = np.sort(np.r_[np.linspace(3000, 3030, 100), np.linspace(3200.5, 3203, 20)])
    exact, interpolated = Earth.at(FERMI_EPOCH, days), Earth.interpolated(FERMI_EPOCH, days)
    for source in (J0030, -exact.from_sun[50] / np.linalg.norm(exact.from_sun[50])):
        assert 0 < np.abs(interpolated.delay(source) - exact.delay(source)).max() < 2e-7


def test_a_missing_ephemeris_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "erfa", None)
    with pytest.raises(InputError, match=r"pip install .*\[science\]"):
        Earth.at(FERMI_EPOCH, 0.0)
