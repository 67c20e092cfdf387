"""Loads the HIP runtime, and says which cards it offers."""

import contextlib
import functools
import re
from ctypes import byref, c_int
from typing import NamedTuple

from scops.base.errors import DeviceError, Error, missing_extra
from scops.base.store import Record
from scops.compiler import hiprtc
from scops.compiler.cache import cached
from scops.compiler.rtc import NoCompiler
from scops.runtime import chips
from scops.runtime.backends.hip.calls import INVALID_DEVICE, NO_DEVICE, ask, attribute, check, runtime, target, text
from scops.runtime.backends.probe import run_isolated
from scops.runtime.backends.protocol import Hardware, Offer, Survey
from scops.runtime.cards import disabled


class _Trial(NamedTuple):
    uses_graphs: bool = False
    obstacle: str | None = None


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


def offer(card: int, uses_graphs: bool | None = None) -> Offer:
    """By default the trial decides whether batches are graphs."""
    from scops.runtime.backends.hip.backend import Hip, limits_of

    # No UUID: HIP's differs from OpenCL's, and a card's id must not depend on whether ROCm is installed.
    address = re.fullmatch(r"(\w+):(\w+):(\w+)\.\w", text("hipDeviceGetPCIBusId", card))
    chip = chips.amd(target(card))
    hardware = Hardware(
        name=text("hipDeviceGetName", card) or chip.name,
        kind="gpu",
        pci=(int(address[1], 16), int(address[2], 16), int(address[3], 16)) if address else None,
        amd=True,
        speed=attribute(card, "MultiprocessorCount") * attribute(card, "ClockRate") / 1000 * chip.lanes,
        cache=max(attribute(card, "L2CacheSize"), chip.cache),
        chip=chip,
    )
    version = ask(c_int, "hipRuntimeGetVersion")
    trial = functools.cache(lambda: _trial(card, hardware, version) if uses_graphs is None else _Trial(uses_graphs))
    return Offer(
        hardware,
        api="hip",
        driver="amd",
        open=lambda: Hip(card, hiprtc.find(), trial().uses_graphs),
        limits=lambda: limits_of(card),
        software=lambda: f"HIP {version}, {hiprtc.find()}",
        probe=lambda: trial().obstacle,
    )


def _trial(card: int, hardware: Hardware, version: int) -> _Trial:
    """ROCm offers cards that it cannot drive, and may then end the process. So the probe runs in another one."""
    from scops.compiler.cuda import missing_translator, own_digest
    from scops.compiler.hip import identity
    from scops.runtime.backends.hip.probe import run

    if missing_translator():
        return _Trial(obstacle=missing_extra("hip", "HIP"))
    may_use_graphs = "hip:graphs" not in disabled()

    def attempt() -> Record:
        """Some releases replay large graphs wrongly, or crash in them."""
        if may_use_graphs:
            with contextlib.suppress(Error):
                return run_isolated(run, offer, card, True)
        return run_isolated(run, offer, card, False)

    try:
        software = [str(version), identity(hiprtc.find()), own_digest(), str(may_use_graphs)]
        key = ["hip trial 2", *software, target(card), hardware.name, str(hardware.pci)]
        return _Trial(cached(key, attempt).fields["uses_graphs"])
    except NoCompiler as error:
        return _Trial(obstacle=str(error))
    except Error as error:
        reason, remedy = " ".join(str(error).split())[:300], "use OpenCL, or a ROCm that supports this card"
        return _Trial(obstacle=f"HIP fails on a trial kernel ({reason}): {remedy}")
