"""benchmarks/known_limits.py gets little time on a card, so what can go wrong there is tried here."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
MISBEHAVING = """
import os, time
def examine(name, *_):
    if name == "crashes":
        os._exit(9)
    time.sleep(60 if name == "hangs" else 0)
    return {"findings": name}
"""
# The columns are those of Nsight Compute 2025.3. The first kernel is missing, and the last line breaks off.
FAKE_NCU = """#!{python}
import sys
given = dict(zip(sys.argv, sys.argv[1:]))
assert given["--clock-control"] == "none"
open(sys.argv[-1], "w").write("julia julia\\nheat heat\\n")
open(given["--log-file"], "w").write('''==PROF== Connected to process 7
"ID","Process ID","Kernel Name","Block Size","Metric Name","Metric Unit","Metric Value"
"0","7","heat","(32, 8, 1)","gpu__time_duration.sum","ns","61,024"
"0","7","heat","(32, 8, 1)","lts__throughput.avg.pct_of_peak_sustained_elapsed","","n/a"
"0","7","heat"
''')
"""


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module("known_limits")


def test_a_case_that_crashes_or_hangs_costs_only_its_own_row(script, monkeypatch, tmp_path):
    (tmp_path / "misbehaving.py").write_text(MISBEHAVING)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(script, "examine", importlib.import_module("misbehaving").examine)
    rows = script.explained(["crashes", "first", "hangs", "last"], SimpleNamespace(id="", api=""))
    found = []
    for seconds in 30, 30, 0.1, 30:
        monkeypatch.setattr(script, "CASE_SECONDS", seconds)
        found.append(next(rows))
    assert not list(rows)
    assert [row.get("findings") for row in found] == [None, "first", None, "last"]
    assert ("status 9" in found[0]["error"], "still running" in found[2]["error"]) == (True, True)


def test_ncu_profiles_one_launch_of_each_kernel_from_the_middle_of_a_step(script, cpu):
    switches = []
    script.ncu_view.profile("heat", ["heat"], cpu, switches.append)
    assert (switches.count("heat"), switches.index("heat")) == (1, len(switches) // 2)
    assert len(switches) > 2


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")
def test_what_ncu_lacks_is_never_counted_as_agreement(script, monkeypatch, tmp_path):
    (ncu := tmp_path / "ncu").write_text(FAKE_NCU.format(python=sys.executable))
    ncu.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    julia, heat = ({"workload": name, "findings": {"kernels": [{"name": name}]}} for name in ("julia", "heat"))
    results = {"applications": [julia, heat]}
    with pytest.raises(RuntimeError, match="no figures for julia:"):
        script.ncu_view.add_figures(results, SimpleNamespace(id=""))
    assert heat["ncu"] == {"heat": {"gpu__time_duration.sum": 61024}}
    assert "==PROF==" in results["ncu"]["output"]
    assert list(script.ncu_view.compare(SimpleNamespace(kernels=[SimpleNamespace(name="julia")]), {})) == [False]
