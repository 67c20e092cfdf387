from dataclasses import replace

import openmm
import pytest

import fold_units
from scops.base.errors import CheckFailed
from scops.bench.explain.explanation import choose_one, explain_here
from scops.bench.fold import experiments
from scops.bench.fold.limits import FoldFindings
from scops.runtime.device import Device
from scops.runtime.sensors import Reading, Sensors
from scops.science.fold import names
from scops.science.fold.targets import CPU

CARD = replace(CPU, kind="gpu", precision="mixed")  # OpenMM's CPU platform ignores both


class LoadedSensors(Sensors):
    def read(self, thorough=False):
        return Reading(load=0.9)


@pytest.fixture
def measure(monkeypatch, tmp_path):
    """A tiny work unit stands in for the large system."""

    def run(integrator=None):
        monkeypatch.setattr(names, "LARGE", names.find(str(fold_units.write(tmp_path / "unit", None, integrator))))
        monkeypatch.setattr(experiments, "_SECONDS", {"gpu": 0.2})
        monkeypatch.setattr(experiments, "_WARM_UP_SECONDS", {"gpu": 0})
        return experiments.measure(CARD, names.SMALL, LoadedSensors("cpu"))

    return run


def test_a_card_gets_every_experiment_and_the_sensors_of_the_plain_run(measure):
    found = measure()
    assert (found.atoms, found.other_size[0], found.reading.load) == (8867, fold_units.ATOMS, 0.9)
    assert min(found.seconds, found.no_pme_seconds, found.single_seconds, found.host_cores) > 0


def test_an_experiment_that_fails_a_check_leaves_no_findings(measure):
    with pytest.raises(CheckFailed, match="sanity"):
        measure(openmm.VerletIntegrator(0.05))


def test_explain_leaves_the_device_unopened_since_an_exclusive_card_has_room_for_one_process(monkeypatch, cpu):
    monkeypatch.setattr(Device, "_open", lambda device: pytest.fail("it was opened"))
    targets, findings = [], FoldFindings(1000, 2e-3, 1e-3, 1.0, Reading())
    monkeypatch.setattr(experiments, "measure", lambda target, *_: targets.append(target) or findings)
    found = explain_here(choose_one("fold"), cpu.id, cpu.api, True)
    assert (targets, found.workload, found.seconds, found.split) == ([CPU], "fold", 2e-3, None)
