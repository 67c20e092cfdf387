"""The settings in PRPLL's `config.txt` and in `mfaktc.ini` or `mfakto.ini`.

Those programs may still use their files, so a setting that means nothing to scops is no error.
"""

import contextlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from scops.base.errors import InputError
from scops.base.quantities import parse_duration, parse_integer
from scops.base.stop import LONGEST_SAVE_SECONDS
from scops.gimps import settings
from scops.gimps.compat import flags, mfaktc
from scops.gimps.settings import Settings
from scops.mersenne.tf.request import STOPS

# mfaktc's keys, in lower case.
_NAMES = {"v5userid": "user", "computerid": "computer"}
_LARGEST = {"stopafterfactor": 2, "stages": 1, "checkpoints": 1, "legacyresultstxt": 1}
_FILES = {"workfile": "worktodo.txt", "jsonresultsfile": mfaktc.RESULTS}  # of old releases, and of related programs
_UNMET = {
    ("checkpoints", 0): "scops always keeps checkpoints",
    ("legacyresultstxt", 1): f"scops writes only {mfaktc.RESULTS}",
}
_LINE = re.compile(r"(?P<key>\w+)\s*=\s*(?P<value>.*?)(?:\s+[#;].*)?")


def load_settings(
    folder: Path, given: Mapping[str, object], notice: Callable[[str], None], with_prpll: bool = True
) -> Settings:
    """The folder's settings, with other programs' files as the lowest rank. Raises InputError, or StorageError."""
    prpll = {"config.txt": _prpll_config} if with_prpll else {}
    return settings.load(
        folder, given, notice, {**prpll, mfaktc.MFAKTO_SETTINGS: _mfaktc_ini, mfaktc.SETTINGS: _mfaktc_ini}
    )


def _prpll_config(path: Path, lines: list[str], notice: Callable[[str], None]) -> dict[str, object]:
    found: dict[str, object] = {}
    for line in lines:
        words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', re.split(r"(?:^|\s)#", line)[0])]
        try:
            translation = flags.translate(words)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        usable = {name: value or True for name, value in translation.options.items() if name in settings.NAMES}
        unused = [*(word for name, word in translation.typed.items() if name not in usable), *translation.rest]
        for remark in [*translation.notices, *([f"{' '.join(unused)[:80]} is ignored"] if unused else [])]:
            notice(f"{path}: {remark}")
        found |= usable
    return found


def _mfaktc_ini(path: Path, lines: list[str], notice: Callable[[str], None]) -> dict[str, object]:
    """The first line for a key counts, as it does for mfaktc."""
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
        notice(f"{path}: these tune {path.stem} or its output, and are ignored: {', '.join(reversed(unused))[:600]}")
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
