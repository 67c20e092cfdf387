"""Run by test_cuda_backend.py, in a process whose libcuda.so.1 is the fake."""

import ctypes
import gc
import struct
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import scops
from scops.base.errors import DeviceError, InputError, OutOfMemory
from scops.compiler.source import Source
from scops.runtime.memory import allocator

SOURCE = """
kernel void mix(global uint *x, uint a, uint b) { x[get_global_id(0)] = a * x[get_global_id(0)] + b; }
kernel void describe(global uint *out, local uchar *a, local double *b, double last) {}
kernel __attribute__((reqd_work_group_size(8, 2, 1)))
void fixed(global uint *out, local uchar *a, local double *b, double last) {}
"""


ECHOES = """
typedef struct { char tag; double2 z; } Pair;
kernel void echo_vector(global ulong *out, uint a, uint b, ulong3 v) {}
kernel void echo_struct(global ulong *out, uint a, uint b, Pair pair) {}
kernel void echo_image(global ulong *out, uint a, sampler_t sampler, read_only image2d_t image) {}
"""


def counter(name):
    return ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), f"fake_{name}")


def limits(gpu):
    limits = gpu.limits
    assert (limits.local_memory, limits.registers, limits.subgroup_width) == (227 << 10, 65536, 32)
    assert (limits.fp64_rate, limits.cache, limits.memory, limits.compute_units) == (0.5, 50 << 20, 80 << 30, 90)


def arrays(gpu):
    host = np.arange(15.0).reshape(3, 5)
    x, y = gpu.array(host), gpu.zeros((3, 5))
    assert not y.get().any()
    y.copy_from(x)
    x.fill(0.1)
    assert (y.get() == host).all()
    assert (x.get() == 0.1).all()
    with pytest.raises(OutOfMemory, match="2,048 MiB"):
        gpu.empty(2 << 30, np.uint8)


def launches(gpu):
    program, out = gpu.compile(SOURCE), gpu.empty(10, np.uint32)
    runs = scops.LocalMemory(3), scops.LocalMemory(80)
    program["describe"](out, *runs, 7, global_size=(64, 6, 5), local_size=(16, 2, 1))
    assert out.get().tolist() == [4, 3, 5, 16, 2, 1, 96, 0, 16, 7]
    program["fixed"](out, *runs, 7, global_size=(64, 6))
    assert out.get()[:6].tolist() == [8, 3, 1, 8, 2, 1]
    with pytest.raises(InputError, match="allows 512"):
        program["describe"](out, *runs, 7, global_size=1024, local_size=1024)
    with pytest.raises(InputError, match="65535"), gpu.record():
        program["describe"](out, *runs, 7, global_size=(1, 65536), local_size=(1, 1))


def large_local_memory(gpu):
    describe, out = gpu.compile(SOURCE)["describe"], gpu.empty(10, np.uint32)
    with gpu.record() as batch:
        describe(out, scops.LocalMemory(1024), scops.LocalMemory(226 << 10), 0, global_size=1)
    describe(out, scops.LocalMemory(1024), scops.LocalMemory(60 << 10), 0, global_size=1)
    batch.run()
    assert out.get()[6] == 227 << 10


def graphs_and_timers(gpu):
    mix, x = gpu.compile(SOURCE)["mix"], gpu.zeros(300, np.uint32)
    with gpu.record() as batch:
        mix(x, 1, 1, global_size=300)
        mix(x, 2, 0, global_size=300)
    assert not x.get().any()
    start = gpu.mark()
    batch.run(times=3)
    assert gpu.mark().seconds_since(start) == 0.003
    assert set(x.get()) == {14}


def count_overlaps(gpu):
    """Of two recorded launches and a direct one that may overlap, and a recorded one that may not."""
    eager, plain = (gpu.build(Source(SOURCE), overlapping=overlapping)["mix"] for overlapping in (True, False))
    x = gpu.zeros(1, np.uint32)
    with gpu.record() as batch:
        for mix in (eager, plain, eager):
            mix(x, 2, 1, global_size=1)
    batch.run()
    eager(x, 2, 1, global_size=1)
    assert x.get() == 15
    return counter("overlaps").value


def overlap(gpu):
    assert count_overlaps(gpu) == 2


def no_overlap(gpu):
    assert count_overlaps(gpu) == 0


def threads(gpu):
    def work(value):
        x = gpu.zeros(1, np.uint32)
        gpu.compile(SOURCE)["mix"](x, 1, value, global_size=1)
        return x.get()[0]

    assert list(ThreadPoolExecutor(1).map(work, [3, 4])) == [3, 4]


