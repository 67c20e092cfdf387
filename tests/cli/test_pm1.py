"""`scops pm1` as a user sees it."""

import json
import re
import subprocess
import sys

import pytest

import scops
from ctrl_c import OWN_CONSOLE, keyboard
from scops.cli import main


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SCOPS_TRACEBACK", raising=False)


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ("11 --b1 100", "M11 has the factors 23, 89 (P-1 with B1 = 100, B2 = 100, 0 errors)"),
        ("M11 --b1 100 --known 23", "M11 has the factor 89 (P-1 with B1 = 100, B2 = 100, 0 errors)"),
        ("1,277 --b1 1,000 --b2 1.5e4", "M1277 gave no factor (P-1 with B1 = 1,000, B2 = 15,000, 0 errors)"),
    ],
)
def test_standard_output_is_one_line_and_the_chance_is_told(arguments, line, capsys, tmp_path):
    assert main.run(["pm1", *arguments.split()]) == 0
    out, err = capsys.readouterr()
    assert out == f"{line}\n"
    assert re.search(r"chance of a factor is .*\d%", err)
    assert list(tmp_path.iterdir()) == []


def test_json_has_factors_as_strings_and_the_library_as_numbers(capsys):
    assert main.run(["pm1", "67", "--b1", "100", "--b2", "3000", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert {"exponent": 67, "factors": ["193707721"], "b1": 100, "b2": 3000}.items() <= result.items()
    assert vars(scops.pm1(67, 100, 3000)) == result | {"factors": [193707721]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("250013 --b1 1000 --b2 999", "B2 = 999 is below B1 = 1,000"),
        ("250013 --b1 0", "B1 must lie between 3 and 100,000,000, not 0"),
        ("250013 --b1 1e9", "B1 must lie between"),
        ("250013 --b2 1e13", "B2 must lie between 3 and 1,000,000,000,000"),
        ("250013 --b1 10.5", "--b1 takes a whole number"),
        ("250013 --b2 many", "--b2 takes a whole number"),
        ("250011", "is composite"),
        ("4294967291", "too large"),
        ("250013 --known 7", "7 is not a factor of M250013"),
        ("250013 --known seven", "--known takes a whole number"),
        ("250013 --memory 0", "a number of GB above 0"),
        ("250013 --memory nan", "--memory takes a size"),
        ("250013 --factored-to 200", "between 0 and 128 bits"),
        ("250013 --tests-saved -1", "between 0 and 100"),
        ("250013 --device 99", "there is no device"),
        ("250013 --device cpu --memory 0.0001", "needs .* of memory"),
    ],
)
def test_bad_input_gets_one_line(arguments, message, capsys, tmp_path):
    assert main.run(["pm1", *arguments.split()]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])
    assert re.match(f"scops: .*{message}", err)


@pytest.mark.parametrize(
    "arguments",
    [{"b1": 1e3}, {"b1": "100"}, {"b2": True}, {"b1": 9, "b2": 8}, {"memory": "8"}, {"known_factors": 193707721}],
)
def test_the_library_refuses_bad_input_with_its_own_error(arguments):
    with pytest.raises(scops.Error, match=r"B1|B2|GB|known"):
        scops.pm1(67, **arguments)


def test_ctrl_c_in_stage_2_saves_and_the_next_run_continues(cpu, tmp_path):
    arguments = "pm1 6373 --b1 100 --b2 1e8 --device cpu --memory 0.0002"  # more residues would take long to make
    command = [sys.executable, "-m", "scops", *arguments.split()]
    options = {"stderr": subprocess.PIPE, "text": True, "creationflags": OWN_CONSOLE}
    with keyboard() as press_ctrl_c, subprocess.Popen(command, **options) as process:
        try:
            next(line for line in process.stderr if "%" in line and "stage 2" in line)
            press_ctrl_c(process)
            assert "stopped in stage 2" in process.stderr.read()
            assert process.wait() == 130
        finally:
            process.kill()
    assert 207849023 in scops.pm1(6373, 100, 1000, cpu, dir=tmp_path).factors
