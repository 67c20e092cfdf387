"""The measurements of `scops explain fold`: the same dynamics with one thing changed at a time, each run checked."""

from dataclasses import replace

from scops.base.errors import Error
from scops.base.stop import Stop
from scops.bench import loading
from scops.bench.fold import stages
from scops.bench.fold.limits import Findings
from scops.bench.fold.runner import Runner, heats, prepare
from scops.bench.harness.meter import AVERAGING_SECONDS
from scops.bench.suite.science.fold import Fold
from scops.runtime.discovery import devices_of_card
from scops.runtime.sensors import Sensors
from scops.science.fold import names
from scops.science.fold.targets import Target

_WARM_UP_SECONDS = {"gpu": 0.3, "cpu": 0.0}
_SECONDS = {"gpu": AVERAGING_SECONDS + 0.3, "cpu": 0.3}  # on a card, until its sensors show this run alone


def findings_of(handle: loading.Handle, identifier: str, api: str, quick: bool) -> Findings:
    try:
        (device,) = devices_of_card(
            identifier, api, lambda line: None
        )  # unopened, or it could shut the runs out of the card
        workload = handle.make(quick)
        assert isinstance(workload, Fold)
        return _measure(*workload.choose(device), Sensors.of(device))
    except Exception as error:
        raise Error(loading.describe(error)) from None


def _measure(target: Target, recipe: names.BuiltIn, sensors: Sensors) -> Findings:
    variants = {"plain": (target, recipe), "no PME": (target, replace(recipe, has_pme=False))}
    if target.kind != "cpu":  # a CPU has no launches
        variants["other size"] = target, names.LARGE if recipe is names.SMALL else names.SMALL
    if target.precision == "mixed":
        variants["single"] = replace(target, precision="single"), recipe
    runners = {name: Runner(each, Stop()) for name, (each, _) in variants.items()}
    try:
        for runner in runners.values():
            runner.submit(stages.reach, runner.target)
        for name, runner in runners.items():
            runner.result()
            runner.submit(stages.load, variants[name][1])
        loaded = {name: runner.result() for name, runner in runners.items()}
        for heat in heats(list(runners.values()), sensors):
            prepare(heat, _WARM_UP_SECONDS[target.kind])
            for runner in heat:
                runner.run_lap(_SECONDS[target.kind], sensors)
                runner.worker.close()
                if runner.failure:
                    raise runner.failure
    finally:
        for runner in runners.values():
            runner.worker.close()
    seconds = {name: runner.laps[0].seconds / runner.laps[0].steps for name, runner in runners.items()}
    (lap,), reading = runners["plain"].laps, runners["plain"].reading
    return Findings(
        loaded["plain"].atoms,
        seconds["plain"],
        seconds["no PME"],
        lap.host_seconds / lap.seconds,
        reading,
        (loaded["other size"].atoms, seconds["other size"]) if "other size" in variants else None,
        seconds.get("single"),
    )
