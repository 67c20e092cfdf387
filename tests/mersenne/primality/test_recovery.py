"""What a test does when its card makes errors, on a stand-in card."""

import itertools
import math

import gmpy2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faulty_card import Card, flip, round_badly, spoil, zero
from known_answers import FINAL, res64, residue
from scops.base.errors import CheckFailed, InputError
from scops.mersenne.engine import monitor

P = 4099  # 2^P - 1 is composite, so its residues are no special values
both_tests = pytest.mark.parametrize("test", ["prp", "ll"])
CHECK = {"prp": "gerbicz", "ll": "jacobi"}


@both_tests
@pytest.mark.parametrize("event", [spoil, zero])
def test_an_error_is_counted_and_undone_from_the_last_checked_state(test, event):
    card = Card(steps={3500: event})
    result = card.run(test, P)
    assert (result.res64, result.errors) == (FINAL[test, P], {CHECK[test]: 1})
    assert f"Going back to iteration {'2,000' if test == 'prp' else '3,000'}" in card.log
    assert card.log.reports[-1].errors == 1


@pytest.mark.parametrize("event", [flip, zero])
@pytest.mark.parametrize("iters", [50, 1050])
def test_prp_survives_an_error_in_any_one_transfer_or_product_and_saves_a_sound_state(event, iters, tmp_path):
    clean = Card()
    clean.run("prp", 1279, iters)
    for call in range(1, clean.call_count + 1):
        card, folder = Card(calls={call: event}), tmp_path / str(call)
        assert card.run("prp", 1279, iters, folder, save_seconds=600).res64 == res64("prp", 1279, iters), call
        assert not card.calls
        later = Card()
        assert later.run("prp", 1279, folder=folder).is_prime, call
        assert "failed" not in later.log, call


def test_prp_catches_an_error_in_any_one_squaring_of_the_tail():
    for step in range(1, 24):
        result = Card(steps={step: flip}).run("prp", 127, iters=23)
        assert (result.res64, result.errors) == (res64("prp", 127, 23), {"gerbicz": 1}), step


@pytest.mark.parametrize("iters", [1, 1000])
def test_prp_catches_an_error_that_recurs_on_the_same_data_in_a_single_block(iters):
    def square_three_wrongly(engine):
        engine.value += engine.value == 9

    with pytest.raises(CheckFailed, match="Gerbicz"):
        Card(always=square_three_wrongly).run("prp", 1277, iters)


@settings(max_examples=40)
@given(
    iters=st.integers(1, 2203),
    steps=st.dictionaries(st.integers(1, 4000), st.sampled_from([flip, zero, round_badly]), max_size=3),
    calls=st.dictionaries(st.integers(1, 60), st.sampled_from([flip, zero]), max_size=2),
)
def test_prp_is_right_after_any_five_errors(iters, steps, calls):
    result = Card(steps, calls).run("prp", 2207, iters)
    assert result.res64 == res64("prp", 2207, iters)
    assert sum(result.errors.values()) <= len(steps) + len(calls)


@settings(max_examples=40)
@given(st.integers(1, 2200), st.dictionaries(st.integers(1, 3000), st.sampled_from([spoil, round_badly]), max_size=5))
def test_ll_is_right_after_any_five_errors_that_its_checks_can_see(iters, steps):
    assert Card(steps).run("ll", 2203, iters).res64 == res64("ll", 2203, iters)


def test_ll_never_reports_a_prime_because_the_data_was_lost_at_the_end():
    clean = Card()
    clean.run("ll", 1277)
    for card in (Card(steps={clean.step_count: zero}), Card(calls={clean.call_count: zero})):
        result = card.run("ll", 1277)
        assert (result.res64, result.is_prime, result.errors) == (FINAL["ll", 1277], False, {"jacobi": 1})


def test_ll_never_rolls_back_to_a_state_from_which_every_check_fails():
    modulus = 2**4423 - 1
    trap = next(s for s in itertools.count(3) if gmpy2.jacobi(s - 2, modulus) == gmpy2.jacobi(s + 2, modulus) == -1)

    def set_trap(engine):
        engine.value = gmpy2.mpz(trap) << engine.shift

    result = Card(steps={1000: set_trap}).run("ll", 4423)
    assert (result.is_prime, result.errors) == (True, {"jacobi": 1})


