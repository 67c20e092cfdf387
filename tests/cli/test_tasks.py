import json
import math
from pathlib import Path
from xml.etree import ElementTree

import pytest

from client_logs import EINSTEIN, START, STATE, FoldingLog, job, jobs, power_rows
from scops.base import text
from scops.bench.clients import folders
from scops.cli.main import run

HEADER = "time,seconds,device,watts,load,memory_load,core_mhz,memory_mhz,celsius,throttling,version\r\n"
TIMES = [600, 610, 590, 605, 595, 620, 580, 602, 598, 600]


@pytest.fixture
def tasks(capsys, tmp_path, monkeypatch):
    """Writes the files, and runs the command in their folder."""
    monkeypatch.chdir(tmp_path)

    def command(files, *arguments, as_json=True):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else str(content).encode("latin-1"))
        before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
        status = run(["tasks", *map(str, arguments), *["--json"] * as_json])
        assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
        out = capsys.readouterr().out
        found = json.loads(out, parse_constant=pytest.fail) if as_json else out
        assert status == (2 if as_json and "error" in found else 0)
        return found

    return command


def test_boincs_folder_is_found_and_its_applications_are_told_apart_and_named(tasks, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "boinc", lambda: [tmp_path])
    monkeypatch.setattr(folders, "folding", list)
    log = jobs(START, TIMES)[0] + jobs(START, [9000] * 4, 2, "LATeah1075F_{}_1", size=105e12, cpu=1)[0]
    log += job(START + 7000, 5, status=197) + job(START + 100, 50, "h1_0412.80_O3AS_1")
    found = tasks({EINSTEIN: log, "client_state.xml": STATE.format(cards=1)})
    cpu, card, waves = found["applications"]
    assert card["name"] == "Einstein@Home hsgamma&B1G LATeah* (525,000 GFLOP)"
    assert (card["count"], card["median_seconds"], card["ci95"]) == (10, 600, [590, 610])  # the 2nd and 9th of ten
    assert (card["per_day"], card["cpu_share"]) == pytest.approx((144, 0.2))
    assert card["failure_reasons"] == {"exit status 197": 1, "exit status -1073741819": 1}
    assert (cpu["count"], cpu["ci95"], cpu["cpu_share"], waves["name"]) == (4, None, 1, "Einstein@Home h1*")
    assert found["projects"] == [{"name": "Einstein@Home", "count": 900, "failures": 7, "points_per_day": 512345.6}]


def test_serial_numbers_and_random_names_make_no_applications_but_a_cpus_version_does(tasks):
    log = jobs(START, [100] * 30, name="task{}_0")[0]
    log += "".join(job(START, 70, f"{chr(65 + n % 26)}{chr(97 + n // 26)}Q5x_0") for n in range(60))
    log += jobs(START, [60] * 40, name="ps_{}", estimate=70)[0] + jobs(START, [600] * 4, name="ps_{}x")[0]
    found = {each["name"]: each["count"] for each in tasks({"job_log_p.txt": log}, ".")["applications"]}
    assert found == {"p task*": 30, "p other tasks": 60, "p ps* (faster version)": 40, "p ps* (slower version)": 4}


@pytest.mark.parametrize(
    "save",
    [
        lambda log: log.replace(".", ",").encode(),
        lambda log: log.replace("\n", "\r\n").encode("utf-16"),
        lambda log: log.replace(" es 0", "").encode("utf-8-sig"),
        lambda log: (log + "\0" * 4000 + log).encode(),
        lambda log: (log + job(START + 9000, 1234)[:-14]).encode(),
        lambda log: (log[40:70] + "\n" + log + "x" * 3000 + "\n\xe9").encode("cp1252"),
    ],
)
def test_a_job_log_in_another_form_or_cut_off_reads_like_a_clean_one(tasks, save, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 500)
    (found,) = tasks({"copy.log": save(jobs(START, TIMES)[0])}, "copy.log")["applications"]
    assert (found["count"], found["median_seconds"], found["per_day"]) == (10, 600, pytest.approx(144))


