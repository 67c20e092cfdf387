"""The layer's sampling of launches, over a driver whose times are known."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opencl_program
from scops.bench.profile import analysis, library
from scops.bench.profile.records import read_records
from scops.bench.profile.timeline import write_trace

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
LAUNCHES = 20_000


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path, source = (
        tmp_path_factory.mktemp("c") / "program",
        Path(opencl_program.__file__).with_name("scripted_driver.c"),
    )
    subprocess.run(["cc", "-D_GNU_SOURCE=", "-I", library.SOURCES, source, "-o", path, "-ldl"], check=True)
    return path


def run(program, mode, folder):
    """The driver's count of timed launches, the true seconds, and the record."""
    environment = os.environ | {"SCOPS_PROFILE_DIR": str(folder)}
    timed, nanoseconds = subprocess.check_output([program, library.built(), mode], env=environment).split()
    (record,) = read_records(folder)
    return int(timed), int(nanoseconds) * 1e-9, record


@pytest.mark.parametrize("mode", ["events", "no events"])
def test_a_steady_kernel_is_sampled_and_the_profile_says_so(program, mode, tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "_heaviest", lambda kernels: [])
    timed, seconds, record = run(program, mode, tmp_path)
    (kernel,) = record.series
    assert timed < LAUNCHES / 3
    assert (kernel.calls, kernel.seconds) == (LAUNCHES, pytest.approx(seconds, rel=0.03))
    found = analysis.profile_folder(tmp_path, analysis.ProfileRequest(), print)
    assert any("step is from a sample" in note for note in found.notes)
    write_trace([record], tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum("estimated" in event["args"] for event in events) == LAUNCHES - timed


def test_a_small_read_is_timed_only_with_its_launch(program, tmp_path):
    timed, seconds, record = run(program, "reads", tmp_path)
    kernel, read = record.series
    assert timed == 2 * (LAUNCHES - record.estimated_launches()["step"]) < LAUNCHES
    assert (read.calls, read.nbytes, read.seconds) == (LAUNCHES, 4 * LAUNCHES, pytest.approx(LAUNCHES * 2e-6))
    assert kernel.seconds + read.seconds == pytest.approx(seconds, rel=0.03)


@pytest.mark.parametrize("mode", ["profiling", "sizes", "scattered"])
def test_every_launch_is_timed_if_the_program_wants_its_times_or_they_differ(program, mode, tmp_path):
    timed, seconds, record = run(program, mode, tmp_path)
    assert (timed, record.series[0].seconds, record.estimated_launches()) == (LAUNCHES, pytest.approx(seconds), {})


def test_a_long_launch_that_was_not_timed_counts_as_lacking_and_ends_the_sampling(program, tmp_path):
    _, seconds, record = run(program, "outliers", tmp_path)
    (kernel,) = record.series
    lacking = kernel.calls - kernel.timed  # none if the first long launch was drawn
    assert lacking <= 1
    assert kernel.seconds == pytest.approx(seconds - 0.025 * lacking, rel=0.03)
