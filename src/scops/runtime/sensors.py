"""What a card says of its own state, through NVIDIA's management library. Nothing here changes a setting."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from scops.runtime.memory import empty_pools


class Sensors:
    """A reading is None where the card or its driver does not give it. Each covers all programs on the card."""

    def __init__(self, device_id: str) -> None:
        self._card = None
        if device_id.startswith("GPU-") and (nvml := _library()):
            with contextlib.suppress(nvml.NVMLError):
                self._card = nvml.nvmlDeviceGetHandleByUUID(device_id)

    def load(self) -> float | None:
        """The share of the time that kernels ran, over up to a second."""
        return self._read(lambda nvml: nvml.nvmlDeviceGetUtilizationRates(self._card).gpu / 100)

    def joules(self) -> float | None:
        """A running total, which moves about ten times a second."""
        return self._read(lambda nvml: nvml.nvmlDeviceGetTotalEnergyConsumption(self._card) / 1000)

    def used_bytes(self) -> float | None:
        empty_pools()  # what they hold is there for the taking
        return self._read(lambda nvml: nvml.nvmlDeviceGetMemoryInfo(self._card).used)

    def is_exclusive(self) -> bool:
        """Whether only one process at a time may compute on the card."""
        return bool(self._read(lambda nvml: nvml.nvmlDeviceGetComputeMode(self._card)))

    def _read(self, query: Callable[[Any], float]) -> float | None:
        if self._card is not None:
            with contextlib.suppress(_library().NVMLError):
                return query(_library())
        return None


def nvidia_driver() -> str:
    """Its full version, of which CUDA tells only a part; or nothing."""
    if nvml := _library():
        with contextlib.suppress(nvml.NVMLError):
            return str(nvml.nvmlSystemGetDriverVersion())
    return ""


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
