"""One test: checks the request, runs the test, and builds the result."""

import contextlib
import numbers
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import gmpy2
from gmpy2 import mpz

from scops.base.errors import InputError, StorageError
from scops.base.job import JobContext
from scops.mersenne.engine.select import Chooser
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.numbers import residues
from scops.mersenne.numbers.exponents import check_exponent
from scops.mersenne.primality import new_primes
from scops.mersenne.primality.cert import Cert
from scops.mersenne.primality.checkpoints import Checkpoints
from scops.mersenne.primality.monitor import PrimalityMonitor
from scops.mersenne.primality.prover import Prover
from scops.mersenne.primality.prp import Prp
from scops.mersenne.primality.runner import PrimalityMethod, PrimalityRunner
from scops.mersenne.proof import file as proof_file
from scops.mersenne.proof import points
from scops.mersenne.proof.storage import ResidueStorage
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest, Which


@dataclass(frozen=True)
class PrimalityResult:
    """The attributes are the keys of the command's JSON: docs/reference/mersenne.md describes them."""

    test: str
    exponent: int
    iterations: int
    res64: str
    is_prime: bool | None
    us_per_iteration: float
    device: str
    api: str
    plan: str
    errors: dict[str, int]
    round_off: float
    shift_count: int
    proof: proof_file.Written | None = None


class PrimalityPeer(Protocol):
    """Another program's files for the same test."""

    def join(self, checkpoints: Checkpoints, goal: int, proof_power: int, new_chooser: Callable[[], Chooser]) -> None:
        """Takes over what is ahead of the checkpoints, and from then on follows them."""

    def leave(self) -> None:
        """Removes what scops wrote for that program."""


@dataclass(frozen=True)
class PrimalityExtras:
    """What a test that has a folder can do beside finding its residue."""

    proof_power: int | None = None  # 0 for no proof, and None to go on with one that the test has begun
    usual_power: int = 0  # where it has begun none, residues are kept for this, and a delivered result gets its proof
    proof_folder: Path | None = None  # for the finished proof, if that is not the test's own
    sharers: int = 1  # tests that fill the disk at once
    storage: ResidueStorage = field(default_factory=ResidueStorage)
    patience: float = 0  # seconds to wait for another process to let go of the test
    peer: PrimalityPeer | None = None
    checkpoint_name: str = ""  # for a test whose states are not those of its method's name
    chooser: Callable[[int, int, DeviceRequest, JobContext], Chooser] | None = None  # for one that needs another engine
    keeps_files: bool = False  # at the end, for other work that needs them
    # Takes charge of the result, its whole residue and the transform's length, and so of removing the test's files.
    deliver: Callable[[PrimalityResult, mpz, int], None] | None = None


_NO_EXTRAS = PrimalityExtras()


def run_test(
    method: PrimalityMethod,
    exponent: int,
    device: Device | Which,
    api: str | None,
    iters: int | None,
    folder: Path | None,
    context: JobContext,
    plan: str | None = None,
    extras: PrimalityExtras = _NO_EXTRAS,
) -> PrimalityResult:
    has_factors = bool(method.factors)
    check_request(exponent, iters, odd_composite=has_factors or isinstance(method, Cert))
    exponent, reporter = int(exponent), context.reporter
    length = method.length(exponent)
    goal = length if iters is None else min(int(iters), length)
    new_chooser = partial(extras.chooser or Chooser, exponent, goal, DeviceRequest(device, api, plan), context)
    if exponent == 2:
        return _three(method, new_chooser())
    name = extras.checkpoint_name or method.name
    checkpoints = None if folder is None else Checkpoints(Path(folder), name, exponent, context)
    with checkpoints.reserved(extras.patience) if checkpoints else contextlib.nullcontext():
        if iters and not gmpy2.is_prime(exponent):
            reporter.notice(f"{exponent} is composite, and so is 2^{exponent} - 1: this run is only a benchmark")
        wanted = extras.proof_power if isinstance(method, Prp) else 0
        power = asked_power = checkpoints.proof.open(wanted, extras.storage) if checkpoints else 0
        if not power and wanted is None:
            power = min(extras.usual_power, points.highest_power(exponent))
        if checkpoints and extras.peer:
            extras.peer.join(checkpoints, goal, power, new_chooser)
        if checkpoints and goal == length:
            checkpoints.mention_result()
        runner = PrimalityRunner(method, exponent, goal, new_chooser(), checkpoints, context)
        monitor = runner.monitor
        if checkpoints and power:
            checkpoints.proof.plan(power, monitor.base.iteration, extras.sharers)
        runner.run()
        result = _result(method, monitor)
        if goal < length:
            monitor.save_if_possible()
            return result
        residue = method.final_residue(monitor.base.residue, exponent)
        if asked_power or extras.deliver or extras.keeps_files:
            monitor.secure(f"the test is done (res64 {residues.res64(residue)})")
        is_prime = method.is_prime(residue, exponent, monitor.stop_if_asked)
        result = replace(result, res64=residues.res64(residue), is_prime=is_prime)
        if is_prime and not has_factors and exponent not in new_primes.KNOWN:
            _announce(result, monitor, checkpoints, context)
        if checkpoints and isinstance(method, Prp) and (asked_power or extras.deliver):
            result = replace(result, proof=_prove(method, monitor, checkpoints, extras, context))
        if extras.deliver:
            context.wait_for_disk(partial(extras.deliver, result, residue, monitor.words))
        elif checkpoints and not extras.keeps_files:
            checkpoints.finish(asdict(result))
            if extras.peer:
                extras.peer.leave()
        return result


