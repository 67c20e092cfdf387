"""The autotuner: it finds the fastest plan and API that work for a job.

It tries the remembered winner first. Without one, it times the candidates if the job is long enough, and remembers the
fastest. A candidate that fails is reported and the next is tried, on the same card and then on the next.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Generic, Protocol, Self, TypeVar

from scops.base.errors import (
    CheckFailed,
    CompileError,
    DeviceError,
    GroupTooLarge,
    InputError,
    OutOfMemory,
    StorageError,
)
from scops.base.progress import Reporter, duration
from scops.base.stop import Stop
from scops.runtime import discovery
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest
from scops.runtime.limits import Limits
from scops.runtime.tuning import cache, ranking
from scops.runtime.tuning.cache import Choice, TuningCache
from scops.runtime.tuning.ranking import Ranking, StepTimer, TimingBudget

Plan = TypeVar("Plan", bound=Hashable)
Ready = TypeVar("Ready")


class Tunable(Hashable, Protocol[Plan]):
    """A job that has several plans. It is pickled for the processes that time them, so it holds no data of the job.

    A plan's `str` is its name. The message of an InputError from `plans` or `named` continues a device's name, as in
    "has no FP64".
    """

    abort_if_wrong: bool  # whether a wrong answer ends the job, or the next plan is tried
    budget: TimingBudget

    @property
    def source_digest(self) -> str:
        """A digest of the job's kernels. A remembered choice ends when it changes."""

    def key(self, plans: Sequence[Plan]) -> str:
        """Jobs with equal keys share a choice. `plans` are those that compete."""

    def plans(self, limits: Limits) -> list[Plan]:
        """The plans that are worth timing, the most promising first. Raises InputError if there is none."""

    def named(self, name: str, limits: Limits) -> Plan:
        """The plan with this name. Raises InputError."""

    def device_bytes(self, plan: Plan) -> int:
        """The memory that timing the plan takes."""

    def worth_timing(self, device: Device) -> bool:
        """Whether the job is long enough to repay the timing."""

    def timer(self, device: Device, plan: Plan) -> StepTimer:
        """Builds the plan for timing, and checks its answer. Raises CheckFailed, CompileError or DeviceError.

        If the built kernels show that another plan may suit the device better, it calls `ranking.suggest`.
        """


class WrongAnswer(CheckFailed):
    """A plan gave a wrong answer in a job that has `abort_if_wrong`."""


class JobRefused(InputError):
    """A build function raises this to end the search: no other candidate is tried."""


@dataclass(frozen=True)
class Candidate(Generic[Plan]):
    """A plan on one device, through one API."""

    device: Device
    plan: Plan


@dataclass(frozen=True)
class PortableCandidate:
    """A candidate by its names, which another process can look up."""

    tunable: Tunable[Any]
    device_id: str
    api: str
    plan: str

    def prepare(self) -> StepTimer:
        device = discovery.exact_device(self.device_id, self.api)
        with naming(device):
            plan = self.tunable.named(self.plan, device.limits)
        try:
            return self.tunable.timer(device, plan)
        except GroupTooLarge as error:
            with suppress(InputError):
                smaller, *_ = self.tunable.plans(device.limits.with_groups_up_to(error.limit))
                ranking.suggest(self.tunable.named(str(smaller), device.limits))
            raise

    def with_plan(self, plan: str) -> Self:
        return replace(self, plan=plan)


class Shortlist(Generic[Plan]):
    """A job's most promising plans through some APIs of one card. It opens none of them."""

    def __init__(self, tunable: Tunable[Plan], devices: Sequence[Device]) -> None:
        self._tunable, self._devices = tunable, devices
        self.refusals: list[str] = []  # why an API has no plan
        by_api = [_plan_candidates(tunable, device, device.limits, self.refusals.append) for device in devices]
        # The best guess of every API comes before any second one.
        self.candidates = [candidate for rank in zip_longest(*by_api) for candidate in rank if candidate]

    def cache(self) -> TuningCache:
        key = self._tunable.key([candidate.plan for candidate in self.candidates])
        return TuningCache(key, self._devices, self._tunable.source_digest)

    def recall(self) -> Candidate[Plan] | None:
        """The remembered winner, if it is valid for this job too. It need not be on the list."""
        choice = self.cache().recall()
        device = next((device for device in self._devices if choice and device.api == choice.api), None)
        if choice is None or device is None:
            return None
        for candidate in self.candidates:
            if (candidate.device, str(candidate.plan)) == (device, choice.plan):
                return candidate
        try:
            return Candidate(device, self._tunable.named(choice.plan, device.limits))
        except InputError:
            return None

    def rank(self, budget: TimingBudget, stop: Stop) -> Ranking[Candidate[Plan]]:
        """Checks and times the candidates, each in a process of its own. Raises Stopped."""
        portable = {
            PortableCandidate(self._tunable, each.device.id, each.device.api, str(each.plan)): each
            for each in self.candidates
        }
        nbytes = max(self._tunable.device_bytes(each.plan) for each in self.candidates)
        ranked = ranking.rank(list(portable), self._devices[0], nbytes, budget, stop)
        for suggested in {*ranked.seconds, *ranked.failures} - portable.keys():
            device = next(device for device in self._devices if device.api == suggested.api)
            portable[suggested] = Candidate(device, self._tunable.named(suggested.plan, device.limits))
        return ranked.relabelled(portable)

    def remember(self, ranked: Ranking[Candidate[Plan]], reporter: Reporter) -> bool:
        """Stores the best candidate among this list's APIs, or says why not. Returns whether it did."""
        winner = next((each for each in ranked.seconds if each.device in self._devices), None)
        if winner is None:
            return False
        if ranked.doubt:
            reporter.notice(f"the choice is not remembered, as {ranked.doubt}")
            return False
        try:
            self.cache().remember(Choice(winner.device.api, str(winner.plan)))
        except StorageError as error:
            reporter.notice(f"the choice is not remembered: {error}")
            return False
        return True


