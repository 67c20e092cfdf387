"""The measurements of `scops explain fold`: the same dynamics with one thing changed at a time, each run checked."""

from dataclasses import replace

from scops.base.stop import Stop
from scops.bench.fold import stages
from scops.bench.fold.limits import FoldFindings
from scops.bench.fold.process import ApiProcess, concurrent_groups, prepare
from scops.runtime.sensors import AVERAGING_SECONDS, Sensors
from scops.science.fold import names
from scops.science.fold.targets import Target

_WARM_UP_SECONDS = {"gpu": 0.3, "cpu": 0.0}
_SECONDS = {"gpu": AVERAGING_SECONDS + 0.3, "cpu": 0.3}  # on a card, until its sensors show this run alone


def measure(target: Target, recipe: names.BuiltIn, sensors: Sensors) -> FoldFindings:
    """Runs each variant in a process of its own. Leave the device unopened, or it could shut them out of the card."""
    variants = {"plain": (target, recipe), "no PME": (target, replace(recipe, has_pme=False))}
    if target.kind != "cpu":  # a CPU has no launches
        variants["other size"] = target, names.LARGE if recipe is names.SMALL else names.SMALL
    if target.precision == "mixed":
        variants["single"] = replace(target, precision="single"), recipe
    processes = {name: ApiProcess(each, Stop()) for name, (each, _) in variants.items()}
    try:
        for process in processes.values():
            process.submit(stages.reach, process.target)
        for name, process in processes.items():
            process.result()
            process.submit(stages.load, variants[name][1])
        loaded = {name: process.result() for name, process in processes.items()}
        for group in concurrent_groups(list(processes.values()), sensors):
            prepare(group, _WARM_UP_SECONDS[target.kind])
            for process in group:
                process.run_lap(_SECONDS[target.kind], sensors)
                process.worker.close()
                if process.failure:
                    raise process.failure
    finally:
        for process in processes.values():
            process.worker.close()
    seconds = {name: process.laps[0].seconds / process.laps[0].steps for name, process in processes.items()}
    (lap,), reading = processes["plain"].laps, processes["plain"].reading
    return FoldFindings(
        loaded["plain"].atoms,
        seconds["plain"],
        seconds["no PME"],
        lap.host_seconds / lap.seconds,
        reading,
        (loaded["other size"].atoms, seconds["other size"]) if "other size" in variants else None,
        seconds.get("single"),
    )
