"""Streams may run beside one another, but stay in order with their markers and with work outside them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from scops.base.errors import InputError
from scops.runtime.tracing.tracer import Tracer

# Slow enough that work which failed to wait for it would overtake it.
SLOW = """kernel void step(global uint *x, uint rounds) {
    uint v = x[get_global_id(0)];
    for (uint i = 0; i < rounds; i++) v = v * v + 1;
    x[get_global_id(0)] = v;
}"""
ROUNDS = 2_000_001


def stepped(values, rounds):
    """The sequence has a period of two after 64 rounds."""
    values = np.array(values, np.uint32)
    for _ in range(min(rounds, 64 + rounds % 2)):
        values = values * values + 1
    return values.tolist()


@pytest.fixture(scope="module")
def step(device):
    kernel = device.compile(SLOW)["step"]
    return lambda x, rounds=ROUNDS: kernel(x, rounds, global_size=x.size)


def test_a_pipeline_of_queued_copies_and_kernels_gives_every_part_its_answer(device, step):
    data, results = device.pinned((2, 6, 4), np.uint32)
    data[:] = np.arange(24).reshape(6, 4)
    lanes = [(device.stream(), device.empty(4, np.uint32)) for _ in range(2)]
    for part in range(6):
        stream, x = lanes[part % 2]
        with stream:
            x.set(data[part], wait=False)
            step(x, part)
            x.get(results[part], wait=False)
    device.wait()
    assert results.tolist() == [stepped(data[part], part) for part in range(6)]


def test_a_stream_waits_for_earlier_work_outside_it_and_later_work_waits_for_the_stream(device, step):
    x, y, z = (device.zeros(1, np.uint32) for _ in range(3))
    step(x)
    with device.stream():
        y.copy_from(x)
        step(y)
    z.copy_from(y)
    assert z.get().tolist() == stepped([0], 2 * ROUNDS)


def test_a_marker_orders_two_streams_and_times_one(device, step):
    first, second, x, y = device.stream(), device.stream(), device.zeros(1, np.uint32), device.zeros(1, np.uint32)
    with first:
        start = device.mark()
        step(x)
    with second:
        second.wait_for(end := first.mark())
        y.copy_from(x)
        assert y.get().tolist() == stepped([0], ROUNDS)
    assert end.seconds_since(start) > 0


def test_memory_that_one_stream_still_uses_is_not_given_to_another(device, step):
    first, second, kept = device.stream(), device.stream(), device.zeros(77, np.uint32)
    with first:
        dropped = device.zeros(77, np.uint32)
        step(dropped[:1])
        kept.copy_from(dropped)
        del dropped
    with second:
        device.empty(77, np.uint32).fill(5)
    assert kept.get().tolist() == [*stepped([0], ROUNDS), *[0] * 76]


def test_threads_launch_one_kernel_in_streams_of_their_own(device, step):
    def work(start):
        with device.stream():
            x = device.array(np.uint32([start]))
            for _ in range(4):
                step(x, 1)
            return x.get().tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(9))) == [stepped([start], 4) for start in range(9)]


def test_a_batch_runs_in_its_own_stream_and_a_trace_sees_streams(device, step):
    stream, x = device.stream(), device.zeros(1, np.uint32)
    with stream, device.record() as batch:
        step(x, 1)

    def work():
        batch.run()
        with stream:
            step(x, 1)

    work()
    assert len(Tracer(device).follow(work).launches) == 2
    assert x.get().tolist() == stepped([0], 4)
    with device.stream(), pytest.raises(InputError, match="in which it was recorded"):
        batch.run()


def test_misuse_is_refused(cpu):
    stream = cpu.stream()
    with stream, pytest.raises(InputError, match="nested"):
        cpu.stream().__enter__()
    with pytest.raises(InputError, match="takes a marker"):
        stream.wait_for(stream)
    with cpu.record(), pytest.raises(InputError, match="cannot be recorded"):
        stream.__enter__()
