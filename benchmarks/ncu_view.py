"""Nsight Compute's view of the kernels that `scops explain` examined, for known_limits.py.

The rule for agreement. ncu gives the share of its peak that each unit reaches: memory (the busier of DRAM and L2), the
nearest cache, special functions, and arithmetic (the busiest of the issue slots and the pipes). Arithmetic is FP64 if
that pipe is within 15% of this figure, and otherwise of the type with the most instructions. explain agrees if it names
the busiest unit, or one within 15% of it. "mixed" agrees if that is the cache or special functions, if two units are
within 15% of each other, or if none reaches 60%.
"""

import collections
import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import scops
from scops.bench import loading
from scops.bench.explain import rules
from scops.compiler.passing import kernel_symbol
from scops.runtime.tracing.tracer import Tracer

CLOSE, BUSY, LONGEST_SECONDS = 0.85, 60, 45
PIPES = ("fma", "fmaheavy", "alu", "fp64")  # integer products take the second
SHARES = {
    "dram": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "l2": "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    "l1": "l1tex__throughput.avg.pct_of_peak_sustained_elapsed",
    "sm": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "issue": "sm__issue_active.avg.pct_of_peak_sustained_elapsed",
    "xu": "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_elapsed",
    **{pipe: f"sm__pipe_{pipe}_cycles_active.avg.pct_of_peak_sustained_elapsed" for pipe in PIPES},
}
COUNTS = {kind: f"smsp__sass_thread_inst_executed_op_{kind}_pred_on.sum" for kind in ("fp32", "fp64", "integer")}


def add_figures(results, device):
    """Keeps what ncu wrote, and gives each application its "ncu": for each kernel, the metrics of one launch."""
    ncu = shutil.which("ncu") or shutil.which("/usr/local/cuda/bin/ncu")
    if not ncu:
        raise RuntimeError("ncu is not installed, so there is nothing to compare with")
    rows = {row["workload"]: row for row in results["applications"] if row.get("findings", {}).get("kernels")}
    wanted = {name: [kernel["name"] for kernel in row["findings"]["kernels"]] for name, row in rows.items()}
    symbols = "|".join(sorted({kernel_symbol(name) for names in wanted.values() for name in names}))
    with tempfile.TemporaryDirectory() as folder:
        log, order = Path(folder, "ncu.csv"), Path(folder, "order")
        command = [ncu, "--csv", "--log-file", log, "--print-units", "base", "--print-metric-name", "name"]
        command += ["--profile-from-start", "off", "--kernel-name", f"regex:^({symbols})$"]
        command += ["--clock-control", "none", "--cache-control", "none"]
        command += ["--metrics", ",".join(["gpu__time_duration.sum", *SHARES.values(), *COUNTS.values()])]
        command += [sys.executable, __file__, device.id, json.dumps(wanted), order]
        with subprocess.Popen(command, stdout=sys.stderr, start_new_session=True) as process:
            try:
                process.wait(LONGEST_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)  # with its child, which would stay on the card
        text, profiled = (path.read_text(errors="replace") if path.exists() else "" for path in (log, order))
    results["ncu"] = {"output": text, "profiled": profiled}
    launches = parse(text)
    for workload, kernel in map(str.split, profiled.splitlines()):
        if same_name := launches[kernel_symbol(kernel)]:
            rows[workload].setdefault("ncu", {})[kernel] = same_name.pop(0)
    if missing := [name for name in wanted if set(wanted[name]) - set(rows[name].get("ncu", ()))]:
        raise RuntimeError(f"ncu has no figures for {', '.join(missing)}: {text[-1000:]}")


def parse(text):
    """The launches of each kernel in their order. A metric that the card lacks is left out."""
    launches, by_kernel = {}, collections.defaultdict(list)
    for row in csv.DictReader(line for line in text.splitlines() if line.startswith('"')):
        if (value := (row["Metric Value"] or "").replace(",", ""))[:1].isdigit():
            launches.setdefault((row["ID"], row["Kernel Name"].split("(")[0]), {})[row["Metric Name"]] = float(value)
    for (_, kernel), metrics in launches.items():
        by_kernel[kernel].append(metrics)
    return by_kernel


def agreeable(metrics):
    """The limits that agree with these metrics."""
    share = {unit: metrics.get(name, 0) for unit, name in SHARES.items()}
    arithmetic = max(share[unit] for unit in ("issue", *PIPES))
    kind = "fp64" if share["fp64"] >= CLOSE * arithmetic else max(COUNTS, key=lambda k: metrics.get(COUNTS[k], 0))
    units = {"memory": max(share["dram"], share["l2"]), kind: arithmetic, "mixed": max(share["l1"], share["xu"])}
    top = max(units.values())
    close = {limit for limit, figure in units.items() if figure >= CLOSE * top}
    return close | {"mixed"} if len(close) > 1 or top < BUSY else close


def compare(findings, figures):
    """Prints ncu's view of each kernel, and gives whether explain agrees. It cannot without ncu's figures."""
    for kernel in findings.kernels:
        metrics = figures.get(kernel.name, {})
        if lacking := [unit for unit, name in (SHARES | COUNTS).items() if name not in metrics]:
            print(f"    ncu, {kernel.name}: NO FIGURES for {', '.join(lacking)}")
            yield False
        if metrics:
            allowed = agreeable(metrics)
            agrees = rules.judge_kernel(kernel, findings).limit in allowed
            shares = " ".join(f"{unit} {metrics.get(name, 0):.0f}" for unit, name in SHARES.items())
            verdict = "agrees" if agrees else "DISAGREES"
            print(f"    ncu, {kernel.name}: {' or '.join(sorted(allowed))}; {shares}; {verdict}")
            yield agrees


def profile(name, kernels, device, switch):
    """Launches go one at a time, and the profiler is on for each kernel's middle one: tf's first only sieves."""
    workload = loading.choose([name])[0].make(quick=device.kind == "cpu")
    workload.setup(device)
    counts = collections.Counter(launch.kernel for launch in Tracer(device).follow(workload.step).launches)
    before = {kernel: counts[kernel] // 2 for kernel in kernels}

    def single_out(call):
        kernel = call.kernel.name
        switch(kernel if before.get(kernel) == 0 else None)
        before[kernel] = before.get(kernel, 0) - 1
        return True

    Tracer(device, single_out=single_out).follow(workload.step)


def main(identifier, wanted, path):
    """Runs under ncu."""
    device, is_on = scops.device(identifier, "cuda"), False
    driver = device._open().backend._call

    def switch(kernel):
        nonlocal is_on
        if is_on:
            driver("cuProfilerStop")
        if is_on := kernel is not None:
            print(name, kernel, file=order, flush=True)
            driver("cuProfilerStart")

    with Path(path).open("w") as order:
        for name, kernels in json.loads(wanted).items():
            try:
                profile(name, kernels, device, switch)
            except Exception:  # the others are still worth having
                traceback.print_exc()
            switch(None)


if __name__ == "__main__":
    main(*sys.argv[1:])
