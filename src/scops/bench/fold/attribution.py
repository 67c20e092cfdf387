"""Tells a device's failure from a work unit's, by taking the steps that led to it again on the reference platform."""

import contextlib
from collections.abc import Iterator

from scops.bench.fold import stages
from scops.bench.fold.process import ApiProcess
from scops.science.fold.names import WorkUnit
from scops.science.fold.targets import REFERENCE, Target

_REPLAY_SECONDS = 60.0
_SETTING_UP_SECONDS = 600.0  # which the reference platform may take beyond those
_FEW_STEPS = 16


def examine(failed: ApiProcess, unit: WorkUnit, lap_seconds: float) -> str:
    """Says what the reference platform shows of a failure. Raises InputError if the unit is at fault."""
    lead_up = _lead_up(failed) or _from_the_start(failed, unit, lap_seconds)
    if lead_up.state and lead_up.steps > _FEW_STEPS:  # the reference platform is too slow for a card's whole lap
        with _loaded(failed.target, unit, failed) as again:
            again.submit(stages.replay, lead_up, _REPLAY_SECONDS)
            again.result()
        lead_up = _lead_up(again) or lead_up
    with _loaded(REFERENCE, unit, failed) as reference:
        reference.submit(stages.replay_on_reference, lead_up, _REPLAY_SECONDS)
        finding = reference.result(_REPLAY_SECONDS + _SETTING_UP_SECONDS)
    return (
        f"After {failed.target.api} failed, {finding or f'the reference platform gave no answer: {reference.failure}'}."
    )


def _lead_up(process: ApiProcess) -> stages.LeadUp | None:
    return process.failure.lead_up if isinstance(process.failure, stages.Breakdown) else None


def _from_the_start(failed: ApiProcess, unit: WorkUnit, lap_seconds: float) -> stages.LeadUp:
    """The lead-up of a failure that left no state: one before the first step, a crash or a hang."""
    steps = sum(lap.steps for lap in failed.laps)
    if failed.step_seconds:
        steps += round(lap_seconds / failed.step_seconds)
    return stages.LeadUp(None, steps, unit.core.steps)


@contextlib.contextmanager
def _loaded(target: Target, unit: WorkUnit, failed: ApiProcess) -> Iterator[ApiProcess]:
    process = ApiProcess(target, failed.stop)
    with contextlib.closing(process.worker):
        for stage, argument in (stages.reach, target), (stages.load, unit):
            process.submit(stage, argument)
            process.result()
        yield process
