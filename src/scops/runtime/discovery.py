"""Turns a user's choice of device and API into open devices."""

import functools
import importlib.metadata
import numbers
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scops.base.errors import DeviceError, InputError, missing_extra
from scops.compiler.cache import provide_user_cache
from scops.runtime.cards import APIS, DEBUG, Card, Inventory, Route, inventory, simulator
from scops.runtime.device import Device
from scops.runtime.fork import claim_drivers

Which = int | str | None
Listener = Callable[[str], object]

_lock = threading.Lock()
_device = functools.cache(Device)  # one for each route, so that equal choices share a context


def _ignore(line: str) -> None:
    pass


@dataclass(frozen=True)
class DeviceRequest:
    """The device, API and plan that the user has named. scops chooses whichever is None."""

    device: Device | Which = None
    api: str | None = None
    plan: str | None = None

    def cards(self, passed_over: Listener = _ignore) -> Iterator[list[Device]]:
        """The cards that the request allows, the best first, each through its usable APIs."""
        return iter([[self.device]]) if isinstance(self.device, Device) else cards(self.device, self.api, passed_over)


def _inventory() -> Inventory:
    claim_drivers()
    with _lock:
        provide_user_cache()
        return inventory()


def devices() -> list[Device]:
    """Every usable device once, through its best API: the GPUs in PCI order, then the CPU."""
    found = _inventory()
    with _lock:
        best = [(card, next((r for r in card.routes if not r.obstacle()), None)) for card in found.cards]
        return [_device(card, route) for card, route in best if route]


def device(which: Which = None, api: str | None = None) -> Device:
    """The device with this index or id, "cpu" or "debug"; by default the best, through its first usable API."""
    return next(candidates(which, api))


def candidates(which: Which = None, api: str | None = None, passed_over: Listener = _ignore) -> Iterator[Device]:
    """Every usable device that the choice allows, best first, each opened when its turn comes.

    Before each, `passed_over` gets a line for every better API that cannot be used, with the reason and the remedy.
    Raises InputError if there is none at all.
    """
    return _usable(which, api, passed_over, opening=True)


def exact_device(identifier: str, api: str) -> Device:
    """The very device that another process chose. Plain "opencl" must not fall back to another driver."""
    if (found := device(identifier, api)).api != api:
        raise DeviceError(f"{found.name} cannot be opened through {api}")
    return found


def cards(which: Which = None, api: str | None = None, passed_over: Listener = _ignore) -> Iterator[list[Device]]:
    """Each card's devices, one for each API. They are unopened, because a context takes memory on the card."""
    seen = set()
    for first in _usable(which, api, passed_over, opening=False):
        if (card := first._card) not in seen:
            seen.add(card)
            routes = [route for route in card.routes if api is None or route.answers_to(_api_name(api))]
            with _lock:
                together = [_device(card, route) for route in routes if not route.obstacle()]
            yield together


def devices_of_card(which: Which, api: str | None, passed_over: Listener) -> list[Device]:
    """The best card that the choice allows, unopened: through every usable API, or through the one named."""
    return next(cards(which, api, passed_over))[: 1 if api else None]


def _usable(which: Which, api: str | None, passed_over: Listener, opening: bool) -> Iterator[Device]:
    found = _inventory()
    choices = [(card, route) for card in chosen_cards(found, which) for route in card.routes]
    if api is not None:
        choices = _through(api, choices, found, named=which is not None)
    reasons: list[str] = []
    any_usable = False
    for card, route in choices:
        with _lock:
            candidate = _device(card, route)
        try:
            route.usable_offer()
            if opening:
                candidate._open()  # which, unlike open(), leaves the pool as it is
        except DeviceError as error:
            reasons.append(f"{card.name} cannot use {route.api}: {error}")
            continue
        while reasons:
            passed_over(reasons.pop(0))
        any_usable = True
        yield candidate
    if not any_usable:
        raise InputError(_nothing_usable(found, reasons, suggest_cpu=which is None and api is None))


def report() -> dict[str, Any]:
    """Every device, usable or not, as JSON values. The notes are about what no device's entry explains."""
    found = _inventory()
    listed: list[dict[str, Any]] = []
    for card in found.cards:
        obstacles = {route.api: route.obstacle() for route in card.routes}
        apis = [{"api": api, "usable": reason is None, "reason": reason} for api, reason in obstacles.items()]
        listed.append({"index": card.index, "id": card.id, "name": card.name, "kind": card.kind, "apis": apis})
    explained = {route.api for card in found.cards for route in card.routes}
    if any(card.kind == "gpu" for card in found.cards):
        explained.add("hip")  # an AMD card has an entry for it, and the owner of another has no use for ROCm
    notes = [f"{api} is not usable: {reason}" for api, reason in found.absent.items() if api not in explained]
    if any(route.offer and route.offer.hardware.has_watchdog for card in found.cards for route in card.routes):
        notes.append("if a card also drives your display and the desktop stutters, give a job --polite")
    if all(card.kind != "cpu" for card in found.cards):
        notes.append(_cpu_extra())
    return {"devices": listed, "notes": notes}


def chosen_cards(found: Inventory, which: Which) -> list[Card]:
    if which is None:
        return sorted(found.cards, key=lambda card: (card.kind == "cpu", -card.speed))
    if isinstance(which, str | numbers.Integral):
        name = str(which).strip().lower()
        if name == DEBUG:
            with _lock:
                return [simulator()]
        if named := [card for card in found.cards if name in (str(card.index), card.id.lower(), card.pci)]:
            return named
        if name == "cpu":
            raise InputError(f"there is no driver for the CPU: {_cpu_remedy(found)}")
    listed = ", ".join(f"{card.index} ({'cpu: ' if card.kind == 'cpu' else ''}{card.name})" for card in found.cards)
    raise InputError(f"there is no device {which!r}: this machine has {listed or f'none; {_cpu_remedy(found)}'}")


def _api_name(api: str) -> str:
    return str(api).strip().lower()


def _through(
    api: str, choices: Sequence[tuple[Card, Route]], found: Inventory, named: bool
) -> list[tuple[Card, Route]]:
    name = _api_name(api)
    if chosen := [(card, route) for card, route in choices if route.answers_to(name)]:
        return chosen
    if name in found.absent and not named:
        raise InputError(f"{name} cannot be used: {found.absent[name]}")
    there = ", ".join(dict.fromkeys(route.api for _, route in choices) or APIS)
    reached = {card for card, _ in choices}
    place = f"on {reached.pop().name}" if len(reached) == 1 else "here"
    raise InputError(f"there is no API {api!r} {place}: the choices are {there}")


def _nothing_usable(found: Inventory, reasons: Sequence[str], suggest_cpu: bool) -> str:
    if not suggest_cpu:
        return "; ".join(reasons)
    return "; ".join(["there is no usable device", *reasons, _cpu_remedy(found)])


def _cpu_remedy(found: Inventory) -> str:
    return f"opencl: {found.absent['opencl']}; {_cpu_extra()}" if "opencl" in found.absent else _cpu_extra()


def _cpu_extra() -> str:
    is_installed = any(importlib.metadata.distributions(name="intel-opencl-rt"))
    if is_installed and sys.platform == "win32":
        return (
            "the 'cpu' extra is installed, but its driver did not load: try a terminal that is not an administrator's"
        )
    return missing_extra("cpu", "running on the CPU")
