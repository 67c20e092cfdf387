"""Reads a job log of BOINC, and sorts its tasks into applications, which the log does not name.

A line is `END ue ESTIMATED_SECONDS ct CPU_SECONDS fe ESTIMATED_FLOPS nm NAME et SECONDS es STATUS`.
"""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from scops.base import text
from scops.bench.clients.boinc_state import BoincProject, QueuedTask
from scops.bench.clients.history import MOST_LOG_BYTES, TASK, Floats, History, Incident, Period, Tasks
from scops.bench.wording import counted, number

_NUMBER = r"([0-9]{1,30}(?:[.,][0-9]{1,30})?(?:e\+?[0-9]{1,2})?)"
# A time that nothing follows may have been cut off.
LINE = re.compile(
    rf"^[ \t]*([0-9]{{1,10}})(?:[.,][0-9]+)? ue {_NUMBER} ct {_NUMBER} fe {_NUMBER} "
    rf"nm (\S++(?: \S++){{0,9}}?) et {_NUMBER}(?: es (-?[0-9]{{1,10}})|[ \t]*\n)",
    re.MULTILINE,
)
# How the names of one application's tasks begin: with words, and perhaps a short number, as genefer17_ does.
_STEM = re.compile(r"[^\W\d_]+(?:[_-][^\W\d_]+(?![^\W_]))*(?:\d\d?(?=[_.-]))?|")
_MOST_STEMS, _MOST_SIZES, _FEWEST_ALIKE, _MOST_UNSORTED = 24, 24, 3, 0.2
_VERSION_GAP = 2.0  # between the client's estimates for a card's version and a CPU's
_CARD_CPU_SHARE = 0.5  # a CPU's task gets more, even on a busy computer
_END, _ESTIMATE, _CPU, _SIZE, _SECONDS, _STATUS, _STEM_NUMBER, _NAME_HASH = range(8)


def project_of(path: Path) -> str:
    return path.stem.removeprefix("job_log_")


def read(path: Path, project: BoincProject | None, period: Period, note: Callable[[str], None]) -> list[History]:
    """Raises OSError and InputError."""
    rows, stems, unread = _rows(path)
    rows = rows[np.searchsorted(rows[:, _END], period.since) : np.searchsorted(rows[:, _END], period.until, "right")]
    if unread:
        note(f"{path.name} has {counted(unread, 'line')} that scops passed over, as cut off or not of a task.")
    title = project.title if project and project.title else project_of(path)
    queue = defaultdict[str, list[QueuedTask]](list)
    for task in project.queue if project else []:
        queue[_stem(task.name)].append(task)
    histories = []
    for stem, family in _families(rows, stems):
        sized = list(_sizes(family))
        for size, alike in sized:
            queued = [task for task in queue[stem] if size is None or abs(task.size - size) < 1]
            amount = [f"{number(size / 1e9)} GFLOP" if size else "other sizes"] if len(sized) > 1 else []
            versions = list(_versions(alike))
            for speed, chosen in versions:
                fitting = [task for task in queued if not speed or bool(task.app.cards) == (speed == "faster")]
                details = ", ".join([*amount, *([f"{speed} version"] if speed else [])])
                histories.append(_history(title, stem, details, chosen, fitting, project_of(path)))
    return histories


def _stem(name: str) -> str:
    return match[0] if (match := _STEM.match(name)) else ""


def _rows(path: Path) -> tuple[Floats, list[str], int]:
    """A row for each task in the order of their ends, the stems that rows give by number, and the unread lines."""
    parts, unread = [np.empty((0, 8))], 0
    stems: dict[str, int] = {}
    for block in text.blocks_of_lines(path, MOST_LOG_BYTES):
        found = LINE.findall(block)
        if (lines := block.count("\n") + (not block.endswith("\n"))) > len(found):
            lines = sum(bool(line.strip()) for line in block.split("\n"))
        unread += lines - len(found)
        if found:
            *figures, names, seconds, statuses = zip(*found, strict=True)
            columns = [*figures, seconds, [status or "0" for status in statuses]]
            if "," in block:
                columns = [[word.replace(",", ".") for word in column] for column in columns]
            numbers = [stems.setdefault(_stem(name), len(stems)) for name in names]
            parts.append(np.array([*(list(map(float, each)) for each in columns), numbers, list(map(hash, names))]).T)
    rows = np.concatenate(parts)
    parts.clear()
    rows = rows[np.lexsort((rows[:, _NAME_HASH], rows[:, _END]))]
    is_repeat = (rows[1:] == rows[:-1]).all(axis=1)  # as in logs that were joined
    return rows[np.append(True, ~is_repeat)] if is_repeat.any() else rows, list(stems), unread


