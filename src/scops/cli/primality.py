"""`scops prp`, `scops ll` and `scops verify`"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from scops.base.errors import InputError
from scops.base.job import JobContext
from scops.base.quantities import parse_exponent, parse_integer
from scops.base.stop import stop_on_signals
from scops.bench.wording import counted
from scops.cli import options
from scops.cli.output import show, show_json, show_result

if TYPE_CHECKING:
    from scops.mersenne.primality.run import PrimalityResult


def _command(test: Literal["prp", "ll"], summary: str) -> Callable[..., None]:
    def command(
        exponent: Annotated[str, typer.Argument(metavar="P", help="Test 2^P - 1, where P is a prime.")],
        iters: Annotated[
            str | None, typer.Option(metavar="N", help="Stop after iteration N, and show the interim residue.")
        ] = None,
        folder: options.JobFolder = Path(),
        save_every: options.SaveEvery = None,
        user: options.User = None,
        proof: options.Proof = None,
        device: options.Device = None,
        api: options.Api = None,
        plan: options.Plan = None,
        json: options.Json = False,
    ) -> None:
        from scops.cli.progress import reporter
        from scops.gimps.files.tasks import Task
        from scops.gimps.scheduler.direct import Reporting, run_test
        from scops.gimps.settings import convert
        from scops.mersenne.proof.points import chosen_power
        from scops.runtime.discovery import DeviceRequest

        p, goal = parse_exponent(exponent), None if iters is None else parse_integer(iters, "--iters")
        seconds = options.save_seconds(save_every)
        power = None if proof is None else chosen_power(convert("proof", proof, "--proof"), p)
        if power and test == "ll":
            raise InputError("a Lucas-Lehmer test has no proof: leave out --proof, or use `scops prp`")
        device_request, reporting = DeviceRequest(device, api, plan), Reporting({"user": user})
        with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
            with reporter() as shown:
                context = JobContext(shown, stop, seconds)
                result = run_test(Task(test, p), device_request, goal, folder, context, power, reporting)
            show_test(result, json)

    command.__name__, command.__doc__ = test, summary
    return command


prp = _command("prp", "Test whether 2^P - 1 is a probable prime. The Gerbicz check guards the run.")
ll = _command("ll", "Test whether 2^P - 1 is prime, by Lucas-Lehmer. The Jacobi check guards the run.")


def show_test(result: "PrimalityResult", json: bool) -> None:
    if result.is_prime is None:
        verdict = f"after iteration {result.iterations:,}"
    elif not result.is_prime:
        verdict = "is composite"
    else:
        verdict = "is prime" if result.test == "ll" else "is a probable prime"
    details = f"{result.us_per_iteration:,.1f} µs/iteration, {counted(sum(result.errors.values()), 'error')}"
    lines = [f"M{result.exponent} {verdict}: res64 {result.res64} ({details})"]
    if result.proof:
        lines.append(f"The proof of power {result.proof.power} is in {result.proof.file}")
    show_result(json, asdict(result), *lines)


def verify(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Check this .proof file, which any GIMPS program may have made.")
    ],
    device: options.Device = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Check the proof of a PRP test."""
    from scops.cli.progress import reporter
    from scops.mersenne.primality.verify import verify as run
    from scops.runtime.discovery import DeviceRequest

    with stop_on_signals() as stop, reporter() as shown:
        verdict = run(file, DeviceRequest(device, api), JobContext(shown, stop))
    number = "/".join([f"M{verdict.exponent}", *verdict.known_factors])
    if json:
        show_json(asdict(verdict))
    elif verdict.valid:
        nature = "a probable prime" if verdict.is_prime else "composite"
        show(f"The proof is valid. {number} is {nature}: res64 {verdict.res64}")
    else:
        show(f"The proof for {number} is NOT valid.")
    if not verdict.valid:
        raise typer.Exit(1)
