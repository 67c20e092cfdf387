"""`scops join`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import InputError
from scops.base.quantities import parse_bits, parse_duration, parse_exponent, parse_range, parse_real
from scops.cli import options
from scops.cli.output import show_result

_LEAST_MBIT = 0.1


def join(
    folder: options.WorkFolder = Path(),
    user: Annotated[
        str | None, typer.Option(metavar="ID", help="Credit the work to this ID of mersenne.org, or to ANONYMOUS.")
    ] = None,
    computer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Give the computer this name. The default is its host name.")
    ] = None,
    work: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="Ask for double-check, first-test, record, cofactor, pm1, tf or PrimeNet's number, or give each "
            "device its own as in 0=first-test,1=tf. The default is what suits each card.",
        ),
    ] = None,
    days: Annotated[
        str | None, typer.Option(metavar="N", help="Keep so many days of work in stock. The default is 7.")
    ] = None,
    exponents: Annotated[
        str | None,
        typer.Option(metavar="LO:HI", help="Ask only for these, or for any. From 10^9 up they come from mersenne.ca."),
    ] = None,
    bits: Annotated[
        str | None, typer.Option(metavar="LO:HI", help="Ask only for trial factoring in this range, or in any.")
    ] = None,
    certs: Annotated[
        bool | None, typer.Option(help="Certify others' proofs, which is the default.", show_default=False)
    ] = None,
    upload_rate: Annotated[
        str | None,
        typer.Option(metavar="MBIT", help="Upload at most so many Mbit/s, or 0 for no limit. The default is 1 a card."),
    ] = None,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Go on in place of AutoPrimeNet, which you have stopped.")
    ] = False,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Send every request to this address instead of GIMPS's servers.")
    ] = None,
    device: options.Devices = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Register a folder with PrimeNet, so that `scops work` fetches tasks and sends results by itself.

    Run it again to change an option. scops has not been tried with the real server yet.
    """
    from scops.cli.progress import reporter
    from scops.gimps import membership
    from scops.gimps.primenet import addresses

    typed = {"days": days, "exponents": exponents, "bits": bits, "upload_mbit": upload_rate}
    parsers = {"days": _days, "exponents": _exponents, "bits": _bits, "upload_mbit": _mbit}
    chosen: dict[str, object] = {name: parsers[name](text) for name, text in typed.items() if text is not None}
    request = membership.JoinRequest(
        {"user": user, "computer": computer, "work": work, "device": device, "api": api},
        chosen | ({} if certs is None else {"takes_certs": certs}),
        None if server is None else addresses.parse_server(server),
        take_over,
    )
    with reporter() as shown:
        joined = membership.join(folder, request, shown)
    command = (
        "scops work" if folder == Path() else f'scops work "{folder}"' if " " in str(folder) else f"scops work {folder}"
    )
    show_result(json, asdict(joined), f"{joined.computer} has joined GIMPS for {joined.user}. Now run:  {command}")


def _days(text: str) -> int:
    from scops.gimps.primenet.account import DAY_SECONDS, MOST_DAYS

    if (days := parse_duration(text, "--days", unit="d") / DAY_SECONDS) not in range(1, MOST_DAYS + 1):
        raise InputError(f"--days takes a whole number from 1 to {MOST_DAYS}, not {text[:80]!r}")
    return int(days)


def _exponents(text: str) -> tuple[int, int] | None:
    from scops.gimps.files.submission import LARGE_EXPONENT

    if text.strip().lower() == "any":
        return None
    low, high = map(int, parse_range(text, "--exponents", parse_exponent))
    if not 0 < low < high or low >= 2**32 - 1:
        raise InputError(f"--exponents takes a range LO:HI that begins below 2^32, or any, not {text[:80]!r}")
    if low < LARGE_EXPONENT < high:
        raise InputError(f"--exponents must lie below {LARGE_EXPONENT:,} for PrimeNet, or above it for mersenne.ca")
    return low, high


def _bits(text: str) -> tuple[int, int] | None:
    from scops.mersenne.tf.classes import LARGEST_BITS

    if text.strip().lower() == "any":
        return None
    low, high = parse_bits(text, "--bits")
    if not 0 < low < high <= LARGEST_BITS:
        raise InputError(f"--bits takes a range LO:HI up to {LARGEST_BITS}, or any, not {text[:80]!r}")
    return low, high


def _mbit(text: str) -> float:
    if (mbit := parse_real(text, "--upload-rate", "Mbit/s")) and not _LEAST_MBIT <= mbit <= 10**6:
        raise InputError(f"--upload-rate takes Mbit/s from {_LEAST_MBIT}, or 0 for no limit, not {text[:80]!r}")
    return mbit
