"""Run by test_cuda_backend.py, in a process whose libcuda.so.1 is the fake."""

import ctypes
import gc
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import scops
from scops.base.errors import DeviceError, InputError, OutOfMemory
from scops.compiler.source import Source

SOURCE = """
kernel void mix(global uint *x, uint a, uint b) { x[get_global_id(0)] = a * x[get_global_id(0)] + b; }
kernel void describe(global uint *out, local uchar *a, local double *b, double last) {}
kernel __attribute__((reqd_work_group_size(8, 2, 1)))
void fixed(global uint *out, local uchar *a, local double *b, double last) {}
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


if __name__ == "__main__":
    for name in sys.argv[1:]:
        try:
            globals()[name](scops.device(api="cuda"))
            print(name)
        except (Exception, pytest.fail.Exception):
            traceback.print_exc()
