"""Calls into the OpenCL loader: its errors as scops's, and the functions that pyopencl does not expose as needed."""

import contextlib
import ctypes
import ctypes.util
import functools
from collections.abc import Iterator
from ctypes import POINTER, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from scops.base.errors import DeviceError, Error, OutOfMemory

_LOADERS_OWN_TABLE = int.from_bytes(b"OPENCL31", "big")  # the mark of cl_khr_icd 2, whose drivers must be listed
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


def unlisted_platforms(library: Path) -> list[cl.Platform]:
    """The platform of a driver that the loader was not told of. It dispatches through a table in each object."""
    with contextlib.suppress(OSError, AttributeError):
        address_of = ctypes.CDLL(str(library)).clGetExtensionFunctionAddress
        address_of.restype, platform = c_void_p, c_void_p()
        if address := address_of(b"clIcdGetPlatformIDsKHR"):
            ctypes.CFUNCTYPE(ctypes.c_int, c_uint, c_void_p, c_void_p)(address)(1, ctypes.byref(platform), None)
        if platform.value and ctypes.cast(platform, POINTER(POINTER(c_size_t)))[0][0] != _LOADERS_OWN_TABLE:
            return [cl.Platform.from_int_ptr(platform.value)]
    return []


def raw_info(device: cl.Device, query: int, nbytes: int) -> bytes | None:
    """The answer to a device query that pyopencl does not know."""
    return _raw_answer("clGetDeviceInfo", [device], query, nbytes)


def raw_kernel_info(kernel: cl.Kernel, device: cl.Device, query: int, nbytes: int) -> bytes | None:
    return _raw_answer("clGetKernelWorkGroupInfo", [kernel, device], query, nbytes)


def _raw_answer(name: str, objects: list[Any], query: int, nbytes: int) -> bytes | None:
    function, answer = native(name), ctypes.create_string_buffer(nbytes)
    handles = [c_void_p(each.int_ptr) for each in objects]
    if function is None or function(*handles, c_uint(query), c_size_t(nbytes), answer, None):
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
