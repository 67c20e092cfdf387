"""Batches, markers and waiting."""

import _thread
import gc
import signal
import threading
import time

import numpy as np
import pytest

from scops.base.errors import InputError
from scops.runtime.backends.opencl import launch

SOURCE = """
kernel void affine(global uint *x, uint a, uint b) { x[get_global_id(0)] = a * x[get_global_id(0)] + b; }
kernel void add(global uint *x, global const uint *y) { x[get_global_id(0)] += y[get_global_id(0)]; }
kernel void churn(global uint *x, int rounds) {
    uint v = *x;
    for (int i = 0; i < rounds; i++) v = v * v + i;
    *x = v;
}
"""


@pytest.fixture(scope="module")
def program(device):
    return device.compile(SOURCE)


@pytest.fixture(scope="module")
def busy(device, program):
    """Queues about so many seconds of work, and returns the array that it writes."""
    x, rounds = device.zeros(1, np.uint32), 1 << 22

    def queue(launches):
        for _ in range(launches):
            program["churn"](x, rounds, global_size=1)
        return x

    def seconds_for_one():
        start = time.perf_counter()
        queue(1).get()
        return time.perf_counter() - start

    each = min(seconds_for_one() for _ in range(4))
    return lambda seconds: queue(int(seconds / each) + 1)


def mixed_by_a_batch(device, program):
    x, factor = device.array(np.arange(64, dtype=np.uint32)), np.array(3)
    with device.record() as batch:
        program["affine"](x, factor, 1, global_size=64)
        factor += 2
        program["affine"](x, factor, 7, global_size=64)
    expected = np.arange(64, dtype=np.uint32)
    assert (x.get() == expected).all()
    batch.run(times=0)
    batch.run(times=50)
    batch.run()
    for _ in range(51):
        expected = 5 * (3 * expected + 1) + 7
    return x.get().tolist(), expected.tolist()


def test_a_batch_runs_only_when_asked_in_order_and_with_scalars_as_recorded(device, program):
    got, expected = mixed_by_a_batch(device, program)
    assert got == expected


def test_batches_run_where_the_loaders_functions_cannot_be_reached(cpu, monkeypatch):
    monkeypatch.setattr(launch, "native", lambda name: None)
    got, expected = mixed_by_a_batch(cpu, cpu.compile(SOURCE))
    assert got == expected


def test_a_batch_keeps_its_arrays_and_program_alive(device):
    total = device.zeros(4096, np.uint32)
    with device.record() as batch:
        device.compile(SOURCE)["add"](total, device.array(np.full(4096, 2, np.uint32)), global_size=4096)
    gc.collect()
    device.wait()
    device.array(np.full(4096, 9, np.uint32))
    batch.run(times=3)
    del batch
    assert set(total.get()) == {6}


@pytest.mark.parametrize(
    "action",
    [
        lambda device, x: x.get(),
        lambda device, x: x.set([1]),
        lambda device, x: x.fill(1),
        lambda device, x: x.copy_from(x),
        lambda device, x: device.wait(),
        lambda device, x: device.record().__enter__(),
    ],
)
def test_only_launches_can_be_recorded_and_a_failed_recording_does_not_run(device, action):
    x = device.zeros(1, np.uint32)
    with pytest.raises(InputError, match="cannot be recorded"), device.record() as batch:
        action(device, x)
    with pytest.raises(InputError, match="did not complete"):
        batch.run()
    assert x.get() == 0


def test_another_threads_launches_run_and_are_not_recorded(device, program):
    x = device.zeros(1, np.uint32)
    with device.record() as batch:
        thread = threading.Thread(target=lambda: program["affine"](x, 1, 1, global_size=1))
        thread.start()
        thread.join()
    batch.run(times=5)
    assert x.get() == 1


def test_markers_time_the_work_between_them_and_not_the_work_around_them(device, busy):
    started = time.perf_counter()
    marks = [device.mark()]
    for seconds in (0.2, 0, 0.2):
        busy(seconds)
        marks.append(device.mark())
    assert not marks[-1].done()
    marks[-1].wait()
    elapsed = time.perf_counter() - started
    assert all(mark.done() for mark in marks)
    assert 0.6 * elapsed < marks[3].seconds_since(marks[0]) < 1.05 * elapsed
    assert 0 < marks[2].seconds_since(marks[1]) < 0.3 * elapsed


def test_an_untimed_marker_has_no_clock(device):
    with pytest.raises(InputError, match="timed"):
        device.mark(timed=False).seconds_since(device.mark())


@pytest.mark.parametrize("wait", [lambda x: x.get(), lambda x: x.set([0])])
def test_waiting_behind_long_work_sleeps(device, busy, wait):
    x = busy(0.4)
    clock = time.thread_time if device.kind == "cpu" else time.process_time
    started, used = time.perf_counter(), clock()
    wait(x)
    assert clock() - used < 0.2 * (time.perf_counter() - started)


def test_ctrl_c_interrupts_a_wait_and_the_device_works_on(device, busy, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    x = busy(0.6)
    end = device.mark(timed=False)
    threading.Timer(0.03, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        x.get()
    assert not end.done()
    x.fill(4)
    assert x.get() == 4
