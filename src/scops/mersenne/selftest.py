"""`scops selftest`: known residues and factors through every engine and API of one device, and a burn-in.

Each check has a process of its own, so that they compile side by side and a fault in one spoils no other.
"""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from scops.base.errors import Error, InputError
from scops.base.progress import Reporter, duration
from scops.base.stop import Stop
from scops.base.worker import Deadline, Worker
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.tuning import Entry
from scops.mersenne.engine.two_pass.engine import device_bytes
from scops.mersenne.known_factors import METHODS, FactoringCheck, FactoringEntry
from scops.mersenne.known_residues import Check, verify
from scops.runtime.device import Device
from scops.runtime.discovery import Which, devices_of_card
from scops.runtime.tuning import autotune

# For a card: the size of today's tests, which streams through its memory; one that stays in a large cache; and one
# that is bound by launches.
_EXPONENTS = {"gpu": (152_816_047, 39_397_201, 756_839), "cpu": (9941,)}
_BURN_IN_EXPONENTS = {"gpu": (152_816_047, 39_397_201), "cpu": (7_661_567,)}
_BUDGET_SECONDS = 40  # for sizes beyond the first of each engine and API
_LONGEST_CHECK_SECONDS = 1800  # after which its process counts as hung
_POLL_SECONDS = 0.05

_AnyEntry = Entry | FactoringEntry
_AnyCheck = Check | FactoringCheck


@dataclass(frozen=True)
class Verdict:
    """The attributes are the keys of the command's JSON: docs/reference/mersenne.md describes them."""

    passed: bool
    device: str
    checks: list[Check]
    factoring: list[FactoringCheck]


def selftest(which: Which, api: str | None, minutes: float, reporter: Reporter, stop: Stop) -> Verdict:
    if not 0 <= minutes < math.inf:
        raise InputError(f"--minutes takes a number, 0 or more, not {minutes:g}")
    devices = devices_of_card(which, api, reporter.notice)
    card = devices[0]
    sizes = _Sizes(devices, _EXPONENTS[card.kind])
    burn_in = _Sizes(devices, _BURN_IN_EXPONENTS[card.kind]).entries if minutes else []
    for line in sizes.refusals:
        reporter.notice(f"left out: {line}")
    reporter.notice(f"checking known residues and factors on {card.name}")
    factoring = [FactoringEntry(method, device.id, device.api) for method in METHODS for device in devices]
    entries: list[_AnyEntry] = [*sizes.entries[: sizes.essential], *factoring, *sizes.entries[sizes.essential :]]
    at_once = min(autotune.room(card, sizes.nbytes), autotune.compilers())
    checks = _run(entries, sizes.essential + len(factoring), at_once, 0, stop)
    for number, entry in enumerate(burn_in):
        if any(check.error for check in checks):
            break
        share = 60 * minutes / len(burn_in)
        left = duration(share * (len(burn_in) - number))
        reporter.notice(f"burn-in: M{entry.exponent}, {entry.plan} through {entry.api}, 0 errors, {left} left")
        checks += _run([entry], 1, 1, share, stop)
    return Verdict(
        passed=not any(check.error for check in checks),
        device=card.name,
        checks=[check for check in checks if isinstance(check, Check)],
        factoring=[check for check in checks if isinstance(check, FactoringCheck)],
    )


class _Sizes:
    """Each engine's best guess through each API. The first `essential` entries have every such pair once."""

    def __init__(self, devices: Sequence[Device], exponents: Sequence[int]) -> None:
        self.nbytes = 0
        self.refusals: list[str] = []
        pairs = [self._fitting(device, engine, exponents) for engine, device in product(catalogue.ARITHMETICS, devices)]
        self.entries = [each[rank] for rank in range(len(exponents)) for each in pairs if rank < len(each)]
        self.essential = sum(map(bool, pairs))
        if not self.entries:
            raise InputError("; ".join(self.refusals))

    def _fitting(self, device: Device, engine: str, exponents: Sequence[int]) -> list[Entry]:
        entries, refusal = [], ""
        for exponent in exponents:
            try:
                plan = catalogue.starting_with(engine, exponent, device.limits)
            except InputError as error:
                refusal = f"{engine}: {device} {error}"
            else:
                entries.append(Entry(exponent, device.id, device.api, str(plan)))
                self.nbytes = max(self.nbytes, device_bytes(plan, exponent))
        if not entries:
            self.refusals.append(refusal)
        return entries


def _run(entries: Sequence[_AnyEntry], essential: int, at_once: int, seconds: float, stop: Stop) -> list[_AnyCheck]:
    """An entry after the essential ones starts only if it can be expected to end within the budget."""
    waiting, deadline, longest = deque(entries), time.monotonic() + _BUDGET_SECONDS, 0.0
    running: dict[_AnyEntry, tuple[Worker, float, Deadline]] = {}
    checks: dict[_AnyEntry, _AnyCheck] = {}
    try:
        while True:
            while waiting and len(running) < at_once:
                entry, now = waiting.popleft(), time.monotonic()
                if entry in entries[:essential] or now + longest < deadline:
                    running[entry] = Worker(), now, Deadline(_LONGEST_CHECK_SECONDS + seconds)
                    running[entry][0].submit(_verify, entry, seconds)
            if not running:
                return [checks[entry] for entry in entries if entry in checks]
            time.sleep(_POLL_SECONDS)
            stop.check()
            for entry in [each for each, (worker, _, limit) in running.items() if worker.done(limit)]:
                worker, began, _ = running.pop(entry)
                checks[entry], longest = _result(worker, entry), max(longest, time.monotonic() - began)
    finally:
        for worker, _, _ in running.values():
            worker.close()


def _verify(entry: _AnyEntry, seconds: float) -> _AnyCheck:
    return verify(entry, seconds) if isinstance(entry, Entry) else entry.verify()


def _result(worker: Worker, entry: _AnyEntry) -> _AnyCheck:
    try:
        check: _AnyCheck = worker.result()
    except Error as error:
        reason = str(error).partition("\n")[0]
        if isinstance(entry, Entry):
            return Check(entry.exponent, entry.plan, entry.api, 0, reason)
        return FactoringCheck(entry.method, entry.api, reason)
    finally:
        worker.close()
    return check
