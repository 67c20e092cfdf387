"""Runs villin in water on OpenMM's OpenCL platform, as a real program for `scops profile`. It knows nothing of scops.

scops profile --replay -- python benchmarks/profiled_openmm.py [STEPS]
"""

import sys
import time
from pathlib import Path


def main(steps: int) -> None:
    import openmm
    from openmm import app

    structure = app.PDBFile(str(Path(app.__file__).with_name("data") / "test.pdb"))
    field = app.ForceField("amber14-all.xml", "amber14/tip3p.xml")
    system = field.createSystem(structure.topology, app.PME, nonbondedCutoff=0.9, constraints=app.HBonds)
    platform, integrator = openmm.Platform.getPlatformByName("OpenCL"), openmm.VerletIntegrator(0.002)
    context = openmm.Context(system, integrator, platform)  # on the fastest device
    context.setPositions(structure.positions)
    first = context.getState(energy=True).getPotentialEnergy()
    start = time.perf_counter()
    integrator.step(steps)
    context.getState(positions=True)
    each = (time.perf_counter() - start) / steps
    print(f"{platform.getPropertyValue(context, 'DeviceName')}: first energy {first}, {each * 1e6:.0f} us a step")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5000)
