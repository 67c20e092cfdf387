"""`prp`, `ll`, `tf` and `pm1` end in result lines and proofs, and use up nothing that a queue needs."""

import contextlib
import subprocess
import sys

import pytest

import gimps_files as files
import scops
from gimps_files import AID, lines, put, results
from known_answers import FINAL
from scops.gimps.files import submission
from scops.gimps.scheduler import direct, session
from scops.mersenne.primality import new_primes
from volunteer import interrupt

P, USUAL_POWER = 4099, 3
FACTORED, FACTOR = 29, "1103"


def assert_reported_with_its_proof(folder, aid=None, name="results.txt"):
    (result,) = results(folder, name)
    assert (result["res64"], result.get("aid"), result["proof"]["power"]) == (FINAL["prp", P], aid, USUAL_POWER)
    assert (folder / f"proof-held/{P}-{USUAL_POWER}.proof").read_bytes() == files.proof(P, USUAL_POWER)
    assert not [*folder.glob("*.ckpt"), *folder.glob("*-proof")]


ENTRY_POINTS = {
    "command": lambda volunteer: volunteer.run("prp", P),
    "function": lambda volunteer: scops.prp(P, dir=volunteer.folder),
    "flag": lambda volunteer: volunteer.run("-prp", P),
}


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_a_queued_test_that_is_finished_outside_the_queue_gets_its_line_and_proof(entry_point, volunteer):
    queue = put(volunteer.folder, "worktodo-0.txt", [f"PRP={AID},1,2,{P},-1", "Test=127"])
    volunteer.run("-iters", 3000)
    ENTRY_POINTS[entry_point](volunteer)
    assert_reported_with_its_proof(volunteer.folder, AID, "results-0.txt")
    assert lines(queue) == ["Test=127"]


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_a_long_test_that_no_line_asks_for_gets_a_line_and_proof(entry_point, volunteer, monkeypatch):
    monkeypatch.setattr(direct, "_LEAST_REPORTED", P)
    put(volunteer.folder, "scops.toml", ['user = "ada"'])
    ENTRY_POINTS[entry_point](volunteer)
    assert_reported_with_its_proof(volunteer.folder)
    assert results(volunteer.folder)[0]["user"] == "ada"


def test_a_very_long_call_without_a_folder_uses_the_current_one(volunteer, monkeypatch):
    for name in ("_LEAST_REPORTED", "_LEAST_SAVED"):
        monkeypatch.setattr(direct, name, P)
    scops.prp(P, iters=100), scops.prp(1277)
    assert not list(volunteer.folder.iterdir())
    scops.prp(P)
    assert_reported_with_its_proof(volunteer.folder)


def test_the_queue_resumes_a_test_that_the_command_began_and_proves_it(volunteer):
    volunteer.at(3000, interrupt)
    volunteer.run("prp", P, status=130)
    put(volunteer.folder, "worktodo.txt", [f"PRP={AID},1,2,{P},-1"])
    assert "resuming from iteration 3,000" in volunteer.work().err
    assert_reported_with_its_proof(volunteer.folder, AID)


def test_a_line_that_is_added_while_a_long_test_runs_gets_the_result(volunteer, monkeypatch):
    monkeypatch.setattr(direct, "_LEAST_REPORTED", P)
    volunteer.at(2000, lambda _: put(volunteer.folder, "worktodo.txt", [f"PRP={AID},1,2,{P},-1"]))
    volunteer.run("prp", P)
    assert_reported_with_its_proof(volunteer.folder, AID)
    assert lines(volunteer.folder / "worktodo.txt") == []


def test_the_result_is_left_to_a_scops_that_holds_the_folder(volunteer):
    put(volunteer.folder, "worktodo.txt", ["DoubleCheck=1277"])
    with session.holding(volunteer.folder):
        assert "the scops that is working in" in volunteer.run("ll", 1277).err
    assert "starting" not in volunteer.work().err
    assert [result["res64"] for result in results(volunteer.folder)] == [FINAL["ll", 1277]]


