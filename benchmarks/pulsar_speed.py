"""Times a trial of the pulsar search, and the bare FFT, beside CuPy and cuFFT. Exits with status 1 on a miss.

    python benchmarks/pulsar_speed.py [--bits 20 22 24] [--quick] [--device N]

A trial sums the pairs, transforms them and finds the peaks, at N = 2^24 (2^20 with --quick). Every plan on the
shortlist runs through every API, and the best counts, as after autotuning. CuPy runs the trial with kernels written for
it, once with a complex FFT and once with a real one of half the work, and the faster counts. Times are on the device's
clock, and are shown only for answers that agree with NumPy's. The target is to match CuPy's trial.
"""

import argparse
import contextlib
import functools
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from scops.base.progress import Reporter
from scops.base.worker import usable_cores
from scops.bench.suite.science import pulsar
from scops.fft.large.plan import shortlist
from scops.fft.large.transforms import Transforms
from scops.runtime import discovery
from scops.science.pulsar import programs
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.trials import Trials, plans

ROUNDS, ROUND_SECONDS, RECORDED, FFT_TOLERANCE = 5, 0.01, 20, 1e-6
BLOCKS, THREADS = 1024, 256
CUDA = r"""
// Pairs come sorted by lag. A real FFT takes the conjugate half of a Hermitian series, whose two ends are real.
extern "C" __global__ void scatter(const double2 *lags_and_middles, const float *weights, const int *bins, int count,
                                   double f0, double f1, int is_real, int half, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const double2 pair = lags_and_middles[i];
  const double turns = pair.x * (f0 + f1 * pair.y);
  const int bin = bins[i];
  const bool is_end = bin == 0 || bin == half;
  float sine, cosine;
  sincospif(2 * (float)(turns - rint(turns)), &sine, &cosine);
  atomicAdd(y + 2 * bin, weights[i] * cosine * (is_real && !is_end ? 0.5f : 1));
  atomicAdd(y + 2 * bin + 1, weights[i] * sine * (!is_real ? -1 : is_end ? 0 : 0.5f));
}

// Each block's highest value, above its index among the floats.
extern "C" __global__ void top(const float4 *spectrum, int count, int is_real, unsigned long long *peaks) {
  float best = 0;
  unsigned place = 0;
#pragma unroll 4
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const float4 v = spectrum[i];
    if (v.x > best) best = v.x, place = 4 * i;
    if (is_real && v.y > best) best = v.y, place = 4 * i + 1;
    if (v.z > best) best = v.z, place = 4 * i + 2;
    if (is_real && v.w > best) best = v.w, place = 4 * i + 3;
  }
  unsigned long long key = (unsigned long long)__float_as_uint(best) << 32 | place;
  for (int reach = 16; reach; reach /= 2) key = max(key, __shfl_xor_sync(0xffffffff, key, reach));
  if (threadIdx.x % 32 == 0) atomicMax(peaks + blockIdx.x, key);
}
"""


def median_seconds(seconds_of) -> float:
    """Of one run, given the device's time for a number of runs. The first rounds warm the card up."""
    count = 1 + int(ROUND_SECONDS / min(seconds_of(1), seconds_of(1)))
    return statistics.median([seconds_of(count) / count for _ in range(2 + ROUNDS)][2:])


def time_scops(device, run) -> float:
    def seconds_of(count):
        began = device.mark()
        for _ in range(count):
            run()
        return device.mark().seconds_since(began)

    return median_seconds(seconds_of)


def time_cupy(cupy, run) -> float:
    def seconds_of(count):
        began, ended = cupy.cuda.Event(), cupy.cuda.Event()
        began.record()
        for _ in range(count):
            run()
        ended.record()
        ended.synchronize()
        return cupy.cuda.get_elapsed_time(began, ended) / 1e3

    return median_seconds(seconds_of)


def scops_trial(device, plan, pairs, grid, expected) -> float | None:
    trials = Trials(device, plan, pairs, grid)
    seconds = time_scops(device, lambda: trials.sweep.start(0, grid.steps))
    return seconds / grid.steps if pulsar.agrees(trials, expected) else None


