"""The source of each program that was built. layer/programs.c describes the files.

A program that keeps its binaries shows its source only on its first run. So the source of every binary that a program
asked for goes into scops's cache, under that binary's hash.
"""

import contextlib
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from scops.base import store
from scops.base.errors import Error, InputError
from scops.base.text import decode
from scops.compiler.cache import cached
from scops.compiler.options import parse_options
from scops.compiler.source import Source

_BINARY = re.compile(r"binary-([0-9a-f]{16})-([0-9]+)")
_FROM_BINARY = (
    "it was built from a binary whose source scops has not seen: empty the program's cache of kernels, and profile it "
    "again"
)


def source_of(folder: Path, program: int) -> Source:
    """A source that needs no other file. Raises Error, with a reason that can follow a kernel's name."""
    match (store.read_bytes(folder / f"program-{program}") or b"").split(b"\0"):
        case [binary, options, directory, text, b""]:
            if text.strip() and not binary.strip(b"0"):
                return _flattened(decode(text), options.decode(errors="replace"), Path(os.fsdecode(directory)))
            return _remembered(binary.decode(errors="replace"), None)
    raise InputError("its source was not recorded")


def remember_sources(folders: Sequence[Path]) -> None:
    for folder in folders:
        for match in filter(None, map(_BINARY.fullmatch, store.names(folder))):
            with contextlib.suppress(Error):
                _remembered(match[1], functools.partial(source_of, folder, int(match[2])))


def _remembered(binary: str, find: "functools.partial[Source] | None") -> Source:
    def pack() -> store.Record:
        if find is None:
            raise InputError(_FROM_BINARY)
        source = find()
        return store.Record({"flags": source.flags}, {"text": source.text.encode()})

    record = cached(["source of a binary", binary], pack)
    return Source(record.blobs["text"].decode(), options=tuple(record.fields["flags"]))


def _flattened(text: str, options: str, directory: Path) -> Source:
    given = parse_options(options)
    folders = [*(directory / folder for folder in given.folders), directory]
    return Source(Source(text, defines=given.defines, include=folders).flattened(), options=tuple(given.flags))
