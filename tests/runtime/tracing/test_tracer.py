"""Planted delays are far longer than anything else, so these hold on a loaded machine."""

import pickle
import time
from types import SimpleNamespace

import numpy as np
import pytest

from scops.runtime.tracing.trace import split_of
from scops.runtime.tracing.tracer import Tracer, first_calls, trace_runs

SOURCE = """
kernel void twice(global uint *x) { x[get_global_id(0)] *= 2; }
kernel void add(global uint *x, uint by) { x[get_global_id(0)] += by; }
kernel void linger(global float *out, int turns) {
  float x = 0;
  for (int turn = 0; turn < turns; turn++) x = x * x - 1.5f;
  *out = x;
}
"""


@pytest.fixture(scope="module")
def kernels(device):
    return device.compile(SOURCE)


def test_a_traced_step_does_all_its_work_once_and_in_order(device, kernels):
    x, y, seen = device.zeros(64, np.uint32), device.zeros(64, np.uint32), []
    with device.record() as batch:
        kernels["twice"](x, global_size=64)
        kernels["add"](x, 1, global_size=64)

    def step():
        x.fill(5)
        kernels["add"](x, 2, global_size=64)
        batch.run(times=3)
        y.copy_from(x)
        seen.append(y.get()[0])
        x.set(np.full(64, 9, np.uint32))
        kernels["twice"](x, global_size=64)

    step()  # leaves fast launches, which must not get round the tracer
    for tracer in Tracer(device), Tracer(device, swap=lambda call: call), Tracer(device, single_out=lambda call: True):
        found = tracer.follow(step, steps=2)
        assert [launch.kernel for launch in found.launches] == ["add", *["twice", "add"] * 3, "twice"] * 2
        assert (found.copies, found.transferred_bytes, found.moved_bytes) == (4, 4 * 256, 2 * 3 * 256)
        assert x.get().tolist() == [18] * 64
    assert seen == [63] * 7
    assert sum(launch.seconds is not None for launch in found.launches) == 16
    assert pickle.loads(pickle.dumps(found)) == found  # it holds nothing of the device


def test_a_step_that_raises_leaves_the_device_as_it_was(device, kernels):
    x = device.zeros(1, np.uint32)

    def step():
        kernels["add"](x, 1, global_size=1)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        Tracer(device).follow(step)
    assert (device._open()._observer, device._open().thread.observer) == (None, None)
    kernels["add"](x, 1, global_size=1)
    assert x.get()[0] == 2


def test_a_step_may_record_a_batch_of_its_own(device, kernels):
    x = device.zeros(1, np.uint32)

    def step():
        with device.record() as batch:
            kernels["add"](x, 1, global_size=1)
        batch.run(times=300)

    assert [call.kernel.name for call in first_calls(device, step)] == ["add"]
    assert x.get()[0] == 300


@pytest.mark.alone
def test_a_slow_kernel_is_put_down_to_kernels(device, kernels):
    out = device.empty(1, np.float32)
    found = Tracer(device).follow(lambda: kernels["linger"](out, 15_000_000, global_size=1))
    assert found.kernels > 0.005  # as many dependent multiply-adds take longer on any device
    assert found.transfers == 0


@pytest.mark.alone
@pytest.mark.parametrize(("planted", "part"), [("host", "gaps"), ("launch", "gaps"), ("download", "transfers")])
def test_a_planted_delay_is_put_down_to_its_cause(device, kernels, monkeypatch, planted, part):
    x, backend, delay = device.zeros(64, np.uint32), device._open().backend, 0.08

    tracer = Tracer(device)  # its timer is made before anything is planted

    def delayed(function):
        return lambda *arguments: (time.sleep(delay), function(*arguments))[1]

    def step():
        time.sleep(delay if planted == "host" else 0)
        kernels["twice"](x, global_size=64)
        x.get()

    if planted == "download":
        monkeypatch.setattr(backend, "download", delayed(backend.download))
    elif planted == "launch":
        prepare = backend.prepare
        monkeypatch.setattr(backend, "prepare", lambda launch: delayed(prepare(launch)))
    split = split_of(trace_runs(tracer, step, delay, budget=0), delay)
    assert getattr(split, part) > delay / 2
    assert split.kernels + split.gaps + split.transfers == pytest.approx(delay)


def test_copies_of_an_image_are_traced_on_every_api(device):
    pixels = np.ones((4, 8), np.float32)
    image = device.image(pixels)
    found = Tracer(device).follow(lambda: image.set(2 * image.get()))
    assert (found.copies, found.transferred_bytes) == (2, 2 * pixels.nbytes)
    assert (image.get() == 2).all()


def test_deferred_work_is_submitted_before_another_librarys_stream_waits_for_it(cpu, monkeypatch):
    x, queue, tracer, events = cpu.zeros(1, np.uint32), cpu._open(), Tracer(cpu), []
    sharing = SimpleNamespace(order=lambda first, then: events.append("order"))
    monkeypatch.setattr(type(queue.backend), "sharing", sharing)
    monkeypatch.setattr(queue.backend, "fill", lambda *_: events.append("fill"))
    tracer.follow(lambda: (x.fill(1), queue.order(1, 2)))
    assert events == ["fill", "order"]
