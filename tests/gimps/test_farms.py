"""Kinds of work for each card, ending early, the place and size of proof residues, and the user's commands."""

import hashlib
import json
import re
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gimps_files as files
from gimps_files import lines, put, results
from scops.gimps import settings, work_kinds
from scops.gimps.scheduler import chosen_devices, session
from scops.gimps.scheduler.chosen_devices import ChosenDevice
from scops.mersenne.proof import storage
from volunteer import interrupt, linger


@pytest.fixture
def three_cards(monkeypatch):
    cards = [ChosenDevice(index, "cpu", f"card {index}") for index in range(3)]
    monkeypatch.setattr(chosen_devices, "choose", lambda *arguments: cards)


def exponents(folder):
    return [result["exponent"] for result in results(folder)]


def test_each_card_takes_its_own_kind_and_any_takes_what_none_is_set_to(volunteer, three_cards):
    queue = ["PRP=521", "PRP=607", "DoubleCheck=127", "PRPDC=1279", "Pminus1=1,2,1277,-1,20,20", 'PRP=1,2,11,-1,"23"']
    put(volunteer.folder, "worktodo.txt", queue)
    put(volunteer.folder, "scops.toml", ["[work]", '0 = "P-1"', "1 = 101", '2 = "record"', '7 = "tf"'])
    err = volunteer.work().err
    cards = {int(exponent): int(card) for card, exponent in re.findall(r"\[(\d)\] M(\d+): starting", err)}
    assert cards.pop(11) in range(3)
    assert cards == {1277: 0, 127: 1, 1279: 1, 521: 2, 607: 2}
    assert "is set for the device '7', but those in use are 0, 1, 2" in err


@given(
    st.lists(st.sampled_from([None, "0", "156", *work_kinds.NAMES]), min_size=1, max_size=4),
    st.sampled_from(["tf", "pm1", "cert", "cofactor", "double-check", "first-test"]),
)
def test_some_card_takes_every_task(cards, kind):
    assert any(work_kinds.takes(card, kind, cards) for card in cards)


