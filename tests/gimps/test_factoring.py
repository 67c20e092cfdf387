"""Trial factoring and P-1 in `scops work`."""

import signal
import threading
from pathlib import Path

import pytest

import gimps_files as files
from gimps_files import AID, lines, put, results, small_factors, snapshot
from known_answers import FINAL
from scops.base.errors import DeviceError
from scops.gimps.scheduler import jobs
from scops.mersenne.tf.audit import Unreliable
from scops.mersenne.tf.finder import Finder
from volunteer import interrupt

P = 60012163
FIRST, SECOND, THIRD = map(str, small_factors(P, 1, 42))  # of 35, 39 and 39 bits, in the classes 188, 2588 and 2772
# M4099 has the factor 2 * 9 * 4099 + 1, and M1277 has none below 2^68.
FINDS, FINDS_NONE = f"B1=20,B2=20;PRP={AID},1,2,4099,-1,10,1", f"B1=20,B2=500;PRP={AID},1,2,1277,-1,60,1.3 # mine"
CLEAN = {"results.txt", "scops.log", "worktodo.txt"}


def levels(folder):
    return [(r["bitlo"], r["bithi"], r["status"], r.get("factors"), r["rangecomplete"]) for r in results(folder)]


def kinds(folder):
    return [(result["worktype"], result["status"]) for result in results(folder)]


@pytest.fixture
def held_gcd(monkeypatch):
    """No GCD ends until this event is set."""
    go, real = threading.Event(), jobs.search.conclude
    monkeypatch.setattr(jobs.search, "conclude", lambda *arguments: go.wait(60) and real(*arguments))
    return go


@pytest.mark.parametrize(
    ("stop", "last"),
    [
        ([], [(38, 39, "F", [SECOND, THIRD], True)]),
        (["--stop-after-factor", "class"], [(38, 39, "F", [SECOND], False)]),
        (["--stop-after-factor", "never"], [(38, 39, "F", [SECOND, THIRD], True), (39, 40, "NF", None, True)]),
    ],
    ids=["level", "class", "never"],
)
def test_each_level_has_its_own_result_with_a_checksum(stop, last, volunteer):
    queue = put(volunteer.folder, "worktodo.txt", [f"Factor={AID},{P},37,40"])
    volunteer.work(*stop)
    assert (levels(volunteer.folder), lines(queue)) == ([(37, 38, "NF", None, True), *last], [])
    for result in results(volunteer.folder):
        assert (result["worktype"], result["exponent"], result["aid"]) == ("TF", P, AID)
        assert result["checksum"] == {"version": 1, "checksum": files.tf_checksum(result)}
    assert set(snapshot(volunteer.folder)) == CLEAN


def test_a_published_factor_comes_out_of_a_level_that_is_stopped_and_resumed_on_a_device(volunteer, device):
    put(volunteer.folder, "worktodo.txt", ["Factor=60000067,53,54"])
    volunteer.after_class(500, interrupt)
    volunteer.work("--device", device.index, "--api", device.api, status=130)
    assert results(volunteer.folder) == []
    assert "resuming from" in volunteer.work("--device", device.index, "--api", device.api).err
    assert levels(volunteer.folder) == [(53, 54, "F", ["16893394224269153"], True)]
    (result,) = results(volunteer.folder)
    assert result["program"]["details"].lower() == device.api.partition(":")[0]
    assert result["checksum"]["checksum"] == files.tf_checksum(result)


def test_the_primes_of_a_composite_hit_are_reported_once_and_end_no_line(volunteer, monkeypatch):
    hits = {8: [233], 18: [233, 1103], 19: [233, 2089], 22: [1103, 2089]}
    monkeypatch.setattr(
        Finder, "search", lambda _, level, classes, __: ((n, hits.get(level.bits, [])) for n in classes)
    )
    put(volunteer.folder, "worktodo.txt", ["Factor=29,7,8", "Factor=29,17,22"])
    volunteer.work()
    found = {result["bithi"]: result.get("factors") for result in results(volunteer.folder)}
    assert found == {8: ["233"], 18: ["1103"], 19: ["2089"], 20: None, 21: None, 22: None}
    for result in results(volunteer.folder):
        assert result["status"] == ("F" if "factors" in result else "NF")
        assert result["checksum"]["checksum"] == files.tf_checksum(result)


