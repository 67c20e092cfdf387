"""Whether `scops explain` and `scops watch` are right.

    python benchmarks/known_limits.py [known] [applications] [watch] [--device N] [--api NAME] [--out FILE.json]
    python benchmarks/known_limits.py --again FILE.json

known         explain on twelve workloads that are built with known limits, through each API. Target: eleven right.
applications  explain on the suite's applications through the best API, beside ncu where that is CUDA (ncu_view.py).
watch         watch on a host-starved program and on a memory-bound one, each in another process.

`--out` gets every raw measurement, and `--again` applies today's rules to such a file, with no device. The exit status
is 1 if a part fails, and otherwise 3 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path

import ncu_view
from limited_workloads import KNOWN, SlowHost, Triad

import scops
from scops.base.worker import usable_cores
from scops.bench import loading, trace
from scops.bench.explain import ballast, experiments, rules
from scops.bench.explain.evidence import evidence
from scops.bench.explain.findings import Findings
from scops.runtime.discovery import ways_in

PARTS = ("known", "applications", "watch")
FEWEST_RIGHT, WATCH_SECONDS, SETTLING_SECONDS = 11, 2, 1.2


def set_up(name, device):
    known = {kind.__name__: kind for kind in KNOWN}
    workload = known[name]() if name in known else loading.choose([name])[0].make(quick=device.kind == "cpu")
    workload.setup(device)
    return workload


def compile_for(name, identifier, api):
    """Fills the cache. A failure will show again where it counts."""
    device = scops.device(identifier, api)
    workload = set_up(name, device)
    experiments.reader(device)
    calls = trace.kernels_of(workload, device)
    for call in calls if device.kind == "gpu" else ():
        ballast.rebuild(device, call)


def explained(name, device):
    row, start = {"workload": name, "api": device.api}, time.perf_counter()
    try:
        workload = set_up(name, device)
        row["expected"] = getattr(workload, "limit", None)
        row["findings"] = asdict(experiments.measure(workload, device))
    except Exception as error:  # the others are still worth having
        traceback.print_exc()
        row["error"] = repr(error)
    row["took"] = time.perf_counter() - start
    print(f"{name} through {device.api}: {row['took']:.1f} s", file=sys.stderr, flush=True)
    return row


def describe(row):
    """Prints the verdict with what lies behind it, and gives the limit."""
    if "error" in row:
        print(f"{row['workload']:16}{row['api']:8}FAILED: {row['error']}")
        return None
    findings = Findings.from_json(row["findings"])
    limit, expected = rules.judge(findings), row["expected"]
    verdict = "" if not expected else "right" if limit == expected else f"WRONG: it is {expected}"
    parts = " ".join(f"{part} {seconds / findings.seconds:.2f}" for part, seconds in asdict(findings.split).items())
    print(f"{row['workload']:16}{row['api']:8}{limit:10}{findings.seconds * 1e3:8.3f} ms  {parts}  {verdict}")
    for kernel in findings.kernels:
        demands = " ".join(f"{unit} {demand:.2f}" for unit, demand in kernel.demands().items()) or kernel.obstacle
        judged, reason, _ = rules.judge_kernel(kernel, findings)
        reading = kernel.reading_seconds / kernel.seconds
        print(f"    {kernel.name}: {judged} ({reason}); reading {reading:.2f}; {demands}")
    row["limit"], row["evidence"] = limit, evidence(findings, limit)
    return limit


def report(results):
    """Whether every target is met."""
    met = []
    for api in dict.fromkeys(row["api"] for row in results["known"]):
        right = [describe(row) == row.get("expected", "") for row in results["known"] if row["api"] == api]
        print(f"Through {api}, explain is right on {sum(right)} of {len(right)}.\n")
        met.append(sum(right) >= FEWEST_RIGHT)
    for row in results["applications"]:
        if describe(row):
            met += ncu_view.compare(Findings.from_json(row["findings"]), row.get("ncu", {}))
    for row in results["watch"]:
        seen = row["seen"]
        is_right = [seen["state"], seen["limit"], seen["suspect"]] == row["expected"]
        verdict = "not available" if seen["load"] is None else "right" if is_right else "WRONG"
        print(f"watch on {row['workload']} ({row['how']}): {seen['state']}, {verdict}. {' '.join(seen['evidence'])}")
        met.append(verdict != "WRONG")
    return all(met)


def keep_running(name, identifier, api, ready, stop):
    device = scops.device(identifier, api)
    workload, markers = set_up(name, device), []
    while not stop.is_set():
        for _ in range(20):
            workload.step()
        markers.append(device.mark(timed=False))
        if len(markers) > 3:
            markers.pop(0).wait()
            ready.set()


def watched(kind, expected, device):
    """By two watchers at once: one must find the process, and the other is told."""
    context = get_context("spawn")
    ready, stop = context.Event(), context.Event()
    program = context.Process(
        target=keep_running, args=(kind.__name__, device.id, device.api, ready, stop), daemon=True
    )
    program.start()
    try:
        if not ready.wait(30):
            raise TimeoutError(f"{kind.__name__} did not start")
        time.sleep(SETTLING_SECONDS)
        command = [sys.executable, "-m", "scops", "watch", "--json", f"--device={device.id}"]
        flags = {"sought": [], "with --pid": [f"--pid={program.pid}"]}
        watchers = {
            how: subprocess.Popen([*command, f"--seconds={WATCH_SECONDS}", *more], stdout=subprocess.PIPE)
            for how, more in flags.items()
        }
        seen = {how: json.loads(watcher.communicate(timeout=30)[0]) for how, watcher in watchers.items()}
    finally:
        stop.set()
        program.join(5)
    if errors := [each["error"] for each in seen.values() if "error" in each]:
        raise RuntimeError(errors[0])
    return [{"workload": kind.__name__, "how": how, "expected": expected, "seen": each} for how, each in seen.items()]


def measure(parts, devices, results, save):
    best = devices[0]
    jobs = {
        "applications": [(handle.name, best) for handle in loading.choose(["applications"])][::-1],
        "known": [(kind.__name__, device) for device in devices for kind in KNOWN],
    }
    start = time.perf_counter()
    with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
        for name, device in (job for part in jobs if part in parts for job in jobs[part]):
            pool.submit(compile_for, name, device.id, device.api)
    print(f"compiled in {time.perf_counter() - start:.1f} s", file=sys.stderr, flush=True)

    def watch():  # first, while this process has no context on the card
        results["watch"] += watched(SlowHost, ["starved", "host", None], best)
        results["watch"] += watched(Triad, ["busy", None, "memory"], best)

    def explain(part):
        for name, device in jobs[part]:
            results[part].append(explained(name, device))
            save()

    def applications():
        explain("applications")
        if best.api == "cuda":
            ncu_view.add_figures(results["applications"], best)

    for part, run in {"watch": watch, "known": lambda: explain("known"), "applications": applications}.items():
        start = time.perf_counter()
        try:
            if part in parts:
                run()
                print(f"{part} took {time.perf_counter() - start:.1f} s", file=sys.stderr, flush=True)
        except Exception as error:
            traceback.print_exc()
            results["errors"].append(f"{part}: {error!r}")
        save()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--device")
    parser.add_argument("--api")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--again", type=Path)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}: there are {', '.join(PARTS)}")
    results = json.loads(given.again.read_text()) if given.again else {part: [] for part in (*PARTS, "errors")}

    def save():
        if given.out:
            given.out.write_text(json.dumps(results, indent=1))

    if not given.again:
        devices = [device for device in ways_in(given.device, given.api, print) if given.api or ":" not in device.api]
        results["device"] = devices[0].name
        measure(given.parts or PARTS, devices, results, save)
    print(results["device"])
    is_met = report(results)
    save()
    failed = results["errors"] or any("error" in row for part in PARTS for row in results[part])
    return 1 if failed else 0 if is_met else 3


if __name__ == "__main__":
    sys.exit(main())
