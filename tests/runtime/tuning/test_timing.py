import time

import numpy as np
import pytest

from scops.base.errors import InputError
from scops.runtime.tuning.timing import Timing

SOURCE = """
kernel void churn(global uint *x, int rounds) {
    uint v = x[0];
    for (int i = 0; i < rounds; i++) v = v * v + i;
    x[0] = v;
    x[1]++;
}
"""


@pytest.mark.alone
def test_the_times_agree_with_a_stopwatch_and_every_launch_is_counted(device):
    churn, x, rounds = device.compile(SOURCE)["churn"], device.zeros(2, np.uint32), 1 << 22
    timing = churn.time(x, rounds, global_size=1, seconds=0.05)
    assert x.get()[1] == timing.launches
    start = time.perf_counter()
    for _ in range(10):
        churn(x, rounds, global_size=1)
    device.wait()
    each = (time.perf_counter() - start) / 10
    slack = 10 if device.kind == "cpu" else 1.25  # other tests share the cores
    assert all(each / slack < seconds < each * slack for seconds in (timing.device, timing.later))
    assert 0 < timing.host < timing.later
    assert 0 <= timing.queue < timing.later
    assert churn.time(x, 1, global_size=1, seconds=0).device < timing.device / 10


def test_compile_time_says_whether_it_was_the_caches(device, monkeypatch, tmp_path):
    monkeypatch.setenv("SCOPS_CACHE_DIR", str(tmp_path))
    for cached in (False, True):
        start = time.perf_counter()
        churn = device.compile(SOURCE)["churn"]
        elapsed = time.perf_counter() - start
        timing = churn.time(device.zeros(2, np.uint32), 1, global_size=1, seconds=0)
        assert timing.cached is cached
        assert 0 < timing.compile <= elapsed


def test_a_timing_reads_as_one_line():
    line = str(Timing(1.5, True, 0.0009999, 25e-6, 3e-6, 0, 0.0221, 9))
    assert line == "compile 1.5 s (cached), first launch 1 ms, later 25 µs: host 3 µs, queue 0 µs, device 22.1 ms"


def test_timing_is_refused_in_a_batch_and_without_an_end(cpu):
    churn, x = cpu.compile(SOURCE)["churn"], cpu.zeros(2, np.uint32)
    with pytest.raises(InputError, match="seconds must"):
        churn.time(x, 1, global_size=1, seconds=float("inf"))
    with pytest.raises(InputError, match="cannot be recorded"), cpu.record():
        churn.time(x, 1, global_size=1)
    assert x.get()[1] == 0
