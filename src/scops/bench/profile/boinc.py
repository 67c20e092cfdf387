"""The commands that put the layer under BOINC's applications, which inherit the client's variables.

The client has an account of its own, which on Linux may neither read a home folder nor write outside its data folder.
The records may hold the tasks' data, so their folder is closed to other users.
"""

import shlex
import sys
from pathlib import Path

from scops.bench.clients import folders
from scops.bench.profile import library

_MOST_TASKS = 8
_SHARED_LIBRARY = Path("/usr/local/lib/scops-layer.so")
_DROP_IN = "/etc/systemd/system/boinc-client.service.d/scops.conf"
_RESTART = "sudo systemctl daemon-reload && sudo systemctl restart boinc-client"
_UNTRIED_SERVICE = "These variables work with BOINC 7.20, but have not been tried through systemd."
_UNTRIED_WINDOWS = "These lines have not been tried on Windows."


def instructions(layer: Path, sleeps: bool, capture_bytes: int) -> list[str]:
    """Lines for a shell. With `sleeps` they record nothing, so that they can stay."""
    is_windows = sys.platform == "win32"
    data = next(iter(folders.boinc()), Path(r"C:\ProgramData\BOINC" if is_windows else "/var/lib/boinc-client"))
    folder = None if sleeps else data / "scops-profile"
    settings = library.variables(layer if is_windows else _SHARED_LIBRARY, folder, sleeps, capture_bytes)
    if folder:
        settings["SCOPS_PROFILE_MOST"] = str(_MOST_TASKS)
    read = f"scops profile{' --replay' if capture_bytes else ''} --read"
    return _on_windows(settings, folder, read) if is_windows else _on_linux(layer, settings, folder, read)


def _on_linux(layer: Path, settings: dict[str, str], folder: Path | None, read: str) -> list[str]:
    unit = ["[Service]", *(f'Environment="{name}={value.replace("%", "%%")}"' for name, value in settings.items())]
    place = shlex.quote(str(folder))
    lines = [
        f"# {_UNTRIED_SERVICE} The lines restart its service.",
        f"sudo install -D -m 644 {shlex.quote(str(layer))} {_SHARED_LIBRARY}",
        *([f'sudo install -d -m 770 -o "$(id -u)" -g boinc {place}'] if folder else []),
        f"printf '%s\\n' {shlex.join(unit)} | sudo install -D -m 644 /dev/stdin {_DROP_IN}",
        _RESTART,
    ]
    if folder:
        lines += [
            f"# The next {_MOST_TASKS} tasks are recorded. Once one has run for a few minutes:",
            f"#   {read} {place}",
        ]
    undo = f"sudo rm -r {_DROP_IN} {_SHARED_LIBRARY}{f' {place}' if folder else ''} && {_RESTART}"
    return [*lines, "# To take the layer away again:", f"#   {undo}"]


def _on_windows(settings: dict[str, str], folder: Path | None, read: str) -> list[str]:
    lines = [
        f"rem {_UNTRIED_WINDOWS} Exit BOINC, and run them in cmd, not as an administrator.",
        *([f'mkdir "{folder}"'] if folder else []),
        *(f'set "{name}={value}"' for name, value in settings.items()),
        r'start "" "%ProgramFiles%\BOINC\boincmgr.exe"',
    ]
    if folder:
        lines += [f"rem The next {_MOST_TASKS} tasks are recorded. Once one has run for a few minutes:"]
        lines += [f'rem   {read} "{folder}"']
    return [*lines, "rem The layer is gone when you next start BOINC in the usual way."]
