"""Loads the HIP runtime, and says which cards it offers."""

import functools
import re
from ctypes import byref, c_int

from scops.base.errors import DeviceError, Error, missing_extra
from scops.compiler import hiprtc
from scops.compiler.cache import cached
from scops.compiler.rtc import NoCompiler
from scops.runtime.backends.hip.calls import INVALID_DEVICE, NO_DEVICE, ask, attribute, check, runtime, target, text
from scops.runtime.backends.probe import run_isolated
from scops.runtime.backends.protocol import Hardware, Offer, Survey

_LANES = 64  # FP32 lanes in a compute unit


def survey() -> Survey:
    try:
        library, count = runtime(), c_int()
    except DeviceError as error:
        return Survey(obstacle=str(error))
    try:
        if (status := library.hipInit(0) or library.hipGetDeviceCount(byref(count))) in (NO_DEVICE, INVALID_DEVICE):
            return Survey()
        check("starting HIP", status)
        return Survey([offer(card) for card in range(count.value)])
    except DeviceError as error:
        return Survey(obstacle=f"{error}: restart, or reinstall ROCm")


def offer(card: int) -> Offer:
    from scops.runtime.backends.hip.backend import Hip, limits_of

    # No UUID: HIP's differs from OpenCL's, and a card's id must not depend on whether ROCm is installed.
    address = re.fullmatch(r"(\w+):(\w+):(\w+)\.\w", text("hipDeviceGetPCIBusId", card))
    hardware = Hardware(
        name=text("hipDeviceGetName", card) or target(card),
        kind="gpu",
        pci=(int(address[1], 16), int(address[2], 16), int(address[3], 16)) if address else None,
        amd=True,
        speed=attribute(card, "MultiprocessorCount") * attribute(card, "ClockRate") / 1000 * _LANES,
        cache=attribute(card, "L2CacheSize"),
    )
    version = ask(c_int, "hipRuntimeGetVersion")
    return Offer(
        hardware,
        api="hip",
        driver="amd",
        open=lambda: Hip(card, hiprtc.find()),
        limits=lambda: limits_of(card),
        software=lambda: f"HIP {version}, {hiprtc.find()}",
        probe=functools.cache(lambda: _obstacle(card, hardware, version)),
    )


def _obstacle(card: int, hardware: Hardware, version: int) -> str | None:
    """ROCm offers cards that it cannot drive, and may then end the process. So the probe runs in another one."""
    from scops.compiler.cuda import missing_translator, own_digest
    from scops.compiler.hip import identity
    from scops.runtime.backends.hip.probe import run

    if missing_translator():
        return missing_extra("hip", "HIP")
    try:
        software = [str(version), identity(hiprtc.find()), own_digest()]
        key = ["hip trial", *software, target(card), hardware.name, str(hardware.pci)]
        cached(key, lambda: run_isolated(run, offer, card))
    except NoCompiler as error:
        return str(error)
    except Error as error:
        reason = " ".join(str(error).split())[:300]
        return f"HIP fails on a trial kernel ({reason}): use OpenCL, or a ROCm that supports this card"
    return None
