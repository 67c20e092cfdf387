"""Whole classes and levels through the real kernels, and what happens when those go wrong."""

import math
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import scops
from faulty_card import Log
from scops.base.errors import CheckFailed, InputError
from scops.base.job import JobContext
from scops.base.stop import Stop, Stopped
from scops.mersenne.tf import choice, finder, known, plan, sweeper
from scops.mersenne.tf.arithmetic import of_kernel
from scops.mersenne.tf.audit import Audit, Count, Unreliable
from scops.mersenne.tf.classes import Level, class_of
from scops.mersenne.tf.finder import Finder
from scops.mersenne.tf.sweeper import CandidateSpan, Sweeper
from scops.runtime.discovery import DeviceRequest
from scops.runtime.tuning import cache as choices
from scops.runtime.tuning import ranking
from scops.runtime.tuning.ranking import Ranking

P, FACTOR = 60008833, 105383223083217161
LEVEL, SHORT = Level(P, 57), Level(P, 50)


def search(device, level=SHORT, classes=None, plan_name=None, **context):
    log = Log()
    searcher = Finder(level.exponent, DeviceRequest(device, plan=plan_name), JobContext(log, **context))
    found = list(searcher.search(level, classes or level.classes))
    assert [number for number, _ in found] == list(classes or level.classes)
    return searcher, [prime for _, primes in found for prime in primes], log


def sabotage(monkeypatch, name, old, new):
    real = plan.kernel_files
    assert old in real("scops.mersenne.tf")[name]
    monkeypatch.setattr(plan, "kernel_files", lambda where: real(where) | {name: real(where)[name].replace(old, new)})


def after_the_self_test(monkeypatch, change):
    """`change` gets the number of the sweep, its spans, and a function that sweeps spans."""
    real, numbers = Sweeper.sweep, iter(range(10**6))

    def sweep(self, spans, bits, longest=None):
        if spans[0].k not in SHORT.ks or self.arithmetic.level != SHORT or bits == known._WINDOW_BITS:
            return real(self, spans, bits, longest)
        return change(next(numbers), spans, lambda others: real(self, others, bits, longest))

    monkeypatch.setattr(Sweeper, "sweep", sweep)


@pytest.mark.parametrize("family", ["int", "fp64"])
def test_a_class_gives_its_factor_and_the_others_none(device, family):
    classes = sorted({class_of(P, FACTOR), *LEVEL.classes[:3]})
    searcher, found, _ = search(device, LEVEL, classes, family)
    assert (found, searcher.api, searcher.plan.partition(":")[0]) == ([FACTOR], device.api, family)


def test_near_misses_come_at_the_rate_that_the_prime_number_theorem_gives(device):
    searcher, _, _ = search(device)
    assert searcher.expected_near_misses > 1000
    assert abs(searcher.near_misses - searcher.expected_near_misses) < 4 * searcher.expected_near_misses**0.5


def test_m113_gives_each_of_its_factors_once(device):
    high = 37 if device.kind == "cpu" else 40  # the product of the last two has 37 bits
    assert scops.trial_factor(113, 1, high, device).factors == [3391, 23279, 65993, 1868569]


def test_a_factor_below_the_sieves_limit_does_not_strike_itself_even_with_a_buffer_of_one(device, monkeypatch):
    monkeypatch.setattr(finder, "_MOST_ON_THE_HOST", 0)
    monkeypatch.setattr(sweeper, "CAPACITY", 1)
    monkeypatch.setattr(choice, "_depth", lambda level: 20)
    monkeypatch.setattr(known, "find_some", lambda *arguments: None)
    result = scops.trial_factor(113, 11, 21, device)
    assert (result.factors, result.api) == ([3391, 23279, 65993, 1868569], device.api)


def test_a_product_of_two_factors_is_split(device):
    p, primes = 134254181, [805525087, 1074033449]
    assert search(device, Level(p, 60), [class_of(p, math.prod(primes))])[1] == primes


@pytest.mark.parametrize(
    ("name", "old", "new", "family"),
    [
        ("sieve.cl", "s - inverse_mod(", "inverse_mod(", "int"),
        ("integers.cl", "(uint)sum * c->inverse & LIMB", "(uint)sum * c->inverse & LIMB / 2", "int"),
        ("doubles.cl", " + fma(a, a, -aa)", "", "fp64"),
    ],
    ids=["sieve", "integers", "doubles"],
)
def test_a_broken_kernel_is_blocked_by_the_self_test(cpu, name, old, new, family, monkeypatch):
    sabotage(monkeypatch, name, old, new)
    with pytest.raises(CheckFailed, match="failed the self-test") as caught:
        search(cpu, LEVEL, LEVEL.classes[:1], family)
    assert not isinstance(caught.value, Unreliable)


def test_a_kernel_that_is_wrong_only_for_its_own_exponent_is_blocked_too(cpu, monkeypatch):
    sabotage(monkeypatch, "search.cl", "n = SQUARINGS - 1;", "n = SQUARINGS - 2;")
    monkeypatch.setattr(choice, "_pays", lambda level, device, candidates: candidates == choice._UNROLLING_PAYS)
    with pytest.raises(CheckFailed, match="failed the self-test"):
        search(cpu, LEVEL, LEVEL.classes[:1])


def test_a_sieve_that_strikes_the_wrong_candidates_is_caught_by_the_count_alone(cpu, monkeypatch):
    sabotage(monkeypatch, "sieve.cl", "s - inverse_mod(", "inverse_mod(")
    monkeypatch.setattr(known, "find_some", lambda *arguments: None)
    monkeypatch.setattr(known, "check_level", lambda *arguments: None)
    with pytest.raises(Unreliable, match=r"may be missing factors: there were [\d,]+ near misses where"):
        search(cpu)


