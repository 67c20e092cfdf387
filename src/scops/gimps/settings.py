"""The settings of a work folder, from its `scops.toml` and the command line."""

import contextlib
import os
import shlex
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from scops.base import store
from scops.base.errors import InputError
from scops.base.quantities import parse_duration, parse_integer, parse_size
from scops.base.stop import LONGEST_SAVE_SECONDS, SAVE_SECONDS
from scops.base.text import cleaned, read_text
from scops.gimps import work_kinds
from scops.mersenne.proof.points import LARGEST_POWER
from scops.mersenne.tf.request import STOPS

_LONGEST_NAME = 100
_LARGEST_FILE = 1 << 20
_MOST_WORKERS = 8
EVERY_DEVICE = ""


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
    workers: int = 1  # for each device
    work: Mapping[str, str] = field(default_factory=dict)  # the kind, by a device's index or ID, or for EVERY_DEVICE
    finish: bool = False
    run_for: float | None = None  # seconds
    residue_dir: str | None = None  # for the residues of proofs, if not the work folder
    residue_limit: float | None = None  # GB, for those of all tests
    on_result: tuple[str, ...] = ()  # a program and its arguments
    on_prime: tuple[str, ...] = ()
    on_failure: tuple[str, ...] = ()


# Takes a file's path, its lines, and the receiver of notices. Returns the values by the names of their settings.
SettingsReader = Callable[[Path, list[str], Callable[[str], None]], dict[str, object]]
NAMES = [each.name for each in fields(Settings)]


def load(
    folder: Path, given: Mapping[str, object], notice: Callable[[str], None], other_files: Mapping[str, SettingsReader]
) -> Settings:
    """Combines `other_files`, `scops.toml` and `given`, of which a later one outranks an earlier one.

    `given` has None for what the command line leaves open. Raises InputError, or StorageError.
    """
    values, readers = {}, {**other_files, "scops.toml": _toml}
    paths = {path: read for name, read in readers.items() if store.status(path := folder / name)}
    sources = {f"{path}: ": read(path, _lines(path), notice) for path, read in paths.items()}
    for source, found in {**sources, "--": given}.items():
        for name, value in found.items():
            if value is not None:
                values[name] = convert(name, value, source + (name.replace("_", "-") if source == "--" else name))
    return Settings(**values)


def convert(name: str, value: object, label: str) -> Any:
    """Converts a value to the type of the setting `name`. Raises InputError, whose message begins with `label`."""
    wanted, conversion = _CONVERSIONS[name]
    try:
        return conversion(value, label)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{label} takes {wanted}, not {str(value)[:80]!r}") from None


def _lines(path: Path) -> list[str]:
    try:
        text = store.retrying(lambda: read_text(path, _LARGEST_FILE))
    except OSError as error:
        failure = store.failure(f"read {path}", error)
        # A service manager starts scops again after a failure, but not after a bad setting.
        raise (failure if store.is_passing(error) else InputError(str(failure))) from error
    return [cleaned(line) for line in text.split("\n")]


def _toml(path: Path, lines: list[str], notice: Callable[[str], None]) -> dict[str, object]:
    try:
        found = tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        reason = error if isinstance(error, tomllib.TOMLDecodeError) else "a value is far too long"
        examples = 'user = "name"  or  save_every = "30m"  or  wait = true'
        raise InputError(f"{path}: {reason}. A line looks like  {examples}, with plain quotes") from error
    found = {key.lower().replace("-", "_"): value for key, value in found.items()}
    if unknown := [key for key in found if key not in NAMES]:
        raise InputError(f"{path}: there is no setting {unknown[0]!r}: there are {', '.join(NAMES)}")
    return found


def _name(value: object, label: str) -> str:
    name = str(value).strip()
    if type(value) not in (str, int) or not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
        raise ValueError
    return name


def _devices(value: object, label: str) -> tuple[str, ...]:
    return tuple(_name(each, label) for each in (value if isinstance(value, list) else _name(value, label).split(",")))


