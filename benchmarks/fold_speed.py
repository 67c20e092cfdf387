"""Runs `scops fold --json` with a bare OpenMM loop beside each of its laps, and compares the two on each API.

    python benchmarks/fold_speed.py [SYSTEM] [options of scops fold]

The bare loop has a process and a context of its own, and goes first in every other pair of laps. Exits with status 1
if the median pair differs by over 2%, or the first energy is off the known one by over 0.01 kJ/mol on the reference
platform or 10 on another.
"""

import contextlib
import io
import json
import math
import multiprocessing
import sys
import time
from concurrent.futures import Future, ProcessPoolExecutor
from unittest import mock

from scops.bench.fold import benchmark, stages
from scops.bench.fold.process import ApiProcess
from scops.bench.results import statistics as intervals
from scops.cli.main import run
from scops.science.fold import names, score
from scops.science.fold.targets import Target, lend_opencl_loader

ENERGIES = {"small": -115000.706, "medium": -345001.794, "large": -1380006.689, "membrane": -279178.859}
MOST_GAP, STEP_PS = 0.02, 0.002


class Bare:
    """A context, and one call of `step` a lap."""

    here: "Bare"  # this process's

    def __init__(self, target: Target, recipe: names.BuiltIn) -> None:
        lend_opencl_loader(target)
        import openmm

        from scops.science.fold import platforms, systems

        job, self.integrator = systems.build(recipe), openmm.VerletIntegrator(STEP_PS)
        platform = openmm.Platform.getPlatformByName(target.platform)
        self.context = openmm.Context(job.system, self.integrator, platform, platforms.properties_of(target))
        self.context.setState(job.state)
        if not abs(self.energy() - ENERGIES[recipe.name]) <= 10:
            raise ValueError(f"its energy is {self.energy()}")
        self.context.applyConstraints(self.integrator.getConstraintTolerance())
        self.time(2 if target.kind == "cpu" else 1000)

    def energy(self) -> float:
        energy = self.context.getState(energy=True).getPotentialEnergy()
        return energy / energy.unit

    def time(self, steps: int) -> float:
        start = time.perf_counter()
        self.integrator.step(steps)
        self.context.getState(positions=True)
        return time.perf_counter() - start


def start_bare(target: Target, recipe: names.BuiltIn) -> None:
    Bare.here = Bare(target, recipe)


def bare_lap(steps: int) -> float:
    """In ns/day."""
    seconds = Bare.here.time(steps)
    if not math.isfinite(Bare.here.energy()):
        raise ValueError("it ended in NaN")
    return 86400 * steps * STEP_PS / 1000 / seconds


class Paired(ApiProcess):
    """The command's own process, with a bare loop that takes turns with it."""

    by_api: dict[str, "Paired"] = {}  # noqa: RUF012

    def submit(self, stage, *arguments) -> None:
        super().submit(stage, *arguments)
        if stage is stages.load:
            self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self.started, self.bare = self.pool.submit(start_bare, self.target, *arguments), []
            self.by_api[self.target.api] = self

    def run_lap(self, seconds, sensors) -> None:
        for each in self.by_api.values():
            each.started.exception()  # waits, so that nothing else is running
        if is_first := len(self.laps) % 2 == 0:
            super().run_lap(seconds, sensors)
        if self.laps:
            self.bare.append(self.pool.submit(bare_lap, self.laps[-1].steps))
            self.bare[-1].exception()
        if not is_first:
            super().run_lap(seconds, sensors)


def compare(row: dict, paired: Paired, expected_energy: float) -> tuple[bool, str]:
    calls: list[Future] = [paired.started, *paired.bare]
    if error := row["error"] or next((f"the bare loop: {c.exception()}" for c in calls if c.exception()), None):
        return False, error
    own, bare = [score.ns_per_day([lap]) for lap in paired.laps], [call.result() for call in paired.bare]
    ratio = intervals.ratio(own, bare)
    off, reference_off = (row["accuracy"][key] - expected_energy for key in ("potential_energy", "reference_energy"))
    return abs(ratio.median - 1) <= MOST_GAP and abs(off) <= 10 and abs(reference_off) <= 0.01, (
        f"{row['ns_per_day']:.1f} ns/day, {ratio.median:.4f} times the bare loop (95%: {ratio.low:.4f} to "
        f"{ratio.high:.4f}); energy off by {off:.3f}, and the reference's by {reference_off:.3f}\n"
        f"       laps, scops/bare: {' '.join(f'{a:.4g}/{b:.4g}' for a, b in zip(own, bare, strict=True))}"
    )


def main(arguments: list[str]) -> int:
    if {"-h", "--help"} & set(arguments):
        sys.exit(__doc__)
    with mock.patch.object(benchmark, "ApiProcess", Paired), contextlib.redirect_stdout(io.StringIO()) as output:
        run(["fold", "--seconds", "4", *arguments, "--json"])
    print(output.getvalue(), end="")
    found = json.loads(output.getvalue() or "{}")
    verdicts = {api: (False, reason) for api, reason in found.get("skipped", {}).items()}
    for row in found.get("results", []):
        verdicts[row["api"]] = compare(row, Paired.by_api[row["api"]], ENERGIES.get(found["system"], math.nan))
    for api, (is_met, line) in verdicts.items():
        print(f"{'ok    ' if is_met else 'MISSED'} {api}: {line}")
    return 0 if verdicts and all(is_met for is_met, _ in verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