def test_a_search_that_begins_to_skip_a_tenth_is_caught(cpu, monkeypatch):
    def skip(number, spans, sweep):
        return sweep([CandidateSpan(k, length * 9 // 10) for k, length in spans] if number >= 2 else spans)

    after_the_self_test(monkeypatch, skip)
    with pytest.raises(Unreliable, match="candidates were tested where"):
        search(cpu)


@pytest.mark.parametrize("p", [8388617, 268435459, 536870909, 2147483659])
def test_no_rate_is_expected_that_depends_on_the_form_of_a_digit_near_half_the_radix(p):
    for arithmetic in filter(None, (of_kernel("fp64w", Level(p, bits)) for bits in range(60, 90))):
        step, edge = 1 << Audit(arithmetic, 20).bits, arithmetic.radix // 2
        doubt = 1 + (arithmetic.radix**2 >> 54)  # what rounding b^2 to a double can change
        is_near_edge = any((b - 2) % step == 0 for n in range(-doubt, doubt + 1) for b in (edge + n, -edge - n))
        assert not is_near_edge or arithmetic.radix // step > 500


@pytest.mark.parametrize("faults", [2, 3])
def test_a_wrong_report_has_its_round_done_again_but_not_for_ever(cpu, faults, monkeypatch):
    expected, _, _ = search(cpu)

    def invent(number, spans, sweep):
        swept = sweep(spans)
        return replace(swept, reported=[2 * spans[0].k * P + 1]) if number < faults else swept

    after_the_self_test(monkeypatch, invent)
    if faults == 3:
        with pytest.raises(Unreliable, match="was wrong, which is error 3"):
            search(cpu)
    else:
        searcher, _, log = search(cpu)
        assert (searcher.errors, searcher.near_misses, "searched again" in log) == (2, expected.near_misses, True)


def test_chance_raises_no_alarm_and_a_real_shortfall_does():
    chance = np.random.default_rng(0)
    for mean in (0.001, 1, 30, 1500, 10**6):
        assert all(Count(seen, mean).is_plausible for seen in chance.poisson(mean, 20000).tolist())
    assert [Count(*case).is_plausible for case in ((0, 30), (1200, 1500), (1900, 1500))] == [False] * 3


def test_a_stop_is_honoured_inside_a_class_of_any_length(device):
    stop, shares = Stop(), []

    def advance(share):
        shares.append(share)
        if share:
            stop.request()

    level = Level(136279841, 95)
    with pytest.raises(Stopped):
        next(Finder(level.exponent, DeviceRequest(device), JobContext(stop=stop)).search(level, level.classes, advance))
    assert shares[0] == 0 < shares[1] < 1e-3


def test_a_polite_search_rests_and_finds_the_same(cpu, monkeypatch):
    rests = []
    monkeypatch.setattr(finder, "time", SimpleNamespace(perf_counter=time.perf_counter, sleep=rests.append))
    assert search(cpu, LEVEL, [class_of(P, FACTOR)], polite=True)[1] == [FACTOR]
    assert rests


def test_a_plan_that_does_not_compile_gives_place_to_the_next(cpu, monkeypatch):
    sabotage(monkeypatch, "integers.cl", "ulong sum", "ulnog sum")
    searcher, found, log = search(cpu, LEVEL, [class_of(P, FACTOR)])
    assert (found, searcher.kernel, "int:32k:16 failed on" in log) == ([FACTOR], "fp64", True)


def test_a_plans_name_is_checked_even_if_the_host_does_the_work():
    with pytest.raises(InputError, match="has no plan 'fast'"):
        search(None, Level(29, 11), plan_name="fast")


def test_a_long_level_times_the_plans_once_and_takes_the_fastest(cpu, monkeypatch, tmp_path):
    held = []

    def rank(entries, *arguments):
        held.append(entries)
        assert 0 < entries[-1].prepare()(0.01) < 1e-4
        return Ranking({entries[-1]: 1.0, entries[0]: 2.0})

    monkeypatch.setattr(choices, "folder", lambda: tmp_path)
    monkeypatch.setattr(ranking, "rank", rank)
    monkeypatch.setattr(choice, "_pays", lambda level, device, candidates: candidates == choice._TIMING_PAYS)
    plans = [search(cpu, LEVEL, LEVEL.classes[:1])[0].plan for _ in range(2)]
    assert [[entry.plan for entry in entries] for entries in held] == [["int:32k:16", "int:48k:16", "fp64:32k:16"]]
    assert plans == ["fp64:32k:16"] * 2


def test_a_miss_while_the_plans_are_timed_blocks_the_work(cpu, monkeypatch, tmp_path):
    def rank(entries, *arguments):
        return Ranking({entries[0]: 1.0}, {entries[1]: "it missed"}, wrong={entries[1]})

    monkeypatch.setattr(choices, "folder", lambda: tmp_path)
    monkeypatch.setattr(ranking, "rank", rank)
    monkeypatch.setattr(choice, "_pays", lambda *arguments: True)
    with pytest.raises(CheckFailed, match=r"int:48k:16 failed the self-test on .*: it missed"):
        search(cpu)
    assert not list(tmp_path.iterdir())


@pytest.mark.gpu
def test_whole_levels_give_their_published_factors(gpu):
    for arithmetic, factor in (row for row in known.rows("int95") if 65 <= row[0].level.bits <= 69):
        level = arithmetic.level
        assert factor in scops.trial_factor(level.exponent, level.bits - 1, level.bits, gpu).factors
