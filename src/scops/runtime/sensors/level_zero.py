"""The sensors of Intel's cards, through Intel's binding of Level Zero's Sysman. Some need an administrator's rights.

This has run through that binding against a fake library, and not on a card.
"""

import functools
import time
from collections.abc import Callable
from ctypes import byref, c_double, c_uint32
from typing import Any

from scops.runtime.sensors.reading import Reading, Throttle

_THROTTLES: dict[Throttle, int] = {"power limit": 0x207, "temperature": 0x108, "power brake": 0x10}
_SHORTEST_SPAN_SECONDS, _LONGEST_SPAN_SECONDS = 0.05, 1.0


class _Rate:
    """The growth of a counter in each microsecond, since it was last asked for."""

    def __init__(self, sample: Callable[[], tuple[int, int] | None]) -> None:
        self._sample = sample  # gives the count and its time
        self._last: tuple[int, int] | None = None
        self._rate: float | None = None
        self._asked_at = -_LONGEST_SPAN_SECONDS

    def __call__(self) -> float | None:
        if (age := time.monotonic() - self._asked_at) < _SHORTEST_SPAN_SECONDS:
            return self._rate
        if age >= _LONGEST_SPAN_SECONDS:
            self._last = self._sample()
            time.sleep(_SHORTEST_SPAN_SECONDS if self._last else 0)
        before, now = self._last, self._sample()
        count, span = (now[0] - before[0], now[1] - before[1]) if before and now else (0, 0)
        self._rate = count / span if count >= 0 < span else None
        self._last, self._asked_at = now, time.monotonic()
        return self._rate


class LevelZero:
    def __init__(self, device: Any) -> None:
        zes = _library()
        self._memories = _handles(zes.zesDeviceEnumMemoryModules, zes.zes_mem_handle_t, device)
        self._powers = _handles(zes.zesDeviceEnumPowerDomains, zes.zes_pwr_handle_t, device)[:1]  # the whole card's
        self._temperatures = _handles(zes.zesDeviceEnumTemperatureSensors, zes.zes_temp_handle_t, device)
        self._clocks = {
            properties.type: (handle, properties.max)
            for handle in _handles(zes.zesDeviceEnumFrequencyDomains, zes.zes_freq_handle_t, device)
            if (properties := _ask(zes.zesFrequencyGetProperties, "freq_properties", handle))
        }
        self._engines = [
            handle
            for handle in _handles(zes.zesDeviceEnumEngineGroups, zes.zes_engine_handle_t, device)
            if (properties := _ask(zes.zesEngineGetProperties, "engine_properties", handle))
            and properties.type == zes.ZES_ENGINE_GROUP_COMPUTE_ALL
        ]
        self._watts, self._load = _Rate(self._energy), _Rate(self._activity)

    def read(self, thorough: bool) -> Reading:
        zes, load = _library(), self._load()
        core, most_core = self._clocks.get(zes.ZES_FREQ_DOMAIN_GPU, (None, 0))
        state = core and _ask(zes.zesFrequencyGetState, "freq_state", core)
        causes = state and tuple(name for name, bits in _THROTTLES.items() if state.throttleReasons & bits)
        degrees = [c_double() for _ in self._temperatures]
        for handle, value in zip(self._temperatures, degrees, strict=True):
            zes.zesTemperatureGetState(handle, byref(value))
        return Reading(
            watts=self.watts(),
            core_mhz=state.actual if state and state.actual > 0 else None,
            most_core_mhz=most_core if most_core > 0 else None,
            load=None if load is None else min(load, 1),
            celsius=max((value.value for value in degrees), default=0) or None,
            throttling=causes if state else None,
        )

    def watts(self) -> float | None:
        return self._watts() or None

    def joules(self) -> float | None:
        return energy[0] / 1e6 if (energy := self._energy()) else None

    def used_bytes(self) -> int | None:
        states = [_ask(_library().zesMemoryGetState, "mem_state", handle) for handle in self._memories]
        return sum(state.size - state.free for state in states) if states and all(states) else None

    def _energy(self) -> tuple[int, int] | None:
        counter = self._powers and _ask(_library().zesPowerGetEnergyCounter, "power_energy_counter", self._powers[0])
        return (counter.energy, counter.timestamp) if counter else None

    def _activity(self) -> tuple[int, int] | None:
        counter = self._engines and _ask(_library().zesEngineGetActivity, "engine_stats", self._engines[0])
        return (counter.activeTime, counter.timestamp) if counter else None


def find(pci: str | None) -> LevelZero | None:
    if not (pci and (zes := _library())):
        return None
    for driver in _handles(zes.zesDriverGet, zes.zes_driver_handle_t):
        for device in _handles(zes.zesDeviceGet, zes.zes_device_handle_t, driver):
            if properties := _ask(zes.zesDevicePciGetProperties, "pci_properties", device):
                address = properties.address
                if pci == f"{address.domain:04x}:{address.bus:02x}:{address.device:02x}.0":
                    return LevelZero(device)
    return None


def _handles(query: Callable[..., int], kind: Any, *owner: Any) -> list[Any]:
    if query(*owner, byref(count := c_uint32()), None):
        return []
    handles = (kind * count.value)()
    return [] if query(*owner, byref(count), handles) else list(handles[: count.value])


def _ask(query: Callable[..., int], structure: str, handle: Any) -> Any:
    """The filled structure, or None where the card or this user's rights do not allow the query."""
    zes = _library()
    answer = getattr(zes, f"zes_{structure}_t")()
    if hasattr(answer, "stype"):
        answer.stype = getattr(zes, f"ZES_STRUCTURE_TYPE_{structure.upper()}")
    return None if query(handle, byref(answer)) else answer


@functools.cache
def _library() -> Any:
    try:
        import pyzes

        return None if pyzes.zesInit(0) else pyzes
    except Exception:  # it raises this very class where Intel's driver is absent
        return None