class Autotuner(Generic[Plan]):
    """Chooses for one job, or for several in a row. It retries no candidate that has failed, and repeats no line.

    Each `choose` method returns the first candidate that works, with what `build` made of it. `build` also checks the
    answer. If none works, the error has every reason: it is CheckFailed if a plan failed, and InputError if the
    devices only lacked something, such as memory.
    """

    def __init__(self, reporter: Reporter, stop: Stop) -> None:
        self._reporter, self._stop = reporter, stop
        self._obstacles: list[str] = []  # why candidates were passed over in the current choice
        self._failures: dict[Candidate[Plan], str] = {}  # a lack of memory may pass, so it is not among them
        self._group_limits: dict[Candidate[Plan], int] = {}  # of those whose kernels refused their own groups
        self._recalled: dict[Candidate[Plan], TuningCache] = {}
        self._reported: set[str] = set()

    def choose(
        self, tunable: Tunable[Plan], request: DeviceRequest, build: Callable[[Device, Plan], Ready]
    ) -> tuple[Candidate[Plan], Ready]:
        """Chooses among the cards, APIs and plans that the request allows."""
        return self._first_working(tunable, self._requested(tunable, request), build)

    def choose_on_card(
        self, tunable: Tunable[Plan], devices: Sequence[Device], build: Callable[[Device, Plan], Ready]
    ) -> tuple[Candidate[Plan], Ready]:
        """Chooses among some APIs of one card."""
        return self._first_working(tunable, self._on_card(tunable, devices), build)

    def choose_untimed(
        self, tunable: Tunable[Plan], device: Device, build: Callable[[Device, Plan], Ready]
    ) -> tuple[Candidate[Plan], Ready]:
        """Chooses in the planner's order, through one API."""
        return self._first_working(tunable, self._untimed(tunable, [device]), build)

    def report_once(self, line: str) -> None:
        if line not in self._reported:
            self._reported.add(line)
            self._reporter.notice(line)

    def _first_working(
        self, tunable: Tunable[Plan], candidates: Iterable[Candidate[Plan]], build: Callable[[Device, Plan], Ready]
    ) -> tuple[Candidate[Plan], Ready]:
        self._obstacles.clear()
        tried = set()
        for candidate in candidates:
            self._stop.check()
            if candidate in self._failures:
                self._obstacles.append(self._failures[candidate])
            elif candidate not in tried and self._opens(candidate.device):
                tried.add(candidate)
                try:
                    ready = build(candidate.device, candidate.plan)
                except JobRefused:
                    raise
                except OutOfMemory as error:
                    self._obstacles.append(str(error))
                except (CheckFailed, CompileError, DeviceError, InputError) as error:
                    self._record_failure(candidate, error)
                    if tunable.abort_if_wrong and isinstance(error, CheckFailed):
                        raise _wrong_answer(candidate, str(error)) from None
                else:
                    for line in self._obstacles:
                        self.report_once(line)
                    return candidate, ready
        raise (CheckFailed if self._failures else InputError)("; ".join(dict.fromkeys(self._obstacles)))

    def _opens(self, device: Device) -> bool:
        try:
            device.open()
        except DeviceError as error:
            self._obstacles.append(f"{device.name} cannot use {device.api}: {error}")
            return False
        return True

    def _record_failure(self, candidate: Candidate[Plan], error: Exception) -> None:
        self._stop.check()  # a stop may be all that was wrong
        self._failures[candidate] = _failure_line(candidate, str(error))
        self._obstacles.append(self._failures[candidate])
        if isinstance(error, GroupTooLarge):
            self._group_limits[candidate] = error.limit
        if candidate in self._recalled:
            self._recalled.pop(candidate).forget()

    def _requested(self, tunable: Tunable[Plan], request: DeviceRequest) -> Iterator[Candidate[Plan]]:
        cards = request.cards(self._obstacles.append)
        if request.plan is not None:  # it is meant for the best card, not for any that has such a plan
            yield from self._named(tunable, request.plan, next(cards))
            return
        for devices in cards:
            # A named API may have several drivers. Only the first is timed, and the others are fallbacks.
            timed = devices[:1] if request.api else devices
            yield from self._on_card(tunable, timed)
            yield from self._untimed(tunable, devices[len(timed) :])

    def _named(self, tunable: Tunable[Plan], name: str, devices: Sequence[Device]) -> Iterator[Candidate[Plan]]:
        for device in devices:
            try:
                plan = tunable.named(name, device.limits)
            except InputError as error:
                self._obstacles.append(f"{device} {error}" if repr(name) in str(error) else f"{name}: {device} {error}")
            else:
                yield Candidate(device, plan)

    def _on_card(self, tunable: Tunable[Plan], devices: Sequence[Device]) -> Iterator[Candidate[Plan]]:
        shortlist = Shortlist(tunable, devices)
        if remembered := shortlist.recall():
            self._recalled[remembered] = shortlist.cache()
            yield remembered
        elif len(shortlist.candidates) > 1 and tunable.worth_timing(devices[0]):
            yield from self._timed(tunable, shortlist, devices[0])
        yield from self._untimed(tunable, devices)

    def _timed(self, tunable: Tunable[Plan], shortlist: Shortlist[Plan], card: Device) -> list[Candidate[Plan]]:
        """The fastest candidates first, and then those that the budget did not reach."""
        self._reporter.notice(
            f"first run of this size on {card.name}: timing up to {len(shortlist.candidates)} plans, "
            f"for about {duration(tunable.budget.total_seconds)}"
        )
        ranked = shortlist.rank(tunable.budget, self._stop)
        for candidate, error in ranked.failures.items():
            if tunable.abort_if_wrong and candidate in ranked.wrong:
                raise _wrong_answer(candidate, error)
            # It stays a last resort, as it may have failed only because several processes shared the card.
            self._obstacles.append(_failure_line(candidate, error))
        shortlist.remember(ranked, self._reporter)
        return [*ranked.seconds, *(each for each in shortlist.candidates if each not in ranked.failures)]

    def _untimed(self, tunable: Tunable[Plan], devices: Sequence[Device]) -> Iterator[Candidate[Plan]]:
        """Every plan of one API comes before the next API, which would need a second context on the card."""
        for device in devices:
            yield from self._planned(tunable, device, device.limits)

    def _planned(self, tunable: Tunable[Plan], device: Device, limits: Limits) -> Iterator[Candidate[Plan]]:
        """A plan whose kernels allow only smaller groups is followed by the plans for such groups."""
        for candidate in _plan_candidates(tunable, device, limits, self._obstacles.append):
            yield candidate
            if (most := self._group_limits.get(candidate)) and (tighter := limits.with_groups_up_to(most)) != limits:
                yield from self._planned(tunable, device, tighter)


