"""Saving, stopping and resuming, on a stand-in card."""

import errno
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path

import gmpy2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scops
from faulty_card import Card, ask_to_stop, round_badly, spoil
from known_answers import FINAL, VECTORS, res64, residue
from scops.base.errors import CheckFailed, DeviceError, InputError, StorageError
from scops.base.stop import Stopped
from scops.base.store import Format, Record
from scops.mersenne.primality.checkpoints import CHECKPOINT, RESULT

P = 4099
both_tests = pytest.mark.parametrize("test", ["prp", "ll"])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def newest(folder):
    return max(folder.glob("*.ckpt"))


def iteration_of(path):
    return int(path.stem.split("-")[2])


def stop_after(steps, test, folder):
    with pytest.raises(Stopped, match="the same command resumes"):
        Card(steps={steps: ask_to_stop}).run(test, P, folder=folder)
    return newest(folder)


def rewrite(path, fields=(), **blobs):
    """With a good checksum."""
    record = CHECKPOINT.read(path)
    CHECKPOINT.write(path, Record({**record.fields, **dict(fields)}, {**record.blobs, **blobs}))


def spoil_residue(path):
    rewrite(path, residue=(6).to_bytes((P + 7) // 8, "little"))


def finish(test, folder):
    card = Card()
    assert card.run(test, P, folder=folder).res64 == FINAL[test, P]
    return card


def fill_the_disk(monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", refuse)


@both_tests
def test_a_resumed_test_continues_instead_of_starting_again(test, tmp_path):
    saved = iteration_of(stop_after(3500, test, tmp_path))
    card, fresh = finish(test, tmp_path), finish(test, None)
    assert f"resuming from iteration {saved:,}" in card.log
    assert min(report.done for report in card.log.reports) >= saved >= 3000
    assert card.step_count <= fresh.step_count - 2000


@settings(max_examples=30)
@given(
    test=st.sampled_from(["prp", "ll"]),
    runs=st.lists(st.tuples(st.integers(1, 2300), st.integers(1, 3500), st.integers(1, 3500)), min_size=1, max_size=4),
    save_seconds=st.sampled_from([0, 600]),
)
def test_any_series_of_limits_faults_and_stops_in_one_folder_gives_right_residues(test, runs, save_seconds):
    with tempfile.TemporaryDirectory() as folder:
        for iters, fault, stop in runs:
            card = Card(steps={fault: spoil, stop: ask_to_stop})
            try:
                result = card.run(test, 2381, iters, folder, save_seconds)
            except Stopped:
                continue
            assert result.res64 == res64(test, 2381, iters)
        assert Card().run(test, 2381, 2350, folder).res64 == res64(test, 2381, 2350)


@both_tests
def test_a_stop_during_any_transfer_is_resumed_from_where_it_says(test, tmp_path):
    clean = Card()
    clean.run(test, 1279)
    for call in range(1, clean.call_count + 1):
        folder, card = tmp_path / str(call), Card()
        try:
            Card(calls={call: ask_to_stop}).run(test, 1279, folder=folder, save_seconds=600)
        except Stopped as stopped:
            said = str(stopped)
        else:
            continue  # too late to stop
        assert card.run(test, 1279, folder=folder).is_prime
        assert f"resuming from iteration {said.split()[3].rstrip(',')} in" in card.log


@pytest.mark.parametrize(("test", "steps"), [("prp", 2500), ("ll", 2000)])
def test_a_stop_during_the_last_check_leaves_only_that_check_to_do(test, steps, tmp_path):
    with pytest.raises(Stopped, match="iteration 2,000"):
        Card(steps={steps: ask_to_stop}).run(test, P, 2000, tmp_path, save_seconds=600)
    card = Card()
    assert card.run(test, P, 2000, tmp_path).res64 == res64(test, P, 2000)
    assert card.step_count == (1000 if test == "prp" else 0)


@both_tests
def test_a_stop_during_start_up_does_no_work_and_changes_no_checkpoint(test, tmp_path):
    stop_after(1500, test, tmp_path)
    before, card = contents(tmp_path), Card()
    card.stop.request()
    with pytest.raises(Stopped):
        card.run(test, P, folder=tmp_path)
    assert (card.step_count, contents(tmp_path)) == (0, before)


def test_a_stop_that_breaks_the_start_up_is_reported_as_a_stop(tmp_path):
    def interrupted(longer_than):
        card.stop.request()
        raise InputError("there is no usable device")

    card = Card()
    card.choose = interrupted
    with pytest.raises(Stopped, match="nothing saved"):
        card.run("prp", P, folder=tmp_path)


@both_tests
@pytest.mark.parametrize("error", [DeviceError("the card is gone"), KeyboardInterrupt()])
def test_checked_work_is_saved_when_the_run_ends_in_an_exception(test, error, tmp_path):
    def fail(engine):
        raise error

    with pytest.raises(type(error)):
        Card(steps={3500: fail}).run(test, P, folder=tmp_path, save_seconds=600)
    assert "resuming from iteration 2,000" in finish(test, tmp_path).log


@both_tests
def test_a_state_with_bad_round_off_is_never_saved_by_a_stop(test, tmp_path):
    with pytest.raises(Stopped, match="nothing saved"):
        Card(steps={10: round_badly, 20: ask_to_stop}).run(test, P, folder=tmp_path)
    assert contents(tmp_path) == {}


@both_tests
def test_what_was_saved_in_a_stretch_that_failed_is_removed(test, tmp_path):
    card = Card(steps={500: spoil})
    card.log.notice = lambda line: "Going back" in line and left.append(list(tmp_path.glob("*.ckpt")))
    left = []
    card.run(test, P, folder=tmp_path)
    assert left == [[]]


@both_tests
def test_the_error_count_outlasts_a_stop(test, tmp_path):
    with pytest.raises(Stopped):
        Card(steps={500: spoil, 4500: ask_to_stop}).run(test, P, folder=tmp_path)
    assert sum(Card().run(test, P, folder=tmp_path).errors.values()) == 1


def test_ll_keeps_its_shift_through_a_resume(tmp_path):
    first = Card().run("ll", P, 100, tmp_path)
    assert Card().run("ll", P, 110, tmp_path).shift_count == first.shift_count * 2**10 % P


@both_tests
def test_old_checkpoints_are_removed_but_two_checked_ones_stay(test, tmp_path):
    Card().run(test, 9689, 9000, tmp_path)
    names = sorted(contents(tmp_path))
    assert len(names) == 2
    assert names[-1] == f"M9689-{test}-0000009000.ckpt"
    assert "unchecked" not in names[0]


@both_tests
def test_iters_ignores_later_checkpoints_and_keeps_them(test, tmp_path):
    Card().run(test, P, 3000, tmp_path, save_seconds=600)
    stop_after(1, test, tmp_path)
    before = contents(tmp_path)
    for iters in (2500, 100, 2600):
        assert Card(steps={1: spoil}).run(test, P, iters, tmp_path).res64 == res64(test, P, iters)
    assert before.items() <= contents(tmp_path).items()


@both_tests
def test_repeating_a_benchmark_repeats_its_work(test, tmp_path):
    first, second = Card(), Card()
    for card in (first, second):
        card.run(test, P, 2500, tmp_path, save_seconds=600)
    assert first.step_count == second.step_count


@both_tests
def test_a_complete_test_leaves_its_result_and_a_second_one_is_told_of_it(test, tmp_path):
    finish(test, tmp_path)
    (path,) = tmp_path.iterdir()
    assert (path.name, RESULT.read(path).fields["res64"]) == (f"M{P}-{test}.result", FINAL[test, P])
    assert f"an earlier run completed this test with res64 {FINAL[test, P]}" in finish(test, tmp_path).log


def test_other_tests_and_other_files_in_the_folder_are_left_alone(tmp_path):
    Card().run("ll", P, 100, tmp_path)
    Card().run("prp", 409, 100, tmp_path)
    (tmp_path / f"M{P}-prp-notes.txt").write_text("mine")
    before = contents(tmp_path)
    (tmp_path / f".M{P}-prp-0000001000.ckpt.0123abcd.partial").write_text("of a write that was killed")
    finish("prp", tmp_path)
    (tmp_path / f"M{P}-prp.result").unlink()
    assert contents(tmp_path) == before


DAMAGE = {
    "flipped": lambda path: path.write_bytes((data := path.read_bytes())[:-99] + bytes([data[-99] ^ 1]) + data[-98:]),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:300]),
    "empty": lambda path: path.write_bytes(b""),
    "misnamed": lambda path: rewrite(path, {"exponent": 4093}),
    "short": lambda path: rewrite(path, residue=b"\x05"),
    "incomplete": lambda path: rewrite(path, {"shift": None}),
    "foreign": lambda path: RESULT.write(path, Record({})),
}


@both_tests
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_named_and_kept_aside_and_the_previous_one_is_used(test, damage, tmp_path):
    for iters in (1500, 2500):
        Card().run(test, P, iters, tmp_path, save_seconds=600)
    DAMAGE[damage](path := newest(tmp_path))
    damaged = path.read_bytes()
    card = finish(test, tmp_path)
    assert str(path) in card.log
    assert "resuming from iteration 1,500" in card.log
    assert contents(tmp_path)[f"{path.name}.bad"] == damaged


def test_a_second_damaged_checkpoint_does_not_replace_the_first(tmp_path):
    for text in (b"first", b"second"):
        (tmp_path / f"M{P}-prp-0000001000.ckpt").write_bytes(text)
        Card().run("prp", P, 1500, tmp_path, save_seconds=600)
    assert sorted(path.read_bytes() for path in tmp_path.glob("*.bad*")) == [b"first", b"second"]


def test_a_checkpoint_from_a_later_release_stops_the_run_and_is_left_alone(tmp_path):
    Card().run("prp", P, 1500, tmp_path)
    Format("checkpoint", 2).write(tmp_path / f"M{P}-prp-0000003000.ckpt", Record({}))
    before = contents(tmp_path)
    with pytest.raises(StorageError, match=r"format 2.*upgrade scops"):
        Card().run("prp", P, folder=tmp_path)
    assert contents(tmp_path) == before


@both_tests
@pytest.mark.parametrize("iteration", [2000, 2500, 4000, 4050], ids=["boundary", "in a block", "last boundary", "tail"])
@pytest.mark.parametrize("checked", [True, False])
def test_a_wrong_residue_under_a_good_checksum_is_found_and_kept_aside(test, iteration, checked, tmp_path):
    for iters in (1500, iteration):
        Card().run(test, P, iters, tmp_path, save_seconds=600)
    spoil_residue(path := newest(tmp_path))
    if not checked:
        rewrite(path, {"checked": False})
        path = path.rename(path.with_stem(f"{path.stem}-unchecked"))
    wrong = path.read_bytes()
    assert f"{path}. Going back to iteration 1,500" in finish(test, tmp_path).log
    assert contents(tmp_path)[f"{path.name}.bad"] == wrong


def test_one_fault_while_a_checkpoint_is_checked_is_not_blamed_on_it(tmp_path):
    stop_after(3500, "prp", tmp_path)
    card = Card(steps={1: spoil})
    assert card.run("prp", P, folder=tmp_path).res64 == FINAL["prp", P]
    assert "Going back to iteration 3,000" in card.log
    assert not list(tmp_path.glob("*.bad"))


@both_tests
@pytest.mark.parametrize("event", [spoil, round_badly])
def test_a_broken_card_costs_no_saved_work(test, event, tmp_path):
    saved = stop_after(3500, test, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(CheckFailed, match="checkpoints are intact"):
        Card(always=event, lengths=3).run(test, P, folder=tmp_path)
    if test == "prp":  # LL's checkpoints are checked on the host, and may have been saved again as checked
        assert contents(tmp_path) == before
    assert f"resuming from iteration {iteration_of(saved):,}" in finish(test, tmp_path).log


def test_a_checkpoint_that_a_flaky_card_passed_over_outlasts_that_cards_own_saves(tmp_path):
    saved = stop_after(3500, "prp", tmp_path)
    before = saved.read_bytes()
    card = Card(steps={1: spoil, 1001: spoil, 3001: spoil, 3500: ask_to_stop})
    with pytest.raises(Stopped, match="iteration 3,000"):
        card.run("prp", P, folder=tmp_path)
    assert "Going back to iteration 2,000" in card.log
    assert saved.read_bytes() == before


@both_tests
def test_a_full_disk_costs_neither_the_run_nor_its_result_nor_a_checkpoint(test, tmp_path, monkeypatch):
    stop_after(1500, test, tmp_path)
    before = contents(tmp_path)
    fill_the_disk(monkeypatch)
    assert "No space left" in finish(test, tmp_path).log
    assert contents(tmp_path) == before


def test_a_stop_on_a_full_disk_does_not_claim_to_have_saved(tmp_path, monkeypatch):
    fill_the_disk(monkeypatch)
    with pytest.raises(StorageError, match=r"stopped without saving.*No space left"):
        Card(steps={1500: ask_to_stop}).run("prp", P, folder=tmp_path)


def test_a_second_run_of_the_same_test_in_a_folder_is_refused_and_another_test_is_not(tmp_path):
    def intrude(engine):
        with pytest.raises(InputError, match="another scops is running this test"):
            Card().run("prp", P, folder=tmp_path)
        assert Card().run("ll", P, 10, tmp_path).iterations == 10

    card = Card(steps={1500: intrude})
    assert card.run("prp", P, folder=tmp_path).res64 == FINAL["prp", P]
    assert not card.steps


@both_tests
def test_a_checkpoint_of_format_1_is_still_resumed(test, tmp_path):
    shutil.copy(VECTORS / f"M1277-{test}-0000001100.ckpt", tmp_path)
    card = Card()
    result = card.run(test, 1277, folder=tmp_path)
    assert "resuming from iteration 1,100" in card.log
    assert (result.res64, result.errors) == (FINAL[test, 1277], {"round_off": 1})


@both_tests
def test_a_checkpoint_is_laid_out_as_documented(test, tmp_path):
    shift = getattr(scops, test)(1277, iters=1100, dir=str(tmp_path)).shift_count
    content = Path(tmp_path, f"M1277-{test}-0000001100.ckpt").read_bytes()
    title, header, blobs = content[:-32].split(b"\n", 2)
    numbers = {"residue": residue(test, 1277, 1100)}
    if test == "prp":
        numbers["product"] = 3 * residue(test, 1277, 1000) % gmpy2.bit_mask(1277)
    assert (title, content[-32:]) == (b"scops checkpoint 1", hashlib.sha256(content[:-32]).digest())
    assert json.loads(header) == {
        "fields": {"test": test, "exponent": 1277, "iteration": 1100, "checked": True, "shift": shift, "errors": {}},
        "sizes": dict.fromkeys(numbers, 160),
    }
    assert blobs == b"".join(int(number).to_bytes(160, "little") for number in numbers.values())
