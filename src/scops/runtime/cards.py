"""Joins what each API reports into one list, in which a device appears once with every API that reaches it."""

import functools
import importlib
import os
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scops.base.errors import DeviceError, InputError, missing_extra
from scops.runtime.backends import nvidia
from scops.runtime.backends.protocol import Hardware, Kind, Offer, Survey

# The module that surveys each API, in order of preference.
APIS = {api: f"scops.runtime.backends.{api}.drivers" for api in ("cuda", "hip", "opencl")}
DEBUG = "debug"  # the id of the simulator, which is in no inventory
# The variables by which users hide devices from each API. HIP and NVIDIA's OpenCL obey CUDA's too.
_SWITCHES = {
    "cuda": ["CUDA_VISIBLE_DEVICES"],
    "hip": ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
    "opencl": ["OCL_ICD_VENDORS", "CUDA_VISIBLE_DEVICES"],
}


@dataclass(eq=False)
class Route:
    """One API's route to a device, usable or not."""

    api: str  # as users name it: "opencl" for the best OpenCL driver, "opencl:pocl" for another
    offer: Offer | None
    known_obstacle: str | None

    def answers_to(self, api: str) -> bool:
        """A plain API means any of its drivers."""
        return api in (self.api, self.api.partition(":")[0], self.offer and f"{self.offer.api}:{self.offer.driver}")

    def obstacle(self) -> str | None:
        """Why it cannot be used, and the remedy. The first call may take seconds."""
        return self.known_obstacle or (self.offer.probe() if self.offer else None)

    def usable_offer(self) -> Offer:
        if self.offer is None or self.obstacle():
            raise DeviceError(self.obstacle())
        return self.offer


@dataclass(frozen=True, eq=False)
class Card:
    """A GPU, or all the CPUs."""

    index: int
    id: str
    name: str
    kind: Kind
    pci: str | None
    speed: float
    cache: int  # 0 if no driver is sure of it
    routes: Sequence[Route]  # best first


@dataclass(frozen=True)
class Inventory:
    cards: Sequence[Card]  # GPUs in PCI order, then the CPU
    absent: Mapping[str, str]  # for each API that reaches no device at all, the reason and the remedy


@dataclass
class _Sighting:
    """Everything that was reported of one device."""

    views: list[Hardware]
    offers: list[Offer] = field(default_factory=list)

    @property
    def pci(self) -> tuple[int, int, int] | None:
        return next((view.pci for view in self.views if view.pci), None)


@functools.cache
def inventory() -> Inventory:
    """Loads the drivers, once in a process."""
    unwanted = disabled()
    surveys = {api: Survey(obstacle=_switched_off(api)) if api in unwanted else _survey(APIS[api]) for api in APIS}
    return join(surveys, nvidia.installed_cards(), unwanted)


def disabled() -> list[str]:
    """The names in SCOPS_DISABLE."""
    names = [name.strip() for name in os.environ.get("SCOPS_DISABLE", "").lower().split(",") if name.strip()]
    if unknown := [name for name in names if name.partition(":")[0] not in APIS]:
        raise InputError(f"SCOPS_DISABLE names {unknown[0]!r}, which is no API: there are {', '.join(APIS)}")
    return names


@functools.cache
def simulator() -> Card:
    """The device of debug mode. Raises InputError where there is none."""
    survey = _survey("scops.runtime.backends.debug.backend")
    if not survey.offers:
        raise InputError(survey.obstacle)
    (offer,) = survey.offers
    return Card(-1, DEBUG, offer.hardware.name, offer.hardware.kind, None, 0, 0, [Route(offer.api, offer, None)])


def join(surveys: Mapping[str, Survey], installed: Sequence[Hardware] = (), disabled: Sequence[str] = ()) -> Inventory:
    sightings = [_Sighting([hardware]) for hardware in installed]
    for survey in surveys.values():
        for offer in survey.offers:
            if (sighting := _find(offer, sightings)) is None:
                sightings.append(sighting := _Sighting([]))
            sighting.views.append(offer.hardware)
            sighting.offers.append(offer)
    sightings.sort(key=lambda s: (s.views[0].kind == "cpu", s.pci is None, s.pci or ()))
    cards: list[Card] = []
    for sighting in sightings:
        routes = [route for api in surveys for route in _routes(api, surveys[api], sighting, disabled)]
        cards.append(_card(sighting, routes, cards))
    return Inventory(cards, {api: _why_absent(api, survey) for api, survey in surveys.items() if not survey.offers})