def remembered_plan(tunable: Tunable[Plan], device: Device) -> Plan:
    """The plan that won through this API, alone or against the card's others, or else the planner's first.

    Nothing is timed or built. Raises InputError if there is no plan.
    """
    alone = Shortlist(tunable, [device])
    if alone.refusals:
        raise InputError(alone.refusals[0])
    winner = alone.recall()
    if not winner and cache.folder().exists():  # planning for every API takes a moment
        winner = Shortlist(tunable, [discovery.exact_device(device.id, api) for api in device.apis]).recall()
    return winner.plan if winner and winner.device.api == device.api else alone.candidates[0].plan


@contextmanager
def naming(device: Device) -> Iterator[None]:
    """Puts the device's name before the message of a planner's InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{device} {error}") from None


def _plan_candidates(
    tunable: Tunable[Plan], device: Device, limits: Limits, refused: Callable[[str], None]
) -> list[Candidate[Plan]]:
    try:
        return [Candidate(device, plan) for plan in tunable.plans(limits)]
    except InputError as error:
        refused(f"{device} {error}")
        return []


def _failure_line(candidate: Candidate[Any], error: str) -> str:
    first_line = error.partition("\n")[0]
    return f"{candidate.plan} failed on {candidate.device}: {first_line}"


def _wrong_answer(candidate: Candidate[Any], error: str) -> WrongAnswer:
    return WrongAnswer(f"{candidate.plan} failed the self-test on {candidate.device}: {error}")
