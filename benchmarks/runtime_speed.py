"""What the runtime costs, beside CuPy, PyOpenCL and the same kernels written directly in CUDA.

    python benchmarks/runtime_speed.py [--device N] [--small] [--out FILE.json]

Rivals take turns, a figure is a median, and every answer is checked. The exit status is 1 if an answer is wrong or a
part fails, and otherwise 3 if a target is missed. The targets are for a card. `--small` suits a CPU.
"""

import argparse
import json
import statistics
import sys
import time
import traceback
from dataclasses import replace
from pathlib import Path

import numpy as np

import scops

HERE = Path(__file__).parent
ROUNDS = 15
# An atomic addition counts the launches without waiting for memory, so the kernel takes no longer than an empty one.
BUMP = "kernel void bump(global uint *x, uint by, float unused) { atomic_add(x + get_global_id(0), by); }"
SPIN = "kernel void spin(volatile global uint *x, uint n) { for (*x = 0; *x < n;) ++*x; }"
CUDA_BUMP = 'extern "C" __global__ void bump(unsigned *x, unsigned by, float) { atomicAdd(x + threadIdx.x, by); }'


def row(name, device, seconds, right, most=None, rival=None, rivals_seconds=None):
    """`most` is the target: in seconds, or with a rival as a multiple of its time."""
    limit = most and most * (rivals_seconds or 1)
    met = None if not limit or device.kind == "cpu" else bool(seconds <= limit)
    verdict = "WRONG ANSWER" if not right else {None: "", True: "met", False: "MISSED"}[met]
    beside = f"{rival} {rivals_seconds * 1e6:.2f} us, ratio {seconds / rivals_seconds:.3f}" if rival else ""
    print(f"{name:22}{device.api:13}{seconds * 1e6:11.2f} us   {beside:44}{verdict}", flush=True)
    figures = {"seconds": seconds, "rival": rival, "rivals_seconds": rivals_seconds}
    return {"name": name, "api": device.api, **figures, "right": bool(right), "met": met}


def in_turns(*runs, rounds=ROUNDS):
    """The median time of each, after one run to warm up."""
    times = [[] for _ in runs]
    for _ in range(rounds + 1):
        for run, taken in zip(runs, times, strict=True):
            start = time.perf_counter()
            run()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]


def cupy_on(device):
    if device.api != "cuda":
        return None
    try:
        import cupy
    except ImportError:
        print("CuPy is not installed, so nothing is compared with it")
        return None
    cupy.cuda.Device(device.empty(1).__dlpack_device__()[1]).use()
    return cupy


def launches(device, cupy, pairs=2000):
    """From the first call until the last has ended. The arguments change at each call."""
    bump, x = device.compile(BUMP)["bump"], device.zeros(32, np.uint32)

    def ours():
        for _ in range(pairs):
            bump(x, 1, 0.5, global_size=32, local_size=32)
            bump(x, 2, 1.5, global_size=32, local_size=32)
        answers[0] = x.get()

    def with_cupy():
        for _ in range(pairs):
            theirs((1,), (32,), (y, one, half))
            theirs((1,), (32,), (y, two, more))
        answers[1] = y.get()

    def with_pyopencl():
        for _ in range(pairs):
            theirs(queue, (32,), (32,), y, 1, 0.5)
            theirs(queue, (32,), (32,), y, 2, 1.5)
        cl.enqueue_copy(queue, answers[1], y)

    answers, rivals = [None], {}
    if cupy:
        theirs, y, rivals = cupy.RawKernel(CUDA_BUMP, "bump"), cupy.zeros(32, np.uint32), {"CuPy": with_cupy}
        one, two, half, more = np.uint32(1), np.uint32(2), np.float32(0.5), np.float32(1.5)
    elif device.api.startswith("opencl"):
        import pyopencl as cl

        context = cl.Context([device._open().backend._queue.device])
        queue = cl.CommandQueue(context)
        theirs, rivals = cl.Program(context, BUMP).build(["-w"]).bump, {"PyOpenCL": with_pyopencl}
        theirs.set_scalar_arg_dtypes([None, np.uint32, np.float32])
        y = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(32, np.uint32))
    answers += [np.empty(32, np.uint32) for _ in rivals]
    seconds, *other = (total / (2 * pairs) for total in in_turns(ours, *rivals.values()))
    right = all((answer == 3 * pairs * (ROUNDS + 1)).all() for answer in answers)
    yield row("launch", device, seconds, right, *([1, *rivals, *other] if rivals else []))

    x.fill(0)
    with device.record() as batch:
        for _ in range(1000):
            bump(x, 1, 0.5, global_size=32, local_size=32)
    (seconds,) = in_turns(lambda: (batch.run(times=100), device.wait()), rounds=5)
    right = (x.get() == 6 * 100_000).all()
    yield row("launch in a batch", device, seconds / 100_000, right, 1e-6 if device.api == "cuda" else None)


