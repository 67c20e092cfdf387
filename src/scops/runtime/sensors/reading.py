"""One look at a card's sensors."""

from dataclasses import dataclass
from typing import Literal

Throttle = Literal["power limit", "temperature", "hardware slowdown", "power brake", "clock setting"]


@dataclass(frozen=True)
class Process:
    pid: int  # in a container, NVIDIA's driver may give the host's number
    used_bytes: int | None = None


@dataclass(frozen=True)
class Reading:
    """A field is None where the card or its driver does not give it. Each covers all programs on the card."""

    watts: float | None = None  # an average over up to a second
    limit_watts: float | None = None
    core_mhz: float | None = None
    most_core_mhz: float | None = None
    memory_mhz: float | None = None
    most_memory_mhz: float | None = None
    load: float | None = None  # the share of the time that kernels ran, over up to a second
    memory_load: float | None = None  # the share of it that the memory controller was busy
    celsius: float | None = None
    throttling: tuple[Throttle, ...] | None = None  # what holds the clocks down, other than idleness
    instant_watts: float | None = None  # over a tenth of a second at most
    # Only a thorough reading has the rest.
    bus_in_bytes_per_second: float | None = None  # to the card
    bus_out_bytes_per_second: float | None = None
    link_generation: int | None = None  # of PCI Express. It drops on an idle card.
    link_width: int | None = None
    most_link_width: int | None = None
    processes: tuple[Process, ...] | None = None
