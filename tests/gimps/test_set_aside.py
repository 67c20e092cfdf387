"""Lines that leave the queue without a result, and tasks that are stopped for them or for a Cert."""

import time

import pytest

import gimps_files as files
from gimps_files import AID, OTHER_AID, lines, patiently, put, results
from known_answers import FINAL
from scops.gimps.files import set_aside, worktodo
from scops.gimps.scheduler import dispatcher
from volunteer import Killed, linger

ECM, TEST = f"ECM2={AID},1,2,1277,-1,50000", f"PRP={AID},1,2,4099,-1"


def aside(folder):
    return [entry.line for entry in set_aside.read(folder)]


def done(folder):
    return [(result["worktype"], result["exponent"]) for result in results(folder)]


def test_an_assignment_that_cannot_run_is_moved_aside_with_its_reason_but_a_typed_line_stays(volunteer):
    base_5 = f"PRP={OTHER_AID},1,2,521,-1,70,0,5,1 # mine"
    path = put(volunteer.folder, "worktodo.txt", [ECM, "Test=1001", base_5, "Test=127"])
    assert "moved 'ECM2=" in volunteer.work().err
    first, second = set_aside.read(volunteer.folder)
    assert (first.line, first.aid, first.reason, first.is_withdrawn) == (ECM, AID, "scops does no ECM", False)
    assert (second.line, second.aid, "base 5" in second.reason) == (base_5, OTHER_AID, True)
    assert (lines(path), done(volunteer.folder)) == (["Test=1001"], [("LL", 127)])
    assert AID not in (volunteer.folder / "scops.log").read_text("utf-8")
    set_aside.forget(volunteer.folder, first)
    assert aside(volunteer.folder) == [base_5]


def test_no_more_are_moved_aside_than_a_volunteer_can_be_asked_to_give_back(volunteer):
    queue = [f"ECM2={number + 1:032X},1,2,1277,-1,50000" for number in range(17)]
    path = put(volunteer.folder, "worktodo.txt", queue)
    for _ in range(2):
        assert len(volunteer.work("--json").json["skipped"]) == 2
    assert (aside(volunteer.folder), lines(path)) == (queue[:15], queue[15:])


def test_a_factor_cancels_the_tests_of_its_number_in_every_file_and_nothing_else(volunteer):
    cancelled = [TEST, "Pfactor=1,2,4099,-1,10,1", "Test=4099"]
    put(volunteer.folder, "worktodo.txt", ["Factor=4099,16,17", *cancelled[:2], 'PRP=1,2,4099,-1,"73783"', "Test=127"])
    put(volunteer.folder, "worktodo-1.txt", ["Test=521", "Test=607", cancelled[2]])
    volunteer.work()
    assert done(volunteer.folder) == [("TF", 4099), ("PRP-3", 4099), ("LL", 127)]
    assert [result["exponent"] for result in results(volunteer.folder, "results-1.txt")] == [521, 607]
    assert aside(volunteer.folder) == cancelled
    assert {entry.reason for entry in set_aside.read(volunteer.folder)} == {"M4099 has the factor 73783"}
    put(volunteer.folder, "worktodo.txt", lines(volunteer.folder / set_aside.NAME)[:1])
    volunteer.work()
    assert results(volunteer.folder)[-1]["aid"] == AID


def test_a_kill_between_the_two_files_neither_loses_nor_doubles_a_cancelled_line(volunteer, monkeypatch):
    path, real = put(volunteer.folder, "worktodo.txt", ["Factor=4099,16,17", TEST]), worktodo.WorkFile.edit

    def edit(file, changes):
        if any(line.text == TEST for line in changes):
            raise Killed
        real(file, changes)

    with monkeypatch.context() as patch:
        patch.setattr(worktodo.WorkFile, "edit", edit)
        with pytest.raises(Killed):
            volunteer.work()
    assert (lines(path), aside(volunteer.folder)) == ([TEST], [TEST])
    volunteer.work()
    assert (lines(path), aside(volunteer.folder), done(volunteer.folder)) == ([], [TEST], [("TF", 4099)])


@pytest.mark.parametrize("by", ["an editor", "the server"])
def test_a_test_whose_line_has_gone_stops_and_its_files_are_named_and_resume(by, volunteer, monkeypatch):
    def withdraw(monitor):
        if by == "an editor":
            put(folder, "worktodo.txt", ["Test=127"])
        else:
            set_aside.withdraw(folder, AID.lower(), "not\nneeded")
        linger(monitor)

    monkeypatch.setattr(dispatcher, "_GONE_SECONDS", 0)
    put(folder := volunteer.folder, "worktodo.txt", [TEST, "Test=127"])
    volunteer.at(2000, withdraw)
    naming = f"no line in the queue needs the files {folder / 'M4099-prp'}*"
    assert volunteer.work("--proof", 4).err.count(naming) == 1
    assert done(folder) == [("LL", 127)]
    assert [entry.is_withdrawn for entry in set_aside.read(folder)] == [True] * (by == "the server")
    assert not list(folder.glob("*.withdrawn"))
    assert naming in volunteer.work().err
    put(folder, "worktodo.txt", [TEST])
    assert "resuming from iteration 2,000" in volunteer.work("--proof", 4).err
    assert (results(folder)[1]["res64"], results(folder)[1]["proof"]["power"]) == (FINAL["prp", 4099], 4)


def test_a_line_that_gets_a_key_or_moves_to_another_file_is_not_taken_for_withdrawn(volunteer, monkeypatch):
    def move(monitor):
        put(volunteer.folder, "worktodo-1.txt", [TEST, "Nonsense"])
        linger(monitor, lambda: seen)  # or a look that began before the move could miss both files
        patiently(path.unlink)
        put(volunteer.folder, "worktodo-2.txt", ["Nonsense too"])
        linger(monitor, lambda: len(seen) > 1)
        time.sleep(0.1)

    monkeypatch.setattr(dispatcher, "_GONE_SECONDS", 0)
    path, seen = put(volunteer.folder, "worktodo.txt", ["PRP=4099"]), []
    volunteer.at(2000, move)
    for line in ("Nonsense", "Nonsense too"):
        volunteer.when_told(f"skipping {line!r}", lambda: seen.append(True))
    assert volunteer.work().err.count("starting ") == 1
    assert results(volunteer.folder, "results-1.txt")[0]["aid"] == AID


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_cert_interrupts_a_long_test_once_and_that_resumes_with_its_proof(is_sound, volunteer, monkeypatch):
    def add_cert(monitor):
        put(folder, "M1277.cert", files.packed(5 * is_sound, 1277))
        put(folder, "worktodo.add", ["Cert=1,2,1277,-1,100"])
        linger(monitor)

    monkeypatch.setattr(dispatcher, "_NEAR_END_SECONDS", 0)
    put(folder := volunteer.folder, "worktodo.txt", [TEST, "Test=127"])
    volunteer.at(2000, add_cert)
    err = volunteer.work("--proof", 4, status=0 if is_sound else 1).err
    assert (err.count("pausing for the Cert of M1277"), err.count("resuming from iteration 2,000")) == (1, 1)
    assert done(folder) == [("Cert", 1277)] * is_sound + [("PRP-3", 4099), ("LL", 127)]
    assert results(folder)[-2]["proof"]["md5"] == "352679ee98d1e5b5180407d5acc66371"