def cupy_on(cuda):
    """CuPy and its cuFFT, on the same card."""
    import cupy
    from cupy.cuda import cufft

    cupy.cuda.Device(cuda.empty(1).__dlpack_device__()[1]).use()
    return cupy, cufft


def cupy_trial(cuda, kind, pairs, grid, expected) -> float | None:
    (cupy, cufft), is_real = cupy_on(cuda), kind == "real"
    n, order, module = grid.length, np.argsort(pairs.lags), cupy.RawModule(code=CUDA)
    scatter, top = module.get_function("scatter"), module.get_function("top")
    bins = np.floor(pairs.lags * n / (2 * grid.window) + 0.5).astype(np.int32)
    columns = np.stack([pairs.lags, pairs.middles], axis=1), pairs.weights.astype(np.float32), bins
    inputs = (*(cupy.asarray(column[order]) for column in columns), np.int32(order.size), np.float64(pulsar.MIDDLE))
    y, peaks = cupy.empty(n // 2 + 1 if is_real else n, np.complex64), cupy.empty((grid.steps, BLOCKS), np.uint64)
    spectrum, rows = cupy.empty(n, np.float32) if is_real else y, list(peaks)
    plan = cufft.Plan1d(n, cufft.CUFFT_C2R if is_real else cufft.CUFFT_C2C, 1)
    flag, stream = np.int32(is_real), cupy.cuda.get_current_stream()

    def run():
        peaks.fill(0)
        for step, row in enumerate(rows):
            y.data.memset_async(0, y.nbytes, stream)
            f1 = np.float64(grid.f1 + step * grid.f1_step)
            scatter((-(-order.size // THREADS),), (THREADS,), (*inputs, f1, flag, np.int32(n // 2), y))
            plan.fft(y, spectrum, cufft.CUFFT_INVERSE if is_real else cufft.CUFFT_FORWARD)
            top((BLOCKS,), (THREADS,), (spectrum, np.int32(spectrum.nbytes // 16), flag, row))

    seconds, step = time_cupy(cupy, run), grid.steps // 2
    halves = peaks.get()[step].view(np.uint32)
    places, values = (halves[::2] // (1 if is_real else 2) + n // 2) % n, halves[1::2].copy().view(np.float32)
    errors = np.abs(values - expected(step)[places]).max(), abs(values.max() - expected(step).max())
    return seconds / grid.steps if max(errors) < pulsar.TOLERANCE else None


@functools.lru_cache(maxsize=1)
def fft_case(bits):
    points = np.random.default_rng(bits).standard_normal(2 << bits, np.float32).view(np.complex64)
    return points, np.fft.fft(points.astype(complex)).astype(np.complex64)


def is_spectrum(found, bits) -> bool:
    expected = fft_case(bits)[1]
    return bool(np.linalg.norm(found - expected) < FFT_TOLERANCE * np.linalg.norm(expected))


def scops_fft(device, plan, bits) -> float | None:
    fft, given = Transforms(device, plan), device.array(fft_case(bits)[0])
    found, count = device.zeros(given.shape, np.complex64), 1 if device.kind == "cpu" else RECORDED
    with device.record() as batch:
        for _ in range(count):
            fft.run([given], [found])
    seconds = time_scops(device, batch.run) / count
    return seconds if is_spectrum(found.get(), bits) else None


def cupy_fft(cuda, kind, bits) -> float | None:
    (cupy, cufft), as_graph = cupy_on(cuda), kind == "graph"
    with cupy.cuda.Stream(non_blocking=True) as stream:
        given, plan = cupy.asarray(fft_case(bits)[0]), cufft.Plan1d(1 << bits, cufft.CUFFT_C2C, 1)
        found = cupy.zeros_like(given)

        def run():
            for _ in range(RECORDED):
                plan.fft(given, found, cufft.CUFFT_FORWARD)

        run()
        if as_graph:
            found.fill(0)
            stream.begin_capture()
            try:
                run()
            finally:
                graph = stream.end_capture()
        seconds = time_cupy(cupy, (lambda: graph.launch(stream)) if as_graph else run) / RECORDED
        return seconds if is_spectrum(cupy.asnumpy(found, stream), bits) else None


def compile_ahead(device_id, api, plan, is_trial) -> None:
    """Into the cache, in another process. Whatever fails is reported when it fails again."""
    with contextlib.suppress(Exception):
        ends = (programs.GATHER, programs.peak(2)) if is_trial else ()
        Transforms(discovery.exact_device(device_id, api), plan, 1, *ends)


def compare(title, ours, theirs) -> dict[str, float]:
    """Runs the cases, each a (name, variant, function). Gives each API's lead over CuPy, and 0 after any failure."""
    print(title)
    best, failed = {}, set()
    for name, variant, measure in (*theirs, *ours):
        try:
            seconds = measure()
            outcome = "WRONG" if seconds is None else f"{seconds * 1e6:10,.1f} µs"
        except Exception as error:
            seconds, outcome = None, f"FAILED: {type(error).__name__}: {str(error)[:300]}"
        print(f"  {name:14}{variant!s:32}{outcome}")
        if seconds is None:
            failed.add(name)
        else:
            best[name] = min(seconds, best.get(name, seconds))
    peer = best.pop("cupy", None)
    leads = {name: peer / seconds for name, seconds in best.items()} if peer else {}
    for name, lead in leads.items():
        print(f"  {name} is {lead:.2f} times as fast as CuPy")
    return leads | dict.fromkeys(failed - {"cupy"}, 0.0) | ({"cupy": 0.0} if theirs and not peer else {})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bits", type=int, nargs="*", default=[20, 22, 24], help="of the bare FFTs' lengths")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--device")
    options, case = parser.parse_args(), functools.partial
    sys.stdout.reconfigure(line_buffering=True)  # a run that is cut short keeps what it has measured
    devices = discovery.devices_of_card(options.device, None, print)
    cuda = next((device for device in devices if device.api == "cuda"), None)
    photons, grid = pulsar.made_up_search(*(pulsar.FOR_A_CPU if options.quick else pulsar.FULL))
    trial_ways = [(device, plan) for device in devices for plan in plans(grid.length, device.limits)]
    fft_ways = {bits: [(d, plan) for d in devices for plan in shortlist(1 << bits, d.limits)] for bits in options.bits}
    with ProcessPoolExecutor(max(1, min(8, usable_cores() // 2)), multiprocessing.get_context("spawn")) as pool:
        for ways in (trial_ways, *fft_ways.values()):
            for device, plan in ways:
                pool.submit(compile_ahead, device.id, device.api, plan, ways is trial_ways)
        pairs, expected = (
            Pairs.of(photons, grid.window, Reporter()),
            functools.cache(case(pulsar.reference, photons, grid)),
        )
        print(f"{devices[0].name}: the pulsar has S = {expected(grid.steps // 2).max():.2f}")
        expected(grid.steps - 1)
    leads = compare(
        f"A trial of {pairs.lags.size:,} pairs and {grid.length:,} frequencies",
        [(device.api, plan, case(scops_trial, device, plan, pairs, grid, expected)) for device, plan in trial_ways],
        [("cupy", kind, case(cupy_trial, cuda, kind, pairs, grid, expected)) for kind in ("complex", "real") if cuda],
    )
    misses = [f"trial:{name}" for name, lead in leads.items() if lead < 1]
    for bits, ways in fft_ways.items():
        leads = compare(
            f"An FFT of 2^{bits} complex floats",
            [(device.api, plan, case(scops_fft, device, plan, bits)) for device, plan in ways],
            [("cupy", kind, case(cupy_fft, cuda, kind, bits)) for kind in ("launches", "graph") if cuda],
        )
        misses += [f"2^{bits}:{name}" for name, lead in leads.items() if not lead]
    if misses:
        print("MISS:", *misses)
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
