"""`scops tf` and `scops.trial_factor`: ranges, stops, and checkpoints."""

import shutil
import time

import numpy as np
import pytest

import scops
from gimps_files import small_factors, snapshot
from known_answers import VECTORS
from scops.base.errors import DeviceError
from scops.base.locks import exclusive
from scops.base.progress import Progress
from scops.base.store import Format, Record
from scops.cli.progress import describe
from scops.mersenne.tf import checkpoints
from scops.mersenne.tf.audit import Unreliable
from scops.mersenne.tf.finder import Finder
from volunteer import interrupt

P = 60012163
FIRST, SECOND, THIRD = small_factors(P, 1, 42)  # of 35, 39 and 39 bits, in the classes 188, 2588 and 2772
CHECKPOINT = f"M{P}-tf.ckpt"


def tf(volunteer, bits, *words, status=0):
    shown = volunteer.run("tf", P, "--bits", bits, "--json", *words, status=status)
    shown.factors = [int(factor) for factor in shown.json.get("factors", [])]
    return shown


def stop_after_the_second_factor(volunteer):
    volunteer.after_class(2588, interrupt)
    assert "the same command resumes" in tf(volunteer, "34:40", status=130).err


@pytest.mark.parametrize(
    ("exponent", "factors"),
    [(2, []), (3, []), (7, []), (11, [23, 89]), (29, [233, 1103, 2089]), (113, [3391, 23279, 65993, 1868569])],
)
def test_a_range_with_many_hits_gives_each_proper_prime_factor_once(exponent, factors, volunteer, capsys):
    result = scops.trial_factor(exponent, 1, 40)
    assert (result.factors, result.complete) == (factors, True)
    assert (capsys.readouterr(), snapshot(volunteer.folder)) == (("", ""), {})


def test_the_command_gives_factors_as_text_and_leaves_no_file(volunteer):
    shown = tf(volunteer, "30:40")
    assert shown.json["factors"] == [str(FIRST), str(SECOND), str(THIRD)]
    assert shown.json["ghz_days"] == pytest.approx(sum(0.011160 * 2 ** (b - 48) * 1680 / P for b in range(31, 41)))
    assert shown.json["ghz_days_per_day"] == pytest.approx(86400 * shown.json["ghz_days"] / shown.json["seconds"])
    assert snapshot(volunteer.folder) == {}
    assert volunteer.run("tf", f"M{P}", "--bits", "35-38").out.startswith(f"M{P} has no factor in 2^35 to 2^38 (")


def test_an_exponent_near_the_limit_may_come_from_numpy():
    assert scops.trial_factor(np.uint32(3321932423), np.uint8(41), np.uint8(42)).factors == [4092620745137]


def test_the_time_to_get_ready_is_no_part_of_the_speed(monkeypatch):
    real = Finder.search

    def search(finder, *arguments):
        time.sleep(0.5)
        finder.ready_seconds += 0.5
        return real(finder, *arguments)

    monkeypatch.setattr(Finder, "search", search)
    assert scops.trial_factor(P, 34, 35, only_class=188).seconds < 0.4


def test_progress_counts_the_part_of_a_class_that_is_done():
    line = describe(Progress(479, 960, 60.0, 0, "2^76 to 2^77", 0.52, 22000))
    assert line == "2^76 to 2^77  49.95%  479/960 classes  22,000.0 GHz-days a day  8 h 0 min left  0 errors"


@pytest.mark.parametrize(("stop", "factors"), [("level", [SECOND, THIRD]), ("class", [SECOND])])
def test_a_factor_can_end_the_search_with_its_level_or_its_class(stop, factors, volunteer):
    shown = tf(volunteer, "35:42", "--stop-after-factor", stop)
    assert (shown.factors, shown.json["high"], shown.json["complete"]) == (factors, 39, False)


def test_the_primes_of_a_composite_hit_are_reported_and_end_no_search(monkeypatch):
    def search(finder, level, classes, on_advance):
        return ((number, [233, 1103] if level.bits == 18 else []) for number in classes)

    monkeypatch.setattr(Finder, "search", search)
    result = scops.trial_factor(29, 17, 20, stop_after_factor="class")
    assert (result.factors, result.complete) == ([233, 1103], True)


def test_one_class_is_searched_alone_and_touches_no_file(volunteer):
    stop_after_the_second_factor(volunteer)
    before, asked = snapshot(volunteer.folder), volunteer.watch_classes()
    assert tf(volunteer, "38:39", "--class", 2588, "--save-every", 0).factors == [SECOND]
    assert (asked, snapshot(volunteer.folder)) == ([(39, 2588)], before)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (f"{P} --bits 70:60", "70:60 is reversed"),
        (f"{P} --bits 70:70", "70:70 is empty"),
        (f"{P} --bits 70:96", "up to 2^95"),
        (f"{P} --bits -1:5", "below 0"),
        (f"{P} --bits 70", "takes two bit levels as LO:HI"),
        (f"{P}", "give the bit range"),
        (f"{P} --bits 70:71 --class 4620", "there is no class 4620"),
        (f"{P} --bits 70:71 --class -1", "there is no class -1"),
        (f"{P} --bits 70:71 --class 2", "class 2 cannot hold a factor"),
        (f"{P} --bits 70:71 --stop-after-factor yes", "takes never, level or class"),
        ("4294967311 --bits 70:71", "too large"),
        ("1001 --bits 70:71", "2^7 - 1 divides"),
        ("1 --bits 70:71", "must be a prime"),
    ],
)
def test_a_request_that_cannot_be_met_gets_one_line(words, reason, volunteer):
    (line,) = volunteer.run("tf", *words.split(), status=2).err.splitlines()
    assert reason in line
    assert snapshot(volunteer.folder) == {}


