"""Watts from a simulated card, whose counter moves ten times a second and whose power reading lags by a second."""

import math
from dataclasses import replace

import pytest

from scops.bench.harness import pace
from scops.bench.harness.meter import PowerMeter
from scops.runtime.sensors import AVERAGING_SECONDS, Reading

BEGIN = 10.0


class Card:
    """It draws 600 W for another API until BEGIN, and then `watts`."""

    def __init__(self, watts=300.0, phase=0.0, has_counter=True, call_seconds=0.001):
        self.now, self._watts, self._phase = BEGIN, watts, phase
        self._has_counter, self._call_seconds = has_counter, call_seconds

    def energy(self, when):
        return 600 * min(when, BEGIN) + self._watts * max(0, when - BEGIN)

    def joules(self):
        self.now += self._call_seconds
        tick = math.floor((self.now - self._phase) * 10) / 10 + self._phase
        return self.energy(tick - 0.1) if self._has_counter else None  # what it tells is a tick old

    def read(self):
        self.now += 0.01
        return Reading(watts=self.energy(self.now) - self.energy(self.now - 1), limit_watts=700)


def measure(card, settling, seconds):
    meter, end = PowerMeter(card, lambda: card.now), BEGIN + settling + seconds
    while card.now < end:
        card.now += 0.002
        meter.follow("job", "cuda")
    return meter.watts(BEGIN + settling, end)


@pytest.mark.parametrize("chosen", [pace.HURRIED, pace.QUICK, pace.FULL])
def test_a_short_run_gets_its_own_watts_whenever_the_counter_moves(chosen):
    found = [measure(Card(phase=phase / 1000), chosen.settling, chosen.metering) for phase in range(100)]
    assert found == pytest.approx([300] * 100, rel=0.02)


def test_without_a_counter_only_readings_that_have_forgotten_the_earlier_load_count():
    assert measure(Card(has_counter=False), AVERAGING_SECONDS, pace.HURRIED.metering) == pytest.approx(300)


def test_a_counter_that_is_too_slow_to_read_gives_way_to_instant_readings():
    card = Card(call_seconds=0.04)
    read = card.read
    card.read = lambda: replace(read(), instant_watts=301)
    assert measure(card, pace.HURRIED.settling, pace.HURRIED.metering) == 301


@pytest.mark.parametrize(("counted", "believed"), [(170, 310), (300, 300)])
def test_a_counter_that_loses_energy_gives_way_to_instant_readings(counted, believed):
    card = Card(watts=counted)
    read = card.read
    card.read = lambda: replace(read(), instant_watts=310)
    assert measure(card, pace.FULL.settling, pace.FULL.metering) == pytest.approx(believed, rel=0.02)


@pytest.mark.parametrize(
    ("card", "seconds"),
    [(Card(), 0.12), (Card(watts=0), 1), (Card(watts=-50), 1), (Card(watts=5000), 1), (Card(call_seconds=0.06), 0.32)],
    ids=["too short", "stuck", "running backwards", "far over the limit", "too slow to read"],
)
def test_a_counter_that_cannot_be_believed_gives_no_figure(card, seconds):
    assert measure(card, 0.2, seconds) is None