@both_tests
@pytest.mark.parametrize("distance", [0.41, math.nan])
def test_one_bad_round_off_is_retried_on_the_same_transform(test, distance):
    result = Card(steps={1500: lambda engine: setattr(engine, "distance", distance)}, lengths=3).run(test, P)
    assert (result.res64, result.errors, result.plan) == (FINAL[test, P], {"round_off": 1}, "length 1")


@both_tests
def test_round_off_that_recurs_moves_to_a_longer_transform_even_if_a_check_passed_in_between(test):
    def too_short_at_one_place(engine):
        if engine.card.words == 1 and engine.value == values[engine.shift]:
            round_badly(engine)

    place = residue(test, P, 1500)
    values = [(place << shift) % (2**P - 1) for shift in range(P)]
    card = Card(always=too_short_at_one_place, lengths=3)
    result = card.run(test, P)
    assert (result.res64, result.errors, result.plan) == (FINAL[test, P], {"round_off": 2}, "length 2")
    assert "with a longer transform" in card.log


@both_tests
def test_a_run_keeps_its_transform_if_the_longer_one_finds_no_memory(test):
    class FullCard(Card):
        def choose(self, longer_than=0):
            if longer_than:
                raise InputError("too little memory is free")
            return super().choose()

    card = FullCard(steps=dict.fromkeys((500, 1500, 3500), round_badly), lengths=3)
    result = card.run(test, P)
    assert (result.res64, result.plan) == (FINAL[test, P], "length 1")
    assert "no longer transform can be used: too little memory is free" in card.log


def test_prp_finds_round_off_that_its_samples_missed_by_measuring_every_squaring_after_a_fault():
    def too_short(engine):
        if engine.card.words == 1:
            (round_badly if engine.careful else flip)(engine)

    result = Card(always=too_short, lengths=3).run("prp", 1279)
    assert (result.is_prime, result.errors, result.plan) == (True, {"gerbicz": 1, "round_off": 1}, "length 2")


@both_tests
@pytest.mark.parametrize("event", [spoil, round_badly])
@pytest.mark.parametrize("lengths", [1, 50])
def test_a_card_that_always_fails_is_given_up_after_six_tries(test, event, lengths):
    card = Card(always=event, lengths=lengths)
    with pytest.raises(CheckFailed, match=r"6 errors in a row.*cooling"):
        card.run(test, 521)
    assert sum("Going back to iteration 0" in line for line in card.log.lines) == 5


@both_tests
def test_a_card_that_makes_progress_between_its_errors_is_never_given_up(test):
    period = 5000 if test == "prp" else 3000
    result = Card(steps=dict.fromkeys(range(500, 8 * period, period), spoil)).run(test, 9689)
    assert result.is_prime
    assert sum(result.errors.values()) > 6


@both_tests
def test_neither_a_rollback_nor_a_resume_distorts_the_speed(test, monkeypatch, tmp_path):
    Card().run(test, P, 1500, tmp_path)
    card = Card(steps={4000 if test == "prp" else 2500: spoil})
    monkeypatch.setattr(monitor, "time", type("Clock", (), {"perf_counter": lambda: 1 + card.step_count * 1e-6}))
    result = card.run(test, P, folder=tmp_path)
    assert result.errors == {CHECK[test]: 1}
    most = 2.01 if test == "prp" else 1.01  # a check here costs up to as many squarings as it covers
    assert 0.99 < result.us_per_iteration < most
    assert all(report.seconds_each < most * 1e-6 for report in card.log.reports if report.errors)
    assert any(later.done < earlier.done for earlier, later in itertools.pairwise(card.log.reports))


def test_pieces_stay_brief_although_the_first_launches_return_at_once(monkeypatch):
    now, queued, sizes = [0.0], [], []
    monkeypatch.setattr(monitor, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))
    for count in monitor.IterationPace(first_guess=0.02).pieces(500):
        sizes.append(count)
        queued.append(count)
        now[0] += 0.02 * queued.pop(0) if len(queued) > 2 else 0
    assert (sum(sizes), max(sizes)) == (500, 10)