def _power(value: object, label: str) -> int | None:
    if (word := str(value).strip().lower()) == "auto":
        return None
    with contextlib.suppress(InputError):
        if 0 <= (power := parse_integer(word, label)) <= LARGEST_POWER:
            return power
    raise ValueError


def _switch(value: object, label: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError
    return value


def _seconds(value: object, label: str) -> float:
    if not 0 <= (seconds := parse_duration(str(value), label)) <= LONGEST_SAVE_SECONDS:
        raise ValueError
    return seconds


def _gigabytes(value: object, label: str) -> float:
    if not 10**6 <= (nbytes := parse_size(str(value), label)) <= 10**18:
        raise ValueError
    return nbytes / 1e9


def _run_seconds(value: object, label: str) -> float:
    if not (seconds := parse_duration(str(value), label)) > 0:
        raise ValueError
    return seconds


def _workers(value: object, label: str) -> int:
    if not 1 <= (count := parse_integer(str(value), label)) <= _MOST_WORKERS:
        raise ValueError
    return count


def _kinds(value: object, label: str) -> dict[str, str]:
    """Takes a TOML table, or text such as "tf" or "0=tf,1=double-check"."""
    if isinstance(value, dict):
        pairs = [(str(device), str(kind)) for device, kind in value.items()]
    else:
        pairs = [
            part.rpartition("=")[::2] for part in (value if isinstance(value, str) else _name(value, label)).split(",")
        ]
    kinds = {device.strip(): work_kinds.parse(kind, label) for device, kind in pairs}
    if len(kinds) < len(pairs):
        raise ValueError
    return kinds


def _folder(value: object, label: str) -> str:
    if not (isinstance(value, str) and value.strip() and value.isprintable()):
        raise ValueError
    return os.path.expanduser(value)  # noqa: PTH111, as Path's raises for an unknown home


def _command(value: object, label: str) -> tuple[str, ...]:
    """Text is split at spaces outside quotes. A backslash is no escape, as Windows has it in paths."""
    if isinstance(value, str):
        lexer = shlex.shlex(value, posix=True)
        lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
        value = list(lexer)
        if shell := {"|", "||", "&&", ";", "<", ">", ">>"}.intersection(value):
            raise InputError(f"{label} runs without a shell, so {min(shell)} has no effect: put that in a script")
    if not (isinstance(value, list) and all(isinstance(word, str) and "\0" not in word for word in value)):
        raise ValueError
    return tuple(value)


def _stop(value: object, label: str) -> str:
    """Accepts mfaktc's numbers as well as the words."""
    word = str(value).strip().lower()
    return STOPS[int(word) if word in ("0", "1", "2") else STOPS.index(word)]


_CONVERSIONS: dict[str, tuple[str, Callable[[object, str], object]]] = {
    **dict.fromkeys(("user", "computer", "api"), (f"a name of 1 to {_LONGEST_NAME} printable characters", _name)),
    **dict.fromkeys(("hold_proofs", "polite", "wait", "finish"), ("true or false, without quotes", _switch)),
    "device": ("devices such as 0,2", _devices),
    "proof": (f"a power of 1 to {LARGEST_POWER}, 0 for no proof, or auto", _power),
    "save_every": (f"0 to {LONGEST_SAVE_SECONDS} seconds", _seconds),
    "stop_after_factor": ("never, level or class", _stop),
    **dict.fromkeys(("pm1_memory", "residue_limit"), ("a number of GB, such as 7.5, of at least 1MB", _gigabytes)),
    "workers": (f"1 to {_MOST_WORKERS}", _workers),
    "work": ("one kind for all devices, or one for each as in 0=tf,1=double-check", _kinds),
    "run_for": ("a time such as 8h", _run_seconds),
    "residue_dir": ("the path of a folder", _folder),
    **dict.fromkeys(("on_result", "on_prime", "on_failure"), ("a program and its arguments", _command)),
}
