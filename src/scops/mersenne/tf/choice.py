"""Finds the API and the plan for a bit level: the fastest known that passes the self-test."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from scops.base.errors import CheckFailed, CompileError, DeviceError, InputError
from scops.base.job import JobContext
from scops.base.progress import duration
from scops.mersenne.engine import validate
from scops.mersenne.tf import known, plan
from scops.mersenne.tf.arithmetic import FAMILIES, TfArithmetic, of_family
from scops.mersenne.tf.audit import SHALLOW, Audit
from scops.mersenne.tf.classes import Level
from scops.mersenne.tf.plan import TfPlan
from scops.mersenne.tf.sweeper import CandidateSpan, Sweeper
from scops.runtime import discovery
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest
from scops.runtime.tuning import autotune
from scops.runtime.tuning.autotune import Rules, Stopwatch
from scops.runtime.tuning.cache import Choice, Slot

# A compute unit of the fastest cards takes 1.4e9 candidates a second. These many for each unit pay for a compile of the
# exponent's own kernel, and for timing the plans.
_UNROLLING_PAYS, _TIMING_PAYS = 2 * 10**10, 10**11
_CPU_RATE, _LONG_SECONDS = 3e7, 600  # candidates a second, for a core
_RULES = Rules(budget_seconds=12, turn_seconds=0.05)
_KNOWN_FACTORS = 3

Way = tuple[Device, TfPlan]


class Chooser:
    """For the levels of one exponent."""

    def __init__(self, device_request: DeviceRequest, context: JobContext) -> None:
        self._wishes, self._reporter, self._stop = device_request, context.reporter, context.stop
        self._sweeper: Sweeper | None = None
        self._tested: set[str] = set()  # the kernels that have found their known factors in it
        self._failed: set[Way] = set()
        self._obstacles: list[str] = []
        self._said: set[str] = set()

    def check_wishes(self, level: Level) -> None:
        """For a level that needs no device: a mistyped name is refused all the same."""
        if self._wishes != DeviceRequest():
            device = next(self._wishes.cards(self._obstacles.append))[0]
            if (name := self._wishes.plan) is not None and name.strip().lower().partition(":")[0] not in FAMILIES:
                with validate.about(device):
                    plan.named(name, level, device.limits)

    def ready(self, level: Level, share: float) -> Sweeper:
        """For that share of a level. A way that cannot run gives place to the next, but a miss raises CheckFailed."""
        self._obstacles = []
        for device, chosen in self._ways(level):
            self._stop.check()
            if (device, chosen) in self._failed:
                continue
            try:
                sweeper = self._try(device, chosen, level)
            except (CompileError, DeviceError, InputError) as error:
                self._sweeper = None
                self._fail(device, chosen, str(error))
            except CheckFailed as error:
                raise _miss(device, chosen, str(error)) from None
            else:
                self._announce(device, level, share)
                return sweeper
        raise (CheckFailed if self._failed else InputError)("; ".join(dict.fromkeys(self._obstacles)))

    def _try(self, device: Device, chosen: TfPlan, level: Level) -> Sweeper:
        if not self._sweeper or (self._sweeper.device, self._sweeper.plan) != (device, chosen):
            self._sweeper, self._tested = None, set()  # frees the old one first
            self._sweeper = Sweeper(device, chosen)
        arithmetic = _arithmetic(chosen, level)
        if arithmetic.kernel not in self._tested:
            known.find_some(self._sweeper, arithmetic.kernel, _KNOWN_FACTORS, _depth(level))
            self._tested.add(arithmetic.kernel)
        aim(self._sweeper, level)
        return self._sweeper

    def _ways(self, level: Level) -> Iterator[Way]:
        """In the order to try them."""
        for devices in self._wishes.cards(self._obstacles.append):
            lists = [self._plans(device, level) for device in devices]
            ways = [way for rank in zip_longest(*lists) for way in rank if way]
            if self._wishes.plan is not None:  # it is meant for the best card, not for any that has such a plan
                yield from ways
                return
            if ways:
                yield from self._fastest(level, devices[:1] if self._wishes.api else devices, ways)
            yield from ways

    def _plans(self, device: Device, level: Level) -> list[Way]:
        name, limits = self._wishes.plan, device.limits
        try:
            return [
                (device, one)
                for one in (plan.shortlist(level, limits) if name is None else [plan.named(name, level, limits)])
            ]
        except InputError as error:
            self._obstacles.append(f"{device} {error}")
            return []

    def _fastest(self, level: Level, devices: list[Device], ways: list[Way]) -> Iterator[Way]:
        entries = {Entry(level, d.id, d.api, str(one)): (d, one) for d, one in ways if d in devices}
        slot, card = slot_for(level, [one for _, one in entries.values()], devices), devices[0]
        if choice := slot.recall():
            yield from (way for entry, way in entries.items() if choice == Choice(entry.api, entry.plan))
        elif len(entries) > 1 and _pays(level, card, _TIMING_PAYS):
            self._reporter.notice(f"first run of this kind on {card.name}: timing up to {len(entries)} plans")
            nbytes = max(one.device_bytes for _, one in entries.values())
            outcome = autotune.hold(list(entries), card, nbytes, _RULES, self._stop)
            for entry, error in outcome.failures.items():
                if entry in outcome.wrong:
                    raise _miss(*entries[entry], error)
                self._fail(*entries[entry], error)
            if winner := next(iter(outcome.seconds), None):
                slot.keep(Choice(winner.api, winner.plan), outcome.doubt, self._reporter)
            yield from (entries[entry] for entry in outcome.seconds)

    def _fail(self, device: Device, chosen: TfPlan, error: str) -> None:
        self._failed.add((device, chosen))
        self._obstacles.append(f"{chosen} failed on {device}: {error.splitlines()[0]}")

    def _announce(self, device: Device, level: Level, share: float) -> None:
        lines = list(dict.fromkeys(self._obstacles))
        seconds = share * level.candidates / _CPU_RATE / device.limits.compute_units
        if device.kind == "cpu" and self._wishes.device is None and seconds > _LONG_SECONDS:
            lines.append(
                f"warning: no GPU can be used, so 2^{level.bits - 1} to 2^{level.bits} runs on the CPU, where it takes "
                f"about {duration(seconds)}. `scops devices` says why"
            )
        for line in lines:
            if line not in self._said:
                self._reporter.notice(line)
        self._said.update(lines)


@dataclass(frozen=True)
class Entry:
    """A plan through one API, in a form that another process can take up."""

    level: Level
    device_id: str
    api: str
    plan: str

    def prepare(self) -> Stopwatch:
        device = discovery.exact_device(self.device_id, self.api)
        sweeper = Sweeper(device, plan.named(self.plan, self.level, device.limits))
        aim(sweeper, self.level)
        audit, (k, most) = Audit(sweeper.arithmetic, sweeper.depth), self.level.span(self.level.classes[0])
        each = 1e-6 / device.limits.compute_units

        def seconds_per_candidate(seconds: float) -> float:
            nonlocal each
            spans = [CandidateSpan(k, min(most, int(max(seconds, _RULES.turn_seconds) / each)))]
            began = time.perf_counter()
            harvest = sweeper.sweep(spans, audit.bits)
            each = (time.perf_counter() - began) / spans[0].length
            audit.examine(spans, harvest)
            return each

        return seconds_per_candidate


def aim(sweeper: Sweeper, level: Level) -> None:
    """As for the real search, and checks it there. Raises CheckFailed."""
    sweeper.aim(_arithmetic(sweeper.plan, level), _depth(level), _pays(level, sweeper.device, _UNROLLING_PAYS))
    known.check_level(sweeper)


def slot_for(level: Level, plans: list[TfPlan], devices: list[Device]) -> Slot:
    """Levels share a choice if the same kernels compete for them."""
    return Slot(f"tf {' '.join(sorted({_arithmetic(one, level).kernel for one in plans}))}", devices)


def _miss(device: Device, chosen: TfPlan, error: str) -> CheckFailed:
    return CheckFailed(
        f"{chosen} failed the self-test on {device}: {error}. Check its cooling and overclock, or try another --api"
    )


def _arithmetic(chosen: TfPlan, level: Level) -> TfArithmetic:
    arithmetic = of_family(chosen.family, level)
    assert arithmetic, "the planner offers no other plan"
    return arithmetic


def _depth(level: Level) -> int:
    """Each prime is set up anew for each class, which stops paying at an eighth of its length."""
    return min(level.span(0)[1].bit_length() - 3, int(SHALLOW * (level.bits - 1)))


def _pays(level: Level, device: Device, candidates: int) -> bool:
    return device.kind == "gpu" and level.candidates >= candidates * device.limits.compute_units