def test_a_change_of_clock_gets_a_sensitivity_and_one_within_the_scatter_gets_no_claim(tasks):
    before, moment = jobs(START, TIMES * 2)
    arguments = ".", "--changed-at", "2026-03-01T04:20+01:00", "--memory-clock", "7000,5600"
    (found,) = tasks({EINSTEIN: before + jobs(moment, [1.25 * each for each in TIMES])[0]}, *arguments)["applications"]
    assert (found["change"], found["before"]["count"], found["after"]["median_seconds"]) == ("slower", 20, 750)
    assert 1.22 < found["ratio_ci95"][0] < 1.25 < found["ratio_ci95"][1] < 1.28
    assert (found["experiment"]["limit"], found["experiment"]["sensitivity"]) == ("memory", pytest.approx(1, abs=0.01))
    shown = tasks({EINSTEIN: before + jobs(moment, [590, 640, 615])[0]}, *arguments[:3], as_json=False)
    assert "No change stands out from the scatter: time +2." in shown


@pytest.mark.parametrize(("cards", "three", "best", "usage"), [(1, 1497, 2, "0.5"), (2, 1350, 3, "0.33")])
def test_the_fewest_tasks_at_once_that_none_beats_get_an_app_config(tasks, cards, three, best, usage):
    log, end = "", START
    for level, seconds in (1, 600), (2, 1000), (3, three):
        lines, end = jobs(end, [seconds * each / 600 for each in TIMES * 6], level * cards)
        log += lines
    files = {EINSTEIN: log, "client_state.xml": STATE.format(cards=cards)}
    (found,) = tasks(files, "client_state.xml")["applications"]
    rates = [cards * each for each in (144, 172.8, 3 * 86400 / three)]
    assert [each["per_day"] for each in found["concurrency"]] == pytest.approx(rates, rel=0.003)
    config = ElementTree.fromstring(found["app_config"])
    assert [config.findtext(f".//{tag}") for tag in ("name", "gpu_usage", "cpu_usage")] == ["hsgamma&B1G", usage, "0.9"]
    assert f"Run {best} at once" in tasks({}, ".", as_json=False)


def test_tasks_that_shared_the_card_with_another_application_are_not_counted_as_alone(tasks):
    shared, end = jobs(START, [1100] * 20)
    log = shared + jobs(START, [2200] * 10, name="h1_{}")[0] + jobs(end, [1150] * 30, 2)[0]
    assert [each["concurrency"] for each in tasks({EINSTEIN: log}, ".")["applications"]] == [[], []]


@pytest.mark.parametrize("version", [7, 8])
def test_folding_units_are_followed_across_midnight_pauses_restarts_and_failures(tasks, version):
    old = FoldingLog(version)
    old.run(18201, 60, first=40)  # its start is in no log
    old.credit()
    old.run(18201, 60, last=30, returned="INTERRUPTED")
    old.now += 50_000
    old.run(18201, 60, first=30, last=50, returned=None)
    log = FoldingLog(version, old.now + 3 * 86400)
    log.units = old.units
    log.run(18201, 60, first=50)
    log.credit()
    log.run(12400, 90, last=7, returned=None, cuda_error="Error loading CUDA module: CUDA_ERROR_FILE_NOT_FOUND (301)")
    log.say("Bad State detected... attempting to resume from last good checkpoint")
    log.say("FahCore returned: BAD_WORK_UNIT (114 = 0x72)", False, "WARNING:")
    found = tasks({"logs/log-20260301-221320.txt": old, "log.txt": str(log) + "03:00:00:WU01:FS0"}, ".")
    failed, good = found["applications"]
    assert (good["project"], good["count"], good["frame_seconds"], good["failures"]) == ("18201", 2, 60, 0)
    assert (good["median_seconds"], good["per_day"]) == (6080, pytest.approx(86400 / 6080))
    assert good["points_per_day"] == (pytest.approx(50_000 * 86400 / 6080) if version == 7 else None)
    assert (failed["count"], failed["failure_reasons"], failed["bad_states"]) == (0, {"BAD_WORK_UNIT": 1}, 1)
    assert (failed["fallbacks"], failed["fallback_reason"][-15:]) == (1, "NOT_FOUND (301)")
    assert "fell back from CUDA to OpenCL in 1 run: Error loading" in tasks({}, "log.txt", as_json=False)


