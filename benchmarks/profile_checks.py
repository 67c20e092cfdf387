"""Holds `scops profile` to its targets on this machine's first card. Exits with status 1 if it misses one.

    python benchmarks/profile_checks.py [limits] [cost]

`limits` profiles programs that are built to have one limit each, and compares the kernels' times with those of the
programs' own events. `cost` runs one program plainly, under the layer, and under the sleeping wait without recording,
by turns, and takes the best round of each. The row "own profiling" has a queue that is timed even in the plain run, so
it shows the layer's cost apart from that of the driver's time stamps.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scops.bench.profile import library

PROGRAM = [sys.executable, "-W", "ignore", str(Path(__file__).with_name("profiled_program.py"))]
MOST_GAP, MOST_CORE = 0.03, 0.2
SHORTEST_SLEPT_SECONDS = 0.9e-3
COST_SECONDS = 21  # for as many rounds as fit


def mark(holds: bool) -> str:
    return "ok" if holds else "MISSED"


def limits() -> bool:
    results = []
    for wanted in ("host", "transfers", "memory"):
        done = subprocess.run(
            [sys.executable, "-m", "scops", "profile", "--json", "--", *PROGRAM, wanted], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        found, own = json.loads(done.stdout), json.loads(done.stderr.splitlines()[-1])
        gap = max(abs(kernel["seconds"] / own[kernel["name"]] - 1) for kernel in found["kernels"])
        results.append(found["limit"] == wanted and gap <= MOST_GAP)
        print(f"{wanted}: limit {found['limit']}, kernel time {gap:.2%} off its own events: {mark(results[-1])}")
        print(*(f"    {line}" for line in [*found["evidence"][:-1], *found["notes"]]), sep="\n", flush=True)
    return all(results)


def cost() -> bool:
    deadline = time.monotonic() + COST_SECONDS
    rate, layer = subprocess.check_output([*PROGRAM, "calibrate"], text=True).strip(), library.built()
    with tempfile.TemporaryDirectory() as folder:
        ways = {
            "plain": {},
            "layer": library.variables(layer, Path(folder), False),
            "sleep": library.variables(layer, None, True),
        }
        runs: dict[str, list[dict[str, dict[str, float]]]] = {way: [] for way in ways}
        for number in itertools.count():
            start = time.monotonic()
            for way in reversed(ways) if number % 2 else ways:
                printed = subprocess.check_output([*PROGRAM, "waits", rate], env=os.environ | ways[way])
                runs[way].append(json.loads(printed))
            if 2 * time.monotonic() - start > deadline:
                break
    print(f"{'kernels between waits':24}{'plain':>10}{'core':>6}{'layer':>16}{'sleeping':>10}{'core':>6}")
    results = []
    for case in runs["plain"][0]:
        plain, layered, slept = (min((run[case] for run in runs[way]), key=lambda lap: lap["mean"]) for way in ways)
        extra, sleep_extra = (each["mean"] / plain["mean"] - 1 for each in (layered, slept))
        may_spin = plain["mean"] < SHORTEST_SLEPT_SECONDS
        results += [extra < MOST_GAP, may_spin or (sleep_extra < MOST_GAP and slept["core"] < MOST_CORE)]
        print(
            f"{case:24}{plain['mean'] * 1e6:7.0f} us{plain['core']:6.0%}{extra:+9.1%} {mark(results[-2]):6}"
            f"{sleep_extra:+10.1%}{slept['core']:6.0%} {'too short to sleep' if may_spin else mark(results[-1])}"
        )
    return all(results)


if __name__ == "__main__":
    checks = {"limits": limits, "cost": cost}
    outcomes = [checks[name]() for name in sys.argv[1:] or checks]
    sys.exit(not all(outcomes))
