"""Runs `scops bench` and keeps its raw measurements: where the run's own time goes, every turn, and the sensors.

python benchmarks/bench_method.py RAW.json [the arguments of scops bench]
"""

import collections
import json
import sys
import time
from dataclasses import asdict
from pathlib import Path

from scops.bench.harness.meter import PowerMeter
from scops.bench.harness.pool import WorkerPool
from scops.cli.main import run


def main(raw: Path, arguments: list[str]) -> int:
    began, stages, meters = time.perf_counter(), [], []
    pool_run, meter_init, collect, ends = WorkerPool.run, PowerMeter.__init__, WorkerPool._collect, {}

    def watched_run(pool, calls, *rest):
        start = time.perf_counter()
        pool_run(pool, calls, *rest)
        stages.append({"start": start, "seconds": time.perf_counter() - start, "calls": [entry(c) for c in calls]})

    def watched_end(pool, call, *rest):
        collect(pool, call, *rest)
        ends[call] = time.perf_counter()

    def entry(call):
        is_timing = call.doing == "a step" and not call.is_optional
        return {
            "workload": call.case.handle.name,
            "api": call.case.api,
            "method": call.method.__name__ if call.method else "release",
            "ended": ends.pop(call, None),
            "result": call.result if is_timing else None,
        }

    def watched_init(meter, *rest):
        meter_init(meter, *rest)
        meters.append(meter)

    WorkerPool.run, WorkerPool._collect, PowerMeter.__init__ = watched_run, watched_end, watched_init
    status = run(["bench", *arguments])
    ticks = [tick for meter in meters for tick in meter._ticks]
    readings = [(when, asdict(reading)) for meter in meters for when, reading in meter._readings]
    raw.write_text(json.dumps({"began": began, "stages": stages, "ticks": ticks, "readings": readings}))
    by_method, by_workload = collections.Counter(), collections.Counter()
    for stage in filter(lambda stage: stage["calls"], stages):
        first = stage["calls"][0]
        by_method[first["method"]] += stage["seconds"]
        by_workload[first["workload"] if len(stage["calls"]) == 1 else "side by side"] += stage["seconds"]
    print(f"{time.perf_counter() - began:.1f} s in all", file=sys.stderr)
    for totals in by_method, by_workload:
        print(", ".join(f"{name} {seconds:.1f}" for name, seconds in totals.most_common()), file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
