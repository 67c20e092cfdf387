from dataclasses import replace

import numpy as np
import openmm
import pytest

import fold_units
from scops.base.errors import CheckFailed, InputError
from scops.science.fold import checks, names, score, systems, targets
from scops.science.fold.simulation import Simulation, load

SOUND = checks.Snapshot(np.eye(3), np.ones((3, 3)), 1000 * np.eye(3), -5000.0, 100.0)


def simulate(folder, **changes):
    return Simulation(load(names.find(str(fold_units.write(folder / "unit", **changes)))), targets.CPU)


@pytest.mark.parametrize(
    ("name", "atoms", "energy", "rms_force"),
    [
        ("medium", 26601, -345001.794, 1049.752),
        ("membrane", 26624, -279178.859, 1053.509),
    ],
)
def test_a_built_in_system_has_its_known_energy_and_is_at_room_temperature(name, atoms, energy, rms_force):
    job = systems.build(names.BUILT_IN[name])
    assert (job.atoms, job.reference.potential) == (atoms, pytest.approx(energy, abs=0.01))
    assert np.sqrt(np.square(job.reference.forces).sum() / atoms) == pytest.approx(rms_force, abs=0.001)
    freedom = 3 * atoms - job.system.getNumConstraints()
    assert 2 * job.reference.kinetic / freedom / 8.314462e-3 == pytest.approx(300, rel=0.04)


def test_a_built_in_system_comes_from_the_cache_the_second_time_and_still_has_its_forces(monkeypatch):
    systems.build(names.SMALL)
    monkeypatch.delattr(systems, "_make")
    job = systems.build(names.SMALL)
    assert job.reference.potential == pytest.approx(-115000.706, abs=0.01)
    afresh = checks.accuracy(job.reference_at(job.state), job.reference, "now")
    assert (afresh.force_error, afresh.kinetic_error) == pytest.approx((0, 0), abs=1e-6)


def test_the_realistic_system_keeps_its_temperature_and_changes_its_volume_in_steps_of_4_fs():
    job = systems.build(replace(names.REALISTIC, tiles=(1, 1, 1)))
    assert job.reference.potential == pytest.approx(-115000.706, abs=0.01)
    assert np.count_nonzero(job.masses == 4) > 250  # the hydrogens of the protein
    (barostat,) = [force for force in job.system.getForces() if isinstance(force, openmm.MonteCarloBarostat)]
    barostat.setFrequency(1)  # or else it would not move in so few steps
    barostat.setRandomNumberSeed(1)
    job.integrator.setRandomNumberSeed(1)
    simulation = Simulation(job, targets.CPU)
    assert simulation.advance(12).nanoseconds == pytest.approx(12 * 4e-6)
    simulation.watch()
    assert simulation.sound.getPeriodicBoxVolume() != job.state.getPeriodicBoxVolume()
    freedom = 3 * job.atoms - job.system.getNumConstraints()
    assert 2 * simulation.sound.getKineticEnergy()._value / freedom / 8.314462e-3 == pytest.approx(300, rel=0.1)


def test_a_lap_counts_the_simulated_time_of_its_own_steps(tmp_path):
    simulation = simulate(tmp_path)
    simulation.warm_up(0)
    lap = simulation.advance(25)
    assert (lap.steps, lap.nanoseconds) == (25, pytest.approx(25 * 2e-6))
    simulation.recheck()


def test_two_atoms_on_one_spot_are_named(tmp_path):
    places = fold_units.positions()
    places[40] = places[7]
    with pytest.raises(CheckFailed, match=r"overlap check failed.* atoms 7 and 40"):
        simulate(tmp_path, places=places)


def test_a_step_of_50_fs_fails_within_the_warm_up(tmp_path):
    with pytest.raises(CheckFailed, match=r"sanity check failed by step [12]:"):
        simulate(tmp_path, integrator=openmm.VerletIntegrator(0.05)).warm_up(0)


def test_a_step_of_no_time_is_refused(tmp_path):
    with pytest.raises(InputError, match="step size"):
        simulate(tmp_path, integrator=openmm.VerletIntegrator(0)).warm_up(0)


