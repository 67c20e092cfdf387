"""What BOINC's client_state.xml says of its projects and their applications."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from scops.base import text
from scops.bench.clients.history import BoincApp

_MOST_BYTES = 256 << 20
# The client writes applications' messages into the file as they are, so an XML parser would often refuse it.
_TAG = re.compile(r"<(/?)(\w+)>([^<]*)")
_CARDS = {"coproc_cuda": "NVIDIA", "coproc_ati": "ATI", "coproc_intel_gpu": "intel_gpu"}
_ELEMENTS = {"project", "app_version", "workunit", "result", *_CARDS}
_FAILED = "3"  # a result's state. One that was aborted has 6.


@dataclass(frozen=True)
class QueuedTask:
    name: str
    size: float
    app: BoincApp
    exit_status: str | None  # if it failed
    end: float


@dataclass
class BoincProject:
    title: str
    successes: int | None  # since it was added
    failures: int | None
    points_per_day: float | None  # this computer's recent average credit
    queue: list[QueuedTask] = field(default_factory=list)


def read(path: Path) -> dict[str, BoincProject]:
    """By the name that each has in its job log's and its folder's. Raises OSError and InputError."""
    projects: dict[str, BoincProject] = {}
    cards: dict[str, int] = {}
    project, known = None, defaultdict[str, dict[object, dict[str, str]]](dict)
    for kind, given in _elements(text.read_text(path, _MOST_BYTES)):
        if kind in _CARDS:
            cards[_CARDS[kind]] = round(_number(given["count"]) or 1)
        elif kind == "project":  # its applications and tasks follow it
            counts = [_number(given[key]) for key in ("njobs_success", "njobs_error")]
            successes, failures = (None if count is None else round(count) for count in counts)
            project = BoincProject(given["project_name"], successes, failures, _number(given["host_expavg_credit"]))
            projects[re.sub(r"[^\w.-]", "_", given["master_url"].split("://")[-1]).rstrip("_")] = project
            known.clear()
        elif kind == "app_version":
            known[kind][given["app_name"], given["plan_class"]] = given
        elif kind == "workunit":
            known[kind][given["name"]] = given
        elif project and (unit := known["workunit"].get(given["wu_name"])):
            name = unit["app_name"]
            if version := known["app_version"].get((name, given["plan_class"])):
                count = cards.get(version["type"].replace("CUDA", "NVIDIA"), 1) if version["type"] else 0
                app = BoincApp(name, count, _number(version["avg_ncpus"]) or 1)
                status = given["exit_status"] if given["state"] == _FAILED else None
                size, end = _number(unit["rsc_fpops_est"]) or 0, _number(given["completed_time"]) or 0
                project.queue.append(QueuedTask(given["name"], size, app, status, end))
    return projects


def _elements(content: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each whole element of interest, with the first text of each tag within it. A missing tag has no text."""
    kind, given = "", defaultdict[str, str](str)
    for match in _TAG.finditer(content):
        is_end, tag, words = match.groups()
        if not kind and tag in _ELEMENTS and not is_end:
            kind, given = tag, defaultdict(str)
        elif kind == tag and is_end:
            yield kind, given
            kind = ""
        elif kind and not is_end:
            given.setdefault(tag, html.unescape(words.strip()))


def _number(word: str) -> float | None:
    try:
        return value if 0 <= (value := float(word.replace(",", "."))) < 1e30 else None
    except ValueError:
        return None
