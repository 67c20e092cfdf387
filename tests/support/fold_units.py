"""A work unit small enough to run in milliseconds: 27 molecules of two atoms, which feel nothing but their bonds."""

import itertools

import numpy as np
import openmm

STIFFNESS, LENGTH, STRETCH = 250_000.0, 0.1, 0.004
ATOMS = 54
ENERGY = ATOMS // 2 * STIFFNESS * STRETCH**2 / 2


def positions():
    centres = np.array(list(itertools.product(range(3), repeat=3)), float)
    arm = (LENGTH + STRETCH) / 2 * np.ones(3) / np.sqrt(3)
    return np.stack([centres - arm, centres + arm], axis=1).reshape(ATOMS, 3)


def write(folder, places=None, integrator=None, core=None):
    system, bonds = openmm.System(), openmm.HarmonicBondForce()
    for _ in range(ATOMS // 2):
        bonds.addBond(system.addParticle(12), system.addParticle(14), LENGTH, STIFFNESS)
    system.addForce(bonds)
    context = openmm.Context(system, openmm.VerletIntegrator(1), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions() if places is None else places)
    context.setVelocities(np.random.default_rng(1).normal(0, 1e-3, (ATOMS, 3)))
    state = context.getState(positions=True, velocities=True)
    folder.mkdir(parents=True)
    parts = {"system": system, "state": state, "integrator": integrator or openmm.VerletIntegrator(0.002)}
    for name, part in parts.items():
        (folder / f"{name}.xml").write_text(openmm.XmlSerializer.serialize(part))
    if core:
        options = "".join(f"<{key} v='{value}'/>" for key, value in core.items())
        (folder / "core.xml").write_text(f"<config>{options}</config>")
    return folder


def faulty_integrator(steps):
    """Leapfrog at 2 fs, from rest. One velocity turns NaN after so many steps, on every platform.

    The atoms move by a copy of the velocities, since a NaN in a position can make OpenMM's kernels fault a device.
    """
    integrator = openmm.CustomIntegrator(0.002)
    integrator.addPerDofVariable("before", 0)
    integrator.addPerDofVariable("sound", 0)
    integrator.addPerDofVariable("countdown", 0)
    countdowns = [openmm.Vec3(steps, 1e15, 1e15)] + [openmm.Vec3(1e15, 1e15, 1e15)] * (ATOMS - 1)
    integrator.setPerDofVariableByName("countdown", countdowns)
    integrator.addComputePerDof("before", "x")
    integrator.addComputePerDof("x", "x + dt * (sound + dt * f / m)")
    integrator.addConstrainPositions()
    integrator.addComputePerDof("countdown", "countdown - 1")
    integrator.addComputePerDof("sound", "(x - before) / dt")
    integrator.addComputePerDof("v", "sound + 1e-20 * sqrt(countdown + 0.5)")
    return integrator
