"""The sensors of AMD's cards on Linux, from the files of the amdgpu driver. Any may be absent.

This has run against copies of those files, and not on a card.
"""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

from scops.runtime.sensors.reading import Process, Reading

DEVICES, PROCESSES = Path("/sys/bus/pci/devices"), Path("/proc")
_GENERATIONS = {2.5: 1, 5.0: 2, 8.0: 3, 16.0: 4, 32.0: 5, 64.0: 6}  # by gigatransfers a second


class Amdgpu:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._monitor = min(folder.glob("hwmon/hwmon*"), default=folder)

    def read(self, thorough: bool) -> Reading:
        folder, monitor = self._folder, self._monitor
        (core, most_core), (memory, most_memory) = _levels(folder / "pp_dpm_sclk"), _levels(folder / "pp_dpm_mclk")
        mode = _text(folder / "power_dpm_force_performance_level").strip()
        reading = Reading(
            watts=self.watts(),
            limit_watts=_number(monitor / "power1_cap", 1e6) or None,
            core_mhz=_number(monitor / "freq1_input", 1e6) or core,
            most_core_mhz=most_core,
            memory_mhz=_number(monitor / "freq2_input", 1e6) or memory,
            most_memory_mhz=most_memory,
            load=_number(folder / "gpu_busy_percent", 100),
            memory_load=_number(folder / "mem_busy_percent", 100),
            celsius=_number(monitor / "temp1_input", 1e3),
            throttling=("clock setting",) if mode == "low" or mode.startswith("profile_min") else None,
        )
        if not thorough:
            return reading
        port = _outer_port(folder)
        return replace(
            reading,
            link_generation=_GENERATIONS.get(_number(port / "current_link_speed") or 0),
            link_width=int(_number(port / "current_link_width") or 0) or None,
            most_link_width=int(_number(port / "max_link_width") or 0) or None,
            processes=tuple(self._processes()),
        )

    def watts(self) -> float | None:
        return _number(self._monitor / "power1_average", 1e6) or _number(self._monitor / "power1_input", 1e6) or None

    def joules(self) -> None:
        """There is no counter that can be trusted on every card."""

    def used_bytes(self) -> float | None:
        return _number(self._folder / "mem_info_vram_used")

    def _processes(self) -> list[Process]:
        """The processes that hold the card open, as far as this user may see them."""
        found = []
        for process in PROCESSES.glob("[0-9]*"):
            with contextlib.suppress(OSError):
                cards = [link.name for link in (process / "fd").iterdir() if _is_card(link)]
                if any(self._folder.name in _text(process / "fdinfo" / name) for name in cards):
                    found.append(Process(int(process.name)))
        return sorted(found, key=lambda process: process.pid)


def find(pci: str | None) -> Amdgpu | None:
    return Amdgpu(DEVICES / pci) if pci and _text(DEVICES / pci / "vendor").strip() == "0x1002" else None


def _outer_port(folder: Path) -> Path:
    """From Vega on, a card has two bridges of its own before its GPU, whose inner links always show full speed."""
    port = folder.resolve()
    while (_text(port.parent / "vendor").strip(), _text(port.parent / "class")[:6]) == ("0x1002", "0x0604"):
        port = port.parent
    return port


def _is_card(link: Path) -> bool:
    with contextlib.suppress(OSError):
        return link.readlink().is_relative_to("/dev/dri")
    return False


def _text(path: Path) -> str:
    """A card that sleeps refuses to be read."""
    with contextlib.suppress(OSError):
        return path.read_text("ascii", errors="replace")
    return ""


def _number(path: Path, divisor: float = 1) -> float | None:
    match = re.match(r"\d{1,20}(\.\d+)?", _text(path))
    return float(match[0]) / divisor if match else None


def _levels(path: Path) -> tuple[float | None, float | None]:
    """The present clock and the highest, from lines such as `1: 1800Mhz *`."""
    levels = re.findall(r"(\d{1,9}) ?mhz( *\*)?", _text(path).lower())
    present = next((float(mhz) for mhz, star in levels if star), None)
    return present, max((float(mhz) for mhz, _ in levels), default=None)
