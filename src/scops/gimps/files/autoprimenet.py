"""What scops needs of AutoPrimeNet's settings."""

import platform
import re
from pathlib import Path

from scops.base import store
from scops.base.version import VERSION
from scops.gimps import text_files
from scops.gimps.files.result_lines import PROGRAM


def name_warning(folder: Path) -> str | None:
    """Unless `sw_version` says otherwise, AutoPrimeNet tells the server that the program of its mode is at work."""
    path, section, registered = folder / "prime.ini", "", ""
    if not store.status(path):
        return None
    for line in text_files.read(path).cleaned():
        if line.startswith("["):
            section = line
        elif section == "[PrimeNet]" and (match := re.fullmatch(r"sw_version\s*[=:]\s*(.*)", line)):
            registered = match[1]
    if [part.strip() for part in registered.split(",")[1:2]] == [PROGRAM]:
        return None
    return (
        f"warning: {path} registers this computer with PrimeNet as {registered or 'another program'}. "
        f"Under [PrimeNet] there, put the line  sw_version = {platform.system()}64,{PROGRAM},v{VERSION}"
    )
