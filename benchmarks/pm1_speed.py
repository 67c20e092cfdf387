"""Times P-1, or finds the rows of tests/vectors/pm1.csv. Exits with status 1, and shows no speed, on a wrong answer.

    python benchmarks/pm1_speed.py [CASE ...] [--memory 8] [OPTIONS]
    python benchmarks/pm1_speed.py --rows [--up-to P] [OPTIONS]

The options are --no-gcd, --method pairing or polynomial, --plan NAME, --device D and --api NAME.

  reference  M136279841 with B1 = 500,000 and B2 = 15,000,000: the default. It is prime, and a wrong product would
             give a GCD of 1 too, so it runs only after `short` or `twin`
  twin       the same bounds on M136160341, which has the same transform and a factor halfway through stage 2
  deep       the twin with B2 = 100 million
  slice      a fifth of that stage 2, from 5 to 25 million, after a stage 1 of next to nothing
  short      the twin with B1 = 30,000, and stage 2 only from 7 to 8 million
  tiny       M250013, which suits a CPU

Every case must also pass its own checks without an error. With --no-gcd the host only divides the last residue by the
known factor, which spares a minute or two. Stage 1's time includes its checks; the PRP squarings beside it are bare.
"""

import argparse
import csv
import math
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import scops
from scops.base.job import JobContext
from scops.base.progress import Progress, Reporter
from scops.base.worker import usable_cores
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.pm1 import choice, search, stage1
from scops.mersenne.pm1.checkpoints import Pm1Checkpoints
from scops.mersenne.pm1.state import Pm1Task
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest, cards
from scops.runtime.sensors import Sensors

VECTORS = Path(__file__).resolve().parents[1] / "tests" / "vectors" / "pm1.csv"
TWIN, TWIN_FACTOR = 136160341, 2 * 7079363 * 136160341 + 1
CASES = {
    "reference": (Pm1Task(136279841, 500_000, 15_000_000), None),
    "twin": (Pm1Task(TWIN, 500_000, 15_000_000, ends_at_factor=False), TWIN_FACTOR),
    "deep": (Pm1Task(TWIN, 500_000, 100_000_000, ends_at_factor=False), TWIN_FACTOR),
    "slice": (Pm1Task(TWIN, 100, 25_000_000, b2_start=5_000_000, ends_at_factor=False), TWIN_FACTOR),
    "short": (Pm1Task(TWIN, 30_000, 8_000_000, b2_start=7_000_000, ends_at_factor=False), TWIN_FACTOR),
    "tiny": (Pm1Task(250013, 1000, 50_000, ends_at_factor=False), 30586418411057),
}
PRP_SECONDS = 1.5  # twice: a card runs above its power limit at first
LEAST_TIMED_B1 = 1000
SAMPLE_SECONDS = 0.1
MOST_PROCESSES = 10


class Miss(Exception):
    """The answer is wrong, or cannot be trusted."""


class Timeline(Reporter):
    """When the work began and each stage ended, on the wall's clock and on that of this process's cores."""

    def __init__(self, device: Device) -> None:
        self.moments: dict[str, tuple[float, float]] = {}
        self.plan, self.layout = "", ""  # of stage 1, and of stage 2
        self.shares: list[float] = []  # of stage 2, at its first and last reports
        self.peak_bytes = 0.0
        self._sensors, self._ended = Sensors.of(device), threading.Event()
        self.note("launched")
        threading.Thread(target=self._watch_memory, daemon=True).start()

    def note(self, moment: str) -> None:
        self.moments[moment] = time.perf_counter(), time.process_time()

    def between(self, first: str, last: str, clock: int = 0) -> float:
        return self.moments[last][clock] - self.moments[first][clock]

    def end(self) -> None:
        self.note("ended")
        self._ended.set()

    def notice(self, line: str) -> None:
        if ": P-1 " in line:
            self.note("began")
            self.plan = line.split()[-1]
        elif line == "stage 1 is complete":
            self.note("stage 1")
        elif line.startswith("stage 2 from"):
            self.note("chosen")
            self.layout = line.partition(": ")[2]

    def progress(self, progress: Progress) -> None:
        if progress.stage == "stage 1":
            self.note("squared")
        elif progress.stage == "stage 2":
            self.note("stepped" if "stepping" in self.moments else "stepping")
            self.shares = [*self.shares[:1], progress.done / progress.total]

    def _watch_memory(self) -> None:
        while not self._ended.wait(SAMPLE_SECONDS):
            self.peak_bytes = max(self.peak_bytes, self._sensors.used_bytes() or 0)


def check(task: Pm1Task, factor: int | None, folder: Path, with_gcd: bool) -> str:
    """Says what was checked."""
    state = Pm1Checkpoints(folder, task, Reporter()).load()
    if state.errors:
        raise Miss(f"the run met errors: {state.errors}")
    if factor and task.b2 > task.b1 and (state.residue - 1) % factor == 0:
        raise Miss(f"stage 1 found {factor}, which it should not reach")
    if with_gcd:
        found = search.conclude(task, folder).factors
        if (factor not in found) if factor else found:
            raise Miss(f"the GCD gave {found}, and not {factor}")
        return f"the GCD gave {found or 1}"
    if factor and (state.residue - 1 if state.product is None else state.product) % factor:
        raise Miss(f"{factor} does not divide the last residue")
    return f"{factor} divides the last residue" if factor else "its own checks passed"


def bare_squaring_seconds(exponent: int, plan: str, device: Device) -> float:
    chosen = validate.checked(exponent, catalogue.named(plan, exponent, device.limits), device)
    each = chosen.seconds_per_squaring
    for _ in range(2):
        count, began = max(1, int(PRP_SECONDS / each)), device.mark()
        chosen.engine.square(0, count)
        each = device.mark().seconds_since(began) / count
    return each


