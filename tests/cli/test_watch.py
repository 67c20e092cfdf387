import json
import os
import sys

import pytest

from scops.bench.watch import power_log
from scops.cli.main import run
from scops.runtime.device import Device
from scops.runtime.sensors import Reading, Sensors


def watch(capsys, *arguments):
    status = run(["watch", *arguments])
    out = capsys.readouterr().out
    return status, json.loads(out) if "--json" in arguments else out


def test_a_device_without_sensors_says_so(capsys):
    status, text = watch(capsys, "--device", "cpu")
    assert (status, "has no load sensor" in text) == (0, True)
    assert watch(capsys, "--device", "cpu", "--json")[1]["watts"] is None


def test_a_busy_card_is_watched_without_being_opened(capsys, monkeypatch):
    monkeypatch.setattr(Sensors, "read", lambda *_, **__: Reading(watts=250, load=1, memory_load=0.9))
    monkeypatch.delattr(Device, "_open")
    status, found = watch(capsys, "--device", "cpu", "--seconds", "0.5", "--pid", str(os.getpid()), "--json")
    assert (status, found["state"], found["limit"], found["suspect"], found["watts"]) == (
        0,
        "busy",
        None,
        "memory",
        250,
    )
    assert [each["pid"] for each in found["feeders"]] == [os.getpid()] * (sys.platform == "linux")


def test_a_log_gets_the_cards_power(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(Sensors, "read", lambda *_, **__: Reading(watts=250))
    status, found = watch(capsys, "--device", "cpu", "--seconds", "0.2", "--log", str(tmp_path / "a.csv"), "--json")
    assert (status, found["rows"], power_log.read(tmp_path / "a.csv").watts.tolist()) == (0, 1, [250])


@pytest.mark.parametrize(
    ("flag", "times", "limit", "value"),
    [
        ("--memory-clock", ["792,800,808/990,1000,1010"], "memory", 1),
        ("--memory-clock", ["792, 800, 808", "990 1000 1010"], "memory", 1),
        ("--core-clock", ["13:12,13m20s,808s; 0:14:51,15min,909"], "mixed", 0.5),
        ("--memory-clock", ["792 800 808,793.98 802 810.02"], None, 0.01),
    ],
)
def test_two_clocks_and_their_times_give_the_sensitivity(capsys, flag, times, limit, value):
    status, found = watch(capsys, flag, "5GHz,4000 MHz", *(f"--times={each}" for each in times), "--json")
    assert (status, found["limit"], found["sensitivity"]) == (0, limit, pytest.approx(value))
    assert found["ci95"][0] < value < found["ci95"][1]


@pytest.mark.parametrize("times", ["810,830", "13:30, 0:13:50", "810.0;830.0", "790,830,810/850,810,830"])
def test_a_change_that_may_be_a_cards_ordinary_scatter_is_no_finding(capsys, times):
    arguments = "--core-clock", "1860,1760", "--times", times
    _, text = watch(capsys, *arguments)
    assert ("time +2.5%" in text, "follows" in text, "depends" in text) == (True, False, False)
    assert watch(capsys, *arguments, "--json")[1]["limit"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--times 1,2", "one clock at a time"),
        ("--core-clock 1,2", "give --times"),
        ("--core-clock 1,2 --memory-clock 1,2 --times 1,2", "one clock at a time"),
        ("--core-clock 1,900,1,800 --times 1,2", "two clocks"),
        ("--core-clock 1900,1.8 --times 1,2", "both in MHz"),
        ("--core-clock 1900,1900 --times 1,2", "tells nothing"),
        ("--core-clock 1900,1800 --times 0,2", "positive"),
        ("--core-clock 1900,1800 --times nan,2", "takes a time"),
        ("--core-clock 1900,1800 --times 810,812,830,833", "a slash"),
        ("--core-clock 1900,1800 --times 810,5/830,2", "decimals with a point"),
        ("--core-clock 1900,1800 --times 810,812/", "a slash"),
        ("--seconds nan", "--seconds takes a time"),
        ("--seconds 3601", "--seconds must be"),
        ("--device 99", "no device"),
        ("--device cpu --log never.csv", "no power sensor"),
        ("--log never.csv --times 1,2", "takes only"),
        pytest.param("--pid 99999999", "no process", marks=pytest.mark.skipif(sys.platform != "linux", reason="/proc")),
    ],
)
def test_bad_input_is_named(capsys, arguments, message):
    status, found = watch(capsys, *arguments.split(), "--json")
    assert (status, message in found["error"]) == (2, True)
