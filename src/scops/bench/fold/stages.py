"""What a worker does for one API, in this order. Only workers import OpenMM, so that its crash costs one row."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from scops.base.errors import CheckFailed, DeviceError, InputError
from scops.science.fold import checks
from scops.science.fold.names import BuiltIn, WorkUnit
from scops.science.fold.score import Lap
from scops.science.fold.targets import Target, lend_opencl_loader

if TYPE_CHECKING:
    from scops.science.fold.job import FoldJob
    from scops.science.fold.simulation import Simulation

_SPARE_STEPS = 32

_target: Target
_job: "FoldJob"
_simulation: "Simulation"


class Loaded(NamedTuple):
    name: str
    description: str
    atoms: int


class LeadUp(NamedTuple):
    """The steps before a failure."""

    state: str | None  # from which they began, as XML. None for the unit's own.
    steps: int
    steps_to_end: int | None  # of the unit, from that state

    @property
    def replay_steps(self) -> int:
        """The steps to replay: more than `steps`, as rounding makes no two trajectories alike."""
        wanted = 2 * self.steps + _SPARE_STEPS
        return wanted if self.steps_to_end is None else min(wanted, self.steps_to_end)


class Breakdown(CheckFailed):
    """A run failed after its start, in a check or within OpenMM."""

    lead_up: LeadUp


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


def start() -> checks.Accuracy:
    _begin(None)
    return _simulation.accuracy


def warm_up(seconds: float) -> float:
    with _keeping_lead_up():
        return _simulation.warm_up(seconds)


def lap(seconds: float) -> Lap:
    """Runs timed steps, and then checks their result."""
    with _keeping_lead_up():
        done = _simulation.advance(seconds=seconds)
        _simulation.watch()
    return done


def recheck() -> None:
    with _keeping_lead_up():
        _simulation.recheck()


def replay(lead_up: LeadUp, seconds: float) -> None:
    """Reproduces a failure with a shorter lead-up. Call it in place of `start`."""
    _begin(lead_up.state)
    try:
        with _keeping_lead_up():
            _simulation.replay(lead_up.replay_steps, seconds)
    except Breakdown as error:
        if lead_up.steps_to_end is not None:  # this simulation does not know where in the unit it began
            before = _simulation.steps - error.lead_up.steps
            error.lead_up = error.lead_up._replace(steps_to_end=lead_up.steps_to_end - before)
        raise


def replay_on_reference(lead_up: LeadUp, seconds: float) -> str:
    """Replays the steps and says what that shows. Raises InputError if the unit fails here too."""
    import openmm

    from scops.science.fold.job import snapshot

    if lead_up.state:  # a state that a faulty device has reached says nothing of the unit
        state = openmm.XmlSerializer.deserialize(lead_up.state)
        try:
            checks.accuracy(snapshot(state), _job.reference_at(state), "", _job.core.tolerances)
        except CheckFailed:
            return "the reference platform showed that its forces or energies had been wrong already"
    try:
        _begin(lead_up.state)
        _simulation.replay(lead_up.replay_steps, seconds)
    except (CheckFailed, DeviceError) as error:
        since = ", counting from the device's last sound state" if lead_up.state else ""
        raise InputError(
            f"the work unit {_job.name} is at fault and not the device, as it fails on OpenMM's reference platform "
            f"too{since}: {error}"
        ) from None
    if _simulation.steps < lead_up.steps:
        return f"the reference platform had time for {_simulation.steps:,} of the {lead_up.steps:,} steps before that"
    return "the reference platform took the same steps without a fault"


def _begin(state: str | None) -> None:
    global _simulation
    import openmm

    from scops.science.fold.simulation import Simulation

    _simulation = Simulation(_job, _target, openmm.XmlSerializer.deserialize(state) if state else None)


@contextlib.contextmanager
def _keeping_lead_up() -> Iterator[None]:
    import openmm

    try:
        yield
    except (CheckFailed, DeviceError) as error:
        breakdown = Breakdown(str(error))
        breakdown.lead_up = LeadUp(openmm.XmlSerializer.serialize(_simulation.sound), *_simulation.steps_after_sound)
        raise breakdown from None
