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
    typer.Option(
        "--device",
        metavar="INDEX|ID|cpu",
        help="Use this device, as `scops devices` lists it. The default is the best one.",
    ),
]
ApiOption = Annotated[
    str | None,
    typer.Option(
        "--api",
        metavar="NAME",
        help="Use cuda, hip, opencl, or a driver such as opencl:pocl. The default is the best one.",
    ),
]
PlanOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Use the plan that `scops tune` lists with this name or prefix. The default is the fastest.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object; messages go to standard error.")]
FolderArgument = Annotated[
    Path, typer.Argument(metavar="DIR", help="Work in this folder. The default is the current one.", show_default=False)
]
SaveOption = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help=f"Save a checkpoint this often, in seconds or as in 30m. The default is {SAVE_SECONDS:g}."
    ),
]
ProofOption = Annotated[
    str | None,
    typer.Option(
        metavar="POWER", help="Make PRP proofs of this power: 1 to 13, auto for the usual one, or 0 for none."
    ),
]
StopOption = Annotated[
    str | None,
    typer.Option(
        metavar="never|level|class", help="End trial factoring with the bit level or class that has a factor."
    ),
]
UserOption = Annotated[str | None, typer.Option(metavar="NAME", help="Put this GIMPS user name in results.")]
PoliteOption = Annotated[
    bool | None, typer.Option(help="Pause many times a second, to keep a desktop usable.", show_default=False)
]


def save_seconds(save_every: str | None) -> float:
    """The value of --save-every."""
    from scops.gimps.settings import convert

    return SAVE_SECONDS if save_every is None else float(convert("save_every", save_every, "--save-every"))


def check_places(out: Path | None, pictures: Path | None = None) -> None:
    """Raises InputError for an output that cannot be written. Call it before the long work."""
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
    """Opens the null device for each closed stream, or a file would take its place and get what drivers print."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    if sys.stderr is None:  # print() would fall back to standard output
        sys.stderr = os.fdopen(descriptor, "w", encoding="utf-8")
    else:
        os.close(descriptor)


def flush_messages() -> None:
    """Flushes standard error before exit, because Python changes the exit status if its own last flush fails."""
    try:
        print(end="", file=sys.stderr, flush=True)
    except OSError:
        _abandon(sys.stderr)


def _abandon(stream: TextIO) -> None:
    """Discards what is buffered, and all later output."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
