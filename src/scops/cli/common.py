"""The options and the printing that commands share."""

import contextlib
import errno
import json
import os
import sys
from collections.abc import Mapping
from typing import Annotated, TextIO

import typer

from scops.base.errors import StorageError

DeviceOption = Annotated[
    str | None,
    typer.Option("--device", metavar="INDEX|ID|cpu", help="As listed by `scops devices`. By default the best."),
]
ApiOption = Annotated[
    str | None,
    typer.Option("--api", metavar="NAME", help="cuda, opencl, or one driver such as opencl:pocl. By default the best."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object; messages go to standard error.")]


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
