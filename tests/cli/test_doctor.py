"""`scops doctor`. Its self-test has tests of its own, and only the smallest plans are timed here."""

import getpass
import json
import platform
import re
from dataclasses import replace

import pytest

from scops.base.stop import Stop
from scops.bench import doctor
from scops.cli import main
from scops.cli.doctor import _lines
from scops.mersenne.engine.select import SquaringTunable
from scops.mersenne.selftest import FactoringCheck, ResidueCheck, SelftestResult
from scops.mersenne.tf.choice import TfTunable
from scops.runtime import discovery
from scops.runtime.cards import join
from scops.runtime.tuning import cache as choices
from scops.runtime.tuning import ranking
from scops.runtime.tuning.ranking import Ranking

PASSED = SelftestResult(True, "", [ResidueCheck(9941, "fp64:512", "opencl", 100, None)], [])


@pytest.fixture(autouse=True)
def brief(monkeypatch, tmp_path):
    monkeypatch.setattr(choices, "folder", lambda: tmp_path)
    monkeypatch.setattr(doctor, "selftest", lambda *_: PASSED)
    monkeypatch.setattr(doctor, "EXPONENTS", {"cpu": 9941})
    monkeypatch.setattr(doctor, "LOAD_SECONDS", 0.2)


@pytest.fixture
def run(capsys):
    def run(arguments, status):
        actual = main.run(["doctor", *arguments.split()])
        out, err = capsys.readouterr()
        assert actual == status, out + err
        return out + err if status == 2 else out

    return run


def test_the_report_has_drivers_limits_timings_and_a_tests_energy_by_a_wall_meter(run, monkeypatch, cpu):
    def rank(candidates, *_):
        return Ranking({candidates[0]: 1e-8 if isinstance(candidates[0].tunable, TfTunable) else 2e-4})

    monkeypatch.setattr(ranking, "rank", rank)
    found = json.loads(run("--device cpu --api opencl --watts 180W --json", 0))
    assert found["devices"][-1]["apis"][0]["software"] == cpu.software
    assert found["limits"]["opencl"]["compute_units"] == cpu.limits.compute_units
    squaring, factoring = found["timings"]
    assert (squaring["plan"], squaring["speed"]) == (str(SquaringTunable(9941).plans(cpu.limits)[0]), 200)
    # The level has 2^76 / 2P values of k, of which 960 in 4,620 are candidates, and earns 1680 x 2^29 x 0.016968 / P.
    assert factoring["speed"] == pytest.approx(1680 * 2**29 * 0.016968 / (2**75 * 960 / 4620 * 1e-8) * 86400, rel=0.01)
    assert found["load"]["test_kwh"] == pytest.approx(0.180 * 9941 * 2e-4 / 3600)
    text = "\n".join(_lines(found))
    assert re.search(r"kWh at 180 W by the wall meter\.\n\nEvery check passed\.", text)
    assert len(text.splitlines()) < 30


def test_failures_are_listed_with_a_remedy_and_without_personal_names(run, monkeypatch):
    error = rf"cannot read C:\Users\{getpass.getuser()}\x or /srv/{platform.node()}/y on GPU-a1a1a1a1-a1a1"
    monkeypatch.setattr(doctor, "selftest", lambda *_: replace(PASSED, factoring=[FactoringCheck("tf", "hip", error)]))
    monkeypatch.setattr(ranking, "rank", lambda candidates, *_: Ranking(failures={candidates[0]: "it crashed"}))
    text = run("--device cpu", 1)
    assert "FAILED:\n" + r"  tf through hip: cannot read C:\Users\NAME\x or /srv/NAME/y on GPU-ID" in text
    assert (text.count("it crashed"), "overclock" in text) == (2, True)


def test_a_name_is_hidden_only_where_it_is_a_word_of_a_path(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "amd")
    text = "amd: /home/AMD/lib/libamdhip64.so, /tmp/pytest-of-amd"
    assert doctor.anonymous([text]) == ["amd: /home/NAME/lib/libamdhip64.so, /tmp/pytest-of-NAME"]


def test_a_machine_without_a_usable_device_still_gets_its_report(run, monkeypatch):
    for module in (discovery, doctor):
        monkeypatch.setattr(module, "inventory", lambda: join({}))
    assert re.match(r"scops .*FAILED:\n  there is no usable device\nAdvice:\n  \w", run("", 1), re.DOTALL)


def test_a_stop_keeps_what_was_found(monkeypatch):
    (stop := Stop()).request()
    found = doctor.examine("cpu", None, None, doctor.Reporter(), stop)
    assert (found["checks"], found["timings"], found["failures"]) == (1, [], ["it was stopped before the end"])


@pytest.mark.parametrize("arguments", ["--watts 0", "--watts -5", "--watts lots", "--watts 1e9", "--device 99"])
def test_a_mistyped_request_is_refused_at_once(run, arguments):
    assert re.search("--watts takes|there is no device '99'", run(arguments, 2))
