"""Whether `scops explain` and `scops watch` are right.

    python benchmarks/known_limits.py [known] [applications] [watch] [--device N] [--api NAME] [--out FILE.json]
    python benchmarks/known_limits.py --again FILE.json

known         explain on twelve workloads that are built with known limits, through each API. Target: eleven right.
applications  explain on the suite's applications through the best API, beside ncu where that is CUDA (ncu_view.py).
watch         watch on a host-starved program and on a memory-bound one, each in another process.

Each case runs in another process, so one that fails, crashes or hangs costs only its own row. `--out` gets every raw
measurement as it is made, and `--again` applies today's rules to such a file, with no device. The exit status is 1 if a
case fails, and otherwise 3 if a target is missed or could not be judged.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import traceback
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path

import msgspec
import ncu_view
from limited_workloads import KNOWN, Starving, Triad

import scops
from scops.base.stop import Stop
from scops.base.store import write_atomically
from scops.base.worker import CALLER, Deadline, Hung, Worker, usable_cores
from scops.bench import loading
from scops.bench.explain import contention, experiments, rules
from scops.bench.explain.evidence import evidence
from scops.bench.explain.findings import StepFindings
from scops.runtime.discovery import devices_of_card
from scops.runtime.tracing.tracer import first_calls

PARTS = ("known", "applications", "watch")
WATCHED = {Starving: ["starved", "host", None], Triad: ["busy", None, "memory"]}  # state, limit and suspect
FEWEST_RIGHT, WATCH_SECONDS, SETTLING_SECONDS = 11, 1.5, 0.3
COMPILING_SECONDS, CASE_SECONDS = 25, 30  # at most


def set_up(name, device):
    known = {kind.__name__: kind for kind in (*KNOWN, *WATCHED)}
    workload = known[name]() if name in known else loading.choose([name])[0].make(quick=device.kind == "cpu")
    workload.setup(device)
    return workload


def compile_for(names, identifier, api):
    """Fills the cache. A failure will show again where it counts."""
    device = scops.device(identifier, api)
    experiments.reader(device)
    for name in names:
        for call in first_calls(device, set_up(name, device).step):
            contention.rebuild(device, call)


def examine(name, identifier, api):
    try:
        device = scops.device(identifier, api)
        workload = set_up(name, device)
        findings = experiments.measure(workload, device)
        return {"expected": getattr(workload, "limit", None), "findings": asdict(findings)}
    except Exception as error:
        return {"error": repr(error), "traceback": traceback.format_exc()}


def explained(names, device):
    """One process serves until a case fails, which may have spoilt its context."""
    worker = Worker()
    for name in names:
        start = time.perf_counter()
        worker.submit(examine, name, device.id, device.api)
        try:
            row = worker.wait(Stop(), Deadline(CASE_SECONDS))
        except Hung:
            row = {"error": f"it was still running after {CASE_SECONDS} s"}
        except scops.Error as error:
            row = {"error": str(error)}
        if "error" in row:
            worker.close()
            worker = Worker()
        yield {"workload": name, "api": device.api, "took": time.perf_counter() - start, **row}
    worker.close()


def describe(row):
    """Prints the verdict with what lies behind it, and gives the limit."""
    if "error" in row:
        print(f"{row['workload']:16}{row['api']:8}FAILED: {row['error']}\n{row.get('traceback', '')}")
        return None
    findings = msgspec.convert(row["findings"], StepFindings)
    limit, expected = rules.judge(findings), row["expected"]
    verdict = "" if not expected else "right" if limit == expected else f"WRONG: it is {expected}"
    parts = " ".join(f"{part} {seconds / findings.seconds:.2f}" for part, seconds in asdict(findings.split).items())
    print(f"{row['workload']:16}{row['api']:8}{limit:10}{findings.seconds * 1e3:8.3f} ms  {parts}  {verdict}")
    for kernel in findings.kernels:
        demands = " ".join(f"{unit} {demand:.2f}" for unit, demand in kernel.demands().items()) or kernel.obstacle
        judged, reason, _ = rules.judge_kernel(kernel, findings)
        reading = kernel.reading_seconds / kernel.seconds
        instrumented = f"; instrumented {kernel.grafted_seconds / kernel.seconds:.2f}" if kernel.trials else ""
        print(f"    {kernel.name}: {judged} ({reason}); reading {reading:.2f}{instrumented}; {demands}")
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
        if describe(row) and row["api"] == "cuda":
            met += ncu_view.compare(msgspec.convert(row["findings"], StepFindings), row.get("ncu", {}))
    for row in results["watch"]:
        if "error" in row:
            print(f"watch on {row['workload']} FAILED: {row['error']}")
            continue
        seen = row["seen"]
        is_right = [seen["state"], seen["limit"], seen["suspect"]] == row["expected"]
        verdict = "not available" if seen["load"] is None else "right" if is_right else "WRONG"
        print(f"watch on {row['workload']} ({row['how']}): {seen['state']}, {verdict}. {' '.join(seen['evidence'])}")
        met.append(is_right)
    for error in results["errors"]:
        print(f"FAILED: {error}")
    return all(met)


def keep_running(name, identifier, api):
    """Sends its process's number for as long as it runs."""
    device = scops.device(identifier, api)
    workload, markers = set_up(name, device), []
    while True:
        markers.append(device.mark(timed=False))
        for _ in range(20):
            workload.step()
        if len(markers) > 2:
            markers.pop(0).wait()
            CALLER.send(os.getpid())