def test_a_core_that_never_tries_cuda_has_fallen_back_and_neither_sleep_nor_a_copy_of_the_log_counts(tasks):
    log = FoldingLog(8)
    log.run(18201, 60, last=50, returned=None)
    log.lines[3:3] = ["22:13:20:I1::WU0:      -opencl-device 0 -cuda-device 0 -gpu 0"]
    log.now += 30_060
    log.say("Completed 1275000 out of 2500000 steps (51%)")
    log.say("Core returned FINISHED_UNIT (100)")
    content = str(log).replace("Using CUDA and", "Using OpenCL on platformId 0 and")
    (found,) = tasks({"log.txt": content, "log - Copy.txt": content}, ".")["applications"]
    assert (found["count"], found["median_seconds"], found["fallbacks"]) == (1, 20 + 51 * 60, 1)
    assert "did not try it" in found["fallback_reason"]


def test_v8_may_name_its_parts_and_kill_a_core_to_shut_down(tasks):
    log = FoldingLog(8)
    log.run(18201, 60, last=30, returned="FAILED_1")
    log.run(18201, 60, first=30)
    log.credit()
    log.run(18201, 60, last=5, returned="FAILED_1")  # this unit never runs again
    (found,) = tasks({"log.txt": str(log).replace(":I1:", ":I1:TailFileToLog:")}, ".")["applications"]
    assert (found["count"], found["frame_seconds"], found["failure_reasons"]) == (1, 60, {"FAILED_1": 1})


def test_a_unit_that_the_server_refuses_earns_nothing(tasks):
    log = FoldingLog()
    log.run(18201, 60)
    log.credit()
    log.run(18201, 60)
    log.say("Server responded WORK_QUIT (404)", False)
    (found,) = tasks({"log.txt": log}, ".")["applications"]
    assert found["points_per_day"] == pytest.approx(50_000 * 86400 / (2 * 6030))
    assert found["failure_reasons"] == {"WORK_QUIT": 1}


def test_v8s_points_follow_its_bonus_formula(tasks):
    log = FoldingLog(8, START)
    log.run(18201, 60)
    log.now = START + 8100
    log.credit()
    terms = {"project": 18201, "credit": 1000, "timeout": 86400, "deadline": 172800}
    parts = {"request": {"time": "2026-03-01T00:00:00Z"}, "assignment": terms, "wu": {"run": 1, "clone": 2, "gen": 0}}
    receipt = json.dumps({key: {"data": value} for key, value in parts.items()})
    files = {"log.txt": log, "credits/2026/03/a.json": receipt, "credits/b.json": "[1", "credits/c.json": "[]"}
    assert tasks(files, ".")["applications"][0]["points_per_day"] == pytest.approx(4000 * 86400 / 6030)


def test_a_slots_projects_show_a_change_together_though_each_has_too_few_units(tasks):
    log, moments = FoldingLog(), []
    for frames in ([100, 200, 50, 400], [95, 189, 48, 381]):
        moments.append(log.now)
        for project, frame in enumerate(frames):
            log.run(18200 + project, frame)
            log.credit(2 * (100 * frame + 30))
    del log.lines[-1]  # so the longest unit has no points yet
    excerpt = "\n".join(log.lines[1:])  # whose first date is a core's
    found = tasks({"log.txt": excerpt}, ".", "--changed-at", moments[1])
    assert {(each["change"], each["ratio_ci95"]) for each in found["applications"]} == {("undecided", None)}
    (slot,) = found["slots"]
    assert (slot["count"], slot["change"], slot["ratio"]) == (8, "faster", pytest.approx(0.952, abs=0.001))
    assert slot["points_per_day"] == pytest.approx(2 * 86400)


