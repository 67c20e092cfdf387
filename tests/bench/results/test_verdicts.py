"""Intervals, verdicts and their reasons, from figures that are made up."""

import collections
from dataclasses import replace

import numpy as np
import pytest

from scops.bench.harness import pace
from scops.bench.results import statistics as intervals
from scops.bench.results.model import BenchResult
from scops.bench.results.verdicts import judge
from scops.runtime.tracing.trace import KernelUsage, Split

ROUNDS = sorted({each.rounds for each in (pace.HURRIED, pace.QUICK, pace.FULL)})


def result(api, **fields):
    return BenchResult("job", api, "steps/s", **{"valid": True, "value": 1.0, "seconds": 1e-3} | fields)


def verdict(first, second, time_ratio):
    return judge([first, second], {first.api: [1.0] * 20, second.api: [time_ratio] * 20}, {})


def simulate(seed, rounds, gap):
    """Turns in the order ABBA: 1.5% of noise, a card that slows by up to a fifth and wanders, and 5% of outliers."""
    random, turns = np.random.default_rng(seed), 2 * rounds
    drift = np.linspace(0, random.uniform(-0.2, 0.2), turns) + np.cumsum(random.normal(0, 0.003, turns))
    outliers = np.where(random.random(turns) < 0.05, random.uniform(1.1, 4, turns), 1)
    times = np.exp(drift + random.normal(0, 0.015, turns)) * outliers
    is_second = np.isin(np.arange(turns) % 4, (1, 2))
    return judge([result("a"), result("b")], {"a": times[~is_second] * gap, "b": times[is_second]}, {})


@pytest.mark.parametrize("rounds", [intervals.FEWEST_SAMPLES, *ROUNDS])
def test_at_most_2_percent_of_comparisons_between_equals_name_a_winner(rounds):
    assert sum(simulate(seed, rounds, 1.0).winner is not None for seed in range(1000)) <= 20


@pytest.mark.parametrize("rounds", ROUNDS)
def test_95_percent_of_comparisons_find_a_planted_gap_of_5_percent(rounds):
    verdicts = [simulate(seed, rounds, 1.05) for seed in range(1000)]
    winners = collections.Counter(each.winner for each in verdicts)
    assert winners["b"] >= 950
    assert winners["a"] == 0
    assert sum(each.ci95[0] <= 1.05 <= each.ci95[1] for each in verdicts) >= 940


@pytest.mark.parametrize(
    ("count", "ranks"), [(6, (1, 6)), (10, (2, 9)), (20, (6, 15)), (40, (14, 27)), (1000, (469, 532))]
)
def test_the_interval_has_the_ranks_of_the_sign_tests_tables(count, ranks):
    assert intervals.estimate(range(count, 0, -1)) == ((count + 1) / 2, *ranks)


@pytest.mark.parametrize(
    ("times", "outcome"),
    [
        ([1.009] * 6, "tie"),
        ([1.011] * 6, "winner"),
        ([1.005, *[1.5] * 5], "undecided"),
        ([0.98, 1.02] * 3, "undecided"),
    ],
)
def test_a_winner_is_named_only_when_the_whole_interval_clears_1_percent(times, outcome):
    found = judge([result("a"), result("b")], {"a": times, "b": [1.0] * 6}, {})
    assert (found.outcome, found.winner) == (outcome, "b" if outcome == "winner" else None)


def test_a_winner_must_beat_every_other_api_and_not_only_the_second():
    rounds = {"a": [1.0] * 6, "b": [1.1] * 6, "c": [0.9, *[2.0] * 5]}
    assert judge(list(map(result, rounds)), rounds, {}).outcome == "undecided"


def test_an_invalid_api_never_wins_and_has_no_ratio():
    found = judge(
        [result("a", valid=False, value=None, error="wrong"), result("b")], {"a": [0.1] * 6, "b": [1] * 6}, {}
    )
    assert (found.outcome, found.winner, found.time_ratio) == ("only_api", None, None)
    assert "a is invalid: wrong" in found.why


def test_a_lone_api_gets_the_reason_its_idle_gaps_and_its_watts():
    only = result("opencl", watts=181.0, split=Split(7e-4, 3e-4, 0))
    why = judge([only], {"opencl": [1.0] * 6}, {"cuda": "the driver is too old"}).why
    assert all(part in why for part in ("the driver is too old", "30% of the time", "181 W"))
    assert "Power is not available" in judge([result("opencl")], {"opencl": [1.0] * 6}, {}).why


