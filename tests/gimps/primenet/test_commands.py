"""`join`, `work` and `leave` against the stand-in, as a volunteer runs them."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from gimps_files import AID, lines, put, results, snapshot
from primenet_server import CREDIT, USER, Drop, Raw, cert, double_check, pm1, prp, tf, v5
from scops.base import store
from scops.base.errors import DeviceError
from scops.gimps import membership
from scops.gimps.files import device_status
from scops.gimps.primenet import account, exchange, suitability
from scops.gimps.scheduler import connector, jobs
from scops.mersenne.selftest import ResidueCheck, SelftestResult
from scops.runtime.limits import Limits

LARGE = 1_000_000_007


def queue(folder):
    return [line for line in lines(folder / "worktodo.txt") if line.strip()]


@pytest.mark.slow_in_wine
def test_a_fresh_folder_goes_from_join_to_credit_for_each_kind_of_work_in_real_processes(member, tmp_path, server):
    def scops(*words):
        done = subprocess.run([sys.executable, "-m", "scops", *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    server.pool = [double_check(1277), prp(4099), pm1(6373, 100, 1000), tf(60012163, 30, 33), cert(521)]
    joined = member.join("gimps", "--user", USER.upper(), "--json")
    assert joined.json["user"] == USER
    worked = scops("work", "gimps", "--until-empty")
    assert {key[1] for key in server.credited} == {"LL", "PRP-3", "P-1", "TF", "Cert"}
    assert (set(server.credited.values()), server.reserved, server.pool, len(server.proofs)) == ({1}, {}, [], 1)
    assert [*(tmp_path / "gimps").glob("proof*/*")] == []
    assert {result["user"] for result in results(tmp_path / "gimps")} == {USER}
    status = member.run("status", "gimps", "--json").json
    assert (status["unsent"], status["primenet"]["credit"]) == (0, CREDIT * len(server.credited))
    public = (joined.err + worked.stderr + (tmp_path / "gimps" / "scops.log").read_text("utf-8")).lower()
    secrets = {request.fields.get(name, "").lower() for request in server.requests for name in ("g", "k")} - {""}
    assert len(secrets) == 6
    assert [secret for secret in secrets if secret in public] == []
    assert "manual" not in public


def test_join_registers_under_scops_own_name_with_the_devices_model(member, server, cpu):
    joined = member.join("--computer", "attic", "--work", "pm1", "--days", "2", "--json").json
    (registered,) = server.made("uc")
    assert (registered["a"].split(",")[1], registered["c"]) == ("scops", cpu.name[:64].strip())
    assert (joined["user"], joined["computer"], joined["cards"][0]["kind"]) == (USER, "attic", "pm1")
    assert (server.preferences, server.options["DaysOfWork"]) == ({"": 4}, 2)


def test_joining_again_changes_only_what_is_given_and_keeps_the_computer_and_the_server(member, server):
    member.join("--computer", "attic", "--work", "tf", "--days", "2")
    put(member.folder, "mfaktc.ini", ["V5UserID=someone", "ComputerID=elsewhere"])
    member.run("join", "--days", "3")
    assert [(each["g"], each["cn"]) for each in server.made("uc")] == [(*server.computers, "attic")] * 2
    assert (server.preferences, server.options["DaysOfWork"]) == ({"": 12}, 3)
    assert "scops leave" in member.run("join", "--server", f"{server.url}/other", status=2).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--user", "x" * 21], "up to 20 characters"),
        (["--computer", "x" * 21], "up to 20 characters"),
        (["--work", "ecm"], "double-check"),
        (["--days", "0.5"], "whole number"),
        (["--exponents", "900M:1.1G"], "must lie below"),
        (["--exponents", "1G:2G", "--work", "first-test"], "--work tf"),
        (["--bits", "80:200"], "--bits"),
        (["--upload-rate", "-1"], "--upload-rate"),
        (["--server", "localhost:80"], "--server takes"),
    ],
)
def test_join_refuses_bad_options_before_any_request(member, server, words, message):
    assert message in member.join(*words, status=2).err
    assert (server.requests, snapshot(member.folder)) == ([], {})


def test_a_join_that_fails_leaves_the_folder_as_it_was(member, server, monkeypatch):
    assert "log in at mersenne.org" in member.join("--user", "nobody", status=2).err
    server.fail(None, Raw("<html>Bad gateway</html>", 502), times=4)
    assert "HTTP status 502" in member.join(status=1).err
    assert len(server.requests) == 5
    failed = SelftestResult(False, "", [ResidueCheck(9941, "", "", 0, "a wrong residue")], [])
    monkeypatch.setattr(membership, "selftest", lambda *arguments: failed)
    assert "a wrong residue" in member.join(status=1).err
    assert (len(server.requests), snapshot(member.folder)) == (5, {})


def test_join_checks_the_disk(member, monkeypatch):
    monkeypatch.setattr(store, "free_bytes", lambda folder: 10**8)
    assert "--work tf" in member.join("--work", "first-test", status=2).err
    monkeypatch.setattr(store, "free_bytes", lambda folder: 10**10)
    assert "lower power" in member.join("--work", "first-test").err


@pytest.mark.parametrize(
    ("units", "fp64_rate", "room", "kind"),
    [
        (128, 1 / 64, 99, "first-test"),
        (128, 1 / 64, 9, "double-check"),
        (20, 1 / 32, 99, "double-check"),
        (6, 0, 99, "tf"),
    ],
)
def test_the_suggested_work_depends_on_the_card_and_the_disk(units, fp64_rate, room, kind):
    limits = Limits(1024, 48 << 10, 32, units, 65536, fp64_rate, 1 << 20, 8 << 30, 2 << 30)
    assert suitability.suggest(limits, room * 10**9).kind == kind


def test_first_tests_wait_until_one_double_check_is_accepted(member, server):
    server.heeds_preferences, server.pool = True, [prp(1279), prp(1283), double_check(1277), double_check(1289)]
    member.join("--work", "first-test")
    member.work()
    kinds = [request.kind for request in server.requests if request.kind in ("po", "ga", "ar")]
    assert kinds[:5] == ["po", "ga", "ar", "po", "ga"]
    assert [result["exponent"] for result in results(member.folder)] == [1277, 1279, 1283]
    assert server.pool == [double_check(1289)]


def test_fetching_ends_if_the_server_refuses_the_first_results(member, server):
    server.pool = [double_check(p) for p in (1277, 1283, 1289, 1291)]
    server.fail("ar", v5(45, "unknown program"), times=3)
    member.join()
    assert "refused every result" in member.work().err
    assert (server.pool, server.reserved) == ([double_check(1291)], {})
    member.join()
    member.work()
    assert len(server.credited) == 1


@pytest.mark.slow_in_wine
def test_a_refused_result_and_its_proof_are_kept_and_shown(member, server):
    server.pool = [prp(1277)]
    server.fail("ar", v5(48, "illegal \x1b[2J residue"))
    member.join()
    member.work()
    (refused,) = member.run("results", "--json").json["refused"]
    assert [refused["line"]] == lines(member.folder / "results.txt")
    assert (member.folder / refused["proof"]).is_file()
    assert "error 48 (illegal residue): illegal \\x1b[2J" in member.run("status", "--json").json["problems"][0]
    assert "was refused" in member.run("results").err
    assert json.loads(*lines(member.folder / "primenet-replies.txt"))["code"] == 48
    assert (server.made("proof_upload"), server.reserved) == ([], {})


def test_a_result_that_cannot_be_sent_fails_the_run_and_goes_with_the_next(member, server):
    server.pool = [double_check(1277)]
    server.fail("ar", v5(7, "parameter sc"))
    member.join()
    assert "1 result could not be sent" in member.work(status=1).err
    assert len(server.made("ar")) == 1
    assert "parameter sc" in member.run("status", "--json").json["problems"][0]
    member.work()
    assert (len(server.credited), member.run("status", "--json").json["problems"]) == (1, [])


def test_work_that_cannot_run_is_given_back_though_the_server_offers_it_first_each_time(member, server):
    ecm = {"w": 5, "n": 1277, "A": 1, "b": 2, "c": -1, "B1": 1000, "B2": 0, "CR": 1}
    server.pool = [ecm, prp(1283, c=1), double_check(1289)]
    member.join()
    assert "scops does no ECM" in member.work().err
    assert ([work["n"] for work in server.returned], server.reserved, len(server.credited)) == ([1277, 1283], {}, 1)


@pytest.mark.slow_in_wine
def test_the_users_own_lines_are_reserved_unless_they_say_otherwise(member, server):
    server.reserve(prp(1283), "another machine")
    own = [
        "PRP=1,2,1277,-1",
        "Test=N/A,1279",
        "PRP=1,2,1283,-1",
        "Factor=60012163,30,32",
        "B1=50;Pfactor=1,2,6373,-1,20,1",
    ]
    put(member.folder, "worktodo.txt", own)
    member.join()
    member.step()
    assert [line.split("=")[-1].split(",")[0].isalnum() for line in queue(member.folder)] == [1, 0, 0, 1, 1]
    assert [fields["n"] for fields in server.made("ra")] == ["1277", "1283", "60012163", "6373"]
    member.work()
    assert (len(server.credited), len(server.made("ra")), len(server.reserved)) == (6, 4, 1)


def test_work_that_the_server_withdraws_leaves_the_queue(member, server):
    put(member.folder, "worktodo.txt", [f"DoubleCheck={AID},1277"])
    member.join()
    member.step()
    assert "withdrawn" in member.work().err
    assert (queue(member.folder), results(member.folder), server.made("au")) == ([], [], [])
    assert AID in (member.folder / "set-aside.txt").read_text()


def test_a_mistyped_line_stays_reserved_while_it_is_corrected(member, server):
    server.pool = [double_check(1277)]
    member.join()
    member.step()
    (line,) = queue(member.folder)
    put(member.folder, "worktodo.txt", [f"{line}x,"])
    assert "set-aside.txt" in member.work().err
    put(member.folder, "worktodo.txt", [line])
    member.work()
    assert (server.returned, len(server.credited), member.ledger.held) == ([], 1, {})


def test_a_card_gets_other_work_when_its_only_line_fails(member, server, monkeypatch):
    def method_for(task, folder):
        if task.exponent == 1277:
            raise DeviceError("the card is lost")
        return real(task, folder)

    real, server.pool = jobs.method_for, [double_check(1277), double_check(1283)]
    monkeypatch.setattr(jobs, "method_for", method_for)
    member.join()
    member.end_safe_start()
    member.work(status=1)
    assert [key[0] for key in server.credited] == [1283]


def test_the_proof_of_a_result_that_was_pasted_before_the_folder_joined_is_uploaded(member, server):
    server.pool = [prp(1277)]
    server.fail("ar", v5(40, "already sent"), after_serving=True)
    member.join()
    member.work()
    assert len(server.proofs) == 1


def test_trial_factoring_that_ends_in_a_moment_still_gives_a_speed_for_the_stock(member, server, monkeypatch):
    real = jobs.TfJob.run
    monkeypatch.setattr(jobs.TfJob, "run", lambda *words: replace(real(*words), api="cuda", ghz_days_per_day=9000.0))
    server.large_pool = [f"Factor=N/A,{LARGE},33,34"]
    member.join("--work", "tf", "--exponents", "1G:4G")
    member.work()
    assert device_status.read(member.folder).devices[0].speed.ghz_days_per_day == 9000


def test_a_factor_gives_the_queued_test_back(member, server):
    member.join()
    member.end_safe_start()
    machine = account.read(member.folder).hardware_id
    keys = [server.reserve(work, machine) for work in (tf(1321, 12, 13), prp(1321))]
    put(member.folder, "worktodo.txt", [f"Factor={keys[0]},1321,12,13", f"PRP={keys[1]},1,2,1321,-1"])
    member.work()
    assert (server.returned, server.reserved, results(member.folder)[0]["factors"]) == ([prp(1321)], {}, ["7927"])


def test_finish_fetches_nothing_and_sends_what_is_done(member, server):
    server.pool = [double_check(1277)]
    put(member.folder, "worktodo.txt", ["Test=N/A,1283"])
    member.run("work")
    member.join()
    member.run("work", "--finish")
    assert (server.made("ga"), len(server.credited)) == ([], 1)


def test_an_obsolete_client_makes_no_more_contact_and_works_off_its_stock(member, server):
    put(member.folder, "worktodo.txt", ["Test=N/A,1283"])
    member.join()
    server.fail(None, v5(31, "too old"))
    assert "Upgrade scops" in member.run("work", status=2).err
    assert "Upgrade scops" in member.run("work", status=2).err
    assert (len(server.requests), len(results(member.folder))) == (3, 1)


@pytest.mark.slow_in_wine
def test_exponents_from_a_billion_go_to_mersenne_ca(member, server):
    exponents = [LARGE, LARGE + 2, LARGE + 14]
    server.large_pool = [f"Factor=N/A,{p},33,34" for p in exponents]
    server.fail("tf1G.php", Drop(), after_serving=True)
    server.fail("submit-results.php", Drop(), after_serving=True)
    member.join("--work", "tf", "--exponents", "1G:10G", "--bits", "33:34")
    member.work()
    assert ([key[0] for key in server.credited], server.large, member.ledger.refused) == (exponents, {}, [])
    assert (server.made("ga"), server.made("ar"), server.made("tf1G.php")[0]["tf_limit"]) == ([], [], "34")
    server.large_pool = [f"Factor=N/A,{LARGE},34,35"]
    member.step()
    assert member.run("leave", "--json").json["returned"] == server.returned == [f"Factor=N/A,{LARGE},34,35"]
    assert queue(member.folder) == []


def test_leave_sends_what_is_finished_and_gives_back_all_else(member, server):
    server.pool = [prp(1277)]
    member.join()
    member.step()
    (member.folder / "primenet.account").rename(member.folder / "away")
    member.run("work")
    (member.folder / "away").rename(member.folder / "primenet.account")
    machine = account.read(member.folder).hardware_id
    server.reserve(double_check(1289), machine)  # its reply was lost
    put(member.folder, "worktodo.txt", [f"Test={server.reserve(double_check(1283), machine)},1283", "Test=N/A,127"])
    server.interfere = lambda request, serve: Drop()
    assert "has not left" in member.run("leave", status=1).err
    server.interfere = lambda request, serve: serve()
    assert len(queue(member.folder)) == 2
    assert len(member.run("leave", "--json").json["returned"]) == 2
    assert (len(server.credited), len(server.proofs), server.reserved) == (1, 1, {})
    assert queue(member.folder) == ["Test=N/A,127"]
    count = len(server.requests)
    member.run("work")
    assert "has not joined" in member.run("leave", status=2).err
    assert len(server.requests) == count
    member.join()
    assert len(server.computers) == 1


def test_a_folder_of_autoprimenets_is_left_alone_until_it_is_taken_over(member, server):
    computer, machine = "ab" * 16, "cd" * 16
    server.computers[computer] = machine
    keys = [server.reserve(work, machine, 1) for work in (prp(1277), cert(521))]
    settings = [
        "[PrimeNet]",
        f"username = {USER}",
        "ComputerID = attic",
        "memory = 8",
        "Memory = 7",
        "WorkPreference = 101",
    ]
    put(member.folder, "prime.ini", [*settings, f"ComputerGUID = {computer}", f"HardwareGUID = {machine}"])
    put(member.folder, "worktodo-1.txt", [f"PRP={keys[0]},1,2,1277,-1"])
    put(member.folder, "certwork-1.txt", [f"Cert={keys[1]},1,2,521,-1,100"])
    put(member.folder, "results-1.txt", [foreign := json.dumps({"aid": AID, "program": {"name": "prpll"}})])
    assert "--take-over" in member.join(status=2).err
    assert "--report-results" in member.join("--take-over", status=2).err
    assert server.requests == []
    put(member.folder, "results_sent-1.txt", [foreign])
    joined = member.run("join", "--take-over", "--server", server.url, "--device", "cpu", "--json").json
    assert (joined["user"], joined["computer"], joined["cards"][0]["kind"]) == (USER, "attic", "101")
    member.work()
    assert (len(server.credited), len(server.proofs), server.reserved, [*server.computers]) == (2, 1, {}, [computer])
    count = len(server.requests)
    put(member.folder, "prime.ini", settings)
    assert "AutoPrimeNet serves" in member.work().err
    assert "AutoPrimeNet serves" in member.step().halt
    member.run("leave", status=2)
    assert len(server.requests) == count


def test_the_folders_of_autoprimenets_workers_are_taken_over_as_separate_computers(member, server):
    workers = [f"[Worker #{n + 1}]\ndirectory = card{n}\nWorkPreference = {kind}" for n, kind in enumerate([12, 4])]
    put(member.folder, "prime.ini", ["[PrimeNet]", f"username = {USER}", f"ComputerGUID = {'ab' * 16}", *workers])
    put(member.folder, "card1/worktodo.txt", [f"Test={server.reserve(double_check(1277), 'theirs', 1)},1277"])
    unsent = put(member.folder, "card0/results.txt", [json.dumps({"aid": AID, "program": {"name": "mfaktc"}})])
    assert "card1" in member.join("--take-over", status=2).err
    assert "--take-over" in member.join("card1", status=2).err
    assert "--report-results" in member.join("card1", "--take-over", status=2).err
    assert server.requests == []
    unsent.unlink()
    joined = member.run("join", "card1", "--take-over", "--server", server.url, "--device", "cpu", "--json")
    assert (joined.json["user"], joined.json["cards"][0]["kind"], "card0" in joined.err) == (USER, "4", True)
    member.join("card0")
    member.work("card1")
    assert (len(server.credited), server.reserved, len(server.computers.keys() - {"ab" * 16})) == (1, {}, 2)


def test_the_cards_work_while_the_server_keeps_the_connector_waiting(member, server):
    def wait_for_the_cards(request, serve):
        deadline = time.monotonic() + 120
        while len(results(member.folder)) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        done_by_then.append(len(results(member.folder)))
        return serve()

    put(member.folder, "worktodo.txt", ["Test=N/A,1277", "Test=N/A,1283"])
    member.join()
    server.interfere, server.pool, done_by_then = wait_for_the_cards, [double_check(1289)], []
    member.work("--workers", "2")
    assert (done_by_then[0], len(server.credited), server.options["nw"]) == (2, 3, 2)


def test_a_connector_whose_process_ends_is_started_again(member, server, monkeypatch):
    real, crashes = exchange.step, [DeviceError("its process ended with status -9")]

    def step(*arguments):
        if crashes:
            raise crashes.pop()
        return real(*arguments)

    server.pool = [double_check(1277)]
    member.join()
    monkeypatch.setattr(exchange, "step", step)
    monkeypatch.setattr(connector, "_RESTART_SECONDS", 0)
    assert "starts again" in member.work().err
    assert len(server.credited) == 1


def test_what_is_finished_is_sent_when_the_time_is_up(member, server):
    put(member.folder, "worktodo.txt", ["Test=N/A,1277"])
    member.run("work")
    member.join()
    member.run("work", "--for", "0.001ms")
    assert (len(server.credited), server.made("ga")) == (1, [])
