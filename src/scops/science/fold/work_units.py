"""Reads a FAHBench work unit or the folder of a Folding@home core. Nothing is written there."""

import bz2
import gzip
import json
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.parsers import expat

import openmm

from scops.base.errors import InputError
from scops.science.fold.job import Job
from scops.science.fold.names import WorkUnit

_MOST_XML_BYTES, _MOST_JSON_BYTES = 1 << 30, 1 << 20
_LONGEST_DESCRIPTION = 200
_OPENERS: dict[str, Callable[..., Any]] = {".bz2": bz2.open, ".gz": gzip.open}


def read(files: WorkUnit) -> Job:
    """Raises InputError."""
    description = _description(files.facts) if files.facts else ""
    integrator = _deserialize(files.integrator, "Integrator")
    system, state = _deserialize(files.system, "System"), _deserialize(files.state, "State")
    if not state.getDataTypes() & openmm.State.Positions:
        raise InputError(f"{files.state} has no positions")
    atoms, placed = system.getNumParticles(), len(state.getPositions(asNumpy=True))
    if atoms != placed:
        raise InputError(f"{files.system} has {atoms:,} atoms and {files.state} has {placed:,}")
    if atoms < 2:
        raise InputError(f"{files.system} needs at least two atoms")
    return Job(_printable(files.name), description, system, integrator, state)


def _deserialize(path: Path, kind: str) -> Any:
    text = _text(path, _MOST_XML_BYTES)
    text = re.sub(r"(</?)stateCheckpoint\b", r"\1State", text)  # the root of older states
    _inspect(text, path, kind)
    try:
        return openmm.XmlSerializer.deserialize(text)
    except Exception as error:  # OpenMM raises several kinds
        raise InputError(f"OpenMM cannot read {path}: {error}") from None


def _inspect(text: str, path: Path, kind: str) -> None:
    """OpenMM's reader takes a file that breaks off, and crashes on a root of the wrong type."""
    # It unpickles such a force. The text is searched since its parser may see elements where a strict one sees none.
    if "PythonForce" in text or "&#" in re.sub(r"&#x0[9AD];", "", text):
        raise InputError(f"{path} has a PythonForce, or escapes that could spell one: scops runs no code from a file")

    def refuse_doctype(*_: object) -> None:
        raise InputError(f"{path} has a DOCTYPE, which OpenMM never writes")

    def check_root(tag: str, attributes: dict[str, str]) -> None:
        parser.StartElementHandler = None
        named = getattr(openmm, attributes.get("type", ""), None)
        if tag != kind or not (isinstance(named, type) and issubclass(named, getattr(openmm, kind))):
            found = f"<{tag}> of type {attributes.get('type')!r}"[:100]
            raise InputError(f"{path} holds no {kind} that this OpenMM knows: its root is {found}")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse_doctype, check_root
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(f"{path} is damaged, or is not XML: {error}") from None


def _description(path: Path) -> str:
    text = _text(path, _MOST_JSON_BYTES)
    try:
        facts = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not JSON: {error}") from None
    if not isinstance(facts, dict):
        raise InputError(f"{path} must hold a JSON object")
    protein = facts.get("protein")
    parts = [protein.get(key) for key in ("name", "description")] if isinstance(protein, dict) else []
    return _printable(": ".join(part for part in parts if part and isinstance(part, str)))


def _text(path: Path, most: int) -> str:
    opener = _OPENERS.get(path.suffix.lower(), open)
    try:
        if not (is_too_large := path.stat().st_size > most):
            with opener(path, "rb") as file:
                is_too_large = len(data := file.read(most + 1)) > most
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if is_too_large:
        raise InputError(f"{path} holds more than the {most >> 20:,} MiB that such a file may")
    return str(data.decode(json.detect_encoding(data), errors="replace").strip())


def _printable(text: str) -> str:
    """A name must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_DESCRIPTION])
