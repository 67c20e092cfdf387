"""`scops status`, the record that it reads, and the estimates of time."""

import json
import shutil
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import gmpy2
import pytest

import gimps_files as files
from gimps_files import AID, put, snapshot
from scops.base.progress import Progress
from scops.cli.status import describe
from scops.gimps.files import device_status, tasks
from scops.gimps.files.device_status import DeviceSpeed, DeviceStatus, FolderStatus
from scops.gimps.files.forecast import Forecast
from scops.gimps.scheduler import jobs, status, status_writer
from volunteer import interrupt, linger

P, Q = 136279841, int(gmpy2.next_prime(136279841))
SPEED = DeviceSpeed({P: 0.001}, 5000.0)


def record(folder, *devices, age=0):
    device_status.write(folder, FolderStatus(True, time.time() - age, devices))


def test_a_running_test_shows_its_progress_residue_and_watts(volunteer, monkeypatch):
    def look(monitor):
        linger(monitor, lambda: any(map(is_shown, device_status.read(volunteer.folder).devices)))
        seen.append(status.overview(volunteer.folder))
        interrupt(monitor)

    def is_shown(device):
        return (progress := device.progress) and progress.res64_iteration == 2000 and progress.watts

    monkeypatch.setattr(status_writer, "REFRESH_SECONDS", 0)
    monkeypatch.setattr(status_writer, "_CHANGE_SECONDS", 0)
    monkeypatch.setattr(jobs, "Sensors", lambda *arguments: SimpleNamespace(watts=lambda: 301.2))
    put(volunteer.folder, "worktodo.txt", queue := [f"PRP={AID},1,2,4099,-1", "Test=127"])
    volunteer.at(3000, look)
    seen, res64 = [], f"{int(files.chain(4099, 2000)[-1]) % 2**64:016x}"
    volunteer.work("--save-every", 0, "--proof", 0, status=130)
    shown, text = json.loads(json.dumps(seen[0].as_json())), describe(seen[0])
    expected = {"line": queue[0], "test": "prp", "done": 2000, "total": 4099, "res64": res64, "res64_iteration": 2000}
    assert (expected | {"watts": 301.2}).items() <= shown["running"][0].items()
    assert [(line["line"], line["is_running"]) for line in shown["queue"]] == [(queue[0], True), (queue[1], False)]
    assert "PRP of M4099, 301 W" in text
    assert f"res64 {res64} at 2,000" in text
    assert AID not in text
    after = volunteer.run("status", "--json").json
    assert (after["is_running"], after["running"], after["queue"][0]["share_done"]) == (
        False,
        [],
        pytest.approx(3000 / 4099),
    )


def test_lines_are_dated_by_the_speed_and_the_kind_of_each_card(volunteer):
    running = f"PRP=1,2,{P},-1"
    testing = DeviceStatus(0, "a", "A", "record", SPEED, tasks.parse(running), running, Progress(P // 4, P, 0.001, 0))
    record(volunteer.folder, testing, DeviceStatus(1, "b", "B", "tf", SPEED))
    put(volunteer.folder, "worktodo.txt", [f"Factor={P},76,78", running.replace("=", f"={AID},")])
    put(volunteer.folder, "worktodo.add", [f"Test={Q}"])
    before = snapshot(volunteer.folder)
    queue = volunteer.run("status", "--json").json["queue"]
    ghz_days = 3 * 0.016968 * 2**29 * 1680 / P  # PrimeNet's credit for the two levels
    assert [line["seconds_left"] for line in queue] == pytest.approx([0.00075 * P, 86400 * ghz_days / 5000, 0.001 * Q])
    assert datetime.fromisoformat(queue[2]["ends_at"]).timestamp() - time.time() == pytest.approx(0.00175 * P, abs=300)
    assert all(line["is_measured"] for line in queue)
    assert snapshot(volunteer.folder) == before


def test_progress_counts_the_levels_and_stages_that_are_done(tmp_path):
    def left(line, progress):
        task = tasks.parse(line)
        record(tmp_path, DeviceStatus(0, "a", "A", None, SPEED, task.pm1_first or task, line, progress))
        return Forecast(tmp_path).seconds(task)

    levels = f"Factor={P},75,78"  # whose work is as 1, 2 and 4
    assert left(levels, Progress(480, 960, 1, 0, "2^76 to 2^77")) == pytest.approx(5 / 7 * left(levels, None))
    with_pm1 = f"B1=1000000,B2=30000000;PRP=1,2,{P},-1,77,1"
    stage_1 = left(with_pm1, None) - left(with_pm1, Progress(0, 10, 1, 0, "stage 2"))
    assert stage_1 == pytest.approx(0.001 * 1.4427e6, rel=0.001)  # the bits of lcm(1 .. B1)
    assert left(with_pm1, Progress(10, 10, 1, 0, "stage 2")) == pytest.approx(0.001 * P)


def test_a_speed_outlasts_the_run_but_says_nothing_of_a_far_larger_exponent(volunteer, monkeypatch):
    def is_measured():
        return any(device.speed.squaring_seconds for device in device_status.read(volunteer.folder).devices)

    for name in ("REFRESH_SECONDS", "_CHANGE_SECONDS", "_MEASURING_SECONDS", "_SMALLEST_KEPT"):
        monkeypatch.setattr(status_writer, name, 0)
    put(volunteer.folder, "worktodo.txt", ["PRP=4099"])
    volunteer.at(2000, lambda monitor: linger(monitor, is_measured))
    volunteer.work()
    volunteer.work()
    forecast = Forecast(volunteer.folder)
    assert [forecast.is_measured(tasks.parse(f"PRP={exponent}")) for exponent in (4111, P)] == [True, False]


def test_a_record_that_a_kill_left_or_that_is_damaged_shows_nothing_as_running(volunteer):
    record(volunteer.folder, DeviceStatus(0, "a", "A", None, SPEED, tasks.parse("PRP=127"), "PRP=127"), age=100)
    assert "is not running" in volunteer.run("status").out
    put(volunteer.folder, device_status.NAME, b"scops status 1\n")
    assert volunteer.run("status", "--json").json["running"] == []


def test_the_stored_sample_is_read(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "vectors" / "scops.status", tmp_path)
    assert device_status.read(tmp_path).devices == [DeviceStatus(0, "GPU-1", "A card", "record", SPEED)]


def test_what_needs_attention_is_listed_without_keys_or_control_characters(volunteer):
    put(volunteer.folder, "worktodo.txt", [f"ECM2={AID},1,2,1277,-1,50000", "Test=127"])
    volunteer.work()
    volunteer.run("prp", 1277, "--iters", 500)
    put(volunteer.folder, "worktodo.txt", ["Test=1001\x1b[2J", "Cert=1,2,521,-1,5", "Factor=11,94,95"])
    shown, text = volunteer.run("status", "--json").json, volunteer.run("status").out
    assert shown["unsent"] == 1
    for problem, words in zip(shown["problems"], ["cannot run", "is missing", "M1277-prp*", "no ECM"], strict=True):
        assert words in problem
    assert shown["disk"]["kept_bytes"] == sum(
        path.stat().st_size for path in volunteer.folder.rglob("*") if is_kept(path)
    )
    assert shown["queue"][1]["ends_at"] is None
    assert (AID in text, "\x1b" in text, "at a guessed speed" in text) == (False, False, True)
    assert "there is no folder" in volunteer.run("status", "nowhere", status=2).err


def is_kept(path):
    return path.is_file() and (path.suffix == ".ckpt" or path.parent.name.endswith("-proof"))
