"""What a tiny task costs `scops work` beside a long queue and many past results. Needs Linux.

    python benchmarks/queue_cost.py [--lines 100000] [--results 100000] [--tasks 300]

It exits with status 1 if a task takes 20 ms of CPU or the process 300 MB. Each kind of queue is also run with few lines
and no results, for comparison. Every line and result has an assignment ID, and half of the results have been sent.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import gmpy2

MOST_MILLISECONDS, MOST_MEGABYTES = 20, 300
WARM_UP_TASKS, LONGEST_WAIT_SECONDS = 10, 600
KINDS: dict[str, Callable[[str, int], str]] = {
    "Factor": lambda aid, p: f"Factor={aid},{p},30,31",
    "Test, all of one exponent": lambda aid, p: f"Test={aid},127,70,1",
}


@dataclass(frozen=True)
class Cost:
    start_seconds: float  # of CPU, up to the first tasks
    milliseconds: float  # of CPU for a task, in the main process
    worker_milliseconds: float
    megabytes: float  # the main process's peak


def primes(after: int, count: int) -> Iterator[int]:
    for _ in range(count):
        yield (after := int(gmpy2.next_prime(after)))


def past_result(p: int) -> str:
    fields = {"exponent": p, "worktype": "TF", "status": "NF", "bitlo": 74, "bithi": 75, "rangecomplete": True}
    fields["program"] = {"name": "scops", "version": "0.1.0", "kernel": "int87", "details": "OpenCL"}
    fields["os"] = {"os": "Linux", "architecture": "x86_64"}
    fields["timestamp"] = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1.5e9 + p))
    fields |= {"checksum": {"version": 1, "checksum": f"{p:08X}"}, "aid": f"{p:032X}"}
    return json.dumps(fields, separators=(",", ":")) + "\n"


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def children(pid: int) -> list[int]:
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def measure(line: Callable[[str, int], str], lines: int, results: int, tasks: int) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        folder, past = Path(name), [*map(past_result, primes(10**8, results))]
        (folder / "worktodo.txt").write_text("".join(line(f"{p:032X}", p) + "\n" for p in primes(10**7, lines)))
        (folder / "results.txt").write_text("".join(past))
        (folder / "results_sent.txt").write_text("".join(past[: results // 2]))
        command = [sys.executable, "-m", "scops", "work", folder]
        with (
            (folder / "results.txt").open("rb") as written,
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
        ):
            written.seek(0, os.SEEK_END)

            def after(count: int) -> tuple[int, float, float]:
                done, deadline = 0, time.monotonic() + LONGEST_WAIT_SECONDS
                while (done := done + written.read().count(b"\n")) < count:
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise SystemExit((folder / "scops.log").read_text()[-2000:])
                    time.sleep(0.05)
                return done, cpu_seconds(process.pid), sum(map(cpu_seconds, children(process.pid)))

            try:
                _, main_before, workers_before = after(WARM_UP_TASKS)
                done, main, workers = after(tasks)
                peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            finally:
                process.kill()
    return Cost(
        main_before, 1e3 * (main - main_before) / done, 1e3 * (workers - workers_before) / done, int(peak) * 1024e-6
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lines", type=int, default=100_000)
    parser.add_argument("--results", type=int, default=100_000)
    parser.add_argument("--tasks", type=int, default=300, help="how many are timed")
    options = parser.parse_args()
    few, is_met = options.tasks + 10 * WARM_UP_TASKS, True
    print(f"{'queue':26}{'lines':>9}{'results':>9}{'start, s':>10}{'task, ms':>10}{'worker, ms':>12}{'peak, MB':>10}")
    for kind, line in KINDS.items():
        for lines, results in ((few, 0), (max(few, options.lines), options.results)):
            cost = measure(line, lines, results, options.tasks)
            times = f"{cost.start_seconds:10.1f}{cost.milliseconds:10.1f}{cost.worker_milliseconds:12.1f}"
            print(f"{kind:26}{lines:9,}{results:9,}{times}{cost.megabytes:10.0f}", flush=True)
            is_met &= cost.milliseconds < MOST_MILLISECONDS and cost.megabytes < MOST_MEGABYTES
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