@pytest.mark.parametrize("low", [1.5, "1", True, None])
def test_the_library_refuses_what_is_no_whole_number(low):
    with pytest.raises(scops.Error, match="low must be a whole number"):
        scops.trial_factor(11, low, 10)


def test_a_stopped_search_resumes_with_its_factors_and_repeats_no_class(volunteer):
    stop_after_the_second_factor(volunteer)
    asked = volunteer.watch_classes()
    assert tf(volunteer, "34:40").factors == [FIRST, SECOND, THIRD]
    assert min(asked) > (39, 2588)
    assert list(snapshot(volunteer.folder)) == [f"M{P}-tf-34-40.result"]


def test_another_range_takes_what_it_can_use_of_a_checkpoint_and_leaves_the_rest(volunteer):
    stop_after_the_second_factor(volunteer)
    asked = volunteer.watch_classes()
    assert (tf(volunteer, "33:36").factors, {bits for bits, _ in asked}) == ([FIRST], {34})
    asked.clear()
    assert tf(volunteer, "36:39").factors == [SECOND, THIRD]
    assert min(asked) > (39, 2588)


def test_the_checkpoint_of_the_first_release_with_trial_factoring_resumes(volunteer):
    shutil.copy(VECTORS / CHECKPOINT, volunteer.folder)
    asked = volunteer.watch_classes()
    assert scops.trial_factor(P, 34, 40, dir=volunteer.folder).factors == [FIRST, SECOND, THIRD]
    assert min(asked) > (39, 2588)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"factors": [str(SECOND + 2 * P)]}, "which is no factor"),
        ({"factors": ["1"]}, "which is no factor"),
        ({"left": [2]}, "out of range"),
        ({"bits": 96}, "out of range"),
        (None, "checksum does not match"),
    ],
)
def test_a_wrong_checkpoint_is_set_aside_and_nothing_in_it_is_reported(change, reason, volunteer):
    path, level = volunteer.folder / CHECKPOINT, {"bits": 39, "left": [], "factors": [], "kernel": "", "api": ""}
    checkpoints.CHECKPOINT.write(path, Record({"exponent": P, "levels": [level | (change or {})]}))
    if not change:
        path.write_bytes(path.read_bytes().replace(b"39", b"38"))
    shown = tf(volunteer, "37:39")
    assert (shown.factors, list(snapshot(volunteer.folder))) == ([SECOND, THIRD], [f"{CHECKPOINT}.bad"])
    assert reason in shown.err


def test_a_checkpoint_of_a_later_release_is_left_alone(volunteer):
    Format("tf-checkpoint", 2).write(volunteer.folder / CHECKPOINT, Record({}))
    assert "upgrade scops" in tf(volunteer, "38:39", status=1).err
    assert list(snapshot(volunteer.folder)) == [CHECKPOINT]


@pytest.mark.parametrize(
    ("error", "device", "is_full", "goes_on_after"),
    [
        (DeviceError, "the same", False, 4000),
        (Unreliable, "another", False, 2588),
        (Unreliable, "the same", False, 2289),  # the level begins with k = 2290
        (Unreliable, "another", True, 2289),
    ],
)
def test_a_failure_keeps_the_finished_classes_unless_it_casts_doubt_on_their_device(
    error, device, is_full, goes_on_after, volunteer, monkeypatch
):
    def fail(runner):
        runner.save_if_possible()
        frees.extend([volunteer.fill_the_disk_for(".*.ckpt.*")] if is_full else [])
        raise error("no good")

    def search(finder, *arguments):
        finder.device_id = names[-1]
        return real(finder, *arguments)

    real, names, frees = Finder.search, ["the same"], []
    monkeypatch.setattr(Finder, "search", search)
    stop_after_the_second_factor(volunteer)
    names.append(device)
    volunteer.after_class(4000, fail)
    assert "no good" in tf(volunteer, "38:39", status=1).err
    for free in frees:
        free()
    for ban in volunteer.folder.glob("tf-ban-*"):
        ban.unlink()
    asked = volunteer.watch_classes()
    assert tf(volunteer, "38:39").factors == [SECOND, THIRD]
    assert goes_on_after < min(asked)[1] < goes_on_after + 50


def test_a_full_disk_costs_no_result_and_a_stop_does_not_claim_to_have_saved(volunteer):
    volunteer.fill_the_disk_for(".*.ckpt.*")
    shown = tf(volunteer, "38:39", "--save-every", 0)
    assert (shown.factors, "No space left on device" in shown.err) == ([SECOND, THIRD], True)
    volunteer.after_class(2588, interrupt)
    assert "stopped without saving" in tf(volunteer, "38:39", status=1).err


def test_two_searches_never_share_a_checkpoint(volunteer):
    with exclusive(volunteer.folder / f"M{P}-tf.lock", ""):
        assert "another scops is trial factoring" in tf(volunteer, "38:39", status=2).err
