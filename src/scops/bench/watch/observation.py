"""Samples a card's sensors and its feeder for a while."""

import collections
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from scops.base.errors import InputError
from scops.bench.watch import feeder
from scops.runtime.cards import inventory
from scops.runtime.discovery import Which, chosen_cards
from scops.runtime.sensors import Reading, Sensors

SHORTEST_SECONDS, LONGEST_SECONDS = 0.5, 3600
_PAUSE_SECONDS, _THOROUGH_EVERY = 0.2, 3
_BUSY = 0.5  # a reading with less load says nothing of the clocks under load
_BYTES_PER_LANE = {1: 0.25e9, 2: 0.5e9, 3: 0.985e9, 4: 1.97e9, 5: 3.94e9, 6: 7.56e9}  # a second, by generation


@dataclass(frozen=True)
class CardObservation:
    """Loads and power are means. Clocks are medians, under load if there was any. None means "not available"."""

    device: str
    seconds: float
    load: float | None = None
    memory_load: float | None = None
    watts: float | None = None
    limit_watts: float | None = None
    celsius: float | None = None
    core_mhz: float | None = None
    most_core_mhz: float | None = None
    memory_mhz: float | None = None
    most_memory_mhz: float | None = None
    throttling: dict[str, float] | None = None  # the share of the time, by cause
    bus_load: float | None = None  # in the busier direction, over what the link can carry
    link_width: float | None = None
    most_link_width: float | None = None
    feeders: list[feeder.Feeder] = field(default_factory=list)  # the busiest first


def observe(which: Which, seconds: float, pid: int | None, on_start: Callable[[str], object]) -> CardObservation:
    """Watches a card, by default the busiest. It opens no context, which would take memory and wake the card."""
    if not SHORTEST_SECONDS <= seconds <= LONGEST_SECONDS:
        raise InputError(
            f"--seconds must be from {SHORTEST_SECONDS} to {LONGEST_SECONDS} without --log, not {seconds:g}"
        )
    if pid is not None and feeder.can_see_processes() and not feeder.exists(pid):
        raise InputError(f"there is no process {pid}")
    name, sensors = busiest(which)
    first = sensors.read(thorough=True)
    if first == Reading() and pid is None:
        return CardObservation(name, 0.0)
    on_start(name)
    meters = feeder.suspects(each.pid for each in first.processes or ()) if pid is None else [feeder.ThreadMeter(pid)]
    readings, start = [first], time.monotonic()
    while (left := start + seconds - time.monotonic()) > 0:
        time.sleep(min(left, _PAUSE_SECONDS))
        readings.append(sensors.read(thorough=len(readings) % _THOROUGH_EVERY == 0))
        for meter in meters:
            meter.read()
    feeders = [found for meter in meters if (found := meter.result())]
    return summarise(name, time.monotonic() - start, readings, feeders)


def busiest(which: Which) -> tuple[str, Sensors]:
    """The name and the sensors of the chosen card, or of the busiest."""
    if not (cards := chosen_cards(inventory(), which)):
        raise InputError("there is no device to watch: see `scops devices`")
    return max(((card.name, Sensors(card.id, card.pci)) for card in cards), key=lambda c: c[1].load() or 0)


def summarise(
    name: str, seconds: float, readings: Sequence[Reading], feeders: Sequence[feeder.Feeder]
) -> CardObservation:
    busy = [reading for reading in readings if (reading.load or 0) >= _BUSY] or readings
    causes = [reading.throttling for reading in busy if reading.throttling is not None]
    counts = collections.Counter(cause for each in causes for cause in each)
    bus_loads = [share for share in map(_bus_load, readings) if share is not None]

    def over(chosen: Sequence[Reading], sensor: str, centre: Callable[[list[float]], float]) -> float | None:
        values = [value for reading in chosen if (value := getattr(reading, sensor)) is not None]
        return float(centre(values)) if values else None

    return CardObservation(
        device=name,
        seconds=seconds,
        load=over(readings, "load", statistics.fmean),
        memory_load=over(readings, "memory_load", statistics.fmean),
        watts=over(readings, "watts", statistics.fmean),
        limit_watts=over(readings, "limit_watts", max),
        celsius=over(readings, "celsius", max),
        core_mhz=over(busy, "core_mhz", statistics.median),
        most_core_mhz=over(readings, "most_core_mhz", max),
        memory_mhz=over(busy, "memory_mhz", statistics.median),
        most_memory_mhz=over(readings, "most_memory_mhz", max),
        throttling={cause: count / len(causes) for cause, count in counts.items()} if causes else None,
        bus_load=statistics.fmean(bus_loads) if bus_loads else None,
        link_width=over(readings, "link_width", max),
        most_link_width=over(readings, "most_link_width", max),
        feeders=sorted(feeders, key=lambda each: -each.busiest_thread),
    )


def _bus_load(reading: Reading) -> float | None:
    capacity = _BYTES_PER_LANE.get(reading.link_generation or 0, 0) * (reading.link_width or 0)
    rates = [rate for rate in (reading.bus_in_bytes_per_second, reading.bus_out_bytes_per_second) if rate is not None]
    return min(max(rates) / capacity, 1.0) if capacity and rates else None
