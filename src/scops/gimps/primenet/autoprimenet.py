"""AutoPrimeNet's files: whether it serves a folder, and what it takes to go on in its place."""

import configparser
import contextlib
import json
import re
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
    return bool(store.status(folder / SETTINGS)) or is_served_from_above(folder)


def is_served_from_above(folder: Path) -> bool:
    """With `--dir`, each worker has a folder below the one with the settings."""
    with contextlib.suppress(StorageError):
        folder = folder.resolve()
        return any(folder == (folder.parent / name).resolve() for name in _worker_folders(folder.parent))
    return False


def conflict(folder: Path) -> str:
    path, remedy = folder / SETTINGS, "stop AutoPrimeNet and run `scops join --take-over`"
    if not can_be_taken_over(folder):
        path = path if store.status(path) else folder.resolve().parent / SETTINGS
        remedy = "let its workers finish or run its --unreserve-all, and then join in a new folder"
    return f"AutoPrimeNet serves this folder, as {path} shows, so scops makes no requests. To change that, {remedy}"


def can_be_taken_over(folder: Path) -> bool:
    return not (is_served_from_above(folder) or _worker_folders(folder))


def _worker_folders(folder: Path) -> list[str]:
    matches = map(_WORKER_FOLDER.fullmatch, text_files.read_lines(folder / SETTINGS))
    return [match[1] for match in matches if match and match[1] != "."]


def registration(folder: Path) -> Registration:
    """Raises InputError, or StorageError."""
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    try:
        parser.read_string("\n".join(text_files.read_lines(folder / SETTINGS)))
    except configparser.Error as error:
        raise InputError(f"{folder / SETTINGS} is not a settings file of AutoPrimeNet") from error
    # It has both `memory` and `Memory`, which is why the parser is not strict.
    values = {key: value for name in ("Worker #1", "PrimeNet") if name in parser for key, value in parser[name].items()}
    ids = [value if KEY.fullmatch(value := values.get(key, "")) else None for key in ("computerguid", "hardwareguid")]
    return Registration(values.get("username"), values.get("computerid"), ids[0], ids[1], values.get("workpreference"))


def require_all_sent(folder: Path) -> None:
    """scops sends only its own results, so another program's would be left behind, and their work done again."""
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


def retire(folder: Path) -> Path:
    """Renames its settings and its lists of Certs, so that it cannot go on by mistake. Returns the former's path."""
    for name in [*filter(_CERT_WORK.fullmatch, store.names(folder)), SETTINGS]:
        with store.trying_to(f"rename {folder / name}"):
            store.replace(folder / name, aside := store.unused_name(folder / name, ".taken-over"))
    return aside


def _is_foreign_result(line: str) -> bool:
    try:
        return bool(json.loads(line)["aid"]) and not result_lines.decode(line)
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
