"""Stops, checkpoints and faults."""

import contextlib
import math
import shutil
from dataclasses import replace

import gmpy2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import faulty_factoring as events
from faulty_factoring import Card, ask_to_stop, stage_1_residue
from known_answers import VECTORS
from scops import pm1
from scops.base.errors import CheckFailed, InputError, OutOfMemory, StorageError
from scops.base.progress import Reporter
from scops.base.stop import Stopped
from scops.base.store import Record
from scops.mersenne.engine.gerbicz import PRODUCT
from scops.mersenne.pm1 import search
from scops.mersenne.pm1.checkpoints import CHECKPOINT, RESULT, Pm1Checkpoints
from scops.mersenne.pm1.search import Pm1Task

# The factor's k is 23 * 709. Stage 1 finds two others.
TASK, FACTOR = Pm1Task(6373, 100, 3000, known_factors=(38239, 140207)), 207849023
NAME = "M6373-pm1-100.ckpt"


def saved(task, folder):
    return Pm1Checkpoints(folder, task, Reporter()).load()


def stop_at(operation, number, task, folder, **keywords):
    with pytest.raises(Stopped, match="the same command resumes"):
        Card({(operation, number): ask_to_stop}, **keywords).run(task, folder)
    return saved(task, folder)


def rewrite(path, blobs=(), **fields):
    record = CHECKPOINT.read(path)
    CHECKPOINT.write(path, Record({**record.fields, **fields}, {**record.blobs, **dict(blobs)}))


def test_stage_1_resumes_on_a_device_with_longer_blocks(tmp_path):
    task = Pm1Task(1277, 3000, 3000)
    before = stop_at("power", 5, task, tmp_path, seconds_each=1.0)
    card = Card()
    card.run(task, tmp_path, search.run_stages)
    assert before.bits_left % 64
    assert card.log.reports[0].done > card.log.reports[0].total - before.bits_left
    assert saved(task, tmp_path).residue == stage_1_residue(1277, 3000)


@given(
    b1=st.integers(3, 14) | st.integers(3, 300),
    runs=st.lists(st.tuples(*(st.integers(1, most) for most in (60, 300, 3000)), st.just(0) | st.integers(0, 2000))),
)
@settings(max_examples=40)
def test_each_checkpoint_has_every_prime_that_it_claims_whatever_the_memory_and_bounds(tmp_path_factory, b1, runs):
    folder, modulus, x = tmp_path_factory.mktemp("search"), gmpy2.mpz(2**127 - 1), stage_1_residue(127, b1)
    roots, terms = {pow(x, n * n, modulus): n for n in range(7000)}, []
    for babies, products, length, start in runs[:4]:
        card = Card({("difference", products): ask_to_stop}, most_slots=3 + babies)
        task = Pm1Task(127, b1, max(b1, start) + length, start)
        with contextlib.suppress(Stopped):
            card.run(task, folder, search.run_stages)
        terms += card.differences
        state = saved(task, folder)
        reached = {abs(roots[giant] + sign * roots[baby]) for giant, baby in terms for sign in (1, -1)}
        assert set(filter(gmpy2.is_prime, range(state.b2_start + 1, state.covered + 1))) <= reached
        assert state.product == math.prod((giant - baby for giant, baby in terms), start=x - 1) % modulus
        assert card.stop.status or state.b2_start <= max(b1, start) < task.b2 <= state.covered


def test_stage_2_does_not_repeat_what_a_checkpoint_covers(tmp_path):
    whole, card = Card(), Card()
    whole.run(TASK)
    assert 709 < stop_at("difference", 170, TASK, tmp_path).covered < TASK.b2
    assert card.run(TASK, tmp_path).factors == [FACTOR]
    assert card.calls["difference"] < whole.calls["difference"]
    assert [path.name for path in tmp_path.iterdir()] == ["M6373-pm1-100.result"]
    assert RESULT.read(tmp_path / "M6373-pm1-100.result").fields["factors"] == [str(FACTOR)]