def test_prplls_workers_flag_runs_two_tasks_on_one_device(volunteer):
    put(volunteer.folder, "worktodo.txt", ["PRP=4099", "Test=4099"])
    err = volunteer.run("-workers", 2, "-d", "cpu").err
    assert err.index("starting Test=4099") < err.index("The result is in")
    assert "-workers 2 is ignored" in volunteer.run("-workers", 2, "-prp", 127).err


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--work", "ecm"], "--work takes double-check, first-test"),
        (["--work", "0=tf,0=pm1"], "or one for each"),
        (["--for", "0"], "--for takes a time"),
        (["--for", "1:30"], "1h30m"),
        (["--workers", "0"], "1 to 8"),
        (["--on-result", "cat >> log"], "without a shell"),
        (["--on-prime", 'say "it'], "a program and its arguments"),
        (["--residue-dir", "no/such/disk"], "there is no folder"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(words, reason, volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=127"])
    assert reason in volunteer.work(*words, status=2).err
    assert not results(volunteer.folder)


def test_a_windows_path_in_a_command_keeps_its_backslashes():
    typed = r'"C:\Program Files\tell.exe" --to D:\new #1'
    assert settings.convert("on_prime", typed, "") == (r"C:\Program Files\tell.exe", "--to", r"D:\new", "#1")


def test_finish_ends_the_tasks_that_have_been_begun_and_takes_no_other(volunteer):
    volunteer.run("prp", 1277, "--iters", 500)
    put(volunteer.folder, "ll-2207/2207-000001000.ll", files.prpll_ll(2207, 1000))
    path = put(volunteer.folder, "worktodo.txt", ["Test=127", "PRP=1277", "Test=1277", "Test=2207"])
    shown = volunteer.work("--finish", "--wait", "--json")
    assert (exponents(volunteer.folder), lines(path)) == ([1277, 2207], ["Test=127", "Test=1277"])
    assert shown.json["failed"] == []


def test_for_saves_and_ends_without_a_failure(volunteer, monkeypatch):
    def let_time_pass(monitor):
        clock.time = lambda: time.time() + 8 * 3600
        linger(monitor)

    monkeypatch.setattr(session, "time", clock := SimpleNamespace(**vars(time)))
    path = put(volunteer.folder, "worktodo.txt", ["Test=127", "PRP=4099", "Test=521"])
    volunteer.at(2000, let_time_pass)
    shown = volunteer.work("--for", "8h", "--wait", "--json")
    assert (exponents(volunteer.folder), shown.json["failed"], lines(path)) == ([127], [], ["PRP=4099", "Test=521"])
    assert "resuming from iteration 2,000" in volunteer.work().err


def proof_of(folder):
    proof = results(folder)[-1]["proof"]
    assert proof["md5"] == hashlib.md5(files.proof(4099, proof["power"])).hexdigest()
    return proof["power"]


def test_residues_stay_on_their_disk_and_a_disk_that_is_away_costs_no_proof(volunteer, tmp_path_factory):
    folder, disk = volunteer.folder, tmp_path_factory.mktemp("disk") / "residues"
    put(folder, "worktodo.txt", ["PRP=4099"])
    volunteer.at(3000, interrupt)
    volunteer.work("--proof", 4, "--residue-dir", disk, status=130)
    assert [path.name for path in (folder / "M4099-prp-proof").iterdir()] == ["place"]
    assert len(list(disk.glob("M4099-*-prp-proof/[0-9]*"))) == 11
    moved = disk.rename(disk.with_name("moved"))
    assert "which is gone" in volunteer.work("--proof", 4, status=1).err
    volunteer.work("--proof", 4, "--residue-dir", moved)
    assert (proof_of(folder), list(moved.iterdir()), list(folder.glob("M*"))) == (4, [], [])


def test_a_test_keeps_the_residues_that_it_has_when_the_setting_changes(volunteer):
    put(volunteer.folder, "worktodo.txt", ["PRP=4099"])
    volunteer.at(3000, interrupt)
    volunteer.work("--proof", 4, status=130)
    volunteer.work("--proof", 4, "--residue-dir", "elsewhere")
    assert proof_of(volunteer.folder) == 4


def test_the_limit_counts_what_a_paused_test_has_reserved(volunteer, monkeypatch):
    monkeypatch.setitem(settings._CONVERSIONS, "residue_limit", ("", lambda value, label: float(value) / 1e9))
    folder, held = volunteer.folder, []
    put(folder, "worktodo.txt", ["PRP=4111"])
    volunteer.at(1000, interrupt)
    volunteer.work("--proof", 6, "--residue-limit", 21 * 520, status=130)  # a residue takes 520 bytes
    put(folder, "worktodo.txt", ["PRP=4099"])

    def list_residues(monitor):
        monitor._checkpoints.proof.flush(4000)  # another thread writes them
        held.extend(folder.glob("M4099-prp-proof/[0-9]*"))

    volunteer.at(4000, list_residues)
    assert "residue_limit leaves 2.6 kB" in volunteer.work("--proof", 6, "--residue-limit", 21 * 520).err
    assert (proof_of(folder), len(held)) == (2, 3)


RECORD = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read()); print('not for the JSON')"


def test_commands_get_results_primes_and_failures_as_json_and_no_shell_sees_them(volunteer):
    folder, name = volunteer.folder, "$(touch x); `touch y` & %PATH%"
    commands = {event: [sys.executable, "-c", RECORD, f"{event} $HOME"] for event in ("result", "prime", "failure")}
    put(folder, "scops.toml", [f"on_{event} = {json.dumps(words)}" for event, words in commands.items()])
    put(folder, "worktodo.txt", ["Test=127", "Test=11", "Cert=1,2,1277,-1,100"])
    put(folder, "M1277.cert", bytes(160))
    volunteer.work("--computer", name, "--json", status=1)
    got = {event: [json.loads(line) for line in lines(folder / f"{event} $HOME")] for event in commands}
    assert [event["result"] for event in got["result"]] == results(folder)
    (prime,), (failure,) = got["prime"], got["failure"]
    assert (prime["result"]["exponent"], prime["is_new_mersenne_prime"], prime["computer"]) == (127, False, name)
    assert (failure["event"], "M1277: its start value" in failure["message"]) == ("failure", True)
    assert not {"x", "y"} & {path.name for path in folder.iterdir()}


def test_a_command_that_fails_or_hangs_costs_only_a_warning(volunteer, monkeypatch):
    monkeypatch.setattr("scops.gimps.scheduler.hooks._COMMAND_SECONDS", 0.2)
    put(volunteer.folder, "worktodo.txt", ["Test=127"])
    hangs = f'"{sys.executable}" -c "import time; time.sleep(600)"'
    assert not shutil.which("no-such-program")
    err = volunteer.work("--on-result", "no-such-program", "--on-prime", hangs).err
    assert "on_result cannot run no-such-program" in err
    assert "on_prime was ended after" in err
    assert exponents(volunteer.folder) == [127]


def test_the_stored_sample_of_a_place_is_read(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "vectors" / "proof-place", tmp_path / "place")
    assert storage.place_of(tmp_path) == Path("/mnt/residues/M1277-0123abcd-prp-proof")
