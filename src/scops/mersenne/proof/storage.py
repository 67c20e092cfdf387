"""Where a test's proof residues are kept, and how much of them.

Their home is a folder beside the checkpoints. If they are on another disk, that holds only the file `place`, which
names their folder. A test keeps the place where it began, so a changed setting loses none.
"""

import secrets
from dataclasses import dataclass
from pathlib import Path

from scops.base import store
from scops.base.errors import DamagedFile, StorageError
from scops.base.store import Format, Record

PLACE = Format("proof-place", 1)
ENDING = "-prp-proof"


@dataclass(frozen=True)
class ResidueStorage:
    folder: Path | None = None  # for tests that begin from now on
    limit: int | None = None  # bytes, for the tests whose residues are in one folder
    sharers: int = 1  # tests that may run at once, each of which gets an equal part of the limit


def place_of(home: Path) -> Path:
    """The folder that holds the residues, or last did. Raises StorageError."""
    if not store.status(pointer := home / "place"):
        return home
    if not str(folder := PLACE.read(pointer).fields.get("folder")).endswith(ENDING):
        raise DamagedFile(f"{pointer} names no folder of residues")
    return Path(str(folder))


def settle(home: Path, wanted: Path | None) -> Path:
    """The folder for the residues: where they are, or else a new one in `wanted`. Raises StorageError."""
    if (place := place_of(home)) == home:
        if not wanted or any(name.isdigit() for name in store.names(home)):
            return home
        # Two work folders may share the disk, and test the same exponent.
        place = wanted.absolute() / f"{home.name.removesuffix(ENDING)}-{secrets.token_hex(4)}{ENDING}"
        with store.trying_to(f"make {place}"):
            wanted.mkdir(exist_ok=True)  # but not its parents, which may be a disk that is not mounted
            place.mkdir()
        store.sync_folder(wanted)
    elif store.status(place):
        return place
    elif wanted and store.status(wanted / place.name):
        place = wanted.absolute() / place.name
    else:
        raise StorageError(
            f"the proof residues are in {place}, which is gone. Mount that disk, or set residue_dir to where it is "
            f"now. If they are lost for good, delete {home.absolute()}, and the test goes on without them"
        )
    PLACE.write(home / "place", Record({"folder": str(place)}))
    return place
