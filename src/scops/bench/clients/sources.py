"""Finds the logs that a path, or the usual places, hold, and reads each as its client wrote it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from scops.base import text
from scops.base.errors import InputError
from scops.base.progress import amount
from scops.bench.clients import boinc, boinc_state, folders, folding
from scops.bench.clients.boinc_state import BoincProject
from scops.bench.clients.history import MOST_LOG_BYTES, History, Period

_STATE = "client_state.xml"
_JOB_LOG, _FOLDING_LOG = re.compile(r"job_log.*\.txt", re.IGNORECASE), re.compile(r"log([-_ ].*)?\.txt", re.IGNORECASE)
_SLOW_BYTES = 50e6


@dataclass
class ClientLogs:
    files: list[Path] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)
    projects: list[BoincProject] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read(path: Path | None, period: Period, tell: Callable[[str], None]) -> ClientLogs:
    """Raises InputError."""
    found, places = ClientLogs(), [path] if path else [*folders.boinc(), *folders.folding()]
    if not places:
        raise InputError("no BOINC or Folding@home client was found in the usual places: give its data folder or a log")
    for place in places:
        try:
            _read_place(place, period, found, tell)
        except InputError as error:
            if path or len(places) == 1:
                raise
            found.notes.append(f"One client was left out: {error}.")
    if not found.files:
        raise InputError(" ".join(found.notes))
    found.histories = [within for each in found.histories if (within := each.within(period)).last]
    return found


def _read_place(place: Path, period: Period, found: ClientLogs, tell: Callable[[str], None]) -> None:
    with text.reading(place):
        if place.name.lower() == _STATE and place.exists():
            place = place.parent
        folder = place if place.is_dir() else place.parent
        job_logs, folding_logs = _logs_in(place) if place.is_dir() else _by_content(place)
        if (size := sum(path.stat().st_size for path in job_logs + folding_logs)) > _SLOW_BYTES:
            tell(f"Reading {amount(size)} of logs")
    projects = _projects(folder / _STATE, found) if job_logs else {}
    for path in job_logs:
        project = projects.get(boinc.project_of(path))
        found.projects += [project] if project else []
        with text.reading(path):
            found.histories += boinc.read(path, project, period, found.notes.append)
    if folding_logs:
        found.histories += folding.read(folding_logs, folders.folding_places(folder)[1] / "credits", found.notes.append)
    found.files += job_logs + folding_logs


def _logs_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """BOINC's logs, and Folding@home's. The older of those have their dates in their names."""
    top = folders.folding_places(folder)[0]
    job_logs = sorted(path for path in folder.iterdir() if _JOB_LOG.fullmatch(path.name))
    near = [path for each in (top, top / "logs") if each.is_dir() for path in each.iterdir()]
    folding_logs = [path for path in near if _FOLDING_LOG.fullmatch(path.name)]
    if not job_logs and not folding_logs:
        raise InputError(f"{folder} has no job_log_*.txt of BOINC and no log.txt of Folding@home: has a task finished?")
    return job_logs, sorted(folding_logs, key=lambda path: (path.name.lower() == "log.txt", path.name))


def _by_content(path: Path) -> tuple[list[Path], list[Path]]:
    head = next(text.blocks_of_lines(path, MOST_LOG_BYTES))
    if boinc.LINE.search(head):
        return [path], []
    if folding.LINE.search(head):
        return [], [path]
    if _JOB_LOG.fullmatch(path.name):
        return [path], []
    raise InputError(f"{path} is neither a job log of BOINC nor a log of Folding@home's v7 or v8 client")


def _projects(path: Path, found: ClientLogs) -> dict[str, BoincProject]:
    """The job logs are of use without this file, which may be private to the client."""
    try:
        return boinc_state.read(path)
    except FileNotFoundError:
        return {}
    except (OSError, InputError) as error:
        found.notes.append(
            f"Applications have no names, as {path} cannot be read: {getattr(error, 'strerror', error)}."
        )
        return {}
