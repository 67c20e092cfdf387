"""`scops selftest`: known residues and factors through every engine and API of one device, and a burn-in.

Each check has a process of its own, so that they compile side by side and a fault in one spoils no other.
"""

import csv
import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import product

from gmpy2 import mpz

from scops.base.errors import CheckFailed, Error, InputError
from scops.base.progress import Reporter, duration
from scops.base.stop import Stop
from scops.base.worker import Deadline, Worker
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.engine.gerbicz import BLOCK, RESIDUE
from scops.mersenne.engine.protocol import Engine
from scops.mersenne.engine.two_pass.engine import device_bytes
from scops.mersenne.numbers import residues
from scops.mersenne.pm1 import known as pm1
from scops.mersenne.tf import known as tf
from scops.runtime.device import Device
from scops.runtime.discovery import Which, devices_of_card, exact_device
from scops.runtime.tuning import ranking
from scops.runtime.tuning.autotune import naming

# For a card: the size of today's tests, which streams through its memory; one that stays in a large cache; and one
# that is bound by launches.
_EXPONENTS = {"gpu": (152_816_047, 39_397_201, 756_839), "cpu": (9941,)}
_BURN_IN_EXPONENTS = {"gpu": (152_816_047, 39_397_201), "cpu": (7_661_567,)}
_BUDGET_SECONDS = 40  # for sizes beyond the first of each engine and API
_LONGEST_CHECK_SECONDS = 1800  # after which its process counts as hung
_POLL_SECONDS = 0.05
_ROW_SECONDS = 2.0  # a slow device leaves out the later known residues
_CHAIN_SECONDS = 30.0  # between Gerbicz checks
_METHODS = {"tf": tf.check, "pm1": pm1.check}


@dataclass(frozen=True)
class ResidueCheck:
    """The result of a `_ResidueTest`. The attributes are keys of the command's JSON."""

    exponent: int
    plan: str
    api: str
    iterations: int  # that were found right
    error: str | None


@dataclass(frozen=True)
class FactoringCheck:
    """The result of a `_FactoringTest`. The attributes are keys of the command's JSON."""

    method: str
    api: str
    error: str | None


@dataclass(frozen=True)
class SelftestResult:
    """The attributes are the keys of the command's JSON: docs/reference/mersenne.md describes them."""

    passed: bool
    device: str
    checks: list[ResidueCheck]
    factoring: list[FactoringCheck]


@dataclass(frozen=True)
class _ResidueTest:
    """Squarings whose result is known, by one plan through one API, and then Gerbicz chains for `burn_in_seconds`."""

    exponent: int
    device_id: str
    api: str
    plan: str
    burn_in_seconds: float = 0

    def run(self) -> ResidueCheck:
        """Raises Error if the engine cannot start."""
        device = exact_device(self.device_id, self.api)
        with naming(device):
            plan = catalogue.named(self.plan, self.exponent, device.limits)
        chosen = validate.checked(self.exponent, plan, device)
        engine, each = chosen.engine, chosen.seconds_per_squaring
        done, value = 0, mpz(3)
        try:
            for iteration, known in known_residues(self.exponent).items():
                if done and (iteration - done) * each > _ROW_SECONDS:
                    break
                value, done = _known_row(engine, value, done, iteration, known), iteration
            end = time.monotonic() + self.burn_in_seconds
            while (began := time.monotonic()) < end:
                length = min(end - began, _CHAIN_SECONDS)
                block = validate.squarings_within(length / 10, each, most=BLOCK)
                blocks = max(2, round(length / each / block))
                holds = validate.chain_holds(engine, value + done, block, blocks)  # new data for each chain
                validate.require_round_off(engine)
                if not holds:
                    raise CheckFailed("the Gerbicz check failed")
                done, each = done + block * blocks, (time.monotonic() - began) / block / (blocks + 1)
        except CheckFailed as error:
            return self.result(str(error), done)
        return self.result(None, done)

    def result(self, error: str | None, iterations: int = 0) -> ResidueCheck:
        return ResidueCheck(self.exponent, self.plan, self.api, iterations, error)


@dataclass(frozen=True)
class _FactoringTest:
    """Trial factoring or P-1 of numbers whose factors are known, through one API."""

    method: str
    device_id: str
    api: str

    def run(self) -> FactoringCheck:
        """Raises Error on a miss."""
        _METHODS[self.method](exact_device(self.device_id, self.api))
        return self.result(None)

    def result(self, error: str | None) -> FactoringCheck:
        return FactoringCheck(self.method, self.api, error)


_Test = _ResidueTest | _FactoringTest
_Check = ResidueCheck | FactoringCheck


