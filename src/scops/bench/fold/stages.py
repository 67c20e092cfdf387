"""What a worker does for one API, in this order. Only workers import OpenMM, so that its crash costs one row."""

from typing import TYPE_CHECKING, NamedTuple

from scops.base.errors import InputError
from scops.science.fold.checks import Accuracy
from scops.science.fold.names import BuiltIn, WorkUnit
from scops.science.fold.score import Lap
from scops.science.fold.targets import Target, lend_opencl_loader

if TYPE_CHECKING:
    from scops.science.fold.job import Job
    from scops.science.fold.simulation import Simulation

_target: Target
_job: "Job"
_simulation: "Simulation"


class Loaded(NamedTuple):
    name: str
    description: str
    atoms: int


def reach(target: Target) -> str:
    """Gives OpenMM's version. Raises Unreachable."""
    global _target
    lend_opencl_loader(target)
    try:
        import openmm
    except ImportError as error:
        raise InputError(f"OpenMM does not load ({error}): reinstall it") from None
    from scops.science.fold.platforms import properties_of

    properties_of(_target := target)
    return str(openmm.__version__)


def load(source: BuiltIn | WorkUnit) -> Loaded:
    global _job
    from scops.science.fold import simulation

    _job = simulation.load(source)
    return Loaded(_job.name, _job.description, _job.atoms)


def start() -> Accuracy:
    global _simulation
    from scops.science.fold.simulation import Simulation

    _simulation = Simulation(_job, _target)
    return _simulation.accuracy


def warm_up(seconds: float) -> float:
    return _simulation.warm_up(seconds)


def lap(seconds: float) -> Lap:
    """The checks at its end are not timed."""
    done = _simulation.advance(seconds=seconds)
    _simulation.watch()
    return done


def recheck() -> None:
    _simulation.recheck()
