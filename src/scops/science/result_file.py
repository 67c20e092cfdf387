"""The JSON file in which a finished search keeps its result, whatever becomes of standard output."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from scops.base.store import write_atomically


def name_for(command: str, *identity: bytes | memoryview) -> str:
    """Only the same search of the same data has the same name, and so replaces the file."""
    digest = hashlib.sha256()
    for part in identity:
        digest.update(part)
    return f"{command}-{digest.hexdigest()[:16]}.json"


def write(path: Path, result: Mapping[str, object], inputs: Mapping[str, object]) -> None:
    """`result` is what --json prints, and `inputs` tells what was searched. Raises StorageError."""
    write_atomically(path, [json.dumps({**result, "inputs": inputs}, indent=1).encode(), b"\n"])
