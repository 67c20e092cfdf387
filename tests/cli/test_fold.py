"""`fold`, `qualify`, and the workload `fold`."""

import importlib
import json
import os
import shutil
import sys
from ctypes.util import find_library
from pathlib import Path

import pytest

import fold_units
from scops.bench import references
from scops.bench.clients import folders
from scops.bench.fold import stages
from scops.bench.harness import setting
from scops.cli.main import run
from scops.mersenne import selftest
from scops.mersenne.selftest import ResidueCheck
from scops.science import fold

ON_CPU = ("--device", "cpu")


@pytest.fixture
def scops(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        status = run([*map(str, arguments), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return command


@pytest.fixture
def self_test(monkeypatch):
    """It has tests of its own. This one finds the errors that are put in the list."""
    errors = []

    def stand_in(*_):
        return selftest.SelftestResult(
            not errors, "a device", [ResidueCheck(9941, "a plan", "opencl", 1, e) for e in errors], []
        )

    monkeypatch.setattr(selftest, "selftest", stand_in)
    return errors


@pytest.fixture
def spoil_device(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return lambda: monkeypatch.setattr(stages, "lap", importlib.import_module("planted_nan").spoiled_lap)


def test_the_default_on_a_cpu_has_the_known_energy_and_is_labelled_as_a_cpu_run(scops):
    status, found = scops("fold", *ON_CPU, "--seconds", 0.01)
    (row,) = found["results"]
    assert (status, found["passed"], found["kind"], found["atoms"]) == (0, True, "cpu", 8867)
    assert (row["api"], row["platform"], row["valid"], row["watts"]) == ("cpu", "CPU", True, None)
    assert row["accuracy"]["reference_energy"] == pytest.approx(-115000.706, abs=0.01)
    assert row["scaled_score"] == pytest.approx(0.33986 * row["ns_per_day"], rel=1e-4)


@pytest.mark.skipif(sys.platform != "linux" or not find_library("OpenCL"), reason="needs Linux's OpenCL loader")
def test_openmm_runs_on_a_driver_that_only_scopss_loader_knows_and_the_run_is_labelled_as_a_cpus(scops, tmp_path):
    fold_units.write(tmp_path / "unit", core={"precision": "double"})
    status, found = scops("fold", "unit", *ON_CPU, "--api", "opencl", "--seconds", 0.01)
    assert (status, found.get("error")) == (0, None)
    (row,) = found["results"]
    assert (found["kind"], row["platform"], row["precision"]) == ("cpu", "OpenCL", "double")
    assert row["accuracy"]["potential_energy"] == pytest.approx(fold_units.ENERGY, rel=1e-3)


def test_a_failed_check_is_named_and_leaves_no_score(capsys, tmp_path, spoil_device):
    spoil_device()
    assert run(["fold", str(fold_units.write(tmp_path / "unit")), *ON_CPU, "--seconds", "60ms"]) == 1
    out, err = capsys.readouterr()
    assert ("FAILED" in out, "ns/day" in out, "the NaN check failed" in err) == (True, False, True)
    assert "the reference platform took the same steps without a fault" in out


def clashing():
    """One bond is stretched to 2 nm."""
    places = fold_units.positions()
    places[1, 0] -= 2
    return places


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"places": clashing()}, "the sanity check failed by step 1:"),
        ({"places": fold_units.positions()[[0, 0, *range(2, fold_units.ATOMS)]]}, "the overlap check failed"),
        ({"integrator": fold_units.faulty_integrator(700)}, "last sound state: the NaN check failed"),
    ],
    ids=["at once", "before the first step", "late"],
)
def test_a_unit_that_fails_on_the_reference_platform_too_is_no_verdict_on_the_device(scops, tmp_path, changes, cause):
    fold_units.write(tmp_path / "unit", **changes)
    status, found = scops("qualify", "unit", *ON_CPU)
    assert (status, "unit is at fault" in found["error"], cause in found["error"]) == (2, True, True)
    assert not (tmp_path / "scops-qualify.json").exists()


def test_a_cores_unit_passes_if_it_is_sound_when_run_as_its_core_xml_says(scops, tmp_path, self_test):
    core = {"minimize": 1, "numSteps": 20, "precision": "mixed", "forceTolerance": 7}
    fold_units.write(tmp_path / "work" / "01", clashing(), fold_units.faulty_integrator(20), core)
    shutil.make_archive(tmp_path / "p13400", "bztar", tmp_path, "work")
    status, found = scops("qualify", "p13400.tar.bz2", *ON_CPU, "--seconds", 0.3)
    (row,) = found["results"]
    assert (status, found["system"], row["accuracy"]["reference_energy"] < 1) == (0, "p13400", True)
    assert row["ns_per_day"] == pytest.approx(row["steps"] * 2e-6 * 86400 / row["seconds"])
    assert row["ci95"][0] <= row["ns_per_day"] <= row["ci95"][1]
    assert "7 kJ/mol/nm and 10 kJ/mol" in found["notes"][0]


