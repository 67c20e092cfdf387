"""Times trial factoring over whole classes, sieve included. Exits with status 1 if a target is missed.

    python benchmarks/tf_speed.py [CASE...] [--seconds 10] [--mfaktc PATH] [--device N]

A case is P:BITS[:API[:PLAN]], for the level from 2^(BITS-1) to 2^BITS. Without API and plan, scops chooses. The default
cases are those of docs/reference/performance.md. A speed is shown only after the self-test and the audit of near
misses have passed. With --mfaktc, that program runs the same level straight after each level's first case.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scops.base.job import JobContext
from scops.mersenne.tf.classes import Level
from scops.mersenne.tf.finder import Finder
from scops.runtime import discovery
from scops.runtime.discovery import DeviceRequest
from scops.runtime.sensors import Sensors

P = 136279841
CUDA, OPENCL, INTEGERS = f"{P}:77", f"{P}:77:opencl", f"{P}:77:cuda:int"
CASES = [CUDA, OPENCL, INTEGERS, f"{P}:75", f"{P}:81"]
LEAST, LEAST_OPENCL_SHARE = {CUDA: 30700, INTEGERS: 21900}, 0.8  # on an H100
MFAKTC_SETTINGS = {"GPUSieveSize": 2047, "PrintMode": 0, "Checkpoints": 0}


def measure(level: Level, device_request: DeviceRequest, seconds: float) -> tuple[float, str]:
    """GHz-days a day, and a description. A first class shows how many will fill the time, unless it does so alone."""
    finder = Finder(level.exponent, device_request, JobContext())

    def search(count: int) -> float:
        began = time.perf_counter() - finder.ready_seconds
        list(finder.search(level, level.classes[:count]))
        return time.perf_counter() - finder.ready_seconds - began

    search(0)
    sensors, count = Sensors.of(discovery.device(device_request.device, finder.api)), 1
    before, elapsed, after = sensors.joules(), search(count), sensors.joules()
    if elapsed < seconds:
        count = min(len(level.classes), int(1.1 * seconds / elapsed) + 1)
        before, elapsed, after = sensors.joules(), search(count), sensors.joules()
    watts = "" if before is None or after is None else f", {(after - before) / elapsed:.0f} W"
    return 86400 * level.ghz_days * count / len(level.classes) / elapsed, (
        f"{finder.api} {finder.plan} ({finder.kernel}), {count} classes in {elapsed:.1f} s{watts}, "
        f"{finder.near_misses} near misses for {finder.expected_near_misses:.0f}, {finder.errors} errors"
    )


def run_mfaktc(program: Path, level: Level, seconds: float) -> str:
    """The mean of the figures that it prints for its classes."""
    settings = program.with_name("mfaktc.ini").read_text()
    for key, value in MFAKTC_SETTINGS.items():
        settings = re.sub(rf"(?m)^{key}=.*", f"{key}={value}", settings)
    command = [program, "-tf", *map(str, (level.exponent, level.bits - 1, level.bits))]
    if buffering := shutil.which("stdbuf"):
        command = [buffering, "-oL", *command]
    speeds, lines = [], []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mfaktc.ini").write_text(settings)
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout:
                lines.append(line.strip())
                if figure := re.fullmatch(r"[^|]*\|[^|]*%\s*\|[^|]*\|\s*([0-9.]+) .*", lines[-1]):
                    speeds.append(float(figure[1]))
                    if sum(86400 * level.ghz_days / len(level.classes) / speed for speed in speeds) >= seconds:
                        break
            process.kill()
    if not speeds:
        return f"no figure: {' / '.join(lines[-3:])}"
    return f"{sum(speeds) / len(speeds):6,.0f} over {len(speeds)} classes"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CASE")
    parser.add_argument("--seconds", type=float, default=10, help="for each case, at least")
    parser.add_argument("--mfaktc", type=lambda name: Path(name).absolute(), help="with its mfaktc.ini beside it")
    parser.add_argument("--device")
    options = parser.parse_args()
    speeds, compared = {}, set()
    for case in options.cases:
        exponent, bits, api, plan = (*case.split(":", 3), None, None)[:4]
        level = Level(int(exponent), int(bits))
        speeds[case], details = measure(level, DeviceRequest(options.device, api or None, plan), options.seconds)
        print(f"{case:28} {speeds[case]:6,.0f} GHz-days a day: {details}", flush=True)
        if options.mfaktc and level not in compared:
            compared.add(level)
            print(f"{'  mfaktc':28} {run_mfaktc(options.mfaktc, level, options.seconds)}", flush=True)
    least = LEAST | {OPENCL: LEAST_OPENCL_SHARE * speeds.get(CUDA, 0)}
    if misses := [case for case, speed in speeds.items() if speed < least.get(case, 0)]:
        print("MISS:", *misses)
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
