"""The options and the printing that commands share."""

import contextlib
import errno
import json
import os
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, TextIO

import typer

from scops.base.errors import InputError, StorageError
from scops.base.stop import LONGEST_SAVE_SECONDS, SAVE_SECONDS

DeviceOption = Annotated[
    str | None,
    typer.Option("--device", metavar="INDEX|ID|cpu", help="As listed by `scops devices`. By default the best."),
]
ApiOption = Annotated[
    str | None,
    typer.Option("--api", metavar="NAME", help="cuda, hip, opencl, or a driver: opencl:pocl. By default the best."),
]
PlanOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="As listed by `scops tune`, or its start. By default the fastest.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object; messages go to standard error.")]
FolderArgument = Annotated[
    Path, typer.Argument(metavar="DIR", help="The work folder. By default the current one.", show_default=False)
]
SaveOption = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", help=f"Time between checkpoints, up to {LONGEST_SAVE_SECONDS}. By default {SAVE_SECONDS:g}."
    ),
]
ProofOption = Annotated[
    str | None, typer.Option(metavar="POWER", help="Of PRP proofs: 1 to 13, auto for the usual one, or 0 for none.")
]
StopOption = Annotated[
    str | None,
    typer.Option(
        metavar="never|level|class", help="End trial factoring with the bit level or class that has a factor."
    ),
]
UserOption = Annotated[str | None, typer.Option(metavar="NAME", help="Your GIMPS user name, for results.")]
PoliteOption = Annotated[
    bool | None, typer.Option(help="Pause many times a second, to keep a desktop usable.", show_default=False)
]


def parse_exponent(exponent: str) -> int:
    """Also takes the forms that people copy from the GIMPS site: M136279841 and 136,279,841."""
    if not (match := re.fullmatch(r"[Mm]?([+-]?(?:[0-9]{1,3}(?:[,_ ][0-9]{3}){1,20}|[0-9]{1,60}))", exponent.strip())):
        raise InputError(f"the exponent must be a whole number such as 136279841, not {exponent.strip()[:80]!r}")
    return int(re.sub("[,_ ]", "", match[1]))


def check_places(out: Path | None, pictures: Path | None = None) -> None:
    """Before minutes are spent."""
    if out and (out.is_dir() or out.suffix.lower() == ".py"):
        raise InputError(f"--out needs a file for the results, such as results.json, not {out}")
    for folder in filter(None, (out and out.parent, pictures)):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"cannot write in {folder}: {error.strerror}") from error


def show(text: str) -> None:
    """Prints a result on standard output."""
    try:
        print(text, flush=True)
    except OSError as error:
        _abandon(sys.stdout)
        # A reader that has left is no error. Windows reports a closed pipe as an invalid argument.
        if not isinstance(error, BrokenPipeError) and not (sys.platform == "win32" and error.errno == errno.EINVAL):
            raise StorageError(f"cannot write to standard output ({error.strerror}): {text}") from error


def show_json(result: Mapping[str, object]) -> None:
    show(json.dumps(result))


def show_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    show("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def tell(message: str) -> None:
    """Prints a message on standard error. A closed terminal or a log on a full disk is no reason to abandon a run."""
    with contextlib.suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def flush_messages() -> None:
    """Call it last. Python changes the exit status if its own last flush fails."""
    try:
        print(end="", file=sys.stderr, flush=True)
    except OSError:
        _abandon(sys.stderr)


def _abandon(stream: TextIO) -> None:
    """What is buffered, and all later output, goes nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
