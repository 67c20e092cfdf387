"""The sensors of one card, whoever made it."""

from typing import Any, Self

from scops.runtime.device import Device
from scops.runtime.memory.allocator import empty_pools
from scops.runtime.sensors import adlx, amdgpu, level_zero, nvml
from scops.runtime.sensors.reading import Reading

AVERAGING_SECONDS = 1.1  # that a power reading may look back


class Sensors:
    """A reading is None where the card or its driver does not give it. Each covers all programs on the card."""

    def __init__(self, device_id: str, pci: str | None = None) -> None:
        self._nvidia = nvml.find(device_id, pci)
        self._source = self._nvidia or amdgpu.find(pci) or adlx.find(pci) or level_zero.find(pci)

    @classmethod
    def of(cls, device: Device) -> Self:
        """The sensors of a device, which stays unopened."""
        return cls(device.id, device._card.pci)

    def read(self, thorough: bool = False) -> Reading:
        """A thorough one adds the bus and the processes, and takes some 50 ms."""
        return self._source.read(thorough) if self._source else Reading()

    def load(self) -> float | None:
        """The share of the time that kernels ran, over up to a second."""
        rates = self._of_nvidia("UtilizationRates")
        return float(rates.gpu / 100) if rates else self.read().load

    def joules(self) -> float | None:
        """A running total, which moves about ten times a second. It can be slow to get, so a reading leaves it out."""
        return self._source.joules() if self._source else None

    def watts(self) -> float | None:
        """An average over up to a second."""
        return self._source.watts() if self._source else None

    def used_bytes(self) -> float | None:
        empty_pools()  # what they hold is there for the taking
        return self._source.used_bytes() if self._source else None

    def is_exclusive(self) -> bool:
        """Whether only one process at a time may compute on the card."""
        return bool(self._of_nvidia("ComputeMode"))

    def _of_nvidia(self, query: str) -> Any:
        return self._nvidia.get(query) if self._nvidia else None
