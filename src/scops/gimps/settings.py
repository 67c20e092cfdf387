"""The settings for a work folder. The command line outranks its `scops.toml`, and that other programs' files."""

import math
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from scops.base.errors import InputError, StorageError
from scops.base.stop import LONGEST_SAVE_SECONDS, SAVE_SECONDS
from scops.gimps import flags, mfaktc, mfaktc_ini, text
from scops.mersenne.proof_points import LARGEST_POWER
from scops.mersenne.tf.request import STOPS

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Settings:
    user: str | None = None
    computer: str | None = None
    device: tuple[str, ...] = ()  # none means every card
    api: str | None = None
    proof: int | None = None  # the power; 0 for no proof, and None for the usual one
    hold_proofs: bool = True
    polite: bool = False
    wait: bool = False
    save_every: float = SAVE_SECONDS
    stop_after_factor: str = "level"
    pm1_memory: float | None = None  # GB on the device; None for most of what is free


def load(folder: Path, given: Mapping[str, object], notice: Callable[[str], None]) -> Settings:
    """`given` has None for what the command line leaves open. Raises InputError."""
    values = {}
    try:
        sources = {f"{path}: ": read(path, notice) for name, read in _FILES.items() if (path := folder / name).exists()}
    except StorageError as error:
        raise InputError(str(error)) from error
    for source, found in {**sources, "--": given}.items():
        for name, value in found.items():
            if value is not None:
                values[name] = convert(name, value, source + (name.replace("_", "-") if source == "--" else name))
    return Settings(**values)


def convert(name: str, value: object, label: str) -> Any:
    """The value as a setting has it. The refusal begins with `label`."""
    wanted, conversion = _CONVERSIONS[name]
    try:
        return conversion(value)
    except ValueError:
        raise InputError(f"{label} takes {wanted}, not {str(value)[:80]!r}") from None


def _toml(path: Path, notice: Callable[[str], None]) -> dict[str, object]:
    try:
        found = tomllib.loads("\n".join(text.read(path).cleaned()))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path}: {error}. A line looks like  user = "name"  or  wait = true') from error
    found = {key.lower().replace("-", "_"): value for key, value in found.items()}
    names = [field.name for field in fields(Settings)]
    if unknown := [key for key in found if key not in names]:
        raise InputError(f"{path}: there is no setting {unknown[0]!r}: there are {', '.join(names)}")
    return found


def _prpll_config(path: Path, notice: Callable[[str], None]) -> dict[str, object]:
    """PRPLL may still use the file, so what scops cannot is no error."""
    found: dict[str, object] = {}
    for line in text.read(path).cleaned():
        words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', re.split(r"(?:^|\s)#", line)[0])]
        try:
            translation = flags.translate(words)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        usable = {name: value or True for name, value in translation.options.items() if name in _CONVERSIONS}
        unused = [*(f"-{name}" for name in translation.options if name not in usable), *translation.rest]
        for remark in [*translation.notices, *([f"{' '.join(unused)[:80]} is ignored"] if unused else [])]:
            notice(f"{path}: {remark}")
        found |= usable
    return found


def _name(value: object) -> str:
    name = str(value).strip()
    if type(value) not in (str, int) or not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
        raise ValueError
    return name


def _devices(value: object) -> tuple[str, ...]:
    return tuple(map(_name, value if isinstance(value, list) else _name(value).split(",")))


def _power(value: object) -> int | None:
    if str(value).strip().lower() == "auto":
        return None
    if not 0 <= (power := int(str(value))) <= LARGEST_POWER:
        raise ValueError
    return power


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError
    return value


def _seconds(value: object) -> float:
    if not 0 <= (seconds := float(str(value))) <= LONGEST_SAVE_SECONDS:
        raise ValueError
    return seconds


def _gigabytes(value: object) -> float:
    if not 0.001 <= (gigabytes := float(str(value).lower().removesuffix("gb"))) < math.inf:
        raise ValueError
    return gigabytes


def _stop(value: object) -> str:
    """mfaktc's numbers will do too."""
    word = str(value).strip().lower()
    return STOPS[int(word) if word in ("0", "1", "2") else STOPS.index(word)]


_FILES = {"config.txt": _prpll_config, mfaktc.SETTINGS: mfaktc_ini.read, "scops.toml": _toml}
_CONVERSIONS: dict[str, tuple[str, Callable[[object], object]]] = {
    **dict.fromkeys(("user", "computer", "api"), (f"a name of 1 to {_LONGEST_NAME} printable characters", _name)),
    **dict.fromkeys(("hold_proofs", "polite", "wait"), ("true or false, without quotes", _switch)),
    "device": ("devices such as 0,2", _devices),
    "proof": (f"a power of 1 to {LARGEST_POWER}, 0 for no proof, or auto", _power),
    "save_every": (f"0 to {LONGEST_SAVE_SECONDS} seconds", _seconds),
    "stop_after_factor": ("never, level or class", _stop),
    "pm1_memory": ("a number of GB, such as 7.5", _gigabytes),
}
