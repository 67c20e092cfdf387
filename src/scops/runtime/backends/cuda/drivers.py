"""Loads the CUDA driver, and says which cards it offers."""

import functools
import os
from typing import Any

from cuda.bindings import driver

from scops.base.errors import DeviceError
from scops.compiler.cuda import missing_translator
from scops.compiler.nvrtc import choose
from scops.compiler.rtc import NoCompiler
from scops.runtime import chips
from scops.runtime.backends.cuda.backend import Cuda, limits_of
from scops.runtime.backends.cuda.calls import attribute, call, capability, card_name, unchecked
from scops.runtime.backends.protocol import Hardware, Offer, Survey

_OLDEST_DRIVER = 12000
_DRIVERS = "install driver 525 or newer, but none after 580 for Maxwell, Pascal or Volta. Older cards use OpenCL"
_NO_DRIVER = f"found no NVIDIA driver for CUDA 12 or later: {_DRIVERS}"


def survey() -> Survey:
    try:
        (status,) = unchecked("cuInit", 0)
    except DeviceError:
        return Survey(obstacle=_NO_DRIVER)
    if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        return Survey()
    if status == driver.CUresult.CUDA_ERROR_INVALID_DEVICE and "CUDA_VISIBLE_DEVICES" in os.environ:
        return Survey()
    if status != driver.CUresult.CUDA_SUCCESS:
        return Survey(obstacle=f"the CUDA driver does not start ({status.name}): restart, or reinstall the driver")
    try:
        version = call("cuDriverGetVersion")
        return Survey([_offer(call("cuDeviceGet", index), version) for index in range(call("cuDeviceGetCount"))])
    except DeviceError as error:
        return Survey(obstacle=f"{error}: restart, or reinstall the driver")


def _offer(card: Any, version: int) -> Offer:
    chip = chips.nvidia(capability(card), card_name(card))
    hardware = Hardware(
        name=card_name(card),
        kind="gpu",
        uuid=bytes(call("cuDeviceGetUuid", card).bytes),
        pci=(attribute(card, "PCI_DOMAIN_ID"), attribute(card, "PCI_BUS_ID"), attribute(card, "PCI_DEVICE_ID")),
        nvidia=True,
        speed=attribute(card, "MULTIPROCESSOR_COUNT") * attribute(card, "CLOCK_RATE") / 1000 * chip.lanes,
        cache=attribute(card, "L2_CACHE_SIZE"),
        chip=chip,
        has_watchdog=bool(attribute(card, "KERNEL_EXEC_TIMEOUT")),
    )
    compiler = functools.cache(lambda: choose(version, capability(card)))

    def probe() -> str | None:
        try:
            compiler()
        except NoCompiler as error:
            return str(error)
        return missing_translator()

    return Offer(
        hardware,
        api="cuda",
        driver="nvidia",
        open=lambda: Cuda(card, compiler()),
        limits=lambda: limits_of(card),
        software=lambda: f"CUDA {version}, {compiler()}",
        obstacle=_obstacle(card, version),
        probe=probe,
    )


def _obstacle(card: Any, version: int) -> str | None:
    offered = f"the driver offers CUDA {version // 1000}.{version % 1000 // 10}"
    if version < _OLDEST_DRIVER:
        return f"{offered} and scops needs 12: {_DRIVERS}"
    if driver.CUDA_VERSION >= 13000 and version < 12080:  # these bindings time events by a function new in 12.8
        return f'{offered}, too old for cuda-bindings 13: update it, or run  pip install "cuda-bindings<13"'
    if attribute(card, "COMPUTE_MODE") == int(driver.CUcomputemode.CU_COMPUTEMODE_PROHIBITED):
        return "the card's compute mode is 'prohibited': ask its administrator to allow computing"
    return None
