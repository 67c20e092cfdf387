"""Result files with made-up figures, from scops and from the Phoronix Test Suite."""

import base64
from dataclasses import replace
from xml.sax.saxutils import escape

import numpy as np

from scops.bench import png
from scops.bench.results.model import ApiVerdict, BenchResult, CardFacts, PowerSample, Run
from scops.runtime.tracing.trace import KernelUsage, Split

PICTURE = base64.b64encode(png.encode(np.full((6, 8, 3), 200, np.uint8))).decode()


def row(workload, api="cuda", value=100.0, **fields):
    usual = {"unit": "GB/s", "group": "card", "host_bound": False, "ci95": (value * 0.999, value * 1.001)}
    return BenchResult(workload, api, valid=True, value=value, **usual | fields)


def invalid(workload, api, error="its answer is wrong", **fields):
    return BenchResult(workload, api, "GB/s", valid=False, error=error, **fields)


def run_of(*rows, card="Example 100", **fields):
    device = CardFacts(card, "gpu", dict.fromkeys((each.api for each in rows), "driver 1"))
    return replace(Run("1.0", "2030-01-02T03:04:05Z", "", False, 60.0, "a host", device, list(rows), []), **fields)


def full_run(text=""):
    """Every part of the page has something to show. `text` is added to every name and sentence but three."""
    cuda, opencl, julia = "cuda", f"opencl{text and ':' + text}", f"julia{text}"

    def application(api, value, watts, split):
        kernels = [KernelUsage(f"march{text}", 40, 16, 0, 0.75)]
        facts = {"tests": f"Rays{text}", "arguments": f"1920x1080{text}", "unit": f"Msamples/s{text}"}
        sensors = {"watts": watts, "joules": watts / value, "core_mhz": 1500, "throttling": [f"power cap{text}"]}
        work = {"seconds": 1 / value, "flops": 4e9, "nbytes": 1e8, "split": split, "kernels": kernels}
        return row(julia, api, value, group="applications", **facts, **sensors, **work)

    rows = [
        row("triad", cuda, 1000, seconds=1e-3, nbytes=1e9, flops=2e8),
        row("triad", opencl, 999, seconds=1.001e-3, nbytes=1e9, flops=2e8),
        row("fp32", cuda, 20000, unit="GFLOP/s", seconds=1e-3, flops=2e10, nbytes=1e3),
        invalid("fp32", opencl, f"its answer is wrong{text}", group="card"),
        row("roofline-4", cuda, 3900, group="roofline", unit="GFLOP/s", seconds=1e-3, flops=3.9e9, nbytes=0.975e9),
        application(cuda, 1250, 300, Split(7e-4, 1e-4, 0)),
        application(opencl, 1000, 270, Split(7e-4, 3e-4, 0)),
    ]
    verdicts = [
        ApiVerdict("triad", "tie", None, "They agree.", cuda, opencl, 1.001, (0.999, 1.003)),
        ApiVerdict("fp32", "only_api", None, "One was wrong."),
        ApiVerdict(julia, "winner", cuda, f"Its gaps are longer{text}", cuda, opencl, 1.25, (1.24, 1.26), 0.9, 1.125),
    ]
    power = [PowerSample(tick / 10, 100.0 + tick, julia, (None, cuda, opencl)[tick // 70]) for tick in range(201)]
    device = CardFacts(
        f"Example 100{text}", "gpu", {opencl: f"1{text}"}, {f"hip{text}": f"no{text}"}, 8, 2**33, 350, 20
    )
    names = {"label": f"stock{text}", "host": f"host{text}", "scops": f"1{text}", "created": f"today{text}"}
    parts = {"power": power, "pictures": {julia: PICTURE}, "skipped": {f"fp64{text}": f"no doubles{text}"}}
    return run_of(*rows, verdicts=verdicts, notes=[f"A note{text}"], device=device, **names, **parts)


def shoc(benchmark, name, scale):
    return {
        "Identifier": "pts/shoc-1.2.0",
        "Title": "SHOC Scalable HeterOgeneous Computing",
        "AppVersion": "2020-04-17",
        "Arguments": f"-opencl -benchmark {benchmark}",
        "Description": f"Target: OpenCL - Benchmark: {name}",
        "Scale": scale,
        "Proportion": "HIB",
        "DisplayFormat": "BAR_GRAPH",
    }


FFT, PEAK = shoc("FFT", "FFT SP", "GFLOPS"), shoc("MaxFlops", "Max SP Flops", "GFLOPS")
READBACK = shoc("BusSpeedReadback", "Bus Speed Readback", "GB/s")
JULIA = FFT | {"Identifier": "pts/juliagpu-1.3.1", "Title": "JuliaGPU", "AppVersion": "1.2pts1", "Arguments": "0 1"}
JULIA |= {"Description": "OpenCL Device: GPU", "Scale": "Samples/sec"}


def composite(systems, *results, graphics="NVIDIA GeForce GTX 970 4096MB (135/324MHz)"):
    """Each result is its fields, and then a value for each system. A value of "1:3" is two runs."""

    def elements(**fields):
        return "".join(f"<{name}>{escape(str(text))}</{name}>\n" for name, text in fields.items())

    def entry(system, value):
        mean = np.mean([*map(float, value.split(":"))]) if ":" in str(value) else value
        return f"<Entry>{elements(Identifier=system, Value=mean, RawString=value)}</Entry>"

    hardware = f"Processor: Example @ 4.00GHz (8 Cores), Graphics: {graphics}, Audio: Example"
    parts = [f"<System>{elements(Identifier=system, Hardware=hardware)}</System>" for system in systems]
    for fields, *values in results:
        parts.append(f"<Result>{elements(**fields)}<Data>{''.join(map(entry, systems, values))}</Data></Result>")
    return f'<?xml version="1.0"?>\n<!--Phoronix Test Suite-->\n<PhoronixTestSuite>{"".join(parts)}</PhoronixTestSuite>'
