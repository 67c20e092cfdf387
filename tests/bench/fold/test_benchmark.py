from dataclasses import replace

import openmm
import pytest

import fold_units
from scops.base.errors import InputError
from scops.base.stop import Stop, Stopped
from scops.bench.fold import benchmark, process, result, stages
from scops.bench.fold.device import FoldDevice
from scops.runtime.sensors import Reading, Sensors
from scops.science.fold import names, simulation
from scops.science.fold.targets import CPU, REFERENCE, Target

UNSEEN = Target("hip", "Absent", "gpu", "Radeon")


class SteadySensors(Sensors):
    def read(self, thorough=False):
        return Reading(watts=200.0, celsius=71, throttling=("power limit",))


def run(folder, targets, stop=None, seconds=0.6):
    asked = benchmark.request(str(fold_units.write(folder / "unit")), seconds)
    return benchmark.run_benchmark(
        asked, FoldDevice("cpu", "a device", "cpu", SteadySensors("cpu"), targets), stop or Stop()
    )


def test_two_apis_get_scores_energy_and_a_ratio_and_one_that_openmm_lacks_gets_a_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "AVERAGING_SECONDS", 0)
    found = run(tmp_path, [CPU, UNSEEN, replace(CPU, api="other")], seconds=0.9)
    slow, fast = sorted(found.results, key=lambda score: score.ns_per_day)
    assert (found.passed, list(found.skipped)) == (True, ["hip"])
    assert (slow.ppd_ratio, fast.ppd_ratio) == (1, pytest.approx((fast.ns_per_day / slow.ns_per_day) ** 1.5))
    assert fast.ns_per_day == pytest.approx(fast.steps * 2e-6 * 86400 / fast.seconds)
    assert fast.joules_per_ns == pytest.approx(200 * fast.seconds / (fast.steps * 2e-6))
    assert (fast.celsius, fast.throttling, found.verdict.power_ratio) == (71, ["power limit"], 1)
    assert result.table(found)[0][-1] == "PPD ratio"


def test_a_card_that_openmm_does_not_see_is_refused_and_nothing_runs_in_its_place(tmp_path):
    with pytest.raises(InputError, match=r"OpenMM cannot use a device\. hip: .* no Absent platform"):
        run(tmp_path, [UNSEEN])


def test_a_stop_gives_no_score(tmp_path):
    (stop := Stop()).request()
    with pytest.raises(Stopped):
        run(tmp_path, [CPU], stop, seconds=1000)


def test_a_unit_is_not_blamed_for_a_state_that_a_device_with_wrong_forces_has_reached(tmp_path):
    unit = names.find(str(fold_units.write(tmp_path / "unit", integrator=fold_units.faulty_integrator(3))))
    stages.reach(REFERENCE)
    stages.load(unit)
    sound = simulation.Simulation(simulation.load(unit), CPU).sound
    with pytest.raises(InputError, match="unit is at fault"):
        stages.replay_on_reference(stages.LeadUp(openmm.XmlSerializer.serialize(sound), 4, None), 60)
    wrong = openmm.XmlSerializer.serialize(sound).replace('PotentialEnergy="', 'PotentialEnergy="1')
    assert "wrong already" in stages.replay_on_reference(stages.LeadUp(wrong, 4, None), 60)