def test_a_stop_between_the_last_checkpoint_and_the_gcd_loses_no_factor(tmp_path, monkeypatch):
    card, task = Card(most_slots=200), Pm1Task(250013, 1000, 50000)
    monkeypatch.setattr("scops.mersenne.numbers.background._INLINE_BITS", 0)
    monkeypatch.setattr("scops.base.worker._PROGRAM", "import time; time.sleep(600)")
    monkeypatch.setattr(card.log, "notice", lambda line: "takes the GCD" in line and card.stop.request())
    with pytest.raises(Stopped, match="stopped before the GCD"):
        card.run(task, tmp_path)
    monkeypatch.undo()
    monkeypatch.setattr("scops.mersenne.engine.select.Chooser.choose", None)
    result = pm1(250013, 1000, 50000, dir=tmp_path)
    assert (result.factors, result.b1, result.b2) == ([30586418411057], 1000, 50000)


def test_a_kept_checkpoint_goes_on_to_a_larger_b2(tmp_path):
    assert Card(most_slots=4).run(replace(TASK, b2=500), tmp_path, keep=True).factors == []
    card = Card()
    result = card.run(TASK, tmp_path)
    assert (result.factors, result.b2_start, result.b2, card.calls["power"]) == ([FACTOR], 100, 3000, 0)
    assert "stage 2 from 500 to 3,000" in card.log


def test_the_only_checkpoint_is_kept_though_it_has_the_older_name(tmp_path):
    Card().run(TASK, tmp_path, search.run_stages)
    (tmp_path / NAME).replace(tmp_path / "M6373-pm1-100-older.ckpt")  # as a failed save leaves it
    Card().run(TASK, tmp_path, keep=True)
    assert saved(TASK, tmp_path).covered == TASK.b2


def test_primes_that_a_checkpoint_skipped_are_not_taken_as_covered(tmp_path):
    assert Card(most_slots=4).run(replace(TASK, b2_start=2000), tmp_path, keep=True).factors == []
    result = Card().run(TASK, tmp_path)
    assert (result.factors, result.b2_start) == ([FACTOR], 100)


@pytest.mark.parametrize("stage", [1, 2])
def test_a_frozen_checkpoint_still_opens(stage, tmp_path):
    shutil.copy(VECTORS / f"M6373-pm1-100-stage-{stage}.ckpt", tmp_path / NAME)
    state, card = saved(TASK, tmp_path), Card()
    assert (state.bits_left > 0, state.covered > 709) == (stage == 1, stage == 2)
    assert card.run(TASK, tmp_path).factors == [FACTOR]
    assert f"resuming in stage {stage}" in card.log


@pytest.mark.parametrize(
    "change",
    [
        {"factors": ["207849025"]},
        {"factors": [str(2**6373 - 1)]},
        {"blobs": {"product": bytes(797)}},
        {"blobs": {"residue": b"\xff" * 796 + b"\x1f"}},
        {"blobs": {"residue": b"short"}},
        {"covered": "far"},
        {"b1": 101},
    ],
    ids=["no factor", "the number itself", "zero", "2^p - 1", "short", "no number", "another B1"],
)
def test_a_checkpoint_with_a_good_checksum_is_not_taken_on_trust(change, tmp_path):
    Card().run(TASK, tmp_path, search.run_stages)
    rewrite(tmp_path / NAME, **change)
    with pytest.raises(StorageError, match="no checkpoint from the end"):
        search.conclude(TASK, tmp_path)
    card = Card()
    assert card.run(TASK, tmp_path).factors == [FACTOR]
    assert f"It is kept as {NAME}.bad" in card.log
    assert card.calls["power"] == 0  # the older checkpoint served


def test_a_composite_factor_in_a_checkpoint_is_split(tmp_path):
    task = replace(TASK, known_factors=())
    Card().run(task, tmp_path, search.run_stages)
    rewrite(tmp_path / NAME, factors=[str(38239 * 140207)])
    assert search.conclude(task, tmp_path).factors == [38239, 140207]