def problems(small):
    """Each kernel's name, arguments, sizes, and its first argument afterwards. Small integers keep floats exact."""
    random = np.random.default_rng(1)
    length, order, side, items = (1 << 18, 128, 512, 1 << 12) if small else (1 << 26, 2048, 8192, 1 << 20)
    b, c = random.integers(0, 8, (2, length), np.uint8).astype(np.float32)
    yield "triad", (b, c, 3), (length, 256), b + 3 * c
    left, right = (x[: order**2].reshape(order, order) for x in (b, c))
    yield "matmul", (left, right, order), ((order, order), (16, 16)), left @ right
    yield "reduction", (b, length), (items, 256), b.reshape(-1, items // 256, 256).sum(axis=(0, 2))
    t = np.pad(b.reshape(side, side), 1, "edge")
    mean = (t[1:-1, :-2] + t[1:-1, 2:] + t[:-2, 1:-1] + t[2:, 1:-1]) / 4
    yield "stencil", (b, side), ((side, side), (16, 16)), mean
    words = random.integers(0, 2**32, length // 4, np.uint32)
    counts = np.bincount(words.view(np.uint8), minlength=256).astype(np.uint32)
    yield "histogram", (words, len(words)), (items // 4, 256), counts


def written_in_cuda(device):
    """twins.cu under NVRTC's default options, behind the kernels of twins.cl: only the machine code differs."""
    backend, program = device._open().backend, device.compile(HERE / "twins.cl")
    nvrtc = backend._nvrtc
    options = ["--no-cache"] if nvrtc.version >= (12, 9) else []
    image, *_ = nvrtc.compile((HERE / "twins.cu").read_text(), nvrtc.target(backend.capability), options)
    module = backend._call("cuModuleLoadData", image)
    for name in program:
        entries = program[name]._code.entries
        entries[name] = replace(entries[name], handle=backend._call("cuModuleGetFunction", module, name.encode()))
    return program


def kernels(device, cases):
    programs = [device.compile(HERE / "twins.cl"), *([written_in_cuda(device)] if device.api == "cuda" else [])]
    for name, inputs, (items, group), expected in cases:
        out = device.empty(expected.shape, expected.dtype)
        arguments = [out, *(device.array(x) if isinstance(x, np.ndarray) else x for x in inputs)]
        sizes, right = {"global_size": items, "local_size": group}, True
        for program in programs:
            out.fill(0)
            program[name](*arguments, **sizes)
            right &= np.array_equal(out.get(), expected)
        turns = [[p[name].time(*arguments, **sizes, seconds=0.03).device for p in programs] for _ in range(5)]
        seconds, *direct = map(statistics.median, zip(*turns, strict=True))
        yield row(name, device, seconds, right, *([1.03, "CUDA", *direct] if direct else []))


def transfers(device, cupy, nbytes):
    sent, back, x = device.pinned(nbytes, np.uint8), device.pinned(nbytes, np.uint8), device.empty(nbytes, np.uint8)
    sent[:], back[:] = np.random.default_rng(2).integers(0, 256, nbytes, np.uint8), 0
    ups, downs, results = [lambda: x.set(sent)], [lambda: x.get(out=back)], [back]
    if cupy:
        import cupyx

        their_sent, their_back = cupyx.zeros_pinned(nbytes, np.uint8), cupyx.zeros_pinned(nbytes, np.uint8)
        their_sent[:], y = sent, cupy.empty(nbytes, np.uint8)
        ups.append(lambda: (y.set(their_sent), cupy.cuda.get_current_stream().synchronize()))
        downs.append(lambda: y.get(out=their_back))
        results.append(their_back)
    figures = {"up": in_turns(*ups, rounds=41), "down": in_turns(*downs, rounds=41)}
    right = all(np.array_equal(result, sent) for result in results)
    for way, (seconds, *other) in figures.items():
        yield row(f"pinned {nbytes >> 20} MiB {way}", device, seconds, right, *([1.03, "CuPy", *other] if cupy else []))


def overlap(device, nbytes):
    """An upload beside a kernel that takes as long, in two streams and in one. Full overlap gives a ratio of 0.5."""
    spin, sent = device.compile(SPIN)["spin"], device.pinned(nbytes, np.uint8)
    x, count, streams = device.empty(nbytes, np.uint8), device.zeros(1, np.uint32), (device.stream(), device.stream())
    sent[:] = np.random.default_rng(3).integers(0, 256, nbytes, np.uint8)
    [upload] = in_turns(lambda: x.set(sent))
    rounds = int(10**5 * upload / spin.time(count, 10**5, global_size=1, seconds=0.02).device)

    def both(first, second):
        with first:
            spin(count, rounds, global_size=1)
        with second:
            x.set(sent, wait=False)
        device.wait()

    x.fill(0)
    apart, in_order = in_turns(lambda: both(*streams), lambda: both(streams[0], streams[0]))
    right = np.array_equal(x.get(), sent) and count.get()[0] == rounds
    yield row("copy beside a kernel", device, apart, right, 0.7, "one stream", in_order)


def memory(device):
    """Each array is dropped with work on it still queued, and its successor must not disturb that work."""
    kept, allocations, releases = device.empty(1 << 24, np.int32), [], []
    for value in range(ROUNDS):
        start = time.perf_counter()
        x = device.empty(1 << 24, np.int32)
        allocations.append(time.perf_counter() - start)
        x.fill(value)
        kept.copy_from(x)
        start = time.perf_counter()
        del x
        releases.append(time.perf_counter() - start)
    device.empty(1 << 24, np.int32).fill(-1)
    right = (kept.get() == ROUNDS - 1).all()
    yield row("allocate 64 MiB again", device, statistics.median(allocations), right)
    yield row("release 64 MiB", device, statistics.median(releases), right, 100e-6)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    best, cases, rows = scops.device(given.device), list(problems(given.small)), []
    print(best.name)
    for api in (api for api in best.apis if ":" not in api):
        device = scops.device(best.index, api)
        cupy = cupy_on(device)
        nbytes = 4 << 20 if given.small else 64 << 20
        copies = transfers(device, cupy, nbytes), overlap(device, nbytes)
        for part in (launches(device, cupy), kernels(device, cases), *copies, memory(device)):
            try:
                rows += part
            except Exception as error:  # the other parts are still worth having
                traceback.print_exc()
                rows.append({"name": part.__name__, "api": api, "error": repr(error), "right": False, "met": None})
    if given.out:
        given.out.write_text(json.dumps({"device": best.name, "software": best.software, "rows": rows}, indent=1))
    return 1 if not all(r["right"] for r in rows) else 3 if any(r["met"] is False for r in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
