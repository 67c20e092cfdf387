"""The sensors of AMD's cards on Windows, through AMD's binding of ADLX.

This has run against a stand-in for that binding, and not on a card.
"""

import functools
from typing import Any

from scops.runtime.sensors.reading import Reading


class Adlx:
    """It keeps none of the library's objects, as none may outlive the library at exit."""

    def __init__(self, bus: int) -> None:
        self._bus = bus

    def read(self, thorough: bool) -> Reading:
        if (metrics := self._metrics()) is None:
            return Reading()
        usage = metrics.GPUUsage()
        return Reading(
            watts=metrics.GPUTotalBoardPower() or metrics.GPUPower() or None,  # before RDNA 3, only the chip's
            core_mhz=metrics.GPUClockSpeed(),
            memory_mhz=metrics.GPUVRAMClockSpeed(),
            load=None if usage is None else usage / 100,
            celsius=metrics.GPUTemperature(),
        )

    def watts(self) -> float | None:
        return self.read(thorough=False).watts

    def joules(self) -> None:
        """There is no counter."""

    def used_bytes(self) -> int | None:
        metrics = self._metrics()
        megabytes = None if metrics is None else metrics.GPUVRAM()
        return None if megabytes is None else int(megabytes) << 20

    def _metrics(self) -> Any:
        gpu, monitor = _gpu_on(self._bus), _library().GetSystemServices().GetPerformanceMonitoringServices()
        return None if gpu is None or monitor is None else monitor.GetCurrentGPUMetrics(gpu)


def find(pci: str | None) -> Adlx | None:
    if not (pci and _library()):
        return None
    bus = int(pci.split(":")[1], 16)
    return None if _gpu_on(bus) is None else Adlx(bus)


def _gpu_on(bus: int) -> Any:
    """The second byte of a GPU's id is its PCI bus."""
    gpus = _library().GetSystemServices().GetGPUs() or ()
    return next((gpu for gpu in gpus if gpu.UniqueId() >> 8 & 0xFF == bus), None)


@functools.cache
def _library() -> Any:
    try:
        from adlx import ADLX
    except ImportError:
        return None
    helper = ADLX.ADLXHelper()
    return helper if helper.Initialize() == ADLX.ADLX_RESULT.ADLX_OK else None
