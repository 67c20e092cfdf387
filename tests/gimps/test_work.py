"""`scops work`: the queue, the results, and the workers."""

import codecs
import hashlib
import signal
import time

import gmpy2
import pytest

import gimps_files as files
from gimps_files import AID, OTHER_AID, lines, patiently, put, results
from known_answers import FINAL
from scops.base.errors import CheckFailed, DeviceError
from scops.gimps.scheduler import device_worker, session
from scops.mersenne.engine.gmp import GmpEngine
from volunteer import interrupt


def outcomes(folder, name="results.txt"):
    return [(result["worktype"], result["exponent"], result.get("aid")) for result in results(folder, name)]


def test_the_published_examples_come_out_on_a_device(volunteer, device):
    folder = volunteer.folder
    queue = ['PRP=N/A,1,2,10007,-1,99,0,"240169"', 'PRP=1,2,10007,-1,"240169"', f"PRP={AID},1,2,10007,-1,70,0"]
    put(folder, "worktodo.txt", [*queue, "Cert=1,2,10007,-1,1000"])
    put(folder, "M10007.cert", files.packed(3, 10007))
    volunteer.work("--device", device.index, "--api", device.api)
    cert, first, second, plain = results(folder)
    assert cert["sha3-hash"] == "0ac6ea32c1baaa95a09045d9f48a07d06fcc7eb04d6ef21794e6a879860c450e"
    for result in (first, second):
        expected = {"status": "C", "residue-type": 5, "res64": "81fda3e5f3d030ef", "known-factors": ["240169"]}
        assert expected.items() <= result.items()
    assert plain["proof"] == {"version": 2, "power": 3, "hashsize": 64, "md5": "6969a2c75f769bed97cf92a8ae81c42c"}
    assert plain["fft-length"] > 10007 / 50
    held = {hashlib.md5(path.read_bytes()).hexdigest() for path in (folder / "proof-held").iterdir()}
    assert held == {plain["proof"]["md5"], hashlib.md5(files.proof(10007, 3, [240169])).hexdigest()}


