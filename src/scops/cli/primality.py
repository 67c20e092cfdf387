"""`scops prp` and `scops ll`"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from scops.base.errors import InputError
from scops.base.stop import SAVE_SECONDS, stop_on_signals
from scops.cli.common import (
    ApiOption,
    DeviceOption,
    JsonOption,
    PlanOption,
    ProofOption,
    SaveOption,
    parse_exponent,
    show,
    show_json,
    tell,
)

if TYPE_CHECKING:
    from scops.mersenne.primality import Result


def _command(test: Literal["prp", "ll"], summary: str) -> Callable[..., None]:
    def command(
        exponent: Annotated[str, typer.Argument(metavar="P", help="The exponent, a prime.")],
        iters: Annotated[
            int | None, typer.Option(metavar="N", help="Stop after iteration N, and show the interim residue.")
        ] = None,
        folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where checkpoints live.")] = Path(),
        save_every: SaveOption = None,
        proof: ProofOption = None,
        device: DeviceOption = None,
        api: ApiOption = None,
        plan: PlanOption = None,
        json: JsonOption = False,
    ) -> None:
        from scops.base.job import JobContext
        from scops.cli.progress import reporter
        from scops.gimps.peers import Peers
        from scops.gimps.settings import convert
        from scops.gimps.work_files import holding_test
        from scops.mersenne.ll import LucasLehmer
        from scops.mersenne.primality import Extras, run_test
        from scops.mersenne.proof_points import chosen_power
        from scops.mersenne.prp import Prp

        p = parse_exponent(exponent)
        seconds = SAVE_SECONDS if save_every is None else convert("save_every", save_every, "--save-every")
        power = None if proof is None else chosen_power(convert("proof", proof, "--proof"), p)
        if power and test == "ll":
            raise InputError("a Lucas-Lehmer test has no proof: leave out --proof, or use `scops prp`")
        if queue := holding_test(folder, test, p):
            tell(
                f"warning: {queue} has this test too. `scops {test}` writes no result line, and uses up the "
                "checkpoints when it finishes: for GIMPS, stop it and run `scops work`"
            )
        method = Prp() if test == "prp" else LucasLehmer()
        with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
            with reporter() as shown:
                context = JobContext(shown, stop, seconds)
                extras = Extras(power, peer=Peers(folder, test, p, context, mirrored=False))
                result = run_test(method, p, device, api, iters, folder, context, plan, extras)
            show_result(result, json)

    command.__name__, command.__doc__ = test, summary
    return command


prp = _command("prp", "Test whether 2^P - 1 is a probable prime, under the Gerbicz check.")
ll = _command("ll", "Test whether 2^P - 1 is prime, by Lucas-Lehmer under the Jacobi check.")


def show_result(result: "Result", json: bool) -> None:
    if json:
        show_json(asdict(result))
        return
    show(_describe(result))
    if result.proof:
        show(f"The proof of power {result.proof.power} is in {result.proof.file}")


def _describe(result: "Result") -> str:
    if result.is_prime is None:
        verdict = f"after iteration {result.iterations:,}"
    elif not result.is_prime:
        verdict = "is composite"
    else:
        verdict = "is prime" if result.test == "ll" else "is a probable prime"
    errors = sum(result.errors.values())
    details = f"{result.us_per_iteration:,.1f} µs/iteration, {errors} error{'' if errors == 1 else 's'}"
    return f"M{result.exponent} {verdict}: res64 {result.res64} ({details})"
