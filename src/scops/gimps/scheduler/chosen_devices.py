"""The devices that `scops work` uses.

They are listed in a process of their own, so that the one that holds the queue for weeks loads no driver.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scops.base.stop import Stop
from scops.base.worker import Deadline, Worker

_LISTING_SECONDS = 600.0  # a driver may take minutes to wake many cards


@dataclass(frozen=True)
class ChosenDevice:
    index: int
    id: str
    name: str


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
    return [ChosenDevice(device.index, device.id, device.name) for device in devices], notices
