"""`scops results`, and living beside AutoPrimeNet."""

import contextlib
import errno
import json
import os
import signal
import sys
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import gimps_files as files
from gimps_files import lines, put, snapshot

not_on_windows = pytest.mark.skipif(sys.platform == "win32", reason="scops cannot tell there")
THEIRS = '{"status":"C", "exponent":127, "program":{"name":"prpll", "version":"0.15"}}'


def finish(volunteer, *tasks):
    put(volunteer.folder, "worktodo-0.txt", tasks)
    return volunteer.work().out.splitlines()


def test_a_proof_is_released_only_once_its_result_is_marked_as_sent(volunteer):
    put(volunteer.folder, "results-0.txt", [THEIRS, "M( 127 )P, n = 1K, CUDALucas v2.06", "[1]"])
    ours = finish(volunteer, "PRP=1277", "Test=127")
    written = Path("results-0.txt").read_bytes()
    shown = volunteer.run("results")
    assert (shown.out.splitlines(), Path("proof").exists()) == (ours, False)
    assert "2 results await manual submission" in shown.err
    assert "2 marked as sent" in volunteer.run("results", "--mark-sent").err
    assert (lines(Path("results_sent-0.txt")), Path("results-0.txt").read_bytes()) == (ours, written)
    assert (snapshot(Path("proof")), snapshot(Path("proof-held"))) == ({"1277-2.proof": files.proof(1277, 2)}, {})
    assert volunteer.run("results", "--json").json["unsent"] == []
    assert "await" not in volunteer.work().err


def test_a_result_that_came_after_the_list_was_shown_is_not_marked(volunteer):
    first = finish(volunteer, "PRP=1,2,1063,-1")
    volunteer.run("results")
    second = finish(volunteer, 'PRP=1,2,1063,-1,"1485761479"')
    outcome = volunteer.run("results", "--mark-sent", "--json").json
    assert (outcome["marked"], outcome["unsent"]) == (first, second)
    assert list(snapshot(Path("proof")).values()) == [files.proof(1063, 2)]
    assert volunteer.run("results", "--mark-sent", "--json").json["marked"] == []
    volunteer.run("results")
    volunteer.run("results", "--mark-sent")
    assert set(snapshot(Path("proof")).values()) == {files.proof(1063, 2), files.proof(1063, 2, [1485761479])}


def test_nothing_is_marked_that_was_never_shown(volunteer):
    ours = finish(volunteer, "Test=127")
    shown = volunteer.run("results", "--mark-sent")
    assert (shown.out.splitlines(), lines(Path("results_sent-0.txt"))) == (ours, [])


def test_work_releases_the_proof_of_a_result_that_autoprimenet_has_sent(volunteer):
    put(volunteer.folder, "results_sent-0.txt", finish(volunteer, "PRP=1277"))
    volunteer.work()
    assert list(snapshot(Path("proof"))) == ["1277-2.proof"]


def test_proofs_need_not_be_held(volunteer):
    put(volunteer.folder, "scops.toml", ["hold_proofs = false"])
    finish(volunteer, "PRP=1277")
    assert list(snapshot(Path("proof"))) == ["1277-2.proof"]


def test_work_tells_the_count_and_age_of_unsent_results(volunteer):
    times = [datetime.now(UTC) - timedelta(days=days, hours=2, minutes=30) for days in (1, 9)]
    old = [{"program": {"name": "scops"}, "timestamp": f"{time:%Y-%m-%d %H:%M:%S}"} for time in times]
    put(volunteer.folder, "results.txt", map(json.dumps, old))
    assert "2 results await manual submission, the oldest for 9 d 2 h" in volunteer.work().err


