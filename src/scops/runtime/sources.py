"""Turns what a user gives `device.compile` into a Source."""

import numbers
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from scops.base.errors import InputError
from scops.compiler.includes import read_source_file
from scops.compiler.source import Source

Folder = str | os.PathLike[str]
_FILE_NAME = re.compile(r"[^\n;{}#]{1,4096}\.cl")


def read_source(
    source: object, defines: Mapping[str, int | float | str] | None, include: object, options: object
) -> Source:
    listed = [include] if isinstance(include, str | os.PathLike) else include
    if not isinstance(listed, Sequence) or not all(isinstance(folder, str | os.PathLike) for folder in listed):
        raise InputError(f"include takes a folder or a list of folders, not {include!r}")
    folders = [Path(folder) for folder in listed]
    if not isinstance(options, Sequence):
        raise InputError(f"options takes a string or a list of strings, not {options!r}")
    if not isinstance(defines, Mapping | None):
        raise InputError(f"defines takes a dict of names and values, not {defines!r}")
    if isinstance(source, os.PathLike):
        path = Path(source)
        return Source(_read(path), str(path), dict(defines or {}), include=[path.parent, *folders], options=options)
    if not isinstance(source, str):
        raise InputError(f"compile() takes the text of an OpenCL C source or a Path, not {type(source).__name__}")
    if _FILE_NAME.fullmatch(source) and not source.lstrip().startswith("//"):
        raise InputError(f"compile() takes a str as the source itself: for a file, give Path({source!r})")
    return Source(source, defines=dict(defines or {}), include=folders, options=options)


def as_cap(registers: object) -> int | None:
    if registers is not None and not (isinstance(registers, numbers.Integral) and 16 <= int(registers) <= 255):
        raise InputError(f"registers takes a whole number from 16 to 255, not {registers!r}")
    return None if registers is None else int(registers)


def _read(path: Path) -> str:
    try:
        return read_source_file(path, f"{path}:1")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
