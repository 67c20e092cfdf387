"""The connector by itself, over days of a clock that the tests move."""

import itertools
import json
import shutil
from collections import Counter
from pathlib import Path

import gmpy2
import pytest

from gimps_files import lines, put
from primenet_server import Drop, Raw, cert, double_check, md5, prp, tf, v5
from scops.base.progress import Progress
from scops.gimps.files import device_status, set_aside, tasks
from scops.gimps.files.device_status import DeviceSpeed, DeviceStatus, FolderStatus
from scops.gimps.primenet import account, assignments, proof_upload, standing, stock
from scops.gimps.primenet.account import CardProfile
from scops.gimps.primenet.client import Recollection
from volunteer import Killed

pytestmark = pytest.mark.slow_in_wine

DAY, P = 86400, 100_000_007
VECTORS = Path(__file__).parents[2] / "vectors"


def large_tests(count):
    exponents = [P]
    while len(exponents) < count:
        exponents.append(int(gmpy2.next_prime(exponents[-1])))
    return [prp(p) for p in exponents]


def show_speed(member, days_for_a_test, running="", done=0):
    speed = DeviceSpeed({P: days_for_a_test * DAY / P})
    work = (tasks.parse(running), running, Progress(done, P, 0.001, 0, words=5 << 20)) if running else ()
    device = DeviceStatus(0, "cpu", "Processor", None, speed, *work)
    device_status.write(member.folder, FolderStatus(True, device_status.time.time(), [device]))


def run_for(member, clock, seconds):
    end = clock.now + seconds
    while clock.now < end:
        clock.now = min(member.step().due_at, clock.now + 3600, end)


@pytest.fixture
def clock(member):
    member.join("--work", "first-test")
    member.end_safe_start()
    return member.stop_the_clock()


def test_only_one_assignment_is_held_before_a_result_is_accepted(member, server):
    server.pool = [tf(P, 60, 61), *large_tests(5), cert(521)]
    member.join()
    show_speed(member, 0.1)
    member.step([CardProfile("cpu", "Processor", kind) for kind in ("first-test", "tf")])
    assert [(each.work["w"], each.worker) for each in server.reserved.values()] == [(2, 1)]
    assert server.preferences == {"": 101, "0": 101, "1": 12}


@pytest.mark.parametrize(("days_for_a_test", "count"), [(None, 1), (30, 1), (2, 4), (0.41, 18)])
def test_the_stock_lasts_a_week_at_the_measured_speed(member, server, clock, days_for_a_test, count):
    server.pool = large_tests(20)
    if days_for_a_test:
        show_speed(member, days_for_a_test)
    member.step()
    assert len(lines(member.folder / "worktodo.txt")) == len(server.reserved) == len(server.made("ap")) == count


def test_the_lines_far_down_the_stock_are_reported_only_weekly(member, server, clock, monkeypatch):
    monkeypatch.setattr(assignments, "NEXT_LINES", 1)
    server.pool = large_tests(2)
    show_speed(member, 4)
    for _ in range(8):
        member.step()
        clock.now += DAY
    reports = Counter((fields["k"], int(fields["d"])) for fields in server.made("ap"))
    assert [(seconds, count) for (_, seconds), count in reports.items()] == [(DAY, 8), (7 * DAY, 2)]


def test_a_deleted_line_is_given_back_after_a_week_unless_it_returns_or_another_computer_has_it(member, server, clock):
    deleted, moved, restored = server.pool = large_tests(3)
    show_speed(member, 3)
    member.step()
    held = lines(member.folder / "worktodo.txt")
    server.reserved[tasks.aid_of(held[1])].machine = "another"
    for kept in [], [], held[2:]:
        put(member.folder, "worktodo.txt", kept)
        member.step()
        clock.now += 3 * DAY
    assert (server.returned, len(standing.read(member.folder).problems)) == ([], 2)
    member.step()
    assert (server.returned, [each.work for each in server.reserved.values()]) == ([deleted], [moved, restored])
    assert (lines(member.folder / "worktodo.txt"), standing.read(member.folder).problems) == (held[2:], [])