@pytest.mark.parametrize(
    ("settings", "warns"),
    [
        (["[PrimeNet]", "prpll = True"], True),
        (["[PrimeNet]", "sw_version = Linux64,PRPLL,v0.15"], True),
        (["[Email]", "sw_version = Linux64,scops,v0.1.0"], True),
        (["[PrimeNet]", "sw_version = Linux64,scops,v0.1.0"], False),
    ],
)
def test_work_warns_if_prime_ini_registers_another_name(settings, warns, volunteer):
    put(volunteer.folder, "prime.ini", settings)
    assert ("put the line  sw_version = " in volunteer.work().err) is warns


def test_a_proof_is_released_though_the_results_file_was_emptied_after_pasting(volunteer):
    ours = finish(volunteer, "PRP=1277")
    volunteer.run("results")
    Path("results-0.txt").unlink()
    assert volunteer.run("results", "--mark-sent", "--json").json["marked"] == ours
    assert snapshot(Path("proof")) == {"1277-2.proof": files.proof(1277, 2)}


@pytest.mark.parametrize("command", ["results", "work"])
def test_a_proof_whose_line_was_deleted_is_not_held_in_silence(command, volunteer):
    finish(volunteer, "PRP=1277")
    assert "1277-2.proof" not in volunteer.run(command).err
    Path("results-0.txt").unlink()
    assert "1277-2.proof. If it was submitted, move that to proof" in volunteer.run(command).err


def test_a_result_that_waits_for_a_lock_is_mentioned(volunteer):
    put(volunteer.folder, "results.txt.lck", b"")
    volunteer.run("-prp", 1277)
    err = volunteer.run("results").err
    assert "M1277-prp.finishing is not in a results file yet" in err
    assert "warning" not in err


def arrive(volunteer, *exponents):
    new = [json.dumps({"exponent": p, "program": {"name": "scops"}}) for p in exponents]
    put(volunteer.folder, "results.txt", [*lines(Path("results.txt")), *new])


def sent():
    return [json.loads(line)["exponent"] for line in lines(Path("results_sent.txt"))]


def list_as_json(volunteer, patch):
    volunteer.run("results", "--json")


def list_from_another_program(volunteer, patch):
    for caller in range(20):
        patch.setattr(os, "getppid", lambda caller=caller: -caller)
        volunteer.run("results")


def list_to_no_reader(volunteer, patch):
    patch.setattr("scops.cli.results.show", lambda text: False)
    volunteer.run("results")


def list_to_the_null_device(volunteer, patch):
    with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
        volunteer.run("results")


def list_to_a_reader_that_leaves_early(volunteer, patch):
    def head():
        os.read(reading, 10)
        os.close(reading)

    reading, writing = os.pipe()
    patch.setattr("scops.cli.results._READER_MILLISECONDS", 60_000)
    threading.Thread(target=head).start()
    with os.fdopen(writing, "w") as pipe, contextlib.redirect_stdout(pipe):
        volunteer.run("results")


def mark_early(volunteer, patch):
    volunteer.run("results", "--mark-sent")


@pytest.mark.parametrize("words", [[], ["--json"]], ids=["text", "json"])
@pytest.mark.parametrize(
    "meanwhile",
    [
        list_as_json,
        list_from_another_program,
        list_to_no_reader,
        mark_early,
        list_to_the_null_device,
        pytest.param(list_to_a_reader_that_leaves_early, marks=not_on_windows),
    ],
)
def test_what_others_are_shown_meanwhile_is_not_marked(meanwhile, words, volunteer, monkeypatch):
    arrive(volunteer, 11)
    volunteer.run("results")
    arrive(volunteer, 23)
    with monkeypatch.context() as patch:
        meanwhile(volunteer, patch)
    volunteer.run("results", "--mark-sent", *words)
    assert sent() == [11]


def test_a_person_at_a_terminal_marks_nothing_that_only_a_scheduled_job_listed(volunteer, monkeypatch):
    arrive(volunteer, 11)
    volunteer.run("results")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    volunteer.run("results", "--mark-sent")
    assert sent() == []