def test_the_lock_file_of_a_killed_command_goes_though_no_line_has_its_work(volunteer):
    put(volunteer.folder, "M29-tf.lock", b"")
    volunteer.work()
    assert not list(volunteer.folder.glob("*.lock"))


def test_the_squarings_are_kept_for_a_queued_cofactor(volunteer):
    put(volunteer.folder, "worktodo.txt", [f'PRP=1,2,{P},-1,"73783"'])
    volunteer.run("prp", P)
    assert f"resuming from iteration {P:,}" in volunteer.work().err
    (result,) = results(volunteer.folder)
    assert (result["known-factors"], result["proof"]["power"]) == (["73783"], USUAL_POWER)


@pytest.mark.parametrize(
    ("levels", "reported", "rest"),
    [("8 14", [10, 11, 12], []), ("9 11", [10, 11], [f"Factor={AID},29,11,12"]), ("10 14", [], None)],
)
def test_trial_factoring_reports_the_start_of_a_line_and_keeps_its_other_levels(levels, reported, rest, volunteer):
    put(volunteer.folder, "scops.toml", ['stop_after_factor = "never"'])
    queue = put(volunteer.folder, "worktodo.txt", [line := f"Factor={AID},{FACTORED},9,12"])
    volunteer.run("tf", FACTORED, *levels.split())
    assert [result["bithi"] for result in results(volunteer.folder)] == reported
    assert lines(queue) == ([line] if rest is None else rest)
    asked, searched = volunteer.watch_classes(), range(int(levels.split()[0]) + 1, int(levels.split()[1]) + 1)
    volunteer.work()
    assert not {bits for bits, _ in asked}.intersection(searched)
    found = {result["bithi"]: result.get("factors") for result in results(volunteer.folder) if result["aid"] == AID}
    assert found == {10: None, 11: [FACTOR], 12: ["2089"]}
    assert not list(volunteer.folder.glob("*.ckpt"))


@pytest.mark.parametrize(("b2", "is_reported"), [(3000, True), (1000, False)])
def test_p_minus_1_reports_a_line_that_it_covers_and_else_keeps_its_work(b2, is_reported, volunteer):
    put(volunteer.folder, "worktodo.txt", [f"Pminus1={AID},1,2,67,-1,100,3000"])
    volunteer.run("pm1", 67, "--b1", 100, "--b2", b2)
    assert bool(results(volunteer.folder)) == is_reported
    assert ("resuming" in volunteer.work().err) != is_reported
    assert [(r["aid"], r["factors"], r["b2"]) for r in results(volunteer.folder)] == [(AID, ["193707721"], 3000)]


@pytest.mark.parametrize(
    ("words", "found"), [("tf 29 9 12", [None, [FACTOR], ["2089"]]), ("pm1 67 --b1 100 --b2 3000", [["193707721"]])]
)
def test_long_factoring_that_no_line_asks_for_gets_result_lines(words, found, volunteer, monkeypatch):
    for name in ("_LEAST_REPORTED_PM1", "_LEAST_REPORTED_TF"):
        monkeypatch.setattr(direct, name, 0)
    volunteer.run(*words.split(), "--user", "ada")
    assert [(r.get("factors"), r["user"]) for r in results(volunteer.folder)] == [(each, "ada") for each in found]
    assert not list(volunteer.folder.glob("*.ckpt"))