def selftest(which: Which, api: str | None, minutes: float, reporter: Reporter, stop: Stop) -> SelftestResult:
    if not 0 <= minutes < math.inf:
        raise InputError(f"--minutes takes a number, 0 or more, not {minutes:g}")
    devices = devices_of_card(which, api, reporter.notice)
    card = devices[0]
    squaring = _SquaringTests(devices, _EXPONENTS[card.kind])
    burn_in = _SquaringTests(devices, _BURN_IN_EXPONENTS[card.kind]).tests if minutes else []
    for line in squaring.refusals:
        reporter.notice(f"left out: {line}")
    reporter.notice(f"checking known residues and factors on {card.name}")
    factoring = [_FactoringTest(method, device.id, device.api) for method in _METHODS for device in devices]
    tests: list[_Test] = [*squaring.tests[: squaring.essential], *factoring, *squaring.tests[squaring.essential :]]
    at_once = min(ranking.most_processes(card, squaring.nbytes), ranking.most_compilers())
    checks = _run(tests, squaring.essential + len(factoring), at_once, stop)
    for number, test in enumerate(burn_in):
        if any(check.error for check in checks):
            break
        share = 60 * minutes / len(burn_in)
        left = duration(share * (len(burn_in) - number))
        reporter.notice(f"burn-in: M{test.exponent}, {test.plan} through {test.api}, 0 errors, {left} left")
        checks += _run([replace(test, burn_in_seconds=share)], 1, 1, stop, _LONGEST_CHECK_SECONDS + share)
    return SelftestResult(
        passed=not any(check.error for check in checks),
        device=card.name,
        checks=[check for check in checks if isinstance(check, ResidueCheck)],
        factoring=[check for check in checks if isinstance(check, FactoringCheck)],
    )


class _SquaringTests:
    """The tests of each engine's best guess through each API. The first `essential` cover each such pair once."""

    def __init__(self, devices: Sequence[Device], exponents: Sequence[int]) -> None:
        self.nbytes = 0
        self.refusals: list[str] = []
        pairs = [self._fitting(device, engine, exponents) for engine, device in product(catalogue.ARITHMETICS, devices)]
        self.tests = [each[rank] for rank in range(len(exponents)) for each in pairs if rank < len(each)]
        self.essential = sum(map(bool, pairs))
        if not self.tests:
            raise InputError("; ".join(self.refusals))

    def _fitting(self, device: Device, engine: str, exponents: Sequence[int]) -> list[_ResidueTest]:
        tests, refusal = [], ""
        for exponent in exponents:
            try:
                plan = catalogue.starting_with(engine, exponent, device.limits)
            except InputError as error:
                refusal = f"{engine}: {device} {error}"
            else:
                tests.append(_ResidueTest(exponent, device.id, device.api, str(plan)))
                self.nbytes = max(self.nbytes, device_bytes(plan, exponent))
        if not tests:
            self.refusals.append(refusal)
        return tests


def _run(
    tests: Sequence[_Test], essential: int, at_once: int, stop: Stop, hung_seconds: float = _LONGEST_CHECK_SECONDS
) -> list[_Check]:
    """A test after the essential ones starts only if it can be expected to end within the budget."""
    waiting, deadline, longest = deque(tests), time.monotonic() + _BUDGET_SECONDS, 0.0
    running: dict[_Test, tuple[Worker, float, Deadline]] = {}
    checks: dict[_Test, _Check] = {}
    try:
        while True:
            while waiting and len(running) < at_once:
                test, now = waiting.popleft(), time.monotonic()
                if test in tests[:essential] or now + longest < deadline:
                    running[test] = Worker(), now, Deadline(hung_seconds)
                    running[test][0].submit(test.run)
            if not running:
                return [checks[test] for test in tests if test in checks]
            time.sleep(_POLL_SECONDS)
            stop.check()
            for test in [each for each, (worker, _, limit) in running.items() if worker.done(limit)]:
                worker, began, _ = running.pop(test)
                checks[test], longest = _result(worker, test), max(longest, time.monotonic() - began)
    finally:
        for worker, _, _ in running.values():
            worker.close()


def _result(worker: Worker, test: _Test) -> _Check:
    try:
        check: _Check = worker.result()
    except Error as error:
        return test.result(str(error).partition("\n")[0])
    finally:
        worker.close()
    return check


def known_residues(exponent: int) -> dict[int, str]:
    """The res64 of 3^(2^k) by k, in rising order."""
    lines = files("scops.mersenne").joinpath("known_residues.csv").read_text("utf-8").splitlines()
    return {int(row["iterations"]): row["res64"] for row in csv.DictReader(lines) if int(row["exponent"]) == exponent}


def _known_row(engine: Engine, value: mpz, start: int, iteration: int, known: str) -> mpz:
    engine.load(RESIDUE, value)
    engine.square(RESIDUE, iteration - start)
    value = engine.read(RESIDUE)
    if (found := residues.res64(value)) != known:
        raise CheckFailed(f"iteration {iteration:,} gave res64 {found}, not {known}")
    validate.require_round_off(engine)
    return value
