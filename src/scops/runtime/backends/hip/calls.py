"""Calls into the HIP runtime, with its status codes as scops's errors. Numbers are those of hip_runtime_api.h 6."""

import ctypes
import functools
import re
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from scops.base.errors import DeviceError, OutOfMemory
from scops.compiler.hiprtc import INSTALL_ROCM, libraries, why_unloadable

OUT_OF_MEMORY, NO_DEVICE, INVALID_DEVICE, NOT_READY = 2, 100, 101, 600

_LIBRARY = re.compile(r"libamdhip64\.so\.([6-9]|\d\d)|amdhip64_([6-9]|\d\d)\.dll")
_ATTRIBUTES = {
    "ClockRate": 5,
    "Integrated": 16,
    "L2CacheSize": 19,
    "MaxBlockDimX": 26,
    "MaxBlockDimY": 27,
    "MaxBlockDimZ": 28,
    "MaxThreadsPerBlock": 56,
    "MultiprocessorCount": 63,
    "MaxSharedMemoryPerBlock": 74,
    "WarpSize": 87,
}
_PROPERTIES_BYTES, _TARGET_OFFSET = 1472, 1160  # hipDeviceProp_tR0600, and its gcnArchName
_TYPES = {"p": c_void_p, "i": c_int, "u": c_uint, "z": c_size_t}
# Each function's parameters, as a pointer, an int, an unsigned or a size.
SIGNATURES = {
    "hipInit": "u",
    "hipRuntimeGetVersion": "p",
    "hipGetDeviceCount": "p",
    "hipGetDevice": "p",
    "hipSetDevice": "i",
    "hipDeviceGetName": "pii",
    "hipDeviceGetPCIBusId": "pii",
    "hipDeviceGetAttribute": "pii",
    "hipDeviceTotalMem": "pi",
    "hipDeviceSynchronize": "",
    "hipGetDevicePropertiesR0600": "pi",
    "hipGetLastError": "",
    "hipMalloc": "pz",
    "hipFree": "p",
    "hipHostMalloc": "pzu",
    "hipHostFree": "p",
    "hipPointerGetAttribute": "pip",
    "hipMemcpyHtoDAsync": "ppzp",
    "hipMemcpyDtoHAsync": "ppzp",
    "hipMemcpyDtoDAsync": "ppzp",
    "hipMemsetD32Async": "pizp",
    "hipModuleLoadData": "pp",
    "hipModuleUnload": "p",
    "hipModuleGetFunction": "ppp",
    "hipFuncGetAttribute": "pip",
    "hipModuleLaunchKernel": "puuuuuuuppp",
    "hipStreamCreateWithFlags": "pu",
    "hipStreamDestroy": "p",
    "hipStreamSynchronize": "p",
    "hipStreamWaitEvent": "ppu",
    "hipStreamBeginCapture": "pi",
    "hipStreamEndCapture": "pp",
    "hipGraphInstantiate": "ppppz",
    "hipGraphLaunch": "pp",
    "hipGraphDestroy": "p",
    "hipGraphExecDestroy": "p",
    "hipEventCreateWithFlags": "pu",
    "hipEventDestroy": "p",
    "hipEventRecord": "pp",
    "hipEventQuery": "p",
    "hipEventElapsedTime": "ppp",
}


@functools.cache
def runtime() -> ctypes.CDLL:
    """The first that sees a card, as a newer one may have dropped it, or else the first. Raises DeviceError."""
    loaded: dict[str, ctypes.CDLL] = {}  # by major version, as two copies of one would share their dependencies
    failures = []
    for path in libraries(_LIBRARY):
        if (major := "".join(re.findall(r"(?:\.so\.|_)(\d+)", path.name))) in loaded:
            continue
        try:
            library = ctypes.CDLL(str(path))
            for name, codes in SIGNATURES.items():
                getattr(library, name).argtypes = [_TYPES[code] for code in codes]
        except (OSError, AttributeError) as error:  # built for another system, or incomplete
            failures.append(why_unloadable(path, error))
            continue
        library.hipGetErrorName.restype = c_char_p
        if not (library.hipInit(0) or library.hipGetDeviceCount(byref(count := c_int()))) and count.value:
            return library
        loaded[major] = library
    if loaded:
        return next(iter(loaded.values()))
    raise DeviceError(failures[0] if failures else f"found no HIP runtime: for an AMD card, {INSTALL_ROCM}")


def check(action: str, status: int) -> None:
    if status:
        runtime().hipGetLastError()  # clears it, or another library would take it for its own
        name = (runtime().hipGetErrorName(status) or b"").decode() or status
        raise (OutOfMemory if status == OUT_OF_MEMORY else DeviceError)(f"{action} failed with {name}")


def call(name: str, *arguments: object) -> None:
    check(name, getattr(runtime(), name)(*arguments))


def ask(kind: Any, name: str, *arguments: object) -> Any:
    """What a function gives through its first parameter."""
    call(name, byref(answer := kind()), *arguments)
    return answer.value


def attribute(card: int, name: str) -> int:
    return int(ask(c_int, "hipDeviceGetAttribute", _ATTRIBUTES[name], card))


def text(name: str, card: int) -> str:
    return str(ask(ctypes.c_char * 256, name, 255, card).decode(errors="replace").strip())


def target(card: int) -> str:
    """What to compile for, such as "gfx90a:sramecc+:xnack-"."""
    call("hipGetDevicePropertiesR0600", properties := ctypes.create_string_buffer(_PROPERTIES_BYTES), card)
    return properties.raw[_TARGET_OFFSET:].partition(b"\0")[0].decode(errors="replace")


class HipContext:
    """One card. It is current only during a call, so any thread may call, beside any other library."""

    def __init__(self, card: int) -> None:
        self.card = card

    def __call__(self, name: str, *arguments: object) -> None:
        check(name, self.unchecked(name, *arguments))

    def ask(self, kind: Any, name: str, *arguments: object) -> Any:
        self(name, byref(answer := kind()), *arguments)
        return answer.value

    def unchecked(self, name: str, *arguments: object) -> int:
        if (current := ask(c_int, "hipGetDevice")) == self.card:
            return int(getattr(runtime(), name)(*arguments))
        call("hipSetDevice", self.card)
        try:
            return int(getattr(runtime(), name)(*arguments))
        finally:
            runtime().hipSetDevice(current)