@pytest.mark.parametrize("words", ["work", "ll 4423", "-prp 4423"])
def test_a_new_prime_is_announced_at_each_start_and_keeps_its_checkpoint(words, volunteer, monkeypatch):
    monkeypatch.setattr(new_primes, "KNOWN", new_primes.KNOWN - {4423})
    put(volunteer.folder, "worktodo.txt", ["Test=4423"] if words == "work" else [])
    announcement = "NEW MERSENNE PRIME? 2^4423 - 1"
    assert announcement in volunteer.run(*words.split()).err
    test, last, residue = ("prp", 4423, 9) if "prp" in words else ("ll", 4421, 0)
    kept = (volunteer.folder / f"NEW-PRIME-M4423-{test}-{last:010d}.ckpt").read_bytes()
    assert files.packed(residue, 4423) in kept
    for later in ("work", "results", "prp 127"):
        assert announcement in volunteer.run(*later.split()).err
    assert "resuming" not in volunteer.run(test, 4423).err


def test_a_known_prime_and_a_prime_cofactor_are_not_announced(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=1279", 'PRP=1,2,11,-1,"23"'])
    assert "NEW" not in volunteer.work().err
    assert [result["status"] for result in results(volunteer.folder)] == ["P", "P"]


def test_the_list_of_known_primes_agrees_with_the_lucas_lehmer_test():
    primes = {p for p in range(3, 700, 2) if files.chain(p, p - 2, 4, 2)[-1] == 0}
    assert ({p for p in new_primes.KNOWN if p < 700}, len(new_primes.KNOWN)) == ({2, *primes}, 52)


@pytest.mark.parametrize(
    ("words", "key", "right"),
    [
        ("prp 2^1279-1 --iters 1e3 --save-every 30m", "iterations", 1000),
        ("ll M(1279) --iters 1,000", "iterations", 1000),
        ("tf 4441 10 20", "factors", ["26647"]),
        ("tf 4441 10:20", "factors", ["26647"]),
        ("tf 4441 --bits 2^10:2^20", "factors", ["26647"]),
        ("pm1 67 --b1 1e2 --b2 3k --memory 8GB --factored-to 2^10", "factors", ["193707721"]),
    ],
)
def test_options_are_read_as_people_type_them(words, key, right, volunteer):
    assert volunteer.run(*words.split(), "--json").json[key] == right


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("pm1 67 --b1 100.000", "--b1"),
        ("pm1 67 --memory 8000", "--memory"),
        ("tf 29", "once"),
        ("tf 29 1 2 3", "LO:HI"),
    ],
)
def test_what_is_in_doubt_is_refused_by_name(words, named, volunteer):
    assert named in volunteer.run(*words.split(), status=2).err


def test_the_flag_for_iterations_takes_the_queues_first_test_with_its_factors_and_without_its_p_minus_1(volunteer):
    queue = put(volunteer.folder, "worktodo.txt", ["Factor=29,7,8", f'PRP={AID},1,2,{P},-1,10,1,"73783"'])
    assert volunteer.run("-iters", 1000, "--json").json["iterations"] == 1000
    volunteer.run("-iters", P)
    (result,) = results(volunteer.folder)
    assert (result["aid"], result["known-factors"], lines(queue)) == (AID, ["73783"], ["Factor=29,7,8"])


def test_a_test_begun_by_a_flag_leaves_its_result_to_a_scops_that_has_taken_the_folder_since(volunteer):
    with contextlib.ExitStack() as held:
        volunteer.at(2000, lambda _: held.enter_context(session.holding(volunteer.folder)))
        assert "the scops that is working in" in volunteer.run("-prp", P).err
    assert "starting" not in volunteer.work().err
    assert_reported_with_its_proof(volunteer.folder)


@pytest.mark.parametrize(
    ("line", "reported", "rest"),
    [
        (f"Factor={AID},29,13,14", [(10, None), (11, None), (12, None)], 1),
        (f"Factor={AID},29,10,11", [(10, None), (11, AID), (12, None)], 0),
        (f"Factor={AID},29,8,10", [(11, None), (12, None)], 1),
    ],
)
def test_a_long_search_reports_the_levels_that_no_line_has(line, reported, rest, volunteer, monkeypatch):
    monkeypatch.setattr(direct, "_LEAST_REPORTED_TF", 0)
    queue = put(volunteer.folder, "worktodo.txt", [line])
    asked = volunteer.watch_classes()
    volunteer.run("tf", FACTORED, 9, 12)
    assert [(r["bithi"], r.get("aid")) for r in results(volunteer.folder)] == reported
    assert (len(lines(queue)), len(asked)) == (rest, len(set(asked)))


