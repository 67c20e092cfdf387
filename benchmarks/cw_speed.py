"""Times `scops cw` by resampling through each API, and its FFTs beside cuFFT's. Exits with status 1 on a miss.

    python benchmarks/cw_speed.py [CASE...] [--plans] [--demodulation] [--device N]

A case is HOURS:SEGMENTS:FREQUENCIES:SPINDOWNS, for two detectors. A search is timed on the host's clock, from its first
launch to its candidates; making the data, the geometry and compiling come before that. Its FFTs are the same launches
alone, on the device's clock. They include the spin-down and the powers, and read no padding, while cuFFT goes from one
whole complex array to another, as do scops's "plain" FFTs. The search's own move fewer bytes, so both kinds must be
within 20% of cuFFT. Nothing is shown for an answer that fails its check.
"""

import argparse
import itertools
import statistics
import sys
import time

import numpy as np

from scops.bench.suite.science.cw import CwSize, SyntheticSearch
from scops.fft.large.plan import shortlist
from scops.fft.large.transforms import Transforms
from scops.runtime.discovery import devices_of_card
from scops.science.cw.resampling import LOAD_SERIES, STORE_POWERS

CASES, CPU_CASES = ["120:1:1000000:2048", "60:8:480000:512"], ["12:2:14000:8"]
DEMODULATION, CPU_DEMODULATION = CwSize(120, 1, 1 << 17, 64), CwSize(12, 1, 2000, 4)
LEAST_SHARE, MOST_OVER_CUFFT = 0.6, 1.2
ROUNDS, REPEATS = 5, 20


def device_seconds(device, submit, repeats=1):
    def once():
        submit()  # so that the device is busy at the first marker
        start = device.mark()
        for _ in range(repeats):
            submit()
        return device.mark().seconds_since(start) / repeats

    return statistics.median(once() for _ in range(ROUNDS))


def search_seconds(search):
    times = []
    for _ in range(ROUNDS + 1):
        began = time.perf_counter()
        leaders = search.scan.leaders()
        list(itertools.islice(leaders.distinct(30, leaders.grid.place_in_data), 10))
        times.append(time.perf_counter() - began)
    if not search.agrees(leaders):
        raise ValueError("the search's answer is WRONG")
    return statistics.median(times[1:])


def fft_seconds(device, scan):
    batch, _, width = scan.method.terms.shape

    def submit():
        for _ in scan.grid.f0.parts(width):
            for spindowns in scan.grid.f1.parts(batch):
                scan.method.compute(spindowns)

    return device_seconds(device, submit)


def noise(length, batch):
    row = np.random.default_rng(0).standard_normal(2 * length, np.float32).view(np.complex64)
    return np.tile(row, (batch, 1))


def require_spectrum(found, points):
    expected = np.fft.fft(points.astype(complex))
    if not np.linalg.norm(found - expected) < 1e-5 * np.linalg.norm(expected):
        raise ValueError("an FFT is WRONG")


def plain_seconds(device, plan, batch):
    points = noise(plan.length, batch)
    given, found = device.array(points), device.zeros(points.shape, np.complex64)
    transforms = Transforms(device, plan, batch)
    seconds = device_seconds(device, lambda: transforms.run([given], [found]), REPEATS)
    require_spectrum(found.get()[-1], points[-1])
    return seconds / batch


def cufft_seconds(cuda, length, batch):
    import cupy
    from cupy.cuda import cufft

    cupy.cuda.Device(cuda.empty(1).__dlpack_device__()[1]).use()
    points, plan, times = noise(length, batch), cufft.Plan1d(length, cufft.CUFFT_C2C, batch), []
    given, found = cupy.asarray(points), cupy.zeros(points.shape, np.complex64)
    for _ in range(ROUNDS):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        plan.fft(given, found, cufft.CUFFT_FORWARD)
        start.record()
        for _ in range(REPEATS):
            plan.fft(given, found, cufft.CUFFT_FORWARD)
        end.record()
        end.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, end) / 1e3)
    require_spectrum(found[-1].get(), points[-1])
    return statistics.median(times) / REPEATS / batch


def rates(search, seconds):
    setting = search.setting
    rate = setting.grid.templates / seconds
    return f"{1e3 * seconds:.2f} ms, {rate:.3g} templates/s, {rate * len(setting.times):.3g} templates x SFTs/s"


def resampling(device, size, cuda, all_plans):
    """Whether it meets the targets. Without a card, there are none."""
    search = SyntheticSearch(device, size)
    method, whole = search.scan.method, search_seconds(search)
    plan, batch, ffts = method.transforms.plan, method.transforms.batch, fft_seconds(device, search.scan)
    count = method.slicing.points // plan.length
    print(f"{device.api}, {size}: {rates(search, whole)}")
    print(f"  {ffts / whole:.0%} in FFTs: {1e6 * ffts / count:.3f} us each, {batch} at a time of {plan}")
    plain, is_met = plain_seconds(device, plan, batch), device.kind == "cpu" or ffts / whole >= LEAST_SHARE
    print(f"  plain FFTs: {1e6 * plain:.3f} us each")
    if cuda:
        theirs = cufft_seconds(cuda, plan.length, batch)
        fused, bare = ffts / count / theirs, plain / theirs
        print(f"  cuFFT: {1e6 * theirs:.3f} us each. The search's take {fused:.2f} times that, plain ones {bare:.2f}")
        is_met &= max(fused, bare) <= MOST_OVER_CUFFT
    for other in shortlist(plan.length, device.limits, batch)[1:] if all_plans else ():
        try:
            method.transforms = Transforms(device, other, batch, LOAD_SERIES, STORE_POWERS)
            plain = plain_seconds(device, other, batch)
            print(f"  with {other}: {rates(search, search_seconds(search))}; plain FFTs {1e6 * plain:.3f} us each")
        except Exception as error:  # no search takes this plan, so it misses no target
            print(f"  with {other}: FAILED: {type(error).__name__}: {error}")
    return is_met


def demodulation(device, size, *_):
    search = SyntheticSearch(device, size, "demodulation")
    print(f"{device.api}, demodulation, {size}: {rates(search, search_seconds(search))}")
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--plans", action="store_true", help="also time the search with the FFT's other plans")
    parser.add_argument("--demodulation", action="store_true", help="also time that method")
    parser.add_argument("--device")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # a run that is cut short keeps what it has measured
    ways, misses = devices_of_card(options.device, None, print), []
    cuda, is_cpu = next((way for way in ways if way.api == "cuda"), None), ways[0].kind == "cpu"
    print(ways[0].name if cuda else f"{ways[0].name}, which has no CUDA, so nothing is compared with cuFFT")
    cases = options.cases or (CPU_CASES if is_cpu else CASES)
    jobs = [(resampling, CwSize(*map(int, case.split(":")))) for case in cases]
    jobs += [(demodulation, CPU_DEMODULATION if is_cpu else DEMODULATION)] * options.demodulation
    for job, size in jobs:
        for device in ways:
            try:
                is_met = job(device, size, cuda, options.plans)
            except Exception as error:  # the other cases still count
                print(f"{device.api}, {size}: FAILED: {type(error).__name__}: {error}")
                is_met = False
            misses += [f"MISS: {device.api}, {size}"] * (not is_met)
    print("\n".join(misses) or "No target was missed.")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
