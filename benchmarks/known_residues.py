"""Checks every row of tests/vectors/prp.csv through each API of a device. Exits with status 1 on a miss.

    python benchmarks/known_residues.py [--up-to P] [--device D] [--api NAME] [--plan NAME]

Each exponent takes the planner's first guess. One pool of processes fills the compile cache, the largest exponent
first, while another runs what is ready.
"""

import argparse
import csv
import multiprocessing
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

from gmpy2 import mpz

import scops
from scops.base.worker import usable_cores
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.gmp import GmpEngine
from scops.mersenne.engine.protocol import ROUND_OFF_LIMIT, Engine
from scops.mersenne.engine.select import SMALLEST_ON_DEVICE
from scops.mersenne.engine.two_pass.engine import TwoPassEngine
from scops.mersenne.numbers import residues
from scops.runtime import discovery

VECTORS = Path(__file__).resolve().parents[1] / "tests" / "vectors" / "prp.csv"
RUNNERS = 2  # one keeps the device busy while the other sets up
PROCESS_BYTES, BYTES_PER_BIT = 1200 << 20, 3  # on the device, at most: two APIs' contexts, and an engine


@dataclass(frozen=True)
class Job:
    exponent: int
    rows: tuple[tuple[int, str], ...]  # iteration and res64
    device_id: str
    api: str
    plan: str | None

    def engine(self) -> Engine:
        if self.exponent < SMALLEST_ON_DEVICE:
            return GmpEngine(self.exponent)
        device = scops.device(self.device_id, self.api)
        if self.plan:
            plan = catalogue.named(self.plan, self.exponent, device.limits)
        else:
            plan = catalogue.shortlist(self.exponent, device.limits, 1)[0]
        return TwoPassEngine(self.exponent, plan, device, device.limits)


def compile_ahead(job: Job) -> Job:
    """Returns the job with its plan's full name."""
    plan = job.engine().plan
    scops.device(job.device_id, job.api).wait()  # which frees the engine's memory
    return replace(job, plan=plan)


def run(job: Job) -> tuple[bool, str]:
    engine, done = job.engine(), 0
    engine.load(0, mpz(3))
    for iteration, known in job.rows:
        engine.square(0, iteration - done)
        done, found = iteration, residues.res64(engine.read(0))
        if found != known:
            return False, f"MISS at iteration {iteration}: {found}, not {known} (round-off {engine.round_off():.3f})"
    distance = engine.round_off()
    if not distance <= ROUND_OFF_LIMIT:
        return False, f"MISS: the residues match, but round-off reached {distance:.3f}"
    return True, f"{len(job.rows)} right, to iteration {done}, round-off {distance:.3f}"


def outcomes(jobs: list[Job], compilers: int, runners: int) -> Iterator[tuple[Job, bool, str]]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(runners, spawn) as running:
        runs: dict[Future[tuple[bool, str]], Job] = {}
        with ProcessPoolExecutor(compilers, spawn) as compiling:
            builds = {compiling.submit(compile_ahead, job): job for job in jobs}
            for build in as_completed(builds):
                try:
                    runs[running.submit(run, build.result())] = build.result()
                except Exception as error:  # also a process that crashed
                    yield builds[build], False, failure(error)
                for ended in [each for each in runs if each.done()]:
                    yield runs.pop(ended), *outcome(ended)
        for ended in as_completed(runs):
            yield runs[ended], *outcome(ended)


def outcome(ended: Future[tuple[bool, str]]) -> tuple[bool, str]:
    error = ended.exception()
    return (False, failure(error)) if error else ended.result()


def failure(error: BaseException) -> str:
    return f"FAILED: {type(error).__name__}: {' '.join(str(error).split())[:300]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--from", dest="least", type=int, default=0, metavar="P", help="the smallest exponent")
    parser.add_argument("--up-to", type=int, default=sys.maxsize, metavar="P", help="the largest exponent")
    parser.add_argument("--device")
    parser.add_argument("--api", help="by default every usable one")
    parser.add_argument("--plan", help="the start of a name, such as fp64")
    parser.add_argument("--vectors", type=Path, default=VECTORS, metavar="CSV")
    options = parser.parse_args()

    rows: dict[int, list[tuple[int, str]]] = {}
    for row in csv.DictReader(options.vectors.read_text("utf-8").splitlines()):
        if options.least <= int(row["exponent"]) <= options.up_to:
            rows.setdefault(int(row["exponent"]), []).append((int(row["iterations"]), row["res64"]))
    if not rows:
        parser.error("no row has such an exponent")
    try:
        devices = discovery.devices_of_card(options.device, options.api, print)
    except scops.Error as error:
        parser.error(str(error))
    jobs = [
        Job(exponent, tuple(sorted(rows[exponent])), device.id, device.api, options.plan)
        for exponent in sorted(rows, reverse=True)
        for device in (devices if exponent >= SMALLEST_ON_DEVICE else devices[:1])
    ]
    places = int(0.8 * devices[0].limits.memory) // (PROCESS_BYTES + BYTES_PER_BIT * max(rows))
    runners = RUNNERS if places > RUNNERS else 1
    compilers = max(1, min(usable_cores() * 2 // 3, places - runners))

    print(devices[0].name)
    print(f"{'exponent':>10}  {'api':11}  {'plan':38}  {'at':>5}  result", flush=True)
    began, right = time.monotonic(), 0
    for job, is_right, text in outcomes(jobs, compilers, runners):
        right += is_right
        elapsed = time.monotonic() - began
        print(f"{job.exponent:10}  {job.api:11}  {job.plan or '':38}  {elapsed:3.0f} s  {text}", flush=True)
    print(f"{right} of {len(jobs)} runs are right")
    return 0 if right == len(jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
