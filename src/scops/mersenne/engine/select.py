"""Finds the engine for a run: the fastest known that the device can run and that proves to square correctly."""

from collections.abc import Iterator

from scops.base.errors import CheckFailed, CompileError, DeviceError, InputError, OutOfMemory
from scops.base.job import JobContext
from scops.base.progress import duration
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.engine.gmp import GmpEngine
from scops.mersenne.engine.tuning import AUTOMATIC_PLANS, AUTOMATIC_RULES, Lineup
from scops.mersenne.engine.two_pass.engine import device_bytes
from scops.mersenne.engine.two_pass.plan import TwoPassPlan
from scops.mersenne.engine.validate import Chosen
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest

SMALLEST_ON_DEVICE = 5000
# Timing pays once a complete test takes minutes on most cards. A part of one stands for the whole, as a benchmark,
# unless it is over in a moment.
_LEAST_TIMED_EXPONENT, _LEAST_TIMED_BITS = 4_000_000, 5 * 10**11
_LONG_TEST_SECONDS = 600

Way = tuple[Device, TwoPassPlan]


class Chooser:
    def __init__(self, exponent: int, iterations: int, device_request: DeviceRequest, context: JobContext) -> None:
        self._exponent, self._iterations, self._wishes = exponent, iterations, device_request
        self._reporter, self._stop = context.reporter, context.stop
        self._device: Device | None = None  # on which the run began
        self._obstacles: list[str] = []
        self._failed: list[Way] = []  # for another reason than a lack of memory

    def has_longer(self, words: int) -> bool:
        try:
            return bool(self._device and catalogue.shortlist(self._exponent, self._device.limits, 1, words))
        except InputError:
            return False

    def choose(self, longer_than: int = 0) -> Chosen:
        """The first way that works. What was passed over is reported, or else joined into the error's one line."""
        if self._exponent < SMALLEST_ON_DEVICE:
            return self._on_the_host()
        self._obstacles, self._failed = [], []
        for device, plan in self._shortlist(self._device, longer_than) if self._device else self._ways():
            self._stop.check()
            if (device, plan) not in self._failed and self._opens(device) and (chosen := self._try(device, plan)):
                self._announce(chosen, device)
                self._device = device
                return chosen
        raise (CheckFailed if self._failed else InputError)("; ".join(dict.fromkeys(self._obstacles)))

    def _on_the_host(self) -> Chosen:
        if self._wishes.plan is not None:
            raise no_plans(self._exponent)
        if self._wishes != DeviceRequest():
            next(self._wishes.cards(self._obstacles.append))  # a mistyped name is refused all the same
        return Chosen(GmpEngine(self._exponent), 0, 0.0)

    def _ways(self) -> Iterator[Way]:
        """In the order to try them. Asking for the next means that the last did not work."""
        if (name := self._wishes.plan) is not None:  # it is meant for the best card, not for any that has such a plan
            yield from self._named(name, next(self._wishes.cards(self._obstacles.append)))
            return
        for devices in self._wishes.cards(self._obstacles.append):
            lineup = Lineup(self._exponent, devices[:1] if self._wishes.api else devices)
            if remembered := lineup.recall():
                yield remembered
                if remembered in self._failed:
                    self._stop.check()  # which may be all that was wrong
                    lineup.slot().forget()
            elif len(lineup.ways) > 1 and self._is_worth_timing(devices[0]):
                yield from self._timed(lineup, devices[0])
            for device in devices:
                yield from self._shortlist(device, 0)

    def _named(self, name: str, devices: list[Device]) -> Iterator[Way]:
        for device in devices:
            try:
                yield device, catalogue.named(name, self._exponent, device.limits)
            except InputError as error:
                self._obstacles.append(f"{device} {error}" if repr(name) in str(error) else f"{name}: {device} {error}")

    def _shortlist(self, device: Device, longer_than: int) -> Iterator[Way]:
        try:
            plans = catalogue.shortlist(self._exponent, device.limits, AUTOMATIC_PLANS, longer_than)
        except InputError as error:
            self._obstacles.append(f"{device} {error}")
        else:
            yield from ((device, plan) for plan in plans)

    def _is_worth_timing(self, device: Device) -> bool:
        is_long = self._exponent >= _LEAST_TIMED_EXPONENT and self._exponent * self._iterations >= _LEAST_TIMED_BITS
        return is_long and device.kind == "gpu"

    def _timed(self, lineup: Lineup, card: Device) -> Iterator[Way]:
        """The fastest first. Those that failed stay untried for as long as there is any other."""
        self._reporter.notice(
            f"first run of this size on {card.name}: timing up to {len(lineup.ways)} plans, for up to half a minute"
        )
        outcome = lineup.race(AUTOMATIC_RULES, self._stop)
        self._obstacles += [_failure(*lineup.ways[entry], error) for entry, error in outcome.failures.items()]
        lineup.remember(outcome, self._reporter)
        yield from (lineup.ways[entry] for entry in outcome.seconds)
        yield from (way for entry, way in lineup.ways.items() if entry not in outcome.failures)

    def _opens(self, device: Device) -> bool:
        try:
            device.open()
        except DeviceError as error:
            self._obstacles.append(f"{device.name} cannot use {device.api}: {error}")
            return False
        return True

    def _checked(self, device: Device, plan: TwoPassPlan) -> Chosen:
        return validate.checked(self._exponent, plan, device)

    def _try(self, device: Device, plan: TwoPassPlan) -> Chosen | None:
        try:
            return self._checked(device, plan)
        except OutOfMemory:
            needs = f"M{self._exponent} needs {device_bytes(plan, self._exponent) >> 20:,} MB of memory"
            self._obstacles.append(f"{needs}, and {device} has less than that free")
        except (CompileError, DeviceError, CheckFailed) as error:
            self._obstacles.append(_failure(device, plan, str(error)))
            self._failed.append((device, plan))
        return None

    def _announce(self, chosen: Chosen, device: Device) -> None:
        for line in dict.fromkeys(self._obstacles):
            self._reporter.notice(line)
        whole_test = chosen.seconds_per_squaring * self._exponent
        fell_back = device.kind == "cpu" and self._wishes.device is None and self._device is None
        if fell_back and whole_test > _LONG_TEST_SECONDS:
            self._reporter.notice(
                f"warning: no GPU can be used, so M{self._exponent} runs on the CPU, where a complete test takes about "
                f"{duration(whole_test)}. `scops devices` says why"
            )


def no_plans(exponent: int) -> InputError:
    return InputError(f"M{exponent} has no plans: below P = {SMALLEST_ON_DEVICE:,} GMP does the work on the host")


def _failure(device: Device, plan: TwoPassPlan, error: str) -> str:
    return f"{plan} failed on {device}: {error.splitlines()[0]}"
