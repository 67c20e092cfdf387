"""Calls into the CUDA driver, with its status codes as scops's errors."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from cuda.bindings import driver

from scops.base.errors import DeviceError, OutOfMemory

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def check(name: str, status: Any) -> None:
    if status != driver.CUresult.CUDA_SUCCESS:
        kind = OutOfMemory if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY else DeviceError
        raise kind(f"{name} failed with {status.name}")


def unchecked(name: str, *arguments: object) -> Any:
    """The status, followed by the results."""
    try:
        return getattr(driver, name)(*arguments)
    except (RuntimeError, ValueError) as error:  # no such library or function, or a status that the bindings lack
        raise DeviceError(f"{name} failed: {str(error).strip().splitlines()[0]}") from error


def call(name: str, *arguments: object) -> Any:
    """The first result of a driver function, if it has any."""
    status, *results = unchecked(name, *arguments)
    check(name, status)
    return results[0] if results else None


def attribute(card: Any, name: str) -> int:
    return int(call("cuDeviceGetAttribute", getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), card))


def card_name(card: Any) -> str:
    return str(call("cuDeviceGetName", 256, card).partition(b"\0")[0].decode(errors="replace").strip())


def capability(card: Any) -> int:
    return 10 * attribute(card, "COMPUTE_CAPABILITY_MAJOR") + attribute(card, "COMPUTE_CAPABILITY_MINOR")


class CudaContext:
    """A card's primary context. It is current only during a call, so any thread may call, beside any other library."""

    def __init__(self, card: Any) -> None:
        self.handle = call("cuDevicePrimaryCtxRetain", card)

    def __call__(self, name: str, *arguments: object) -> Any:
        status, *results = self.unchecked(name, *arguments)
        check(name, status)
        return results[0] if results else None

    def unchecked(self, name: str, *arguments: object) -> Any:
        check("cuCtxPushCurrent", *driver.cuCtxPushCurrent(self.handle))
        try:
            return unchecked(name, *arguments)
        finally:
            driver.cuCtxPopCurrent()

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Makes the context current, for a call that bypasses the bindings."""
        call("cuCtxPushCurrent", self.handle)
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()
