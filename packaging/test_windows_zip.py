"""The portable folder's scops.exe, as a user runs it. `.ci/windows` runs this under Wine, with a CPU driver added."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gimps_files
from ctrl_c import OWN_CONSOLE, keyboard
from known_answers import FINAL

SCOPS = Path(sys.executable).parents[1] / "scops.exe"
ANOTHER_PYTHON = {"PYTHONHOME": r"C:\Python27", "PYTHONPATH": r"C:\Python27\Lib"}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "gimps Müller 数").mkdir()
    return folder


def start(folder, *words):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "creationflags": OWN_CONSOLE}
    return subprocess.Popen([SCOPS, *words], cwd=folder, env=os.environ | ANOTHER_PYTHON, **options)


def run(folder, *words):
    with start(folder, *words, "--json") as process:
        out, err = process.communicate()
    assert process.returncode == 0, err
    return json.loads(out), err


def test_ctrl_c_saves_a_prp_test_and_the_same_command_finishes_it(folder):
    with keyboard() as press_ctrl_c, start(folder, "prp", "9941", "--dir", ".") as process:
        assert process.stderr.readline().startswith("M9941: PRP on ")
        press_ctrl_c(process)
        assert "stopped at iteration" in process.stderr.read()
    assert process.returncode == 130
    result, err = run(folder, "prp", "9941", "--dir", ".")
    assert "resuming from iteration" in err
    assert (result["res64"], result["api"]) == (FINAL["prp", 9941], "opencl")


def test_a_work_file_from_notepad_gives_a_result_and_a_proof_in_spite_of_ctrl_c(folder):
    path = gimps_files.put(folder, "worktodo.txt", "# mine\r\nPRP=9941\r\n".encode("utf-8-sig"))
    with keyboard() as press_ctrl_c, start(folder.parent, "work", folder, "--proof", "2", "--polite") as process:
        assert any("M9941: PRP on " in line for line in process.stderr)
        press_ctrl_c(process)
        assert "stopped at iteration" in process.stderr.read()
    assert process.returncode == 130
    assert "resuming from iteration" in run(folder.parent, "work", folder, "--proof", "2")[1]
    assert [result["res64"] for result in gimps_files.results(folder)] == [FINAL["prp", 9941]]
    assert [proof.read_bytes() for proof in folder.rglob("*.proof")] == [gimps_files.proof(9941, 2)]
    assert path.read_bytes() == "# mine\r\n".encode("utf-8-sig")


def test_a_quick_benchmark_gives_checked_rows(folder):
    rows = run(folder, "bench", "read", "launch", "copy", "--quick", "--timeout", "300")[0]["results"]
    assert {row["workload"]: row["valid"] for row in rows} == {"read": True, "launch": True, "copy": True}


def test_a_kernel_compiles_for_cuda(folder):
    (folder / "scale.cl").write_text("kernel void scale(global long *x) { x[get_global_id(0)] *= 1L << 40; }")
    (target,) = run(folder, "check", "scale.cl", "--api", "cuda")[0]["targets"]
    assert (target["ok"], target["kernels"][0]["name"]) == (True, "scale")
