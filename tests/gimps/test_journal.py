"""Kills and full disks at the end of a task."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gimps_files as files
from gimps_files import AID, lines, put, results, snapshot
from known_answers import FINAL, VECTORS
from scops.base.store import Format, Record
from scops.mersenne.primality.checkpoints import CHECKPOINT
from volunteer import Killed, interrupt

QUEUE = ["ECM2=1,2,1277,-1,50000", f"PRP={AID},1,2,1277,-1", "Test=127", "Test=127", "Cert=1,2,521,-1,100"]


def states_between_changes(volunteer, monkeypatch):
    """What the folder held before each change to it, which is what a kill at that moment leaves."""
    states = []

    def recording(real):
        def change(*arguments, **keywords):
            try:
                state = snapshot(volunteer.folder)
            except FileNotFoundError:  # the other thread was at work
                return real(*arguments, **keywords)
            state.pop("scops.log", None)
            if state not in states[-1:]:
                states.append(state)
            return real(*arguments, **keywords)

        return change

    with monkeypatch.context() as patch:
        patch.setattr("scops.gimps.scheduler.session._LOOK_SECONDS", 60)
        for name in ("fsync", "replace", "unlink", "link", "rmdir"):
            patch.setattr(os, name, recording(getattr(os, name)))
        volunteer.work()
    return states


@pytest.mark.slow_in_wine
def test_a_kill_between_any_two_changes_to_the_folder_leaves_each_result_exactly_once(
    volunteer, monkeypatch, tmp_path_factory
):
    put(volunteer.folder, "worktodo-0.add", QUEUE)
    put(volunteer.folder, "M521.cert", files.packed(5, 521))
    states, proof = states_between_changes(volunteer, monkeypatch), files.proof(1277, 2)
    assert len(states) > 60
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for state in states:
        folder = tmp_path_factory.mktemp("killed")
        for name, content in state.items():
            put(folder, name, content)
        volunteer.work(folder)
        found = [result.get("res64") or result["sha3-hash"] for result in results(folder, "results-0.txt")]
        assert sorted(found) == sorted([FINAL["prp", 1277], *[FINAL["ll", 127]] * 2, files.cert_hash(521, 5, 100)])
        assert lines(folder / "worktodo-0.txt") == QUEUE[:1]
        left = snapshot(folder)
        assert set(left) == {"results-0.txt", "worktodo-0.txt", "scops.log", "proof-held/1277-2.proof"}, list(state)
        assert left["proof-held/1277-2.proof"] == proof


@pytest.mark.slow_in_wine
def test_a_kill_between_any_two_changes_leaves_each_result_of_factoring_exactly_once(
    volunteer, monkeypatch, tmp_path_factory
):
    monkeypatch.setattr("scops.gimps.scheduler.jobs._ENOUGH_SECONDS", 0)  # so that a line is shortened after each level
    put(volunteer.folder, "mfaktc.ini", [])
    put(volunteer.folder, "M29_7-12_4620.ckp", files.mfaktc(29, 7, 12, 10, [233]))
    tests = ["B1=20,B2=20;Test=127,10,0", "B1=20,B2=20;PRP=1,2,83,-1,5,1", "Pminus1=1,2,61,-1,20,100"]
    put(volunteer.folder, "worktodo.txt", ["Factor=29,7,12", "Factor=11,3,9", *tests])
    states = states_between_changes(volunteer, monkeypatch)
    assert len(states) > 60
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    expected = [("TF", 29, 8, ["233"]), ("TF", 11, 4, []), ("TF", 11, 5, ["23"])]
    expected += [("P-1", 127, 0, []), ("LL", 127, 0, []), ("P-1", 83, 0, ["167"]), ("P-1", 61, 0, [])]
    for state in states:
        folder = tmp_path_factory.mktemp("killed")
        for name, content in state.items():
            put(folder, name, content)
        volunteer.work(folder)
        found = [*results(folder), *results(folder, "results.json.txt")]
        found = [(r["worktype"], r["exponent"], r.get("bithi", 0), r.get("factors", [])) for r in found]
        assert (sorted(found), lines(folder / "worktodo.txt")) == (sorted(expected), []), list(state)
        assert [path.name for path in folder.glob("*M[0-9]*")] == ["M29_7-12_4620.ckp.orig"], list(state)


def kill_once_the_result_is_appended(volunteer, monkeypatch):
    def die(*arguments):
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr("scops.gimps.files.worktodo.WorkFile.edit", die)
        with pytest.raises(Killed):
            volunteer.work()


def test_a_result_is_not_repeated_if_its_line_got_an_id_and_it_was_sent_before_the_restart(volunteer, monkeypatch):
    path = put(volunteer.folder, "worktodo.txt", ["Test=127"])
    kill_once_the_result_is_appended(volunteer, monkeypatch)
    put(volunteer.folder, "worktodo.txt", [f"Test={AID},127"])
    (volunteer.folder / "results.txt").rename("results_sent.txt")
    volunteer.work()
    assert (lines(path), results(volunteer.folder), len(results(volunteer.folder, "results_sent.txt"))) == ([], [], 1)


def test_a_result_that_a_power_cut_tore_is_made_whole(volunteer, monkeypatch):
    put(volunteer.folder, "worktodo.txt", ["Test=127"])
    path = put(volunteer.folder, "results.txt", ["earlier"])
    kill_once_the_result_is_appended(volunteer, monkeypatch)
    whole = path.read_bytes()
    for length in (50, len(whole) - 1):
        path.write_bytes(whole[:length])
        kill_once_the_result_is_appended(volunteer, monkeypatch)
        assert lines(path) == whole.decode().splitlines()


def test_a_short_form_of_the_benchmark_of_real_kills(cpu, request):
    script = request.config.rootpath / "benchmarks" / "kills.py"
    done = subprocess.run(
        [sys.executable, script, "--kills", "4", "--faults", "30"], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "4 kills" in done.stdout


@pytest.mark.parametrize("pattern", [".*.proof.*", ".*.finishing.*", "results.txt"])
def test_a_full_disk_at_the_end_is_reported_and_costs_nothing(pattern, volunteer):
    queue = put(volunteer.folder, "worktodo.txt", ["PRP=4099"])
    earlier = put(volunteer.folder, "results.txt", ['{"earlier": 1}'])
    free = volunteer.fill_the_disk_for(pattern)
    assert "No space left on device" in volunteer.work("--proof", 4, status=1).err.splitlines()[-1]
    assert lines(queue) == ["PRP=4099"]
    assert len(results(volunteer.folder)) == 1
    assert earlier.read_bytes().endswith(b"}\n")
    free()
    err = volunteer.work("--proof", 4).err
    assert "M4099: PRP" not in err or "resuming from iteration 4,099" in err
    assert [result.get("res64") for result in results(volunteer.folder)] == [None, FINAL["prp", 4099]]
    assert Path("proof-held/4099-4.proof").read_bytes() == files.proof(4099, 4)


def test_a_disk_too_full_for_checkpoints_leaves_the_earlier_ones_and_the_result_comes(volunteer):
    volunteer.run("prp", 4099, "--iters", 1500)
    before, seen = snapshot(volunteer.folder), []
    put(volunteer.folder, "worktodo.txt", ["PRP=4099"])
    volunteer.fill_the_disk_for(".*.ckpt.*")
    volunteer.at(4099, lambda _: seen.append(before.items() <= snapshot(volunteer.folder).items()))
    assert "No space left on device. Any earlier checkpoints are intact" in volunteer.work("--save-every", 0).err
    assert (seen, results(volunteer.folder)[0]["res64"]) == ([True], FINAL["prp", 4099])


def test_much_work_that_only_memory_holds_waits_for_room(volunteer, monkeypatch):
    monkeypatch.setattr("scops.base.job._PRECIOUS_SECONDS", 0)
    put(volunteer.folder, "worktodo.txt", ["Test=1277"])
    volunteer.when_told(f"done (res64 {FINAL['ll', 1277]}), and waits", volunteer.fill_the_disk_for(".*.partial"))
    assert volunteer.work().err.count("starting ") == 1
    assert results(volunteer.folder)[0]["res64"] == FINAL["ll", 1277]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_result_that_the_system_refuses_is_written_by_the_next_run(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=127"])
    Path("results.txt").symlink_to("/dev/full")
    assert "No space left on device. M127 is prime" in volunteer.work(status=1).err
    Path("results.txt").unlink()
    assert "starting" not in volunteer.work().err
    assert len(results(volunteer.folder)) == 1


def test_a_stop_on_a_full_disk_does_not_claim_to_have_saved(volunteer):
    put(volunteer.folder, "worktodo.txt", ["PRP=4099"])
    volunteer.fill_the_disk_for(".*.ckpt.*")
    volunteer.at(2000, interrupt)
    assert "stopped without saving" in volunteer.work(status=1).err.splitlines()[-1]


def test_under_wait_a_result_is_written_once_there_is_room(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=127"])
    volunteer.when_told("No space left", volunteer.fill_the_disk_for("results.txt"))
    volunteer.when_told("waiting for more", lambda: signal.raise_signal(signal.SIGINT))
    volunteer.work("--wait", status=130)
    assert len(results(volunteer.folder)) == 1


@pytest.mark.parametrize(("test", "line"), [("prp", "PRP=4099"), ("ll", "Test=4099")])
def test_a_wrong_residue_under_a_good_checksum_gives_way_to_an_older_checkpoint(test, line, volunteer):
    for iters in (1500, 2500):
        volunteer.run(test, 4099, "--iters", iters, "--proof", 4 * (test == "prp"))
    path = volunteer.folder / f"M4099-{test}-0000002500.ckpt"
    record = CHECKPOINT.read(path)
    CHECKPOINT.write(path, Record(record.fields, {**record.blobs, "residue": files.packed(6, 4099)}))
    put(volunteer.folder, "worktodo.txt", [line])
    assert "Going back to iteration 1,500" in volunteer.work("--proof", 4).err
    (result,) = results(volunteer.folder)
    assert result["res64"] == FINAL[test, 4099]
    assert result["error-code"] != "00000000"
    assert test == "ll" or result["proof"]["md5"] == "352679ee98d1e5b5180407d5acc66371"


def test_a_damaged_record_of_a_result_is_set_aside_and_one_from_a_later_release_is_left_alone(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=127", "Test=521"])
    put(volunteer.folder, "M127-ll.finishing", b"scops finishing 2\n")
    Format("finishing", 3).write(later := volunteer.folder / "M521-ll.finishing", Record({}))
    assert "upgrade scops" in volunteer.work(status=1).err
    assert [result["exponent"] for result in results(volunteer.folder)] == [127]
    assert later.exists()


def test_a_record_of_a_result_that_lacks_its_fields_is_set_aside(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=127"])
    Format("finishing", 2).write(volunteer.folder / "M127-ll.finishing", Record({"claim": {"number": ""}}))
    assert "M127-ll.finishing is damaged" in volunteer.work().err
    assert [result["exponent"] for result in results(volunteer.folder)] == [127]
    assert (volunteer.folder / "M127-ll.finishing.bad").exists()


def test_a_known_factor_of_over_64_bits_passes_through_the_record_of_a_result(volunteer):
    put(volunteer.folder, "worktodo.txt", [f'PRP=1,2,137,-1,"{(factor := 32032215596496435569)}"'])
    volunteer.work()
    assert [result["known-factors"] for result in results(volunteer.folder)] == [[str(factor)]]
    assert lines(volunteer.folder / "worktodo.txt") == []


def test_a_level_that_a_kill_left_half_reported_among_others_is_there_once(volunteer, monkeypatch):
    queue = put(volunteer.folder, "worktodo.txt", ["Factor=127,8,12"])
    kill_once_the_result_is_appended(volunteer, monkeypatch)
    whole = Path("results.txt").read_bytes()
    Path("results.txt").write_bytes(whole[: len(whole) * 5 // 8])
    assert "starting" not in volunteer.work().err
    assert (Path("results.txt").read_bytes(), lines(queue)) == (whole, [])


def test_a_folder_that_the_first_release_left_amid_factoring_is_finished(volunteer):
    """Three levels are stored and not yet reported, and so is a P-1 result whose line has been settled."""
    shutil.copytree(VECTORS / "factoring-folder", volunteer.folder, dirs_exist_ok=True)
    assert volunteer.work().err.count("starting ") == 1
    found = [(r["worktype"], r.get("bithi"), r["status"]) for r in results(volunteer.folder)]
    assert found == [("TF", 3, "NF"), ("TF", 4, "NF"), ("TF", 5, "F"), ("P-1", None, "NF"), ("LL", None, "P")]
    assert set(snapshot(volunteer.folder)) == {"results.txt", "scops.log", "worktodo.txt"}


def test_a_folder_that_the_first_release_left_in_mid_work_is_finished(volunteer):
    """It holds every stored format: one result is shown, one is half reported, and two tasks are under way."""
    shutil.copytree(VECTORS / "work-folder", volunteer.folder, dirs_exist_ok=True)
    assert len(volunteer.run("results", "--mark-sent", "--json").json["marked"]) == 1
    err = volunteer.work().err
    assert "resuming from iteration 1,000 in M1277-prp" in err
    assert "resuming from iteration 1,100 in M521-cert" in err
    found = results(volunteer.folder, "results-0.txt")
    assert [(r["exponent"], r["error-code"]) for r in found] == [(p, "00000000") for p in (61, 127, 521, 1277)]
    assert found[2]["sha3-hash"] == files.cert_hash(521, 5, 1500)
    assert Path("proof-held/1277-2.proof").read_bytes() == files.proof(1277, 2)
    assert not list(volunteer.folder.glob("[M1]*"))
