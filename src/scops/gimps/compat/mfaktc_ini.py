"""The user's settings in `mfaktc.ini`, in scops's own words."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path

from scops.base.errors import InputError
from scops.base.quantities import parse_duration, parse_integer
from scops.base.stop import LONGEST_SAVE_SECONDS
from scops.gimps.compat import mfaktc
from scops.mersenne.tf.request import STOPS

_NAMES = {"v5userid": "user", "computerid": "computer"}
_LARGEST = {"stopafterfactor": 2, "stages": 1, "checkpoints": 1, "legacyresultstxt": 1}
_FILES = {"workfile": "worktodo.txt", "jsonresultsfile": mfaktc.RESULTS}  # of old releases, and of related programs
_UNMET = {
    ("checkpoints", 0): "scops always keeps checkpoints",
    ("legacyresultstxt", 1): f"scops writes only {mfaktc.RESULTS}",
}
_LINE = re.compile(r"(?P<key>\w+)\s*=\s*(?P<value>.*?)(?:\s+[#;].*)?")


def read(path: Path, lines: list[str], notice: Callable[[str], None]) -> dict[str, object]:
    """mfaktc may still use the file, so a key that scops cannot is no error. The first line for a key counts."""
    found: dict[str, object] = {}
    numbers, unused = {}, []
    matches = [match for line in lines if (match := _LINE.fullmatch(line))]
    matches = [match for match in matches if match["value"].strip('" ')]
    for key, match in {match["key"].lower(): match for match in reversed(matches)}.items():
        if key in _NAMES:
            found[_NAMES[key]] = match["value"].strip('"')
        elif key == "checkpointdelay":
            seconds = parse_duration(_uncommented(match["value"]), f"{path}: {match['key']}")
            found["save_every"] = min(seconds, LONGEST_SAVE_SECONDS)
        elif key in _LARGEST:
            numbers[key] = _number(path, match["key"], _uncommented(match["value"]))
            if reason := _UNMET.get((key, numbers[key])):
                notice(f"{path}: {match['key']}={numbers[key]} is ignored: {reason}")
        elif key not in _FILES:
            unused.append(match["key"])
        elif match["value"].lower() != _FILES[key]:
            notice(f"warning: {path}: {match['key']}={match['value'][:80]} is ignored: scops uses {_FILES[key]}")
    if unused:
        notice(f"{path}: these tune mfaktc or its output, and are ignored: {', '.join(reversed(unused))[:600]}")
    if numbers.keys() & {"stopafterfactor", "stages"}:
        stop = STOPS[numbers.get("stopafterfactor", 1)]
        # Without stages mfaktc takes a line's whole range for one level, and so finishes it.
        found["stop_after_factor"] = "never" if stop == "level" and numbers.get("stages") == 0 else stop
    return found


def _uncommented(value: str) -> str:
    """mfaktc reads only the digits of a number, so a comment may follow them in any style."""
    return re.split(r"[#;/]", value)[0].strip('" \t')


def _number(path: Path, key: str, value: str) -> int:
    largest = _LARGEST[key.lower()]
    with contextlib.suppress(InputError):
        if 0 <= (number := parse_integer(value, key)) <= largest:
            return number
    raise InputError(f"{path}: {key} takes 0 to {largest}, not {value[:80]!r}")
