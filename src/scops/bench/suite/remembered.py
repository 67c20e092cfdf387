"""Lets a workload run the plan that the real command would, without a contest of its own."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from scops.runtime import discovery
from scops.runtime.device import Device
from scops.runtime.tuning.cache import Slot

_Plan = TypeVar("_Plan")


def remembered_plan(device: Device, offered: Sequence[_Plan], slot_among: Callable[[list[Device]], Slot]) -> _Plan:
    """The one that won a contest through this API, alone or against the card's others, or else the first."""
    for rivals in ([device], [discovery.exact_device(device.id, api) for api in device.apis]):
        if (won := slot_among(rivals).recall()) and won.api == device.api:
            return next((plan for plan in offered if str(plan) == won.plan), offered[0])
    return offered[0]