def test_a_line_that_fails_is_no_stock_and_is_given_back_after_a_day_unless_it_was_begun(member, server, clock):
    server.pool = begun, *others = large_tests(5)
    put(member.folder, f"M{begun['n']}-prp-0000001000.ckpt", b"")
    for _ in range(5):
        member.step(failed_lines=lines(member.folder / "worktodo.txt"))
    assert (len(server.reserved), server.returned) == (3, [])
    clock.now += DAY
    member.step(failed_lines=lines(member.folder / "worktodo.txt"))
    assert (server.returned, [each.work for each in server.reserved.values()]) == (others[:2], [begun, others[2]])


def test_a_lost_assignment_is_found_in_a_long_list_from_which_a_lost_result_has_gone(
    member, server, clock, monkeypatch
):
    monkeypatch.setattr(stock, "_SHORT_LIST", 0)
    key = server.reserve(double_check(1277), account.read(member.folder).hardware_id)
    put(member.folder, "worktodo.txt", [f"DoubleCheck={key},1277"])
    member.step()
    (member.folder / "primenet.account").rename(member.folder / "away")
    member.run("work")
    (member.folder / "away").rename(member.folder / "primenet.account")
    server.pool, member.memory = large_tests(1), Recollection()
    server.fail("ar", Drop(), after_serving=True)
    server.fail("ga", Drop(), after_serving=True)
    run_for(member, clock, 60)
    assert [tasks.aid_of(line) for line in lines(member.folder / "worktodo.txt")] == [*server.reserved] != []


def test_work_that_ended_before_its_queueing_was_stored_is_not_queued_again(member, server, clock):
    server.pool = [double_check(1277)]
    member.step()
    ledger = member.ledger
    for holding in ledger.held.values():
        holding.is_queued = False  # as a kill leaves it, just after the line was written
    account.write_ledger(member.folder, ledger)
    (member.folder / "primenet.account").rename(member.folder / "away")
    member.run("work")
    (member.folder / "away").rename(member.folder / "primenet.account")
    server.fail("ar", Drop())
    run_for(member, clock, 60)
    assert (lines(member.folder / "worktodo.txt"), member.ledger.held, len(server.credited)) == ([], {}, 1)