def test_a_device_that_misses_factors_gets_other_work_only(volunteer):
    def fail(runner):
        raise Unreliable("too few near misses")

    queue = put(volunteer.folder, "worktodo.txt", [*(left := [f"Factor={P},37,38", "Factor=29,7,8"]), "Test=127"])
    volunteer.after_class(0, fail)
    failed = volunteer.work("--json", status=1).json["failed"]
    assert [line["reason"] for line in failed] == ["too few near misses"] * 2
    assert (kinds(volunteer.folder), lines(queue)) == ([("LL", "P")], left)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_line_starts_higher_after_each_level_and_keeps_its_form(encoding, volunteer, monkeypatch):
    def content(low):
        return f"# mine\r\nfactor = N/A, M{P}, {low}, 38 // 35\r\nECM2=1\r\n".encode(encoding)

    monkeypatch.setattr(jobs, "_ENOUGH_SECONDS", 0)
    queue, seen = put(volunteer.folder, "worktodo.txt", content(35)), []
    for low in (35, 36):
        volunteer.when_told(f"no factor in 2^{low} to", lambda: seen.append(queue.read_bytes()))
    volunteer.work()
    assert (seen, queue.read_bytes()) == ([content(36), content(37)], "# mine\r\nECM2=1\r\n".encode(encoding))


def test_the_next_line_begins_while_the_last_is_reported_but_overtakes_no_level(volunteer, monkeypatch):
    monkeypatch.setattr(jobs, "_ENOUGH_SECONDS", 0)
    put(volunteer.folder, "worktodo.txt", ["Factor=29,1,3", "Factor=31,1,2", "Test=127"])
    err = volunteer.work().err
    steps = ["starting Factor=29,2,3", "starting Factor=31", "in 2^2 to 2^3.", "M31 has no factor", "starting Test"]
    assert sorted(steps, key=err.index) == steps


def test_a_range_that_is_widened_during_its_search_goes_on(volunteer):
    put(volunteer.folder, "worktodo.txt", [f"Factor={P},35,36", f"Factor={P},39,40"])
    edited = [f"Factor={P},39,40", f"Factor={AID},{P},35,37"]
    volunteer.after_class(0, lambda _: put(volunteer.folder, "worktodo.txt", edited))
    volunteer.work()
    assert [(r["bithi"], r.get("aid")) for r in results(volunteer.folder)] == [(36, AID), (40, None), (37, AID)]


def test_a_worker_that_loses_its_device_goes_on_with_the_next_class(volunteer):
    def lose(runner):
        asked.clear()
        raise DeviceError("the card fell off the bus")

    put(volunteer.folder, "worktodo.txt", [f"Factor={P},37,39"])
    asked = volunteer.watch_classes()
    volunteer.after_class(2588, lose)
    volunteer.work()
    assert min(asked) > (39, 2588)
    assert levels(volunteer.folder) == [(37, 38, "NF", None, True), (38, 39, "F", [SECOND, THIRD], True)]


def test_a_long_level_that_only_memory_holds_waits_for_room(volunteer, monkeypatch):
    monkeypatch.setattr("scops.base.job._PRECIOUS_SECONDS", 0)
    put(volunteer.folder, "worktodo.txt", [f"Factor={P},38,39"])
    volunteer.when_told("done, and waits", volunteer.fill_the_disk_for(".*.partial"))
    assert volunteer.work().err.count("starting ") == 1
    assert levels(volunteer.folder) == [(38, 39, "F", [SECOND, THIRD], True)]


def test_a_level_whose_result_does_not_fit_on_the_disk_is_not_searched_again(volunteer):
    put(volunteer.folder, "worktodo.txt", [f"Factor={P},38,39"])
    free = volunteer.fill_the_disk_for(".*.finishing.*")
    assert SECOND in volunteer.work(status=1).err.splitlines()[-1]
    free()
    asked = volunteer.watch_classes()
    volunteer.work()
    assert (asked, levels(volunteer.folder)) == ([], [(38, 39, "F", [SECOND, THIRD], True)])


def test_no_part_of_an_assignment_that_an_editor_brings_back_is_done_again(volunteer):
    others = [FINDS, f"Pminus1={AID},1,2,1063,-1,20,100"]
    put(volunteer.folder, "worktodo.txt", [f"Factor={AID},{P},35,37", *others, f"Pminus1={AID},1,2,1277,-1,20,20"])
    volunteer.work()
    queue = put(volunteer.folder, "worktodo.txt", [f"Factor={AID},{P},35,38", *others, FINDS_NONE])
    again = volunteer.work("--json").json["results"]
    assert ([(r["worktype"], r.get("bithi")) for r in again], lines(queue)) == ([("TF", 38), ("PRP-3", None)], [])