def test_a_nan_in_mid_run_is_seen_at_the_next_look(tmp_path):
    simulation = simulate(tmp_path, integrator=fold_units.faulty_integrator(20))
    simulation.advance(20)
    simulation.watch()
    simulation.advance(1)
    with pytest.raises(CheckFailed, match="NaN check failed by step 21: the velocity of atom 0 "):
        simulation.watch()
    simulation.advance(5)
    with pytest.raises(CheckFailed, match=r"the velocity of atom 0 is not finite$"):  # it reaches no position
        simulation.watch()


def test_a_unit_starts_over_at_its_last_step_and_is_checked_there(tmp_path):
    simulation = simulate(tmp_path / "a", integrator=fold_units.faulty_integrator(20), core={"numSteps": 20})
    lap = simulation.advance(70)
    simulation.watch()
    assert (lap.steps, lap.nanoseconds, simulation.steps_after_sound) == (70, pytest.approx(70 * 2e-6), (0, 10))
    with pytest.raises(CheckFailed, match="NaN check failed by step 21"):
        simulate(tmp_path / "b", integrator=fold_units.faulty_integrator(20), core={"numSteps": 21}).advance(70)


@pytest.mark.parametrize(
    ("core", "cause"),
    [({"energyTolerance": 1e4}, "rms force"), ({"forceTolerance": 1e4}, "potential energy")],
)
def test_each_tolerance_of_core_xml_replaces_its_own_limit(tmp_path, core, cause):
    simulation = simulate(tmp_path, core=core)
    (bonds,) = simulation.job.system.getForces()
    bonds.setBondParameters(0, 0, 1, 0.09, fold_units.STIFFNESS)  # off by 22.5 kJ/mol, and 481 kJ/mol/nm in rms
    bonds.updateParametersInContext(simulation._context)
    with pytest.raises(CheckFailed, match=cause):
        simulation.recheck()
    simulation.job.core = replace(simulation.job.core, tolerances=checks.Tolerances(500, 1e4))
    assert simulation.recheck().force_error == pytest.approx(2500 * (2 / 54) ** 0.5)


def test_forces_that_go_wrong_later_fail_the_last_comparison(tmp_path):
    simulation = simulate(tmp_path)
    (bonds,) = simulation.job.system.getForces()
    bonds.setBondParameters(0, 0, 1, 0.09, fold_units.STIFFNESS)
    bonds.updateParametersInContext(simulation._context)
    with pytest.raises(CheckFailed, match="accuracy check failed"):
        simulation.recheck()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"forces": -SOUND.forces}, "accuracy .* rms force"),  # of the right size, which is all that FAHBench asks
        ({"potential": -5010.1}, "accuracy .* potential"),
        ({"kinetic": 110.1}, "accuracy .* kinetic"),
        ({"potential": np.nan}, "NaN .* potential"),
        ({"forces": np.diag([0, np.inf, 0])}, "NaN .* force of atom 1"),
    ],
)
def test_accuracy_fails_on_each_kind_of_error(change, cause):
    near = replace(SOUND, forces=SOUND.forces + 2, potential=-5009.9)
    assert checks.accuracy(near, SOUND, "now").force_error == pytest.approx(12**0.5)
    with pytest.raises(CheckFailed, match=cause):
        checks.accuracy(replace(SOUND, **change), SOUND, "now")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"velocities": SOUND.velocities * -17.5}, "velocity of 17.5"),
        ({"forces": SOUND.forces * 51}, "force of 5.1e"),
        ({"velocities": np.eye(3)}, "exactly zero"),
    ],
)
def test_sanity_fails_at_fahbenchs_limits(change, cause):
    checks.sanity(replace(SOUND, velocities=SOUND.velocities * 17.4, forces=SOUND.forces * 50), "now")
    with pytest.raises(CheckFailed, match=f"sanity .* {cause}"):
        checks.sanity(replace(SOUND, **change), "now")


def test_scores_follow_the_published_rules():
    assert score.ns_per_day([score.Lap(0, 1.0, 500, 0.001), score.Lap(2, 3.0, 500, 0.001)]) == pytest.approx(43.2)
    assert score.scaled_score(100, 23558) == pytest.approx(100)
    assert score.scaled_score(1, 23558**2) == pytest.approx(2 * 23558)
    assert score.ppd_ratio(1.3) == pytest.approx(1.48, abs=0.005)
