"""Runs `scops qualify` on a device that seems faulty, to see it fail: one atom's velocity turns NaN in the first lap.

    python benchmarks/planted_nan.py [options of scops qualify]

The fault is planted in the device's memory. In a work unit it would be bad input, which is no verdict.
"""

import math
import sys
from unittest import mock

from scops.bench.fold import stages
from scops.cli.main import run
from scops.science.fold.score import Lap


def spoiled_lap(seconds: float) -> Lap:
    """In the worker. The NaN comes after the last step, since one in a position can make OpenMM fault a device."""
    simulation = stages._simulation
    watch, context = simulation.watch, simulation._context

    def spoil_and_watch() -> None:
        velocities = context.getState(velocities=True).getVelocities(asNumpy=True)
        velocities[0] *= math.nan
        context.setVelocities(velocities)
        watch()

    simulation.watch = spoil_and_watch
    return stages.lap(seconds)


if __name__ == "__main__":
    import planted_nan  # a worker can import it by this name, and not as __main__

    with mock.patch.object(stages, "lap", planted_nan.spoiled_lap):
        sys.exit(run(["qualify", *sys.argv[1:]]))
