"""Reads a work unit of FAHBench or of a Folding@home core into OpenMM. Nothing is written there."""

import json
import re
from typing import Any
from xml.parsers import expat

import openmm

from scops.base.errors import InputError
from scops.base.text import printable
from scops.science.fold.job import FoldJob
from scops.science.fold.names import WorkUnit
from scops.science.fold.unit_files import MOST_BYTES, UnitFile

_MOST_JSON_BYTES = 1 << 20
_LONGEST_DESCRIPTION = 200


def read(files: WorkUnit) -> FoldJob:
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
    return FoldJob(_one_line(files.name), description, system, integrator, state, files.core)


def _deserialize(file: UnitFile, kind: str) -> Any:
    text = file.text(MOST_BYTES)
    text = re.sub(r"(</?)stateCheckpoint\b", r"\1State", text)  # the root of older states
    _inspect(text, file, kind)
    try:
        return openmm.XmlSerializer.deserialize(text)
    except Exception as error:  # OpenMM raises several kinds
        raise InputError(f"OpenMM cannot read {file}: {error}") from None


def _inspect(text: str, file: UnitFile, kind: str) -> None:
    """OpenMM's reader takes a file that breaks off, and crashes on a root of the wrong type."""
    # It unpickles such a force. The text is searched since its parser may see elements where a strict one sees none.
    if "PythonForce" in text or "&#" in re.sub(r"&#x0[9AD];", "", text):
        raise InputError(f"{file} has a PythonForce, or escapes that could spell one: scops runs no code from a file")

    def refuse_doctype(*_: object) -> None:
        raise InputError(f"{file} has a DOCTYPE, which OpenMM never writes")

    def check_root(tag: str, attributes: dict[str, str]) -> None:
        parser.StartElementHandler = None
        named = getattr(openmm, attributes.get("type", ""), None)
        if tag != kind or not (isinstance(named, type) and issubclass(named, getattr(openmm, kind))):
            found = f"<{tag}> of type {attributes.get('type')!r}"[:100]
            raise InputError(f"{file} holds no {kind} that this OpenMM knows: its root is {found}")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse_doctype, check_root
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(f"{file} is damaged, or is not XML: {error}") from None


def _description(file: UnitFile) -> str:
    text = file.text(_MOST_JSON_BYTES)
    try:
        facts = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is damaged, or is not JSON: {error}") from None
    if not isinstance(facts, dict):
        raise InputError(f"{file} must hold a JSON object")
    protein = facts.get("protein")
    parts = [protein.get(key) for key in ("name", "description")] if isinstance(protein, dict) else []
    return _one_line(": ".join(part for part in parts if part and isinstance(part, str)))


def _one_line(text: str) -> str:
    return printable(" ".join(text[:_LONGEST_DESCRIPTION].split()))
