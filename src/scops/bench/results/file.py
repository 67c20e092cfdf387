"""A run as a file: plain JSON, the same object that `scops bench --json` prints."""

import dataclasses
import functools
import json
import math
import typing
from collections.abc import Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal

from scops.base.errors import InputError
from scops.base.store import write_atomically
from scops.base.text import read_text
from scops.bench.results import qualify_files
from scops.bench.results.model import Run

FORMAT, VERSION = "scops bench", 1
MOST_BYTES = 32 << 20
# Products and ratios of a few figures in this range are all finite.
SMALLEST, LARGEST = 1e-30, 1e30

_WORDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number", list: "a list"}
_fields = functools.cache(typing.get_type_hints)


class _Unfit(ValueError):
    pass


def as_json(run: Run) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(json.dumps(dataclasses.asdict(run), allow_nan=False))
    return {"format": FORMAT, "version": VERSION, **content}


def save(run: Run, path: Path) -> None:
    write_atomically(path, [json.dumps(as_json(run), indent=1).encode(), b"\n"])


def load(path: Path) -> Run:
    """Raises InputError for a file that is unreadable, damaged, another program's or too new."""
    return parse(read(path), path)


def read(path: Path) -> str:
    """Raises InputError."""
    try:
        return read_text(path, MOST_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def parse(text: str, path: Path) -> Run:
    """The text of a file of `scops bench` or `scops qualify`. Raises InputError."""
    content = _parse_json(text, path)
    if not isinstance(content, dict) or content.get("format") not in (FORMAT, qualify_files.FORMAT):
        raise InputError(f"{path} is not a scops result file: make one with `scops bench --out FILE`")
    is_bench = content["format"] == FORMAT
    try:
        version, newest = (
            _convert(content.get("version"), int, "version"),
            VERSION if is_bench else qualify_files.VERSION,
        )
        if version > newest:
            raise InputError(f"{path} has result format {version} and this scops reads up to {newest}: upgrade scops")
        run: Run = _convert(content, Run, "") if is_bench else _convert(content, qualify_files.QualifyFile, "").as_run()
        _check(run)
    except _Unfit as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return run


def _parse_json(text: str, path: Path) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if FORMAT not in text and qualify_files.FORMAT not in text:
            raise InputError(f"{path} is not a scops result file: it is {'not JSON' if text else 'empty'}") from None
        place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path} is damaged: its JSON breaks off or is wrong{place}") from None


def _convert(value: Any, kind: Any, place: str) -> Any:
    """`value` as the annotation `kind`. Keys that this release does not know are ignored."""
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (UnionType, typing.Union):
        return None if value is None else _convert(value, next(p for p in parts if p is not NoneType), place)
    if origin is Literal:
        _require(value in parts, place, f"one of {', '.join(parts)}")
        return value
    if origin is tuple:
        _require(type(value) is list and len(value) == len(parts), place, f"a list of {len(parts)} numbers")
        return tuple(_convert(item, part, place) for item, part in zip(value, parts, strict=True))
    stored = dict if dataclasses.is_dataclass(origin) else origin
    _require(type(value) is stored or (type(value), stored) == (int, float), place, _WORDS.get(stored, "an object"))
    if origin is list:
        return [_convert(item, parts[0], f"{place}[{index}]") for index, item in enumerate(value)]
    if origin is dict:
        return {_text(key): _convert(item, parts[1], f"an entry of {place}") for key, item in value.items()}
    if stored is dict:
        return _record(value, kind, f"{place}." if place else "")
    if origin in (int, float):
        _require(value == 0 or SMALLEST <= value <= LARGEST, place, f"0, or a number from {SMALLEST} to {LARGEST}")
    return _text(value) if origin is str else origin(value)


def _record(content: dict[str, Any], kind: Any, prefix: str) -> Any:
    for field in dataclasses.fields(kind):
        if field.name not in content and field.default is field.default_factory:  # both are MISSING
            raise _Unfit(f"it has no {prefix}{field.name}")
    known = _fields(kind)
    return kind(**{name: _convert(content[name], known[name], prefix + name) for name in known if name in content})


def _text(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no output can encode."""
    return text.encode(errors="replace").decode()


def _check(run: Run) -> None:
    """What readers rely on, beyond the types."""
    for index, result in enumerate(run.results):
        if result.valid:
            _require(bool(result.value), f"results[{index}].value", "above 0 in a valid result")
        else:
            _require(result.value is None, f"results[{index}].value", "null in an invalid result")
        low, high = result.ci95 or (0, math.inf)
        _require(low <= high, f"results[{index}].ci95", "[low, high]")
    _require(_are_distinct((r.workload, r.api) for r in run.results), "each workload and API", "in results only once")
    _require(_are_distinct(verdict.workload for verdict in run.verdicts), "each workload", "in verdicts only once")
    valid = {(result.workload, result.api) for result in run.results if result.valid}
    for index, verdict in enumerate(run.verdicts):
        named = [api for api in (verdict.winner, verdict.faster, verdict.slower) if api is not None]
        _require(all((verdict.workload, api) in valid for api in named), f"verdicts[{index}]", "about valid results")
        _require(verdict.outcome != "winner" or bool(verdict.winner), f"verdicts[{index}].winner", "an API")


def _are_distinct(keys: Iterable[object]) -> bool:
    listed = list(keys)
    return len(set(listed)) == len(listed)


def _require(holds: bool, place: str, expected: str) -> None:
    if not holds:
        raise _Unfit(f"{place} must be {expected}")
