"""`scops tune`, `--plan` and `scops selftest`, with the real kernels."""

import csv
import json
import re
from importlib.resources import files

import pytest

import scops
from known_answers import INTERIM, rows
from scops.cli import main
from scops.mersenne import selftest, tune
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.two_pass.engine import TwoPassEngine
from scops.mersenne.tf.sweeper import Sweeper, SweepResult
from scops.runtime.sensors import Sensors
from scops.runtime.tuning import cache as choices
from scops.runtime.tuning import ranking

METHODS = selftest._METHODS


@pytest.fixture(autouse=True)
def apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(choices, "folder", lambda: tmp_path / "choices")


@pytest.fixture
def scops_json(capsys):
    def run(arguments, status=0):
        actual = main.run([*arguments.split(), "--json"])
        out, err = capsys.readouterr()
        assert actual == status, out + err
        return json.loads(out)

    return run


@pytest.fixture
def in_process(monkeypatch):
    """Lets patches reach the self-test's checks, of which it keeps one engine's."""

    class Inline:
        def submit(self, function, *arguments):
            self.result = lambda: function(*arguments)

        def done(self, deadline):
            return True

        def close(self):
            pass

    monkeypatch.setattr(selftest, "Worker", Inline)
    monkeypatch.setattr(selftest, "_BURN_IN_EXPONENTS", {"cpu": (9941,)})
    monkeypatch.setattr(selftest, "_METHODS", {})
    monkeypatch.setattr(catalogue, "ARITHMETICS", {"fp64": catalogue.ARITHMETICS["fp64"]})


def assert_documented(result, request):
    manual = (request.config.rootpath / "docs/reference/mersenne.md").read_text("utf-8")
    keys = [*result, *(key for value in result.values() if isinstance(value, list) for key in value[0])]
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_tune_for_energy_needs_a_power_sensor_and_reports_joules(capsys, scops_json, monkeypatch):
    command = "tune 9941 --device cpu --api opencl --for energy"
    assert main.run(command.split()) == 2
    assert "does not report its power" in capsys.readouterr().err
    monkeypatch.setattr(Sensors, "watts", lambda sensors: 50.0)
    monkeypatch.setattr(ranking, "AVERAGING_SECONDS", 0)
    monkeypatch.setattr(tune, "_PLANS", 1)
    monkeypatch.setattr(tune, "_METERED_SECONDS", 0.2)
    monkeypatch.setattr(tune, "_BUDGET", ranking.TimingBudget(total_seconds=600, sample_seconds=0.01))
    (plan,) = scops_json(command)["plans"]
    assert plan["joules_per_iteration"] > 0


def test_tune_times_every_api_and_a_test_then_takes_the_winner(cpu, scops_json, monkeypatch, request):
    monkeypatch.setattr(tune, "_PLANS", 1)
    monkeypatch.setattr(tune, "_BUDGET", ranking.TimingBudget(total_seconds=600, sample_seconds=0.01))
    monkeypatch.setattr(ranking, "_UNSTEADY", 1e9)
    result = scops_json("tune 9941 --device cpu")
    times = [plan["us_per_iteration"] for plan in result["plans"]]
    assert (sorted(plan["api"] for plan in result["plans"]), result["stored"]) == (sorted(cpu.apis), True)
    assert 0 < times[0] == min(times)
    assert_documented(result, request)
    test = scops_json("prp 9941 --iters 100 --device cpu")
    assert (test["plan"], test["api"]) == (result["plans"][0]["plan"], result["plans"][0]["api"])