def test_a_second_part_of_a_search_never_replaces_one_that_waits_in_the_journal(volunteer, monkeypatch):
    for name in ("_LEAST_REPORTED_TF", "_JOURNAL_SECONDS"):
        monkeypatch.setattr(direct, name, 0)
    put(volunteer.folder, "worktodo.txt", [f"Factor={AID},29,10,11"])
    with session.holding(volunteer.folder):
        assert "levels from 2^10 have no result lines yet" in volunteer.run("tf", FACTORED, 9, 11).err
    volunteer.work()
    assert [(r["bithi"], r.get("aid")) for r in results(volunteer.folder)] == [(10, None), (11, AID)]


def test_long_p_minus_1_is_reported_beside_a_line_that_it_does_not_answer(volunteer, monkeypatch):
    monkeypatch.setattr(direct, "_LEAST_REPORTED_PM1", 0)
    queue = put(volunteer.folder, "worktodo.txt", [line := f"Pminus1={AID},1,2,67,-1,500,90000"])
    volunteer.run("pm1", 67, "--b1", 100, "--b2", 3000)
    assert [(r.get("aid"), r["factors"]) for r in results(volunteer.folder)] == [(None, ["193707721"])]
    assert lines(queue) == [line]


@pytest.mark.parametrize("iteration", [None, 2000])
def test_a_line_in_a_drop_box_gets_the_result(iteration, volunteer, monkeypatch):
    def drop(*_):
        put(volunteer.folder, "worktodo.add", [f"PRP={AID},1,2,{P},-1"])

    if iteration:
        monkeypatch.setattr(direct, "_LEAST_REPORTED", P)
        volunteer.at(iteration, drop)
    else:
        drop()
    volunteer.run("prp", P)
    assert "starting" not in volunteer.work().err
    assert_reported_with_its_proof(volunteer.folder, AID)


def test_another_programs_config_txt_is_not_read_in_a_folder_without_a_work_file(volunteer, monkeypatch):
    monkeypatch.setattr(direct, "_LEAST_REPORTED", P)
    put(volunteer.folder, "config.txt", ["flags: -d"])
    volunteer.run("prp", P)
    assert_reported_with_its_proof(volunteer.folder)


def test_a_proof_whose_line_was_deleted_is_pointed_out(volunteer):
    volunteer.run("-prp", P)
    (volunteer.folder / "results.txt").unlink()
    assert "no results file has the line of" in volunteer.run("results").err


@pytest.mark.skipif(sys.platform == "win32", reason="there a shell lets no other program write the file")
def test_output_that_is_sent_to_the_results_file_overwrites_no_result(tmp_path):
    with (tmp_path / "results.txt").open("w") as output:
        command = [sys.executable, "-m", "scops", "-ll", "127"]
        subprocess.run(command, cwd=tmp_path, stdout=output, stderr=output, check=True, timeout=120)
    assert [entry.exponent for entry in submission.unsent(tmp_path)] == [127]


def test_a_folder_that_cannot_be_locked_only_puts_the_result_line_off(volunteer):
    put(volunteer.folder, "worktodo.txt", [f"PRP={AID},1,2,{P},-1"])
    (lock := volunteer.folder / "scops.lock").mkdir()
    done = volunteer.run("prp", P)
    assert FINAL["prp", P] in done.out
    assert "`scops work` then writes the result line" in done.err
    lock.rmdir()
    assert "starting" not in volunteer.work().err
    assert_reported_with_its_proof(volunteer.folder, AID)