def test_marking_from_a_new_connection_takes_what_every_listing_had(volunteer, monkeypatch):
    for caller, exponent in enumerate([11, 23]):
        monkeypatch.setattr(os, "getppid", lambda caller=caller: caller)
        arrive(volunteer, exponent)
        volunteer.run("results")
    monkeypatch.setattr(os, "getppid", lambda: 2)
    volunteer.run("results", "--mark-sent")
    assert sent() == [11]


def test_after_unequal_listings_a_new_connection_marks_only_what_it_selects(volunteer, monkeypatch):
    callers = iter(range(100))

    def connect(*words):
        caller = next(callers)
        monkeypatch.setattr(os, "getppid", lambda: caller)
        return volunteer.run("results", *words).err

    for exponents in ([11], [23, 29]):  # a monitor lists, and then a person
        arrive(volunteer, *exponents)
        connect()
    assert "1 marked as sent: M11." in connect("--mark-sent")
    arrive(volunteer, 37)
    connect()
    assert "add --first N" in connect("--mark-sent")
    assert sent() == [11]
    connect("--mark-sent", "--first", 2)
    assert sent() == [11, 23, 29]


def test_a_script_marks_what_it_listed_as_json(volunteer):
    arrive(volunteer, 11)
    volunteer.run("results", "--json")
    arrive(volunteer, 23)
    volunteer.run("results", "--mark-sent", "--json")
    assert sent() == [11]


def test_a_part_of_a_batch_can_be_shown_or_marked(volunteer):
    arrive(volunteer, 11, 23, 29, 37, 41)
    assert len(volunteer.run("results", "--first", 4).out.splitlines()) == 4
    volunteer.run("results", "--mark-sent", "--only", "M29,41")
    assert sent() == [29]
    volunteer.run("results", "--mark-sent", "--first", 1)
    assert sent() == [29, 11]
    volunteer.run("results", "--mark-sent")
    assert sent() == [29, 11, 23, 37]
    assert "1 or more" in volunteer.run("results", "--first", 0, status=2).err


def test_results_releases_the_proof_of_a_result_that_was_sent_after_work_ended(volunteer):
    put(volunteer.folder, "results_sent-0.txt", finish(volunteer, "PRP=1277"))
    assert "1277-2.proof is released" in volunteer.run("results").err
    assert (snapshot(Path("proof")), snapshot(Path("proof-held"))) == ({"1277-2.proof": files.proof(1277, 2)}, {})


def test_a_waiting_scops_releases_a_proof_as_soon_as_its_result_is_sent(volunteer):
    ours = finish(volunteer, "PRP=1277")
    volunteer.when_told("waiting for more", lambda: put(volunteer.folder, "results_sent-0.txt", ours))
    volunteer.when_told("is released", lambda: signal.raise_signal(signal.SIGINT))
    volunteer.work("--wait", status=130)
    assert list(snapshot(Path("proof"))) == ["1277-2.proof"]


def test_a_proof_is_released_to_another_disk(volunteer, monkeypatch):
    def replace(source, target):
        if source.parent != target.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return real(source, target)

    finish(volunteer, "PRP=1277")
    real = Path.replace
    monkeypatch.setattr(Path, "replace", replace)
    volunteer.run("results")
    volunteer.run("results", "--mark-sent")
    assert (snapshot(Path("proof")), snapshot(Path("proof-held"))) == ({"1277-2.proof": files.proof(1277, 2)}, {})


def test_the_work_goes_on_if_the_lock_for_releasing_a_proof_cannot_be_made(volunteer):
    put(volunteer.folder, "results_sent-0.txt", finish(volunteer, "PRP=1277"))
    Path("scops-results.lock").mkdir()
    put(volunteer.folder, "worktodo-0.txt", ["Test=127"])
    done = volunteer.work()
    assert "warning: cannot write in the folder" in done.err
    assert (json.loads(done.out)["exponent"], list(snapshot(Path("proof-held")))) == (127, ["1277-2.proof"])
