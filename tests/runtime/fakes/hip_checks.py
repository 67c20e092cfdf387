"""Run by test_hip_backend.py, in a process whose ROCm is the fake. It uses the second card, which is not current."""

import ctypes
import gc
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import scops
from scops.base.errors import DeviceError, InputError, OutOfMemory
from scops.runtime.backends.hip.calls import ask, runtime

SOURCE = """
kernel void mix(global uint *x, uint a, uint b) { x[get_global_id(0)] = a * x[get_global_id(0)] + b; }
kernel void describe(global uint *out, local uchar *a, local double *b, double last) {}
"""


def counter(name):
    return ctypes.c_int.in_dll(runtime(), f"fake_{name}")


def limits(gpu):
    limits = gpu.limits
    assert (gpu.api, limits.local_memory, limits.subgroup_width, limits.fp64_rate) == ("hip", 64 << 10, 64, 1)
    assert (limits.cache, limits.memory, limits.compute_units, limits.registers) == (8 << 20, 64 << 30, 90, 65536)


def arrays(gpu):
    host, pinned = np.arange(15.0).reshape(3, 5), gpu.pinned((3, 5))
    x, y = gpu.array(host), gpu.zeros((3, 5))
    assert not y.get().any()
    y.copy_from(x)
    x.fill(-0.1)
    assert (y.get(out=pinned) == host).all()
    assert (x.get() == -0.1).all()
    with pytest.raises(OutOfMemory, match="2,048 MiB"):
        gpu.empty(2 << 30, np.uint8)


def launches(gpu):
    describe, out = gpu.compile(SOURCE)["describe"], gpu.empty(10, np.uint32)
    runs = scops.LocalMemory(3), scops.LocalMemory(80)
    describe(out, *runs, 7, global_size=(64, 6, 5), local_size=(16, 2, 1))
    assert out.get().tolist() == [4, 3, 5, 16, 2, 1, 96, 0, 16, 7]
    describe(out, scops.LocalMemory(1024), scops.LocalMemory(63 << 10), 7, global_size=1)
    assert out.get()[6] == 64 << 10
    with pytest.raises(InputError, match="allows 65536"):
        describe(out, scops.LocalMemory(1024), scops.LocalMemory(64 << 10), 7, global_size=1)
    with pytest.raises(InputError, match="HIP allows"):
        describe(out, *runs, 7, global_size=2**32)
    assert ask(ctypes.c_int, "hipGetDevice") == 0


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


def threads(gpu):
    def work(value):
        x = gpu.zeros(1, np.uint32)
        gpu.compile(SOURCE)["mix"](x, 1, value, global_size=1)
        return x.get()[0]

    assert list(ThreadPoolExecutor(2).map(work, [3, 4])) == [3, 4]


def sharing(gpu):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    x = gpu.array([1, 2])
    assert x.__dlpack_device__() == (10, 1)
    gpu.borrow(Foreign(x)).fill(5)
    assert x.get().tolist() == [5, 5]
    assert counter("stream_waits").value > 0


def release(gpu):
    gc.collect()
    gpu.trim()
    gpu.trim()
    assert [counter(name).value for name in ("buffers", "graphs", "modules", "frees_while_busy")] == [0, 0, 0, 0]


def fault(gpu):
    x = gpu.zeros(1)
    counter("faulted").value = 1
    with pytest.raises(DeviceError, match="hipErrorIllegalAddress"):
        x.get()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        try:
            globals()[name](scops.device())
            print(name)
        except (Exception, pytest.fail.Exception):
            traceback.print_exc()
