"""`scops bench`, with real processes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ctrl_c import OWN_CONSOLE, keyboard
from scops.bench.results.file import load
from scops.bench.suite.catalogue import ON_REQUEST, SUITE
from scops.cli import bench, main

HEAD = """
import os, time, scops
print("while loading")

class Base(scops.Workload):
    def setup(self, device):
        self.is_first = device.api == device.apis[0]
        print("in setup")
        os.write(1, b"as a driver prints")

    def check(self):
        return True
"""
TROUBLED = """
class Hangs(Base):
    def step(self):
        time.sleep(1000 if self.is_first else 0.01)

class Crashes(Base):
    def step(self):
        time.sleep(0.01) if self.is_first else os._exit(7)
"""
UNENDING = """
class Ends(Base):
    def step(self):
        time.sleep(0.001)

class Never(Base):
    def step(self):
        time.sleep(1000)
"""


def test_a_hang_or_a_crash_costs_only_its_own_row_and_printing_spoils_no_json(tmp_path, capfd, cpu):
    if len(cpu.apis) != 2:
        pytest.skip("needs two OpenCL drivers for the CPU")
    (file := tmp_path / "mine.py").write_text(HEAD + TROUBLED)
    options = ["--device", "cpu", "--quick", "--timeout", "5", "--label", "mine", "--out", str(tmp_path / "a.json")]
    assert main.run(["bench", str(file), *options, "--json"]) == 1
    printed = json.loads(capfd.readouterr().out)
    assert printed == json.loads((tmp_path / "a.json").read_text())
    assert printed["label"] == "mine"
    assert [row["error"] for row in printed["results"]] == [
        "it hung: a step had not ended after 5 s (see --timeout)",
        None,
        None,
        "it crashed in a step: its process ended with status 7",
    ]
    assert 0.005 < printed["results"][1]["seconds"] < 5


def test_ctrl_c_keeps_the_rows_that_were_finished(tmp_path):
    (file := tmp_path / "mine.py").write_text(HEAD + UNENDING)
    options = ["--device", "cpu", "--api", "opencl", "--quick", "--timeout", "999", "--out", tmp_path / "a.json"]
    command = [sys.executable, "-m", "scops", "bench", file, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with keyboard() as press_ctrl_c, subprocess.Popen(command, creationflags=OWN_CONSOLE, **pipes) as process:
        assert any(line.startswith("[1/2] Ends") for line in process.stderr)
        press_ctrl_c(process)
        printed, _ = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "stopped after 1 of 2 workloads" in printed
    assert [(row.workload, row.valid) for row in load(tmp_path / "a.json").results] == [("Ends", True)]


def test_the_list_has_every_workload_with_what_it_tests(capsys):
    assert main.run(["bench", "--list", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)["workloads"]
    assert [each["name"] for each in listed if each["tests"]] == [*SUITE, *ON_REQUEST]


def test_the_verdict_comes_first_and_no_name_can_steer_the_terminal(capsys):
    run = load(Path(__file__).parents[1] / "vectors" / "bench-1.json")
    run.skipped["a\x1b[2J[bold]"] = "why"
    bench._show(run)
    printed = capsys.readouterr().out
    assert printed.startswith(f"{run.device.name}: Of 1 workload, ")
    assert "a [2J[bold]: skipped: why" in printed
    assert printed.encode("cp1252").decode("cp1252") == printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nothing"], "no workload 'nothing'"),
        (["nothing.py"], "no file nothing.py"),
        (["--markdown"], "only one of --markdown and --json"),
        (["--timeout", "nan"], "--timeout takes a time"),
        (["--label", "x" * 201], "up to 200 characters"),
        (["--device", "99"], "no device '99'"),
        (["--device", "cpu", "--out", "."], "--out needs a file"),
        (["--device", "cpu", "--out", "mine.py"], "--out needs a file"),
        (["--device", "cpu", "--out", f"{__file__}/a.json"], "cannot write in"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(capsys, arguments, words):
    assert main.run(["bench", *arguments, "--json"]) == 2
    assert words in json.loads(capsys.readouterr().out)["error"]
