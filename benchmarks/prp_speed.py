"""Times the real `scops prp`, checks included. Exits with status 1, and shows no speed, where a residue is wrong.

    python benchmarks/prp_speed.py [CASE ...] [--api cuda,opencl] [--seconds 20] [--plan NAME] [--cold]
    python benchmarks/prp_speed.py all --seconds 20 --prpll COMMAND --prpll-opencl COMMAND
    python benchmarks/prp_speed.py consumer --stand-in --seconds 20 --prpll COMMAND

A case is an exponent with a known residue, or P:ITERATIONS for one row of tests/vectors/prp.csv. The default is
136279841. `all` and `consumer` are the tables of docs/reference/performance.md, with PRPLL beside them if it is given.
Their rows fix their own API and plan. With --seconds, a second run goes on from the known residue under the Gerbicz
check, and the figures are that run's.

  core     the process's share of one core while it iterates (Linux only)
  start    seconds until the first iteration, for each run; cold if it had to compile or to time plans
  W, J/it  the whole card's, from its energy counter (NVIDIA only)
  MB       what the card holds beyond its idle state while the test iterates, and the peak since the first start
"""

import argparse
import contextlib
import csv
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import platformdirs
import prpll

from scops.runtime.sensors import Sensors

VECTORS = Path(__file__).resolve().parents[1] / "tests" / "vectors" / "prp.csv"
STAND_IN = Path(__file__).resolve().with_name("stand_in")
SCOPS = [sys.executable, "-m", "scops"]
SAMPLE_SECONDS = 0.025
SETTLING_SECONDS = 0.5  # a card runs above its power limit at first
COLUMNS = "{:>10}  {:>10}  {:7}  {:>7}  {:>5}  {:>4}  {:>7}  {:>10}  {:20}  {:>6}  {}"


@dataclass(frozen=True)
class Case:
    exponent: int
    iterations: int
    res64: str | None
    prpll_flags: str = ""
    api: str = "auto"
    plan: str | None = None


HEADLINE = Case(136279841, 40000, "b597cca6031938ff", f"-fft 512:15:512:202 -use {prpll.TUNED}")
TABLE = [  # the residues are PRPLL's
    HEADLINE,
    replace(HEADLINE, prpll_flags=f"-fft 512:15:512:202 -use {prpll.PARTLY_TUNED}", api="opencl"),
    Case(74207281, 60000, "2f4f46dc234f3658", f"-fft 512:8:512:202 -use {prpll.TUNED}"),
    Case(82589933, 60000, "0ce59e1ab093421b", f"-fft 512:9:512:202 -use {prpll.TUNED}"),
    Case(332192831, 20000, "3d976712ceb70401", f"-fft 1K:9:1K:202 -use {prpll.PARTLY_TUNED}"),
    Case(6972593, 100000, "cd559010f9ee88b5", f"-fft 256:3:256 -use {prpll.PARTLY_TUNED}"),
]
INTEGERS = "-fft 1:512:8:512:202 -use INPLACE=1"
CONSUMER_TABLE = [  # PRPLL runs its fastest transform without FP64. Where a residue is missing, it supplies that too
    Case(136279841, 20000, "6a5c8b8989125413", INTEGERS),
    Case(136279841, 20000, "6a5c8b8989125413", INTEGERS, api="opencl"),
    Case(142537627, 20000, None, INTEGERS),
    Case(150021293, 20000, None, INTEGERS),
    Case(82589933, 60000, "0ce59e1ab093421b", "-fft 1:512:4:512:202 -use INPLACE=1"),
    Case(130000001, 20000, None, "-fft 2:512:8:512:202 -use INPLACE=1"),
    Case(160000003, 20000, None, INTEGERS),
    Case(332192831, 20000, "3d976712ceb70401", "-fft 4:1K:8:512:202 -use INPLACE=1"),
]


class Miss(Exception):
    """The run failed, or its result cannot be trusted."""


