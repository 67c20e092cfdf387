"""The built-in systems, made from the structures and the force field that come with OpenMM."""

from pathlib import Path
from typing import Any

import numpy as np
import openmm
from openmm import app, unit

from scops.science.fold.job import Job, plain
from scops.science.fold.names import BuiltIn

_STEP_PS, _CUTOFF_NM, _EWALD_TOLERANCE, _KELVIN = 0.002, 0.9, 5e-4, 300


def build(recipe: BuiltIn, pme: bool = True) -> Job:
    """Without `pme`, a reaction field stands in for all beyond the cutoff."""
    structure = app.PDBFile(str(Path(app.__file__).with_name("data") / recipe.structure))
    model = app.Modeller(structure.topology, structure.positions)
    for axis, copies in enumerate(recipe.tiles):
        _tile(model, axis, copies)
    system = app.ForceField("amber14-all.xml", "amber14/tip3p.xml").createSystem(
        model.topology,
        nonbondedMethod=app.PME if pme else app.CutoffPeriodic,
        nonbondedCutoff=_CUTOFF_NM,
        ewaldErrorTolerance=_EWALD_TOLERANCE,
        constraints=app.HBonds,
        rigidWater=True,
    )
    job = Job(recipe.name, recipe.description, system, openmm.VerletIntegrator(_STEP_PS), None)
    context = job.reference_context
    context.setPositions(model.positions)
    # OpenMM's own way to draw velocities would work out every force, which takes seconds on this platform.
    spreads = np.sqrt(plain(unit.MOLAR_GAS_CONSTANT_R) * _KELVIN / job.masses)
    context.setVelocities(np.random.default_rng(0).standard_normal((job.atoms, 3)) * spreads[:, None])
    context.applyVelocityConstraints(job.integrator.getConstraintTolerance())
    job.state = context.getState(positions=True, velocities=True)
    return job


def _tile(model: Any, axis: int, copies: int) -> None:
    topology, positions, box = model.topology, plain(model.positions), plain(model.topology.getPeriodicBoxVectors())
    for copy in range(1, copies):
        shift = box[axis] * copy
        model.add(topology, unit.Quantity([position + shift for position in positions], unit.nanometer))
    model.topology.setPeriodicBoxVectors([edge * (copies if index == axis else 1) for index, edge in enumerate(box)])
