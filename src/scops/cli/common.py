"""The options and the printing that commands share."""

import json
import os
import sys
from collections.abc import Mapping
from typing import Annotated, TextIO

import typer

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
    _print(text, sys.stdout)


def show_json(result: Mapping[str, object]) -> None:
    _print(json.dumps(result), sys.stdout)


def tell(message: str) -> None:
    """Prints a message on standard error."""
    _print(message, sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        # Windows reports a closed pipe as an invalid argument.
        if not isinstance(error, BrokenPipeError) and sys.platform != "win32":
            raise
        # The reader has left, which is no reason to abandon a run. Later output, and the flush at exit, go nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