@dataclass
class Run:
    """Times are on this process's monotonic clock. A series holds pairs of a time and a reading."""

    launched: float = field(default_factory=time.monotonic)
    started: float = 0  # iterating
    ended: float = 0
    is_cold: bool = False
    log: list[str] = field(default_factory=list)
    result: dict[str, Any] = field(default_factory=dict)
    series: dict[str, list[tuple[float, float]]] = field(default_factory=lambda: {"core": [], "joules": [], "MB": []})

    def listen(self, messages: IO[str]) -> None:
        for line in messages:
            self.log.append(line.rstrip())
            if not self.started and ": PRP " in line:
                self.started = time.monotonic()
            elif "100.00%" in line:
                self.ended = time.monotonic()

    def steady(self, name: str) -> list[tuple[float, float]]:
        settled = self.started + min(SETTLING_SECONDS, (self.ended - self.started) / 4)
        return [(at, value) for at, value in self.series[name] if settled <= at <= self.ended]

    def rate(self, name: str) -> float | None:
        """Of a counter that moves in steps, between its first step and its last."""
        samples = self.steady(name)
        steps = [now for before, now in itertools.pairwise(samples) if now[1] != before[1]]
        if len(steps) < 3:
            return None
        return (steps[-1][1] - steps[0][1]) / (steps[-1][0] - steps[0][0])

    def start(self) -> str:
        return f"{self.started - self.launched:.1f} {'cold' if self.is_cold else 'warm'}"


def core_seconds(pid: int) -> float | None:
    with contextlib.suppress(OSError, IndexError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return None


def watch(command: list[str], environment: dict[str, str], sensors: Sensors) -> Run:
    programs = Path(environment.get("SCOPS_CACHE_DIR") or platformdirs.user_cache_dir("scops", False), "programs")
    compiled, run = set(programs.glob("*")), Run()
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, encoding="utf-8", env=environment) as process:
        listener = threading.Thread(target=run.listen, args=(process.stderr,))
        listener.start()
        while process.poll() is None:
            used = sensors.used_bytes()
            readings = {"MB": used and used / 2**20, "core": core_seconds(process.pid), "joules": sensors.joules()}
            for name, value in readings.items():
                if value is not None:
                    run.series[name].append((time.monotonic(), value))
            time.sleep(SAMPLE_SECONDS)
        listener.join()
        output = process.communicate()[0]
    if process.returncode:
        raise Miss(f"status {process.returncode}: {' | '.join(run.log[-5:])}")
    run.result = json.loads(output)
    run.is_cold = bool(set(programs.glob("*")) - compiled) or any("first run of this size" in line for line in run.log)
    if run.result["errors"]:
        raise Miss(f"the run met errors: {run.result['errors']}")
    return run


def measure(case: Case, options: argparse.Namespace, sensors: Sensors) -> list[Run]:
    exponent, iterations, known = case.exponent, case.iterations, case.res64
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONIOENCODING": "utf-8"}
        if options.stand_in:
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STAND_IN), os.environ.get("PYTHONPATH")]))
        if options.cold or options.stand_in:  # NVIDIA's driver has a cache of its own
            environment |= {"SCOPS_CACHE_DIR": f"{folder}/cache", "CUDA_CACHE_PATH": f"{folder}/driver"}
        flags = {"--api": None if case.api == "auto" else case.api, "--device": options.device, "--plan": case.plan}
        command = [*SCOPS, "prp", str(exponent), "--json", "--dir", folder]
        command += [word for flag, value in flags.items() if value for word in (flag, value)]
        first = watch([*command, "--iters", str(iterations)], environment, sensors)
        if first.result["res64"] != known:
            raise Miss(f"res64 {first.result['res64']}, not {known}")
        if not options.seconds:
            return [first]
        # The first run's figure is too high by its last check, which weighs more in so short a run.
        more = 1000 * (int(1.15e3 * options.seconds / first.result["us_per_iteration"]) + 1)
        second = watch([*command, "--iters", str(iterations + more)], environment, sensors)
        if not any(f"resuming from iteration {iterations:,} " in line for line in second.log):
            raise Miss(f"the second run did not go on from the known residue: {' | '.join(second.log)}")
        return [first, second]


