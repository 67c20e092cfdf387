"""Where the clients keep their files on each system, and which work unit Folding@home is running."""

import contextlib
import os
import sys
from pathlib import Path

from scops.base import text
from scops.base.errors import InputError
from scops.science.fold import names

CURRENT = "current"
_MAC = Path("/Library/Application Support")
_V8_LOGS, _V8_DATA = Path("/var/log/fah-client"), Path("/var/lib/fah-client")  # apart only on Linux


def boinc() -> list[Path]:
    if sys.platform == "win32":
        chosen = _from_registry(r"SOFTWARE\Space Sciences Laboratory, U.C. Berkeley\BOINC Setup", "DATADIR")
        return _existing(*chosen, *_under("PROGRAMDATA", "BOINC"))
    flatpak = Path("~/.var/app/edu.berkeley.BOINC").expanduser()
    return _existing(Path("/var/lib/boinc-client"), Path("/var/lib/boinc"), flatpak, _MAC / "BOINC Data")


def folding() -> list[Path]:
    if sys.platform == "win32":
        chosen = _from_registry(r"SOFTWARE\Microsoft\Windows\CurrentVersion\Uninstall\FAHClient", "DataDirectory")
        return _existing(*chosen, *_under("PROGRAMDATA", "FAHClient"), *_under("APPDATA", "FAHClient"))
    return _existing(_V8_DATA, Path("/var/lib/fahclient"), _MAC / "FAHClient")


def folding_places(folder: Path) -> tuple[Path, Path]:
    """The folders of a client's logs and of its data, given either."""
    return (_V8_LOGS, _V8_DATA) if folder.resolve() in (_V8_LOGS, _V8_DATA) else (folder, folder)


def unit_named(word: str) -> str:
    """The running unit's folder if the word is `current` or a client's folder, or else the word. Raises InputError."""
    if word.strip().lower() == CURRENT:
        if not (clients := folding()):
            raise InputError("no Folding@home client was found in the usual places: give its data folder")
    elif word and word.strip().lower() not in names.BUILT_IN and _existing(Path(word, "work")):
        clients = [Path(word)]
        with text.reading(clients[0]):
            if names.is_unpacked(clients[0]):
                return word
    else:
        return word
    units: list[tuple[float, Path]] = []
    for work in _existing(*(client / "work" for client in clients)):
        with text.reading(work):
            for unit in work.iterdir():
                with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # a finished unit is deleted
                    if names.is_unpacked(unit):
                        units.append((max(file.stat().st_mtime for file in unit.iterdir()), unit))
    if not units:
        places = " or ".join(map(str, clients))
        raise InputError(f"{places} has no unpacked GPU unit: let one start, pause the client, and try again")
    return str(max(units)[1])


def _existing(*folders: Path) -> list[Path]:
    """One folder may have two names, as on Debian."""
    return list({folder.resolve(): folder for folder in folders if os.path.isdir(folder)}.values())  # noqa: PTH112


def _under(variable: str, name: str) -> list[Path]:
    return [Path(top, name)] if (top := os.environ.get(variable)) else []


def _from_registry(key: str, value: str) -> list[Path]:
    """The folder that the user chose in the installer, which may be a 32-bit program."""
    found: list[Path] = []
    if sys.platform == "win32":
        import winreg

        for view in (winreg.KEY_WOW64_64KEY, winreg.KEY_WOW64_32KEY):
            access = winreg.KEY_READ | view
            with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key, 0, access) as opened:
                found += map(Path, filter(None, [winreg.QueryValueEx(opened, value)[0]]))
    return found
