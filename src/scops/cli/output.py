"""What commands print, and the files that they leave."""

import contextlib
import errno
import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from scops.base.errors import InputError, StorageError
from scops.base.text import printable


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


def try_to_save(save: Callable[[], object]) -> bool:
    """Returns whether it was saved. A failure is only reported, so that the results are still shown."""
    try:
        save()
    except StorageError as error:
        tell(f"scops: {error}")
        return False
    return True


def show(text: str) -> bool:
    """Prints a result on standard output. Returns False if that is closed, or its reader has left."""
    try:
        print(printable(text), flush=True)
    except OSError as error:
        _abandon(sys.stdout)
        if not is_closed_pipe(error):
            raise StorageError(f"cannot write to standard output ({error.strerror}): {text}") from error
        return False
    return sys.stdout is not None


def is_closed_pipe(error: BaseException) -> bool:
    """A reader that has left is no error. Windows reports that as an invalid argument."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and is_invalid)


def show_json(result: Mapping[str, object]) -> bool:
    return show(json.dumps(result))


def show_result(is_json: bool, result: Mapping[str, object], *lines: str) -> None:
    """Prints the result as JSON, or else the lines that describe it."""
    show(json.dumps(result) if is_json else "\n".join(lines))


def show_table(rows: Sequence[Sequence[str]]) -> None:
    show(table_text(rows))


def table_text(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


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
