"""Loads a corrected copy of the `debug` extra's Oclgrind (21.10), in this process alone. The files stay as they are."""

import ctypes
import functools
import os
import re
import struct
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

from scops.base.errors import DeviceError

# The wheel names each library by a hash of its content.
_CORE, _DRIVER = "liboclgrind-3cb40ae3.so", "liboclgrind-rt-icd-9fd49082.so"
_LANE_TEST = bytes.fromhex("428b0c30 488b442410 4e8d2408 83f90b 7599")  # loads a lane's number; cmp $11, %ecx; jne
_SECTION = struct.Struct("<4xI16xQQ24x")  # an ELF section's type, offset and size
_DYNAMIC_SYMBOLS, _SYMBOL_BYTES, _WEAK, _UNIQUE = 11, 24, 2, 10


@functools.cache
def corrected_platform() -> cl.Platform | None:
    """The corrected Oclgrind's platform. It is None unless the OpenCL loader has loaded that very build."""
    maps = Path("/proc/self/maps").read_text("utf-8", "replace")
    paths = [Path(found[0]) for name in (_CORE, _DRIVER) if (found := re.search(f"/.*/{re.escape(name)}", maps))]
    if len(paths) < 2:
        return None
    try:
        _load(_with_shuffles_corrected(_copy(paths[0])))
        driver = _load(_copy(paths[1]))
    except OSError as error:
        raise DeviceError(f"debug mode cannot load Oclgrind from memory: {error}") from error
    platform = ctypes.c_void_p()
    driver.clIcdGetPlatformIDsKHR(1, ctypes.byref(platform), None)
    return cl.Platform.from_int_ptr(platform.value or 0)


def _copy(path: Path) -> bytearray:
    """The library under another name, and with no symbol that it must share.

    GCC marks some static variables as unique in a process, so Oclgrind's LLVM would share them with the newer LLVM of
    a driver such as PoCL, and crash.
    """
    image = bytearray(path.read_bytes()).replace(_CORE.encode(), _CORE.upper().encode())
    table, count = struct.unpack_from("<Q12xH", image, 0x28)
    for type, offset, size in _SECTION.iter_unpack(image[table : table + count * _SECTION.size]):
        if type == _DYNAMIC_SYMBOLS:
            info = np.frombuffer(image, np.uint8, size, offset)[4::_SYMBOL_BYTES]  # the binding is its upper half
            info[info >> 4 == _UNIQUE] -= _UNIQUE - _WEAK << 4
    return image


def _with_shuffles_corrected(image: bytearray) -> bytearray:
    """LLVM numbers a shuffle's unused lanes -1, and Oclgrind looks for 11.

    So it reads 4 GB out of bounds on as plain a thing as `(float4)(v.xy, 0, 1)`, and takes lane 11 for uninitialised.
    """
    image[image.index(_LANE_TEST) + _LANE_TEST.index(11)] = 0xFF
    return image


def _load(image: bytearray) -> ctypes.CDLL:
    if sys.platform != "linux":
        raise DeviceError("the debug device runs only on Linux")
    descriptor = os.memfd_create("oclgrind")  # stays open, or the next library would have the same path
    with open(descriptor, "wb", closefd=False) as file:
        file.write(image)
    return ctypes.CDLL(f"/proc/self/fd/{descriptor}", os.RTLD_DEEPBIND)  # its own symbols before those of a driver
