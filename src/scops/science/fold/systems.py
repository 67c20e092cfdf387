"""The built-in systems, made from the structures and the force field that come with OpenMM."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import openmm
from openmm import app, unit

from scops.base.store import Record
from scops.compiler.cache import cached
from scops.science.fold.checks import Snapshot
from scops.science.fold.job import FoldJob, plain
from scops.science.fold.names import BuiltIn

_STEP_PS, _CUTOFF_NM, _EWALD_TOLERANCE, _KELVIN = 0.002, 0.9, 5e-4, 300
_NPT_STEP_PS, _FRICTION_PER_PS, _BAR, _BAROSTAT_STEPS, _HYDROGEN_DALTONS = 0.004, 1.0, 1.0, 25, 4.0
_VECTORS = "positions", "velocities", "forces"


def build(recipe: BuiltIn) -> FoldJob:
    """The system and the reference's forces take many seconds to work out, so both are kept in the cache."""
    settings = _STEP_PS, _CUTOFF_NM, _EWALD_TOLERANCE, _KELVIN, _NPT_STEP_PS, _BAR, _BAROSTAT_STEPS, _HYDROGEN_DALTONS
    key = ["fold", openmm.__version__, repr(recipe), repr(settings)]
    record = cached(key, lambda: _pack(_make(recipe)))
    blobs = {name: zlib.decompress(blob) for name, blob in record.blobs.items()}
    job = _job(recipe, openmm.XmlSerializer.deserialize(blobs["system"].decode()))
    positions, velocities, forces = (np.frombuffer(blobs[name], "<f8").reshape(-1, 3) for name in _VECTORS)
    job.reference = Snapshot(positions, velocities, forces, **record.fields)
    job.reference_context.setPositions(positions)
    job.reference_context.setVelocities(velocities)
    job.state = job.reference_context.getState(positions=True, velocities=True)
    return job


def _pack(job: FoldJob) -> Record:
    seen = job.reference
    blobs = {name: getattr(seen, name).astype("<f8").tobytes() for name in _VECTORS}
    blobs["system"] = openmm.XmlSerializer.serialize(job.system).encode()
    energies = {"potential": seen.potential, "kinetic": seen.kinetic}
    return Record(energies, {name: zlib.compress(blob, 1) for name, blob in blobs.items()})


def _job(recipe: BuiltIn, system: Any) -> FoldJob:
    if recipe.is_npt:
        integrator = openmm.LangevinMiddleIntegrator(_KELVIN, _FRICTION_PER_PS, _NPT_STEP_PS)
    else:
        integrator = openmm.VerletIntegrator(_STEP_PS)
    return FoldJob(recipe.name, recipe.description, system, integrator, None)


def _make(recipe: BuiltIn) -> FoldJob:
    structure = app.PDBFile(str(Path(app.__file__).with_name("data") / recipe.structure))
    model = app.Modeller(structure.topology, structure.positions)
    for axis, copies in enumerate(recipe.tiles):
        _tile(model, axis, copies)
    system = app.ForceField("amber14-all.xml", "amber14/tip3p.xml").createSystem(
        model.topology,
        nonbondedMethod=app.PME if recipe.has_pme else app.CutoffPeriodic,
        nonbondedCutoff=_CUTOFF_NM,
        ewaldErrorTolerance=_EWALD_TOLERANCE,
        constraints=app.HBonds,
        rigidWater=True,
        hydrogenMass=_HYDROGEN_DALTONS if recipe.is_npt else None,
    )
    if recipe.is_npt:
        system.addForce(openmm.MonteCarloBarostat(_BAR, _KELVIN, _BAROSTAT_STEPS))
    job = _job(recipe, system)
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
