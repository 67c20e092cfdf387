"""`scops.prp` and `scops.ll`: checks the request, runs the test, and words the result."""

import contextlib
import numbers
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import gmpy2

from scops.base.errors import InputError
from scops.mersenne import residues
from scops.mersenne.checkpoints import Checkpoints
from scops.mersenne.choice import Chooser, Wishes
from scops.mersenne.ll import LucasLehmer
from scops.mersenne.prp import Prp
from scops.mersenne.runner import Method, Runner
from scops.mersenne.supervisor import Supervisor, Surroundings
from scops.runtime.device import Device
from scops.runtime.discovery import Which

LARGEST_EXPONENT = 1_160_000_000

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Result:
    """The attributes are the keys of the command's JSON: docs/mersenne.md describes them."""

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


def prp(exponent: int, device: Device | Which = None, *, iters: int | None = None, dir: Folder = None) -> Result:
    """Tests whether 2^exponent - 1 is a probable prime, or stops after `iters` squarings. `dir` keeps checkpoints."""
    return run_test(Prp(), exponent, device, None, iters, dir, Surroundings())


def ll(exponent: int, device: Device | Which = None, *, iters: int | None = None, dir: Folder = None) -> Result:
    """Tests whether 2^exponent - 1 is prime, or stops after `iters` steps. `dir` keeps checkpoints."""
    return run_test(LucasLehmer(), exponent, device, None, iters, dir, Surroundings())


def run_test(
    method: Method,
    exponent: int,
    device: Device | Which,
    api: str | None,
    iters: int | None,
    folder: Folder,
    surroundings: Surroundings,
    plan: str | None = None,
) -> Result:
    check_request(exponent, iters)
    exponent, reporter = int(exponent), surroundings.reporter
    length = method.length(exponent)
    goal = length if iters is None else min(int(iters), length)
    chooser = Chooser(exponent, goal, Wishes(device, api, plan), surroundings)
    if exponent == 2:
        return _three(method, chooser)
    checkpoints = None if folder is None else Checkpoints(Path(folder), method.name, exponent, reporter)
    with checkpoints.reserved() if checkpoints else contextlib.nullcontext():
        if not gmpy2.is_prime(exponent):
            reporter.notice(f"{exponent} is composite, and so is 2^{exponent} - 1: this run is only a benchmark")
        if checkpoints and goal == length:
            checkpoints.mention_result()
        runner = Runner(method, exponent, goal, chooser, checkpoints, surroundings)
        runner.run()
        result = _result(method, runner.supervisor)
        if goal < length:
            runner.supervisor.save_if_possible(runner.supervisor.base)
        elif checkpoints:
            checkpoints.finish(asdict(result))
        return result


def _result(method: Method, supervisor: Supervisor) -> Result:
    microseconds = 1e6 * supervisor.pace.seconds_per_iteration
    state, engine = supervisor.base, supervisor.engine
    exponent, residue, is_prime = engine.exponent, state.residue, None
    if state.iteration == method.length(exponent):
        residue = method.final_residue(residue, exponent)
        is_prime = bool(residue == method.prime_residue and gmpy2.is_prime(exponent))
    return Result(
        test=method.name,
        exponent=exponent,
        iterations=state.iteration,
        res64=residues.res64(residue),
        is_prime=is_prime,
        us_per_iteration=microseconds,
        device=engine.device_name,
        api=engine.api,
        plan=engine.plan,
        errors=dict(supervisor.errors),
        round_off=supervisor.worst_round_off,
        shift_count=state.shift,
    )


def check_request(exponent: object, iters: object) -> None:
    if not isinstance(exponent, numbers.Integral) or isinstance(exponent, bool):
        raise InputError(f"the exponent must be a whole number, not {exponent!r}")
    if iters is not None and (not isinstance(iters, numbers.Integral) or isinstance(iters, bool) or int(iters) < 1):
        raise InputError(f"the number of iterations must be a whole number, 1 or more, not {iters!r}")
    p = gmpy2.mpz(int(exponent))
    if p < 2:
        raise InputError(f"the exponent must be a prime, 2 or more, not {p}")
    if p > LARGEST_EXPONENT:
        raise InputError(f"the exponent {p} is too large: the limit is {LARGEST_EXPONENT:,}")
    if not gmpy2.is_prime(p) and (iters is None or p % 2 == 0):
        factor = next(f for f in range(2, p) if p % f == 0)
        hint = "" if factor == 2 else ". Add --iters N to run it as a benchmark"
        raise InputError(f"the exponent {p} is composite ({factor} divides it), so 2^{p} - 1 is too{hint}")


def _three(method: Method, chooser: Chooser) -> Result:
    """Neither test applies to 2^2 - 1: the base of PRP is the number itself, and LL needs an odd exponent."""
    engine, residue = chooser.choose().engine, residues.res64(gmpy2.mpz(method.prime_residue))
    return Result(method.name, 2, 0, residue, True, 0.0, engine.device_name, engine.api, engine.plan, {}, 0.0, 0)