def test_the_unit_that_the_client_is_running_gets_a_time_for_a_frame_and_for_the_whole(scops, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "folding", lambda: [tmp_path / "client"])
    work = tmp_path / "client" / "work"
    (work / "waiting").mkdir(parents=True)
    assert "no unpacked GPU unit" in scops("fold", "current")[1]["error"]
    for name in ("b-running", "a-paused", "c-paused"):
        fold_units.write(work / name / "01", core={"numSteps": 2_500_000})
        os.utime(work / name / "01", (1e9, 1e9))
    for name in ("b-running/logfile_01.txt", "waiting/wudata_01.dat", "client.db"):
        (work / name).touch()
    assert folders.unit_named("client") == str(Path("client/work/b-running"))
    status, found = scops("fold", "current", *ON_CPU, "--seconds", 0.01)
    (row,) = found["results"]
    assert (status, found["system"]) == (0, "b-running")
    assert row["unit_seconds"] == pytest.approx(5 / row["ns_per_day"] * 86400)  # the unit has 5 ns
    assert row["frame_seconds"] == pytest.approx(row["unit_seconds"] / 100)


def test_a_score_is_set_beside_the_references_of_the_same_system(scops, tmp_path, self_test, monkeypatch):
    monkeypatch.setattr(references, "FOLDER", tmp_path)
    fold_units.write(tmp_path / "unit")
    score = {"api": "cpu", "valid": True, "ns_per_day": 2.0}
    stored = dict.fromkeys(("scops", "created", "host", "software", "device", "kind"), "x")
    stored |= {"system": "unit", "atoms": fold_units.ATOMS, "passed": True, "results": [score], "checks": []}
    (tmp_path / "a-qualify.json").write_text(json.dumps(stored))
    (tmp_path / "b-qualify.json").write_text(json.dumps(stored | {"system": "another"}))
    _, found = scops("qualify", "unit", *ON_CPU, "--seconds", 0.01)
    (note,) = found["notes"]
    assert f"{found['results'][0]['ns_per_day'] / 2:,.0%} of the speed of the reference a-qualify: 2.00 ns" in note


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fold", "--seconds", "0"], "--seconds"),
        (["fold", "--seconds", "nan"], "--seconds"),
        (["fold", "--precision", "half"], "single, mixed, double"),
        (["fold", "--precision", "double"], "one precision"),
        (["fold", "--api", "metal"], "no API 'metal'"),
        (["qualify", "--min-score", "nan"], "--min-score"),
        (["qualify", "--out", "."], "--out needs a file"),
        (["qualify", "unit", "--out", "unit/result.json"], "only reads"),
    ],
)
def test_bad_input_is_refused_at_once(scops, tmp_path, arguments, cause):
    fold_units.write(tmp_path / "unit")
    status, found = scops(*arguments, *ON_CPU)
    assert (status, cause in found["error"]) == (2, True)


def test_without_openmm_the_install_command_is_given(scops, monkeypatch):
    monkeypatch.setattr(fold, "find_spec", lambda name: None)
    status, found = scops("fold")
    assert (status, 'pip install ".[fold]"' in found["error"]) == (2, True)


@pytest.mark.parametrize(
    ("fault", "passed", "cause"),
    [
        (None, [True, True, True], ""),
        ("nan", [False, None, None], "the NaN check failed"),
        ("slow", [True, False, None], "is below --min-score"),
        ("selftest", [True, True, False], "a wrong residue"),
    ],
)
def test_qualify_passes_only_without_a_fault_and_saves_what_it_prints(
    scops, tmp_path, self_test, spoil_device, fault, passed, cause
):
    fold_units.write(tmp_path / "unit")
    if fault == "nan":
        spoil_device()
    self_test += ["a wrong residue"] * (fault == "selftest")
    seconds, least = 0.01, 1e9 if fault == "slow" else 1e-9
    status, found = scops("qualify", "unit", *ON_CPU, "--seconds", seconds, "--min-score", least)
    assert (status, found["passed"]) == ((1, False) if fault else (0, True))
    assert [check["passed"] for check in found["checks"]] == passed
    assert cause in found.get("error", "")
    assert (found["results"][0]["ns_per_day"] is None) == (fault == "nan")
    assert (found["format"], found["version"]) == ("scops qualify", 1)
    assert json.loads((tmp_path / "scops-qualify.json").read_text()) == found


def test_a_card_that_is_slow_while_another_program_uses_it_gets_no_verdict(scops, tmp_path, monkeypatch):
    monkeypatch.setattr(setting, "is_busy", lambda reading: True)
    fold_units.write(tmp_path / "unit")
    status, found = scops("qualify", "unit", *ON_CPU, "--seconds", 0.01, "--min-score", "1e9")
    assert (status, "no verdict" in found["error"], (tmp_path / "scops-qualify.json").exists()) == (2, True, False)


def test_bench_times_the_workload_and_says_that_a_cpu_uses_no_driver(scops):
    status, found = scops("bench", "fold", "--quick", *ON_CPU, "--api", "opencl")
    (row,) = found["results"]
    assert (status, row["unit"], row["split"], "no OpenCL driver" in row["tests"]) == (0, "ns/day", None, True)
    assert row["value"] * row["seconds"] == pytest.approx(86400 * 4 * 2e-6)


def test_explain_does_not_blame_the_host_for_launches_that_it_cannot_see(scops):
    status, found = scops("explain", "fold", "--quick", *ON_CPU)
    assert (status, found["split"], found["limit"] in ("fp32", "mixed")) == (0, None, True)
    assert any("PME costs" in line for line in found["evidence"])


@pytest.mark.gpu
def test_a_card_runs_on_the_platform_of_each_api(scops, gpu):
    status, found = scops("fold", "small", "--device", gpu.id, "--api", gpu.api, "--seconds", 1)
    (row,) = found["results"]
    assert (status, found["kind"], found["device"], row["platform"].lower()) == (0, "gpu", gpu.name, gpu.api)
    assert row["accuracy"]["potential_energy"] == pytest.approx(-115000.706, abs=1)