def test_a_full_disk_does_not_lose_the_result(tmp_path, monkeypatch):
    def refuse(path, parts):
        raise StorageError("cannot write")

    monkeypatch.setattr("scops.base.store.write_atomically", refuse)
    card = Card()
    assert card.run(TASK, tmp_path).factors == [FACTOR]
    assert "warning: cannot write" in card.log


def test_a_failed_save_keeps_the_checkpoint_before_it(tmp_path, monkeypatch):
    covered = stop_at("difference", 170, TASK, tmp_path).covered
    monkeypatch.setattr("scops.base.store.os.fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space")))
    with pytest.raises(StorageError, match="No space"):
        Card().run(TASK, tmp_path, search.run_stages, save_seconds=0)
    assert saved(TASK, tmp_path).covered == covered


def test_two_runs_of_one_search_cannot_share_a_folder(tmp_path):
    with Pm1Checkpoints(tmp_path, TASK, Reporter()).reserved(), pytest.raises(InputError, match="another scops"):
        Card().run(TASK, tmp_path)


@pytest.mark.parametrize(
    ("operation", "number", "event", "check"),
    [
        ("power", 1, events.flip, "gerbicz"),
        ("power", 7, events.flip, "gerbicz"),
        ("power", 7, events.zero, "gerbicz"),
        ("power", 7, events.round_badly, "round_off"),
        ("step", 5, events.flip, "stage_2"),
        ("step", 6, events.zero, "stage_2"),
        ("step", -2, events.flip, "stage_2"),
        ("step", -9, events.flip, "stage_2"),
        ("step", 2, events.lose_the_first_baby, "stage_2"),
        ("difference", 150, events.zero_product, "stage_2"),
        ("difference", 150, events.spoil_a_baby, "stage_2"),
        ("difference", 150, events.round_badly, "round_off"),
    ],
)
def test_a_fault_is_found_and_undone(operation, number, event, check):
    sound = Card()
    sound.run(TASK)
    card = Card({(operation, number % sound.calls[operation]): event})
    result = card.run(TASK)
    assert (result.factors, result.errors) == ([FACTOR], {check: 1})
    assert "Going back to the last check" in card.log


def test_an_error_in_joining_two_stretches_is_found_and_undone():
    def flip_the_first_join(engine, register):
        if register == PRODUCT and engine.card.differences and not engine.card.calls["flip"]:
            engine.card.calls["flip"] += 1
            events.flip(engine, register)

    result = Card({("stored", None): flip_the_first_join}).run(TASK)
    assert (result.factors, result.errors) == ([FACTOR], {"stage_2": 1})


def test_round_off_that_repeats_moves_to_a_longer_transform():
    def on_the_short_one(engine, register):
        if engine.card.words == 1:
            events.round_badly(engine, register)

    result = Card({("difference", None): on_the_short_one}, lengths=2).run(TASK)
    assert (result.factors, result.plan, result.errors) == ([FACTOR], "length 2", {"round_off": 2})


@pytest.mark.parametrize("operation", ["power", "difference"])
def test_a_card_that_keeps_zeroing_its_data_gives_no_result(operation):
    with pytest.raises(CheckFailed, match="6 errors in a row"):
        Card({(operation, None): events.zero}).run(TASK)


def test_giving_up_on_a_card_keeps_the_checked_work_and_says_so(tmp_path):
    with pytest.raises(CheckFailed, match="The checkpoints are intact"):
        Card({("difference", None): events.zero}).run(TASK, tmp_path)
    assert saved(TASK, tmp_path).residue == stage_1_residue(6373, 100)


def test_stage_2_shrinks_to_the_memory_that_is_there(tmp_path):
    assert Card(room=7).run(TASK).factors == [FACTOR]
    with pytest.raises(OutOfMemory, match="stage 2 needs"):
        Card(room=3).run(TASK, tmp_path)
    assert saved(TASK, tmp_path).residue == stage_1_residue(6373, 100)