def _result(method: PrimalityMethod, monitor: PrimalityMonitor) -> PrimalityResult:
    """The result at the monitor's base, without the verdict of a complete test."""
    state, engine = monitor.base, monitor.engine
    return PrimalityResult(
        test=method.name,
        exponent=engine.exponent,
        iterations=state.iteration,
        res64=residues.res64(state.residue),
        is_prime=None,
        us_per_iteration=1e6 * monitor.pace.seconds_per_iteration,
        device=engine.device_name,
        api=engine.api,
        plan=engine.plan,
        errors=dict(monitor.errors),
        round_off=monitor.worst_round_off,
        shift_count=state.shift,
    )


def _announce(
    result: PrimalityResult, monitor: PrimalityMonitor, checkpoints: Checkpoints | None, context: JobContext
) -> None:
    for line in new_primes.notice(result.test, result.exponent, checkpoints.folder if checkpoints else None):
        context.reporter.notice(line)
    if checkpoints:
        context.wait_for_disk(monitor.save)
        context.wait_for_disk(partial(new_primes.keep, checkpoints))


def _prove(
    method: Prp, monitor: PrimalityMonitor, checkpoints: Checkpoints, extras: PrimalityExtras, context: JobContext
) -> proof_file.Written | None:
    checkpoints.proof.flush(up_to=monitor.goal)
    if not checkpoints.proof.power:
        return None
    chosen = Chosen(monitor.engine, monitor.words, monitor.pace.seconds_per_iteration)
    prover = Prover(chosen, replace(context, polite=False), checkpoints.proof.folder)  # the engine is so already
    final = method.proven_residue(monitor.base.residue, monitor.engine.exponent)
    if not (proof := prover.prove(final, method.factors, checkpoints.proof)):
        return None
    try:
        return context.wait_for_disk(partial(proof_file.write, proof, extras.proof_folder or checkpoints.folder))
    except StorageError as error:
        raise type(error)(f"{error}. The test goes on from its checkpoints, which are intact") from error


def check_request(exponent: object, iters: object, odd_composite: bool = False) -> None:
    if iters is not None and (not isinstance(iters, numbers.Integral) or isinstance(iters, bool) or int(iters) < 1):
        raise InputError(f"the number of iterations must be a whole number, 1 or more, not {iters!r}")
    check_exponent(exponent, odd_composite or iters is not None, ". Add --iters N to run it as a benchmark")


def _three(method: PrimalityMethod, chooser: Chooser) -> PrimalityResult:
    """Neither test applies to 2^2 - 1: the base of PRP is the number itself, and LL needs an odd exponent."""
    engine, residue = chooser.choose().engine, residues.res64(mpz(isinstance(method, Prp)))
    return PrimalityResult(
        method.name, 2, 0, residue, True, 0.0, engine.device_name, engine.api, engine.plan, {}, 0.0, 0
    )