def insist_on(method: str | None) -> None:
    """Makes the start of a polynomial seem free, or endless."""
    if method:
        choice._START_SECONDS = 0 if method == "polynomial" else math.inf


def time_case(name: str, options: argparse.Namespace, device: Device, idle_bytes: float) -> None:
    (task, factor), timeline = CASES[name], Timeline(device)
    insist_on(options.method)
    with TemporaryDirectory() as folder:
        device_request, memory = DeviceRequest(device, plan=options.plan), search.memory_bytes(options.memory or None)
        search.run_stages(task, Path(folder), device_request, JobContext(timeline), memory)
        timeline.end()
        state = Pm1Checkpoints(Path(folder), task, Reporter()).load()
        verdict = check(task, factor, Path(folder), not options.no_gcd)
    squarings, low = stage1.smooth_exponent(task.exponent, task.b1).bit_length(), max(task.b1, task.b2_start)
    first, second = timeline.between("began", "stage 1"), timeline.between("stage 1", "ended")
    stepping, host = (timeline.between("stepping", "stepped", clock) for clock in (0, 1))
    millions = (task.b2 - low) / 1e6 * (timeline.shares[1] - timeline.shares[0])
    peak = f"{(timeline.peak_bytes - idle_bytes) / 1e9:.2f} GB" if timeline.peak_bytes else "unknown"
    print(f"{name}: M{task.exponent}, B1 = {task.b1:,}, B2 = {task.b2:,} on {device}: {verdict}")
    print(f"  start-up  {timeline.between('launched', 'began'):.1f} s")
    if task.b1 >= LEAST_TIMED_B1:
        bare = bare_squaring_seconds(task.exponent, timeline.plan, device)
        print(
            f"  stage 1   {first:.1f} s with {timeline.plan}",
            f"            {1e6 * first / squarings:.1f} us a squaring: {first / squarings / bare:.3f} times PRP's "
            f"{1e6 * bare:.1f} us",
            f"            {1e6 * timeline.between('began', 'squared') / squarings:.1f} us without its last check",
            sep="\n",
        )
    print(
        f"  stage 2   {second:.1f} s from {low:,} with {state.engine.plan}, and a round-off of {state.round_off:.2f}",
        f"            {timeline.layout}",
        f"            {timeline.between('stage 1', 'chosen'):.1f} s for its engine and memory, "
        f"{timeline.between('chosen', 'stepping'):.1f} s to set up, and "
        f"{timeline.between('stepped', 'ended'):.1f} s for its last check",
        f"            {stepping / millions:.3f} s for each million in between, and {host / millions:.3f} s of the host",
        f"  both      {first + second:.1f} s, with a peak of {peak} on the device",
        sep="\n",
        flush=True,
    )


def find_row(row: dict[str, str], options: argparse.Namespace, sharers: int) -> tuple[bool, str]:
    exponent, b1, b2, factor = (int(row[key]) for key in ("exponent", "B1", "B2", "factor"))
    task, device = Pm1Task(exponent, b1, b2, ends_at_factor=False), scops.device(options.device, options.api)
    title, began = f"M{exponent}, B1 = {b1:,}, B2 = {b2:,}", time.perf_counter()
    insist_on(options.method)
    memory = int(min(options.memory * 1e9 or device.limits.memory, 0.8 * device.limits.memory / sharers))
    try:
        with TemporaryDirectory() as folder:
            search.run_stages(task, Path(folder), DeviceRequest(device, plan=options.plan), JobContext(), memory)
            seconds = time.perf_counter() - began
            return True, f"found   {title}: {check(task, factor, Path(folder), not options.no_gcd)} ({seconds:.0f} s)"
    except (Miss, scops.Error) as error:
        return False, f"MISSED  {title}: {error}"


def find_rows(options: argparse.Namespace, device: Device) -> bool:
    """Side by side and the largest first, so that compiling and GCDs overlap the device's work."""
    with VECTORS.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if int(row["exponent"]) <= options.up_to][::-1]
    processes, verdicts = max(1, min(usable_cores(), MOST_PROCESSES, device.limits.memory // (3 << 30))), []
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        for is_found, line in pool.map(partial(find_row, options=options, sharers=processes), rows):
            verdicts.append(is_found)
            print(line, flush=True)
    print(f"{sum(verdicts)} of {len(rows)} rows found on {device}")
    return bool(verdicts) and all(verdicts)


def in_order(names: list[str]) -> list[str]:
    """The reference comes last, when its transform has found a known factor."""
    others = [name for name in names if name != "reference"]
    if others == names:
        return names
    return [*others, *([] if {"short", "twin"} & set(others) else ["short"]), "reference"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=["reference"])
    parser.add_argument("--rows", action="store_true")
    parser.add_argument("--up-to", type=int, default=2**32, metavar="P")
    parser.add_argument("--no-gcd", action="store_true")
    parser.add_argument("--memory", type=float, default=8, metavar="GB", help="0 for what is free")
    parser.add_argument("--method", choices=("pairing", "polynomial"), help="of stage 2, where it can be used")
    for option in ("--plan", "--device", "--api"):
        parser.add_argument(option)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}: the choices are {', '.join(CASES)}")
    device = next(cards(options.device, options.api))[0]  # not opened yet, so that its context counts as memory taken
    if options.rows:
        return 0 if find_rows(options, device) else 1
    idle_bytes = Sensors.of(device).used_bytes() or 0
    try:
        for name in in_order(options.cases):
            time_case(name, options, device, idle_bytes)
    except (Miss, scops.Error) as miss:
        print(f"{name}: {miss}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
