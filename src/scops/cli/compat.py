"""Command lines in the style of PRPLL, gpuOwl, CUDALucas and mfaktc."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import InputError
from scops.base.quantities import parse_bits, parse_exponent, parse_integer
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import tell
from scops.cli.primality import show_test
from scops.cli.tf import show_search
from scops.gimps.compat import flags

ONE_TEST = "one-test"  # the hidden command
_COMMANDS = ("prp", "ll", "tf", "pm1", "verify", "work", "results")
_MISPLACED = dict.fromkeys(("b1", "b2"), "bounds go with -pm1 P, or in front of a work line as in B1=500000;PRP=P")
_MISPLACED["proof"] = "P-1 has no proof"


def in_own_words(words: Sequence[str]) -> list[str]:
    """Rewrites another client's command line as scops's own. Any other comes back as it is."""
    command = words[0] if words and words[0] in _COMMANDS else None
    if not any(map(flags.is_flag, words)) or not (command or words[0].startswith("-")):
        return list(words)
    found = flags.translate(words[1:] if command else words)
    given, arguments = found.options, []
    for notice in found.notices:
        tell(notice)
    if "version" in given:
        return ["--version"]
    if command is None and "verify" in given:
        command, arguments = "verify", [str(Path(given.pop("dir", ""), given.pop("verify")))]
    if command is None and given.pop("selftest", None) is not None:
        command = "selftest"
    if "pm1" in given:
        if command or given.keys() & {"prp", "ll", "tf", "iters"}:
            raise InputError("-pm1 does not go with a command, or with -prp, -ll, -tf or -iters")
        command, arguments = "pm1", [given.pop("pm1")]
    command = command or (ONE_TEST if given.keys() & {"prp", "ll", "tf", "iters"} else "work")
    if command in ("work", "results") and "dir" in given:
        arguments = [given.pop("dir")]
    if command == "verify" and given.pop("user", ""):
        tell("-user is ignored: `scops verify` writes no result line")
    if command != "work" and (count := given.pop("workers", None)):
        tell(f"-workers {count} is ignored: only the queue runs several tasks at once")
    for name in ("proof",) if command == "pm1" else ("b1", "b2"):
        if name in given:
            tell(f"{found.typed[name]} {given.pop(name)} is ignored: {_MISPLACED[name]}")
    return [
        command,
        *arguments,
        *found.rest,
        *(f"--{name}={value}" if value else f"--{name}" for name, value in given.items()),
    ]


def one_test(
    prp: Annotated[str | None, typer.Option(metavar="P", help="Run a PRP test of 2^P - 1.")] = None,
    ll: Annotated[str | None, typer.Option(metavar="P", help="Run a Lucas-Lehmer test of 2^P - 1.")] = None,
    tf: Annotated[str | None, typer.Option(metavar="P", help="Trial factor 2^P - 1.")] = None,
    bits: Annotated[str, typer.Option(metavar="LO:HI", help="Search from 2^LO to 2^HI.")] = "",
    stop_after_factor: options.StopAfterFactor = None,
    iters: Annotated[str | None, typer.Option(metavar="N", help="Stop after N more iterations.")] = None,
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Work in this folder.")] = Path(),
    user: options.User = None,
    proof: options.Proof = None,
    polite: options.Polite = None,
    save_every: options.SaveEvery = None,
    device: options.Device = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Run the task that -prp, -ll, -tf or -iters names."""
    from scops.cli.progress import reporter
    from scops.gimps.files.tasks import Task
    from scops.gimps.scheduler.direct import run_flags
    from scops.mersenne.tf.search import TfResult

    named = [Task(test, parse_exponent(exponent)) for test, exponent in (("prp", prp), ("ll", ll)) if exponent]
    more = None if iters is None else parse_integer(iters, "-iters")
    if len(named) > 1:
        raise InputError("give -prp or -ll, not both")
    if tf and (named or iters is not None):
        raise InputError("-tf does not go with -prp, -ll or -iters")
    if tf:
        low, high = parse_bits(bits, "-tf")
        named = [Task("tf", parse_exponent(tf), low=low, high=high)]
    given = {"user": user, "proof": proof, "polite": polite, "save_every": save_every, "device": device, "api": api}
    given |= {"stop_after_factor": stop_after_factor}
    with stop_on_signals() as stop:
        with reporter() as shown:
            result = run_flags(folder, next(iter(named), None), more, given, shown, stop)
        if isinstance(result, TfResult):
            show_search(result, json)
        else:
            show_test(result, json)
