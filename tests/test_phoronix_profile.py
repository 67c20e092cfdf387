"""The profile's scripts, run as the Phoronix Test Suite runs them, around a scops that prints a given answer."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from made_up_results import invalid, row, run_of
from scops.bench.results.file import as_json
from scops.bench.suite.catalogue import SUITE

(PROFILE,) = (Path(__file__).parents[1] / "phoronix").glob("scops-*")
PARSERS = ElementTree.parse(PROFILE / "results-definition.xml").findall("ResultsParser")


@pytest.fixture
def profile(tmp_path):
    if sys.platform == "win32":
        pytest.skip("the profile is for Linux")
    home, programs = tmp_path / "installed test", tmp_path / "some programs"
    for folder in (home, programs):
        folder.mkdir()
    (programs / "scops").write_text('#!/bin/sh\n[ "$1" != --version ] && echo "$@" >asked && cat answer\n')
    (programs / "scops").chmod(0o755)
    (programs / "python3").symlink_to(sys.executable)
    environment = {"HOME": str(home), "PATH": f"{programs}:{os.environ['PATH']}", "LOG_FILE": str(home / "log")}
    subprocess.run(["sh", PROFILE / "install.sh"], env=environment, check=True)

    def run(answer, workload="triad", asked="bench triad --api=cuda --json", **settings):
        (home / "answer").write_text(json.dumps(answer))
        subprocess.run([home / "scops", workload, "--api=cuda"], env=environment | settings, check=True)
        assert (home / "asked").read_text() == f"{asked}\n"
        return (home / "log").read_text(), int((home / "test-exit-status").read_text())

    return run


@pytest.mark.parametrize(
    ("value", "unit", "line"), [(2980.123456, "GB/s", "GB/s: 2980.123456"), (1.5e-5, "µs", "us: 0.000015")]
)
def test_the_line_has_the_figure_of_the_json_unrounded_and_with_no_exponent(profile, value, unit, line):
    assert profile(as_json(run_of(row("triad", value=value, unit=unit)))) == (f"Result in {line}\n", 0)


@pytest.mark.parametrize(
    "answer",
    [
        as_json(run_of(invalid("triad", "cuda", "the cause"))),
        as_json(run_of(skipped={"triad": "the cause"})),
        {"error": "the cause"},
    ],
)
def test_an_invalid_skipped_or_failed_run_gives_its_cause_and_no_result(profile, answer):
    log, status = profile(answer)
    assert (status, "the cause" in log, "Result in" in log) == (1, True, False)


def test_qualify_gives_its_speed_only_if_the_card_passed(profile):
    answer = {"format": "scops qualify", "passed": True, "results": [{"valid": True, "ns_per_day": 412.5}]}
    assert profile(answer, "qualify", "qualify --api=cuda --json") == ("Result in ns/day: 412.5\n", 0)
    answer |= {"passed": False, "error": "the cause"}
    log, status = profile(answer, "qualify", "qualify --api=cuda --seconds 30 --json", SCOPS_PTS_SECONDS="30")
    assert (status, "the cause" in log, "Result in" in log) == (1, True, False)


def test_the_profile_offers_the_whole_suite_and_reads_each_unit_in_its_direction():
    menu = ElementTree.parse(PROFILE / "test-definition.xml").find("TestSettings/Option/Menu")
    assert [entry.findtext("Value") for entry in menu] == [*SUITE, "qualify"]
    known = {tuple(map(parser.findtext, ("OutputTemplate", "ResultScale", "ResultProportion"))) for parser in PARSERS}
    units = {(each.unit.replace("µ", "u"), "LIB" if each.is_time else "HIB") for each in SUITE.values()}
    units.add(("ns/day", "HIB"))
    assert known == {(f"Result in {unit}: #_RESULT_#", unit, direction) for unit, direction in units}
