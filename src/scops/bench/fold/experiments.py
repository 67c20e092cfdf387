"""The measurements of `scops explain fold`: the same dynamics with one thing changed at a time, each run checked."""

import time
from dataclasses import replace

from scops.base.errors import Error
from scops.bench import loading
from scops.bench.fold.limits import Findings
from scops.bench.harness.meter import AVERAGING_SECONDS
from scops.bench.suite.science.fold import Fold
from scops.runtime.discovery import exact_device
from scops.runtime.sensors import Reading, Sensors
from scops.science.fold import names
from scops.science.fold.targets import Target

_WARM_UP_SECONDS = {"gpu": 0.3, "cpu": 0.0}
_SECONDS = {"gpu": AVERAGING_SECONDS + 0.3, "cpu": 0.3}  # on a card, until its sensors show this run alone


def findings_of(handle: loading.Handle, identifier: str, api: str, quick: bool) -> Findings:
    try:
        device, workload = exact_device(identifier, api), handle.make(quick)
        assert isinstance(workload, Fold)
        return _measure(*workload.choose(device), Sensors.of(device))
    except Exception as error:
        raise Error(loading.describe(error)) from None


def _measure(target: Target, recipe: names.BuiltIn, sensors: Sensors) -> Findings:
    from scops.science.fold.job import Job
    from scops.science.fold.simulation import Simulation
    from scops.science.fold.systems import build

    def run(job: Job, target: Target) -> tuple[float, float, Reading]:
        """The seconds of a step, the host's cores, and the sensors at the end."""
        simulation = Simulation(job, target)
        simulation.warm_up(_WARM_UP_SECONDS[target.kind])
        host_began = time.process_time()
        lap = simulation.advance(seconds=_SECONDS[target.kind])
        cores, reading = (time.process_time() - host_began) / lap.seconds, sensors.read()
        simulation.watch()
        return lap.seconds / lap.steps, cores, reading

    job = build(recipe)
    seconds, cores, reading = run(job, target)
    findings = Findings(job.atoms, seconds, run(build(recipe, pme=False), target)[0], cores, reading)
    if target.kind == "cpu":  # it has no launches, and one precision
        return findings
    other = build(names.LARGE if recipe is names.SMALL else names.SMALL)
    single = run(job, replace(target, precision="single"))[0] if target.precision != "single" else None
    return replace(findings, other_size=(other.atoms, run(other, target)[0]), single_seconds=single)
