"""`fold`, `qualify`, and the workload `fold`."""

import json
import sys
from ctypes.util import find_library

import openmm
import pytest

import fold_units
from scops.cli.main import run
from scops.mersenne import selftest
from scops.mersenne.known_residues import Check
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
        return selftest.Verdict(not errors, "a device", [Check(9941, "a plan", "opencl", 1, e) for e in errors], [])

    monkeypatch.setattr(selftest, "selftest", stand_in)
    return errors


def test_the_default_on_a_cpu_has_the_known_energy_and_is_labelled_as_a_cpu_run(scops):
    status, found = scops("fold", *ON_CPU, "--seconds", 0.01)
    (row,) = found["results"]
    assert (status, found["passed"], found["kind"], found["atoms"]) == (0, True, "cpu", 8867)
    assert (row["api"], row["platform"], row["valid"], row["watts"]) == ("cpu", "CPU", True, None)
    assert row["accuracy"]["reference_energy"] == pytest.approx(-115000.706, abs=0.01)
    assert row["scaled_score"] == pytest.approx(0.33986 * row["ns_per_day"], rel=1e-4)


@pytest.mark.skipif(sys.platform != "linux" or not find_library("OpenCL"), reason="needs Linux's OpenCL loader")
def test_openmm_runs_on_a_driver_that_only_scopss_loader_knows_and_the_run_is_labelled_as_a_cpus(scops, tmp_path):
    fold_units.write(tmp_path / "unit")
    status, found = scops("fold", "unit", *ON_CPU, "--api", "opencl", "--seconds", 0.01)
    assert (status, found.get("error")) == (0, None)
    (row,) = found["results"]
    assert (found["kind"], row["platform"], row["precision"]) == ("cpu", "OpenCL", "mixed")
    assert row["accuracy"]["potential_energy"] == pytest.approx(fold_units.ENERGY, rel=1e-3)


def test_a_failed_check_is_named_and_leaves_no_score(capsys, tmp_path):
    unit = fold_units.write(tmp_path / "unit", integrator=openmm.VerletIntegrator(0.05))
    assert run(["fold", str(unit), *ON_CPU]) == 1
    out, err = capsys.readouterr()
    assert ("FAILED" in out, "ns/day" in out, "the sanity check failed" in err) == (True, False, True)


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
def test_qualify_passes_only_without_a_fault_and_saves_what_it_prints(scops, tmp_path, self_test, fault, passed, cause):
    fold_units.write(tmp_path / "unit", integrator=fold_units.faulty_integrator(50) if fault == "nan" else None)
    self_test += ["a wrong residue"] * (fault == "selftest")
    seconds, least = 3 if fault == "nan" else 0.01, 1e9 if fault == "slow" else 1e-9
    status, found = scops("qualify", "unit", *ON_CPU, "--seconds", seconds, "--min-score", least)
    assert (status, found["passed"]) == ((1, False) if fault else (0, True))
    assert [check["passed"] for check in found["checks"]] == passed
    assert cause in found.get("error", "")
    assert (found["results"][0]["ns_per_day"] is None) == (fault == "nan")
    assert (found["format"], found["version"]) == ("scops qualify", 1)
    assert json.loads((tmp_path / "scops-qualify.json").read_text()) == found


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