def _survey(module: str) -> Survey:
    try:
        survey: Survey = importlib.import_module(module).survey()
    except ImportError as error:
        broken = f"pyopencl does not load ({error}): install your card's driver, or reinstall pyopencl"
        return Survey(obstacle=missing_extra("cuda", "CUDA") if module == APIS["cuda"] else broken)
    return survey


def _find(offer: Offer, sightings: Sequence[_Sighting]) -> _Sighting | None:
    new = offer.hardware
    if new.kind == "cpu":
        return next((s for s in sightings if s.views[0].kind == "cpu"), None)
    # One driver never lists a card twice, though some give every card of a model the same UUID.
    others = [s for s in sightings if all((o.api, o.driver) != (offer.api, offer.driver) for o in s.offers)]
    by_address = [s for s in others if new.pci and any(view.pci == new.pci for view in s.views)]
    by_uuid = [s for s in others if new.uuid and any(view.uuid == new.uuid for view in s.views)]
    by_slot = [s for s in others if any(_differ_only_in_domain(view, new) for view in s.views)]
    return next(iter([s for s in by_uuid if s in by_address] or by_address or by_uuid or by_slot), None)


def _differ_only_in_domain(known: Hardware, new: Hardware) -> bool:
    """AMD's OpenCL driver does not tell a card's PCI domain, and so seems to put each in the first."""
    return bool(known.amd and new.amd and known.pci and new.pci == (0, *known.pci[1:]))


def _routes(api: str, survey: Survey, sighting: _Sighting, disabled: Sequence[str]) -> list[Route]:
    def obstacle(offer: Offer) -> str | None:
        return _switched_off(name) if (name := f"{api}:{offer.driver}") in disabled else offer.obstacle

    routes: list[Route] = []
    names: list[str] = []
    for offer in sorted((o for o in sighting.offers if o.api == api), key=lambda o: obstacle(o) is not None):
        names.append(f"{api}:{offer.driver}")
        name = names[-1] if names.count(names[-1]) == 1 else f"{names[-1]}-{names.count(names[-1])}"
        routes.append(Route(name if routes else api, offer, obstacle(offer)))
    is_for_it = any({"cuda": view.nvidia, "hip": view.amd}.get(api, True) for view in sighting.views)
    if routes or not is_for_it:
        return routes
    return [Route(api, None, _why_absent(api, survey, "this card"))]


def _card(sighting: _Sighting, routes: Sequence[Route], earlier: Sequence[Card]) -> Card:
    views, index = sighting.views, len(earlier)
    pci = "{:04x}:{:02x}:{:02x}.0".format(*sighting.pci) if sighting.pci else None
    names = [f"GPU-{uuid.UUID(bytes=view.uuid)}" for view in views if view.uuid] + [pci, f"gpu{index}"]
    unique = next(name for name in names if name and all(name != card.id for card in earlier))
    speed, cache = max(view.speed for view in views), max(view.cache for view in views)
    return Card(
        index, "cpu" if views[0].kind == "cpu" else unique, views[0].name, views[0].kind, pci, speed, cache, routes
    )


def _why_absent(api: str, survey: Survey, what: str = "a device") -> str:
    if survey.obstacle:
        return survey.obstacle
    if settings := [f"{name}={os.environ[name]!r}" for name in _SWITCHES[api] if name in os.environ]:
        return f"no driver offers {what} under {' and '.join(settings)}: unset or change that, or install a driver"
    suits_mesa = api == "opencl" and sys.platform == "linux" and "RUSTICL_ENABLE" not in os.environ
    mesa = ", or for a Radeon install Mesa's Rusticl and set RUSTICL_ENABLE=radeonsi" if suits_mesa else ""
    return f"no driver offers {what}: install the card maker's full driver{mesa}"


def _switched_off(api: str) -> str:
    return f"switched off by SCOPS_DISABLE: remove '{api}' from that variable"
