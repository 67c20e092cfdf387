"""Calls into the OpenCL loader: its errors as scops's, and the functions that pyopencl does not expose as needed."""

import contextlib
import ctypes
import ctypes.util
import functools
from collections.abc import Iterator
from ctypes import c_size_t, c_uint, c_void_p
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from scops.base.errors import DeviceError, Error, OutOfMemory

_NO_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)


def failure(action: str, code: int) -> Error:
    names = {int(value): name for name, value in vars(cl.status_code).items() if name.isupper()}
    kind = OutOfMemory if code in _NO_MEMORY else DeviceError
    return kind(f"OpenCL could not {action}: {names.get(code, code)}")


@contextlib.contextmanager
def attempt(action: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise failure(action, error.code) from error


@functools.cache
def native(name: str) -> Any | None:
    """A function of the loader that pyopencl uses, or None where it cannot be reached."""
    # Windows does not search a library's dependencies for a symbol. There the system's loader serves as well, because
    # every loader dispatches through a table inside the object that it is given.
    with contextlib.suppress(OSError, AttributeError):
        return getattr(ctypes.CDLL(_cl.__file__), name)
    if library := ctypes.util.find_library("OpenCL"):
        with contextlib.suppress(OSError, AttributeError):
            return getattr(ctypes.CDLL(library), name)
    return None


def raw_info(device: cl.Device, query: int, nbytes: int) -> bytes | None:
    """The answer to a device query that pyopencl does not know."""
    function, answer = native("clGetDeviceInfo"), ctypes.create_string_buffer(nbytes)
    if function is None or function(c_void_p(device.int_ptr), c_uint(query), c_size_t(nbytes), answer, None):
        return None
    return answer.raw


def extensions(device: cl.Device) -> list[str]:
    return device.extensions.split()


def is_nvidia(device: cl.Device) -> bool:
    """Whether this is a card under NVIDIA's own driver."""
    return "cl_nv_device_attribute_query" in extensions(device) and "NVIDIA" in device.platform.name


def is_intel_cpu(device: cl.Device) -> bool:
    """Whether this is a processor, of any make, under Intel's driver."""
    return bool(device.type & cl.device_type.CPU) and "Intel" in device.platform.name


def is_pocl(device: cl.Device) -> bool:
    return device.platform.name == "Portable Computing Language"
