"""The devices that `scops work` uses.

They are listed in a process of their own, so that the one that holds the queue for weeks loads no driver.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from scops.base.stop import Stop
from scops.base.worker import Deadline, Worker
from scops.gimps.settings import EVERY_DEVICE, Settings

_LISTING_SECONDS = 600.0  # a driver may take minutes to wake many cards


@dataclass(frozen=True)
class ChosenDevice:
    index: int
    id: str
    name: str
    pci: str | None = None
    kind: str | None = None  # of the work that it is set to


def for_workers(settings: Settings, notice: Callable[[str], None], stop: Stop) -> list[ChosenDevice]:
    """The device of each worker, with its kind of work."""
    devices = choose(settings.device, settings.api, notice, stop)
    typed = settings.device or [EVERY_DEVICE] * len(devices)
    names = [(str(device.index), device.id, name, EVERY_DEVICE) for device, name in zip(devices, typed, strict=True)]
    if unknown := sorted(settings.work.keys() - {name for each in names for name in each}):
        used = ", ".join(sorted({str(device.index) for device in devices}))
        # It is no error, as a card that has gone must not keep the others from working.
        notice(f"warning: a kind of work is set for the device {unknown[0]!r}, but those in use are {used}")
    kinds = [next((settings.work[name] for name in each if name in settings.work), None) for each in names]
    return [replace(device, kind=kind) for device, kind in zip(devices, kinds, strict=True)] * settings.workers


def choose(names: Sequence[str], api: str | None, notice: Callable[[str], None], stop: Stop) -> list[ChosenDevice]:
    """The named devices, or else every usable card, and the CPU only if there is none. It opens none of them."""
    with contextlib.closing(Worker()) as worker:
        worker.submit(functools.partial(_listed, names, api))
        listed: tuple[list[ChosenDevice], list[str]] = worker.wait(stop, Deadline(_LISTING_SECONDS))
    devices, notices = listed
    for line in notices:
        notice(line)
    return devices


def _listed(names: Sequence[str], api: str | None) -> tuple[list[ChosenDevice], list[str]]:
    from scops.runtime import discovery

    notices: list[str] = []
    if names:
        devices = [next(discovery.cards(name, api))[0] for name in names]
    else:
        usable = sorted(
            (card[0] for card in discovery.cards(None, api, notices.append)), key=lambda device: device.index
        )
        if not (cards := [device for device in usable if device.kind == "gpu"]):
            notices.append(
                "warning: no GPU can be used, so the work runs on the CPU, very slowly. `scops devices` says why"
            )
        devices = cards or usable
    return [ChosenDevice(device.index, device.id, device.name, device.pci) for device in devices], notices
