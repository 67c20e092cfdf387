"""What a user's word for a system means: a built-in one, or the files of a work unit."""

from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import InputError

_PACKINGS = ("", ".bz2", ".gz")


@dataclass(frozen=True)
class BuiltIn:
    name: str
    description: str
    structure: str  # a file that comes with OpenMM
    tiles: tuple[int, int, int] = (1, 1, 1)
    has_pme: bool = True  # or else a reaction field stands in for all beyond the cutoff


@dataclass(frozen=True)
class WorkUnit:
    name: str
    folder: Path  # resolved
    system: Path
    integrator: Path
    state: Path
    facts: Path | None  # FAHBench's wu.json


SMALL = BuiltIn("small", "villin in water", "test.pdb")
MEDIUM = BuiltIn("medium", "3 copies of villin in water", "test.pdb", (3, 1, 1))
LARGE = BuiltIn("large", "12 copies of villin in water", "test.pdb", (3, 2, 2))
MEMBRANE = BuiltIn("membrane", "a patch of DMPC in water", "DMPC.pdb")
BUILT_IN = {each.name: each for each in (SMALL, MEDIUM, LARGE, MEMBRANE)}


def find(word: str) -> BuiltIn | WorkUnit:
    """A built-in name wins, so a folder of that name is given as ./NAME. Raises InputError."""
    if built_in := BUILT_IN.get(word.strip().lower()):
        return built_in
    folder = Path(word)
    try:
        if word and folder.is_dir():
            return _work_unit(folder)
        if folder.is_file():
            raise InputError(f"{folder} is a file: give the folder that holds system.xml, and unpack an archive first")
    except OSError as error:
        raise InputError(f"cannot read {str(error.filename or word)[:200]}: {error.strerror}") from None
    raise InputError(f"there is no folder or built-in system {word[:200]!r}: those are {', '.join(BUILT_IN)}")


def _work_unit(folder: Path) -> WorkUnit:
    places = [folder]
    if not _file(folder, "system.xml"):  # a core unpacks its download into 01
        inner = sorted(each for each in folder.iterdir() if each.name.isdigit() and each.is_dir())
        places = [each for each in inner if _file(each, "system.xml")] or places
        if places == [folder] and _file(folder, "wudata_01.dat"):
            raise InputError(f"{folder} has a download that no core has unpacked: try again while the unit is folding")
    if len(places) > 1:
        raise InputError(f"{folder} holds several work units: give one of them, such as {places[0]}")
    (place,) = places
    system, integrator = _file(place, "system.xml"), _file(place, "integrator.xml")
    state = _file(place, "state.xml") or _file(place, "checkpointstate.xml")
    if not (system and integrator and state):
        lacking = "system.xml" if not system else "integrator.xml" if not integrator else "state.xml"
        raise InputError(f"{place} is not a work unit: it has no {lacking}")
    whole = folder.resolve()
    return WorkUnit(whole.name, whole, system, integrator, state, _file(place, "wu.json"))


def _file(folder: Path, name: str) -> Path | None:
    files = {each.name.lower(): each for each in sorted(folder.iterdir()) if each.is_file()}
    return next((files[name + packing] for packing in _PACKINGS if name + packing in files), None)