def repeated_launches(gpu):
    mix, x = gpu.compile(SOURCE)["mix"], gpu.zeros(4, np.uint32)
    for digit in (1, 2, 3):
        mix(x, 10, digit, global_size=4)
    assert set(x.get()) == {123}
    describe, out = gpu.compile(SOURCE)["describe"], gpu.empty(10, np.uint32)
    for nbytes, last in ((32, 1), (32, 2.0), (64, 3)):
        describe(out, scops.LocalMemory(nbytes), scops.LocalMemory(16), last, global_size=1)
        assert out.get()[6:].tolist() == [nbytes + 16, 0, nbytes, last]


def bare_launches(gpu):
    mix, x = gpu.compile(SOURCE)["mix"], gpu.zeros(4, np.uint32)
    pushes = counter("pushes").value
    for digit in (1, 2, 3):
        mix(x, 10, digit, global_size=4)
    assert counter("pushes").value == pushes
    assert set(x.get()) == {123}


def by_value(gpu):
    program, out = gpu.compile(ECHOES), gpu.empty(4, np.uint64)
    program["echo_vector"](out, 0, 0, (5, 6, 7), global_size=1)
    assert out.get()[:3].tolist() == [5, 6, 7]
    pair = np.array((3, 1 - 2j), {"names": ["tag", "z"], "formats": ["i1", "c16"], "offsets": [0, 16]})
    program["echo_struct"](out, 0, 0, pair, global_size=1)
    assert struct.unpack("<b15x2d", out.get().tobytes()) == (3, 1, -2)
    with pytest.raises(InputError, match=r"'pair'.* has 32 bytes, and this dtype 17"):
        program["echo_struct"](out, 0, 0, np.zeros((), "i1, c16"), global_size=1)
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    image = gpu.image(pixels, normalized=True)
    program["echo_image"](out, 0, scops.Sampler(), image, global_size=1)
    address, *layout = struct.unpack("<Q8x4i", out.get().tobytes())
    assert layout == [3, 2, 1, 0x10B5_10D2]  # CL_RGBA, CL_UNORM_INT8
    assert ctypes.string_at(address, 24) == pixels.tobytes() == image.get().tobytes()
    loaded, usual = counter("modules").value, gpu.image(np.ones((2, 3, 4), np.float32))
    linear, halves = scops.Sampler(filter="linear"), gpu.image(np.ones((2, 3), np.float16))
    turns = [(scops.Sampler(), image), (scops.Sampler(), usual), (linear, usual), (linear, halves), (linear, usual)]
    built = []
    for sampler, each in turns:  # each new pair needs a build, though a fast launch is at hand
        program["echo_image"](out, 0, sampler, each, global_size=1)
        built.append(counter("modules").value - loaded)
    assert built == [0, 0, 1, 2, 2]


def textures(gpu):
    echo, out = gpu.compile(ECHOES)["echo_image"], gpu.empty(4, np.uint64)
    images = [gpu.image(np.zeros((2, width, 4), np.uint8), normalized=True) for width in (24, 25)]
    images += [gpu.image(np.zeros((2, 8, 4), type)) for type in (np.uint8, np.float32)]
    assert (counter("textures").value, counter("arrays").value) == (2, 1)
    pixels = gpu.array(np.arange(128, dtype=np.float32).reshape(2, 2, 8, 4))
    images[3].copy_from(pixels[1])
    pixels[0].copy_from(images[3])
    assert images[3].get().ravel().tolist() == pixels[0].get().ravel().tolist() == list(range(64, 128))
    echo(out, 0, scops.Sampler(), images[0], global_size=1)
    address, texture, format = struct.unpack("<2Q12xi", out.get().tobytes())
    assert struct.unpack("<8xQ2i3Q", ctypes.string_at(texture, 48)) == (address, 1, 4, 24, 2, 96)
    assert format == 0x10B5_90D2
    builds = len(echo._code._variants)
    echo(out, 0, scops.Sampler(), images[1], global_size=1)  # the code for a texture must not get this one
    assert len(echo._code._variants) == builds + 1
    del images
    gpu.wait()
    assert counter("textures").value == counter("arrays").value == 0


def slices(gpu):
    mix, x = gpu.compile(SOURCE)["mix"], gpu.array(np.arange(8, dtype=np.uint32))
    mix(x[1:3], 0, 7, global_size=2)
    x[5:] = x[1:4]
    x[3:5] = 9
    assert x[1:].get().tolist() == [7, 7, 9, 9, 7, 7, 3]
    with pytest.raises(InputError, match="multiple of 4 bytes"):
        mix(x.view(np.uint8)[1:5].view(np.uint32), 0, 0, global_size=1)


