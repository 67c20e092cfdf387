"""`scops prp` and `scops ll`"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from scops.base.errors import InputError
from scops.base.quantities import parse_exponent, parse_integer
from scops.base.stop import stop_on_signals
from scops.cli.common import (
    ApiOption,
    DeviceOption,
    JsonOption,
    PlanOption,
    ProofOption,
    SaveOption,
    UserOption,
    save_seconds,
    show,
    show_json,
)

if TYPE_CHECKING:
    from scops.mersenne.primality.run import PrimalityResult


def _command(test: Literal["prp", "ll"], summary: str) -> Callable[..., None]:
    def command(
        exponent: Annotated[str, typer.Argument(metavar="P", help="Test 2^P - 1, where P is a prime.")],
        iters: Annotated[
            str | None, typer.Option(metavar="N", help="Stop after iteration N, and show the interim residue.")
        ] = None,
        folder: Annotated[
            Path, typer.Option("--dir", metavar="DIR", help="Keep the checkpoints and result lines in this folder.")
        ] = Path(),
        save_every: SaveOption = None,
        user: UserOption = None,
        proof: ProofOption = None,
        device: DeviceOption = None,
        api: ApiOption = None,
        plan: PlanOption = None,
        json: JsonOption = False,
    ) -> None:
        from scops.base.job import JobContext
        from scops.cli.progress import reporter
        from scops.gimps.files.tasks import Task
        from scops.gimps.scheduler.direct import Reporting, run_test
        from scops.gimps.settings import convert
        from scops.mersenne.proof.points import chosen_power
        from scops.runtime.discovery import DeviceRequest

        p, goal = parse_exponent(exponent), None if iters is None else parse_integer(iters, "--iters")
        seconds = save_seconds(save_every)
        power = None if proof is None else chosen_power(convert("proof", proof, "--proof"), p)
        if power and test == "ll":
            raise InputError("a Lucas-Lehmer test has no proof: leave out --proof, or use `scops prp`")
        device_request, reporting = DeviceRequest(device, api, plan), Reporting({"user": user})
        with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
            with reporter() as shown:
                context = JobContext(shown, stop, seconds)
                result = run_test(Task(test, p), device_request, goal, folder, context, power, reporting)
            show_result(result, json)

    command.__name__, command.__doc__ = test, summary
    return command


prp = _command("prp", "Test whether 2^P - 1 is a probable prime. The Gerbicz check guards the run.")
ll = _command("ll", "Test whether 2^P - 1 is prime, by Lucas-Lehmer. The Jacobi check guards the run.")


def show_result(result: "PrimalityResult", json: bool) -> None:
    if json:
        show_json(asdict(result))
        return
    show(_describe(result))
    if result.proof:
        show(f"The proof of power {result.proof.power} is in {result.proof.file}")


def _describe(result: "PrimalityResult") -> str:
    if result.is_prime is None:
        verdict = f"after iteration {result.iterations:,}"
    elif not result.is_prime:
        verdict = "is composite"
    else:
        verdict = "is prime" if result.test == "ll" else "is a probable prime"
    errors = sum(result.errors.values())
    details = f"{result.us_per_iteration:,.1f} µs/iteration, {errors} error{'' if errors == 1 else 's'}"
    return f"M{result.exponent} {verdict}: res64 {result.res64} ({details})"
