"""Run by test_sharing.py, in a process whose libcuda.so.1 is the fake. NumPy can see its memory."""

import ctypes
import gc
import sys
import weakref
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p, py_object
from types import SimpleNamespace

import numpy as np
import pytest
from cuda_checks import SOURCE, counter, run

import scops

LAUNCH = (-1, -1)


class Tensor(ctypes.Structure):
    """DLTensor, from dlpack.h."""

    _fields_ = [
        *[("data", c_void_p), ("device", c_int32 * 2), ("ndim", c_int32)],
        *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)],
    ]


class Versioned(ctypes.Structure):
    _fields_ = [
        ("version", c_uint32 * 2),
        ("owner", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("t", Tensor),
    ]


def inside(capsule, name=b"dltensor", kind=Tensor):
    pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
    return kind.from_address(pointer(capsule, name))


class Producer:
    """Another library's array on the card, by DLPack."""

    def __init__(self, data, ordinal=0):
        self.data, self.ordinal, self.streams = data, ordinal, []

    def __dlpack_device__(self):
        return 2, self.ordinal

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.data.__dlpack__()
        inside(capsule).device[:] = self.__dlpack_device__()
        return capsule


def described(data, /, **changes):
    """The same by the CUDA array interface."""
    return SimpleNamespace(data=data, __cuda_array_interface__=data.__array_interface__ | changes)


def trace():
    """The orderings and launches since the last call."""
    rows = (ctypes.c_ssize_t * 2 * 256).in_dll(ctypes.CDLL("libcuda.so.1"), "fake_trace")
    length, counter("trace_length").value = counter("trace_length").value, 0
    return [tuple(row) for row in rows[:length]]


def own_stream(gpu):
    return int(gpu._open().backend._stream)


def lent_by_dlpack(gpu):
    x = gpu.array(np.arange(6, dtype=np.int16).reshape(2, 3))
    trace()
    old, new = x.__dlpack__(stream=7), x.__dlpack__(stream=-1, max_version=(1, 0))
    assert trace() == [(own_stream(gpu), 7)]
    versioned = inside(new, b"dltensor_versioned", Versioned)
    assert (versioned.version[0], versioned.flags) == (1, 0)
    for tensor in (inside(old), versioned.t):
        assert (tensor.device[:], tensor.code, tensor.bits, tensor.shape[: tensor.ndim]) == ([2, 0], 0, 16, [2, 3])
        assert ctypes.string_at(tensor.data + tensor.byte_offset, 12) == np.arange(6, dtype=np.int16).tobytes()
    assert x.__dlpack_device__() == (2, 0)
    copied = x.__dlpack__(copy=True)
    assert inside(copied).data != inside(old).data
    assert ctypes.string_at(inside(copied).data, 12) == x.get().tobytes()
    with pytest.raises(BufferError, match="not on"):
        x.__dlpack__(dl_device=(2, 1))
    with pytest.raises(BufferError, match="dtype"):
        gpu.empty(1, "i4, f4").__dlpack__()


def lent_memory_outlives_its_array_and_is_never_pooled(gpu):
    gc.collect(), gpu.trim()
    waits, capsule = counter("full_waits").value, gpu.zeros(5).__dlpack__()
    gpu.trim()
    assert counter("buffers").value == 1
    del capsule
    assert (counter("buffers").value, counter("full_waits").value) == (0, waits + 1)


def lent_by_the_interface(gpu):
    x = gpu.zeros((2, 2), np.complex64)
    assert counter("finished").value < counter("submitted").value
    interface = x.__cuda_array_interface__
    assert counter("finished").value == counter("submitted").value
    assert (interface["version"], interface["stream"]) == (3, None)
    np.asarray(SimpleNamespace(__array_interface__=interface))[1] = 2j
    assert x.get().tolist() == [[0, 0], [2j, 2j]]
    assert gpu.empty(0).__cuda_array_interface__["data"] == (0, False)


def borrowed(gpu):
    mix, data = gpu.compile(SOURCE)["mix"], np.arange(4, dtype=np.uint32)
    producer = Producer(data)
    mix(producer, 2, 0, global_size=4)
    trace()
    x = gpu.borrow(described(data[1:], stream=9))
    assert trace() == [(9, own_stream(gpu))]
    mix(x, 1, 1, global_size=3)
    assert (data.tolist(), x.get().tolist(), producer.streams) == ([0, 3, 5, 7], [3, 5, 7], [own_stream(gpu)])


def borrowed_memory_lasts_until_its_work_has_ended(gpu):
    mix = gpu.compile(SOURCE)["mix"]
    for wrap in (Producer, described):
        data = np.zeros(4, np.uint32)
        alive = weakref.ref(data)
        with gpu.record() as batch:
            mix(wrap(data), 1, 1, global_size=4)
        del data
        gpu.wait()
        batch.run()
        del batch
        assert alive().tolist() == [1] * 4
        gpu.wait()
        assert alive() is None


def neighbours_of_a_slice_are_left_alone(gpu):
    data = np.zeros(12, np.uint8)
    gpu.borrow(Producer(data[1:4])).fill(7)
    gpu.borrow(Producer(data[8:10])).copy_from(gpu.array(np.array([1, 2], np.uint8)))
    assert data.tolist() == [0, 7, 7, 7, 0, 0, 0, 0, 1, 2, 0, 0]


def shared_arrays_keep_in_step_with_the_current_streams(gpu):
    mix, x, ours = gpu.compile(SOURCE)["mix"], gpu.zeros(1, np.uint32), own_stream(gpu)
    with gpu.record() as batch:
        mix(x, 1, 1, global_size=1)
    trace()
    mix(x, 1, 1, global_size=1), batch.run()
    assert trace() == [LAUNCH, LAUNCH]
    x.__dlpack__(stream=-1)
    mix(x, 1, 1, global_size=1)
    assert trace() == [(0, ours), LAUNCH, (ours, 0)]
    cuda = SimpleNamespace(is_initialized=lambda: True, current_stream=lambda card: SimpleNamespace(cuda_stream=5))
    sys.modules["torch"] = SimpleNamespace(cuda=cuda)
    try:
        mix(x, 1, 1, global_size=1), batch.run()
        assert trace() == [(5, ours), LAUNCH, (ours, 5)] * 2
        assert x.get() == 5
        assert trace()[0] == (5, ours)
    finally:
        del sys.modules["torch"]


def refusals(gpu):
    data = np.zeros((4, 4), np.uint32)
    for foreign, message in [
        (Producer(data.T), "not C-contiguous"),
        (described(data[:, :2]), "not C-contiguous"),
        (Producer(data, ordinal=1), r"device \(2, 1\)"),
        (described(data, data=(64, False)), "not on this device"),
        (described(data, data=(data.ctypes.data, True)), "read-only"),
        (Producer(data.view(np.float32)), "uint32, not of float32"),
        (Producer(data.view(np.uint8).ravel()[1:5].view(np.uint32)), "multiple of 4 bytes"),
    ]:
        with pytest.raises(scops.Error, match=f"mix: argument 'x'.*{message}"):
            gpu.compile(SOURCE)["mix"](foreign, 1, 1, global_size=1)
    assert not data.any()


if __name__ == "__main__":
    run(globals())
