"""The pool, and pinned arrays."""

import contextlib
import copy
import dis
import inspect
import itertools
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from scops.base.errors import InputError, OutOfMemory
from scops.runtime.backends.protocol import Resource
from scops.runtime.memory.array import Array
from scops.runtime.memory.pool import Buffer, Pool
from scops.runtime.queue import Queue


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 120))))
def test_a_pool_loses_no_buffer_hands_none_out_twice_and_stays_within_its_capacity(steps):
    pool, inside = Pool(), {}
    for number, (is_put, nbytes) in enumerate(steps):
        if is_put:
            inside[number] = nbytes
            for surplus in pool.put(Buffer(Resource(number), nbytes), 100):
                del inside[surplus.resource.handle]
        elif taken := pool.take(nbytes):
            assert nbytes <= inside.pop(taken.resource.handle) <= 1.125 * nbytes
        else:
            assert nbytes not in inside.values()
        assert sum(inside.values()) <= 100
    assert pool.expire(1000) == []
    assert sorted(buffer.resource.handle for buffer in pool.expire(0)) == sorted(inside)


def test_a_finaliser_may_put_a_buffer_back_in_the_middle_of_another_call():
    pool, buffer = Pool(), Buffer(Resource("late"), 8)
    with pool._lock:
        assert pool.put(buffer, 100) == []
    assert pool.take(8) is buffer


def test_a_pool_works_after_an_interrupt_at_any_instruction():
    def interrupt(frame, event, _):
        nonlocal left
        if frame.f_code.co_filename != inspect.getfile(Pool):
            return None
        frame.f_trace_opcodes = True
        # Python runs a signal's handler on entering a function, after a call, and on jumping back.
        before, last[frame] = last.get(frame, ""), dis.opname[frame.f_code.co_code[frame.f_lasti]]
        if event == "call" or (event == "opcode" and before.startswith(("CALL", "JUMP_BACKWARD"))):
            left -= 1
            if not left:
                raise KeyboardInterrupt
        return interrupt

    for point in itertools.count(1):
        pool, left, last, tracer = Pool(), point, {}, sys.gettrace()
        with contextlib.suppress(KeyboardInterrupt):
            sys.settrace(interrupt)
            try:
                for size in (8, 8, 16, 24):
                    pool.put(Buffer(Resource(object()), size), 48)
                pool.take(16)
                pool.expire(0)
            finally:
                sys.settrace(tracer)
        assert not pool._lock.locked()
        found = [buffer.resource.handle for size in (8, 16, 24) for buffer in iter(partial(pool.take, size), None)]
        assert len(found) == len(set(found))
        assert not pool
        assert pool.put(Buffer(Resource("whole"), 48), 48) == []
        if left:
            break
    assert point > 30


def test_a_dropped_array_serves_the_next_one_and_zeros_are_still_zero(device):
    first = device.array(np.ones(12345))
    buffer = first._buffer
    del first
    second = device.zeros(12345)
    assert second._buffer == buffer
    assert not second.get().any()


def test_the_pool_gives_way_to_an_array_that_needs_its_room(device):
    backend = copy.copy(device._open().backend)
    backend.limits = replace(backend.limits, memory=8 << 20)
    small = Queue(backend, "a small device")
    Array(small, 1 << 20, np.uint8).fill(1)
    whole = Array(small, 8 << 20, np.uint8)
    whole.fill(2)
    assert whole.get().min() == 2


def test_a_pinned_array_is_an_ordinary_one_whose_views_keep_it_alive(device):
    host = device.pinned((3, 1000), np.float32)
    host[...] = np.arange(3000).reshape(3, 1000)
    x, out = device.array(host), device.pinned((3, 1000), np.float32)
    assert x.get(out=out) is out
    row = out[2]
    del host, out
    device.trim()
    device.pinned((3, 1000), np.float32).fill(-1)
    assert_array_equal(row, np.arange(2000, 3000))
    assert device.pinned(0).shape == (0,)


@pytest.mark.parametrize("out", [np.empty(4, "f4"), np.empty(3), np.empty(8)[::2], np.frombuffer(bytes(32)), [0] * 4])
def test_get_refuses_a_destination_that_does_not_fit(cpu, out):
    with pytest.raises(InputError, match="out must"):
        cpu.zeros(4).get(out=out)


def test_more_than_a_device_could_hold_is_never_pinned(cpu):
    with pytest.raises(OutOfMemory, match="will not pin"):
        cpu.pinned(1 << 60, np.uint8)
