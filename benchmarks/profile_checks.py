"""Holds `scops profile` to its targets on this machine's first card. Exits with status 1 if it misses one.

    python benchmarks/profile_checks.py [limits] [cost]

`limits` profiles programs that are built to have one limit each, and compares the kernels' times with those of the
programs' own events. `cost` runs one program plainly, under the layer, and under the sleeping wait without and with
recording, by turns, and takes the median lap of each. The row "own profiling" has a queue that is timed even in the
plain run, so it shows the layer's cost apart from that of the driver's time stamps.
"""

import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from scops.bench.profile import library

PROGRAM = [sys.executable, "-W", "ignore", str(Path(__file__).with_name("profiled_program.py"))]
MOST_GAP, MOST_CORE = 0.03, 0.2
SHORTEST_SLEPT_SECONDS = 0.9e-3
COST_SECONDS = 8  # after which no round starts
WARM_LAPS = 3  # the layer times every launch until it has seen 300 waits
PROCESSES = 3  # for each way, since like ones differ by up to 2%
LIMITS = {"host": "host", "transfers": "transfers", "memory": "memory", "varying": None}  # the last is sampled


class Case(NamedTuple):
    microseconds: int  # of a kernel
    launches: int  # before each wait
    wait: str
    is_timed: bool = False  # by the program itself


class Lap(NamedTuple):
    mean: float  # seconds from one wait to the next
    core: float


CASES = [
    Case(100, 200, "finish"),
    Case(100, 1, "finish"),
    Case(100, 1, "finish", is_timed=True),
    Case(100, 1, "read"),
    Case(100, 2, "event"),
    Case(300, 10, "read"),
    Case(1000, 1, "finish"),
    Case(2000, 1, "event"),
    Case(10000, 1, "read"),
]


def mark(holds: bool) -> str:
    return "ok" if holds else "MISSED"


def limits() -> bool:
    results = []
    for mode, wanted in LIMITS.items():
        done = subprocess.run(
            [sys.executable, "-m", "scops", "profile", "--json", "--", *PROGRAM, mode], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        found, own = json.loads(done.stdout), json.loads(done.stderr.splitlines()[-1])
        seconds = {kernel["name"]: kernel["seconds"] for kernel in found["kernels"]}
        gap = max(abs(seconds[name] / own[name] - 1) for name in own)
        results.append(wanted in (found["limit"], None) and gap <= MOST_GAP)
        print(f"{mode}: limit {found['limit']}, kernel time {gap:.2%} off its own events: {mark(results[-1])}")
        print(*(f"    {line}" for line in [*found["evidence"][:-1], *found["notes"]]), sep="\n", flush=True)
    return all(results)


def laps(
    ways: dict[str, dict[str, str]], cases: list[Case], seconds: float, processes: int = PROCESSES
) -> dict[tuple[Case, str], Lap]:
    """The median lap of each case in each way. A way is a set of variables, and its processes take turns."""
    found = defaultdict(list)
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        programs = [
            (way, stack.enter_context(subprocess.Popen([*PROGRAM, "waits"], env=os.environ | ways[way], **pipes)))
            for way in [*ways] * processes
        ]
        rate = float(subprocess.check_output([*PROGRAM, "calibrate"]))

        def lap(case: Case, program: "subprocess.Popen[str]") -> Lap:
            print(json.dumps([rate, *case]), file=program.stdin, flush=True)
            return Lap(**json.loads(program.stdout.readline()))

        for _, program in programs * WARM_LAPS:
            lap(Case(100, 1, "finish"), program)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for case, (way, program) in itertools.product(cases, programs):
                found[case, way].append(lap(case, program))
            programs.reverse()
    return {key: Lap(*map(statistics.median, zip(*each, strict=True))) for key, each in found.items()}


def cost() -> bool:
    layer = library.built()
    with tempfile.TemporaryDirectory() as folder:
        ways = {
            "plain": {},
            "layer": library.variables(layer, Path(folder), False),
            "sleep": library.variables(layer, None, True),
            "both": library.variables(layer, Path(folder), True),
        }
        found = laps(ways, CASES, COST_SECONDS)
    print(f"{'kernels between waits':34}{'plain':>10}{'core':>6}{'layer':>9}{'sleeping':>17}{'core':>6}", end="")
    print(f"{'and recording':>15}{'core':>6}")
    results = []
    for case in CASES:
        plain, layered, *slept = (found[case, way] for way in ways)
        extra, may_spin = layered.mean / plain.mean - 1, plain.mean < SHORTEST_SLEPT_SECONDS
        sleeps_well = all(lap.mean / plain.mean - 1 < MOST_GAP and lap.core < MOST_CORE for lap in slept)
        results += [extra < MOST_GAP, may_spin or sleeps_well]
        name = f"{case.launches} x {case.microseconds} us, {case.wait}{', own profiling' * case.is_timed}"
        print(
            f"{name:34}{plain.mean * 1e6:7.0f} us{plain.core:6.0%}{extra:+9.1%} {mark(results[-2]):6}",
            "     ".join(f"{lap.mean / plain.mean - 1:+9.1%}{lap.core:6.0%} " for lap in slept),
            "too short to sleep" if may_spin else mark(sleeps_well),
        )
    return all(results)


if __name__ == "__main__":
    checks = {"limits": limits, "cost": cost}
    outcomes = [checks[name]() for name in sys.argv[1:] or checks]
    sys.exit(not all(outcomes))