def test_the_lines_of_p_minus_1_give_their_factors_and_the_bounds_that_were_covered(volunteer, device):
    queue = [
        f"Pminus1={AID},1,2,5009,-1,20,200,20",
        'B1=9,B2=9;Pfactor=1,2,4099,-1,10,1,"73783"',
        "Pfactor=1277,68,1",
    ]
    put(volunteer.folder, "worktodo.txt", queue)
    err = volunteer.work("--device", device.index, "--api", device.api, "--user", "me", "--pm1-memory", 1.5).err
    found, known, chosen = results(volunteer.folder)
    expected = {"worktype": "P-1", "exponent": 5009, "status": "F", "b1": 20, "b2": 200, "aid": AID, "user": "me"}
    assert (expected | {"factors": ["36425449"]}).items() <= found.items()  # 2 * 36 * 101 * 5009 + 1
    assert found["fft-length"] > 5009 / 50
    assert (known["status"], known["known-factors"], known["b1"], "b2" in known) == ("NF", ["73783"], 9, False)
    assert chosen["status"] == "NF"
    assert f"B1 = {chosen['b1']:,} and B2 = {chosen.get('b2', chosen['b1']):,}, whose chance of a factor is" in err
    assert set(snapshot(volunteer.folder)) == CLEAN
    assert len(volunteer.run("results").out.splitlines()) == 3


def test_a_factor_from_stage_1_leaves_out_stage_2_unless_a_line_of_p_minus_1_asks_for_it(volunteer):
    queue = ["B1=20,B2=200;PRP=1,2,4099,-1,10,1", "Pminus1=1,2,4099,-1,20,200", "Pminus1=1,2,4099,-1,20,0"]
    put(volunteer.folder, "worktodo.txt", queue)
    volunteer.work()
    found = [("73783" in result["factors"], result.get("b2")) for result in results(volunteer.folder)]
    assert found == [(True, None), (True, 200), (True, None)]