def _families(rows: Floats, stems: list[str]) -> Iterator[tuple[str, Floats]]:
    """A number that changes with each task is a serial number. Tasks with random names go together."""
    numbers = rows[:, _STEM_NUMBER].astype(int)
    counts = np.bincount(numbers, minlength=len(stems))
    rare = {stem: stem.rstrip(string.digits) for stem, n in zip(stems, counts, strict=True) if n < _FEWEST_ALIKE}
    series = Counter(rare.values())
    merged = [rare[stem] if stem in rare and series[rare[stem]] >= _FEWEST_ALIKE else stem for stem in stems]
    places = {stem: place for place, stem in enumerate(dict.fromkeys(merged))}
    stems, numbers = list(places), np.array([places[stem] for stem in merged], int)[numbers]
    counts = np.bincount(numbers, minlength=len(stems))
    fewest = 1 if np.count_nonzero(counts) <= _MOST_STEMS else max(_FEWEST_ALIKE, len(stems) / _MOST_STEMS)
    kept = [each for each, stem in enumerate(stems) if stem and counts[each] >= fewest]
    for each in kept:
        yield stems[each], rows[numbers == each]
    if len(rest := rows[~np.isin(numbers, kept)]):
        yield "", rest


def _sizes(rows: Floats) -> Iterator[tuple[float | None, Floats]]:
    """Most projects have a few sizes of task. Others estimate each task, and then the size here is None."""
    sizes, counts = np.unique(rows[:, _SIZE], return_counts=True)
    common = [each for each in np.argsort(-counts, kind="stable")[:_MOST_SIZES] if counts[each] >= _FEWEST_ALIKE]
    if counts[common].sum() < (1 - _MOST_UNSORTED) * len(rows):
        common = []
    for each in common:
        yield float(sizes[each]), rows[rows[:, _SIZE] == sizes[each]]
    if len(rest := rows[~np.isin(rows[:, _SIZE], sizes[common])]):
        yield None, rest


def _versions(rows: Floats) -> Iterator[tuple[str, Floats]]:
    """A card and a CPU may take like tasks side by side. The client then has two estimates of their time."""
    estimates = np.log(np.maximum(rows[:, _ESTIMATE], 1e-3) / np.maximum(rows[:, _SIZE], 1))
    ordered = np.sort(estimates)[_FEWEST_ALIKE - 1 : 1 - _FEWEST_ALIKE]
    if len(gaps := np.diff(ordered)) and gaps.max() > np.log(_VERSION_GAP):
        is_fast = estimates <= ordered[gaps.argmax()]
        is_slower = np.median(rows[~is_fast, _SECONDS]) > _VERSION_GAP * np.median(rows[is_fast, _SECONDS])
        if is_slower and np.count_nonzero(is_fast[1:] != is_fast[:-1]) > 2:  # unlike a change of setting
            yield from (("faster", rows[is_fast]), ("slower", rows[~is_fast]))
            return
    yield "", rows


def _history(title: str, stem: str, details: str, rows: Floats, queued: list[QueuedTask], project: str) -> History:
    failures = [(float(row[_END]), f"{row[_STATUS]:.0f}") for row in rows[rows[:, _STATUS] != 0]]
    failures += [(task.end or float(rows[-1, _END]), task.exit_status) for task in queued if task.exit_status]
    done = rows[rows[:, _STATUS] == 0]
    tasks: Tasks = np.full(len(done), np.nan, TASK)
    for key, column in ("end", _END), ("seconds", _SECONDS), ("cpu_seconds", _CPU), ("size", _SIZE):
        tasks[key] = done[:, column]
    tasks["start"] = tasks["end"] - tasks["seconds"]
    apps = Counter(task.app for task in queued)
    app = apps.most_common(1)[0][0] if len({(each.name, each.cards) for each in apps}) == 1 else None
    is_light = tasks["cpu_seconds"].sum() < _CARD_CPU_SHARE * tasks["seconds"].sum()
    name = f"{title} {app.name if app else ''} {stem or 'other tasks'}{'*' if stem else ''}"
    return History(
        " ".join(name.split()) + (f" ({details})" if details else ""),
        "boinc",
        project,
        tasks,
        app.cards > 0 if app else True if is_light else None,
        app=app,
        incidents=[Incident(end, "failure", f"exit status {status}") for end, status in failures],
    )
