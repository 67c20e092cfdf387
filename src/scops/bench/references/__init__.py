"""Results that ship with scops: each NAME.json in this folder."""

import os
from pathlib import Path

from scops.base.errors import InputError

FOLDER = Path(__file__).parent


def locate(name: str) -> Path:
    """The user's file of that name, or else the reference."""
    shipped = {path.stem: path for path in sorted(FOLDER.glob("*.json"))}
    reference = shipped.get(name.lower())
    # Unlike Path's methods, those of os.path do not raise for a name that is too long.
    if reference and not os.path.isfile(name):  # noqa: PTH113
        return reference
    if not os.path.exists(name):  # noqa: PTH110
        others = f", nor is it one of scops's references ({', '.join(shipped)})" if shipped else ""
        raise InputError(f"there is no file {name}{others}")
    return Path(name)
