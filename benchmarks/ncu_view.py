"""Nsight Compute's view of the kernels that `scops explain` examined, for known_limits.py.

The rule for agreement. ncu gives the share of its peak that each unit reaches: memory (the busier of DRAM and L2), the
nearest cache, special functions, and arithmetic (the busiest of the issue slots and the pipes). Arithmetic is FP64 if
that pipe is within 15% of this figure, and otherwise of the type with the most instructions. explain agrees if it names
the busiest unit, or one within 15% of it. "mixed" agrees if that is the cache or special functions, if two units are
within 15% of each other, or if none reaches 60%.
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import scops
from scops.bench import loading
from scops.bench.explain import rules
from scops.bench.tracer import Tracer
from scops.compiler.passing import kernel_symbol

CLOSE, BUSY, LONGEST_SECONDS = 0.85, 60, 60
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


def add_figures(rows, device):
    """Gives each row its "ncu": for each kernel, the metrics of one launch."""
    ncu = shutil.which("ncu") or shutil.which("/usr/local/cuda/bin/ncu")
    if not ncu:
        print("ncu is not installed, so there is nothing to compare with", file=sys.stderr)
        return
    wanted = {row["workload"]: [k["name"] for k in row["findings"]["kernels"]] for row in rows if "findings" in row}
    symbols = "|".join({kernel_symbol(name) for names in wanted.values() for name in names})
    with tempfile.TemporaryDirectory() as folder:
        log, order = Path(folder, "ncu.csv"), Path(folder, "order")
        command = [ncu, "--csv", "--log-file", log, "--print-units", "base", "--profile-from-start", "off"]
        command += ["--clock-control", "none", "--cache-control", "none", "--kernel-name", f"regex:^({symbols})$"]
        command += ["--metrics", ",".join([*SHARES.values(), *COUNTS.values()])]
        command += [sys.executable, __file__, device.id, json.dumps(wanted), order]
        subprocess.run(command, timeout=LONGEST_SECONDS, check=False)
        text = log.read_text(errors="replace")
        launches, profiled = parse(text), order.read_text().splitlines() if order.exists() else []
    if not launches or len(launches) != len(profiled):
        print(text[-3000:], file=sys.stderr)
    for line, metrics in zip(profiled, launches, strict=False):
        workload, kernel = line.split()
        next(row for row in rows if row["workload"] == workload).setdefault("ncu", {})[kernel] = metrics
    if not launches or len(launches) != len(profiled):
        raise RuntimeError(f"ncu reported {len(launches)} of {len(profiled)} launches: {text[-500:]}")


def parse(text):
    launches = {}
    for row in csv.DictReader(line for line in text.splitlines() if line.startswith('"')):
        value = row["Metric Value"].replace(",", "")
        launches.setdefault(row["ID"], {})[row["Metric Name"]] = float(value) if value[:1].isdigit() else 0.0
    return list(launches.values())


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
    """Prints ncu's view of each kernel that it saw, and gives whether explain agrees."""
    for kernel in findings.kernels:
        if metrics := figures.get(kernel.name):
            allowed = agreeable(metrics)
            agrees = rules.judge_kernel(kernel, findings).limit in allowed
            shares = " ".join(f"{unit} {metrics.get(name, 0):.0f}" for unit, name in SHARES.items())
            verdict = "agrees" if agrees else "DISAGREES"
            print(f"    ncu, {kernel.name}: {' or '.join(sorted(allowed))}; {shares}; {verdict}")
            yield agrees


def profile(name, kernels, device, order):
    """Runs under ncu. Launches go one at a time, and the profiler is on for the first of each kernel in a step."""
    workload = loading.choose([name])[0].make()
    workload.setup(device)
    workload.step()
    driver, left, is_on = device._open().backend._call, set(kernels), False

    def switch(call):
        nonlocal is_on
        if is_on:
            driver("cuProfilerStop")
        if is_on := call is not None and call.kernel.name in left:
            left.remove(call.kernel.name)
            print(name, call.kernel.name, file=order, flush=True)
            driver("cuProfilerStart")
        return True

    Tracer(device, single_out=switch).follow(workload.step)
    switch(None)


if __name__ == "__main__":
    identifier, wanted, path = sys.argv[1:]
    with Path(path).open("w") as order:
        for name, kernels in json.loads(wanted).items():
            if kernels:
                profile(name, kernels, scops.device(identifier, "cuda"), order)