def describe(runs: list[Run], idle_megabytes: float, peer: str) -> list[str]:
    run, microseconds = runs[-1], runs[-1].result["us_per_iteration"]
    core, watts, memory = run.rate("core"), run.rate("joules"), [value for _, value in run.steady("MB")]
    peak = max((value for each in runs for _, value in each.series["MB"]), default=0)
    return [
        str(run.result["exponent"]),
        str(run.result["iterations"]),
        run.result["api"],
        f"{microseconds:.2f}",
        "-" if core is None else f"{core:.0%}",
        "-" if watts is None else f"{watts:.0f}",
        "-" if watts is None else f"{watts * microseconds / 1e6:.4f}",
        f"{statistics.median(memory) - idle_megabytes:.0f}, {peak - idle_megabytes:.0f}" if memory else "-",
        ", ".join(each.start() for each in runs),
        peer,
        run.result["plan"],
    ]


def with_peer(case: Case, options: argparse.Namespace) -> tuple[Case, str]:
    """The case with a residue, and PRPLL's time."""
    command = options.prpll_opencl if case.api == "opencl" else options.prpll
    if not (command and case.prpll_flags):
        if case.res64 is None:
            raise Miss("only PRPLL can supply this residue: give --prpll")
        return case, "-"
    found = prpll.run(command, case.exponent, case.iterations, case.prpll_flags)
    if found is None or case.res64 not in (None, found[0]):
        raise Miss(f"PRPLL gave {found}")
    return replace(case, res64=found[0]), str(found[1])


def chosen_cases(options: argparse.Namespace, parser: argparse.ArgumentParser) -> list[Case]:
    if options.cases in (["all"], ["consumer"]):
        return TABLE if options.cases == ["all"] else CONSUMER_TABLE
    rows = csv.DictReader(VECTORS.read_text("utf-8").splitlines())
    known = [
        *(CONSUMER_TABLE if options.stand_in else TABLE),
        *(Case(int(row["exponent"]), int(row["iterations"]), row["res64"]) for row in rows),
    ]
    cases = []
    for word in options.cases:
        if not (fitting := [c for c in known if word in (str(c.exponent), f"{c.exponent}:{c.iterations}")]):
            parser.error(f"no residue is known for {word}")
        longest = max(fitting, key=lambda case: case.iterations)
        cases += [replace(longest, api=api, plan=options.plan) for api in options.api.split(",")]
    return cases


def find_device(which: str | None, parser: argparse.ArgumentParser) -> tuple[str, str]:
    """Its id and name, from another process, so that this one loads no driver that would hold memory."""
    program = "import scops, sys; device = scops.device(*sys.argv[1:]); print(device.id, device.name)"
    found = subprocess.run([sys.executable, "-c", program, *filter(None, [which])], capture_output=True, text=True)
    if found.returncode:
        parser.error(found.stderr.strip().rpartition("\n")[2])
    device_id, _, name = found.stdout.strip().partition(" ")
    return device_id, name


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["136279841"], metavar="CASE")
    parser.add_argument("--api", default="cuda,opencl", help="separated by commas; `auto` leaves the choice to scops")
    parser.add_argument("--device")
    parser.add_argument("--plan")
    parser.add_argument("--seconds", type=float, default=0, help="the least length of the run that is reported")
    parser.add_argument("--cold", action="store_true", help="begin each case with no compiled program or stored choice")
    parser.add_argument("--stand-in", action="store_true", help="plan under an RTX 4090's limits. It implies --cold")
    parser.add_argument("--prpll", metavar="COMMAND", help="that starts its CUDA build")
    parser.add_argument("--prpll-opencl", metavar="COMMAND")
    parser.add_argument("--verbose", action="store_true", help="show what scops printed")
    options = parser.parse_args()
    cases = chosen_cases(options, parser)
    device_id, name = find_device(options.device, parser)
    sensors, status = Sensors(device_id), 0

    print(name)
    heads = ("exponent", "iterations", "api", "us/it", "core", "W", "J/it", "MB, peak", "start, s", "PRPLL", "plan")
    print(COLUMNS.format(*heads))
    for case in cases:
        idle_megabytes = (sensors.used_bytes() or 0) / 2**20
        try:
            case, peer = with_peer(case, options)
            runs = measure(case, options, sensors)
        except Miss as miss:
            print(f"{case.exponent:>10}  {case.iterations:>10}  {case.api:7}  MISS: {miss}", flush=True)
            status = 1
            continue
        print(COLUMNS.format(*describe(runs, idle_megabytes, peer)), flush=True)
        for line in (line for run in runs for line in run.log):
            if options.verbose or "failed" in line or "not remembered" in line:
                print(f"    {line}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