def test_power_is_shared_by_the_tasks_on_the_card_and_its_clocks_run_the_experiment(tasks):
    before, moment = jobs(START, [1000] * 12)
    log = before + jobs(moment, [1100] * 12)[0] + jobs(START, [5000] * 5, name="cpu_{}", cpu=1)[0]
    rows = power_rows(START + 2000, moment := int(moment), 200) + power_rows(moment, moment + 13_200, 150, core=1500)
    files = {EINSTEIN: log, "power.csv": HEADER + rows + rows[:200]}
    card, cpu = tasks(files, ".", "--power", "power.csv", "--changed-at", moment)["applications"]
    assert (card["before"]["joules_per_task"], card["after"]["joules_per_task"]) == pytest.approx((200e3, 165e3))
    assert (card["experiment"]["clock"], card["experiment"]["sensitivity"]) == ("core", pytest.approx(0.5))
    assert card["energy_ratio_ci95"] == pytest.approx([0.825, 0.825], abs=0.003)
    assert cpu["joules_per_task"] is None
    assert "takes less energy: -1" in tasks({}, ".", "--power", "power.csv", "--changed-at", moment, as_json=False)
    files = {EINSTEIN: jobs(START, [1000] * 40, 2)[0]}
    files["power.csv"] = (HEADER + power_rows(START + 1000, START + 15_000, 240.5)).replace(",", ";").replace(".", ",")
    (card,) = tasks(files, ".", "--power", "power.csv", "--points", 3465)["applications"]
    assert (card["watts"], card["joules_per_task"]) == pytest.approx((240.5, 120_250))
    assert card["points_per_day_per_watt"] == pytest.approx(3465 * 172.8 / 240.5)


def test_foldings_points_for_a_watt_need_the_logged_card_to_be_named_if_there_are_two(tasks):
    log = FoldingLog(now=START)
    for _ in range(3):
        log.run(18201, 60)
        log.credit()
    both = str(log) + str(log).replace("FS01", "FS02")
    found = tasks({"log.txt": both, "p.csv": HEADER + power_rows(START, START + 20_000, 200)}, ".", "--power", "p.csv")
    assert ([each["watts"] for each in found["applications"]], "--app" in found["notes"][0]) == ([None, None], True)
    (found,) = tasks({}, ".", "--power", "p.csv", "--app", "slot 02")["applications"]
    assert found["points_per_day_per_watt"] == pytest.approx(50_000 * 86400 / 6030 / 200)


def test_the_stored_power_log_is_read(tasks):
    sample = Path(__file__).parents[1] / "vectors" / "watch-1.csv"
    (found,) = tasks({EINSTEIN: job(START + 20, 20)}, ".", "--power", sample)["applications"]
    assert math.isclose(found["joules_per_task"], 10 * 200 + 10 * 220.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent", "cannot read absent"),
        ("empty", "has no job_log"),
        ("picture.png", "is neither"),
        ("job_log_new.txt", "no task finished"),
        (". --since 2030-01-01", "in that period"),
        (". --since 2026-03-02 --until 2026-03-01", "must come before"),
        (". --changed-at 03/01/2026", "ambiguous"),
        (". --changed-at 2026-02-30", "takes a time"),
        (". --app gravity", "there are einstein.phys.uwm.edu LATeah*"),
        (". --core-clock 1800,1700", "give --changed-at"),
        (". --core-clock 1800,1801 --changed-at 14:30", "tells nothing"),
        (". --points 0", "above 0"),
        (". --power picture.png", "not a log of"),
        (". --power newer.csv", "newer release"),
    ],
)
def test_bad_input_is_named(tasks, arguments, message):
    files = {EINSTEIN: jobs(START, TIMES)[0], "picture.png": bytes(range(256)), "job_log_new.txt": "", "empty/a": ""}
    files["newer.csv"] = HEADER + power_rows(START, START + 50, 1).replace(",1\r", ",2\r")
    assert message in tasks(files, *arguments.split())["error"]