def streams(gpu):
    """The driver's trace shows which stream was made to wait for which."""
    mix, x, main = gpu.compile(SOURCE)["mix"], gpu.zeros(4, np.uint32), gpu._open().main
    first, second = gpu.stream(), gpu.stream()
    backends = {"main": main, "first": first._state.backend, "second": second._state.backend}
    names = {backend.sharing.stream: name for name, backend in backends.items()} | {-1: "launch"}
    trace = (ctypes.c_ssize_t * 2 * 256).in_dll(ctypes.CDLL("libcuda.so.1"), "fake_trace")

    def waits(work):
        counter("trace_length").value = 0
        work()
        return [f"{names[then]}<{names[earlier]}" for earlier, then in trace[: counter("trace_length").value]]

    def launch_in_each():
        for stream in (first, second):
            with stream:
                mix(x, 1, 1, global_size=4)

    launches = ["launch<launch", "main<first", "launch<launch", "main<second"]
    ordered = ["first<main", *launches[:2], "second<main", *launches[2:]]
    assert waits(launch_in_each) == ordered
    assert waits(launch_in_each) == launches  # so neither waits for the other, by way of the main stream
    mix(x, 1, 1, global_size=4)
    assert waits(launch_in_each) == ordered
    assert waits(lambda: second.wait_for(first.mark())) == ["second<first", "main<second"]
    x = None  # into the pool, with work in both streams that may not have ended
    with first:
        assert waits(lambda: gpu.empty(4, np.uint32)) == ["first<main"]


def global_offsets(gpu):
    echo, out = gpu.compile("kernel void echo(global ulong *out, uint a, uint b) {}")["echo"], gpu.empty(4, np.uint64)
    for offset in ((7, 2**30), (7, 2**30), (0, 1)):
        echo(out, 0, 0, global_size=(1, 1), global_offset=offset)
        assert out.get().tolist() == [*offset, 0, 2]


def pinned(gpu):
    host = gpu.pinned((3, 5), np.float32)
    gpu.array(np.arange(15, dtype=np.float32).reshape(3, 5)).get(out=host)
    row = host[2]
    del host
    gpu.wait()
    assert (counter("pinned").value, row.tolist()) == (1, [10, 11, 12, 13, 14])
    del row
    assert counter("pinned").value == 0


def timing(gpu):
    x = gpu.zeros(1, np.uint32)
    timing = gpu.compile(SOURCE)["mix"].time(x, 1, 1, global_size=1, seconds=0)
    assert timing.cached
    assert x.get() == timing.launches
    assert 0.02 <= timing.device * 1000 + 1e-9 <= 1.001  # a graph of 1 to 50 launches takes a millisecond


def pool(gpu):
    gpu.trim()
    before = counter("allocations").value
    for length in (1000, 1000, 950, 1000):
        gpu.zeros(length)
    assert counter("allocations").value == before + 1
    gpu.zeros(500)
    assert counter("allocations").value == before + 2


def pressure(gpu):
    gpu.trim()
    counter("room").value = 2
    try:
        held = gpu.zeros(10)
        assert all(gpu.array(np.full(10**n, n)).get().min() == n for n in (2, 3, 4))
        with pytest.raises(OutOfMemory, match="no room"):
            gpu.zeros(1), gpu.zeros(2), held
        del held
        gc.collect(), gpu.wait()
        assert counter("buffers").value == 0  # a full card gets back what is dropped
    finally:
        counter("room").value = 1000


def next_job(gpu):
    gpu.zeros(10).get()
    assert scops.device(api="cuda") is gpu
    assert counter("buffers").value == 1
    gpu.open()
    assert counter("buffers").value == 0


def idle_pool(gpu):
    gpu.trim()
    patience, allocator.IDLE_SECONDS, deadline = allocator.IDLE_SECONDS, 0, time.monotonic() + 30
    gpu.zeros(7)
    while counter("buffers").value and time.monotonic() < deadline:
        time.sleep(0.02)
    allocator.IDLE_SECONDS = patience
    assert counter("buffers").value == 0


def release(gpu):
    gpu.zeros(1).fill(1)
    gc.collect()
    assert counter("buffers").value > 0
    gpu.trim()
    assert [counter(name).value for name in ("buffers", "graphs", "modules", "frees_while_busy")] == [0, 0, 0, 0]


def fault(gpu):
    x, marker = gpu.zeros(1), gpu.mark()
    counter("faulted").value = 1
    for wait in (marker.wait, x.get):
        with pytest.raises(DeviceError, match="CUDA_ERROR_ILLEGAL_ADDRESS"):
            wait()


def run(checks):
    allocator.IDLE_SECONDS = 1000  # so that the counters move only when a check moves them
    for name in sys.argv[1:]:
        try:
            checks[name](scops.device(api="cuda"))
            print(name)
        except (Exception, pytest.fail.Exception):
            traceback.print_exc()


if __name__ == "__main__":
    run(globals())
