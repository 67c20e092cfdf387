"""Describes device memory to other libraries and reads their descriptions: DLPack, and the CUDA array interface.

NumPy makes and takes the DLPack capsules, as if the memory were the host's, and only the device in them is rewritten.
So their destructors are in C, and safe on any thread and at exit. Those NumPy arrays must never be read.
"""

import ctypes
import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from scops.base.errors import CannotShare
from scops.runtime.backends.protocol import Shape, Sharing

DLPACK_HOST, DLPACK_CUDA, DLPACK_OPENCL, _DLPACK_MANAGED = 1, 2, 4, 13
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}  # in a DLManagedTensor, and in its versioned form

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class View(NamedTuple):
    """C-contiguous memory on a device, which lasts as long as `owner`."""

    address: int
    shape: Shape
    dtype: np.dtype[Any]
    owner: object

    def interface(self) -> dict[str, Any]:
        data = (self.address, False)
        return {"shape": self.shape, "typestr": self.dtype.str, "descr": self.dtype.descr, "data": data, "version": 3}


def is_foreign(candidate: object) -> bool:
    """Whether it is another library's array, and not in the host's memory."""
    if hasattr(candidate, "__dlpack_device__"):
        return bool(candidate.__dlpack_device__()[0] != DLPACK_HOST)
    return hasattr(candidate, "__cuda_array_interface__")


def to_capsule(view: View, device: tuple[int, int], max_version: tuple[int, int] | None) -> object:
    if view.dtype.kind == "V":
        raise CannotShare(f"DLPack cannot describe dtype {view.dtype}")
    versioned = max_version and np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    described: Any = np.asarray(SimpleNamespace(__array_interface__=view.interface(), owner=view.owner))
    capsule = described.__dlpack__(**{"max_version": max_version} if versioned else {})
    _device_in(capsule)[:] = device
    return capsule


def view_of(foreign: Any, sharing: Sharing) -> View:
    """Later work on the back end's stream follows whatever the other library has queued for this memory."""
    try:
        if hasattr(foreign, "__dlpack__"):
            return _through_dlpack(foreign, sharing)
        return _through_interface(foreign, sharing)
    except (BufferError, RuntimeError, TypeError, ValueError, KeyError) as error:
        raise CannotShare(f"cannot borrow this {type(foreign).__name__}: {error}") from None


def _through_dlpack(foreign: Any, sharing: Sharing) -> View:
    kind, ordinal = map(int, foreign.__dlpack_device__())
    if (DLPACK_CUDA if kind == _DLPACK_MANAGED else kind, ordinal) != sharing.dlpack_device:
        raise CannotShare(f"it is on DLPack's device {(kind, ordinal)}, and this is {sharing.dlpack_device}")
    capsule = foreign.__dlpack__(stream=sharing.stream)
    device = _device_in(capsule)
    true_device, device[:] = device[:], (DLPACK_HOST, 0)
    try:
        producer: Any = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (DLPACK_HOST, 0))
        taken = np.from_dlpack(producer)
    finally:
        device[:] = true_device
    view, strides = View(taken.ctypes.data, taken.shape, taken.dtype, taken.base), taken.strides
    del taken  # a debugger that showed it would read the device's memory
    return _contiguous(view, strides)


def _through_interface(foreign: Any, sharing: Sharing) -> View:
    interface = foreign.__cuda_array_interface__
    (address, is_read_only), dtype = interface["data"], np.dtype(interface["typestr"])
    view = View(address, tuple(interface["shape"]), dtype, foreign)
    if is_read_only or interface.get("mask") is not None:
        raise CannotShare("it is read-only or masked")
    if sharing.dlpack_device[0] != DLPACK_CUDA or (0 not in view.shape and not sharing.holds(address)):
        raise CannotShare("its memory is not on this device")
    if (stream := interface.get("stream")) is not None:
        sharing.order(stream, sharing.stream)
    return _contiguous(view, interface.get("strides"))


def _contiguous(view: View, strides: Shape | None) -> View:
    for axis, stride in enumerate(strides if strides and 0 not in view.shape else ()):
        if view.shape[axis] > 1 and stride != view.dtype.itemsize * math.prod(view.shape[axis + 1 :]):
            raise CannotShare(f"it is not C-contiguous (shape {view.shape}, strides {strides}): copy it first")
    return view


def _device_in(capsule: object) -> Any:
    if (name := _capsule_name(capsule)) not in _DEVICE_OFFSETS:
        raise CannotShare("its DLPack capsule has been used already")
    return (ctypes.c_int32 * 2).from_address(_capsule_pointer(capsule, name) + _DEVICE_OFFSETS[name])
