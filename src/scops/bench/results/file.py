"""A run as a file: plain JSON, the same object that `scops bench --json` prints."""

import dataclasses
import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from scops.base.errors import InputError
from scops.base.store import write_atomically
from scops.base.text import read_text, reading
from scops.bench.results import qualify_files
from scops.bench.results.model import Run

FORMAT, VERSION = "scops bench", 1
MOST_BYTES = 32 << 20
# Products and ratios of a few figures in this range are all finite.
SMALLEST, LARGEST = 1e-30, 1e30

_Record = TypeVar("_Record")


class _Header(msgspec.Struct):
    version: int


class UnfitContent(ValueError):
    """Content that is JSON, but no valid run."""


def as_json(run: Run) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(json.dumps(dataclasses.asdict(run), allow_nan=False))
    return {"format": FORMAT, "version": VERSION, **content}


def save(run: Run, path: Path) -> None:
    write(as_json(run), path)


def write(content: dict[str, Any], path: Path) -> None:
    write_atomically(path, [json.dumps(content, indent=1, allow_nan=False).encode(), b"\n"])


def load(path: Path) -> Run:
    """Raises InputError for a file that is unreadable, damaged, another program's or too new."""
    return parse(read(path), path)


def read(path: Path) -> str:
    """The text of a result file. Raises InputError."""
    with reading(path):
        return read_text(path, MOST_BYTES)


def parse(text: str, path: Path) -> Run:
    """Reads the text of a file of `scops bench` or `scops qualify`. Raises InputError."""
    content = parse_json(text, path)
    if not isinstance(content, dict) or content.get("format") not in (FORMAT, qualify_files.FORMAT):
        raise InputError(f"{path} is not a scops result file: make one with `scops bench --out FILE`")
    is_bench = content["format"] == FORMAT
    try:
        version, newest = convert(content, _Header).version, VERSION if is_bench else qualify_files.VERSION
        if version > newest:
            raise InputError(f"{path} has result format {version} and this scops reads up to {newest}: upgrade scops")
        run = convert(content, Run) if is_bench else convert(content, qualify_files.QualifyFile).as_run()
        _check(run)
    except UnfitContent as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return run


def parse_json(text: str, path: Path) -> object:
    try:
        # JSON can spell half of a surrogate pair, which no output can encode. Writing it again replaces those.
        return json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        if not re.search("scops (bench|qualify|profile)", text):
            raise InputError(f"{path} is not a scops result file: it is {'not JSON' if text else 'empty'}") from None
        place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path} is damaged: its JSON breaks off or is wrong{place}") from None


def convert(content: object, kind: type[_Record]) -> _Record:
    """Keys that this release does not know are ignored."""
    try:
        record = msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise UnfitContent(_reworded(str(error))) from None
    _check_numbers(msgspec.to_builtins(record), "")
    return record


def _reworded(message: str) -> str:
    """A message of msgspec, with the place first."""
    problem, _, place = message.removesuffix("`").partition(" - at `$.")
    if missing := re.match(r"Object missing required field `(\w+)", problem):
        return f"it has no {place}.{missing[1]}" if place else f"it has no {missing[1]}"
    if wrong_type := re.fullmatch("Expected (.*), got (.*)", problem):
        return f"{place} must be {wrong_type[1]}, not {wrong_type[2]}"
    return f"{place} must be another value ({problem[:100]})"


def _check_numbers(value: object, place: str) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            _check_numbers(item, f"{place}.{key}" if place else key)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _check_numbers(item, f"{place}[{index}]")
    elif isinstance(value, int | float) and not (value == 0 or SMALLEST <= value <= LARGEST):
        raise UnfitContent(f"{place} must be 0, or a number from {SMALLEST} to {LARGEST}")


def _check(run: Run) -> None:
    """Checks what readers rely on, beyond the types."""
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
        raise UnfitContent(f"{place} must be {expected}")
