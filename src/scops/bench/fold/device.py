"""Turns `--device`, `--api` and `--precision` into the targets on one device."""

from dataclasses import dataclass, field

from scops.base.errors import InputError
from scops.bench.harness import setting
from scops.runtime import discovery
from scops.runtime.backends.protocol import Kind
from scops.runtime.cards import inventory
from scops.runtime.sensors import Sensors
from scops.science.fold.targets import CPU, PRECISIONS, Target, Unreachable, target_of


@dataclass(frozen=True)
class FoldDevice:
    id: str
    name: str
    kind: Kind
    sensors: Sensors
    targets: list[Target]  # best first
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by API


def choose(
    which: str | None, api: str | None, precision: str | None, tell: discovery.Listener, usual: str | None = None
) -> FoldDevice:
    """A CPU gets OpenMM's own platform, which needs no driver, unless an OpenCL one is named. Raises InputError.

    `usual` is the precision for a platform that has several, unless `precision` is given.
    """
    api, precision = (None if word is None else word.strip().lower() for word in (api, precision))
    if precision not in (None, *PRECISIONS):
        raise InputError(f"--precision must be one of {', '.join(PRECISIONS)}")
    if api in (None, CPU.api) and _means_cpu(which, api):
        return _cpu(precision)
    devices = discovery.devices_of_card(which, None if api == CPU.api else api, tell)
    first, targets, skipped = devices[0], [], {}
    if first.id == "cpu" and api in (None, CPU.api):
        return _cpu(precision)
    if api == CPU.api:
        raise InputError(f"--api cpu is for the CPU, and device {which} is {first.name}")
    for device in devices:
        try:
            targets.append(target_of(device, precision or usual))
        except Unreachable as error:
            skipped[device.api] = str(error)
    return FoldDevice(first.id, first.name, first.kind, Sensors.of(first), targets, skipped)


def _means_cpu(which: str | None, api: str | None) -> bool:
    if which is not None:
        return which.strip().lower() == "cpu"
    return api == CPU.api or all(card.kind == "cpu" for card in inventory().cards)


def _cpu(precision: str | None) -> FoldDevice:
    if precision:
        raise InputError("OpenMM's CPU platform has one precision: leave --precision out")
    return FoldDevice("cpu", setting.host().rsplit(", ", 2)[0], "cpu", Sensors("cpu"), [CPU])
