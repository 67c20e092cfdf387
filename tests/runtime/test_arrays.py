import copy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from scops.base.errors import InputError, OutOfMemory
from scops.runtime.memory.array import Array
from scops.runtime.queue import Queue

RECORD = np.dtype([("a", "f8"), ("b", "i2"), ("c", "u1")])  # 11 bytes, so not a whole number of words


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f2", "f4", "u8", "c16", RECORD])
@pytest.mark.parametrize("shape", [(), (0,), (7,), (3, 5)])
def test_an_array_comes_back_as_it_went(device, shape, dtype):
    host = np.random.default_rng(1).integers(0, 100, shape).astype(dtype)
    assert_array_equal(device.array(host).get(), host, strict=True)
    assert_array_equal(device.zeros(shape, dtype).get(), np.zeros(shape, dtype), strict=True)


def test_a_strided_array_is_sent_in_c_order(device):
    host = np.arange(24, dtype=np.int32).reshape(4, 6).T[::2]
    assert_array_equal(device.array(host).get(), host)


def test_the_host_data_may_change_as_soon_as_set_returns(device):
    host, array = np.arange(1 << 18, dtype=np.float32), device.empty(1 << 18, np.float32)
    array.set(host)
    host[:] = -1
    assert_array_equal(array.get(), np.arange(1 << 18))


@pytest.mark.parametrize("length", [1, 2, 1001])
@pytest.mark.parametrize(
    ("dtype", "value"),
    [("u1", 200), ("i2", -300), ("u4", 2**32 - 2), ("f8", 0.1), ("c16", 1 - 2j), (RECORD, (1, 2, 3))],
)
def test_fill_sets_every_element(device, dtype, value, length):
    array = device.empty(length, dtype)
    array.fill(value)
    assert_array_equal(array.get(), np.array([value] * length, dtype))


def test_fills_and_copies_happen_in_the_order_given(device):
    first, second = device.zeros(100_001, np.int32), device.zeros(100_001, np.int32)
    first.fill(5)
    second.copy_from(first)
    first.fill(6)
    assert (set(first.get()), set(second.get())) == ({6}, {5})


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda d: d.empty(-1, "f4"), "negative"),
        (lambda d: d.empty(2.5, "f4"), "integer"),
        (lambda d: d.empty(1, "nonsense"), "not a NumPy dtype"),
        (lambda d: d.array(["text"]), "cannot hold"),
        (lambda d: d.array(np.zeros(2, ">f4")), "byte order"),
        (lambda d: d.array(d.empty(2)), r"call get\(\)"),
        (lambda d: copy.copy(d.empty(2)), r"call get\(\)"),
        (lambda d: d.empty(2, "f4").set(np.zeros(3, "f4")), r"\(2,\).*\(3,\)"),
        (lambda d: d.empty(2, "i4").set([0.5, 1.5]), "do not fit"),
        (lambda d: d.empty(2, "i4").fill("five"), "cannot fill"),
        (lambda d: d.empty(2, "i4").copy_from(d.empty(2, "f4")), "must agree"),
    ],
)
def test_a_misused_array_says_what_is_wrong(cpu, misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(cpu)


def test_an_array_larger_than_the_device_is_refused_at_once(device):
    with pytest.raises(OutOfMemory, match="no room"):
        device.empty(device.limits.memory + 1, np.uint8)


def test_memory_is_reused_once_an_array_is_dropped_even_with_work_in_flight(device):
    backend = copy.copy(device._open().backend)
    backend.limits = replace(backend.limits, memory=3 << 20)
    small = Queue(backend, "a small device")
    held = Array(small, 2 << 20, np.uint8)
    with pytest.raises(OutOfMemory, match="holds 2 MiB of its 3 MiB"):
        Array(small, 2 << 20, np.uint8)
    held.fill(1)
    del held
    for _ in range(5):
        Array(small, 2 << 20, np.uint8).fill(2)
    small.wait()


def test_an_array_dropped_with_work_in_flight_still_feeds_that_work(device):
    target = device.empty(1 << 20, np.int32)
    for value in range(4):
        source = device.empty(1 << 20, np.int32)
        source.fill(value)
        target.copy_from(source)
        del source
        device.empty(1 << 20, np.int32).fill(-1)
    assert set(np.unique(target.get())) == {3}
