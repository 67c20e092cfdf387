"""What a user's word for a system means: a built-in one, or the files of a work unit."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import InputError
from scops.science.fold import core_settings, unit_files
from scops.science.fold.unit_files import UnitFile

_NAMES = {"system.xml", "integrator.xml", "state.xml", "checkpointstate.xml", "core.xml", "wu.json"}


@dataclass(frozen=True)
class BuiltIn:
    name: str
    description: str
    structure: str  # a file that comes with OpenMM
    tiles: tuple[int, int, int] = (1, 1, 1)
    has_pme: bool = True  # or else a reaction field stands in for all beyond the cutoff
    is_npt: bool = False  # a Langevin thermostat, a barostat, and hydrogens heavy enough for steps of 4 fs


@dataclass(frozen=True)
class WorkUnit:
    name: str
    folder: Path  # resolved; or the archive
    system: UnitFile
    integrator: UnitFile
    state: UnitFile
    facts: UnitFile | None  # FAHBench's wu.json
    core: core_settings.CoreSettings


SMALL = BuiltIn("small", "villin in water", "test.pdb")
MEDIUM = BuiltIn("medium", "3 copies of villin in water", "test.pdb", (3, 1, 1))
LARGE = BuiltIn("large", "12 copies of villin in water", "test.pdb", (3, 2, 2))
MEMBRANE = BuiltIn("membrane", "a patch of DMPC in water", "DMPC.pdb")
REALISTIC = BuiltIn("realistic", "12 copies of villin in water at 300 K and 1 bar", "test.pdb", (3, 2, 2), is_npt=True)
BUILT_IN = {each.name: each for each in (SMALL, MEDIUM, LARGE, MEMBRANE, REALISTIC)}


def find(word: str) -> BuiltIn | WorkUnit:
    """A built-in name wins, so a folder of that name is given as ./NAME. Raises InputError."""
    if built_in := BUILT_IN.get(word.strip().lower()):
        return built_in
    path = Path(word)
    try:
        if word and path.is_dir():
            return _work_unit(path, path.resolve().name, _files_near(path))
        if path.is_file() and (suffix := unit_files.archive_suffix(path)):
            return _work_unit(path, path.name[: -len(suffix)], unit_files.members(path, _NAMES))
        if path.is_file():
            raise InputError(f"{path} is a file: give the folder that holds system.xml, or a tar or zip archive of it")
    except OSError as error:
        raise InputError(f"cannot read {str(error.filename or word)[:200]}: {error.strerror}") from None
    raise InputError(f"there is no folder or built-in system {word[:200]!r}: those are {', '.join(BUILT_IN)}")


def is_unpacked(folder: Path) -> bool:
    """Whether the folder has a system for OpenMM, unlike a unit that waits or one for the CPU. Raises OSError."""
    return _has_system(_paths_near(folder))


def _paths_near(folder: Path) -> list[Path]:
    """A folder's files and, unless they form a unit, those of its numbered folders: a core unpacks into 01."""
    paths = list(folder.iterdir())
    if not _has_system(paths):
        paths += [path for each in paths if each.name.isdigit() and each.is_dir() for path in each.iterdir()]
    return paths


def _files_near(folder: Path) -> list[UnitFile]:
    paths = _paths_near(folder)
    if not _has_system(paths) and any(path.name.lower() == "wudata_01.dat" for path in paths):
        raise InputError(f"{folder} has a download that no core has unpacked: try again while the unit is folding")
    return [UnitFile(path) for path in paths if unit_files.plain_name(path) in _NAMES and path.is_file()]


def _has_system(paths: Iterable[Path]) -> bool:
    return any(unit_files.plain_name(path) == "system.xml" for path in paths)


def _work_unit(top: Path, name: str, files: list[UnitFile]) -> WorkUnit:
    by_place: dict[Path, dict[str, UnitFile]] = {}
    for file in sorted(files, key=lambda file: str(file).lower()):  # a plain file comes before its packed copies
        by_place.setdefault(file.path.parent, {}).setdefault(unit_files.plain_name(file.path), file)
    place, *others = [place for place, held in by_place.items() if "system.xml" in held] or [top]
    if others:
        advice = f"give one of them, such as {place}" if top.is_dir() else "unpack it, and give one of them"
        raise InputError(f"{top} holds several work units: {advice}")
    held = by_place.get(place, {})
    system, integrator = held.get("system.xml"), held.get("integrator.xml")
    state = held.get("state.xml") or held.get("checkpointstate.xml")
    if not (system and integrator and state):
        lacking = "system.xml" if not system else "integrator.xml" if not integrator else "state.xml"
        raise InputError(f"{place} is not a work unit: it has no {lacking}")
    core_file = held.get("core.xml") or by_place.get(place.parent, {}).get("core.xml")
    core = core_settings.read(core_file) if core_file else core_settings.CoreSettings()
    return WorkUnit(name, top.resolve(), system, integrator, state, held.get("wu.json"), core)
