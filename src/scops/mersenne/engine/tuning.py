"""Times the plans for an exponent across one card's APIs, and remembers the fastest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.engine.gerbicz import RESIDUE
from scops.mersenne.engine.two_pass.engine import device_bytes
from scops.mersenne.engine.two_pass.plan import TwoPassPlan
from scops.runtime import discovery
from scops.runtime.device import Device
from scops.runtime.tuning import autotune
from scops.runtime.tuning.autotune import Outcome, Rules, Stopwatch
from scops.runtime.tuning.cache import Choice, Slot

AUTOMATIC_PLANS = 3  # for each API
AUTOMATIC_RULES = Rules(budget_seconds=17, turn_seconds=0.1)


@dataclass(frozen=True)
class Entry:
    """A plan through one API, in a form that another process can take up."""

    exponent: int
    device_id: str
    api: str
    plan: str

    def open(self) -> tuple[validate.Chosen, Device]:
        device = discovery.exact_device(self.device_id, self.api)
        with validate.about(device):
            plan = catalogue.named(self.plan, self.exponent, device.limits)
        return validate.checked(self.exponent, plan, device), device

    def prepare(self) -> Stopwatch:
        chosen, device = self.open()
        each = chosen.seconds_per_squaring

        def seconds_per_squaring(seconds: float) -> float:
            nonlocal each
            batch = validate.squarings_within(max(seconds, AUTOMATIC_RULES.turn_seconds), each, most=100)
            count = batch * max(1, round(seconds / each / batch))
            began = device.mark()
            chosen.engine.square(RESIDUE, count)
            each = device.mark().seconds_since(began) / count
            validate.require_round_off(chosen.engine)
            return each

        return seconds_per_squaring


class Lineup:
    """The most promising plans for an exponent, through some APIs of one card. It opens none of them."""

    def __init__(self, exponent: int, devices: Sequence[Device], count: int = AUTOMATIC_PLANS) -> None:
        self._exponent, self._devices = exponent, devices
        self.refusals: list[str] = []  # of the APIs that have no plan
        lists = [self._shortlist(device, count) for device in devices]
        # The best guess of every API comes before any second one.
        self.ways = {entry: (d, p) for rank in zip_longest(*lists) for entry, d, p in filter(None, rank)}

    def slot(self) -> Slot:
        """Exponents share a choice if the same lengths compete for them."""
        lengths = sorted({plan.words for _, plan in self.ways.values()})
        return Slot(f"mersenne {' '.join(map(str, lengths))}", self._devices)

    def recall(self) -> tuple[Device, TwoPassPlan] | None:
        """The remembered winner, if it is valid for this exponent too."""
        choice = self.slot().recall()
        device = next((device for device in self._devices if choice and device.api == choice.api), None)
        if choice is None or device is None:
            return None
        if way := self.ways.get(self._entry(device, choice.plan)):
            return way
        try:
            return device, catalogue.named(choice.plan, self._exponent, device.limits)
        except InputError:
            return None

    def race(self, rules: Rules, stop: Stop) -> Outcome[Entry]:
        nbytes = max(device_bytes(plan, self._exponent) for _, plan in self.ways.values())
        return autotune.hold(list(self.ways), self._devices[0], nbytes, rules, stop)

    def remember(self, outcome: Outcome[Entry], reporter: Reporter) -> bool:
        """Stores the fastest entry among this lineup's APIs, or says why not. Returns whether it did."""
        apis = [device.api for device in self._devices]
        if (winner := next((entry for entry in outcome.seconds if entry.api in apis), None)) is None:
            return False
        return self.slot().keep(Choice(winner.api, winner.plan), outcome.doubt, reporter)

    def _shortlist(self, device: Device, count: int) -> list[tuple[Entry, Device, TwoPassPlan]]:
        try:
            with validate.about(device):
                plans = catalogue.shortlist(self._exponent, device.limits, count)
        except InputError as error:
            self.refusals.append(str(error))
            return []
        return [(self._entry(device, str(plan)), device, plan) for plan in plans]

    def _entry(self, device: Device, plan: str) -> Entry:
        return Entry(self._exponent, device.id, device.api, plan)
