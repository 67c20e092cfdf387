"""Writes a work unit that runs soundly until one atom's velocity turns NaN on the device, to see the checks fail.

    python benchmarks/planted_nan.py FOLDER [STEPS]
    scops qualify FOLDER --seconds 30

It is the built-in small system, and the NaN comes after 10,000 steps unless STEPS is given.
"""

import sys
from pathlib import Path

import openmm

from scops.science.fold import names, systems


def faulty_integrator(atoms: int, steps: int) -> openmm.CustomIntegrator:
    """Leapfrog at 2 fs, from rest. Each component has a fuse, and that of one burns down.

    The atoms move by a copy of the velocities, since a NaN in a position can make OpenMM's kernels fault a device.
    """
    integrator = openmm.CustomIntegrator(0.002)
    integrator.addPerDofVariable("before", 0)
    integrator.addPerDofVariable("sound", 0)
    integrator.addPerDofVariable("fuse", 0)
    fuses = [openmm.Vec3(steps, 1e15, 1e15)] + [openmm.Vec3(1e15, 1e15, 1e15)] * (atoms - 1)
    integrator.setPerDofVariableByName("fuse", fuses)
    integrator.addComputePerDof("before", "x")
    integrator.addComputePerDof("x", "x + dt * (sound + dt * f / m)")
    integrator.addConstrainPositions()
    integrator.addComputePerDof("fuse", "fuse - 1")
    integrator.addComputePerDof("sound", "(x - before) / dt")
    integrator.addComputePerDof("v", "sound + 1e-20 * sqrt(fuse + 0.5)")
    return integrator


def main(folder: str, steps: str = "10000") -> None:
    job = systems.build(names.SMALL)
    Path(folder).mkdir(parents=True, exist_ok=True)
    parts = {"system": job.system, "state": job.state, "integrator": faulty_integrator(job.atoms, int(steps))}
    for name, part in parts.items():
        Path(folder, f"{name}.xml").write_text(openmm.XmlSerializer.serialize(part))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
