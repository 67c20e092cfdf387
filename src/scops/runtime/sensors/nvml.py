"""The sensors of NVIDIA's cards, through its management library."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from scops.runtime.sensors.reading import Process, Reading, Throttle

_THROTTLES: dict[Throttle, int] = {
    "power limit": 0x4,
    "temperature": 0x20 | 0x40,
    "hardware slowdown": 0x8,
    "power brake": 0x80,
    "clock setting": 0x2,
}
_CORE, _MEMORY = 1, 2  # NVML_CLOCK_SM and NVML_CLOCK_MEM
_INSTANT_POWER = 186  # NVML_FI_DEV_POWER_INSTANT
_SENT, _RECEIVED = 0, 1  # NVML_PCIE_UTIL_TX_BYTES and _RX_BYTES


class Nvml:
    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def read(self, thorough: bool) -> Reading:
        get, load = self.get, self.get("UtilizationRates")
        reasons = get("CurrentClocksEventReasons")
        reasons = get("CurrentClocksThrottleReasons") if reasons is None else reasons  # its name before driver 535
        reading = Reading(
            watts=self.watts(),
            limit_watts=_scaled(get("EnforcedPowerLimit"), 1e-3),
            core_mhz=get("ClockInfo", _CORE),
            most_core_mhz=get("MaxClockInfo", _CORE),
            memory_mhz=get("ClockInfo", _MEMORY),
            most_memory_mhz=get("MaxClockInfo", _MEMORY),
            load=load and load.gpu / 100,
            memory_load=load and load.memory / 100,
            celsius=get("Temperature", 0),
            throttling=None if reasons is None else tuple(name for name, bits in _THROTTLES.items() if reasons & bits),
            instant_watts=self._instant_watts(),
        )
        if not thorough:
            return reading
        running = get("ComputeRunningProcesses")
        return replace(
            reading,
            bus_in_bytes_per_second=_scaled(get("PcieThroughput", _RECEIVED), 1e3),
            bus_out_bytes_per_second=_scaled(get("PcieThroughput", _SENT), 1e3),
            link_generation=get("CurrPcieLinkGeneration"),
            link_width=get("CurrPcieLinkWidth"),
            most_link_width=get("MaxPcieLinkWidth"),
            processes=None if running is None else tuple(Process(each.pid, each.usedGpuMemory) for each in running),
        )

    def watts(self) -> float | None:
        return _scaled(self.get("PowerUsage"), 1e-3) or None

    def joules(self) -> float | None:
        millijoules = self.get("TotalEnergyConsumption")
        return None if millijoules is None else float(millijoules / 1000)

    def used_bytes(self) -> int | None:
        return int(memory.used) if (memory := self.get("MemoryInfo")) else None

    def get(self, name: str, *arguments: object) -> Any:
        """A query's answer, or None where the card, its driver or the binding lacks the query."""
        return _ask(getattr(_library(), f"nvmlDeviceGet{name}", None), self._handle, *arguments)

    def _instant_watts(self) -> float | None:
        fields = self.get("FieldValues", [_INSTANT_POWER])
        return _scaled(fields[0].value.uiVal, 1e-3) or None if fields and not fields[0].nvmlReturn else None


def find(device_id: str, pci: str | None) -> Nvml | None:
    """Finds a card by its ID or PCI address: two cards may share a name, and each API has its own order."""
    handle = None
    if device_id.startswith("GPU-") and (nvml := _library()):
        handle = _ask(nvml.nvmlDeviceGetHandleByUUID, device_id)
    if handle is None and pci and (nvml := _library()):
        handle = _ask(nvml.nvmlDeviceGetHandleByPciBusId, pci)
    return None if handle is None else Nvml(handle)


def nvidia_driver() -> str:
    """The driver's full version, of which CUDA tells only a part; or nothing."""
    return str(_ask(getattr(_library(), "nvmlSystemGetDriverVersion", None)) or "")


def _ask(query: Callable[..., Any] | None, *arguments: object) -> Any:
    if query:
        # The second, for a driver that is older than the binding, is no kind of the first.
        with contextlib.suppress(_library().NVMLError, getattr(_library(), "NVMLLibraryMismatchError", ImportError)):
            return query(*arguments)
    return None


def _scaled(value: int | None, factor: float) -> float | None:
    return None if value is None else value * factor


@functools.cache
def _library() -> Any:
    try:
        import pynvml
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None
    return pynvml
