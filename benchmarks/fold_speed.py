"""Holds `scops fold` against a bare OpenMM loop on each API, and the built-in systems against their known energies.

    python benchmarks/fold_speed.py [--system medium] [--seconds 4] [--device N] [--no-energies]

The bare loop runs before the command and after it, for half the time each. Exits with status 1 if a speed differs by
over 2%, or an energy by over 0.01 kJ/mol on the reference platform or 10 on another.
"""

import argparse
import json
import math
import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import openmm
from openmm.unit import kilojoule_per_mole, nanosecond

from scops.bench.fold import venue
from scops.science.fold import names, platforms, systems
from scops.science.fold.job import Job
from scops.science.fold.targets import Target

ENERGIES = {"small": -115000.706, "medium": -345001.794, "large": -1380006.689, "membrane": -279178.859}
MOST_GAP = 0.02


class Bare:
    """A context, and one call of `step`."""

    def __init__(self, job: Job, target: Target) -> None:
        self.integrator, self.is_cpu = openmm.VerletIntegrator(0.002), target.kind == "cpu"
        platform = openmm.Platform.getPlatformByName(target.platform)
        self.context = openmm.Context(job.system, self.integrator, platform, platforms.properties_of(target))
        self.context.setState(job.state)
        if not abs(self.energy() - ENERGIES[job.name]) <= 10:
            raise ValueError(f"its energy is {self.energy()}")
        self.context.applyConstraints(1e-5)
        self.time(1)
        self.speeds: list[float] = []

    def energy(self) -> float:
        return self.context.getState(energy=True).getPotentialEnergy().value_in_unit(kilojoule_per_mole)

    def time(self, steps: int) -> float:
        start = time.perf_counter()
        self.integrator.step(steps)
        self.context.getState(positions=True)
        return (time.perf_counter() - start) / steps

    def run(self, seconds: float) -> None:
        rough = self.time(3 if self.is_cpu else 1000)
        step_ns = self.integrator.getStepSize().value_in_unit(nanosecond)
        self.speeds.append(86400 * step_ns / self.time(math.ceil(seconds / rough)))
        if not math.isfinite(self.energy()):
            raise ValueError("it ended in NaN")


def reference_energy(name: str) -> float:
    return systems.build(names.BUILT_IN[name]).reference.potential


def run_each(loops: dict[str, Bare], seconds: float) -> None:
    for api in list(loops):
        try:
            loops[api].run(seconds)
        except Exception as error:
            print(f"the bare loop fails through {api}: {error}")
            del loops[api]


def report(is_met: bool, line: str) -> bool:
    print(f"{'ok    ' if is_met else 'MISSED'} {line}", flush=True)
    return is_met


def compare(row: dict, bare: Bare | None, expected_energy: float) -> bool:
    if not row["valid"] or not bare:
        return report(False, f"{row['api']}: {row['error'] or 'there is no bare loop'}")
    ratio, energy = row["ns_per_day"] * len(bare.speeds) / sum(bare.speeds), row["accuracy"]["potential_energy"]
    return report(
        abs(ratio - 1) <= MOST_GAP and abs(energy - expected_energy) <= 10,
        f"{row['api']}: {row['ns_per_day']:.1f} ns/day, {ratio:.3f} times the bare loop's "
        f"{' and '.join(f'{speed:.1f}' for speed in bare.speeds)}; energy off by {energy - expected_energy:.3f}",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--system", choices=ENERGIES, default="medium")
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--device")
    parser.add_argument("--no-energies", action="store_true")
    options = parser.parse_args()
    chosen, loops, met = venue.choose(options.device, None, None, print), {}, []
    with ProcessPoolExecutor(len(ENERGIES), multiprocessing.get_context("spawn")) as pool:  # ends before any timing
        energies = {name: pool.submit(reference_energy, name) for name in ENERGIES if not options.no_energies}
        job = systems.build(names.BUILT_IN[options.system])
        for target in chosen.targets:
            try:
                loops[target.api] = Bare(job, target)
            except Exception as error:
                met.append(report(False, f"the bare loop does not start through {target.api}: {error}"))
    for name, future in energies.items():
        energy = math.nan if future.exception() else future.result()
        line = f"{name}: {future.exception() or f'{energy:.3f}'} kJ/mol for {ENERGIES[name]}"
        met.append(report(abs(energy - ENERGIES[name]) <= 0.01, line))
    run_each(loops, options.seconds / 2)
    command = ["fold", options.system, "--seconds", str(options.seconds), "--device", chosen.id, "--json"]
    output = subprocess.run([sys.executable, "-m", "scops", *command], stdout=subprocess.PIPE, text=True).stdout
    run_each(loops, options.seconds / 2)
    print(output, end="")
    rows = json.loads(output or "{}").get("results", [])
    met += [compare(row, loops.get(row["api"]), ENERGIES[options.system]) for row in rows]
    return 0 if rows and all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