@pytest.mark.parametrize(("watts", "words"), [(100, "is idle hardware"), (200, "is wasted power"), (150, "partly")])
def test_the_energy_ratio_is_split_into_time_and_power(watts, words):
    found = verdict(result("a", watts=200.0), result("b", watts=float(watts)), 2.0)
    assert (found.power_ratio, found.energy_ratio) == pytest.approx((watts / 200, watts / 100))
    assert words in found.why


def test_a_small_gap_at_nearly_full_power_is_not_called_idle_hardware():
    assert "is wasted power" in verdict(result("a", watts=700.0), result("b", watts=689.0), 1.06).why


def test_time_lost_between_launches_is_idle_hardware_even_at_the_same_power():
    fast, slow = result("a", watts=135.0, split=Split(1e-3, 0, 0)), result("b", watts=130.0, split=Split(1e-3, 9e-3, 0))
    assert "is idle hardware, which draws power" in verdict(fast, slow, 10).why


def test_registers_are_evidence_only_where_kernels_lose_the_time():
    fast = result("a", split=Split(1e-3, 0, 0), kernels=[KernelUsage("trace", 64, 0, 0, 0.5)])
    slow = result("b", seconds=2e-3, split=Split(2e-3, 0, 0), kernels=[KernelUsage("trace", 128, 40, 0, 0.25)])
    assert "128 registers, 40 bytes spilled to memory, 25% occupancy through b" in verdict(fast, slow, 2).why
    assert "registers" not in verdict(fast, replace(slow, split=Split(1e-3, 1e-3, 0)), 2).why
    for no_worse in KernelUsage("trace", 60, 0, 0, 0.5), KernelUsage("trace", 32, 0, 0, 1.0):
        assert "not the cause" in verdict(fast, replace(slow, kernels=[no_worse]), 2).why
    assert "mixed" in verdict(fast, replace(slow, split=Split(1.5e-3, 5e-4, 0)), 2).why


def why_with(fast, slow):
    faster = result("a", split=Split(1e-3, 0, 0), kernels=fast)
    return verdict(faster, result("b", seconds=2e-3, split=Split(2e-3, 0, 0), kernels=slow), 2).why


def test_local_memory_is_the_cause_only_where_the_slower_api_does_not_allow_as_much():
    fast = [KernelUsage("rows", 128, 0, 225 << 10, 0.25, 227 << 10, {"float": 100})]
    slow = KernelUsage("rows", 128, 0, 33 << 10, 0.25, 48 << 10, {"float": 150})
    why = why_with(fast, [slow])
    assert "keeps 225 KB in local memory through a, and b allows a group only 48 KB" in why
    assert "150" not in why
    assert "local memory" not in why_with(fast, [replace(slow, local_limit=227 << 10)])


@pytest.mark.parametrize(
    ("instructions", "words"),
    [
        (
            {"float": 110, "division": 3},
            "1.40 times as much code through b as through a, with 3 exact divisions and roots against 0",
        ),
        ({"float": 155}, "155 floating-point operations against 100. Those extra instructions are the probable cause"),
        ({"float": 120}, "too small a difference to explain most of the gap"),
        ({"float": 400}, "may only have unrolled more loops"),
        ({"float": 101}, "or fewer, so counting them does not explain the gap"),
    ],
)
def test_the_kernel_whose_code_has_grown_most_is_named_with_the_kinds_of_instruction(instructions, words):
    fast = [KernelUsage(name, instructions={"float": 100}) for name in ("same", "march")]
    assert words in why_with(fast, [fast[0], KernelUsage("march", instructions=instructions)])


@pytest.mark.parametrize(("last", "outcome"), [(1.0, "undecided"), (1.2, "winner")])
def test_a_win_must_hold_in_every_process(last, outcome):
    rounds = {"a": [1.0] * 60, "b": [1.3] * 50 + [last] * 10}
    found = judge([result("a"), result("b")], rounds, {}, starts=[25, 50])
    assert (found.outcome, found.ci95) == (outcome, pytest.approx((last, 1.3)))
