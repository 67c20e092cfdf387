"""AutoPrimeNet's files: whether it serves a folder, and what it takes to go on in its place."""

import configparser
import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scops.base import store
from scops.base.errors import InputError, StorageError
from scops.gimps import text_files
from scops.gimps.files import result_index, result_lines
from scops.gimps.files.submission import AUTOPRIMENET_SETTINGS as SETTINGS
from scops.gimps.primenet.protocol import KEY

_WORKER_FOLDER = re.compile(r"directory\s*=\s*(.+)")
_CERT_WORK = re.compile(r"certwork(-[0-9]+)?\.(txt|add)")


@dataclass(frozen=True)
class Registration:
    """Each value is None where `prime.ini` has none."""

    user: str | None = None
    computer: str | None = None
    computer_id: str | None = None
    hardware_id: str | None = None
    preference: str | None = None


def serves(folder: Path) -> bool:
    return bool(_home(folder))


def conflict(folder: Path) -> str:
    path, remedy = (_home(folder) or folder) / SETTINGS, "stop AutoPrimeNet and run `scops join --take-over`"
    if not can_be_taken_over(folder):
        remedy += f" in each of its workers' folders: {', '.join(map(str, _worker_folders(folder)))}"
    return f"AutoPrimeNet serves this folder, as {path} shows, so scops makes no requests. To change that, {remedy}"


def can_be_taken_over(folder: Path) -> bool:
    return folder.resolve() in _worker_folders(_home(folder) or folder)


def _home(folder: Path) -> Path | None:
    """The folder with its settings. With `--dir`, each worker has a folder below that one."""
    if store.status(folder / SETTINGS):
        return folder
    with contextlib.suppress(StorageError):
        if (folder := folder.resolve()) in _worker_folders(folder.parent):
            return folder.parent if store.status(folder.parent / SETTINGS) else None
    return None


def _worker_folders(home: Path) -> list[Path]:
    matches = map(_WORKER_FOLDER.fullmatch, text_files.read_lines(home / SETTINGS))
    return [(home / match[1]).resolve() for match in matches if match] or [home.resolve()]


def registration(folder: Path) -> Registration:
    """Raises InputError, or StorageError."""
    parser, home = configparser.ConfigParser(strict=False, interpolation=None), _home(folder) or folder
    try:
        parser.read_string("\n".join(text_files.read_lines(home / SETTINGS)))
    except configparser.Error as error:
        raise InputError(f"{home / SETTINGS} is not a settings file of AutoPrimeNet") from error
    # It has both `memory` and `Memory`, which is why the parser is not strict.
    folders = _worker_folders(home)
    sections = (f"Worker #{folders.index(folder.resolve()) + 1}", "PrimeNet")
    values = {key: value for name in sections if name in parser for key, value in parser[name].items()}
    if len(folders) > 1:  # each becomes a computer, or one would take the others' assignments for its own lost ones
        values.pop("computerguid", None)
    ids = [value if KEY.fullmatch(value := values.get(key, "")) else None for key in ("computerguid", "hardwareguid")]
    return Registration(values.get("username"), values.get("computerid"), ids[0], ids[1], values.get("workpreference"))


def require_all_sent(folder: Path) -> None:
    """scops sends only its own results, so another program's would be left behind, and their work done again."""
    for place in _worker_folders(_home(folder) or folder):
        _require_sent(place)


def _require_sent(folder: Path) -> None:
    for number in result_index.numbers(folder):
        sent = set(text_files.read_lines(result_index.sent_path(folder, number)))
        for path in result_index.results_paths(folder, number):
            if any(line not in sent and _is_foreign_result(line) for line in text_files.read_lines(path)):
                raise InputError(
                    f"{path} has results of another program that are not sent yet. "
                    "Send them first, with AutoPrimeNet's --report-results"
                )


def waiting_certs(folder: Path) -> list[str]:
    """The lines of the Certs whose start values AutoPrimeNet has yet to download."""
    names = filter(_CERT_WORK.fullmatch, sorted(store.names(folder)))
    return [line for name in names for line in text_files.read_lines(folder / name) if line]


def retire(folder: Path, notice: Callable[[str], None]) -> None:
    """Renames any lists of Certs and settings, so that AutoPrimeNet cannot go on by mistake."""
    for name in filter(_CERT_WORK.fullmatch, store.names(folder)):
        _rename(folder / name)
    if home := _home(folder):
        others = [str(each) for each in _worker_folders(home) if each != folder.resolve()]
        notice(f"AutoPrimeNet's settings are now {_rename(home / SETTINGS)}. Do not start it here again")
        if others:
            notice(f"warning: also run `scops join --user ID` in {', '.join(others)}. Give each folder its --device")


def _rename(path: Path) -> Path:
    with store.trying_to(f"rename {path}"):
        store.replace(path, aside := store.unused_name(path, ".taken-over"))
    return aside


def _is_foreign_result(line: str) -> bool:
    try:
        return bool(json.loads(line)["aid"]) and not result_lines.decode(line)
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
