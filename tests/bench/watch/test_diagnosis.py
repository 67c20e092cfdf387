from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.bench.watch.diagnosis import diagnose
from scops.bench.watch.feeder import Feeder
from scops.bench.watch.observation import summarise
from scops.runtime.sensors import Reading

HEALTHY = Reading(
    watts=200,
    limit_watts=300,
    core_mhz=1900,
    most_core_mhz=2100,
    memory_mhz=7000,
    most_memory_mhz=7000,
    load=1,
    memory_load=0.45,
    throttling=(),
    bus_in_bytes_per_second=1e6,
    link_generation=3,
    link_width=16,
    most_link_width=16,
)


def seen(thread=0.05, count=10, **changes):
    feeders = [] if thread is None else [Feeder(7, "task", thread, thread, False)]
    return diagnose(summarise("card", 2, [replace(HEALTHY, **changes)] * count, feeders))


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        (seen(thread=1, load=0.3), ("starved", "host", None)),
        (seen(thread=1, load=0), ("starved", "host", None)),
        (seen(thread=1, memory_load=0.95), ("busy", None, "memory")),  # the thread only spins
        (seen(memory_load=0.1), ("busy", None, "core")),
        (seen(thread=1, load=0.3, bus_in_bytes_per_second=1e10), ("starved", "transfers", None)),
        (seen(load=0.3), ("underused", None, "host")),
        (seen(thread=None, load=0.3), ("underused", None, "host")),
        (seen(load=0), ("idle", None, None)),
        (diagnose(summarise("CPU", 2, [Reading()], [])), ("unknown", None, None)),
    ],
)
def test_the_sensors_and_the_feeder_together_give_the_state(found, verdict):
    assert (found.state, found.limit, found.suspect) == verdict
    assert "FP32" in found.cannot_tell[0]


def test_an_idle_card_is_not_called_starved_for_a_process_that_may_feed_another():
    guessed = [Feeder(7, "task", 1, 1, is_guess=True)]
    states = [diagnose(summarise("card", 2, [replace(HEALTHY, load=load)], guessed)).state for load in (0, 0.2)]
    assert states == ["idle", "starved"]


@given(*[st.none() | st.floats(0, 1)] * 3)
def test_no_reading_is_ever_taken_to_prove_a_memory_limit(load, memory_load, thread):
    assert seen(thread, 2, load=load, memory_load=memory_load).limit != "memory"


def test_a_suspected_memory_limit_comes_with_the_experiment_that_decides_it():
    assert "--memory-clock BEFORE,AFTER --times" in seen(memory_load=0.95).next_step


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"core_mhz": 600}, "core clock fails to ramp up"),
        ({"memory_mhz": 810}, "memory clock fails to ramp up"),
        ({"core_mhz": 600, "throttling": ("temperature",)}, "100% of the time by temperature"),
        ({"core_mhz": 600, "throttling": None, "watts": 299}, "at its power limit"),
        ({"link_width": 1}, "1 of its 16 lanes"),
    ],
)
def test_each_fault_gets_its_own_warning_and_no_other(changes, warning):
    (only,) = seen(**changes).warnings
    assert warning in only


def test_low_clocks_are_no_fault_while_the_card_is_idle():
    idle = replace(HEALTHY, load=0, core_mhz=210, memory_mhz=405)
    assert not diagnose(summarise("card", 2, [idle] * 6 + [HEALTHY] * 4, [])).warnings
    assert not diagnose(summarise("card", 2, [idle], [])).warnings


def test_a_missing_sensor_is_not_available_and_never_zero():
    assert "power not available" in " ".join(seen(watts=None).evidence)
