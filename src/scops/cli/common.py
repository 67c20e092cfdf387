"""The options and the printing that commands share."""

import contextlib
import errno
import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, TextIO

import typer

from scops.base.errors import InputError, StorageError
from scops.base.stop import SAVE_SECONDS
from scops.base.text import printable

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
    str | None,
    typer.Option(metavar="TIME", help=f"Between checkpoints: seconds, or such as 30m. By default {SAVE_SECONDS:g}."),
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


def show(text: str) -> bool:
    """Prints a result on standard output. Returns False if that is closed, or its reader has left."""
    try:
        print(printable(text), flush=True)
    except OSError as error:
        _abandon(sys.stdout)
        # A reader that has left is no error. Windows reports a closed pipe as an invalid argument.
        if not isinstance(error, BrokenPipeError) and not (sys.platform == "win32" and error.errno == errno.EINVAL):
            raise StorageError(f"cannot write to standard output ({error.strerror}): {text}") from error
        return False
    return sys.stdout is not None


def show_json(result: Mapping[str, object]) -> bool:
    return show(json.dumps(result))


def show_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    show("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def tell(message: str) -> None:
    """Prints a message on standard error. A closed terminal or a log on a full disk is no reason to abandon a run."""
    with contextlib.suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)


def fill_closed_streams() -> None:
    """Call it first. A file would take a closed stream's descriptor, and with it all that a driver prints."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    if sys.stderr is None:  # print() would fall back to standard output
        sys.stderr = os.fdopen(descriptor, "w", encoding="utf-8")
    else:
        os.close(descriptor)


def flush_messages() -> None:
    """Call it last. Python changes the exit status if its own last flush fails."""
    try:
        print(end="", file=sys.stderr, flush=True)
    except OSError:
        _abandon(sys.stderr)


def _abandon(stream: TextIO) -> None:
    """What is buffered, and all later output, goes nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