def test_a_mixed_queue_gives_complete_result_lines_and_leaves_nothing_else(volunteer):
    folder = volunteer.folder
    queue = [f"PRPDC={AID.lower()},1,2,4099,-1,70,0,3,1", "DoubleCheck=N/A,1277,60,1", "Test=1279", "PRP=521"]
    put(folder, "worktodo.txt", [*queue, 'PRP=1,2,1063,-1,"1485761479"', "CERT=1,2,1277,-1,2345"])
    put(folder, "M1277.cert", files.packed(7**400, 1277))
    shown = volunteer.work("--user", 'Zoë "Z"', "--computer", "attic", "--json")
    cert, prp, ll, ll_prime, prp_prime, cofactor = found = results(folder)
    assert shown.json == {"results": found, "skipped": [], "failed": [], "unsent": 6}
    residue = pow(3, 2**4099 - 2, gmpy2.bit_mask(4099))
    expected = {"status": "C", "exponent": 4099, "worktype": "PRP-3", "res64": FINAL["prp", 4099], "aid": AID}
    expected |= {"res2048": f"{int(residue) % 2**2048:0512x}", "residue-type": 1, "errors": {"gerbicz": 0}}
    assert expected.items() <= prp.items()
    assert {"status": "C", "worktype": "LL", "res64": FINAL["ll", 1277], "error-code": "00000000"}.items() <= ll.items()
    assert 0 < ll["shift-count"] < 1277
    assert "aid" not in ll
    assert (ll_prime["status"], prp_prime["status"]) == ("P", "P")
    assert gmpy2.is_prime((2**1063 - 1) // 1485761479) is (cofactor["status"] == "P")
    assert (cert["sha3-hash"], cert["squarings"]) == (files.cert_hash(1277, 7**400, 2345), 2345)
    for result in found:
        assert (result["program"]["name"], result["user"], result["computer"]) == ("scops", 'Zoë "Z"', "attic")
        time.strptime(result["timestamp"], "%Y-%m-%d %H:%M:%S")
    assert {path.name for path in folder.iterdir()} == {"proof-held", "results.txt", "scops.log", "worktodo.txt"}
    assert lines(folder / "worktodo.txt") == []
    assert "6 results await manual submission, the oldest for" in shown.err
    assert "M1279 is prime" in (folder / "scops.log").read_text("utf-8")


def test_lines_that_cannot_run_stay_as_they_are_and_cost_no_squaring(volunteer, monkeypatch):
    exponents, real = set(), GmpEngine.__init__
    monkeypatch.setattr(GmpEngine, "__init__", lambda engine, p: exponents.add(p) or real(engine, p))
    kept = b'# caf\xe9\r\nPRP=1,2,10007,-1,"240169,240171"\r\n PRP=1,2,4294967311,-1 \r\nECM2=1,2,1277,-1,50000\r\n'
    path = put(volunteer.folder, "worktodo.txt", kept + b"Test=127\r\nPRP=1,2,521,-1,70,0,5,1")
    shown = volunteer.work("--json")
    assert path.read_bytes() == kept + b"PRP=1,2,521,-1,70,0,5,1"
    assert (outcomes(volunteer.folder), exponents) == ([("LL", 127, None)], {127})
    for skipped, reason in zip(shown.json["skipped"], ["240171 is not", "too large", "no ECM", "base 5"], strict=True):
        assert reason in skipped["reason"]
        assert shown.err.count(skipped["reason"]) == 1
    assert not list(volunteer.folder.glob("M*"))


CLEAN = f'PRP={AID},1,2,11,-1,70,0,"23"\nECM2=N/A,1,2,1277,-1,50000\nTest=127\n'
SAVED_AS = {
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-le"),
    "added by PowerShell": CLEAN.removesuffix("Test=127\n").encode() + "Test=127\r\n".encode("utf-16-le"),
    "joined by cat": b"".join(line.encode("utf-8-sig") for line in CLEAN.splitlines(keepends=True)),
    "no last line end": CLEAN.strip().encode(),
    "blanks and comments": ("[Worker #1]\n\n" + CLEAN.replace("\n", " # mine\n\n; note\n")).encode(),
    "spaces": (" " + CLEAN.replace(",", " , ").replace("=", "\u00a0= ").replace("\n", "\t\n ")).encode(),
    "lower case": CLEAN.lower().encode(),
}


@pytest.mark.parametrize("name", ["worktodo.txt", "worktodo.add"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_work_file_gives_the_same_results_however_it_was_saved(form, name, volunteer):
    put(volunteer.folder, name, SAVED_AS[form])
    volunteer.work()
    again = volunteer.work("--json").json
    assert [result["res64"] for result in results(volunteer.folder)] == [FINAL["prp", 11], FINAL["ll", 127]]
    assert outcomes(volunteer.folder) == [("PRP-3", 11, AID), ("LL", 127, None)]
    assert [skipped["reason"] for skipped in again["skipped"]] == ["scops does no ECM"]


@pytest.mark.parametrize("old", [b"old", b"old\r\n", "old\r\n".encode("utf-16"), codecs.BOM_UTF8], ids=repr)
def test_a_result_gets_a_line_of_its_own_in_the_encoding_of_its_file(old, volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=127"])
    path = put(volunteer.folder, "results.txt", old)
    line = volunteer.work().out.strip()
    assert path.read_bytes().startswith(old)
    assert path.read_text("utf-16" if b"\0" in old else "utf-8-sig").splitlines() in (["old", line], [line])
    assert volunteer.run("results").out.strip() == line


@pytest.mark.parametrize("length", [400, 401])
def test_a_results_file_of_which_a_power_cut_left_only_zeros_takes_plain_text(length, volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=127"])
    put(volunteer.folder, "results.txt", bytes(length))
    volunteer.work()
    assert outcomes(volunteer.folder) == [("LL", 127, None)]


def test_a_line_that_echo_left_in_quotes_is_not_passed_over_in_silence(volunteer):
    put(volunteer.folder, "worktodo.txt", ["'PRP=1,2,127,-1' ", '"Test=127" '])
    assert volunteer.work().err.count("remove any quotes") == 2


def test_files_are_found_in_any_letter_case_where_the_file_system_ignores_it(volunteer):
    if not put(volunteer.folder, "worktodo.TXT", ["Test=127"]).with_suffix(".txt").exists():
        pytest.skip("this file system tells letter cases apart")
    put(volunteer.folder, "results.TXT", b"")
    assert volunteer.work("--json").json["unsent"] == 1


PRP, LL = "PRP=1,2,1277,-1", "Test=1277"
WITH_AID, WITH_OTHER = f"PRP={AID},1,2,1277,-1", f"PRP={OTHER_AID},1,2,1277,-1"


@pytest.mark.parametrize(
    ("before", "after", "aid", "left"),
    [
        ([PRP], ["Test=127", LL, PRP], None, ["Test=127", LL]),
        ([PRP, LL], [f"PRP={AID},1,2,1277,-1,70,0", LL], AID, [LL]),
        ([WITH_AID, LL], [LL], AID, [LL]),
        ([WITH_AID], None, AID, []),
        ([WITH_AID, WITH_OTHER], [WITH_OTHER], AID, [WITH_OTHER]),
        ([WITH_AID], [WITH_OTHER, WITH_AID], AID, [WITH_OTHER]),
        ([PRP, WITH_OTHER], [WITH_OTHER, WITH_AID], AID, [WITH_OTHER]),
        (['PRP=1,2,1063,-1,"1485761479"'], ["PRP=1063", 'PRP=N/A,1,2,1063,-1,"1485761479"'], None, ["PRP=1063"]),
    ],
    ids=["inserted", "ID added", "removed", "file deleted", "twin stays", "twin inserted", "ID by a twin", "cofactor"],
)
def test_an_edit_during_a_test_keeps_the_result_and_only_the_right_line_goes(before, after, aid, left, volunteer):
    path, seen = put(volunteer.folder, "worktodo.txt", before), []
    volunteer.at(1000, lambda _: put(volunteer.folder, path.name, after) if after else patiently(path.unlink))
    volunteer.when_told("The result is in", lambda: seen.append(lines(path)))
    volunteer.work()
    assert seen == [left]
    assert outcomes(volunteer.folder)[0][::2] == ("PRP-3", aid)
    assert len(results(volunteer.folder)) == 1 + len(left)


def test_a_line_that_moves_to_another_work_file_during_its_test_is_not_run_again(volunteer):
    def move(monitor):
        put(volunteer.folder, "worktodo-1.txt", [WITH_AID])
        patiently(path.unlink)

    path = put(volunteer.folder, "worktodo.txt", [PRP])
    put(volunteer.folder, "worktodo-0.txt", ["Test=127", WITH_OTHER])
    volunteer.at(1000, move)
    assert volunteer.work().err.count("starting ") == 3
    assert outcomes(volunteer.folder, "results-1.txt") == [("PRP-3", 1277, AID)]
    assert outcomes(volunteer.folder, "results-0.txt") == [("LL", 127, None), ("PRP-3", 1277, OTHER_AID)]


def test_an_assignment_that_an_editor_brings_back_is_not_done_again_but_a_line_without_an_id_is(volunteer):
    for _ in range(2):
        path = put(volunteer.folder, "worktodo.txt", [WITH_AID, LL])
        err = volunteer.work().err
    assert "already has its result" in err
    assert (lines(path), outcomes(volunteer.folder)) == ([], [("PRP-3", 1277, AID), *[("LL", 1277, None)] * 2])


def test_numbered_files_form_one_queue_and_each_has_its_own_results(volunteer):
    put(volunteer.folder, "worktodo-0.txt", ["Test=127", "Test=521"])
    put(volunteer.folder, "worktodo-1.txt", ["Test=61"])
    put(volunteer.folder, "worktodo-1.add", ["PRP=31"])
    order = [result["exponent"] for result in volunteer.work("--json").json["results"]]
    assert order[:2] == [127, 61]
    assert outcomes(volunteer.folder, "results-0.txt") == [("LL", 127, None), ("LL", 521, None)]
    assert outcomes(volunteer.folder, "results-1.txt") == [("LL", 61, None), ("PRP-3", 31, None)]
    assert not list(volunteer.folder.glob("*.add"))


@pytest.mark.parametrize("name", ["worktodo.txt", "worktodo.add", "results.txt"])
def test_a_stale_lock_is_named_and_respected_until_it_goes(name, volunteer):
    put(volunteer.folder, "worktodo.add", ["Test=127"])
    lock, seen = put(volunteer.folder, f"{name}.lck", b""), []
    volunteer.when_told(f"waiting for {lock.name}", lambda: (seen.append(results(volunteer.folder)), lock.unlink()))
    assert "if none is running, delete it" in volunteer.work().err
    assert (seen, outcomes(volunteer.folder)) == ([[]], [("LL", 127, None)])


def test_a_lock_keeps_no_card_idle_and_a_stop_while_it_lasts_loses_nothing(volunteer):
    put(volunteer.folder, "worktodo.txt", [LL, "Test=127"])
    volunteer.at(1000, lambda _: put(volunteer.folder, "worktodo.txt.lck", b""))
    volunteer.when_told("M127: LL", lambda: signal.raise_signal(signal.SIGINT))
    volunteer.work(status=130)
    (volunteer.folder / "worktodo.txt.lck").unlink()
    assert "M1277: LL" not in volunteer.work().err
    assert sorted(outcomes(volunteer.folder)) == [("LL", 127, None), ("LL", 1277, None)]


@pytest.mark.parametrize(("content", "reason"), [(None, "is missing"), (bytes(159), "has 159 bytes instead of 160")])
def test_a_cert_without_its_start_value_stays_and_the_next_task_runs(content, reason, volunteer):
    path = put(volunteer.folder, "worktodo.txt", ["Cert=1,2,1277,-1,100", "Test=127"])
    if content:
        put(volunteer.folder, "M1277.cert", content)
    assert f"M1277.cert {reason}" in volunteer.work().err
    assert (lines(path), outcomes(volunteer.folder)) == (["Cert=1,2,1277,-1,100"], [("LL", 127, None)])


def test_the_cert_of_a_cofactor_whose_exponent_is_composite_runs(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Cert=1,2,1281,-1,100"])
    put(volunteer.folder, "M1281.cert", files.packed(5, 1281))
    volunteer.work()
    assert results(volunteer.folder)[0]["sha3-hash"] == files.cert_hash(1281, 5, 100)


def test_a_cert_of_zeros_gives_no_result(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Cert=1,2,1277,-1,100", "Test=127"])
    put(volunteer.folder, "M1277.cert", bytes(160))
    assert "is zero" in volunteer.work("--json", status=1).json["failed"][0]["reason"]
    assert outcomes(volunteer.folder) == [("LL", 127, None)]


def test_the_checkpoint_of_another_cert_is_not_taken_for_this_ones(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Cert=1,2,1277,-1,3500"])
    put(volunteer.folder, "M1277.cert", files.packed(5, 1277))
    volunteer.at(2000, interrupt)
    volunteer.work("--save-every", 0, status=130)
    assert list(volunteer.folder.glob("M1277-cert-*.ckpt"))
    put(volunteer.folder, "M1277.cert", files.packed(7, 1277))
    volunteer.work()
    assert results(volunteer.folder)[0]["sha3-hash"] == files.cert_hash(1277, 7, 3500)


def test_wait_takes_up_work_that_comes_later(volunteer):
    volunteer.when_told("waiting for more tasks", lambda: put(volunteer.folder, "worktodo.add", ["Test=127"]))
    volunteer.when_told("M127 is prime", lambda: signal.raise_signal(signal.SIGTERM))
    volunteer.work("--wait", status=143)
    assert outcomes(volunteer.folder) == [("LL", 127, None)]


def test_two_workers_run_at_once_and_never_the_same_test(volunteer):
    put(volunteer.folder, "worktodo.txt", [f"Test={AID},4099", f"Test={OTHER_AID},4099", "PRP=4099"])
    err = volunteer.work("--device", "cpu,cpu").err
    assert err.index("starting PRP=4099") < err.index("The result is in") < err.index(f"starting Test={OTHER_AID}")
    assert sorted(outcomes(volunteer.folder)) == [("LL", 4099, AID), ("LL", 4099, OTHER_AID), ("PRP-3", 4099, None)]


def lose_the_device(monitor):
    raise DeviceError("the card fell off the bus")


def test_a_worker_that_loses_its_device_goes_on_from_its_checkpoint(volunteer):
    put(volunteer.folder, "worktodo.txt", ["PRP=4099"])
    volunteer.at(3000, lose_the_device, times=3)
    err = volunteer.work("--save-every", 0, "--proof", 4).err
    assert (err.count("fell off the bus"), err.count("resuming from iteration 2,000")) == (3, 3)
    assert results(volunteer.folder)[0]["proof"]["md5"] == "352679ee98d1e5b5180407d5acc66371"


def test_a_task_that_keeps_failing_is_left_and_the_next_runs(volunteer):
    path = put(volunteer.folder, "worktodo.txt", ["PRP=4099", LL])
    volunteer.at(3000, lose_the_device, times=99)
    assert volunteer.work(status=1).err.count("starting PRP=4099") == 4
    assert (lines(path), outcomes(volunteer.folder)) == (["PRP=4099"], [("LL", 1277, None)])


@pytest.mark.parametrize(("error", "starts", "status"), [(CheckFailed, 4, 1), (DeviceError, 7, 0)])
def test_a_long_run_earns_more_restarts_unless_it_ends_in_failed_checks(error, starts, status, volunteer, monkeypatch):
    def fail(monitor):
        raise error("no good")

    monkeypatch.setattr(device_worker, "_HEALTHY_SECONDS", 0)
    put(volunteer.folder, "worktodo.txt", [PRP])
    volunteer.at(1000, fail, times=6)
    assert volunteer.work(status=status).err.count("starting ") == starts


def test_a_device_that_keeps_failing_ends_the_run_even_under_wait(volunteer):
    path = put(volunteer.folder, "worktodo.txt", queue := ["PRP=4099", LL, "Test=127"])
    volunteer.at(1, lose_the_device, times=99)
    shown = volunteer.work("--wait", "--json", status=1)
    assert (shown.err.count("starting "), len(shown.json["failed"]), lines(path)) == (8, 3, queue)


def test_a_second_scops_in_the_folder_is_refused_and_results_is_not(volunteer):
    with session.holding(volunteer.folder):
        assert "another scops is already working" in volunteer.work(status=2).err
        assert "another scops is already working" in volunteer.run("-prp", 127, status=2).err
        volunteer.run("results", "--mark-sent")


@pytest.mark.parametrize("command", ["work", "results", "-prp 127 -dir"])
def test_a_folder_that_does_not_exist_is_refused_and_not_made(command, volunteer):
    assert "there is no folder gimps" in volunteer.run(*command.split(), "gimps", status=2).err
    assert not list(volunteer.folder.iterdir())


def test_the_log_rotates(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "_LARGEST_LOG_BYTES", 100)
    written = session.WorkLog(tmp_path)
    for number in range(200):
        written.write(f"line {number}: 50% done")
    written.close()
    assert len(list(tmp_path.iterdir())) == 5
    assert max(path.stat().st_size for path in tmp_path.iterdir()) <= 110
    assert lines(tmp_path / "scops.log")[-1] == "line 199: 50% done"


def test_bounds_that_a_line_leaves_unused_are_pointed_out(volunteer):
    put(volunteer.folder, "worktodo.txt", ["B1=2000;Test=127,10,1", "Test=521,10,1"])
    assert volunteer.work().err.count("bounds in front of it are not used") == 1