def watched(kind, device):
    """By two watchers at once: one must find the process, and the other is told."""
    row, pids, watchers = {"workload": kind.__name__, "expected": WATCHED[kind]}, [], {}
    program, deadline = Worker(pids.append), Deadline(CASE_SECONDS)
    try:
        program.submit(keep_running, kind.__name__, device.id, device.api)
        while not pids and not program.done(deadline):
            time.sleep(0.02)
        if not pids:
            program.wait(Stop(), deadline)  # raises
        time.sleep(SETTLING_SECONDS)
        command = [sys.executable, "-m", "scops", "watch", "--json", f"--seconds={WATCH_SECONDS}"]
        for how, flags in {"sought": [], "with --pid": [f"--device={device.id}", f"--pid={pids[0]}"]}.items():
            watchers[how] = subprocess.Popen([*command, *flags], stdout=subprocess.PIPE)
        for how, watcher in watchers.items():
            seen = json.loads(watcher.communicate(timeout=CASE_SECONDS)[0])
            yield {**row, "how": how, **(seen if "error" in seen else {"seen": seen})}
    except (scops.Error, subprocess.TimeoutExpired, ValueError) as error:
        yield {**row, "error": repr(error)}
    finally:
        program.close()
        for watcher in watchers.values():
            watcher.kill()


def measure(parts, devices, results, save):
    best, known = devices[0], [kind.__name__ for kind in KNOWN]
    applications = [handle.name for handle in loading.choose(["applications"])] if "applications" in parts else []

    def compile_all():
        jobs = [([name], best.id, best.api) for name in reversed(applications)]
        jobs += [(known[n::3], device.id, device.api) for device in devices for n in range(3) if "known" in parts]
        if jobs and best.kind == "gpu":
            with get_context("spawn").Pool(min(len(jobs), usable_cores())) as pool:
                pool.starmap_async(compile_for, jobs, 1).wait(COMPILING_SECONDS)

    def add(part, rows):
        for row in rows if part in parts else ():
            results[part].append(row)
            save()
            took = f" through {row['api']}: {row['took']:.1f} s" if "took" in row else ""
            print(f"{row['workload']}{took} {row.get('error', '')}".rstrip(), file=sys.stderr, flush=True)

    stages = {
        "compiling": compile_all,
        "known": lambda: add("known", (row for device in devices for row in explained(known, device))),
        "watch": lambda: add("watch", (row for kind in WATCHED for row in watched(kind, best))),
        "applications": lambda: add("applications", explained(applications, best)),
        "ncu": lambda: applications and best.api == "cuda" and ncu_view.add_figures(results, best),
    }
    for stage, run in stages.items():
        start = time.perf_counter()
        try:
            run()
        except Exception as error:
            traceback.print_exc()
            results["errors"].append(f"{stage}: {error!r}")
        print(f"{stage} took {time.perf_counter() - start:.1f} s", file=sys.stderr, flush=True)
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
            write_atomically(given.out, [json.dumps(results, indent=1).encode()])

    if not given.again:
        devices = [
            device for device in devices_of_card(given.device, given.api, print) if given.api or ":" not in device.api
        ]
        results["device"] = devices[0].name
        save()
        measure(given.parts or PARTS, devices, results, save)
    print(results["device"])
    is_met = report(results)
    save()
    failed = results["errors"] or any("error" in row for part in PARTS for row in results[part])
    return 1 if failed else 0 if is_met else 3


if __name__ == "__main__":
    import known_limits  # under a name by which a worker can find its functions

    sys.exit(known_limits.main())