def test_a_plan_is_taken_by_its_name(cpu, scops_json):
    plan = str(catalogue.shortlist(9941, cpu.limits, 2)[1])
    result = scops_json(f"prp 9941 --iters 100 --device cpu --plan {plan}")
    assert (result["plan"], result["res64"]) == (plan, INTERIM[9941, 100])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ll 9941 --plan fp64:8M", "no plan 'fp64:8M'"),
        ("prp 127 --plan fp64", "has no plans"),
        ("tune 127", "has no plans"),
        ("tune 10000", "composite"),
        ("tune 9941 --api vulkan", "no API"),
        ("selftest --minutes -1", "0 or more"),
        ("selftest --minutes nan", "--minutes takes a time"),
        ("selftest --device 99", "no device"),
    ],
)
def test_bad_input_is_status_2_and_compiles_nothing(arguments, message, scops_json, monkeypatch):
    monkeypatch.delattr("scops.runtime.device.Device.build")
    assert message in scops_json(arguments, status=2)["error"]


def test_the_shipped_residues_are_published_rows_and_cover_every_size():
    shipped = list(csv.DictReader(files("scops.mersenne").joinpath("known_residues.csv").read_text().splitlines()))
    assert [row for row in shipped if row not in rows("prp.csv")] == []
    for sizes in (*selftest._EXPONENTS.values(), *selftest._BURN_IN_EXPONENTS.values()):
        assert all(map(selftest.known_residues, sizes))


@pytest.mark.parametrize("kind", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_selftest_passes_through_every_engine_and_api(kind, cpu, scops_json, request, monkeypatch):
    device, methods = (cpu, ["tf"]) if kind == "cpu" else (scops.device(), ["tf", "pm1"])
    if kind == "cpu":  # P-1 takes PoCL minutes to compile
        monkeypatch.setattr(selftest, "_METHODS", methods)
    result = scops_json(f"selftest --device {device.index}")
    covered = {(check["plan"].partition(":")[0], check["api"]) for check in result["checks"] if check["iterations"]}
    assert result["passed"] is True
    assert covered == {(engine, api) for engine in catalogue.ARITHMETICS for api in device.apis}
    assert result["factoring"] == [{"method": m, "api": api, "error": None} for m in methods for api in device.apis]
    assert_documented(result, request)


def test_selftest_fails_with_status_1_on_a_wrong_residue_and_starts_no_burn_in(in_process, capsys, monkeypatch):
    monkeypatch.setattr(selftest, "known_residues", lambda exponent: {100: "0" * 16})
    assert main.run(["selftest", "--device", "cpu", "--api", "opencl", "--minutes", "1"]) == 1
    out, err = capsys.readouterr()
    assert f"FAILED: iteration 100 gave res64 {INTERIM[9941, 100]}" in out
    assert "burn-in" not in err


@pytest.mark.slow_in_wine
def test_selftest_fails_on_a_missed_factor(in_process, capsys, monkeypatch):
    monkeypatch.setattr(selftest, "_METHODS", METHODS)
    monkeypatch.setattr(Sweeper, "sweep", lambda *arguments: SweepResult(0, []))
    assert main.run(["selftest", "--device", "cpu", "--api", "opencl"]) == 1
    results = dict(line.split(maxsplit=2)[::2] for line in capsys.readouterr().out.splitlines())
    assert re.fullmatch(r"FAILED: the known factor \d+ of M\d+ was missed", results["tf"])
    assert results["pm1"] == "right"


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_burn_in_goes_on_under_the_gerbicz_check(is_sound, in_process, scops_json, monkeypatch):
    real_square, real_row = TwoPassEngine.square, selftest._known_row

    def then_go_wrong(engine, *arguments):
        value = real_row(engine, *arguments)
        engine.square = lambda register, times: real_square(engine, register, times + (register == 0 and not is_sound))
        return value

    monkeypatch.setattr(selftest, "known_residues", lambda exponent: {100: INTERIM[9941, 100]})
    monkeypatch.setattr(selftest, "_known_row", then_go_wrong)
    result = scops_json("selftest --device cpu --api opencl --minutes 0.005", status=0 if is_sound else 1)
    burn_in = result["checks"][-1]
    assert (result["passed"], burn_in["iterations"] > 100) == (is_sound, is_sound)
    assert burn_in["error"] == (None if is_sound else "the Gerbicz check failed")
