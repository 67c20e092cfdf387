"""`scops prp` and `scops ll`"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from scops.base.errors import InputError
from scops.base.stop import SAVE_SECONDS, stop_on_signals
from scops.cli.common import ApiOption, DeviceOption, JsonOption, parse_exponent, show, show_json

if TYPE_CHECKING:
    from scops.mersenne.primality import Result

_LONGEST_SAVE_SECONDS = 600


def _command(test: Literal["prp", "ll"], summary: str) -> Callable[..., None]:
    def command(
        exponent: Annotated[str, typer.Argument(metavar="P", help="The exponent, a prime.")],
        iters: Annotated[
            int | None, typer.Option(metavar="N", help="Stop after iteration N, and show the interim residue.")
        ] = None,
        folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where checkpoints live.")] = Path(),
        save_every: Annotated[
            float, typer.Option(metavar="SECONDS", help=f"Time between checkpoints, up to {_LONGEST_SAVE_SECONDS}.")
        ] = SAVE_SECONDS,
        device: DeviceOption = None,
        api: ApiOption = None,
        plan: Annotated[
            str | None,
            typer.Option(metavar="NAME", help="As listed by `scops tune`, or its start. By default the fastest."),
        ] = None,
        json: JsonOption = False,
    ) -> None:
        from scops.cli.progress import reporter
        from scops.mersenne.ll import LucasLehmer
        from scops.mersenne.primality import run_test
        from scops.mersenne.prp import Prp
        from scops.mersenne.supervisor import Surroundings

        if not 0 <= save_every <= _LONGEST_SAVE_SECONDS:
            raise InputError(f"--save-every takes 0 to {_LONGEST_SAVE_SECONDS} seconds, not {save_every:g}")
        method = Prp() if test == "prp" else LucasLehmer()
        with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
            with reporter() as shown:
                surroundings = Surroundings(shown, stop, save_every)
                result = run_test(method, parse_exponent(exponent), device, api, iters, folder, surroundings, plan)
            if json:
                show_json(asdict(result))
            else:
                show(_describe(result))

    command.__name__, command.__doc__ = test, summary
    return command


prp = _command("prp", "Test whether 2^P - 1 is a probable prime, under the Gerbicz check.")
ll = _command("ll", "Test whether 2^P - 1 is prime, by Lucas-Lehmer under the Jacobi check.")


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