def test_the_number_itself_is_never_reported_as_its_factor(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Pminus1=1,2,11,-1,100,100", "Pminus1=1,2,13,-1,100,100"])
    volunteer.work()
    assert [result.get("factors") for result in results(volunteer.folder)] == [["23", "89"], None]


@pytest.mark.parametrize(
    ("line", "done", "test"),
    [(FINDS_NONE, FINDS_NONE.replace("1.3", "0"), "prp"), (f"Test={AID},1277,60,0", f"Test={AID},1277,60,1", "ll")],
)
def test_a_test_follows_its_p_minus_1_and_its_line_says_so_in_between(line, done, test, volunteer):
    queue, seen = put(volunteer.folder, "worktodo.txt", [line]), []
    volunteer.when_told("P-1 found no factor", lambda: seen.extend(lines(queue)))
    volunteer.work()
    pm1, final = results(volunteer.folder)
    assert (seen, pm1["status"], pm1["aid"], final["res64"], final["aid"]) == (
        [done],
        "NF",
        AID,
        FINAL[test, 1277],
        AID,
    )


def test_the_device_goes_on_during_a_gcd_and_the_run_waits_for_it(volunteer, held_gcd):
    put(volunteer.folder, "worktodo.txt", ["Pminus1=1,2,4099,-1,20,20", "Test=127"])
    volunteer.when_told("M127 is prime", held_gcd.set)
    volunteer.work()
    assert kinds(volunteer.folder) == [("LL", "P"), ("P-1", "F")]


def until_the_test_is_stopped(volunteer, held_gcd):
    def wait(monitor):
        held_gcd.set()
        while monitor._context.stop.status is None:
            threading.Event().wait(0.001)

    volunteer.at(1, wait)


def test_a_factor_cancels_the_test_that_has_begun_meanwhile(volunteer, held_gcd):
    queue = put(volunteer.folder, "worktodo-0.txt", [FINDS])
    until_the_test_is_stopped(volunteer, held_gcd)
    assert "M4099: PRP" in volunteer.work().err
    assert ([result["factors"] for result in results(volunteer.folder, "results-0.txt")], lines(queue)) == (
        [["73783"]],
        [],
    )
    assert {path.name for path in volunteer.folder.iterdir()} == {"results-0.txt", "scops.log", "worktodo-0.txt"}


def test_without_a_factor_the_test_keeps_what_it_has_done_meanwhile(volunteer, held_gcd):
    put(volunteer.folder, "worktodo.txt", ["B1=20,B2=20;Test=1277,60,0"])
    until_the_test_is_stopped(volunteer, held_gcd)
    assert "resuming from iteration" in volunteer.work().err
    assert [result.get("res64") for result in results(volunteer.folder)] == [None, FINAL["ll", 1277]]


def test_a_head_start_that_ends_before_the_gcd_counts_towards_the_test_and_its_proof(volunteer, held_gcd):
    put(volunteer.folder, "worktodo.txt", [FINDS_NONE, "Test=127"])
    volunteer.when_told("M127 is prime", held_gcd.set)
    assert "resuming from iteration 63 " in volunteer.work().err
    assert kinds(volunteer.folder) == [("LL", "P"), ("P-1", "NF"), ("PRP-3", "C")]
    assert Path("proof-held/1277-2.proof").read_bytes() == files.proof(1277, 2)


def test_a_test_never_gets_to_its_result_before_its_gcd(volunteer, held_gcd):
    put(volunteer.folder, "worktodo.txt", [FINDS, "Test=127"])
    volunteer.when_told("M127 is prime", held_gcd.set)
    volunteer.work()
    assert kinds(volunteer.folder) == [("LL", "P"), ("P-1", "F")]


def test_a_stop_during_the_gcd_loses_no_factor_and_repeats_no_stage(volunteer, held_gcd):
    put(volunteer.folder, "worktodo.txt", [FINDS])
    volunteer.at(1, lambda monitor: (interrupt(monitor), held_gcd.set()))
    volunteer.work(status=130)
    assert results(volunteer.folder) == []
    assert "resuming before the GCD" in volunteer.work().err
    assert (kinds(volunteer.folder), set(snapshot(volunteer.folder))) == ([("P-1", "F")], CLEAN)


@pytest.mark.parametrize(("failures", "status", "found"), [(2, 0, [("P-1", "F")]), (3, 1, [])])
def test_a_gcd_that_fails_is_tried_three_times(failures, status, found, volunteer, monkeypatch):
    def conclude(*arguments):
        if next(left, None) is not None:
            raise DeviceError("its process ended with status -9")
        return real(*arguments)

    left, real = iter(range(failures)), jobs.search.conclude
    monkeypatch.setattr(jobs.search, "conclude", conclude)
    queue = put(volunteer.folder, "worktodo.txt", [FINDS])
    volunteer.work(status=status)
    assert (kinds(volunteer.folder), lines(queue)) == (found, [FINDS] * status)


@pytest.mark.parametrize("owner", ["scops", "PRPLL"])
def test_a_test_that_is_under_way_goes_on_without_p_minus_1(owner, volunteer):
    if owner == "scops":
        volunteer.run("prp", 4099, "--iters", 1000)
    else:
        put(volunteer.folder, "4099/4099-000001000.prp", files.prpll_prp(4099, 1000))
    put(volunteer.folder, "worktodo.txt", [FINDS])
    err = volunteer.work("--proof", 0).err
    assert err.index("P-1 that its line asks for is left out") < err.index("resuming from iteration 1,000")
    assert [result["res64"] for result in results(volunteer.folder)] == [FINAL["prp", 4099]]


def test_p_minus_1_that_has_begun_is_finished_and_costs_a_test_under_way_no_checkpoint(volunteer):
    volunteer.run("pm1", 4099, "--b1", 20, "--b2", 20, "--keep")
    volunteer.run("prp", 4099, "--iters", 1000)
    put(volunteer.folder, "worktodo.txt", [FINDS])
    assert "checkpoints of the cancelled test of M4099 are kept" in volunteer.work().err
    assert kinds(volunteer.folder) == [("P-1", "F")]
    assert set(snapshot(volunteer.folder)) == {*CLEAN, "M4099-prp-0000001000.ckpt", "M4099-prp-proof/513"}


def test_a_test_from_the_command_line_runs_at_once_though_its_line_asks_for_p_minus_1(volunteer):
    queue = put(volunteer.folder, "worktodo.txt", [FINDS])
    volunteer.run("-prp", 4099)
    assert (kinds(volunteer.folder), lines(queue)) == ([("PRP-3", "C")], [])


def test_a_gcd_that_ends_under_a_lock_is_reported_once_the_lock_goes(volunteer):
    put(volunteer.folder, "worktodo.txt", [FINDS_NONE])
    lock = put(volunteer.folder, "results.txt.lck", b"")
    volunteer.when_told("waiting for results.txt.lck", lambda: signal.raise_signal(signal.SIGINT))
    volunteer.work(status=130)
    lock.unlink()
    assert "chance of a factor" not in volunteer.work().err
    assert kinds(volunteer.folder) == [("P-1", "NF"), ("PRP-3", "C")]