def test_progress_counts_the_work_ahead_and_a_guessed_date_is_put_right(member, server, clock):
    server.pool = large_tests(2)
    member.step()
    show_speed(member, 4, *lines(member.folder / "worktodo.txt"), done=P // 4)
    member.step()
    _, running, waiting = server.made("ap")
    assert (running["p"], running["stage"], running["fftlen"]) == ("25.0000", "PRP", str(5 << 20))
    assert [int(running["e"]), int(waiting["e"])] == pytest.approx([3 * DAY, 7 * DAY], rel=0.01)


def test_a_week_of_one_long_test_takes_five_requests_a_day_across_restarts(member, server, clock):
    server.pool = large_tests(2)
    show_speed(member, 30)
    run_for(member, clock, 3600)
    server.requests.clear()
    for _ in range(14):
        member.memory = Recollection()
        run_for(member, clock, DAY / 2)
    assert Counter(request.kind for request in server.requests) == {"ap": 7, "uc": 7, "ga": 21}  # for Certs


def test_a_week_offline_takes_a_request_every_70_minutes_and_loses_nothing(member, server, clock):
    server.pool = large_tests(20)
    show_speed(member, 1.01)
    member.step()
    held, times = lines(member.folder / "worktodo.txt"), []
    server.interfere = lambda request, serve: times.append(clock.now) or v5(3, "busy")
    run_for(member, clock, 7 * DAY)
    gaps = [round(later - earlier) for earlier, later in itertools.pairwise(times)]
    assert gaps == [min(2**count, 4200) for count in range(len(gaps))]
    assert (lines(member.folder / "worktodo.txt"), len(held)) == (held, 7)
    assert "error 3 (busy)" in standing.read(member.folder).problems[0]
    server.interfere = lambda request, serve: serve()
    run_for(member, clock, 2 * 4200)
    assert standing.read(member.folder).problems == []


def test_a_server_that_asks_for_time_gets_it(member, server, clock):
    server.fail(None, Raw("", 503, {"Retry-After": "900"}))
    assert member.step().due_at == clock.now + 900


def test_a_server_without_work_is_asked_ever_more_rarely(member, server, clock):
    run_for(member, clock, DAY)
    assert 20 < sum("cert" not in fields for fields in server.made("ga")) <= 24


def test_a_lost_reply_is_made_up_for_from_the_servers_list(member, server, clock):
    server.pool = large_tests(3)
    server.fail("ga", Drop(), after_serving=True)
    member.step()
    member.memory = Recollection()
    member.step()
    assert [fields.get("a") for fields in server.made("ga") if "cert" not in fields] == [None, "0", "1"]
    assert [tasks.aid_of(line) for line in lines(member.folder / "worktodo.txt")] == [*server.reserved]


def test_a_damaged_ledger_is_rebuilt_from_the_servers_list(member, server, clock):
    server.reserve(double_check(1277), account.read(member.folder).hardware_id)
    (member.folder / "primenet.ledger").write_bytes(b"\0" * 99)
    member.step()
    assert [tasks.aid_of(line) for line in lines(member.folder / "worktodo.txt")] == [*server.reserved]


@pytest.mark.parametrize(
    ("code", "requests", "computers"),
    [(30, "uc po", 2), (33, "uc po", 2), (32, "uc", 1), (34, "po", 1), (3, "", 1), (11, "ga", 1)],
)
def test_an_error_about_the_computer_is_put_right_and_the_request_repeated(
    member, server, clock, code, requests, computers
):
    server.pool = large_tests(1)
    server.fail("ga", v5(code, "a fault"))
    run_for(member, clock, 2)
    kinds = [request.kind for request in server.requests if "cert" not in request.fields]
    assert kinds[kinds.index("ga") :] == ["ga", *requests.split(), "ga", "ap"]
    assert len(server.computers) == computers


@pytest.mark.parametrize("code", [4, 5, 9, 21, 31, 46])
def test_an_error_that_needs_the_user_ends_all_contact(member, server, clock, code):
    server.fail("ga", v5(code, "a fault"))
    assert f"error {code}" in member.step().halt
    assert server.requests[-1].kind == "ga"
    assert f"error {code}" in standing.read(member.folder).problems[0]


def test_a_folder_that_is_copied_to_another_machine_becomes_another_computer(member, server, clock):
    member.step(cards := [CardProfile("GPU-1", "RTX 9", "")])
    clock.now += 2
    member.step(cards)
    assert len({*server.computers.values()}) == 2
    assert server.made("uc")[-1]["c"] == "Processor RTX 9"


def test_options_that_are_changed_on_the_web_are_followed(member, server, clock):
    member.step()
    for preference, kept in (4, 4), (5, 4):  # the second is ECM
        server.preferences, server.options["DaysOfWork"] = {"": preference}, 2
        server.options_count += 1
        run_for(member, clock, DAY + 3600)
        joined = account.read(member.folder)
        assert (joined.cards[0].kind, joined.days, server.preferences[""]) == (str(kept), 2, kept)


def test_a_cert_whose_start_value_is_damaged_eight_times_is_given_back(member, server, clock):
    server.pool = [cert(521)]
    server.fail("proof_get_data", Raw(md5(b"a").encode() + b"b" * 66), times=99)
    run_for(member, clock, 600)
    assert (len(server.made("proof_get_data")), server.returned) == (8, [cert(521)])
    assert not [*member.folder.glob("*.cert"), *lines(member.folder / "worktodo.txt")]


def test_an_upload_resumes_where_the_server_stands(member, server, clock, monkeypatch):
    monkeypatch.setattr(proof_upload, "LARGEST_PART", 128)
    content = bytes(range(256)) + b"!"
    path, server.expected_proofs[md5(content)] = put(member.folder, "proof/1277-2.proof", content), (1277, 0, ())
    server.fail("part", Drop(), after_serving=True)
    member.step()
    member.memory = Recollection()
    member.step()
    assert [(each["DataOffset"], each["DataSize"]) for each in server.made("part")] == [
        ("0", "128"),
        ("128", "128"),
        ("256", "1"),
    ]
    assert ([*server.proofs.values()], path.exists()) == ([content], False)


@pytest.mark.parametrize("need", [{"0": 3}, {"2": 9}, [], {"a": None}])
def test_an_upload_that_does_not_advance_is_left_for_later(member, server, clock, need):
    path = put(member.folder, "proof/1277-2.proof", b"abcd")
    answer = Raw(json.dumps({"URLToUse": f"{server.url}/part", "need": need}))
    server.interfere = lambda request, serve: serve() if "t" in request.fields else answer
    run_for(member, clock, 3600)
    assert (len(server.made("proof_upload")), path.exists()) == (5, True)


def test_a_proof_that_is_refused_for_a_day_is_kept_aside(member, server, clock):
    put(member.folder, "proof/1277-2.proof", b"abcd")
    run_for(member, clock, 2 * DAY)
    assert (len(server.made("proof_upload")), [*member.folder.glob("proof*/*")]) == (
        5,
        [member.folder / "proof-refused/1277-2.proof"],
    )
    assert "error 401" in standing.read(member.folder).problems[0]


def test_a_backlog_ends_each_assignment_with_its_last_result_and_a_bad_result_holds_no_other_up(member, server):
    member.join()
    machine = account.read(member.folder).hardware_id
    keys = [server.reserve(work, machine) for work in (double_check(1277), double_check(1289, 0), tf(1283, 14, 16))]
    put(
        member.folder,
        "worktodo.txt",
        [f"Test={keys[0]},1277", f"Test={keys[1]},1289,20,0", f"Factor={keys[2]},1283,14,16"],
    )
    put(member.folder, "prime.ini", [])
    member.work()
    (member.folder / "prime.ini").unlink()
    server.interfere = lambda request, serve: Drop() if request.fields.get("n") == "1277" else serve()
    run_for(member, member.stop_the_clock(), 60)
    ends = [(fields["n"], fields["d"]) for fields in server.made("ar") if fields["n"] != "1277"]
    assert sorted(ends, key=lambda end: end[0]) == [("1283", "0"), ("1283", "1"), ("1289", "0"), ("1289", "1")]


def test_the_stored_account_and_ledger_of_the_first_release_open(tmp_path):
    shutil.copytree(VECTORS / "joined-folder", tmp_path, dirs_exist_ok=True)
    found = standing.read(tmp_path)
    assert (found.user, found.computer, found.credit, len(found.refused)) == ("ada", "attic", 1.25, 1)
    assert [holding.exponent for holding in account.read_ledger(tmp_path).held.values()] == [1289]


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_unwanted_work_is_given_back_despite_a_kill_as_it_is_withdrawn(
    member, server, clock, monkeypatch, is_withdrawn
):
    def withdraw(*arguments):
        monkeypatch.setattr(set_aside, "withdraw", real)
        if is_withdrawn:
            real(*arguments)
        raise Killed

    real, server.pool = set_aside.withdraw, large_tests(1)
    monkeypatch.setattr(set_aside, "withdraw", withdraw)
    server.fail("ap", v5(47, "someone has found a factor"))
    with pytest.raises(Killed):
        member.step()
    member.step()
    assert (server.reserved, member.ledger.held, len(set_aside.withdrawals(member.folder))) == ({}, {}, 1)
